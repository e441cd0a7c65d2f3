package shim

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bridle-scheduler/bridle/internal/logging"
	"github.com/bridle-scheduler/bridle/pkg/plugin/pluginmode"
)

// PluginMain is Main for plugin mode: kube-scheduler, with its flags, in which
// core decides for the profile that enables the plugin YuniKornPlugin.
func PluginMain(opts ...Option) int {
	return execute(opts, func(o *options) *cobra.Command {
		command := newCommand(o, program+"-plugin", `Runs kube-scheduler. The YuniKorn core places the pods of the profile that
enables the plugin YuniKornPlugin, and other profiles schedule as usual.`)
		o.kubeScheduler = pluginmode.NewKubeScheduler(command)
		command.RunE = func(command *cobra.Command, _ []string) error {
			// kube-scheduler's own output stays as its flags set it.
			loggers := logging.New(command.OutOrStdout())
			loggers.InstallForCore()
			if err := o.kubeScheduler.Start(); err != nil {
				return err
			}
			return run(command.Context(), o, loggers)
		}
		return command
	})
}

// awaitKubeScheduler starts kube-scheduler, and returns when it leads or stop ends.
func (r *replica) awaitKubeScheduler(life, stop context.Context) error {
	leading, ended := make(chan struct{}), make(chan error, 1)
	go func() { ended <- r.opts.kubeScheduler.Run(life, r.host, func() { close(leading) }) }()
	if r.opts.kubeScheduler.Elects() {
		r.status.follow("")
	}
	select {
	case err := <-ended:
		return fmt.Errorf("kube-scheduler: %w", err)
	case <-leading:
	case <-stop.Done():
	}
	return nil
}
