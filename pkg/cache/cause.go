package cache

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/kube"
)

// CauseKind sorts the things that can hold a pod.
type CauseKind string

// The kinds of Cause. They are also the values of a metric's label.
const (
	// CauseCluster means that no node will do. It alone makes autoscalers act.
	CauseCluster CauseKind = "cluster"
	// CauseQuota is a limit of a queue, a user or a group.
	CauseQuota CauseKind = "quota"
	// CauseGang is the rest of the pod's gang, or a placeholder that makes way for the pod.
	CauseGang CauseKind = "gang"
	// CauseGate is a scheduling gate, a PreEnqueue plugin, or input that must be corrected.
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

	// timerStart is that of the pod's gang, which is stored with the condition.
	timerStart time.Time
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

// Explain shows a cause on a pod that has no node, unless the pod says that already.
func (c *Cache) Explain(p *Pod, cause Cause) {
	if p.Group != nil {
		cause.timerStart = p.Gang.timerStart
	}
	if cause.Same(p.Cause) {
		return
	}
	onlyTimer := p.Cause.Message == cause.Message
	p.Cause = cause
	c.changes.pods.add(p)
	message := cause.Message
	if p.LastFailure != "" && message != p.LastFailure {
		message += " (Last attempt: " + p.LastFailure + ")"
	}
	c.opts.Write(kube.SetCondition{
		UID: p.Object.UID, Reason: cause.Reason(), Message: message, NominatedNode: cause.Node,
		GangTimerStart: cause.timerStart, Brief: cause.Kind == CauseGate || cause.Kind == CauseGang,
	})
	switch {
	case onlyTimer:
	case cause.Kind == CauseCluster:
		c.warn(p, "FailedScheduling", "Scheduling", message)
		c.inform(p, "PodUnschedulable", message)
	case cause.Kind == CauseQuota:
		c.inform(p, "PodUnschedulable", message)
	case cause.Kind == CauseError && cause.Message != p.LastFailure:
		c.warn(p, "FailedScheduling", "Scheduling", message)
	}
}
