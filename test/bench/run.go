package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
)

const (
	namespace = metav1.NamespaceDefault
	// probeGap lets the cluster fall idle between two probes.
	probeGap = 100 * time.Millisecond
	idleTime = 10 * time.Second
)

// runOnce runs one contender on a fresh control plane.
func runOnce(ctx context.Context, opts options, w workload, of row) (r result, err error) {
	c, bin := of.contender, opts.bin
	if of.baseline {
		bin, opts.profiles = opts.baseline, ""
	}
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	cluster, err := sandbox.Start(ctx, sandbox.Options{
		Program: filepath.Join(opts.bin, "bridle-sandbox"), NoControllers: true, NoSimulators: true, NativeGroups: w.nativeGroups,
	})
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()
	if err := populate(ctx, cluster, w); err != nil {
		return r, err
	}
	bindings, err := watchBindings(ctx, cluster.Client)
	if err != nil {
		return r, err
	}
	started := time.Now()
	scheduler, err := c.start(cluster, bin)
	if err != nil {
		return r, err
	}
	defer scheduler.Kill()
	go func() {
		<-scheduler.Done()
		cancel()
	}()
	if opts.profiles != "" && c == bridle {
		go saveProfiles(ctx, scheduler, filepath.Join(opts.profiles, w.name))
	}

	times, err := bindings.next(ctx, w.bound)
	if err != nil {
		return r, fmt.Errorf("%d of %d pods were bound: %w\n%s", len(times), w.bound, err, scheduler.Tail(10))
	}
	if len(times) > 1 {
		r.firstBind, r.lastBind = times[0].Sub(started), times[len(times)-1].Sub(started)
		r.rate = float64(len(times)-1) / (r.lastBind - r.firstBind).Seconds()
	}
	if err := probe(ctx, cluster, bindings, w.probes, started, &r); err != nil {
		return r, err
	}
	if err := finish(ctx, cluster, scheduler, w, c, &r); err != nil {
		return r, err
	}
	scheduler.Kill()
	return r, verify(context.WithoutCancel(ctx), cluster, w)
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
		var creates errgroup.Group
		creates.SetLimit(inFlight)
		for _, object := range stage {
			creates.Go(func() error { return cluster.Create(ctx, namespace, object) })
		}
		if err := creates.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// probe times single pods, each of a new application, from create to bind. The first waits for the start-up.
func probe(ctx context.Context, cluster *sandbox.Cluster, bindings *bindings, count int, started time.Time, r *result) error {
	var latencies []time.Duration
	for i := range count {
		name, created := "probe-"+strconv.Itoa(i), time.Now()
		if err := cluster.Create(ctx, namespace, fixture.Pod(name).App(name).CPU("100m")); err != nil {
			return err
		}
		bound, err := bindings.next(ctx, 1)
		if err != nil {
			return err
		}
		if i == 0 {
			r.firstBind = bound[0].Sub(started)
		} else {
			latencies = append(latencies, bound[0].Sub(created))
		}
		time.Sleep(probeGap)
	}
	r.latency = median(latencies)
	return nil
}

// finish reads what the contender has used, once it has written its events too.
func finish(ctx context.Context, cluster *sandbox.Cluster, scheduler *sandbox.Scheduler, w workload, c contender, r *result) (err error) {
	if r.cpuAtLastBind, _, err = usage(scheduler.PID()); err != nil {
		return err
	}
	if c != ceiling {
		// kube-scheduler may drop events.
		if err := awaitScheduledEvents(ctx, cluster.Client, w.bound+w.probes); err != nil && c != kubeScheduler {
			return err
		}
	}
	if err := awaitQuiet(ctx, cluster.Client); err != nil {
		return err
	}
	if r.cpu, r.memory, err = usage(scheduler.PID()); err != nil || !w.idle {
		return err
	}
	time.Sleep(idleTime)
	after, _, err := usage(scheduler.PID())
	r.idle = float64(after-r.cpu) / float64(idleTime)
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

// verify fails a run that has broken a constraint.
func verify(ctx context.Context, cluster *sandbox.Cluster, w workload) error {
	pods, err := cluster.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName!="})
	if err != nil {
		return err
	}
	claims, err := cluster.Client.ResourceV1().ResourceClaims(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	devices := sets.New[string]()
	for i := range claims.Items {
		if allocation := claims.Items[i].Status.Allocation; allocation != nil {
			devices.Insert(allocation.Devices.Results[0].Pool + "/" + allocation.Devices.Results[0].Device)
		}
	}
	if len(devices) != len(claims.Items) {
		return fmt.Errorf("%d claims have %d different devices", len(claims.Items), len(devices))
	}
	bound := slices.DeleteFunc(pods.Items, func(pod v1.Pod) bool { return isPlaceholder(&pod) })
	if w.bound > 0 && len(bound) != w.bound {
		return fmt.Errorf("%d pods are bound, not %d", len(bound), w.bound)
	}
	if w.check != nil {
		err = w.check(bound)
	}
	return errors.Join(err, noNodeOverfilled(bound))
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
