package cache

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
)

// Core sorts by it, and could no longer find the old pod's unit to take it out of line.
func TestAnApplicationKeepsItsArrivalWhenItsOnlyPodIsReplaced(t *testing.T) {
	c := New(Options{
		Clock: clock.RealClock{}, SchedulerNames: []string{"yunikorn"}, Write: func(kube.Write) {},
		Namespace: func(string) *v1.Namespace { return &v1.Namespace{} }, PriorityClass: func(string) *schedulingv1.PriorityClass { return nil },
	})
	pod := func(name string) *v1.Pod {
		return fixture.Pod(name).In("ns").App("job").With(func(pod *v1.Pod) { pod.UID = types.UID(name) }).Pod
	}
	c.SetPod(pod("old"))
	c.Settle()
	app := c.Pod("old").App
	arrival := app.Arrival

	c.RemovePod(pod("old"))
	c.SetPod(pod("new"))
	if c.Pod("new").App != app || app.Arrival != arrival {
		t.Errorf("the application's arrival has changed from %d to %d", arrival, c.Pod("new").App.Arrival)
	}
}
