package cache

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Account is a View with what else the audit needs.
type Account struct {
	View
	// Tries has an entry for each of our pods that is not bound.
	Tries map[types.UID]Tries
	// SchedulerNames tells our pods from foreign ones.
	SchedulerNames []string
}

// Tries changes each time that a pod comes back from core or the pipeline.
type Tries struct{ Failures, Refusals int }

// Account returns the present state.
func (c *Cache) Account() Account {
	account := Account{View: c.View(), Tries: map[types.UID]Tries{}, SchedulerNames: c.opts.SchedulerNames}
	for uid, t := range c.tasks {
		if t.state != Running {
			account.Tries[uid] = Tries{t.failures, t.refusals}
		}
	}
	return account
}

// Keeps reports whether a pod belongs in the Cache.
func (a Account) Keeps(pod *v1.Pod) bool {
	return !gone(pod) && (pod.Spec.NodeName != "" || slices.Contains(a.SchedulerNames, pod.Spec.SchedulerName))
}

// From the audit.
type (
	// PodDoubted drops a pod whose state is wrong. A [PodChanged] brings it back.
	PodDoubted struct{ UID types.UID }
	// PodLost reports that core has forgotten a pod, and must be told again.
	PodLost struct{ UID types.UID }
	// NodeLost reports the same of a node.
	NodeLost struct{ Name string }
)

func (e PodDoubted) apply(c *Cache) {
	if t := c.tasks[e.UID]; t != nil {
		PodRemoved{t.pod}.apply(c)
	} else if f := c.foreign[e.UID]; f != nil {
		PodRemoved{f.pod}.apply(c)
	}
}

// apply leaves out a pod that is Binding. Its attempt is cancelled, and ends as any other does.
func (e PodLost) apply(c *Cache) {
	switch t, f := c.tasks[e.UID], c.foreign[e.UID]; {
	case f != nil:
		c.emit(SetForeign{f.Foreign})
	case t == nil:
	case t.state == Running:
		c.emit(Place{t.request(), t.node})
	case t.state == Asked:
		c.emit(Ask{t.request()})
	}
}

func (e NodeLost) apply(c *Cache) {
	if n := c.nodes[e.Name]; n != nil {
		c.emit(n.told)
	}
}
