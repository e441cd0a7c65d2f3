package cache

import (
	"cmp"
	"time"

	v1 "k8s.io/api/core/v1"
)

const (
	// defaultGangTimeout is YuniKorn's.
	defaultGangTimeout = 15 * time.Minute
	// idleTimeout is how long placeholders outlive their application's last real pod.
	idleTimeout = 30 * time.Second
)

func (g *Gang) timeout() time.Duration { return cmp.Or(g.Timeout, defaultGangTimeout) }

// TimerStarted reports whether the gang has no timeout that is yet to begin.
func (g *Gang) TimerStarted() bool {
	return !g.timerStart.IsZero() || (g.hasQuorum() && g.phase == phaseWaiting)
}

// StartTimer begins a gang's timeout, unless it has begun.
func (c *Cache) StartTimer(g *Gang) {
	if !g.TimerStarted() {
		c.setTimer(g, c.now())
	}
}

func (c *Cache) setTimer(g *Gang, start time.Time) {
	g.timerStart, g.timeoutAt = start, start.Add(g.timeout())
	c.wakeBy(g.timeoutAt)
}

// after returns the deadline for a timer, and asks for a Settle by then.
func (c *Cache) after(delay time.Duration) time.Time {
	deadline := c.now().Add(delay)
	c.wakeBy(deadline)
	return deadline
}

func (c *Cache) wakeBy(deadline time.Time) {
	if !deadline.IsZero() && (c.nextTimer.IsZero() || deadline.Before(c.nextTimer)) {
		c.nextTimer = deadline
	}
}

func (g *Gang) timers() [6]time.Time {
	var keepUntil time.Time
	if h := g.keptRoom(); h != nil {
		keepUntil = h.Deadline
	}
	return [...]time.Time{g.gatherAt, g.timeoutAt, g.idleAt, g.retryAt, g.unseenAt, keepUntil}
}

func (c *Cache) fireTimers() {
	now := c.now()
	if c.nextTimer.IsZero() || c.nextTimer.After(now) {
		return
	}
	c.nextTimer = time.Time{}
	isDue := func(g *Gang) (due bool) {
		for _, timer := range g.timers() {
			if timer.After(now) {
				c.wakeBy(timer)
			} else if !timer.IsZero() {
				due = true
			}
		}
		return due
	}
	for _, g := range c.gangsInOrder(isDue) {
		fired := func(timer *time.Time) bool {
			if timer.IsZero() || timer.After(now) {
				return false
			}
			*timer = time.Time{}
			c.changedGangs.add(g)
			return true
		}
		fired(&g.gatherAt)
		if fired(&g.timeoutAt) {
			c.timeOut(g)
		}
		if fired(&g.idleAt) {
			c.endGang(g, phaseClosed)
		}
		if retry, unseen := fired(&g.retryAt), fired(&g.unseenAt); retry || unseen {
			c.repeatOrders(g)
		}
		if h := g.keptRoom(); h != nil && fired(&h.Deadline) {
			c.Release(g.Unit)
		}
	}
}

// timeOut gives up the places that a running gang has not used. One that still
// waits is given up by advanceGang, once no attempt is under way.
func (c *Cache) timeOut(g *Gang) {
	g.TimedOut = true
	if g.placeholders > 0 {
		c.tellGang(g, v1.EventTypeWarning, "PlaceholderTimeOut", "The placeholders of "+g.Name()+" have timed out")
	} else if g.phase == phaseWaiting {
		c.tellGang(g, v1.EventTypeWarning, "PlaceholderTimeOut", "The gang of "+g.Name()+" has not started before its timeout")
	}
	if g.phase != phaseRunning {
		return
	}
	c.dropPlaceholders(g)
	if g.hasQuorum() {
		return
	}
	waiting := map[*Group]int{}
	for _, p := range g.Pending {
		if g.Hard && !p.Placeholder {
			waiting[p.Group]++ // A Hard gang's members never go one by one.
		}
	}
	for _, group := range g.Groups {
		group.Required = min(group.Required, group.members+group.lost+waiting[group])
	}
}

// giveUp ends a gang that cannot start, in its own style.
func (c *Cache) giveUp(g *Gang, message string) {
	if obstacle := g.obstacle(); obstacle != "" {
		message += ": " + obstacle
	}
	if g.hasQuorum() {
		c.tellGang(g, v1.EventTypeWarning, "GangSchedulingFailed", message+". It starts without room for its pods to come.")
		g.noReserve = true
		c.endGang(g, g.phase)
		return
	}
	g.TimedOut = true
	if g.Hard {
		c.failGang(g, reasonTimeout, message)
		return
	}
	c.tellGang(g, v1.EventTypeWarning, "GangSchedulingFailed", message+". Its pods are scheduled one by one.")
	c.endGang(g, phaseOver)
}

func (c *Cache) failGang(g *Gang, reason, message string) {
	g.app.Failure = reason
	c.endGang(g, phaseClosed)
	for _, p := range inOrder(g.Pending) {
		c.fail(p, reason, message)
	}
}

// idle deals with placeholders that have no real pod beside them.
func (c *Cache) idle(g *Gang) {
	switch {
	case g.phase == phaseClosed:
	case g.phase != phaseRunning || g.ownerDeleted || g.placeholders == 0:
		c.endGang(g, phaseClosed)
	case g.idleAt.IsZero():
		g.idleAt = c.after(idleTimeout)
	}
}

// endGang gives back all room that the gang has and does not use.
func (c *Cache) endGang(g *Gang, next phase) {
	g.phase = next
	g.timeoutAt, g.idleAt = time.Time{}, time.Time{}
	c.dropPlaceholders(g)
	c.changedGangs.add(g)
}
