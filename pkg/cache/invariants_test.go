package cache

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// noteBound entitles an application once a real pod of it, or a whole gang of placeholders, has been bound.
func (w *world) noteBound(pod *v1.Pod) {
	app := appOf(pod)
	if !isReal(pod) {
		w.api.reserved[groupKey{app, pod.Annotations[workload.AnnotationTaskGroupName]}]++
		gang, _ := workload.ParseGang(pod.Annotations)
		if slices.ContainsFunc(gang.Groups, func(group workload.TaskGroup) bool {
			return w.api.reserved[groupKey{app, group.Name}] < int(group.MinMember)
		}) {
			return
		}
	}
	w.entitled.Insert(app)
}

// checkEffect holds an effect against what users are promised.
func (w *world) checkEffect(effect Effect) {
	switch e := effect.(type) {
	case Ask:
		if gang := e.Application.Gang; gang != nil && gang.Hard && !e.Placeholder && !w.entitled.Has(e.Application.ID) {
			w.t.Fatalf("%s is asked for, but its Hard gang was never reserved", e.Key)
		}
	case DeletePod:
		if isReal(e.Pod) && !w.doomed.Has(e.Pod.UID) {
			w.t.Fatalf("%s is deleted, but is neither a placeholder nor a victim", e.Pod.Name)
		}
	case FailPod:
		if pod := w.api.pods[e.UID]; pod != nil && appOf(pod) != hardApp && !w.doomed.Has(e.UID) {
			w.t.Fatalf("%s is failed, but is neither in a Hard gang nor rejected: %s", e.UID, e.Message)
		}
	}
}

// checkBooks counts afresh all that the Cache keeps count of.
func (w *world) checkBooks() {
	c := w.cache
	for uid, t := range c.tasks {
		if t.app != nil && (c.apps[t.app.ID] != t.app || t.app.tasks[uid] != t) {
			w.t.Fatalf("%s is in an application that does not know it", uid)
		}
		if t.state == Held && !t.leaving && !t.app.gang.holdsPods() {
			w.t.Fatalf("%s is held, but not by a gang", uid)
		}
	}
	for id, app := range c.apps {
		if len(app.tasks) == 0 {
			w.t.Fatalf("application %s has outlived its pods", id)
		}
		if got := len(app.inOrder((*task).placeholder)); got != app.placeholders {
			w.t.Fatalf("application %s counts %d placeholders and has %d", id, app.placeholders, got)
		}
		if app.gang != nil {
			w.checkGang(app)
		}
	}
}

func (w *world) checkGang(app *application) {
	g := app.gang
	for name, s := range g.groups {
		live := app.inOrder(func(t *task) bool { return t.placeholder() && !t.leaving && t.ask.TaskGroup == name })
		if len(live) != s.live || s.live > int(s.MinMember) || (g.phase > running && s.live > 0) {
			w.t.Fatalf("group %s of %s, in phase %d, counts %d live placeholders and has %d", name, app.ID, g.phase, s.live, len(live))
		}
		if bound := slices.DeleteFunc(live, func(t *task) bool { return t.state != Running }); len(bound) != s.bound {
			w.t.Fatalf("group %s of %s counts %d bound placeholders and has %d", name, app.ID, s.bound, len(bound))
		}
	}
	next, ticking := w.cache.NextTick()
	for _, timer := range []time.Time{g.timeoutAt, g.retryAt, g.unseenAt, g.idleAt} {
		if !timer.IsZero() && (!ticking || next.After(timer)) {
			w.t.Fatalf("a timer of %s would be missed", app.ID)
		}
	}
}

// checkAgreement compares a settled world's three views of the bound pods.
func (w *world) checkAgreement() {
	view, pods := w.cache.View(), w.pods(unfinished, isBound)
	for _, pod := range pods {
		var node string
		var size workload.Resources
		if p := w.core.pods[pod.UID]; p != nil {
			node, size = p.node, p.Size
		} else if f := w.core.foreign[pod.UID]; f != nil {
			node, size = f.Node, f.Resources
		}
		if node != pod.Spec.NodeName || !size.Equal(workload.PodResources(pod)) {
			w.t.Fatalf("%s is on %s, but core counts %v on %q", pod.Name, pod.Spec.NodeName, size, node)
		}
		if cached := view.Pods[pod.UID]; cached == nil || cached.State != Running || cached.Node != node {
			w.t.Fatalf("%s is on %s, but the cache has %+v", pod.Name, node, cached)
		}
	}
	if inCore := len(w.core.pods) + len(w.core.foreign); inCore != len(pods) || len(view.Pods) != len(pods) {
		w.t.Fatalf("%d pods are bound, but core has %d and the cache %d", len(pods), inCore, len(view.Pods))
	}
}

// checkEmpty expects that nothing is left of any pod.
func (w *world) checkEmpty() {
	w.checkAgreement()
	if c := w.cache; len(w.api.pods)+len(c.apps)+len(c.gangs)+len(w.core.apps) > 0 {
		w.t.Fatalf("left over: pods %v, applications %v, gangs %v, and %d applications in core",
			sortedKeys(w.api.pods), sortedKeys(c.apps), sortedKeys(c.gangs), len(w.core.apps))
	}
}
