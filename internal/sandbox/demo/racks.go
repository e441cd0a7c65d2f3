package demo

import (
	"context"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
)

const (
	racksTitle = "Two racks of four 8-GPU nodes join, and a debugger takes one GPU in r1. A 32-GPU gang requires one rack."
	rackLabel  = "example.com/rack"
	rackSize   = 4
	pluginGPU  = "nvidia.com/gpu"
	gangName   = "pretrain"
)

func playRacks(ctx context.Context, cluster *sandbox.Cluster, n *narrator) error {
	var objects []sandbox.Object
	for _, rack := range []string{"r1", "r2"} {
		objects = append(objects, fixture.Many(rack, rackSize, func(name string) fixture.NodeBuilder {
			return fixture.Node(name).Label(rackLabel, rack).Resource(pluginGPU, "8")
		})...)
	}
	member := fixture.Pod(gangName).App(gangName).Label("job", gangName).Request(pluginGPU, "8").
		Gang(fixture.Group("workers", rackSize, pluginGPU, "8")).Annotation("kueue.x-k8s.io/podset-required-topology", rackLabel)
	objects = append(objects, fixture.Pod("debugger").Request(pluginGPU, "1").On("r1-0"))
	if err := cluster.Create(ctx, namespace, append(objects, member.Copies(rackSize)...)...); err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		if starting, err := n.client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Pending"}); err != nil || len(starting.Items) > 0 {
			return false, err
		}
		return true, n.describeRacks(ctx)
	})
}

func (n *narrator) describeRacks(ctx context.Context) error {
	pods, err := n.client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: "job=" + gangName})
	if err != nil {
		return err
	}
	racks := map[string][]string{}
	for _, pod := range pods.Items {
		node, err := n.client.CoreV1().Nodes().Get(ctx, pod.Spec.NodeName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		racks[node.Labels[rackLabel]] = append(racks[node.Labels[rackLabel]], node.Name)
	}
	for _, rack := range slices.Sorted(maps.Keys(racks)) {
		n.printf("   => rack %s runs %d of the %d members, on %s\n", rack, len(racks[rack]), len(pods.Items), strings.Join(racks[rack], " "))
	}
	return nil
}
