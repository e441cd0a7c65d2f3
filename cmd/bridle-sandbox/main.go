// Command bridle-sandbox is a Kubernetes cluster in one program, on which to
// try and test Bridle.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	root := &cobra.Command{
		Use:           "bridle-sandbox",
		Short:         "A real Kubernetes control plane with simulated nodes, on which to try Bridle",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.CompletionOptions.DisableDefaultCmd = true
	root.AddCommand(upCommand(), bareCommand(), demoCommand(), serveCommand())

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	err := root.ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bridle-sandbox:", err)
		os.Exit(1)
	}
}
