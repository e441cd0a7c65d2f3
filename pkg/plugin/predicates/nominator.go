package predicates

import (
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// nominator shows the other profiles our nominated pods beside their own. Their
// queue cannot keep ours, since it reads a nominated pod's size from its own entries.
type nominator struct {
	fwk.PodNominator
	mu   sync.RWMutex
	ours map[string][]*framework.PodInfo
}

func (n *nominator) NominatedPodsForNode(node string) []fwk.PodInfo {
	pods := n.PodNominator.NominatedPodsForNode(node)
	n.mu.RLock()
	defer n.mu.RUnlock()
	for _, info := range n.ours[node] {
		pods = append(pods, info.DeepCopy())
	}
	return pods
}

// Nominate has the other profiles count a waiting pod on a node, as they do their own
// preemptors. Only a pod of a higher priority may then take its room.
func (h *Host) Nominate(pod *v1.Pod, node string) {
	n := h.nominator
	if n == nil {
		return
	}
	info, _ := framework.NewPodInfo(pod) // An affinity term that cannot be parsed matches nothing.
	n.mu.Lock()
	defer n.mu.Unlock()
	n.ours[node] = append(n.ours[node], info)
}

// EndNomination undoes Nominate, and wakes the pods that it may have kept out.
func (h *Host) EndNomination(pod *v1.Pod, node string) {
	n := h.nominator
	if n == nil {
		return
	}
	n.mu.Lock()
	if n.ours[node] = slices.DeleteFunc(n.ours[node], func(info *framework.PodInfo) bool { return info.Pod.UID == pod.UID }); len(n.ours[node]) == 0 {
		delete(n.ours, node)
	}
	n.mu.Unlock()

	gone := *pod
	gone.Spec.NodeName = node
	h.otherProfiles.MoveAllToActiveOrBackoffQueue(h.log, framework.EventAssignedPodDelete, &gone, nil, nil)
}
