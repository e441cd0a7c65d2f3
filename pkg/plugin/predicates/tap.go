package predicates

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/backend/queue"
)

// tapEvents turns kube-scheduler's own informer handlers into a source of
// cluster events. Pods and nodes are followed in mirror.go instead, because core
// must never hear of one before the framework's cache has.
func (h *Host) tapEvents() {
	h.scheduler.Profiles = nil // No pod is its to queue.
	h.scheduler.Cache = deafCache{h.cache}
	h.scheduler.SchedulingQueue = eventTap{h.scheduler.SchedulingQueue, h}
}

type eventTap struct {
	queue.SchedulingQueue
	host *Host
}

func (t eventTap) MoveAllToActiveOrBackoffQueue(_ klog.Logger, event fwk.ClusterEvent, before, after any, _ queue.PreEnqueueCheck) {
	if event.Resource != fwk.Node && event.Resource != fwk.AssignedPod {
		t.host.subscriber().ClusterChanged(event, before, after)
	}
}

type deafCache struct{ schedulercache.Cache }

func (deafCache) AddNode(klog.Logger, *v1.Node)                 {}
func (deafCache) UpdateNode(klog.Logger, *v1.Node, *v1.Node)    {}
func (deafCache) RemoveNode(klog.Logger, *v1.Node) error        { return nil }
func (deafCache) AddPod(klog.Logger, *v1.Pod) error             { return nil }
func (deafCache) UpdatePod(klog.Logger, *v1.Pod, *v1.Pod) error { return nil }
func (deafCache) RemovePod(klog.Logger, *v1.Pod) error          { return nil }
