package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/demo"
)

func demoCommand() *cobra.Command {
	var (
		flags   clusterFlags
		timeout time.Duration
	)
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Show pods on their way through rollback to a node, a team winning its GPUs back, and a gang taking a rack",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.run(cmd, []sandbox.Object{demo.Configuration()}, func(ctx context.Context, r running) error {
				ctx, cancel := context.WithTimeout(ctx, timeout)
				defer cancel()
				if err := demo.Run(ctx, r.cluster, r.proxy, cmd.OutOrStdout()); err != nil {
					return fmt.Errorf("%w\nThe scheduler's log ends:\n%s", err, r.scheduler.Tail(20))
				}
				return nil
			})
		},
	}
	flags.addTo(cmd)
	cmd.Flags().DurationVar(&timeout, "timeout", 2*time.Minute, "fail if the pods have not arrived by then")
	return cmd
}
