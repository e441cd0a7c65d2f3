package cache

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"

	"github.com/bridle-scheduler/bridle/internal/devices"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

// State is where one of our pods is on its way to a node.
//
//	Gated ─► Held ─► Parked ─► Asked ─► Binding ─► Running
//	          │        ▲  ▲      │         │
//	          ▼        │  └──────┤         │       Withdrawn, Rejected
//	        Failed ◄───┼─────────┘         │
//	                   └───────────────────┘       RolledBack
//
// A pod that the API server shows on a node is Running, from any state.
type State string

// The states.
const (
	// Gated pods are in no application yet.
	Gated State = "Gated"
	// Held pods wait for their gang's reservation.
	Held State = "Held"
	// Parked pods are in the parking lot.
	Parked State = "Parked"
	// Asked pods wait in core.
	Asked State = "Asked"
	// Binding pods are in the pipeline.
	Binding State = "Binding"
	// Running pods are bound.
	Running State = "Bound"
	// Failed pods have been given up, and have left their application.
	Failed State = "Failed"
)

// maxAvoided bounds the failed nodes that a pod remembers.
const maxAvoided = 8

// task is one of our pods.
type task struct {
	pod           *v1.Pod
	namespace     *v1.Namespace
	priorityClass *schedulingv1.PriorityClass

	// app and ask are nil while the task is Gated, and app again once it has Failed.
	app *application
	ask *workload.Ask
	// size is what core charges for it.
	size   workload.Resources
	charge devices.Charge
	state  State
	node   string
	cause  Cause

	asked       bool
	failures    int
	refusals    int
	lastFailure string
	avoid       []string
	// preemption is set when the task is chosen as a victim while it is Binding.
	preemption string
	// leaving is set once its deletion has been asked for.
	leaving bool
	// replaced is set on a placeholder that makes way for a member.
	replaced bool
}

func (t *task) placeholder() bool {
	return t.ask != nil && t.ask.Placeholder
}

func (t *task) request() Request {
	return Request{
		Ask:         t.ask,
		Application: t.app.Application,
		Size:        t.size,
		Charge:      t.charge,
		Originator:  t.pod.UID == t.app.owner.UID,
		Avoid:       t.avoid,
		Failures:    t.failures,
	}
}

// start sets off a task that has just joined its application.
func (c *Cache) start(t *task) {
	t.size, t.charge = c.sizeOf(t)
	switch {
	case t.pod.Spec.NodeName != "":
		c.bound(t, t.pod.Spec.NodeName)
	case t.leaving:
	case !t.placeholder() && t.app.gang.holdsPods():
		c.explain(t, t.app.gangCause())
	default:
		c.park(t, Park{})
	}
}

func (c *Cache) park(t *task, park Park) {
	t.state, t.node = Parked, ""
	park.UID = t.pod.UID
	c.emit(park)
}

func (e Admitted) apply(c *Cache) {
	t := c.tasks[e.UID]
	if t == nil || t.state != Parked || t.leaving {
		return
	}
	if problem := t.charge.Problem; problem != "" {
		// It could not be charged. The change that mends this parks it again.
		c.explain(t, Cause{Kind: CauseGate, Message: "Waiting for its devices: " + problem})
		return
	}
	t.state = Asked
	t.size, t.charge = c.sizeOf(t)
	c.emit(Ask{t.request()})
	if t.asked {
		return
	}
	t.asked = true
	c.inform(t, "Scheduling", "The pod is queued in application "+t.app.ID)
	if t.ask.TaskGroup != "" && !t.placeholder() {
		c.emit(Record{podReference(t.pod), v1.EventTypeNormal, workload.ReasonGangScheduling, "TaskGroupMatch",
			fmt.Sprintf("The pod is a member of task group %q", t.ask.TaskGroup)})
	}
}

func (e Withdrawn) apply(c *Cache) {
	if t := c.tasks[e.UID]; t != nil && t.state == Asked {
		t.refusals++
		c.park(t, Park{Refusal: &e.Refusal, Refusals: t.refusals})
	}
}

func (e Rejected) apply(c *Cache) {
	t := c.tasks[e.UID]
	if t == nil || t.state != Asked {
		return
	}
	if app := t.app; e.Final && !t.placeholder() {
		c.fail(t, reasonRejected, e.Reason)
		c.advance(app)
		return
	}
	t.failures++
	c.explain(t, Cause{Kind: CauseError, Message: "The scheduler core rejected the pod: " + e.Reason})
	c.park(t, Park{Failures: t.failures})
}

func (e Allocated) apply(c *Cache) {
	t := c.tasks[e.UID]
	if t == nil || t.state != Asked {
		return
	}
	t.state, t.node, t.refusals = Binding, e.Node, 0
	if t.placeholder() {
		c.startGangTimer(t.app)
		return
	}
	if e.Size != nil {
		t.size = e.Size
	}
	c.ledger.Assume(e.UID, e.Node, e.Devices)
	c.charge(t)
}

func (e Bound) apply(c *Cache) {
	if t := c.tasks[e.UID]; t != nil && t.state == Binding {
		c.bound(t, e.Node)
		c.advance(t.app)
	}
}

// bound records where a pod has landed, which need not be where it was sent.
func (c *Cache) bound(t *task, node string) {
	if t.state == Parked {
		c.emit(Unpark{t.pod.UID})
	}
	expected := t.state == Binding && t.node == node
	if !expected {
		c.emit(Place{t.request(), node})
	}
	if expected || slices.Contains(t.avoid, node) {
		message := fmt.Sprintf("Successfully assigned %s/%s to %s", t.pod.Namespace, t.pod.Name, node)
		c.inform(t, "Scheduled", message)
		c.inform(t, "PodBindSuccessful", message)
	}
	t.state, t.node, t.cause = Running, node, Cause{}
	t.avoid, t.lastFailure = nil, ""
	if t.app.gang != nil {
		c.boundInGang(t)
	}
	if expected && t.preemption != "" {
		c.evict(t, t.preemption)
	}
}

func (e RolledBack) apply(c *Cache) {
	t := c.tasks[e.UID]
	if t == nil || t.state != Binding {
		return
	}
	message := e.Failure.String()
	hold := t.preemption == "" && !t.placeholder() && t.ask.TaskGroup != "" && t.app.gang.holdsRoom()
	c.emit(Rollback{UID: e.UID, Message: message, Hold: hold})

	c.ledger.Forget(e.UID)
	t.size, t.charge = c.sizeOf(t)
	t.failures++
	t.lastFailure, t.preemption = message, ""
	avoid := slices.DeleteFunc(slices.Clone(t.avoid), func(node string) bool { return node == t.node })
	t.avoid = append(avoid[max(0, len(avoid)+1-maxAvoided):], t.node)

	c.warn(t, "FailedScheduling", string(e.Failure.Step), message)
	legacy := e.Failure.legacyReason()
	c.warn(t, legacy, legacy, message)
	// A pod that fails alike on one node after another has one cause.
	alike := e.Failure
	alike.Node = ""
	c.explain(t, Cause{Kind: CauseError, Message: message, Gist: alike.String()})
	c.park(t, Park{Failures: t.failures})
}

func (e Preempted) apply(c *Cache) {
	switch t := c.tasks[e.UID]; {
	case t == nil:
	case t.state == Binding:
		// Its attempt is being cancelled. If that is in time, the pod need not die.
		t.preemption = e.Message
	case t.state == Running:
		c.evict(t, e.Message)
	}
}

func (c *Cache) evict(t *task, message string) {
	if t.leaving {
		return
	}
	c.inform(t, "Preempted", message)
	c.markLeaving(t)
	c.emit(DeletePod{Pod: t.pod, Preemption: message})
}

// fail gives up on a pod that has no node.
func (c *Cache) fail(t *task, reason, message string) {
	c.leave(t)
	t.state, t.cause = Failed, Cause{}
	c.emit(FailPod{UID: t.pod.UID, Reason: reason, Message: message})
	c.warn(t, "ApplicationFailed", "ApplicationFailed", message)
	c.inform(t, "TaskFailed", message)
}
