package sandbox

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"time"

	"github.com/bridle-scheduler/bridle/internal/sandbox/process"
)

// SchedulerOptions says how to run a scheduler.
type SchedulerOptions struct {
	// Program is the path of yunikorn-scheduler, or of a custom build.
	Program    string
	Kubeconfig string
	// Namespace holds its ConfigMaps.
	Namespace string
	Args, Env []string
}

// Scheduler is a scheduler process with its two ports.
type Scheduler struct {
	*process.Process
	// RESTURL serves core's REST API. HealthURL serves /healthz, /readyz and /metrics.
	RESTURL, HealthURL string
}

// StartScheduler starts a scheduler, and does not wait until it is ready.
func (c *Cluster) StartScheduler(opts SchedulerOptions) (*Scheduler, error) {
	restPort, err := process.ReservePort()
	if err != nil {
		return nil, err
	}
	healthPort, err := process.ReservePort()
	if err != nil {
		restPort.Release()
		return nil, err
	}
	args := append([]string{"--rest-address=" + restPort.Address(), "--health-address=" + healthPort.Address()}, opts.Args...)
	child, err := c.StartClient(opts.Program, opts.Kubeconfig, opts.Namespace, args, opts.Env)
	go func() {
		if err == nil {
			<-child.Done()
		}
		restPort.Release()
		healthPort.Release()
	}()
	if err != nil {
		return nil, err
	}
	return &Scheduler{Process: child, RESTURL: "http://" + restPort.Address(), HealthURL: "http://" + healthPort.Address()}, nil
}

// StartClient starts a program that finds its cluster as Bridle's programs do.
func (c *Cluster) StartClient(program, kubeconfig, namespace string, args, env []string) (*process.Process, error) {
	return process.Start(process.Command{
		Program: program,
		Args:    args,
		// If this runs in a pod, that pod's cluster would come before KUBECONFIG.
		Env:     append([]string{"KUBERNETES_SERVICE_HOST=", "KUBECONFIG=" + kubeconfig, "NAMESPACE=" + namespace}, env...),
		LogFile: c.NewPath(filepath.Base(program) + ".log"),
	})
}

// WaitUntilReady fails with the end of the log if the scheduler exits first.
func (s *Scheduler) WaitUntilReady(ctx context.Context) error { return s.WaitFor(ctx, s.isReady) }

func (s *Scheduler) isReady(ctx context.Context) error {
	_, err := Fetch(ctx, s.HealthURL+"/readyz")
	return err
}

// Fetch returns the body at a URL, and an error for any status but 200.
func Fetch(ctx context.Context, url string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = reply.Body.Close() }()
	body, err := io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %.500s", url, reply.Status, body)
	}
	return body, err
}
