package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
)

const podsPerApplication = 500

// workload is a cluster and the pods that exist before the contender starts.
type workload struct {
	name       string
	contenders []contender
	once       bool
	nodes      int
	// nativeGroups has the API server serve PodGroups.
	nativeGroups bool
	// node changes the usual node.
	node func(i int, node fixture.NodeBuilder)
	// objects come after the nodes, stage by stage.
	objects func() [][]fixture.Object
	// bound is how many pods the contender must bind, placeholders aside.
	bound    int
	settings []string
	// probes are pods that are created one at a time once the others are bound.
	probes int
	// change, if it is set, is played once the contender has come to rest, and is then all that CPU per pod counts.
	change func(context.Context, *run) error
	// idle measures the CPU used afterwards, while background, if it is set, runs until its context ends.
	idle       bool
	background func(context.Context, *run) error
	// check finds a broken constraint among the bound pods.
	check func(pods []v1.Pod) error
}

func plainPod(i int) fixture.PodBuilder {
	return fixture.Pod("pod-" + strconv.Itoa(i)).App("app-" + strconv.Itoa(i/podsPerApplication)).CPU("100m").Memory("128Mi")
}

func each[T fixture.Object](count int, build func(i int) T) []fixture.Object {
	objects := make([]fixture.Object, count)
	for i := range objects {
		objects[i] = build(i)
	}
	return objects
}

func pods(count int, build func(i int) fixture.PodBuilder) func() [][]fixture.Object {
	return func() [][]fixture.Object { return [][]fixture.Object{each(count, build)} }
}

func nodeName(i int) string { return "node-" + strconv.Itoa(i) }

func queues(file fixture.QueueFile) []string { return []string{"queues.yaml", file.String()} }

func workloads() []workload {
	return slices.Concat(comparisons(), gangs(), fullClusters(), extras())
}

// comparisons are single pods in an empty cluster.
func comparisons() []workload {
	all, schedulers := []contender{bridle, kubeScheduler, ceiling}, []contender{bridle, kubeScheduler}
	return []workload{
		{name: "plain", contenders: all, nodes: 500, bound: 5000, objects: pods(5000, plainPod)},
		{name: "large", contenders: all, once: true, nodes: 5000, bound: 50_000, objects: pods(50_000, plainPod)},
		{name: "devices", contenders: schedulers, nodes: 250, bound: 1500, objects: func() [][]fixture.Object {
			claim := func(i int) string { return "claim-" + strconv.Itoa(i) }
			return [][]fixture.Object{
				{fixture.GPUClass()},
				each(250, func(i int) fixture.SliceBuilder { return fixture.GPUs(nodeName(i), 8) }),
				each(1500, func(i int) fixture.ClaimBuilder { return fixture.Claim(claim(i)).GPUs(1) }),
				each(1500, func(i int) fixture.PodBuilder { return plainPod(i).Claim(claim(i)) }),
			}
		}},
		{name: "anti-affinity", contenders: schedulers, nodes: 500, bound: 2000, objects: pods(2000, antiAffinePod), check: onePerSetAndNode},
		{name: "unschedulable", contenders: schedulers, nodes: 500, bound: 2000, objects: func() [][]fixture.Object {
			return [][]fixture.Object{
				each(500, func(i int) fixture.PodBuilder {
					return plainPod(i).With(func(pod *v1.Pod) { pod.Name = "hopeless-" + pod.Name }).App("0-hopeless").NodeSelector("no", "node")
				}),
				each(2000, plainPod),
			}
		}},
		{name: "latency", contenders: schedulers, nodes: 500, probes: 50},
	}
}

// extras look for costs that grow faster than the work. Compare each with "plain".
func extras() []workload {
	extras := []workload{
		{name: "many-apps", bound: 5000, objects: pods(5000, func(i int) fixture.PodBuilder { return plainPod(i).App("app-" + strconv.Itoa(i)) })},
		{name: "one-app", nodes: 1000, bound: 20_000, objects: pods(20_000, func(i int) fixture.PodBuilder { return plainPod(i).App("app") })},
		{
			name: "fair", bound: 5000, settings: queues(fixture.Queues(fixture.Queue("fair").Properties("application.sort.policy", "fair"))),
			objects: pods(5000, func(i int) fixture.PodBuilder { return plainPod(i).App("app-" + strconv.Itoa(i)).Queue("root.fair") }),
		},
		{name: "gpu-mix", bound: 2800, objects: pods(2800, mixedGPUPod), node: func(_ int, node fixture.NodeBuilder) { node.Resource(gpu, "8") }},
		{name: "full-queues", bound: 2000, idle: true, settings: queues(fixture.Queues(fullQueues()...)), objects: pods(22_000, func(i int) fixture.PodBuilder {
			return plainPod(i).App("app-" + strconv.Itoa(i%200)).Queue("root.q" + strconv.Itoa(i%200))
		})},
		{name: "binpacking", bound: 5000, objects: pods(5000, plainPod), settings: queues(fixture.Queues().NodeSort("binpacking"))},
		{name: "preferences", bound: 5000, objects: pods(5000, preferringPod), node: func(i int, node fixture.NodeBuilder) { node.Zone(strconv.Itoa(i % 3)) }},
		// With no metrics API in the sandbox, every node is judged by its requests and predictions.
		{name: "load-aware", bound: 5000, objects: pods(5000, plainPod), settings: []string{"load.source", "metrics-server"}},
		{name: "plugin-mode", contenders: []contender{pluginMode}, bound: 5000, objects: pods(5000, plainPod)},
		{name: "restart", nodes: 5000, probes: 1, idle: true, objects: pods(50_000, func(i int) fixture.PodBuilder { return plainPod(i).On(nodeName(i % 5000)) })},
	}
	for i := range extras {
		w := &extras[i]
		w.once, w.nodes = true, max(w.nodes, 500)
		if w.contenders == nil {
			w.contenders = []contender{bridle}
		}
	}
	return extras
}

const gpu = "nvidia.com/gpu"

// mixedGPUPod makes 2,800 pods ask for 95% of 500 nodes' GPUs. The large ones are bound only if whole nodes stay free.
func mixedGPUPod(i int) fixture.PodBuilder {
	count := 1
	switch i % 28 {
	case 9:
		count = 4
	case 27:
		count = 8
	}
	return plainPod(i).Request(gpu, strconv.Itoa(count))
}

func fullQueues() []fixture.QueueBuilder {
	queues := make([]fixture.QueueBuilder, 200)
	for i := range queues {
		queues[i] = fixture.Queue("q"+strconv.Itoa(i)).Max("vcore", "1")
	}
	return queues
}

func antiAffinePod(i int) fixture.PodBuilder {
	set := strconv.Itoa(i % 10)
	return plainPod(i).Label("set", set).With(func(pod *v1.Pod) {
		pod.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{
			TopologyKey: v1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"set": set}},
		}}}}
	})
}

func preferringPod(i int) fixture.PodBuilder {
	return plainPod(i).With(func(pod *v1.Pod) {
		pod.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []v1.PreferredSchedulingTerm{{
			Weight: 1, Preference: v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{{
				Key: v1.LabelTopologyZone, Operator: v1.NodeSelectorOpIn, Values: []string{strconv.Itoa(i % 3)},
			}}},
		}}}}
	})
}

func onePerSetAndNode(pods []v1.Pod) error {
	taken := map[[2]string]bool{}
	for i := range pods {
		place := [2]string{pods[i].Labels["set"], pods[i].Spec.NodeName}
		if taken[place] {
			return fmt.Errorf("node %s has two pods of set %s", place[1], place[0])
		}
		taken[place] = true
	}
	return nil
}
