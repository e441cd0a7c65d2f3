package cache

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// Reasons for the phase Failed.
const (
	reasonRejected = "ApplicationRejected"
	reasonTimeout  = "ResourceReservationTimeout"
)

// application lives from its first pod to its last.
type application struct {
	*workload.Application
	// owner is the originator: the pod that started it, and owns its placeholders.
	owner workload.Owner
	tasks map[types.UID]*task
	// placeholders counts the tasks that are.
	placeholders int
	gang         *gang
	// warnings about its definition wait for the pod that they came from.
	warnings map[types.UID][]workload.Warning
}

func (c *Cache) newApplication(e PodChanged) *application {
	definition, warnings := workload.NewApplication(e.Pod, e.Namespace, c.opts.Workload)
	app := &application{Application: definition, owner: workload.OwnerOf(e.Pod), tasks: map[types.UID]*task{}}
	if len(warnings) > 0 {
		app.warnings = map[types.UID][]workload.Warning{e.Pod.UID: warnings}
	}
	c.apps[app.ID] = app
	delete(c.gangs, app.ID)
	if definition.Gang != nil {
		app.gang = newGang(definition.Gang)
		c.gangs[app.ID] = app
	}
	return app
}

// join puts a task in its application, which it creates if it is the first.
func (c *Cache) join(t *task) {
	ask, warnings := workload.NewAsk(t.pod, t.priorityClass, c.opts.Workload)
	app := c.apps[ask.ApplicationID]
	if app == nil {
		app = c.newApplication(PodChanged{Pod: t.pod, Namespace: t.namespace})
		if app.gang != nil {
			// A pod that waited at a gate has not used up its gang's time.
			app.gang.wasGated = t.cause.Kind != ""
		}
	}
	if app.gang.closing() && !ask.Placeholder && t.pod.Spec.NodeName == "" {
		app.gang.successors[t.pod.UID] = t
		c.explain(t, Cause{Kind: CauseGang, Message: "Waiting for the placeholders of an earlier run of application " + app.ID + " to go"})
		return
	}
	ask, mismatches := app.Gang.Match(ask)
	t.app, t.ask, t.state = app, ask, Held
	t.namespace, t.priorityClass = nil, nil
	app.tasks[t.pod.UID] = t
	c.report(t, slices.Concat(app.warnings[t.pod.UID], warnings, mismatches))
	if t.placeholder() {
		app.placeholders++
		c.placeholderJoined(t)
		return
	}
	c.ledger.SetPod(t.pod, false)
	if app.gang != nil {
		app.gang.realPodJoined(t)
	}
}

// leave takes a task out of its application and out of core.
func (c *Cache) leave(t *task) {
	app := t.app
	if t.state == Parked {
		c.emit(Unpark{t.pod.UID})
	}
	c.emit(Release{UID: t.pod.UID, TimedOut: t.placeholder() && t.leaving && !t.replaced})
	delete(app.tasks, t.pod.UID)
	if t.placeholder() {
		app.placeholders--
		c.placeholderLeft(t)
	} else if app.gang != nil {
		c.realPodLeft(t)
	}
	t.app = nil
}

// advance takes an application as far as it can go after any change to it.
func (c *Cache) advance(app *application) {
	if c.apps[app.ID] != app {
		return
	}
	if app.gang != nil {
		c.advanceGang(app)
	}
	if len(app.tasks) > 0 {
		return
	}
	delete(c.apps, app.ID)
	delete(c.gangs, app.ID)
	if app.gang == nil {
		c.emit(EndApplication{Application: app.Application})
		return
	}
	c.emit(EndApplication{Application: app.Application, Failure: app.gang.failure})
	c.admitSuccessors(app.gang)
}

func (app *application) realPods() int {
	return len(app.tasks) - app.placeholders
}

// inOrder returns the tasks that match, oldest first.
func (app *application) inOrder(match func(*task) bool) []*task {
	var tasks []*task
	for _, t := range app.tasks {
		if match(t) {
			tasks = append(tasks, t)
		}
	}
	slices.SortFunc(tasks, byAge)
	return tasks
}

func byAge(a, b *task) int {
	return older(a.pod, b.pod)
}

// inOrder returns applications oldest first, so that no effect depends on a map's order.
func inOrder(apps map[string]*application) []*application {
	return slices.SortedFunc(maps.Values(apps), func(a, b *application) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID))
	})
}
