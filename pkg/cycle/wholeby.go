package cycle

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/core"
	"github.com/bridle-scheduler/bridle/pkg/placement"
)

// retimeHolds brings WholeBy up to date for the holds on whose nodes, or under whose maxima, something has changed.
func (c *Cycle) retimeHolds(changes cache.Changes, relaxed []core.Limit) {
	holds := c.cache.Holds()
	if len(holds) == 0 || (!c.cache.AnyTimed() && !slices.ContainsFunc(holds, func(h *cache.Hold) bool { return !h.WholeBy.IsZero() })) {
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
	if t.cache.AnyTimed() {
		if wholeBy = t.planner.FreeBy(t.request, h.Places, t.began); !wholeBy.IsZero() {
			wholeBy = cache.Later(wholeBy, t.quotaBy(h))
		}
	}
	if wholeBy.Equal(t.began) {
		wholeBy = time.Time{} // It is about to start, or waits for something other than room.
	}
	h.WholeBy = wholeBy
}

// quotaBy returns when the maxima of the unit's queues have room for its hold at the latest, or the zero time.
func (t *turn) quotaBy(h *cache.Hold) time.Time {
	by := t.began
	for q := range t.queue.Path() {
		if q.Max == nil {
			break
		}
		room := q.Headroom().Sub(t.withheld(q))
		var pods []*cache.Pod
		for name := range q.Max {
			short := h.Total[name] - room[name]
			if h.Total[name] == 0 || short <= 0 {
				continue
			}
			if pods == nil {
				pods = t.timedUnder(q)
			}
			by = cache.Later(by, cache.FreedBy(pods, name, short, t.began))
		}
	}
	return by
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
