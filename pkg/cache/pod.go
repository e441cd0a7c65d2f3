package cache

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

func (e PodChanged) apply(c *Cache) {
	pod := e.Pod
	switch t := c.tasks[pod.UID]; {
	case gone(pod):
		PodRemoved{pod}.apply(c)
	case !slices.Contains(c.opts.SchedulerNames, pod.Spec.SchedulerName):
		c.setForeign(pod)
	case t == nil || t.state == Gated:
		if t = c.add(e); t.app != nil {
			c.start(t)
			c.advance(t.app)
		}
	default:
		c.update(t, e)
	}
}

// gone reports whether a pod holds no room and never will.
func gone(pod *v1.Pod) bool {
	return workload.Finished(pod) || (pod.DeletionTimestamp != nil && pod.Spec.NodeName == "")
}

// add makes a task of a pod, and puts it in its application if it may go there yet.
func (c *Cache) add(e PodChanged) *task {
	t, known := c.tasks[e.Pod.UID]
	if !known {
		t = &task{state: Gated}
		c.tasks[e.Pod.UID] = t
	}
	t.pod, t.namespace, t.priorityClass = e.Pod, e.Namespace, e.PriorityClass
	if len(e.Pod.Spec.SchedulingGates) > 0 {
		if !known {
			t.cause = Cause{Kind: CauseGate}
			c.inform(t, "Scheduling", "The pod waits for its scheduling gates")
		}
		return t
	}
	c.join(t)
	return t
}

func (c *Cache) update(t *task, e PodChanged) {
	t.pod = e.Pod
	if t.app == nil {
		if e.Pod.Spec.NodeName != "" {
			// Something else has bound a pod that we were about to fail.
			t.state = Gated
			e.apply(c)
		}
		return
	}
	if size := workload.PodResources(e.Pod); !t.placeholder() && !size.Equal(t.ask.Resources) {
		resized := *t.ask
		resized.Resources = size
		t.ask = &resized
	}
	if !t.placeholder() {
		c.ledger.SetPod(e.Pod, false)
	}
	c.charge(t)
	if node := e.Pod.Spec.NodeName; node != "" && t.state != Running {
		c.bound(t, node)
		c.advance(t.app)
	}
}

func (e PodRemoved) apply(c *Cache) {
	c.ledger.RemovePod(e.Pod.UID)
	if c.foreign[e.Pod.UID] != nil {
		delete(c.foreign, e.Pod.UID)
		c.emit(Release{UID: e.Pod.UID})
	}
	t := c.tasks[e.Pod.UID]
	if t == nil {
		return
	}
	delete(c.tasks, e.Pod.UID)
	t.pod = e.Pod
	if app := t.app; app != nil {
		if !t.placeholder() {
			c.inform(t, "TaskCompleted", "The pod has finished or was deleted")
		}
		c.leave(t)
		c.advance(app)
	}
}

// older orders pods by age. Creation times are in whole seconds, so among
// equals a pod that could have started a gang goes first.
func older(a, b *v1.Pod) int {
	rank := func(pod *v1.Pod) int {
		switch {
		case pod.Annotations[workload.AnnotationTaskGroups] == "":
			return 1
		case workload.IsPlaceholder(pod):
			return 2
		default:
			return 0
		}
	}
	if order := a.CreationTimestamp.Compare(b.CreationTimestamp.Time); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Name, b.Name), cmp.Compare(a.UID, b.UID))
}
