package cache

import (
	"slices"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// apply counts every bound pod before any other is asked for, and only then
// lets the gangs see what they lack.
func (e Recovered) apply(c *Cache) {
	var ours []PodChanged
	for _, found := range e.Pods {
		switch {
		case gone(found.Pod):
		case slices.Contains(c.opts.SchedulerNames, found.Pod.Spec.SchedulerName):
			ours = append(ours, found)
		default:
			c.setForeign(found.Pod)
		}
	}
	slices.SortFunc(ours, func(a, b PodChanged) int { return older(a.Pod, b.Pod) })
	c.recoverApplications(ours)

	var bound, pending []*task
	for _, found := range ours {
		switch t := c.add(found); {
		case t.app == nil:
		case found.Pod.Spec.NodeName != "":
			bound = append(bound, t)
		default:
			pending = append(pending, t)
		}
	}
	for _, t := range append(bound, pending...) {
		c.start(t)
	}
	for _, app := range inOrder(c.gangs) {
		if app.gang.phase == fresh && app.realPods() > 0 && e.Ran.Has(app.owner.UID) {
			// An originator that has finished has run, so the gang has too.
			c.resumeRunning(app)
		}
		c.advance(app)
	}
}

// recoverApplications defines each application by its oldest pod. If that one
// knows of no gang, the originator has gone, and a placeholder knows better.
func (c *Cache) recoverApplications(oldestFirst []PodChanged) {
	for _, e := range oldestFirst {
		if len(e.Pod.Spec.SchedulingGates) > 0 {
			continue
		}
		app := c.apps[workload.ApplicationID(e.Pod, c.opts.Workload)]
		switch placeholder := workload.IsPlaceholder(e.Pod); {
		case app == nil, placeholder && app.gang == nil:
			c.newApplication(e)
		case placeholder:
			if _, uid := workload.Originator(e.Pod); uid != "" {
				app.owner = workload.OwnerOf(e.Pod)
			}
		}
	}
}
