package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/process"
)

const upMessage = `The sandbox is up, with three nodes of 8 CPUs and 4 GPUs. In another terminal:

  export KUBECONFIG=%s
  kubectl apply -f examples/plain.yaml
  kubectl get pods -o wide
  PATH=%s:$PATH kubectl bridle jobs

Core's REST API:  %s/ws/v1/partitions
Metrics:          %s/metrics
Scheduler's log:  %s
Webhook's log:    %s
ConfigMaps go in the namespace %s. Ctrl-C stops the sandbox and deletes all of it.
`

func upCommand() *cobra.Command {
	var flags clusterFlags
	var admissionProgram string
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run a cluster with the scheduler and the admission controller, and print its kubeconfig",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			program, err := findProgram(admissionProgram, "yunikorn-admission-controller", "--admission-controller")
			if err != nil {
				return err
			}
			self, err := os.Executable()
			if err != nil {
				return err
			}
			return flags.run(cmd, nil, func(ctx context.Context, r running) error {
				webhook, err := startAdmission(ctx, r.cluster, program)
				if err != nil {
					return err
				}
				defer webhook.Kill()
				s := r.scheduler
				_, err = fmt.Fprintf(cmd.OutOrStdout(), upMessage, r.cluster.Kubeconfig, filepath.Dir(self),
					s.RESTURL, s.HealthURL, s.LogFile(), webhook.LogFile(), namespace)
				if err != nil {
					return err
				}
				return supervise(ctx, r.cluster.ControlPlane, s.Process, webhook.Process)
			})
		},
	}
	flags.addTo(cmd)
	cmd.Flags().StringVar(&admissionProgram, "admission-controller", "",
		"the admission controller to run (default: yunikorn-admission-controller beside this program)")
	return cmd
}

// startAdmission returns once the API server calls the controller.
func startAdmission(ctx context.Context, cluster *sandbox.Cluster, program string) (*sandbox.Admission, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	kubeconfig, err := cluster.PrepareAdmission(ctx, namespace)
	if err != nil {
		return nil, err
	}
	webhook, err := cluster.StartAdmission(sandbox.AdmissionOptions{Program: program, Kubeconfig: kubeconfig, Namespace: namespace})
	if err != nil {
		return nil, err
	}
	if err := webhook.WaitUntilReady(ctx); err != nil {
		webhook.Kill()
		return nil, err
	}
	return webhook, nil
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
