package cycle

import (
	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// The pods that overtake a holder, in its own room or elsewhere, raise its queue's share. That would put other queues ahead
// of it, whose pods would take its room, and its latest start would never come. So they do not count against a hold whose end is near.

// isBehind reports whether the unit comes after a holder in core's order.
func (t *turn) isBehind(holder *cache.Unit) bool {
	if !t.cache.AnyTimeLimit() || t.core.QueueOf(holder.App) == t.queue {
		return t.core.Before(holder, t.unit)
	}
	return t.core.BeforeWithout(holder, t.unit, t.overtaken(holder.Hold), t.overtaken(t.unit.Hold))
}

// overtaken returns the size of a hold's overtakers, or nil if its end has never been near. Its end
// depends on its place in the order, so going by the present one could move the hold back and forth for ever.
func (t *turn) overtaken(h *cache.Hold) workload.Resources {
	if h == nil || !t.Config.Backfill || h.Overtakers == nil {
		return nil
	}
	if h.Overtakers.Sizes == nil {
		h.Overtakers.Sizes = map[*cache.Pod]workload.Resources{}
		for n := range t.cache.Nodes() {
			for _, p := range n.Pods {
				t.countOvertaker(h, p)
			}
		}
	}
	return h.Overtakers.Total
}

// countOvertakers keeps those up to date that have been asked for.
func (c *Cycle) countOvertakers(changed []*cache.Pod) {
	for _, h := range c.cache.Holds() {
		if h.Overtakers != nil && h.Overtakers.Sizes != nil {
			for _, p := range changed {
				c.countOvertaker(h, p)
			}
		}
	}
}

func (c *Cycle) countOvertaker(h *cache.Hold, p *cache.Pod) {
	o := h.Overtakers
	if size, counted := o.Sizes[p]; counted {
		o.Total = o.Total.Sub(size)
		delete(o.Sizes, p)
	}
	if p.Node != nil && p.App != nil && c.core.QueueOf(p.App) == c.core.QueueOf(h.Unit.App) && (p.Loan != nil || cache.ByAge(p, h.Unit.First) > 0) {
		o.Total, o.Sizes[p] = o.Total.Add(p.Size), p.Size
	}
}
