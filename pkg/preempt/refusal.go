package preempt

import "strings"

// protection is a rule that keeps a pod from being a victim. Values are combined as bits.
type protection int

const (
	byBudget protection = 1 << iota
	byPriority
	byFence
	byGuarantee
)

const reasonNoPlan = "it would not fit even without the pods that it could preempt"

// LacksGuarantee reports whether the reason of a [Refusal] is that the unit's own queues are guaranteed too little.
func LacksGuarantee(reason string) bool { return strings.HasPrefix(reason, "queue ") }

// explain finds the protection without which a failed search would have succeeded.
func (pr *Preemptor) explain(failed *search) string {
	var lifted protection
	for _, p := range []struct {
		protection
		reason string
	}{
		{byBudget, "a disruption budget protects the pods in its way"},
		{byPriority, "the pods in its way have a higher priority"},
		{byFence, "a preemption fence or policy protects the pods in its way"},
		{byGuarantee, "the pods in its way are within their queue's guarantee"},
	} {
		if failed.met&p.protection == 0 {
			continue
		}
		lifted |= p.protection
		next := pr.newSearch(failed.unit, failed.rule, failed.alternative, lifted)
		switch found := next.run(); {
		case found == nil:
			failed.met |= next.met
		case p.protection == byPriority && failed.rule == WithinQueue:
			return "the pods in its way have the same or a higher priority"
		default:
			return p.reason
		}
	}
	if failed.rule != DaemonSet && len(failed.owed.levels) == 0 {
		return failed.owed.refusal
	}
	return reasonNoPlan
}
