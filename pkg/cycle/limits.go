package cycle

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/core"
)

// withinLimits reports whether the limits of the unit's queues, user and group let it start.
func (t *turn) withinLimits() bool {
	if t.refusal = t.refuses(t.unit.Least); t.refusal == nil {
		if t.verdict.Limited != nil && slices.ContainsFunc(t.unit.Members, func(m *cache.Member) bool { return len(m.Sizes) > 1 }) {
			t.verdict.Outdate() // Other sizes may be allowed now.
		}
		t.verdict.Limited = nil
		return true
	}
	t.limit(t.unit.Least)
	return false
}

func (t *turn) limit(total workload.Resources) {
	t.verdict.Limited, t.verdict.HeldUnder, t.verdict.Searched = total, "", false
	t.until.Limits = append(t.until.Limits, t.refusal.Limits...)
	t.keepOutBy(t.refusal.Holds...)
	if q := t.refusal.Maximum; q != nil && t.beyond(total).Above(q.Headroom()) == nil {
		t.verdict.HeldUnder = q.SourceOfMax(t.shortUnder(q, t.beyond(total))).Name
		for _, h := range t.cache.Holds() {
			if q.Contains(t.core.QueueOf(h.Unit.App)) && t.keptOutBy(h) {
				t.keepOutBy(h)
			}
		}
	}
	t.startGangTimer()
}

// beyond returns the part of a total that the unit's gang has not been given already.
func (t *turn) beyond(total workload.Resources) workload.Resources {
	u := t.unit
	if u.Gang == nil {
		return total
	}
	more := total.Sub(u.OwnRoom())
	if u.Urgent && u.Hold != nil && u.Hold.Kind == cache.Keeping {
		// What is kept is in no queue's usage, so a total that goes beyond it must fit as a whole.
		maps.DeleteFunc(more, func(name string, _ int64) bool { return total[name] <= u.Hold.Total[name] })
	}
	return more
}

func (t *turn) refuses(total workload.Resources) *core.Refusal {
	// A place under maxapplications is not lent, since the borrower's application may outlast it.
	return t.refusesBeside(total, func(h *cache.Hold) bool { return slices.Contains(t.lenders, h) || t.keptOutBy(h) })
}

// refusesBeside lets only some holds keep a place under maxapplications.
func (t *turn) refusesBeside(total workload.Resources, keepsPlace func(*cache.Hold) bool) *core.Refusal {
	u := t.unit
	refusal := t.core.Refuses(u.App, t.beyond(total), u.Urgent, t.withheld)
	if u.Urgent || u.Hold.Firm() || (refusal != nil && refusal.Maximum == nil) {
		return refusal
	}
	return cmp.Or(t.core.RefusesBeside(u.App, t.cache.Holds(), keepsPlace), refusal)
}

// withheld returns what holds keep from the unit under a limit. Only those that are firm keep any of a user's or a group's.
// The pods that make way for them count as the planner counts them on a node.
func (t *turn) withheld(limit core.Limit) workload.Resources {
	var each, together workload.Resources
	counted, ofOwner := sets.New[*cache.Pod](), limit != core.Limit{Queue: limit.Queue}
	counts := func(app *cache.Application) bool { return t.core.CountsTowards(app, limit) }
	for _, h := range t.cache.Holds() {
		if (ofOwner && !h.Firm()) || !counts(h.Unit.App) || !t.keptOutBy(h) {
			continue
		}
		needs, vacating := h.Total, h.Vacating()
		if together = together.Add(needs); t.unit.Hold.Firm() {
			vacating = h.Awaited
		}
		for _, p := range vacating {
			if p.Node == nil || p.App == nil || !p.Leaving() || !counts(p.App) {
				continue
			}
			if needs = needs.Sub(p.Size); !counted.Has(p) {
				together, counted = together.Sub(p.Size), counted.Insert(p)
			}
		}
		each = each.Add(needs.Max(nil))
	}
	return each.Max(together)
}
