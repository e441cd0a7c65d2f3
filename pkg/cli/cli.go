// Package cli is the kubectl plugin. It reads Bridle's objects, and puts questions
// to the scheduler, through the API server alone and with the user's own rights.
// It must not link the scheduler, and must hold no rule of scheduling.
//
// It is not for import from outside Bridle.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // A kubeconfig may name the provider oidc.

	"github.com/bridle-scheduler/bridle/internal/buildinfo"
)

const defaultTimeout = 15 * time.Second

// plugin is what all commands share.
type plugin struct {
	genericiooptions.IOStreams
	kube *genericclioptions.ConfigFlags
	// installation is the scheduler's namespace, or empty if it is to be found.
	installation string
	// timeout bounds the wait for an answer from the scheduler.
	timeout time.Duration
}

// Main runs the plugin from the process's arguments, and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	root := newCommand(genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr})
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "error:", printable(err.Error()))
		return 1
	}
	return 0
}

func newCommand(streams genericiooptions.IOStreams) *cobra.Command {
	p := &plugin{IOStreams: streams, kube: genericclioptions.NewConfigFlags(true)}
	root := &cobra.Command{
		Use:               "kubectl-bridle",
		Short:             "Ask the Bridle scheduler who has the cluster, why a job waits, and whether one would fit",
		Annotations:       map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl bridle"},
		Version:           buildinfo.Version(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	flags := root.PersistentFlags()
	p.kube.AddFlags(flags)
	flags.StringVar(&p.installation, "bridle-namespace", os.Getenv("BRIDLE_NAMESPACE"),
		"The namespace that Bridle is installed in, if the cluster has several installations. Defaults to $BRIDLE_NAMESPACE")
	flags.DurationVar(&p.timeout, "timeout", defaultTimeout, "How long to wait for the scheduler's answer")
	cobra.CheckErr(errors.Join(root.RegisterFlagCompletionFunc("namespace", p.completeNamespaces), root.RegisterFlagCompletionFunc("context", p.completeContexts)))
	root.AddCommand(p.queuesCommand(), p.jobsCommand(), p.whyCommand(), p.fitCommand(), p.usageCommand())
	return root
}
