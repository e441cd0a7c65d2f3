package cache

import (
	"cmp"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

const (
	// defaultGangTimeout is core's.
	defaultGangTimeout = 15 * time.Minute
	// idleTimeout is how long placeholders outlive their application's last real pod.
	idleTimeout = 30 * time.Second
)

// phase is where a gang is in its life. Real pods are held until it runs or is over.
//
//	fresh ─► admitting ─► reserving ─► running ─► over
//	                          │                    ▲
//	                          ├─► resuming ────────┘    Soft: once its placeholders have gone
//	                          └─► closed                Hard, or no real pod is left
//
// A gang with a real pod on a node is running, whatever came before.
type phase int

const (
	fresh phase = iota
	admitting
	reserving
	running
	resuming
	over
	closed
)

// gang is the progress of an application's reservation. Its timers are the
// Cache's own: core's would panic on a pod outside the task groups.
type gang struct {
	phase  phase
	groups map[string]*slots
	// requests are the placeholders that were asked for and not seen yet, by name.
	requests map[string]*placeholderRequest
	// setbacks counts the failures in a row to get or keep a placeholder.
	setbacks int
	// trouble is why it makes no progress, if it is not for lack of room.
	trouble string

	wasGated bool
	// started is set if it was already running when it was first seen.
	started bool
	// ownerDeleted is set if the originator took the placeholders with it.
	ownerDeleted bool
	failure      string
	// successors came while it was closed. They start the application afresh.
	successors map[types.UID]*task

	timeoutAt, retryAt, idleAt time.Time
}

func newGang(definition *workload.Gang) *gang {
	g := &gang{
		groups:     map[string]*slots{},
		requests:   map[string]*placeholderRequest{},
		successors: map[types.UID]*task{},
	}
	for i := range definition.Groups {
		g.groups[definition.Groups[i].Name] = &slots{TaskGroup: &definition.Groups[i]}
	}
	return g
}

func (g *gang) holdsPods() bool { return g != nil && g.phase != running && g.phase != over }
func (g *gang) holdsRoom() bool { return g != nil && g.phase == running }
func (g *gang) closing() bool   { return g != nil && g.phase == closed }

func (app *application) gangCause() Cause {
	message := fmt.Sprintf("Waiting for the gang of application %s to reserve its placeholders", app.ID)
	if app.gang.trouble != "" {
		return Cause{Kind: CauseGang, Message: message + ": " + app.gang.trouble, Gist: "trouble"}
	}
	return Cause{Kind: CauseGang, Message: message}
}

// advanceGang makes every transition that is due.
func (c *Cache) advanceGang(app *application) {
	g := app.gang
	if app.realPods() == 0 {
		c.idle(app)
		return
	}
	if g.phase == fresh {
		c.beginGang(app)
	}
	if g.phase == reserving && g.reserved() {
		c.tellOriginator(app, v1.EventTypeNormal, "GangReservationComplete", "All placeholders are bound")
		c.run(app, running)
	}
	if g.phase == resuming && app.placeholders == 0 {
		c.run(app, over)
	}
	if g.phase == reserving || (g.phase == running && !g.started) {
		c.replenish(app)
	}
}

func (c *Cache) beginGang(app *application) {
	g, timeout := app.gang, app.Gang.Timeout
	// Creation times are rounded down to the second.
	if age := c.opts.Clock.Since(app.Created) - time.Second; app.placeholders == 0 && timeout > 0 && age > timeout && !g.wasGated {
		c.tellOriginator(app, v1.EventTypeWarning, "PlaceholderTimeout", "The gang's timeout had passed before it could start")
		c.giveUp(app, timeoutMessage(app))
		return
	}
	g.phase = admitting
	c.emit(AdmitGang{app.Application})
}

func (e GangAnswered) apply(c *Cache) {
	app := c.gangOf(e.Application)
	if app == nil || app.gang.phase != admitting {
		return
	}
	switch {
	case e.Rejection == nil:
		app.gang.phase, app.gang.setbacks = reserving, 0
		c.setTrouble(app, "")
		c.tellOriginator(app, v1.EventTypeNormal, "CreatingPlaceholders", "Creating the placeholders of application "+app.ID)
	case e.Rejection.Final:
		c.failGang(app, reasonRejected, e.Rejection.Reason)
	default:
		c.setTrouble(app, e.Rejection.Reason)
		c.backOff(app.gang)
	}
	c.advance(app)
}

// gangOf returns nil if the application has ended, even if its id is in use again.
func (c *Cache) gangOf(definition *workload.Application) *application {
	if app := c.gangs[definition.ID]; app != nil && app.Application == definition {
		return app
	}
	return nil
}

func (c *Cache) setTrouble(app *application, trouble string) {
	changed := (trouble == "") != (app.gang.trouble == "")
	app.gang.trouble = trouble
	if changed && app.gang.holdsPods() {
		for _, t := range app.held() {
			c.explain(t, app.gangCause())
		}
	}
}

func (app *application) held() []*task {
	return app.inOrder(func(t *task) bool { return t.state == Held && !t.placeholder() })
}

// run lets the real pods go.
func (c *Cache) run(app *application, next phase) {
	app.gang.phase = next
	c.emit(EndReservation{Application: app.Application})
	for _, t := range app.held() {
		// During recovery a task is started only after all have joined.
		if t.cause.Kind == CauseGang {
			c.park(t, Park{})
		}
	}
}

func (c *Cache) boundInGang(t *task) {
	app, g := t.app, t.app.gang
	switch {
	case t.placeholder():
		c.placeholderBound(t)
	case g.phase <= reserving:
		c.resumeRunning(app)
	}
}

// resumeRunning takes up a gang that started before this scheduler did.
func (c *Cache) resumeRunning(app *application) {
	app.gang.started = true
	c.startGangTimer(app)
	c.run(app, running)
}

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
		if c.fired(&g.retryAt) {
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
	if app.gang.trouble != "" {
		message += ": " + app.gang.trouble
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

// endReservation gives back all room that the gang holds and does not use.
func (c *Cache) endReservation(app *application, next phase) {
	g := app.gang
	g.phase = next
	g.timeoutAt, g.retryAt, g.idleAt = time.Time{}, time.Time{}, time.Time{}
	clear(g.requests)
	c.emit(EndReservation{Application: app.Application, Expired: true})
	for _, t := range app.inOrder((*task).placeholder) {
		c.discard(t)
	}
}

func (g *gang) realPodJoined(t *task) {
	g.idleAt = time.Time{}
	if s := g.groups[t.ask.TaskGroup]; s != nil {
		s.members++
	}
}

func (c *Cache) realPodLeft(t *task) {
	app, g := t.app, t.app.gang
	if s := g.groups[t.ask.TaskGroup]; s != nil && t.state != Running {
		s.members--
	}
	if t.pod.UID == app.owner.UID && t.pod.DeletionTimestamp != nil {
		g.ownerDeleted = true
	}
}
