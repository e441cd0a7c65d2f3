package cache

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

func newCache(write func(kube.Write)) *Cache {
	return New(Options{
		Clock: clock.RealClock{}, SchedulerNames: []string{"yunikorn"}, Write: write,
		Namespace: func(string) *v1.Namespace { return &v1.Namespace{} }, PriorityClass: func(string) *schedulingv1.PriorityClass { return nil },
	})
}

func newPod(name string) fixture.PodBuilder {
	return fixture.Pod(name).In("ns").App("job").With(func(pod *v1.Pod) { pod.UID = types.UID(name) })
}

// Core sorts by it, and could no longer find the old pod's unit to take it out of line.
func TestAnApplicationKeepsItsArrivalWhenItsOnlyPodIsReplaced(t *testing.T) {
	c := newCache(func(kube.Write) {})
	c.SetPod(newPod("old").Pod)
	c.Settle()
	app := c.Pod("old").App
	arrival := app.Arrival

	c.RemovePod(newPod("old").Pod)
	c.SetPod(newPod("new").Pod)
	if c.Pod("new").App != app || app.Arrival != arrival {
		t.Errorf("the application's arrival has changed from %d to %d", arrival, c.Pod("new").App.Arrival)
	}
}

// One watch shows that a pod has gone, and another that it has failed.
func TestAFailedMemberIsLostWhicheverWatchIsFirst(t *testing.T) {
	const volcano = "scheduling.volcano.sh/v1beta1"
	member := func(name string) *v1.Pod { return newPod(name).InGroup(volcano, "job").On("node").Pod }
	failed := member("a")
	failed.Status.Phase = v1.PodFailed
	goes, fails := func(c *Cache) { c.RemovePod(member("a")) }, func(c *Cache) { c.SetFinished(failed) }

	for name, steps := range map[string][]func(*Cache){"gone first": {goes, fails}, "failed first": {fails, goes}} {
		warnings := 0
		c := newCache(func(write kube.Write) {
			if event, ok := write.(kube.Event); ok && event.Action == "GangBelowMinimum" {
				warnings++
			}
		})
		group := fixture.PodGroup(volcano, "job", 2, "")
		group.SetNamespace("ns")
		c.SetPodGroup(workload.NewPodGroup(workload.VolcanoGroup, group))
		c.SetPod(member("a"))
		c.SetPod(member("b"))
		c.Settle()
		for _, step := range steps {
			step(c)
			c.Settle()
		}
		if warnings != 1 {
			t.Errorf("%s: %d warnings that the gang is below its minimum, want 1", name, warnings)
		}
	}
}
