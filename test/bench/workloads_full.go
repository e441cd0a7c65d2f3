package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
)

// fullClusters have a backlog. Their one probe takes a node's sliver of room, and shows that the contender is up.
func fullClusters() []workload {
	return []workload{turnover(endings), turnover(arrivals), turnover(timeLimits), backlog(), reclaim(50), reclaim(500)}
}

// withSliver leaves a node 100m when it runs pods of four CPUs in all.
func withSliver(_ int, node fixture.NodeBuilder) { node.CPU("4100m") }

// sizedPod goes at once when it is deleted, since there is no kubelet to end it.
func sizedPod(name, queue, cpu string) fixture.PodBuilder {
	return fixture.Pod(name).App(queue).Queue("root." + queue).CPU(cpu).Memory("128Mi").Grace(0)
}

func guaranteed(name string, cpus int) fixture.QueueBuilder {
	return fixture.Queue(name).Guaranteed("vcore", strconv.Itoa(cpus)).Properties("preemption.delay", "1s")
}

// paced calls do count times, at an even pace.
func paced(ctx context.Context, count int, gap time.Duration, do func(i int) error) error {
	tick := time.NewTicker(gap)
	defer tick.Stop()
	for i := range count {
		if err := do(i); err != nil {
			return err
		}
		select {
		case <-tick.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// variant is a kind of turnover, and its workload's name.
type variant string

const (
	endings variant = "turnover"
	// With arrivals, a new pod comes for each that ends.
	arrivals variant = "arrivals"
	// With timeLimits, each pod has one of one to four hours, and so may backfill.
	timeLimits variant = "time-limits"
)

// turnover shares 500 nodes among 50 queues, whose guarantees add up to all of them. Each has 100 pods
// waiting, in applications of ten. Then running pods end at random.
func turnover(kind variant) workload {
	const nodes, teams, running, waiting, ending, gap = 500, 50, 2000, 5000, 1000, 20 * time.Millisecond
	team := func(i int) string { return "team-" + strconv.Itoa(i%teams) }
	var file []fixture.QueueBuilder
	for i := range teams {
		file = append(file, guaranteed(team(i), running/teams))
	}
	limited := func(i int, pod fixture.PodBuilder) fixture.PodBuilder {
		if kind == timeLimits {
			pod.Spec.ActiveDeadlineSeconds = new(3600 + rand.New(rand.NewPCG(uint64(i), 0)).Int64N(3*3600))
		}
		return pod
	}
	waitingPod := func(i int) fixture.PodBuilder {
		sizes := []string{"250m", "1", "500m", "2", "1", "4", "500m"}
		return limited(running+i, sizedPod("waiting-"+strconv.Itoa(i), team(i), sizes[i%len(sizes)]).App(fmt.Sprint(team(i), "-", i/teams/10)))
	}
	runningPod := func(i int) fixture.PodBuilder {
		return limited(i, sizedPod("running-"+strconv.Itoa(i), team(i), "1").On(nodeName(i/4)))
	}
	return workload{
		name: string(kind), contenders: []contender{bridle}, nodes: nodes, node: withSliver, probes: 1, idle: true,
		settings: queues(fixture.Queues(file...)),
		objects: func() [][]fixture.Object {
			return [][]fixture.Object{each(running, runningPod), each(waiting, waitingPod)}
		},
		change: func(ctx context.Context, r *run) error {
			order := rand.New(rand.NewPCG(1, 0)).Perm(running)
			return paced(ctx, ending, gap, func(i int) error {
				err := r.cluster.Client.CoreV1().Pods(namespace).Delete(ctx, "running-"+strconv.Itoa(order[i]), metav1.DeleteOptions{})
				if apierrors.IsNotFound(err) {
					err = nil // It has been preempted.
				}
				if err != nil || kind != arrivals {
					return err
				}
				return r.cluster.Create(ctx, namespace, waitingPod(waiting+i))
			})
		},
		check: func(pods []v1.Pod) error { return usesAtLeast(pods, running*0.9) },
	}
}

func usesAtLeast(pods []v1.Pod, cpus float64) error {
	var used float64
	for i := range pods {
		used += pods[i].Spec.Containers[0].Resources.Requests.Cpu().AsApproximateFloat64()
	}
	if used < cpus {
		return fmt.Errorf("only %.0f CPUs are in use, not %.0f", used, cpus)
	}
	return nil
}

// backlog has 200 pods wait for whole nodes, of which 2,000 are three quarters full. Then 300 small pods
// arrive. Its idle CPU is measured while each node changes a label every 100 seconds.
func backlog() workload {
	const nodes, large, small, gap = 2000, 200, 300, 20 * time.Millisecond
	return workload{
		name: "backlog", contenders: []contender{bridle, kubeScheduler}, nodes: nodes, node: withSliver, probes: 1, idle: true,
		settings: queues(fixture.Queues(guaranteed("running", 3*nodes), guaranteed("large", nodes/2), guaranteed("small", nodes/2))),
		objects: func() [][]fixture.Object {
			return [][]fixture.Object{
				each(nodes, func(i int) fixture.PodBuilder {
					return sizedPod("running-"+strconv.Itoa(i), "running", "3").On(nodeName(i))
				}),
				each(large, func(i int) fixture.PodBuilder { return sizedPod("large-"+strconv.Itoa(i), "large", "4") }),
			}
		},
		change: func(ctx context.Context, r *run) error {
			err := paced(ctx, small, gap, func(i int) error {
				return r.cluster.Create(ctx, namespace, sizedPod("small-"+strconv.Itoa(i), "small", "500m"))
			})
			if err == nil {
				_, err = r.bindings.next(ctx, small)
			}
			return err
		},
		background: func(ctx context.Context, r *run) error {
			return paced(ctx, nodes, 100*time.Second/nodes, func(i int) error {
				patch := []byte(`{"metadata":{"labels":{"example.com/health":"checked"}}}`)
				_, err := r.cluster.Client.CoreV1().Nodes().Patch(ctx, nodeName(i), types.MergePatchType, patch, metav1.PatchOptions{})
				return err
			})
		},
	}
}

// reclaim has a borrower fill 200 nodes, and the owner ask for some places back. Each takes one victim.
func reclaim(victims int) workload {
	const nodes, borrowed = 200, 800
	return workload{
		name: "reclaim-" + strconv.Itoa(victims), contenders: []contender{bridle}, nodes: nodes, node: withSliver, probes: 1,
		settings: queues(fixture.Queues(guaranteed("borrower", 100), guaranteed("owner", 700))),
		objects: pods(borrowed, func(i int) fixture.PodBuilder {
			return sizedPod("borrowed-"+strconv.Itoa(i), "borrower", "1").On(nodeName(i % nodes))
		}),
		change: func(ctx context.Context, r *run) error {
			err := createAll(ctx, r.cluster, each(victims, func(i int) fixture.PodBuilder { return sizedPod("owed-"+strconv.Itoa(i), "owner", "1") }))
			if err == nil {
				_, err = r.bindings.next(ctx, victims)
			}
			return err
		},
		check: func(pods []v1.Pod) error {
			if len(pods) != borrowed+1 {
				return fmt.Errorf("%d pods were evicted for %d", victims+borrowed+1-len(pods), victims)
			}
			return nil
		},
	}
}
