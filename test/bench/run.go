package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
)

const (
	namespace = metav1.NamespaceDefault
	// probeGap lets the cluster fall idle between two probes.
	probeGap  = 100 * time.Millisecond
	idleTime  = 10 * time.Second
	ripeAfter = 3 * time.Second
)

// run is one contender at work on one workload.
type run struct {
	workload
	contender contender
	cluster   *sandbox.Cluster
	scheduler *sandbox.Scheduler
	bindings  *bindings
	started   time.Time
	result
}

// runOnce runs one contender on a fresh control plane.
func runOnce(ctx context.Context, opts options, w workload, of row) (_ result, err error) {
	r, bin := &run{workload: w, contender: of.contender}, opts.bin
	if of.baseline {
		bin, opts.profiles = opts.baseline, ""
	}
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	r.cluster, err = sandbox.Start(ctx, sandbox.Options{
		Program: filepath.Join(opts.bin, "bridle-sandbox"), NoControllers: true, NoSimulators: true, NativeGroups: w.nativeGroups,
	})
	if err != nil {
		return result{}, err
	}
	defer func() { err = errors.Join(err, r.cluster.Stop()) }()
	if err := populate(ctx, r.cluster, w); err != nil {
		return result{}, err
	}
	if r.bindings, err = watchBindings(ctx, r.cluster.Client); err != nil {
		return result{}, err
	}
	r.started = time.Now()
	if r.scheduler, err = r.contender.start(r.cluster, bin, w); err != nil {
		return result{}, err
	}
	defer r.scheduler.Kill()
	go func() {
		<-r.scheduler.Done()
		cancel()
	}()
	if opts.profiles != "" && r.contender == bridle {
		go saveProfiles(ctx, r.scheduler, filepath.Join(opts.profiles, w.name))
	}
	for _, step := range []func(context.Context) error{r.awaitBinds, r.probe, r.finish, r.playChange, r.rest} {
		if err := step(ctx); err != nil {
			return result{}, fmt.Errorf("%w\n%s", err, r.scheduler.Tail(10))
		}
	}
	r.scheduler.Kill()
	return r.result, verify(context.WithoutCancel(ctx), r.cluster, w)
}

func populate(ctx context.Context, cluster *sandbox.Cluster, w workload) error {
	stages := [][]fixture.Object{{fixture.ConfigMap("yunikorn-configs", w.settings...)}, each(w.nodes, func(i int) fixture.NodeBuilder {
		node := fixture.Node(nodeName(i))
		if w.node != nil {
			w.node(i, node)
		}
		return node
	})}
	if w.objects != nil {
		stages = append(stages, w.objects()...)
	}
	for _, stage := range stages {
		if err := createAll(ctx, cluster, stage); err != nil {
			return err
		}
	}
	return nil
}

func createAll(ctx context.Context, cluster *sandbox.Cluster, objects []fixture.Object) error {
	var creates errgroup.Group
	creates.SetLimit(inFlight)
	for _, object := range objects {
		creates.Go(func() error { return cluster.Create(ctx, namespace, object) })
	}
	return creates.Wait()
}

func (r *run) awaitBinds(ctx context.Context) error {
	times, err := r.bindings.next(ctx, r.bound)
	if len(times) > 1 {
		r.firstBind, r.lastBind = times[0].Sub(r.started), times[len(times)-1].Sub(r.started)
		r.rate = float64(len(times)-1) / (r.lastBind - r.firstBind).Seconds()
	}
	return err
}

// probe times single pods, each of a new application, from create to bind. The first waits for the start-up.
func (r *run) probe(ctx context.Context) error {
	var latencies []time.Duration
	for i := range r.probes {
		name, created := "probe-"+strconv.Itoa(i), time.Now()
		if err := r.cluster.Create(ctx, namespace, fixture.Pod(name).App(name).CPU("100m")); err != nil {
			return err
		}
		bound, err := r.bindings.next(ctx, 1)
		if err != nil {
			return err
		}
		if i == 0 {
			r.firstBind = bound[0].Sub(r.started)
		} else {
			latencies = append(latencies, bound[0].Sub(created))
		}
		time.Sleep(probeGap)
	}
	r.latency = median(latencies)
	return nil
}

// finish reads what the contender has used, once it has written its events too.
func (r *run) finish(ctx context.Context) (err error) {
	if r.cpuAtLastBind, _, err = usage(r.scheduler.PID()); err != nil {
		return err
	}
	if r.contender != ceiling {
		// kube-scheduler may drop events.
		if err := awaitScheduledEvents(ctx, r.cluster.Client, r.bound+r.probes); err != nil && r.contender != kubeScheduler {
			return err
		}
	}
	if err := r.readUsage(ctx); err != nil || r.bound == 0 {
		return err
	}
	r.cpuPerPod = r.cpu / time.Duration(r.bound)
	return nil
}

func (r *run) readUsage(ctx context.Context) (err error) {
	if err = awaitQuiet(ctx, r.cluster.Client); err == nil {
		r.cpu, r.memory, err = usage(r.scheduler.PID())
	}
	return err
}

// playChange charges all that the contender does about a change to the pods that it binds meanwhile.
func (r *run) playChange(ctx context.Context) error {
	if r.change == nil {
		return nil
	}
	// Pods must wait for some seconds before they may hold room or preempt.
	time.Sleep(ripeAfter)
	if err := r.readUsage(ctx); err != nil {
		return err
	}
	cpu, bound := r.cpu, r.bindings.count.Load()
	if err := errors.Join(r.change(ctx, r), r.readUsage(ctx)); err != nil {
		return err
	}
	if bound = r.bindings.count.Load() - bound; bound == 0 {
		return errors.New("no pod was bound")
	}
	r.cpuPerPod = (r.cpu - cpu) / time.Duration(bound)
	return nil
}

func (r *run) rest(ctx context.Context) (err error) {
	if !r.workload.idle {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, idleTime)
	defer cancel()
	if r.background != nil {
		if err := r.background(ctx, r); ctx.Err() == nil {
			return err
		}
	}
	<-ctx.Done()
	after, _, err := usage(r.scheduler.PID())
	r.result.idle = float64(after-r.cpu) / float64(idleTime)
	return err
}

// usage reads a process's CPU time and peak resident memory, in bytes, from Linux's /proc.
func usage(pid int) (cpu time.Duration, memory int64, err error) {
	const tick, userField = 10 * time.Millisecond, 11
	stat, statErr := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	status, statusErr := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err := errors.Join(statErr, statusErr); err != nil {
		return 0, 0, err
	}
	_, afterName, _ := strings.Cut(string(stat), ") ")
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var user, system int64
	_, statErr = fmt.Sscan(strings.Join(strings.Fields(afterName)[userField:], " "), &user, &system)
	_, statusErr = fmt.Sscan(peak, &memory)
	return time.Duration(user+system) * tick, memory << 10, errors.Join(statErr, statusErr)
}

// saveProfiles goes on until the scheduler ends.
func saveProfiles(ctx context.Context, scheduler *sandbox.Scheduler, prefix string) {
	if scheduler.WaitUntilReady(ctx) != nil {
		return
	}
	for i := 0; ; i++ {
		profile, err := sandbox.Fetch(ctx, scheduler.RESTURL+"/debug/pprof/profile?seconds=2")
		if err != nil {
			return
		}
		if err := os.WriteFile(fmt.Sprintf("%s.%03d.pprof", prefix, i), profile, 0o600); err != nil {
			fmt.Fprintln(os.Stderr, "No profile:", err)
			return
		}
	}
}
