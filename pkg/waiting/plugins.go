package waiting

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
)

// hint is one plugin's interest in one kind of event.
type hint struct {
	plugin string
	event  fwk.ClusterEvent
	// helps is nil if every such event does.
	helps fwk.QueueingHintFn
}

// Event is a change in the cluster for which plugins may have queueing hints.
type Event struct {
	fwk.ClusterEvent
	Before, After any
}

func (w *UnschedulablePods) collectHints() error {
	for _, extension := range w.opts.Host.Framework().EnqueueExtensions() {
		registered, err := extension.EventsToRegister(w.ctx)
		if err != nil {
			return fmt.Errorf("asking plugin %s for its events: %w", extension.Name(), err)
		}
		for _, r := range registered {
			events := []fwk.ClusterEvent{r.Event}
			if r.Event.Resource == fwk.Pod {
				events = framework.UnrollPodEvent(r.Event)
			}
			for _, event := range events {
				w.hints = append(w.hints, hint{extension.Name(), event, r.QueueingHintFn})
			}
		}
	}
	return nil
}

// Notify has the units that an event may help start afresh, by the hints of the plugins that refused them.
func (w *UnschedulablePods) Notify(event Event) {
	for _, h := range w.hints {
		if !w.concerns(h, event) {
			continue
		}
		for e := range w.byPlugin[h.plugin] {
			if w.helps(h, e.unit, event) {
				w.reconsider(e)
			}
		}
	}
}

func (w *UnschedulablePods) concerns(h hint, event Event) bool {
	return len(w.byPlugin[h.plugin]) > 0 && framework.MatchClusterEvents(h.event, event.ClusterEvent)
}

// ReconsiderRefusedBy has all units that one of the plugins has refused start afresh.
func (w *UnschedulablePods) ReconsiderRefusedBy(plugins ...string) {
	for _, plugin := range plugins {
		for e := range w.byPlugin[plugin] {
			w.reconsider(e)
		}
	}
}

// helps asks a plugin's hint about each member. One that fails counts as a yes.
func (w *UnschedulablePods) helps(h hint, u *cache.Unit, event Event) bool {
	var previous *cache.Member
	return h.helps == nil || slices.ContainsFunc(u.Members, func(m *cache.Member) bool {
		if m == previous {
			return false
		}
		previous = m
		var answer fwk.QueueingHint
		status := predicates.Recovering(w.log, func() *fwk.Status {
			var err error
			answer, err = h.helps(w.log, m.Object, event.Before, event.After)
			return fwk.AsStatus(err)
		})
		return answer == fwk.Queue || !status.IsSuccess()
	})
}

// preEnqueue reports whether all of a unit's pods may be scheduled. If not, the unit waits again.
func (w *UnschedulablePods) preEnqueue(u *cache.Unit) bool {
	start := w.opts.Clock.Now()
	u.Verdict.Refusal = cache.Cause{}
	for _, m := range u.Members {
		if m.State == cache.Missing {
			break
		}
		cause, plugin := w.refusal(m)
		if cause.Kind == "" {
			continue
		}
		if len(u.Members) > 1 {
			cause.Message += " (member " + m.Name + ")"
		}
		u.Verdict.Refusal = cause
		if cause.Kind == cache.CauseError {
			w.Retry(u)
			return false
		}
		// Without a plugin, the change that mends its devices admits it again.
		u.Verdict.Refusals++
		w.add(&entry{unit: u, plugins: []string{plugin}, retryAt: start.Add(maxWait), rested: w.rest(u, start, w.opts.Clock.Since(start))})
		return false
	}
	return true
}

func (w *UnschedulablePods) refusal(m *cache.Member) (cause cache.Cause, plugin string) {
	for _, p := range w.opts.Host.Framework().PreEnqueuePlugins() {
		switch status := w.runPreEnqueue(p, m.Object); {
		case status.Code() == fwk.Error:
			return cache.Cause{Kind: cache.CauseError, Message: fmt.Sprintf("PreEnqueue failed in plugin %s: %s", p.Name(), status.Message())}, p.Name()
		case !status.IsSuccess():
			return cache.Cause{Kind: cache.CauseGate, Message: fmt.Sprintf("Held by PreEnqueue plugin %s: %s", p.Name(), status.Message())}, p.Name()
		}
	}
	if problem := m.Charge.Problem; problem != "" {
		return cache.Cause{Kind: cache.CauseGate, Message: "Waiting for its devices: " + problem}, ""
	}
	return cache.Cause{}, ""
}

func (w *UnschedulablePods) runPreEnqueue(plugin fwk.PreEnqueuePlugin, pod *v1.Pod) *fwk.Status {
	return predicates.Recovering(w.log, func() *fwk.Status { return plugin.PreEnqueue(w.ctx, pod) })
}
