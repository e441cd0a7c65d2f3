package impact

import (
	"fmt"
	"math"

	"github.com/bridle-scheduler/bridle/internal/config"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

// A queue's status does not tell the priorities of its pods. So victims are taken
// to have priority 0, and preemptors either the same or the highest there is.
const (
	samePriority    = 0
	highestPriority = math.MaxInt32
)

// preemptible warns of the pods that other pods could newly preempt.
func (c change) preemptible() (warnings []string) {
	before, after := c.before.claims(samePriority), c.after.claims(samePriority)
	urgentBefore, urgentAfter := c.before.claims(highestPriority), c.after.claims(highestPriority)
	for _, q := range c.after.inOrder() {
		if len(q.children) > 0 || q.used.IsZero() {
			continue
		}
		was := c.before.queues[q.path]
		if more := after.exposure(q).beyond(before.exposure(was)); more != "" {
			warnings = append(warnings, fmt.Sprintf("pods of queue %s would become preemptible: %s", q, more))
		} else if more := urgentAfter.exposure(q).beyond(urgentBefore.exposure(was)); more != "" {
			warnings = append(warnings, fmt.Sprintf("pods of queue %s would become preemptible by pods of higher priority: %s", q, more))
		}
		if c.after.preemptsWithin(q) && !c.before.preemptsWithin(was) {
			warnings = append(warnings, fmt.Sprintf("pods of queue %s would become preemptible by its own pods of higher priority: it has %s", q, q.usage))
		}
	}
	return warnings
}

// preemptsWithin looks up the tree, because this is the one property that a dynamic queue inherits.
func (t tree) preemptsWithin(leaf *queue) bool {
	for q := leaf; q != nil; q = q.parent {
		if value, set := q.properties[config.PreemptionWithinQueue]; set {
			return value == config.WithinQueueLowerPriority && t.preemption && !leaf.shielded
		}
	}
	return false
}

// claim is what the guarantees of some queues let them take from others.
type claim struct {
	// guarantees counts, for each resource, the guarantees that name it.
	guarantees workload.Resources
	// owed is the part of those guarantees that is not in use.
	owed workload.Resources
}

func (c claim) plus(other claim) claim {
	return claim{c.guarantees.Add(other.guarantees), c.owed.Add(other.owed)}
}

func (c claim) minus(other claim) claim {
	return claim{c.guarantees.Sub(other.guarantees), c.owed.Sub(other.owed)}
}

// limitedBy applies a queue's guarantee, which replaces those below it for the resources that it names.
func (c claim) limitedBy(q *queue) claim {
	replaced, own := claim{workload.Resources{}, workload.Resources{}}, claim{workload.Resources{}, workload.Resources{}}
	for name, guaranteed := range q.guaranteed {
		replaced.guarantees[name], replaced.owed[name] = c.guarantees[name], c.owed[name]
		own.guarantees[name], own.owed[name] = min(guaranteed, 1), max(guaranteed-q.used[name], 0)
	}
	return c.minus(replaced).plus(own)
}

// byPriority holds claims by the priority with which they are made.
type byPriority map[int64]claim

// claims are summed up the tree once, so that no queue has to be compared with every other.
type claims struct {
	// outward are the claims that a queue makes on its siblings, and inward the sum of its children's.
	outward, inward map[*queue]byPriority
}

// claims follows the rules of package preempt, for preemptors of one priority.
func (t tree) claims(priority int64) claims {
	c := claims{map[*queue]byPriority{}, map[*queue]byPriority{}}
	if t.preemption {
		c.sum(t.root, priority)
	}
	return c
}

func (c claims) sum(q *queue, priority int64) {
	inward, outward := byPriority{}, byPriority{}
	if len(q.children) == 0 {
		inward[priority] = claim{}
	}
	for _, child := range q.children {
		c.sum(child, priority)
		for shown, made := range c.outward[child] {
			inward[shown] = inward[shown].plus(made)
		}
	}
	if !q.preemptionFence {
		for shown, made := range inward {
			outward[q.raise(shown)] = outward[q.raise(shown)].plus(made)
		}
		for shown, made := range outward {
			outward[shown] = made.limitedBy(q)
		}
	}
	c.inward[q], c.outward[q] = inward, outward
}

// exposure is how far the pods of a leaf queue are open to preemption by other queues.
type exposure struct {
	// borrowed is what it uses beyond its guarantees, of the resources that another queue may claim.
	borrowed workload.Resources
	// owed is as much of that as those queues lack of their guarantees.
	owed workload.Resources
}

func (c claims) exposure(leaf *queue) (e exposure) {
	if leaf.shielded {
		return e
	}
	borrowed := leaf.used
	for q := leaf; q.parent != nil; q = q.parent {
		borrowed = q.beyondGuarantee(borrowed)
		var siblings claim
		for shown, made := range c.inward[q.parent] {
			if leaf.yieldsTo(q.parent.raise(shown), q.parent) {
				siblings = siblings.plus(made.minus(c.outward[q][shown]))
			}
		}
		claimed := only(borrowed, siblings.guarantees)
		e.borrowed = e.borrowed.Max(claimed)
		e.owed = e.owed.Add(claimed.Min(siblings.owed)).Min(e.borrowed)
	}
	return e
}

// beyond describes how an exposure is greater than an earlier one, and is empty if it is not.
func (e exposure) beyond(earlier exposure) string {
	if more := above(e.borrowed, earlier.borrowed); !more.IsZero() {
		return fmt.Sprintf("%s would be open to other queues' guarantees, up from %s", amounts(more), amounts(only(earlier.borrowed, more)))
	}
	if more := above(e.owed, earlier.owed); !more.IsZero() {
		return fmt.Sprintf("other queues would be owed %s of what it borrows, up from %s", amounts(more), amounts(only(earlier.owed, more)))
	}
	return ""
}

// beyondGuarantee returns as much of some amounts as the queue could lose and still have its guarantee.
func (q *queue) beyondGuarantee(amounts workload.Resources) workload.Resources {
	return amounts.Min(q.used.Sub(q.guaranteed)).Max(nil)
}

// raise returns the priority that a queue shows its parent for one of its own.
func (q *queue) raise(priority int64) int64 {
	if q.priorityFence {
		return q.priorityOffset
	}
	return priority + q.priorityOffset
}

// yieldsTo reports whether a pod of priority 0 in a leaf queue may go for one that has the given priority at an ancestor.
func (q *queue) yieldsTo(priority int64, ancestor *queue) bool {
	// Offsets add up on the way to the ancestor. At each fence, the fence's own offset is compared instead of the pod's priority.
	var needed int64
	fenced := false
	for ; q != ancestor; q = q.parent {
		switch {
		case !q.priorityFence:
			needed += q.priorityOffset
		case fenced:
			needed = max(needed, q.priorityOffset)
		default:
			needed, fenced = q.priorityOffset, true
		}
	}
	return priority >= needed
}
