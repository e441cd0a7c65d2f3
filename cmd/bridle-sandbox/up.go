package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bridle-scheduler/bridle/internal/sandbox/process"
)

const upMessage = `The sandbox is up, with three nodes of 8 CPUs and 4 GPUs. In another terminal:

  export KUBECONFIG=%s
  kubectl apply -f examples/plain.yaml
  kubectl get pods -o wide

Core's REST API:  %s/ws/v1/partitions
Metrics:          %s/metrics
Scheduler's log:  %s
ConfigMaps go in the namespace %s. Ctrl-C stops the sandbox and deletes all of it.
`

func upCommand() *cobra.Command {
	var flags clusterFlags
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run a cluster with the scheduler, and print its kubeconfig",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.run(cmd, func(ctx context.Context, r running) error {
				s := r.scheduler
				if _, err := fmt.Fprintf(cmd.OutOrStdout(), upMessage, r.cluster.Kubeconfig, s.RESTURL, s.HealthURL, s.LogFile(), namespace); err != nil {
					return err
				}
				return supervise(ctx, r.cluster.ControlPlane, s.Process)
			})
		},
	}
	flags.addTo(cmd)
	return cmd
}

// supervise returns nil when ctx ends, or an error as soon as a child does.
func supervise(ctx context.Context, children ...*process.Process) error {
	ended := make(chan *process.Process, len(children))
	for _, child := range children {
		go func() {
			<-child.Done()
			ended <- child
		}()
	}
	select {
	case <-ctx.Done():
		return nil
	case child := <-ended:
		return child.ExitError()
	}
}
