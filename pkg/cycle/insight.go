package cycle

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// This file has what the reports cannot read off the cache and core. None of it changes a decision.

// maxEvictions is how many of the latest are remembered, so that a pod which has gone can still be explained.
const maxEvictions = 1000

// Eviction is the preemption of one pod.
type Eviction struct {
	Pod     *v1.Pod
	Time    time.Time
	Message string
}

func (c *Cycle) remember(e Eviction) {
	c.evictions = append(c.evictions[max(0, len(c.evictions)+1-maxEvictions):], e)
}

// Evictions returns the latest of this leader, oldest first.
func (c *Cycle) Evictions() []Eviction { return c.evictions }

// PreemptsAt returns when a unit will have waited long enough to preempt. It is zero if it has, or if that would not help it.
func (c *Cycle) PreemptsAt(u *cache.Unit) time.Time {
	if refusal := c.preemptor.MayPreempt(u); refusal != nil {
		return refusal.NotBefore
	}
	return time.Time{}
}

// KeepsOut reports whether a hold applies to a unit. For one of another queue it goes by the last turn and by core's order.
func (c *Cycle) KeepsOut(h *cache.Hold, u *cache.Unit) bool {
	t := turn{Cycle: c, unit: u, queue: c.core.QueueOf(u.App)}
	if c.core.QueueOf(h.Unit.App) != t.queue && h.Kind == cache.Draining {
		// A turn would count the holds' overtakers, and keep that count.
		return slices.Contains(u.Why().KeptOutBy, h) || c.core.Before(h.Unit, u)
	}
	return t.keptOutBy(h)
}

// InTheWay returns the pods that a unit's hold waits for, or has waited for in vain, oldest first.
func (c *Cycle) InTheWay(u *cache.Unit) []*cache.Pod {
	h, pods := u.Hold, u.Why().InTheWay
	switch {
	case h == nil:
	case h.Firm():
		pods = h.Awaited
	case len(h.Places) > 0:
		pods = c.planner.InTheWay(h)
	default:
		for q := range c.core.QueueOf(u.App).Path() {
			if u.Least.Above(q.Headroom()) != nil {
				return (&turn{Cycle: c, unit: u}).podsUnder(q)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(pods), func(p *cache.Pod) bool { return p.Node == nil })
}
