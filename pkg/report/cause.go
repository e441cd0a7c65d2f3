package report

import (
	"cmp"
	"strings"

	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// noPreemption begins the last note of a message.
const noPreemption = " No preemption: "

// explain shows a unit's cause on each of its pods. The cause of quota may have no Kind.
func (r *Reporter) explain(u *cache.Unit, quota cache.Cause) {
	record, v, h := r.cycle.Cache(), u.Why(), u.Hold
	var cause cache.Cause
	switch d := v.Diagnosis; {
	case v.Refusal.Kind != "":
		cause = v.Refusal
	case h != nil && h.Kind == cache.Preempting:
		explainPreemptor(record, h)
		return
	case h != nil && h.Kind == cache.Keeping:
		cause = cache.Cause{Kind: cache.CauseGang, Message: "Waiting for the placeholders of the gang of " + u.Gang.Name()}
	case d != nil && d.Cause.Kind == cache.CauseError:
		cause = d.Cause
	case quota.Kind != "":
		cause = r.withHoldTimes(withNotes(quota, v, v.Limited != nil), u)
	case d != nil && v.Limited == nil && d.Cause.Kind != "":
		cause = r.withHoldTimes(withNotes(d.Cause, v, true), u)
	default:
		return // Its next turn is near.
	}
	if !r.mayShow(u, cause) {
		return
	}
	for _, p := range u.Pods() {
		if cause.Kind != cache.CauseGang || p.Cause.Kind != cache.CauseError {
			record.Explain(p, cause)
		}
	}
}

// mayShow puts off a cause that only rewords what a pod in a line says, if many have been reworded lately.
func (r *Reporter) mayShow(u *cache.Unit, cause cache.Cause) bool {
	shown := u.First.Cause
	if u.Line == nil || u.Hold != nil || shown.Kind != cause.Kind || shown.Same(cause) {
		return true
	}
	if now := r.clock.Now(); r.rewordAt.IsZero() && !r.rewords.AllowN(now, 1) {
		r.rewordAt = now.Add(rewordPause)
	}
	return r.rewordAt.IsZero()
}

func explainPreemptor(record *cache.Cache, h *cache.Hold) {
	for _, place := range h.Places {
		if p, node := place.Member.Pod, place.Node.Name; p.State == cache.Pending {
			cause := cache.Cause{Kind: cache.CausePreemption, Node: node, Message: "Waiting for preempted pods to make room on node " + node}
			record.Explain(p, withNotes(cause, &h.Unit.Verdict, false))
		}
	}
}

// withNotes adds what has become of the unit's hold and of its preemption.
func withNotes(cause cache.Cause, v *cache.Verdict, preemption bool) cache.Cause {
	var notes string
	if len(v.InTheWay) > 0 {
		notes += " Its hold gave way to " + cache.NamePods(v.InTheWay) + "."
	}
	if len(v.Stuck) > 0 {
		notes += " It does not count on " + cache.NamePods(v.Stuck) + ", which did not go."
	}
	if preemption && v.NoPreemption != "" {
		notes += noPreemption + v.NoPreemption + "."
	}
	if notes != "" {
		cause.Gist = cmp.Or(cause.Gist, cause.Message) + notes
		cause.Message = strings.TrimSuffix(cause.Message, ".") + "." + notes
	}
	return cause
}
