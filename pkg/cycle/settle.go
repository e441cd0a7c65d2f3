package cycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/placement"
)

// Settle passes the cache's changes on to core and to the units that wait, and
// puts those that wake in line. Any of that may change the cache again.
func (c *Cycle) Settle() {
	c.settleTree()
	for again := true; again; {
		changes := c.cache.Settle()
		c.apply(changes)
		c.offerByPlan()
		woken, refused := c.waiting.Woken()
		for _, u := range refused {
			c.keepOut(u)
		}
		for _, u := range woken {
			c.enqueue(u)
		}
		again = c.enforceMaxima() || c.reclaim() || len(refused)+len(woken) > 0
	}
}

func (c *Cycle) apply(changes cache.Changes) {
	for _, u := range changes.Units {
		c.core.Dequeue(u)
		c.waiting.Remove(u)
		c.leaveLine(u)
	}
	effects := c.core.Sync(changes)
	if c.observer != nil && len(changes.Pods) > 0 {
		c.observer(changes.Pods)
	}
	for _, u := range changes.Units {
		if u.Waiting() {
			u.Verdict.Tried = false
			c.waiting.Admit(u)
		}
	}
	for _, u := range changes.Moved {
		c.separate(u)
		u.Verdict.Outdate()
		c.waiting.Wake(u)
	}
	altered := false
	for _, change := range changes.Altered {
		c.planner.NodeChanged(change)
		// Most changes to labels concern no unit, and so give none other victims.
		altered = c.waiting.NodeChanged(func(u *cache.Unit) bool { return concerns(change, u) }) || change.Resized || altered
	}
	for _, h := range changes.Released {
		c.waiting.HoldEnded(h)
		effects.Relaxed = append(effects.Relaxed, c.core.LimitsOf(h.Unit.App)...)
	}
	for _, p := range changes.Pods {
		if p.Node != nil {
			c.separateStarted(p)
			c.reviewHoldsBeside(p)
		}
	}
	c.countOvertakers(changes.Pods)
	c.retimeHolds(changes, effects.Relaxed)
	c.noteLoans(changes)
	c.offer(changes.Freed)
	c.waiting.PodsChanged(changes.Pods)
	c.waiting.Relaxed(effects.Relaxed)
	for p, queue := range effects.Overdrawn {
		c.cache.Warn(p, "QueueMaximumExceeded", fmt.Sprintf("The pod has grown, and takes queue %s past its maximum", queue.Name))
	}
	if altered || changes.Nominated || len(changes.Freed)+len(changes.Released) > 0 || slices.ContainsFunc(changes.Pods, func(p *cache.Pod) bool { return p.Node != nil }) {
		c.changed()
	} else if len(changes.Pods)+len(changes.Units) > 0 || changes.Groups {
		c.version++
	}
}

// changed is for anything that may give a unit other victims, or another place in the order.
func (c *Cycle) changed() {
	c.version++
	c.preemptor.ClusterChanged()
	c.waiting.Changed()
	c.checkMaximaBy(c.Clock.Now().Add(maximaInterval))
}

// concerns reports whether a node has become one that a unit could use, has stopped being one, or is one of another size.
func concerns(change cache.NodeChange, u *cache.Unit) bool {
	before, after := placement.CouldUse(u, change.Before), placement.CouldUse(u, change.Node.Object)
	return before != after || (after && (change.Resized || u.HasTopology()))
}

// enqueue puts a unit in line for its turn, unless core rejects its application.
func (c *Cycle) enqueue(u *cache.Unit) {
	switch rejection := c.core.Enqueue(u); {
	case rejection == nil:
	case rejection.Final:
		c.cache.Reject(u, rejection.Reason)
	default:
		u.Verdict.Refusal = cache.Cause{Kind: cache.CauseError, Message: "The scheduler core rejected the pod: " + rejection.Reason}
		c.keepOut(u)
		c.waiting.Retry(u)
	}
}

// keepOut is for a unit that may not even have a turn, and so has no use for room that is not its own yet.
func (c *Cycle) keepOut(u *cache.Unit) {
	c.version++
	c.core.Dequeue(u)
	c.leaveLine(u)
	if u.Hold != nil && u.Hold.Kind != cache.Keeping {
		c.cache.Release(u)
	}
}

func (c *Cycle) nextTimer() (next time.Time) {
	for _, at := range [...]time.Time{c.cache.NextTimer(), c.waiting.NextTimer(), c.core.NextSync(), c.checkMaximaAt, c.reclaimAt} {
		if next.IsZero() || (!at.IsZero() && at.Before(next)) {
			next = at
		}
	}
	return next
}
