package loadaware

import (
	"maps"
	"sync"

	v1 "k8s.io/api/core/v1"
)

// rejectedPods remembers the pods that a ceiling kept off a node, by UID.
type rejectedPods struct {
	mu            sync.Mutex
	recent, older map[string]*v1.Pod
}

func (r *rejectedPods) add(pod *v1.Pod) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.recent == nil {
		r.recent = map[string]*v1.Pod{}
	}
	r.recent[string(pod.UID)] = pod
}

// take returns the pods to wake. It returns each pod twice, since the first
// call may fall between the pod's refusal and its being set aside.
func (r *rejectedPods) take() map[string]*v1.Pod {
	r.mu.Lock()
	defer r.mu.Unlock()
	pods := make(map[string]*v1.Pod, len(r.older)+len(r.recent))
	maps.Copy(pods, r.older)
	maps.Copy(pods, r.recent)
	r.recent, r.older = nil, r.recent
	return pods
}
