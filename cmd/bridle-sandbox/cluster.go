package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
)

const (
	// namespace holds Bridle's accounts and ConfigMaps.
	namespace    = "yunikorn"
	startTimeout = 3 * time.Minute
	stopTimeout  = 30 * time.Second
)

// apiFlags say which API a cluster serves.
type apiFlags struct {
	emulatedVersion string
	podGroups       bool
}

func (f *apiFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.emulatedVersion, "emulated-version", "", emulatedVersionUsage)
	flags.BoolVar(&f.podGroups, "pod-groups", false, "serve the native, Volcano and coscheduling PodGroups, and the kinds that describe topology")
}

// start returns a furnished cluster, which the caller stops.
func (f *apiFlags) start(ctx context.Context, opts sandbox.Options) (*sandbox.Cluster, error) {
	opts.EmulatedVersion, opts.NativeGroups = f.emulatedVersion, f.podGroups
	cluster, err := sandbox.Start(ctx, opts)
	if err != nil {
		return nil, err
	}
	if err = cluster.Furnish(ctx); err == nil && f.podGroups {
		err = cluster.InstallKinds(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, cluster.Stop())
	}
	return cluster, nil
}

// clusterFlags are the flags that up and demo share.
type clusterFlags struct {
	apiFlags
	scheduler       string
	schedulerConfig string
}

func (f *clusterFlags) addTo(cmd *cobra.Command) {
	f.apiFlags.addTo(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.scheduler, "scheduler", "", "the scheduler to run (default: yunikorn-scheduler beside this program)")
	flags.StringVar(&f.schedulerConfig, "scheduler-config", "", "a KubeSchedulerConfiguration for the scheduler")
}

// running is a furnished cluster whose scheduler is ready.
type running struct {
	cluster   *sandbox.Cluster
	proxy     *faults.Proxy
	scheduler *sandbox.Scheduler
}

// run starts a cluster and its scheduler, which finds configMaps, calls use, and stops both.
func (f *clusterFlags) run(cmd *cobra.Command, configMaps []sandbox.Object, use func(context.Context, running) error) (err error) {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	program, err := findProgram(f.scheduler, "yunikorn-scheduler", "--scheduler")
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), startTimeout)
	defer cancel()

	cmd.PrintErrln("Starting etcd, kube-apiserver, the controllers and the scheduler...")
	var r running
	if r.cluster, err = f.start(ctx, sandbox.Options{Program: self}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.cluster.Stop()) }()
	if r.proxy, err = r.cluster.NewProxy(); err != nil {
		return err
	}
	defer r.proxy.Close()

	if r.scheduler, err = f.startScheduler(ctx, r, program, configMaps); err != nil {
		return err
	}
	defer func() {
		if r.scheduler.State() == nil {
			err = errors.Join(err, r.scheduler.Stop(stopTimeout))
		}
	}()
	if err := r.scheduler.WaitUntilReady(ctx); err != nil {
		return err
	}
	return use(cmd.Context(), r)
}

func (f *clusterFlags) startScheduler(ctx context.Context, r running, program string, configMaps []sandbox.Object) (*sandbox.Scheduler, error) {
	if err := r.cluster.Create(ctx, namespace, append([]sandbox.Object{fixture.Namespace(namespace)}, configMaps...)...); err != nil {
		return nil, err
	}
	if err := r.cluster.AdmitTenants(ctx); err != nil {
		return nil, err
	}
	account, err := r.cluster.CreateChartSchedulerAccount(ctx, namespace)
	if err != nil {
		return nil, err
	}
	opts := sandbox.SchedulerOptions{Program: program, Namespace: namespace}
	if opts.Kubeconfig, err = r.cluster.KubeconfigFor(ctx, account, r.proxy.URL()); err != nil {
		return nil, err
	}
	if f.schedulerConfig != "" {
		opts.Args = []string{"--config=" + f.schedulerConfig}
	}
	return r.cluster.StartScheduler(opts)
}

// findProgram returns the given path, or else that of name beside this program.
func findProgram(given, name, flag string) (string, error) {
	if given == "" {
		self, err := os.Executable()
		if err != nil {
			return "", err
		}
		given = filepath.Join(filepath.Dir(self), name)
	}
	path, err := exec.LookPath(given)
	if err != nil {
		return "", fmt.Errorf("%w; run `make build`, or name the program with %s", err, flag)
	}
	return path, nil
}
