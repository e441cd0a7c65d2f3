// Package cycle is the scheduler's one loop of decisions. Core says whose turn it is,
// the planner finds that unit its nodes, and the unit starts, preempts, holds room
// or waits. This file has all of that; each step has a file of its own.
//
// One goroutine owns a Cycle, and with it the cache and core. Nothing on it waits
// for the API server, and it reads time only from its clock.
//
// It is not for import from outside Bridle.
package cycle

import (
	"time"

	"github.com/bridle-scheduler/bridle/pkg/cache"
)

const (
	// stepLength is for how long turns are taken before new events are looked at.
	stepLength = 2 * time.Millisecond
	// congestionPause is how long the cycle waits at a time for the API server.
	congestionPause = 2 * time.Millisecond
)

// Step takes in what has changed, and gives units their turns. It returns when it
// wants to run again, or the zero time if only an event can give it more to do.
func (c *Cycle) Step() time.Time {
	start := c.Clock.Now()
	for c.Settle(); c.open && c.core.Queued() > 0; c.Settle() {
		if c.Congested() {
			return start.Add(congestionPause)
		}
		if c.Clock.Since(start) > stepLength {
			return start
		}
		if u := c.core.Next(); !c.passes(u) {
			c.turn(u)
		}
	}
	c.forgetFreed()
	return c.nextTimer()
}

// turn decides about one unit.
func (c *Cycle) turn(u *cache.Unit) {
	t := c.newTurn(u)
	defer t.end()
	switch {
	case t.joinsLine():
	case t.awaitsPlaceholders():
	case t.withinLimits() && t.fits(), t.backfills():
		t.start()
	case t.awaitsVictims():
	case t.preempt():
	default:
		t.hold()
	}
}

// end lets a unit that has not started wait for what could help it.
func (t *turn) end() {
	t.planner.EndTurn()
	t.verdict.Tried = true
	t.version++
	if !t.started && !t.unit.Follows() {
		t.awaitHolds()
		t.awaitObstacles()
		t.leadLine()
		t.until.Cost = t.Clock.Since(t.began)
		t.waiting.Wait(t.unit, t.until)
	}
}
