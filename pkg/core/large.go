package core

import "math"

// For each allocation, core walks twice through all the asks that the
// application has ever had allocated. In a large one that is most of the work.

// largeApplication is the number of pods from which it is worth sparing core the walks.
const largeApplication = 200

// skipPriorityScan is called inside a predicate that passes, under the
// application's lock. Core looks for the next highest priority only when it
// allocates an ask that has the highest, and with a peer pending it would find
// the same. So the highest is overstated until the cycle ends.
func (c *Core) skipPriorityScan(p *Pod) {
	app := p.app
	if app.inCore < largeApplication || app.Gang != nil || app.pendingAt[p.Priority] < 2 {
		return
	}
	if highest := highestPriority(app.object); *highest == p.Priority && p.Priority < math.MaxInt32 {
		*highest++
		c.overstated = append(c.overstated, app)
	}
}

func (c *Core) restorePriorities() {
	for _, app := range c.overstated {
		app.object.Lock()
		*highestPriority(app.object)--
		app.object.Unlock()
	}
	c.overstated = c.overstated[:0]
}

// countPending keeps the numbers of pending asks.
func (c *Core) countPending(p *Pod, change int) {
	c.pending += change
	if p.app.pendingAt[p.Priority] += change; p.app.pendingAt[p.Priority] == 0 {
		delete(p.app.pendingAt, p.Priority)
	}
	c.spotlight.follow(p.app)
	if change < 0 {
		c.leaveLine(p)
		delete(c.napping, p)
	}
}
