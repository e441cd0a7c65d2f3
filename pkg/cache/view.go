package cache

import (
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// View is a copy of the Cache for the state dump and the audit. It holds
// nothing from a pod's spec, which may have secrets.
type View struct {
	Statistics Statistics             `json:"statistics"`
	Nodes      map[string]*NodeView   `json:"nodes"`
	Pods       map[types.UID]*PodView `json:"pods"`
	// SchedulingState counts our pods by state.
	SchedulingState map[State]int `json:"schedulingState"`
}

// Statistics counts what the Cache holds.
type Statistics struct {
	Nodes        int `json:"nodes"`
	Pods         int `json:"pods"`
	Applications int `json:"applications"`
}

// NodeView is a node that this scheduler owns.
type NodeView struct {
	Capacity    workload.Resources `json:"capacity"`
	Schedulable bool               `json:"schedulable"`
	Pods        []types.UID        `json:"pods"`
}

// PodView is one of our pods, or a foreign one, which has no application.
type PodView struct {
	Namespace   string             `json:"namespace"`
	Name        string             `json:"name"`
	Application string             `json:"application,omitempty"`
	State       State              `json:"state"`
	Node        string             `json:"node,omitempty"`
	Size        workload.Resources `json:"size,omitempty"`
	Foreign     bool               `json:"foreign,omitempty"`
	// Failures counts its failed attempts.
	Failures int `json:"failures,omitempty"`
}

// View returns the present state.
func (c *Cache) View() View {
	view := View{
		Nodes:           make(map[string]*NodeView, len(c.nodes)),
		Pods:            make(map[types.UID]*PodView, len(c.pods)),
		SchedulingState: map[State]int{},
	}
	for n := range c.Nodes() {
		view.Nodes[n.Name] = &NodeView{Capacity: n.Capacity, Schedulable: !n.Object.Spec.Unschedulable, Pods: slices.AppendSeq([]types.UID{}, maps.Keys(n.Pods))}
	}
	for uid, p := range c.pods {
		pod := &PodView{Namespace: p.Object.Namespace, Name: p.Object.Name, State: p.State, Size: p.Size, Foreign: p.foreign, Failures: p.Failures}
		if p.App != nil {
			pod.Application = p.App.ID
		}
		if p.Node != nil {
			pod.Node = p.Node.Name
		}
		if !p.foreign {
			view.SchedulingState[p.State]++
		}
		view.Pods[uid] = pod
	}
	view.Statistics = Statistics{Nodes: len(view.Nodes), Pods: len(view.Pods), Applications: len(c.apps)}
	return view
}

// Ours returns our pods that are not given up, in no order.
func (c *Cache) Ours() iter.Seq[*Pod] {
	return func(yield func(*Pod) bool) {
		for _, p := range c.pods {
			if !p.foreign && p.State != Failed && !yield(p) {
				return
			}
		}
	}
}

// Unbound returns our pods that are not bound and not given up, in no order.
func (c *Cache) Unbound() iter.Seq[*Pod] {
	return func(yield func(*Pod) bool) {
		for _, p := range c.pods {
			if !p.foreign && p.State != Running && p.State != Failed && !yield(p) {
				return
			}
		}
	}
}
