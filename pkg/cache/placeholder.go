package cache

import (
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

const (
	// maxRequests bounds the placeholders that one gang has on order, and so
	// those that are created in vain if it ends meanwhile.
	maxRequests = 500
	// maxRefusals is how often a placeholder is refused before its gang is given up.
	maxRefusals = 3
	// maxRetryDelay caps a gang's back-off, which starts at one second.
	maxRetryDelay = 8 * time.Second
	// unseenTimeout is how long the watch may go without showing a created placeholder.
	unseenTimeout = 30 * time.Second
)

// slots counts what fills the places of one task group.
type slots struct {
	*workload.TaskGroup
	// requested, live and bound count placeholders. One that is leaving is not live.
	requested, live, bound int
	// abandoned counts the placeholders that are not to be made again.
	abandoned int
	// members counts the real pods that have, or wait for, a place.
	members int
}

type placeholderRequest struct {
	slots *slots
	// answered is set while no call to the API server is under way.
	answered bool
	refusals int
}

func (g *gang) reserved() bool {
	for _, s := range g.groups {
		if s.bound < int(s.MinMember) {
			return false
		}
	}
	return true
}

// missing returns how many more placeholders a group needs.
func (g *gang) missing(s *slots) int {
	missing := int(s.MinMember) - s.requested - s.live - s.abandoned
	if g.phase == running {
		missing -= s.members
	}
	return missing
}

// replenish orders the placeholders that a gang lacks.
func (c *Cache) replenish(app *application) {
	g := app.gang
	if !g.retryAt.IsZero() {
		return
	}
	for i := range app.Gang.Groups {
		s := g.groups[app.Gang.Groups[i].Name]
		for g.missing(s) > 0 && len(g.requests) < maxRequests && app.findOwner() {
			name := workload.PlaceholderName(app.ID, s.Name, c.opts.NameSuffix())
			g.requests[name] = &placeholderRequest{slots: s}
			s.requested++
			c.order(app, name)
		}
	}
}

// findOwner makes sure that new placeholders belong to a pod that stays.
func (app *application) findOwner() bool {
	stays := func(t *task) bool { return t != nil && !t.placeholder() && t.pod.DeletionTimestamp == nil }
	if stays(app.tasks[app.owner.UID]) {
		return true
	}
	if app.gang.phase != reserving {
		return false
	}
	heirs := app.inOrder(func(t *task) bool { return stays(t) && t.pod.Namespace == app.Namespace })
	if len(heirs) == 0 {
		return false
	}
	app.owner, app.gang.ownerDeleted = workload.OwnerOf(heirs[0].pod), false
	return true
}

func (c *Cache) order(app *application, name string) {
	opts := c.opts.Placeholder
	if owner := app.tasks[app.owner.UID]; owner != nil {
		opts.SchedulerName = owner.pod.Spec.SchedulerName
	}
	request := app.gang.requests[name]
	request.answered = false
	c.emit(CreatePlaceholder{Name: name, Application: app.Application, Group: request.slots.TaskGroup, Owner: app.owner, Options: opts})
}

func (e PlaceholderAnswered) apply(c *Cache) {
	app := c.gangOf(e.Application)
	if app == nil || app.gang.requests[e.Name] == nil {
		return
	}
	g, request := app.gang, app.gang.requests[e.Name]
	request.answered = true
	if e.Err == nil {
		if g.unseenAt.IsZero() {
			g.unseenAt = c.after(unseenTimeout)
		}
		return
	}
	trouble := "a placeholder cannot be created: " + e.Err.Error()
	if g.trouble == "" {
		c.tellOriginator(app, v1.EventTypeWarning, "PlaceholderCreateFailed", fmt.Sprintf("In task group %q %s", request.slots.Name, trouble))
	}
	c.setTrouble(app, trouble)
	c.startGangTimer(app)
	c.backOff(g)
	if e.Refused {
		request.refusals++
	}
	if request.refusals >= maxRefusals && g.phase == reserving {
		c.giveUp(app, fmt.Sprintf("The gang of application %s cannot be reserved", app.ID))
		c.advance(app)
	}
}

// backOff sets the retry timer. Setbacks that come together count as one.
func (c *Cache) backOff(g *gang) {
	if g.retryAt.IsZero() {
		g.retryAt = c.after(min(time.Second<<min(g.setbacks, 8), maxRetryDelay))
		g.setbacks++
	}
}

// retry repeats the requests that came to nothing. A placeholder keeps its
// name, so a request that did take effect makes no second one.
func (c *Cache) retry(app *application) {
	g := app.gang
	if g.phase == admitting {
		c.emit(AdmitGang{app.Application})
	}
	for _, name := range slices.Sorted(maps.Keys(g.requests)) {
		if g.requests[name].answered {
			c.order(app, name)
		}
	}
}

func (c *Cache) placeholderJoined(t *task) {
	g, s := t.app.gang, t.slots()
	if s == nil || g.phase > running {
		t.leaving = true
		c.emit(DeletePod{Pod: t.pod})
		return
	}
	// A repeated request can land after the first one's placeholder has been replaced.
	stray := g.phase == running && g.missing(s) <= 0 && g.requests[t.pod.Name] == nil
	c.fulfil(t.app, t.pod.Name)
	s.live++
	if stray || s.live > int(s.MinMember) {
		c.discard(t)
	}
}

// fulfil ends the request for a placeholder that the watch has shown, if there is one.
func (c *Cache) fulfil(app *application, name string) {
	g, request := app.gang, app.gang.requests[name]
	if request == nil {
		return
	}
	delete(g.requests, name)
	request.slots.requested--
	if len(g.requests) > 0 {
		g.unseenAt = c.after(unseenTimeout)
		return
	}
	g.unseenAt = time.Time{}
	if g.trouble != "" {
		g.setbacks, g.retryAt = 0, time.Time{}
		c.setTrouble(app, "")
	}
}

// slots returns nil for a placeholder that belongs to no task group of its application.
func (t *task) slots() *slots {
	if t.app.gang == nil {
		return nil
	}
	return t.app.gang.groups[t.ask.TaskGroup]
}

func (c *Cache) placeholderBound(t *task) {
	if t.leaving {
		return
	}
	t.slots().bound++
	c.startGangTimer(t.app)
	if c.nodes[t.node] == nil {
		c.discard(t)
	} else if t.asked {
		c.tellOriginator(t.app, v1.EventTypeNormal, "PlaceholderAllocated", fmt.Sprintf("Placeholder %s is bound to node %s", t.pod.Name, t.node))
	}
}

func (e PlaceholderReleased) apply(c *Cache) {
	t := c.tasks[e.UID]
	if t == nil || t.app == nil || t.leaving {
		return
	}
	t.replaced = e.Replaced
	// Another one would be no more use than this, if core has found it too small.
	if !e.Replaced {
		t.slots().abandoned++
	}
	c.discard(t)
}

// discard deletes a placeholder. It keeps its room in core until it has gone.
func (c *Cache) discard(t *task) {
	if !t.leaving {
		c.markLeaving(t)
		c.emit(DeletePod{Pod: t.pod})
	}
}

func (c *Cache) markLeaving(t *task) {
	t.leaving = true
	if !t.placeholder() {
		return
	}
	s := t.slots()
	s.live--
	if t.state == Running {
		s.bound--
	}
}

// placeholderLeft tells a placeholder that its user deleted from one that was lost.
func (c *Cache) placeholderLeft(t *task) {
	if t.leaving {
		return
	}
	_, originator := workload.Originator(t.pod)
	owner := t.app.tasks[originator]
	collected := originator != "" && (owner == nil || owner.pod.DeletionTimestamp != nil)
	disrupted := slices.ContainsFunc(t.pod.Status.Conditions, func(condition v1.PodCondition) bool {
		return condition.Type == v1.DisruptionTarget && condition.Status == v1.ConditionTrue
	})
	switch {
	case t.pod.DeletionTimestamp == nil:
		// Its kubelet may have failed it, and may fail the next one too.
		c.discard(t)
		c.backOff(t.app.gang)
		return
	case !collected && !disrupted:
		c.abandon(t)
	}
	c.markLeaving(t)
}

// abandon leaves a deleted placeholder's place empty. A gang that is still
// reserving can then only time out, so it must have its timer running.
func (c *Cache) abandon(t *task) {
	app, g := t.app, t.app.gang
	t.slots().abandoned++
	if g.phase <= reserving && g.loss == "" {
		g.loss = fmt.Sprintf("placeholder %s was deleted, and is not made again", t.pod.Name)
		c.startGangTimer(app)
		c.explainHeld(app)
	}
}
