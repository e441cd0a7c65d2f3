package cache

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// View is a copy of the Cache for the state dump and the audit. The dump is
// served without authentication, so it holds nothing from a pod's spec.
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
}

// View returns the present state.
func (c *Cache) View() View {
	view := View{
		Statistics:      Statistics{Nodes: len(c.nodes), Pods: len(c.tasks) + len(c.foreign), Applications: len(c.apps)},
		Nodes:           make(map[string]*NodeView, len(c.nodes)),
		Pods:            make(map[types.UID]*PodView, len(c.tasks)+len(c.foreign)),
		SchedulingState: map[State]int{},
	}
	for name, n := range c.nodes {
		view.Nodes[name] = &NodeView{Capacity: n.told.Capacity, Schedulable: n.told.Schedulable, Pods: []types.UID{}}
	}
	for uid, t := range c.tasks {
		pod := &PodView{Namespace: t.pod.Namespace, Name: t.pod.Name, State: t.state, Node: t.node, Size: t.size}
		if t.app != nil {
			pod.Application = t.app.ID
		}
		view.Pods[uid] = pod
		view.SchedulingState[t.state]++
	}
	for uid, f := range c.foreign {
		view.Pods[uid] = &PodView{Namespace: f.Namespace, Name: f.Name, State: Running, Node: f.Node, Size: f.Resources, Foreign: true}
	}
	for uid, pod := range view.Pods {
		if n := view.Nodes[pod.Node]; n != nil {
			n.Pods = append(n.Pods, uid)
		}
	}
	return view
}

// Waiting counts the pods that are not bound, by what holds them. Every kind is present.
func (c *Cache) Waiting() map[CauseKind]int {
	counts := map[CauseKind]int{
		CauseCluster: 0, CauseQuota: 0, CauseGang: 0, CauseGate: 0,
		CausePreemption: 0, CauseBinding: 0, CauseError: 0, CauseUnknown: 0,
	}
	for _, t := range c.tasks {
		switch {
		case t.state == Running || t.state == Failed:
		case t.cause.Kind == "":
			counts[CauseUnknown]++
		default:
			counts[t.cause.Kind]++
		}
	}
	return counts
}
