package core

import (
	"math"

	"github.com/apache/yunikorn-core/pkg/scheduler/policies"
)

// This file has YuniKorn's fences and priority rules on who may preempt whom.

// PreemptionEnabled reports whether the partition lets one queue preempt another.
func (c *Core) PreemptionEnabled() bool { return c.partition.IsPreemptionEnabled() }

// QuotaPreemptionEnabled reports whether the partition brings queues down to their maxima.
func (c *Core) QuotaPreemptionEnabled() bool { return c.partition.IsQuotaPreemptionEnabled() }

// Shielded reports whether the queue's pods are no other queue's victims.
func (q *Queue) Shielded() bool { return q.preemption == policies.DisabledPreemptionPolicy }

// FencedFrom reports whether a preemption fence keeps the queue from preempting in another.
func (q *Queue) FencedFrom(other *Queue) bool {
	for ; !q.Contains(other); q = q.Parent {
		if q.preemption == policies.FencePreemptionPolicy {
			return true
		}
	}
	return false
}

// HighestVictim returns the highest priority that a pod of another queue may have,
// to be preempted for a pod of this queue that has the given one.
func (q *Queue) HighestVictim(priority int32, other *Queue) int64 {
	ancestor, shown := q.CommonAncestor(other), int64(priority)
	for ; q != ancestor; q = q.Parent {
		shown = q.raise(shown)
	}
	// Core also applies the offset and the fence of the queue that both are under, and to the preemptor alone.
	highest, fenced := other.lower(ancestor.raise(shown), ancestor)
	if fenced && highest != math.MinInt64 {
		return math.MaxInt64
	}
	return highest
}

// lower takes a priority down from an ancestor to the queue. Behind a priority
// fence all pods have its offset, so either all can be preempted or none can.
func (q *Queue) lower(priority int64, ancestor *Queue) (highest int64, fenced bool) {
	if q == ancestor {
		return priority, false
	}
	highest, fenced = q.Parent.lower(priority, ancestor)
	switch offset := int64(q.priorityOffset); {
	case highest == math.MinInt64 || (q.priorityFence && offset > highest):
		return math.MinInt64, true
	case q.priorityFence:
		return highest, true
	default:
		return highest - offset, fenced
	}
}
