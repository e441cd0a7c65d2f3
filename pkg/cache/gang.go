package cache

import (
	"cmp"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/workload"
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
	// loss names the first placeholder that is gone for good.
	loss string

	wasGated bool
	// started is set if it was already running when it was first seen.
	started bool
	// ownerDeleted is set if the originator took the placeholders with it.
	ownerDeleted bool
	failure      string
	// successors came while it was closed. They start the application afresh.
	successors map[types.UID]*task

	// retryAt ends a back-off, and unseenAt the wait for the watch to show new placeholders.
	timeoutAt, retryAt, unseenAt, idleAt time.Time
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

// obstacle returns what keeps a gang from being reserved, other than a lack of room.
func (g *gang) obstacle() string { return cmp.Or(g.loss, g.trouble) }

func (app *application) gangCause() Cause {
	message := fmt.Sprintf("Waiting for the gang of application %s to reserve its placeholders", app.ID)
	if obstacle := app.gang.obstacle(); obstacle != "" {
		return Cause{Kind: CauseGang, Message: message + ": " + obstacle, Gist: cmp.Or(app.gang.loss, "trouble")}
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
	if (g.phase == resuming || g.phase == closed) && app.placeholders == 0 {
		// A closed gang has a real pod only if something else has bound it.
		c.run(app, over)
		c.admitSuccessors(g)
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
	if changed {
		c.explainHeld(app)
	}
}

func (c *Cache) explainHeld(app *application) {
	if app.gang.holdsPods() {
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
