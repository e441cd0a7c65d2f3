package cache

import (
	"errors"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

var errCreate = errors.New("the API server says no")

// apiModel is the API server, with its watches and its garbage collectors. A
// real pod's UID is its name.
type apiModel struct {
	pods                map[types.UID]*v1.Pod
	nodes               sets.Set[string]
	podWatch, nodeWatch []Event
	// reserved counts the placeholders that have ever been bound.
	reserved map[groupKey]int
	// createError, if set, is the answer to every request for a placeholder.
	createError *PlaceholderAnswered
}

type groupKey struct{ app, group string }

func appOf(pod *v1.Pod) string { return workload.ApplicationID(pod, workload.Options{}) }

func unfinished(pod *v1.Pod) bool  { return !workload.Finished(pod) }
func isBound(pod *v1.Pod) bool     { return pod.Spec.NodeName != "" }
func isUnbound(pod *v1.Pod) bool   { return pod.Spec.NodeName == "" }
func isReal(pod *v1.Pod) bool      { return !workload.IsPlaceholder(pod) }
func isFailed(pod *v1.Pod) bool    { return pod.Status.Phase == v1.PodFailed }
func isGated(pod *v1.Pod) bool     { return len(pod.Spec.SchedulingGates) > 0 }
func terminating(pod *v1.Pod) bool { return pod.DeletionTimestamp != nil }

// pods returns the stored pods that pass all tests, by name.
func (w *world) pods(tests ...func(*v1.Pod) bool) []*v1.Pod {
	var pods []*v1.Pod
	for _, uid := range sortedKeys(w.api.pods) {
		pod := w.api.pods[uid]
		if !slices.ContainsFunc(tests, func(test func(*v1.Pod) bool) bool { return !test(pod) }) {
			pods = append(pods, pod)
		}
	}
	return pods
}

func (w *world) create(pod *v1.Pod) {
	pod = pod.DeepCopy()
	pod.UID, pod.Namespace, pod.CreationTimestamp = types.UID(pod.Name), "default", metav1.NewTime(w.clock.Now())
	w.store(pod)
}

// store keeps a pod's new state. The watch leaves out finished pods, so it
// shows one that finishes as deleted, in the state before.
func (w *world) store(pod *v1.Pod) {
	old := w.api.pods[pod.UID]
	w.api.pods[pod.UID] = pod
	if unfinished(pod) {
		w.api.podWatch = append(w.api.podWatch, PodChanged{Pod: pod})
	} else if unfinished(old) {
		w.api.podWatch = append(w.api.podWatch, PodRemoved{old})
	}
	if isBound(pod) && (old == nil || isUnbound(old)) {
		w.noteBound(pod)
	}
}

func (w *world) update(uid types.UID, change func(*v1.Pod)) {
	if pod := w.api.pods[uid].DeepCopy(); pod != nil {
		change(pod)
		w.store(pod)
	}
}

// bind reports whether the pod is on the node afterwards.
func (w *world) bind(uid types.UID, node string) bool {
	pod := w.api.pods[uid]
	if pod == nil || workload.Finished(pod) {
		return false
	}
	if isUnbound(pod) {
		w.update(uid, func(pod *v1.Pod) { pod.Spec.NodeName = node })
	}
	return w.api.pods[uid].Spec.NodeName == node
}

func (w *world) finish(uid types.UID, phase v1.PodPhase) {
	w.update(uid, func(pod *v1.Pod) { pod.Status.Phase = phase })
}

// delete leaves a running pod its grace period. A placeholder has none.
func (w *world) delete(uid types.UID) {
	w.update(uid, func(pod *v1.Pod) { pod.DeletionTimestamp = new(metav1.NewTime(w.clock.Now())) })
	if pod := w.api.pods[uid]; pod != nil && (isUnbound(pod) || !isReal(pod)) {
		w.remove(pod)
	}
}

func (w *world) evict(uid types.UID) {
	w.update(uid, func(pod *v1.Pod) {
		pod.Status.Conditions = []v1.PodCondition{{Type: v1.DisruptionTarget, Status: v1.ConditionTrue}}
	})
	w.delete(uid)
}

func (w *world) remove(pod *v1.Pod) {
	delete(w.api.pods, pod.UID)
	if unfinished(pod) {
		w.api.podWatch = append(w.api.podWatch, PodRemoved{pod})
	}
}

func nodeChanged(name string) NodeChanged { return NodeChanged{Node: fixture.Node(name).Node} }

func (w *world) addNode(name string) {
	w.api.nodes.Insert(name)
	w.api.nodeWatch = append(w.api.nodeWatch, nodeChanged(name))
}

func (w *world) removeNode(name string) {
	w.api.nodes.Delete(name)
	w.api.nodeWatch = append(w.api.nodeWatch, NodeRemoved{name})
}

func (w *world) apiProgress() []move {
	var moves []move
	if len(w.api.nodeWatch) > 0 {
		moves = append(moves, newMove(func() { w.post(pop(&w.api.nodeWatch)) }, "the watch shows %T", w.api.nodeWatch[0]))
	}
	if len(w.api.podWatch) > 0 {
		moves = append(moves, newMove(func() { w.post(pop(&w.api.podWatch)) }, "the watch shows %T", w.api.podWatch[0]))
	}
	for i, effect := range w.writes {
		moves = append(moves, newMove(func() { w.write(w.takeWrite(i)) }, "the writer does %T, number %d in its queue", effect, i))
	}
	for _, pod := range w.pods() {
		if _, owner := workload.Originator(pod); terminating(pod) {
			moves = append(moves, newMove(func() { w.remove(pod) }, "%s ends its grace period", pod.Name))
		} else if owner != "" && w.api.pods[owner] == nil {
			moves = append(moves, newMove(func() { w.delete(pod.UID) }, "%s is collected with its owner", pod.Name))
		}
	}
	return moves
}

func (w *world) takeWrite(i int) APIEffect {
	effect := w.writes[i]
	w.writes = slices.Delete(w.writes, i, i+1)
	return effect
}

func (w *world) write(effect APIEffect) {
	switch e := effect.(type) {
	case FailPod:
		if pod := w.api.pods[e.UID]; pod != nil && isUnbound(pod) {
			w.finish(e.UID, v1.PodFailed)
		}
	case DeletePod:
		w.delete(e.Pod.UID)
	case CreatePlaceholder:
		if failure := w.api.createError; failure != nil {
			w.answer(e, failure.Err, failure.Refused)
			return
		}
		w.createPlaceholder(e)
		w.answer(e, nil, false)
	}
}

// createPlaceholder makes nothing if the name is taken. A name that was freed gets a new UID.
func (w *world) createPlaceholder(e CreatePlaceholder) {
	if len(w.pods(func(pod *v1.Pod) bool { return pod.Name == e.Name })) > 0 {
		return
	}
	pod := workload.NewPlaceholder(e.Name, e.Application, e.Group, e.Owner, e.Options)
	pod.UID, pod.CreationTimestamp = types.UID(e.Name+"."+w.nextSerial()), metav1.NewTime(w.clock.Now())
	w.store(pod)
}

func (w *world) answer(e CreatePlaceholder, err error, refused bool) {
	w.post(PlaceholderAnswered{Application: e.Application, Name: e.Name, Err: err, Refused: refused})
}

func (w *world) apiFaults() []move {
	var moves []move
	for i, effect := range w.writes {
		e, ok := effect.(CreatePlaceholder)
		if !ok {
			continue
		}
		fail := func(refused bool) {
			w.takeWrite(i)
			w.answer(e, errCreate, refused)
		}
		moves = append(moves,
			newMove(func() { fail(false) }, "creating %s fails", e.Name),
			newMove(func() { fail(true) }, "creating %s is refused", e.Name),
			newMove(func() { w.createPlaceholder(e); fail(false) }, "%s is created, but the reply is lost", e.Name))
	}
	return moves
}
