package numa

import (
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"
)

// record is a node's report, and what this process has seen happen there since the report came.
type record struct {
	*report
	// reserved has the pods that were placed since, which the report cannot contain. The value
	// turns false when another pod ends, because which zones were free for them is then forgotten.
	reserved map[types.UID]bool
	// ended are the pods that have ended since, and that the report may contain.
	ended []resident
}

// records holds the record of each node that has one. It is safe for concurrent use.
type records struct {
	activate func(map[string]*v1.Pod)

	mu     sync.RWMutex
	byNode [formatCount]map[string]*record

	refusedMu sync.Mutex
	// refused are the pods to wake at the next change, by UID.
	refused map[string]*v1.Pod
}

func newRecords(activate func(map[string]*v1.Pod)) *records {
	rs := &records{activate: activate, refused: map[string]*v1.Pod{}}
	for i := range rs.byNode {
		rs.byNode[i] = map[string]*record{}
	}
	return rs
}

// find needs the lock.
func (rs *records) find(node string) *record {
	for _, byNode := range rs.byNode {
		if r := byNode[node]; r != nil {
			return r
		}
	}
	return nil
}

func (rs *records) has(node string) bool {
	rs.mu.RLock()
	defer rs.mu.RUnlock()
	return rs.find(node) != nil
}

func (rs *records) empty() bool {
	rs.mu.RLock()
	defer rs.mu.RUnlock()
	for _, byNode := range rs.byNode {
		if len(byNode) > 0 {
			return false
		}
	}
	return true
}

// set takes in a node's report of one format, which is nil if that no longer restricts the node.
func (rs *records) set(from formatID, node string, latest *report) {
	rs.mu.Lock()
	changed := latest != nil || rs.byNode[from][node] != nil
	if latest == nil {
		delete(rs.byNode[from], node)
	} else {
		rs.byNode[from][node] = &record{report: latest, reserved: map[types.UID]bool{}}
	}
	rs.mu.Unlock()
	if changed {
		rs.wake()
	}
}

// judge asks for a verdict on a node that has a record. It notes a refusal before the
// record can change, so no pod misses the change that would have let it in.
func (rs *records) judge(node string, pod *v1.Pod, verdict func(*record) *fwk.Status) *fwk.Status {
	rs.mu.RLock()
	defer rs.mu.RUnlock()
	r := rs.find(node)
	if r == nil {
		return nil
	}
	status := verdict(r)
	if !status.IsSuccess() {
		rs.refusedMu.Lock()
		defer rs.refusedMu.Unlock()
		rs.refused[string(pod.UID)] = pod
	}
	return status
}

func (rs *records) wake() {
	rs.refusedMu.Lock()
	pods := rs.refused
	rs.refused = map[string]*v1.Pod{}
	rs.refusedMu.Unlock()
	if len(pods) > 0 {
		rs.activate(pods)
	}
}

func (rs *records) change(node string, edit func(*record)) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if r := rs.find(node); r != nil {
		edit(r)
	}
}

func (rs *records) reserve(node string, uid types.UID) {
	rs.change(node, func(r *record) { r.reserved[uid] = true })
}

func (rs *records) unreserve(node string, uid types.UID) {
	rs.change(node, func(r *record) { delete(r.reserved, uid) })
}

// podEnded takes in the last state of a pod that has finished or was deleted.
func (rs *records) podEnded(pod *v1.Pod) {
	if !rs.has(pod.Spec.NodeName) || demandOf(pod) == nil {
		return
	}
	rs.change(pod.Spec.NodeName, func(r *record) {
		// A pod that the kubelet has refused, or has not started, may never have had anything.
		started := pod.Status.StartTime != nil && (pod.Status.Phase != v1.PodFailed || len(pod.Status.ContainerStatuses) > 0)
		if _, reserved := r.reserved[pod.UID]; started && !reserved && !boundAt(pod).After(r.written) {
			r.ended = appendResident(r.ended, pod)
		}
		delete(r.reserved, pod.UID)
		for uid := range r.reserved {
			r.reserved[uid] = false
		}
	})
	rs.wake()
}
