package cache

import v1 "k8s.io/api/core/v1"

// CauseKind sorts the things that can hold a pod.
type CauseKind string

// The kinds of Cause. They are also the values of a metric's label.
const (
	// CauseCluster means that no node will do. It alone makes autoscalers act.
	CauseCluster CauseKind = "cluster"
	// CauseQuota is a limit of a queue, a user or a group.
	CauseQuota CauseKind = "quota"
	// CauseGang is the reservation of the pod's gang, or of another.
	CauseGang CauseKind = "gang"
	// CauseGate is a scheduling gate or a PreEnqueue plugin.
	CauseGate CauseKind = "gate"
	// CausePreemption means that the pod's victims have yet to leave.
	CausePreemption CauseKind = "preemption"
	// CauseBinding means that the pod has a node, and a step there takes long.
	CauseBinding CauseKind = "binding"
	// CauseError is a failed attempt, or an error in a plugin or in core.
	CauseError CauseKind = "error"
	// CauseUnknown counts the pods that have not had their turn yet.
	CauseUnknown CauseKind = "queued"
)

// reasonSkipped is YuniKorn's name for a wait that more nodes would not end.
const reasonSkipped = "SchedulingSkipped"

// Cause is why a pod waits.
type Cause struct {
	Kind    CauseKind
	Message string
	// Gist stands for a Message with changing counts in it: the pod's condition
	// is only rewritten when the gist changes.
	Gist string
	// Node is where the pod is expected to go, if that is known.
	Node string
}

// AwaitingVictims is the Cause of a pod that has preempted others on a node.
func AwaitingVictims(node string) Cause {
	return Cause{Kind: CausePreemption, Node: node, Message: "Waiting for preempted pods to make room on node " + node}
}

// Reason returns the reason for the pod's PodScheduled condition.
func (c Cause) Reason() string {
	switch c.Kind {
	case CauseCluster:
		return v1.PodReasonUnschedulable
	case CauseError:
		return v1.PodReasonSchedulerError
	default:
		return reasonSkipped
	}
}

// Same reports whether two causes differ in counts at most.
func (c Cause) Same(other Cause) bool {
	if c.Gist != "" {
		c.Message, other.Message = "", ""
	}
	return c == other
}

func (e Waiting) apply(c *Cache) {
	t := c.tasks[e.UID]
	if t == nil || t.leaving {
		return
	}
	switch t.state {
	case Parked, Asked:
		c.explain(t, e.Cause)
	case Binding:
		// An earlier failure says more than that the retry is slow.
		if e.Cause.Kind == CauseBinding && t.cause.Kind != CauseError {
			c.explain(t, e.Cause)
		}
	default:
	}
}

// explain shows a cause on its pod, if it is a new one.
func (c *Cache) explain(t *task, cause Cause) {
	if cause.Same(t.cause) {
		return
	}
	t.cause = cause
	if t.lastFailure != "" && cause.Message != t.lastFailure {
		cause.Message += " (Last attempt: " + t.lastFailure + ")"
	}
	c.emit(SetCondition{UID: t.pod.UID, Cause: cause})
	switch cause.Kind {
	case CauseCluster:
		c.warn(t, "FailedScheduling", "Scheduling", cause.Message)
		c.inform(t, "PodUnschedulable", cause.Message)
	case CauseQuota:
		c.inform(t, "PodUnschedulable", cause.Message)
	case CauseError:
		if t.cause.Message != t.lastFailure {
			c.warn(t, "FailedScheduling", "Scheduling", cause.Message)
		}
	default:
	}
}
