package cache

import (
	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// podReference names a pod in an event.
func podReference(pod *v1.Pod) v1.ObjectReference {
	return v1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

// NodeReference names a node in an event.
func NodeReference(node *v1.Node) v1.ObjectReference {
	return v1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}
}

func (c *Cache) inform(t *task, reason, message string) {
	c.emit(Record{podReference(t.pod), v1.EventTypeNormal, reason, reason, message})
}

func (c *Cache) warn(t *task, reason, action, message string) {
	c.emit(Record{podReference(t.pod), v1.EventTypeWarning, reason, action, message})
}

// report passes on what is wrong with a pod's input. It is too late for that once the pod is bound.
func (c *Cache) report(t *task, warnings []workload.Warning) {
	if t.pod.Spec.NodeName != "" {
		return
	}
	for _, w := range warnings {
		c.warn(t, w.Reason, w.Action, w.Message)
	}
}

// tellOriginator writes a gang's event on the pod that started it.
func (c *Cache) tellOriginator(app *application, eventType, action, message string) {
	if t := app.tasks[app.owner.UID]; t != nil {
		c.emit(Record{podReference(t.pod), eventType, workload.ReasonGangScheduling, action, message})
	}
}
