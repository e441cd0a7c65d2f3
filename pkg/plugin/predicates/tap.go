package predicates

import (
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/backend/queue"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/profile"
)

// OtherProfiles are what the profiles after the first need. kube-scheduler's own
// loop runs them, on the same cache; see [Host.KubeScheduler].
type OtherProfiles struct {
	Recorder profile.RecorderFactory
	Options  []scheduler.Option
}

// tapEvents turns kube-scheduler's own informer handlers into a source of
// cluster events. Pods and nodes are followed in mirror.go instead, because core
// must never hear of one before the framework's cache has.
func (h *Host) tapEvents() {
	delete(h.scheduler.Profiles, h.framework.ProfileName()) // Its pods are not kube-scheduler's to queue.
	if len(h.scheduler.Profiles) > 0 {
		h.otherProfiles = h.scheduler.SchedulingQueue
		h.nominator = &nominator{PodNominator: h.otherProfiles, ours: map[string][]*framework.PodInfo{}}
	}
	for _, other := range h.scheduler.Profiles {
		other.SetPodNominator(h.nominator)
	}
	h.scheduler.Cache = ignoreWritesCache{h.cache}
	h.scheduler.SchedulingQueue = eventTap{h.scheduler.SchedulingQueue, h}
}

type eventTap struct {
	queue.SchedulingQueue
	host *Host
}

func (t eventTap) MoveAllToActiveOrBackoffQueue(log klog.Logger, event fwk.ClusterEvent, before, after any, check queue.PreEnqueueCheck) {
	mirrored := event.Resource == fwk.Node || event.Resource == fwk.AssignedPod
	if t.host.otherProfiles != nil {
		t.SchedulingQueue.MoveAllToActiveOrBackoffQueue(log, event, before, after, check)
		// This is also how another profile's rollback is announced.
		mirrored = mirrored && event != framework.EventAssignedPodDelete
	}
	if !mirrored {
		t.host.subscriber().ClusterChanged(event, before, after)
	}
}

// announce raises an event about a pod or a node. The other profiles may have had it
// from their own handler, but before the cache showed the change.
func (h *Host) announce(w Watcher, event fwk.ClusterEvent, before, after any) {
	if h.otherProfiles != nil && event.Resource != fwk.TargetPod {
		h.otherProfiles.MoveAllToActiveOrBackoffQueue(h.log, event, before, after, nil)
	}
	w.ClusterChanged(event, before, after)
}

type ignoreWritesCache struct{ schedulercache.Cache }

func (ignoreWritesCache) AddNode(klog.Logger, *v1.Node)                 {}
func (ignoreWritesCache) UpdateNode(klog.Logger, *v1.Node, *v1.Node)    {}
func (ignoreWritesCache) RemoveNode(klog.Logger, *v1.Node) error        { return nil }
func (ignoreWritesCache) AddPod(klog.Logger, *v1.Pod) error             { return nil }
func (ignoreWritesCache) UpdatePod(klog.Logger, *v1.Pod, *v1.Pod) error { return nil }
func (ignoreWritesCache) RemovePod(klog.Logger, *v1.Pod) error          { return nil }

// KubeScheduler returns the kube-scheduler for the other profiles, for its Run. Its loop calls
// started once, and takes turns with the Host's, so each sees the other's decisions.
func (h *Host) KubeScheduler(started func()) *scheduler.Scheduler {
	started = sync.OnceFunc(started)
	next, hasTurn := h.scheduler.NextEntity, false
	h.scheduler.NextEntity = func(log klog.Logger) (framework.QueuedEntityInfo, error) {
		started()
		if hasTurn {
			h.snapshotMu.Unlock()
			h.turn.Unlock()
		}
		entity, err := next(log)
		if hasTurn = entity != nil; hasTurn {
			h.turn.Lock()
			h.snapshotMu.Lock()
		}
		return entity, err
	}
	return h.scheduler
}
