package demo

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/internal/sandbox/gpu"
)

const (
	// share is each team's guarantee: half of the GPUs that the earlier scenes leave.
	share           = 4
	teamsTitle      = "Two teams are guaranteed four GPUs each. Research borrows all eight, and product wins its share back."
	borrower, owed  = "research", "product"
	teamLabel       = "team"
	teamClaim       = "team-gpu"
	teamsQueue      = "teams"
	preemptionDelay = "500ms"
)

// Configuration returns the ConfigMap that the scheduler must start with.
func Configuration() *v1.ConfigMap {
	team := func(name string) fixture.QueueBuilder {
		return fixture.Queue(name).Properties("preemption.delay", preemptionDelay).
			Guaranteed(resourceapi.ResourceDeviceClassPrefix+gpu.Driver, strconv.Itoa(share))
	}
	// The fence keeps the teams from preempting the pods of the earlier scenes.
	teams := fixture.Queue(teamsQueue, team(borrower), team(owed)).Properties("preemption.policy", "fence")
	return fixture.ConfigMap("yunikorn-configs", "queues.yaml", fixture.Queues(teams).String())
}

func playTeams(ctx context.Context, cluster *sandbox.Cluster, n *narrator) error {
	pods := func(team string, count int) []sandbox.Object {
		return fixture.Pod(team).App(team).Queue("root."+teamsQueue+"."+team).Label(teamLabel, team).ClaimTemplate(teamClaim).Copies(count)
	}
	if err := cluster.Create(ctx, namespace, append([]sandbox.Object{fixture.Claim(teamClaim).GPUs(1).Template()}, pods(borrower, 2*share)...)...); err != nil {
		return err
	}
	if err := n.followTeams(ctx, map[string]int{borrower: 2 * share}, 0); err != nil {
		return err
	}
	if err := cluster.Create(ctx, namespace, pods(owed, share)...); err != nil {
		return err
	}
	return n.followTeams(ctx, map[string]int{borrower: share, owed: share}, share)
}

// followTeams waits until the teams run the awaited numbers of pods and the
// victims have their events. It prints those, and the devices that each team holds.
func (n *narrator) followTeams(ctx context.Context, awaited map[string]int, victims int) error {
	var (
		running map[string][]*v1.Pod
		events  []v1.Event
	)
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		pods, err := n.client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: teamLabel, FieldSelector: "status.phase=Running"})
		if err != nil {
			return false, err
		}
		running = map[string][]*v1.Pod{}
		for _, pod := range pods.Items {
			running[pod.Labels[teamLabel]] = append(running[pod.Labels[teamLabel]], &pod)
		}
		if events, err = n.events(ctx, "reason", "Preempted"); err != nil {
			return false, err
		}
		return len(events) >= victims && maps.EqualFunc(running, awaited, func(pods []*v1.Pod, count int) bool { return len(pods) == count }), nil
	})
	n.printEvents(events, func(event v1.Event) string { return event.InvolvedObject.Name + ": " + event.Message })
	if err != nil {
		return fmt.Errorf("%s runs %d pods and %s %d: %w", borrower, len(running[borrower]), owed, len(running[owed]), err)
	}
	for _, team := range slices.Sorted(maps.Keys(running)) {
		var held []string
		for _, pod := range running[team] {
			devices, err := n.devices(ctx, pod)
			if err != nil {
				return err
			}
			held = append(held, devices...)
		}
		n.printf("   => %s runs %d pods on %d GPUs\n", team, len(running[team]), len(held))
	}
	return nil
}
