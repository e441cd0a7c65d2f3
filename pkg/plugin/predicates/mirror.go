package predicates

import (
	"errors"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

// Watcher hears of each change after the framework's cache has taken it in.
type Watcher interface {
	// Found comes first, once, and must not block.
	Found(nodes []*v1.Node, pods []*v1.Pod)
	NodeChanged(node *v1.Node)
	NodeRemoved(node *v1.Node)
	PodChanged(pod *v1.Pod)
	PodRemoved(pod *v1.Pod)
	// ClusterChanged brings the events for which plugins have queueing hints.
	ClusterChanged(event fwk.ClusterEvent, before, after any)
}

// nobody is the Watcher of a standby.
type nobody struct{}

func (nobody) Found([]*v1.Node, []*v1.Pod)               {}
func (nobody) NodeChanged(*v1.Node)                      {}
func (nobody) NodeRemoved(*v1.Node)                      {}
func (nobody) PodChanged(*v1.Pod)                        {}
func (nobody) PodRemoved(*v1.Pod)                        {}
func (nobody) ClusterChanged(fwk.ClusterEvent, any, any) {}

// Subscribe tells a Watcher what exists, and from then on what changes.
func (h *Host) Subscribe(w Watcher) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.watcher = w
	w.Found(slices.Collect(maps.Values(h.nodes)), slices.Collect(maps.Values(h.pods)))
}

func (h *Host) subscriber() Watcher {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.watcher
}

// Pod returns the latest state of an unfinished pod, or nil.
func (h *Host) Pod(uid types.UID) *v1.Pod {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.pods[uid]
}

// Node returns the latest state of a node, or nil.
func (h *Host) Node(name string) *v1.Node {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.nodes[name]
}

func (h *Host) followPodsAndNodes() error {
	h.watcher = nobody{}
	pods, err := h.informers.Core().V1().Pods().Informer().AddEventHandler(kube.Follow(h.setPod, h.removePod))
	if err != nil {
		return err
	}
	nodes, err := h.informers.Core().V1().Nodes().Informer().AddEventHandler(kube.Follow(h.setNode, h.removeNode))
	h.handlers = append(h.handlers, pods, nodes)
	return err
}

func (h *Host) setPod(pod *v1.Pod) {
	pod = workload.WithGroupClaims(pod)
	h.mu.Lock()
	old, w := h.pods[pod.UID], h.watcher
	h.pods[pod.UID] = pod
	wasBound, isBound := old != nil && old.Spec.NodeName != "", pod.Spec.NodeName != ""
	switch {
	case wasBound && isBound:
		h.check(h.cache.UpdatePod(h.log, old, pod))
	case isBound:
		h.check(h.cache.AddPod(h.log, pod))
	case wasBound:
		// Only a list from a stale API server goes back in time.
		h.check(h.cache.RemovePod(h.log, old))
	}
	h.mu.Unlock()

	w.PodChanged(pod)
	switch {
	case isBound && !wasBound:
		h.announce(w, framework.EventAssignedPodAdd, nil, pod)
	case old != nil && (isBound || changedByOthers(old, pod)):
		for _, event := range framework.PodSchedulingPropertiesChange(pod, old, true) {
			h.announce(w, event, old, pod)
		}
	}
}

// changedByOthers reports whether more has changed in a pending pod than what a scheduler writes.
func changedByOthers(old, pod *v1.Pod) bool {
	return old.Generation != pod.Generation || !maps.Equal(old.Labels, pod.Labels) || !maps.Equal(old.Annotations, pod.Annotations) ||
		len(old.Status.ResourceClaimStatuses) != len(pod.Status.ResourceClaimStatuses) || !slices.Equal(old.Finalizers, pod.Finalizers)
}

func (h *Host) removePod(pod *v1.Pod) {
	h.mu.Lock()
	w := h.watcher
	delete(h.pods, pod.UID)
	// The cache may have it as assumed, or on a node that the last state does not show.
	cached, err := h.cache.GetPod(pod)
	if err == nil {
		h.check(h.cache.RemovePod(h.log, cached))
	}
	h.mu.Unlock()

	w.PodRemoved(pod)
	if err == nil {
		h.announce(w, framework.EventAssignedPodDelete, cached, nil)
	}
}

func (h *Host) setNode(node *v1.Node) {
	h.mu.Lock()
	old, w := h.nodes[node.Name], h.watcher
	h.nodes[node.Name] = node
	h.discouraging.Delete(node.Name)
	if slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool { return taint.Effect == v1.TaintEffectPreferNoSchedule }) {
		h.discouraging.Insert(node.Name)
	}
	if old == nil {
		h.cache.AddNode(h.log, node)
	} else {
		h.cache.UpdateNode(h.log, old, node)
	}
	h.mu.Unlock()

	w.NodeChanged(node)
	if old == nil {
		h.announce(w, fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add}, nil, node)
		return
	}
	for _, event := range framework.NodeSchedulingPropertiesChange(node, old) {
		h.announce(w, event, old, node)
	}
}

func (h *Host) removeNode(node *v1.Node) {
	h.mu.Lock()
	old, w := h.nodes[node.Name], h.watcher
	delete(h.nodes, node.Name)
	h.discouraging.Delete(node.Name)
	if old != nil {
		h.check(h.cache.RemoveNode(h.log, old))
	}
	h.mu.Unlock()

	w.NodeRemoved(node)
	h.announce(w, fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Delete}, node, nil)
}

func (h *Host) check(err error) {
	if err != nil {
		h.log.Error(err, "The framework's cache refused a change")
	}
}

// Assume counts a pod on its node before it is bound. The pod has its nodeName set.
func (h *Host) Assume(pod *v1.Pod) error {
	h.mu.RLock()
	defer h.mu.RUnlock()
	// An assumed pod never expires, so one whose deletion has been seen would stay for good.
	if h.pods[pod.UID] == nil {
		return errors.New("the pod was deleted")
	}
	return h.cache.AssumePod(h.log, pod)
}

// Forget undoes Assume, unless the pod has been seen bound or deleted since.
func (h *Host) Forget(pod *v1.Pod) {
	h.mu.Lock()
	w := h.watcher
	assumed, err := h.cache.IsAssumedPod(pod)
	if assumed {
		err = h.cache.ForgetPod(h.log, pod)
	}
	h.mu.Unlock()

	h.check(err)
	h.announce(w, framework.EventAssignedPodDelete, pod, nil)
}
