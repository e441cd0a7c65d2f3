package cache

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
)

// This file has a gang's timers, and the ways in which its reservation ends.

const (
	// defaultGangTimeout is core's.
	defaultGangTimeout = 15 * time.Minute
	// idleTimeout is how long placeholders outlive their application's last real pod.
	idleTimeout = 30 * time.Second
)

// startGangTimer starts the timeout at the gang's first sign of life.
func (c *Cache) startGangTimer(app *application) {
	if g := app.gang; g != nil && g.phase <= running && g.timeoutAt.IsZero() {
		g.timeoutAt = c.after(cmp.Or(app.Gang.Timeout, defaultGangTimeout))
	}
}

func (Tick) apply(c *Cache) {
	c.nextTick = time.Time{}
	for _, app := range inOrder(c.gangs) {
		g := app.gang
		if c.fired(&g.timeoutAt) {
			c.timeOut(app)
		}
		if c.fired(&g.idleAt) {
			c.closeGang(app)
		}
		if retry, unseen := c.fired(&g.retryAt), c.fired(&g.unseenAt); retry || unseen {
			c.retry(app)
		}
		c.advance(app)
	}
}

func (c *Cache) timeOut(app *application) {
	if app.gang.phase > running {
		return
	}
	if app.placeholders > 0 {
		c.tellOriginator(app, v1.EventTypeWarning, "PlaceholderTimeOut", "The placeholders of application "+app.ID+" have timed out")
	}
	if app.gang.phase != running {
		c.giveUp(app, timeoutMessage(app))
		return
	}
	c.endReservation(app, over)
	// What a member waited for may have been a placeholder's node, and any node will do now.
	for _, t := range app.inOrder(func(t *task) bool { return t.state == Parked && !t.placeholder() }) {
		c.park(t, Park{Failures: t.failures})
	}
}

func timeoutMessage(app *application) string {
	return fmt.Sprintf("Scheduling has timed out due to insufficient resources: the gang of application %s was not reserved in time", app.ID)
}

// giveUp ends a reservation that cannot be completed, in the gang's own style.
func (c *Cache) giveUp(app *application, message string) {
	if obstacle := app.gang.obstacle(); obstacle != "" {
		message += ": " + obstacle
	}
	if app.Gang.Hard {
		c.failGang(app, reasonTimeout, message)
		return
	}
	c.tellOriginator(app, v1.EventTypeWarning, "GangSchedulingFailed", message+". Its pods are scheduled one by one.")
	c.endReservation(app, resuming)
}

func (c *Cache) failGang(app *application, reason, message string) {
	app.gang.failure = reason
	c.closeGang(app)
	for _, t := range app.held() {
		c.fail(t, reason, message)
	}
}

// idle deals with placeholders that have no real pod beside them.
func (c *Cache) idle(app *application) {
	switch g := app.gang; {
	case g.phase == closed:
	case g.phase != running || g.ownerDeleted:
		c.closeGang(app)
	case g.idleAt.IsZero():
		g.idleAt = c.after(idleTimeout)
	}
}

func (c *Cache) closeGang(app *application) {
	c.endReservation(app, closed)
}

// admitSuccessors lets in the pods that came while a gang was closed.
func (c *Cache) admitSuccessors(g *gang) {
	successors := slices.SortedFunc(maps.Values(g.successors), byAge)
	clear(g.successors)
	for _, t := range successors {
		if c.tasks[t.pod.UID] == t && t.state == Gated {
			PodChanged{t.pod, t.namespace, t.priorityClass}.apply(c)
		}
	}
}

// endReservation gives back all room that the gang holds and does not use.
func (c *Cache) endReservation(app *application, next phase) {
	g := app.gang
	g.phase = next
	g.timeoutAt, g.retryAt, g.unseenAt, g.idleAt = time.Time{}, time.Time{}, time.Time{}, time.Time{}
	clear(g.requests)
	c.emit(EndReservation{Application: app.Application, Expired: true})
	for _, t := range app.inOrder((*task).placeholder) {
		c.discard(t)
	}
}
