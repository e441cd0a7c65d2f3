package predicates

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// View is what the informers have delivered and what the framework's cache holds, at one moment.
type View struct {
	Pods  map[types.UID]*v1.Pod
	Nodes map[string]*v1.Node
	// CountedPods has the node of each pod that is bound or assumed.
	CountedPods  map[types.UID]string
	CountedNodes sets.Set[string]
}

// View returns the present state.
func (h *Host) View() View {
	h.mu.RLock()
	view, dump := View{Pods: maps.Clone(h.pods), Nodes: maps.Clone(h.nodes)}, h.cache.Dump()
	h.mu.RUnlock()

	view.CountedPods, view.CountedNodes = make(map[types.UID]string, len(view.Pods)), sets.New[string]()
	for name, node := range dump.Nodes {
		if node.Node() != nil {
			view.CountedNodes.Insert(name)
		}
		for _, pod := range node.GetPods() {
			view.CountedPods[pod.GetPod().UID] = name
		}
	}
	return view
}

// MendPod makes the framework's cache count a pod where it is bound, and nowhere if it is not.
func (h *Host) MendPod(uid types.UID) {
	h.mu.Lock()
	w := h.watcher
	cached, err := h.cache.GetPod(&v1.Pod{ObjectMeta: metav1.ObjectMeta{UID: uid}})
	if err == nil {
		h.check(h.cache.RemovePod(h.log, cached))
	}
	if pod := h.pods[uid]; pod != nil && pod.Spec.NodeName != "" {
		h.check(h.cache.AddPod(h.log, pod))
	}
	h.mu.Unlock()

	if err == nil {
		w.ClusterChanged(framework.EventAssignedPodDelete, cached, nil)
	}
}

// MendNode makes the framework's cache hold a node as the informer has it, if at all.
func (h *Host) MendNode(name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if cached, err := h.cache.GetNode(name); err == nil && cached.Node() != nil {
		h.check(h.cache.RemoveNode(h.log, cached.Node()))
	}
	if node := h.nodes[name]; node != nil {
		h.cache.AddNode(h.log, node)
	}
}

// Delivered reports whether the Host has taken in every bind that its informer has seen.
func (h *Host) Delivered() bool {
	stored := h.informers.Core().V1().Pods().Informer().GetStore().List()
	h.mu.RLock()
	defer h.mu.RUnlock()
	return !slices.ContainsFunc(stored, func(object any) bool {
		pod := object.(*v1.Pod)
		return pod.Spec.NodeName != "" && (h.pods[pod.UID] == nil || h.pods[pod.UID].Spec.NodeName == "")
	})
}
