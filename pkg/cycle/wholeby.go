package cycle

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/core"
	"github.com/bridle-scheduler/bridle/pkg/placement"
)

// horizon is how far off the end of a hold may be for the hold to wait for it. A time limit
// of weeks says little, and would idle a pool as a pod without one does.
const horizon = 24 * time.Hour

// isNear reports whether a time is known, and within the horizon.
func (t *turn) isNear(by time.Time) bool {
	return t.Config.Backfill && !by.IsZero() && by.Sub(t.began) <= horizon
}

// givesWayAt returns when a hold lets go if nothing changes. One whose end is near waits until a pod has outstayed that.
func (t *turn) givesWayAt(h *cache.Hold) time.Time {
	if t.isNear(h.WholeBy) {
		return h.WholeBy.Add(cache.Overstay)
	}
	return h.Deadline
}

// placesToHold returns the places that time limits free soonest, and reports true, or else those that lack least.
func (t *turn) placesToHold(outdated bool) (places []cache.Place, timed bool) {
	soonest := t.soonestPlaces(outdated)
	if soonest != nil && (t.verdict.GaveWay > 0 || t.hasLent() || t.freeBy(soonest).Sub(t.began) <= t.patience()) {
		return soonest, true
	}
	// Pods without a limit may well end long before that. If they do not, the hold gives way, and tries no such nodes again.
	least := t.planner.PlanHold(t.request, t.verdict.InTheWay)
	if soonest == nil {
		return least, false
	}
	alone := placement.Request{Unit: t.unit, KeptOutBy: func(*cache.Hold) bool { return false }}
	if least != nil && !t.isNear(t.planner.FreeBy(alone, least, t.began)) && t.planner.WaitFor(t.request, least) < t.planner.WaitFor(t.request, soonest)-minGain {
		return least, false
	}
	return soonest, true
}

// soonestPlaces returns nil if no places are free within the horizon. It leaves those that are held only for sooner ones.
func (t *turn) soonestPlaces(outdated bool) []cache.Place {
	if !t.Config.Backfill || !t.cache.AnyTimeLimit() {
		return nil
	}
	request, old := t.request, t.unit.Hold
	request.FreeBy = t.began.Add(horizon)
	var held []cache.Place
	if old != nil && old.Version == t.unit.Version && len(old.Places) > 0 {
		if by := t.freeBy(old.Places); t.isNear(by) && (!outdated || t.planner.StillSuit(t.request, old.Places)) {
			held, request.FreeBy = old.Places, by.Add(-time.Nanosecond)
		}
	}
	if places := t.planner.PlanHold(request, nil); places != nil {
		return places
	}
	return held
}

func (t *turn) freeBy(places []cache.Place) time.Time {
	return t.planner.FreeBy(t.request, places, t.began)
}

func (t *turn) hasLent() bool {
	h := t.unit.Hold
	return h != nil && slices.ContainsFunc(t.borrowers(), func(p *cache.Pod) bool { return t.borrowsFrom(p, h) })
}

// retimeHolds brings WholeBy up to date for the holds on whose nodes, or under whose maxima, something has changed.
func (c *Cycle) retimeHolds(changes cache.Changes, relaxed []core.Limit) {
	holds := c.cache.Holds()
	if len(holds) == 0 || (!c.cache.AnyTimeLimit() && !slices.ContainsFunc(holds, func(h *cache.Hold) bool { return !h.WholeBy.IsZero() })) {
		return
	}
	touched, queues := sets.New[*cache.Hold](), sets.New[*core.Queue]()
	touch := func(n *cache.Node) {
		for _, held := range n.Held {
			touched.Insert(held.Hold)
		}
	}
	for _, n := range changes.Freed {
		touch(n)
	}
	for _, limit := range relaxed {
		queues.Insert(limit.Queue)
	}
	for _, p := range slices.Concat(changes.Pods, changes.Retimed) {
		if p.Node == nil {
			continue
		}
		touch(p.Node)
		for q := c.core.QueueOf(p.App); q != nil; q = q.Parent {
			queues.Insert(q)
		}
	}
	if len(touched)+len(queues) == 0 {
		return
	}
	for _, h := range holds {
		due := touched.Has(h)
		for q := c.core.QueueOf(h.Unit.App); q != nil && q.Max != nil; q = q.Parent {
			due = due || queues.Has(q)
		}
		if due && !h.Firm() {
			c.viewOf(h.Unit).retime(h)
		}
	}
}

// viewOf returns the part of a turn that tells which holds apply to a unit.
func (c *Cycle) viewOf(u *cache.Unit) *turn {
	t := &turn{Cycle: c, unit: u, verdict: &u.Verdict, queue: c.core.QueueOf(u.App), began: c.Clock.Now()}
	t.request = placement.Request{Unit: u, KeptOutBy: t.keptOutBy}
	return t
}

// retime works out when the unit's hold is whole at the latest.
func (t *turn) retime(h *cache.Hold) {
	var wholeBy time.Time
	if t.cache.AnyTimeLimit() {
		if wholeBy = t.freeBy(h.Places); !wholeBy.IsZero() {
			wholeBy = cache.Later(wholeBy, t.quotaBy(h))
		}
	}
	if wholeBy.Equal(t.began) {
		wholeBy = time.Time{} // It is about to start, or waits for something other than room.
	}
	if t.isNear(h.WholeBy) {
		h.Deadline = t.began.Add(t.patience()) // Its patience runs only while its end is not near.
	}
	if wholeBy.After(h.WholeBy) && t.Config.Backfill {
		t.waiting.HoldLends(h, func(u *cache.Unit) bool {
			end := u.LatestEnd(t.began)
			return end.After(h.WholeBy) && !end.After(wholeBy)
		})
	}
	if h.WholeBy = wholeBy; h.Overtakers == nil && t.isNear(wholeBy) {
		h.Overtakers = &cache.Overtakers{}
	}
}

// quotaBy returns when the maxima of the unit's queues have room for its hold at the latest, or the zero time.
func (t *turn) quotaBy(h *cache.Hold) time.Time {
	by := t.began
	for q := range t.queue.Path() {
		if short := t.shortUnder(q, h.Total); short != nil {
			pods := t.timedUnder(q)
			for name, amount := range short {
				by = cache.Later(by, cache.FreedBy(pods, name, amount, t.began))
			}
		}
	}
	return by
}

// shortUnder returns what a queue's maximum lacks for a total, beside the holds of others, or nil.
func (t *turn) shortUnder(q *core.Queue, total workload.Resources) (short workload.Resources) {
	if q.Max == nil {
		return nil
	}
	withheld := t.withheld(core.Limit{Queue: q})
	for name, room := range q.Headroom() {
		if lacking := total[name] + withheld[name] - room; total[name] > 0 && lacking > 0 {
			short = short.Add(workload.Resources{name: lacking})
		}
	}
	return short
}

// timedUnder returns a queue's pods that have a latest end, the soonest first.
func (t *turn) timedUnder(q *core.Queue) (pods []*cache.Pod) {
	for p := range t.cache.Timed() {
		if q.Contains(t.core.QueueOf(p.App)) {
			pods = append(pods, p)
		}
	}
	slices.SortFunc(pods, cache.ByLatestEnd)
	return pods
}
