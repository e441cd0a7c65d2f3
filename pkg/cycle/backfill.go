package cycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/core"
	"github.com/bridle-scheduler/bridle/pkg/preempt"
)

// backfills reports whether the unit may start in room that is held for others, and lends it that.
func (t *turn) backfills() bool {
	until, found := t.findsLoan()
	if found {
		t.cache.Lend(t.unit, until)
	}
	return found
}

// findsLoan looks for the unit's nodes once more, without the holds that are whole only after its time limit has ended it.
// It returns until when it may have them.
func (t *turn) findsLoan() (until time.Time, found bool) {
	if !t.Config.Backfill || !slices.ContainsFunc(t.verdict.KeptOutBy, func(h *cache.Hold) bool { return !h.WholeBy.IsZero() }) {
		return time.Time{}, false
	}
	end := t.unit.LatestEnd(t.began)
	if !slices.ContainsFunc(t.verdict.KeptOutBy, func(h *cache.Hold) bool { return lends(h, end) }) {
		return time.Time{}, false
	}
	var lenders []*cache.Hold
	for _, h := range t.cache.Holds() {
		if lends(h, end) && t.keptOutBy(h) {
			lenders, until = append(lenders, h), cache.Earlier(until, h.WholeBy)
		}
	}
	if t.fitsWithout(lenders) {
		return until, true
	}
	if t.refusal != nil {
		// It waits for quota no longer, but for a node.
		t.diagnose()
		t.until.Room = true
	}
	return time.Time{}, false
}

// lends reports whether a hold has room to spare for a unit that is gone by some time.
func lends(h *cache.Hold, end time.Time) bool { return !end.IsZero() && !end.After(h.WholeBy) }

func (t *turn) fitsWithout(lenders []*cache.Hold) bool {
	t.lenders = lenders
	defer func() { t.lenders = nil }()
	if refusal := t.refuses(t.unit.Least); refusal != nil {
		t.until.Limits = append(t.until.Limits, refusal.Limits...)
		return false
	}
	if t.refusal == nil && t.plan.Limited == nil && !t.plan.HeldAfar && t.unit.Gang == nil && len(t.unit.Members) == 1 {
		// No other node takes it, as this turn has found.
		if worthwhile, _ := t.planner.HasRoomOn(t.request, nodesOf(lenders)); !worthwhile {
			return false
		}
	}
	plan := t.planner.Plan(t.request)
	if plan.Places == nil {
		t.keepOutBy(plan.KeptOutBy...)
		return false
	}
	t.plan = plan
	return true
}

func nodesOf(holds []*cache.Hold) (nodes []*cache.Node) {
	for _, h := range holds {
		for _, place := range h.Places {
			nodes = append(nodes, place.Node)
		}
	}
	return nodes
}

// borrowsFrom reports whether a borrower has room that a hold wants, on its node, in its rack or under a maximum.
func (c *Cycle) borrowsFrom(p *cache.Pod, h *cache.Hold) bool {
	if h.Firm() {
		return false
	}
	if slices.ContainsFunc(p.Node.Held, func(held *cache.HeldRoom) bool { return held.Hold == h }) {
		return true
	}
	for q := range c.core.QueueOf(h.Unit.App).Path() {
		if q.Contains(c.core.QueueOf(p.App)) && slices.ContainsFunc(h.Total.Above(q.Headroom()), func(name string) bool { return p.Size[name] > 0 }) {
			return true
		}
	}
	return slices.ContainsFunc(h.Places, func(place cache.Place) bool { return c.planner.RulesOut(p, place) })
}

// owes reports whether the unit is the rest of a gang that runs in a hold's room. Such a unit does not go first, since a
// member that is made again has a new time limit, and the gang could stay for ever by replacing one member after another.
func (t *turn) owes(h *cache.Hold) bool {
	if !t.unit.Urgent || !t.cache.AnyBorrowers() {
		return false
	}
	for _, p := range t.unit.Gang.Pods {
		if p.Loan != nil && p.Node != nil && !h.Unit.Urgent && p.StartedAt().After(h.Unit.Since) && t.borrowsFrom(p, h) {
			return true
		}
	}
	return false
}

// borrowers returns those that have started while the unit waited.
func (t *turn) borrowers() []*cache.Pod {
	if !t.cache.AnyBorrowers() {
		return nil
	}
	return slices.DeleteFunc(t.cache.Borrowers(), func(p *cache.Pod) bool { return !p.StartedAt().After(t.unit.Since) })
}

func (t *turn) borrowedUnder(q *core.Queue) (total workload.Resources) {
	for _, p := range t.borrowers() {
		if q.Contains(t.core.QueueOf(p.App)) {
			total = total.Add(p.Size)
		}
	}
	return total
}

// isLimited reports whether a limit would refuse the unit even without borrowers, to which it must not lose its nodes.
func (t *turn) isLimited() bool {
	if t.refusal == nil || !t.cache.AnyBorrowers() {
		return t.refusal != nil
	}
	if t.refusal.Maximum == nil {
		// A user's limit or maxapplications refuses it. Neither did when the hold was made.
		return t.unit.Hold == nil || len(t.unit.Hold.Places) == 0 || !slices.ContainsFunc(t.borrowers(), func(p *cache.Pod) bool {
			return slices.ContainsFunc(t.core.LimitsOf(p.App), func(limit core.Limit) bool { return slices.Contains(t.refusal.Limits, limit) })
		})
	}
	for q := range t.queue.Path() {
		if short := t.shortUnder(q, t.beyond(t.unit.Least)); short != nil && !short.FitsIn(t.borrowedUnder(q)) {
			return true
		}
	}
	return false
}

// noteLoans makes sure that borrowers are looked at when they are due, and gives a turn to the units that have a new time limit.
func (c *Cycle) noteLoans(changes cache.Changes) {
	for _, p := range changes.Retimed {
		if p.Unit == nil {
			continue
		}
		if c.separate(p.Unit); len(p.Unit.Verdict.KeptOutBy) > 0 {
			c.waiting.Reconsider(p.Unit)
		}
	}
	if c.cache.AnyBorrowers() {
		for _, p := range slices.Concat(changes.Pods, changes.Retimed) {
			if p.Loan != nil && p.Node != nil && !p.Leaving() {
				c.reclaimAt = cache.Earlier(c.reclaimAt, p.DueAt())
			}
		}
	}
}

// reclaim evicts the borrowers that are due, but for those whose room nobody holds any more. It reports whether it has changed anything.
func (c *Cycle) reclaim() (changed bool) {
	now := c.Clock.Now()
	if c.reclaimAt.IsZero() || c.reclaimAt.After(now) {
		return false
	}
	c.reclaimAt = time.Time{}
	for _, p := range c.cache.Borrowers() {
		if p.Leaving() {
			continue
		}
		if due := p.DueAt(); due.After(now) {
			c.reclaimAt = cache.Earlier(c.reclaimAt, due)
			continue
		}
		holds := c.cache.Holds()
		switch at := slices.IndexFunc(holds, func(h *cache.Hold) bool { return c.borrowsFrom(p, h) }); {
		case !c.open || (at < 0 && c.core.Queued() > 0):
			// A unit that is in line may be about to hold that room, as after a restart.
			c.reclaimAt = cache.Earlier(c.reclaimAt, now.Add(retryAfter))
		case at < 0:
			c.cache.Forgive(p)
			changed = true
		default:
			holder := holds[at].Unit
			message := fmt.Sprintf("Evicted since pod %s has outstayed its time limit in room that is held for %s", p, holder)
			c.evict(preempt.Backfill, holder.String(), c.core.QueueOf(holder.App).Name, p.Inseparable(), message)
			changed = true
		}
	}
	return changed
}
