package cycle_test

import (
	"slices"
	"strings"
	"time"
)

// kubeletDelay is how long after its grace period a borrower may be left to its kubelet.
const kubeletDelay = 5 * time.Second

func (o *oracle) backfills() bool { return o.settings["service.backfill"] != "false" }

// deadline returns when a pod's time limit runs out, as far as the scheduler may read it, or the zero time.
func (o *oracle) deadline(p *pod) time.Time {
	if o.hidesJobs {
		return p.ownDeadline()
	}
	return earliest(p.ownDeadline(), o.jobDeadline(p))
}

// latestEnd returns the last moment at which a pod may still have its room, or the zero time.
func (v *view) latestEnd(p *pod) (end time.Time) {
	if deadline := v.deadline(p); !deadline.IsZero() {
		end = deadline.Add(p.grace())
	}
	if !p.loanEnd().IsZero() && !p.promised.IsZero() {
		end = earliest(end, p.promised.Add(p.grace()))
	}
	if p.deleted() {
		end = earliest(end, p.object.DeletionTimestamp.Time)
	}
	return end
}

// unitEnd returns when all of a unit has gone if it starts now, or the zero time.
func (v *view) unitEnd(u *unit) (end time.Time) {
	for _, p := range u.pods {
		deadline := v.deadline(p)
		if !deadline.After(time.Now()) {
			return time.Time{}
		}
		if own := deadline.Add(p.grace()); own.After(end) {
			end = own
		}
	}
	return end
}

func (v *view) borrowers() []*pod {
	return slices.DeleteFunc(slices.Clone(v.running), func(p *pod) bool { return p.loanEnd().IsZero() })
}

// anyTimeLimit reports whether a hold may know its end.
func (v *view) anyTimeLimit() bool {
	return v.backfills() && slices.ContainsFunc(v.running, func(p *pod) bool {
		return (!v.deadline(p).IsZero() || !p.loanEnd().IsZero()) && (time.Since(v.latestEnd(p)) < overstay || !p.loanEnd().IsZero())
	})
}

// wholeBy lets pods end, one time after the other, until a holder has room under its maxima and on
// the nodes of a plan, if it has one. It returns the zero time if that never comes, or has come already.
func (v *view) wholeBy(h *unit, on placement) time.Time {
	timed := slices.DeleteFunc(slices.Clone(v.running), func(p *pod) bool { return time.Since(v.latestEnd(p)) >= overstay })
	slices.SortFunc(timed, func(a, b *pod) int { return v.latestEnd(a).Compare(v.latestEnd(b)) })
	for count := range len(timed) + 1 {
		r, whole := v.roomFor(h, timed[:count]), v.withinMaxima(h, timed[:count], nil)
		for i, at := range on {
			whole = whole && h.members[i].size.fitsIn(r[at].free)
			r[at] = r[at].with(h.members[i])
		}
		switch {
		case !whole:
		case count == 0 || !v.latestEnd(timed[count-1]).After(time.Now()):
			return time.Time{}
		default:
			return v.latestEnd(timed[count-1])
		}
	}
	return time.Time{}
}

// timesAreExact reports whether the API shows all that the end of a unit's hold depends on.
func (v *view) timesAreExact(h *unit) bool {
	return len(v.holders(h, false)) == 0 && !slices.ContainsFunc(v.running, func(p *pod) bool {
		end := v.latestEnd(p)
		return !p.loanEnd().IsZero() && (p.undeletable || !end.Add(-p.grace()).After(time.Now()) || end.After(p.loanEnd()))
	})
}

// mayBorrow reports whether a unit that has just started ends in time for some plan of a holder.
func (v *view) mayBorrow(u, h *unit) bool {
	end := v.unitEnd(u)
	if !v.backfills() || end.IsZero() {
		return false
	}
	if !v.timesAreExact(h) || !end.After(v.wholeBy(h, nil)) {
		return true
	}
	for on := range v.drained(h).placements(h.members) {
		if !end.After(v.wholeBy(h, on)) {
			return true
		}
	}
	return false
}

// mustLend reports whether a plan of a holder, or its quota for nil, is no reason for a unit to wait.
func (v *view) mustLend(u *unit, h holder, on placement) bool {
	end := v.unitEnd(u)
	return !h.firm && !end.IsZero() && v.anyTimeLimit() && !end.After(v.wholeBy(h.unit, on)) && v.timesAreExact(h.unit)
}

// mustWait reports whether a holder has no reason to give way, since every plan that it may have has an end.
func (v *view) mustWait(h *unit) bool {
	if !v.anyTimeLimit() || !v.small() || !h.plain || !v.timesAreExact(h) {
		return false
	}
	near := func(end time.Time) bool { return !end.IsZero() && time.Until(end) <= 24*time.Hour }
	if !v.withinMaxima(h, v.borrowers(), nil) {
		return near(v.wholeBy(h, nil))
	}
	for on := range v.drained(h).placements(h.members) {
		if !near(v.wholeBy(h, on)) {
			return false
		}
	}
	return true
}

// owes reports whether a unit is the rest of a gang that borrows, and so may have no right to go first.
func (v *view) owes(u *unit) bool {
	return u.urgent && slices.ContainsFunc(v.borrowers(), func(p *pod) bool { return p.app == u.first.app })
}

// mayRankHigher reports whether a holder would not be behind a unit of another queue, but for the pods that have overtaken it in its own.
func (v *view) mayRankHigher(h, u *unit) bool {
	if !v.anyTimeLimit() || h.first.queue == u.first.queue {
		return false
	}
	without := *v
	without.running = slices.DeleteFunc(slices.Clone(v.running), func(p *pod) bool {
		return p.queue == h.first.queue && (!p.loanEnd().IsZero() || v.byAge(&unit{first: p}, h) >= 0)
	})
	return len(without.running) < len(v.running) && !without.before(u, h)
}

// checkReclaim judges evictions for a time limit, and reports false for any other.
func (v *view) checkReclaim(message string, victims []*pod) bool {
	if !strings.HasPrefix(message, "Evicted since ") {
		return false
	}
	v.figures.reclaimed++
	if !slices.ContainsFunc(victims, func(p *pod) bool {
		return !p.loanEnd().IsZero() && !earliest(p.promised, v.deadline(p), p.loanEnd().Add(-p.grace())).After(time.Now())
	}) {
		v.fail(backfill, "%s do not borrow, or have not reached their time limit", namesOf(victims))
	}
	return true
}

// checkBorrowers finds those whose limit was too long for their loan, or that are neither evicted in time nor told that they may stay.
func (v *view) checkBorrowers() (faults []violation) {
	for _, p := range v.borrowers() {
		// A bind that is slow or repeated starts the limit later than was planned.
		if p.promised.Add(p.grace()).After(p.loanEnd()) && p.object.Annotations[annotationFaulty] == "" {
			faults = append(faults, violation{backfill, p.name + " borrows room that is needed before its time limit ends"})
		}
		if !p.deleted() && !p.undeletable && time.Now().After(earliest(p.loanEnd().Add(-p.grace()), p.promised.Add(p.grace()+kubeletDelay))) {
			faults = append(faults, violation{backfill, p.name + " outstays its time limit in held room"})
		}
	}
	return faults
}
