// Package shim is the scheduler's entry point. A custom scheduler is a main of a
// few lines:
//
//	func main() {
//		os.Exit(shim.Main(shim.WithPlugin("Licence", licence.New)))
//	}
//
// [Main], [PluginMain], [Option] and [WithPlugin] are public API. Behind them,
// the package wires the others together, and orders start-up and shutdown.
// It must hold no rule of scheduling.
package shim

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cliflag "k8s.io/component-base/cli/flag"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/bridle-scheduler/bridle/internal/buildinfo"
	"github.com/bridle-scheduler/bridle/internal/logging"
	"github.com/bridle-scheduler/bridle/pkg/plugin/pluginmode"
)

const program = "yunikorn-scheduler"

// Option changes what [Main] or [PluginMain] runs.
type Option func(*options) error

type options struct {
	namespace     string
	restAddress   string
	healthAddress string
	configFile    string
	plugins       frameworkruntime.Registry
	// kubeScheduler is set in plugin mode.
	kubeScheduler *pluginmode.KubeScheduler
	// featureGates is empty in plugin mode, where kube-scheduler's own flag sets them.
	featureGates map[string]bool

	anonymousAccess bool
	standbyToken    string
}

// WithPlugin makes a kube-scheduler plugin available. As in kube-scheduler, the
// file given to --config enables it and holds its arguments.
func WithPlugin(name string, factory frameworkruntime.PluginFactory) Option {
	return func(o *options) error { return o.plugins.Register(name, factory) }
}

// Main runs the scheduler from the process's arguments and environment, and
// returns its exit status. The core can be started only once in a process.
func Main(opts ...Option) int {
	return execute(opts, func(o *options) *cobra.Command {
		command := newCommand(o, program, "Schedules pods with the YuniKorn core and kube-scheduler's plugins.")
		command.Flags().StringVar(&o.configFile, "config", "", "KubeSchedulerConfiguration that enables plugins and sets their arguments")
		command.Flags().Var(cliflag.NewMapStringBool(&o.featureGates), "feature-gates",
			"Kubernetes feature gates for kube-scheduler's plugins, such as DRAExtendedResource=true")
		command.RunE = func(command *cobra.Command, _ []string) error {
			loggers := logging.New(command.OutOrStdout())
			loggers.Install()
			return run(command.Context(), o, loggers)
		}
		return command
	})
}

func execute(opts []Option, build func(*options) *cobra.Command) int {
	o := &options{namespace: cmp.Or(os.Getenv("NAMESPACE"), metav1.NamespaceDefault), plugins: frameworkruntime.Registry{}}
	for _, apply := range opts {
		if err := apply(o); err != nil {
			fmt.Fprintln(os.Stderr, "Error:", err)
			return 1
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if build(o).ExecuteContext(ctx) != nil {
		return 1
	}
	return 0
}

func newCommand(o *options, name, purpose string) *cobra.Command {
	command := &cobra.Command{
		Use: name,
		Long: purpose + `

NAMESPACE names the namespace of the ConfigMaps yunikorn-defaults and
yunikorn-configs. Outside a cluster, KUBECONFIG names the credentials.`,
		Version:           buildinfo.Version(),
		Args:              cobra.NoArgs,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	flags := command.Flags()
	// Declared here, it hides the one that kube-scheduler puts among the global flags.
	flags.Bool("version", false, "print the version and exit")
	flags.StringVar(&o.restAddress, "rest-address", ":9080", "address of core's REST API; callers other than localhost need a bearer token")
	flags.BoolVar(&o.anonymousAccess, "anonymous-access", false, "let every caller use the REST API without a token")
	flags.StringVar(&o.standbyToken, "standby-token-file", "", "service account token for the audience "+restAudience+", with which a standby forwards to the leader")
	flags.StringVar(&o.healthAddress, "health-address", ":9081", "address of /healthz, /readyz and /metrics")
	command.AddCommand(newValidateCommand())
	return command
}
