package audit

import (
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/core"
	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
)

func everyNode(*v1.Node) bool { return true }

// agreeing has the node "n", the pod "bound" on it, and the pod "asked".
func agreeing() *Accounts {
	a := &Accounts{
		Host: predicates.View{
			Nodes: map[string]*v1.Node{"n": {}}, CountedNodes: sets.New("n"),
			Pods: map[types.UID]*v1.Pod{}, CountedPods: map[types.UID]string{},
		},
		Cache: cache.View{Nodes: map[string]*cache.NodeView{"n": {Schedulable: true}}, Pods: map[types.UID]*cache.PodView{}},
		Keeps: cache.New(cache.Options{SchedulerNames: []string{"yunikorn"}}).Keeps,
		Core:  core.View{Nodes: map[string]workload.Resources{"n": {}}, Pods: map[types.UID]core.PodView{}},
	}
	a.add("bound", cache.Running, "n")
	a.add("asked", cache.Pending, "")
	return a
}

func (a *Accounts) add(uid types.UID, state cache.State, node string) {
	size := workload.Resources{"pods": 1}
	a.Host.Pods[uid] = &v1.Pod{ObjectMeta: metav1.ObjectMeta{UID: uid}, Spec: v1.PodSpec{SchedulerName: "yunikorn", NodeName: node}}
	a.Cache.Pods[uid] = &cache.PodView{State: state, Node: node, Size: size}
	a.Core.Pods[uid] = core.PodView{Node: node, Size: size}
	if node != "" {
		a.Host.CountedPods[uid] = node
	}
}

func TestCompare(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*Accounts)
		want   []string
	}{
		"nothing":                               {change: func(*Accounts) {}},
		"a bind that the watch has yet to show": {change: func(a *Accounts) { a.Host.Pods["bound"].Spec.NodeName = "" }},
		"another scheduler's pending pod":       {change: func(a *Accounts) { a.Host.Pods["other"] = &v1.Pod{} }},
		"a pod on a node that has gone": {change: func(a *Accounts) {
			a.add("orphan", cache.Running, "gone")
			delete(a.Core.Pods, "orphan")
		}},

		"an uncounted pod":       {func(a *Accounts) { delete(a.Host.CountedPods, "bound") }, []string{"framework bound"}},
		"a leaked assumption":    {func(a *Accounts) { a.Host.CountedPods["asked"] = "n" }, []string{"framework asked"}},
		"a pod that outlives":    {func(a *Accounts) { a.Host.CountedPods["gone"] = "n" }, []string{"framework gone"}},
		"an uncounted node":      {func(a *Accounts) { a.Host.CountedNodes = nil }, []string{"framework n"}},
		"a missed deletion":      {func(a *Accounts) { delete(a.Host.Pods, "asked") }, []string{"cache asked"}},
		"a missed foreign pod":   {func(a *Accounts) { a.add("f", cache.Running, "n"); delete(a.Cache.Pods, "f") }, []string{"cache f", "core f"}},
		"a missed cordon":        {func(a *Accounts) { a.Host.Nodes["n"].Spec.Unschedulable = true }, []string{"cache n"}},
		"a missed bind":          {func(a *Accounts) { a.Cache.Pods["bound"].State = cache.Binding }, []string{"cache bound"}},
		"a lost allocation":      {func(a *Accounts) { delete(a.Core.Pods, "bound") }, []string{"core bound"}},
		"a failed pod's ask":     {func(a *Accounts) { a.Cache.Pods["asked"].State = cache.Failed }, []string{"core asked"}},
		"a leaked allocation":    {func(a *Accounts) { a.Core.Pods["gone"] = core.PodView{Node: "n"} }, []string{"core gone"}},
		"a wrong size":           {func(a *Accounts) { a.Core.Pods["bound"] = core.PodView{Node: "n"} }, []string{"core bound"}},
		"a node that core lacks": {func(a *Accounts) { delete(a.Core.Nodes, "n") }, []string{"core n"}},
		"a node that core keeps": {func(a *Accounts) { a.Core.Nodes["gone"] = nil }, []string{"core gone"}},
	} {
		t.Run(name, func(t *testing.T) {
			a := agreeing()
			test.change(a)
			var got []string
			for _, d := range a.Compare(everyNode) {
				got = append(got, string(d.Kind)+" "+string(d.Pod)+d.Node)
			}
			if !slices.Equal(got, test.want) {
				t.Errorf("found %q, want %q", got, test.want)
			}
		})
	}
}

func TestOnlyWhatLastsIsConfirmed(t *testing.T) {
	var suspects Suspects
	a, start := agreeing(), time.Now()
	round := func(after time.Duration, want int) {
		t.Helper()
		if got := suspects.Confirm(a.Compare(everyNode), start.Add(after)); len(got) != want {
			t.Fatalf("after %s confirmed %v, want %d", after, got, want)
		}
	}
	a.Host.CountedPods["asked"] = "n"
	round(0, 0)
	a.Cache.Pods["asked"].Failures++
	round(time.Minute, 0) // It was caught in two attempts.
	round(time.Minute+time.Second, 0)
	round(2*time.Minute, 1)
	round(3*time.Minute, 0) // The mending gets its time.
}
