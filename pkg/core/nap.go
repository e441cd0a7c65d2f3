package core

import (
	"slices"
	"time"
)

// A pod that waits for room on some nodes is refused by all others again in every
// cycle, which is once for each pod that is placed behind it. When that grows
// costly, such pods nap: they stay pending, but core does not look at them.
const (
	slowCycle = 5 * time.Millisecond
	// A nap lasts napPerCycle times the slow cycle, up to maxTick, or until room
	// that the pod could use is freed. So it keeps its turn.
	napPerCycle = 20
)

// nap follows a cycle, which took the given time.
func (c *Core) nap(now time.Time, took time.Duration) {
	for p := range c.refused {
		if took < slowCycle || !p.Pending() || p.HasSlots() || c.Preempting(p) || p.Reservation() != "" {
			continue
		}
		if len(c.napping) == 0 {
			c.napEnds = now.Add(min(took*napPerCycle, maxTick))
		}
		c.napping[p] = struct{}{}
		unlist(p)
	}
	if len(c.refused) > 0 {
		c.refused = map[*Pod]struct{}{}
	}
}

// rouse ends the naps of the pods that could use a node, or of all if it is empty.
func (c *Core) rouse(node string) {
	for p := range c.napping {
		if node == "" || c.decider.CouldUse(p, node) {
			delete(c.napping, p)
			p.app.object.Lock()
			insertAsk(sortedAsks(p.app.object), p.object)
			p.app.object.Unlock()
		}
	}
}

// unlist takes an ask off the list that core schedules from.
func unlist(p *Pod) {
	p.app.object.Lock()
	defer p.app.object.Unlock()
	asks := sortedAsks(p.app.object)
	if at := slices.Index(*asks, p.object); at >= 0 {
		*asks = slices.Delete(*asks, at, at+1)
	}
}
