package waiting

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
)

// CorePlugin stands in a Refusal for core's own view of the nodes.
const CorePlugin = "YuniKornCore"

// maxRecent is how many calls are kept for the pods that are on their way here.
const maxRecent = 512

// hint is one plugin's interest in one kind of event.
type hint struct {
	plugin string
	event  fwk.ClusterEvent
	// helps is nil if every such event does.
	helps fwk.QueueingHintFn
}

// call is a reason to wake pods: a cluster event, or a list of plugins, or one pod.
type call struct {
	ticket        uint64
	event         fwk.ClusterEvent
	before, after any
	plugins       []string
	pod           types.UID
}

func (l *Lot) collectHints() error {
	for _, extension := range l.opts.Host.Framework().EnqueueExtensions() {
		registered, err := extension.EventsToRegister(l.ctx)
		if err != nil {
			return fmt.Errorf("asking plugin %s for its events: %w", extension.Name(), err)
		}
		for _, r := range registered {
			events := []fwk.ClusterEvent{r.Event}
			if r.Event.Resource == fwk.Pod {
				events = framework.UnrollPodEvent(r.Event)
			}
			for _, event := range events {
				l.hints = append(l.hints, hint{extension.Name(), event, r.QueueingHintFn})
			}
		}
	}
	return nil
}

// Ticket marks the present. Take one before looking at the cluster: a pod that
// is then parked with it is woken by whatever has happened since.
func (l *Lot) Ticket() uint64 { return l.ticket.Load() }

// Notify wakes the pods that an event may help, by the hints of the plugins that refused them.
func (l *Lot) Notify(event fwk.ClusterEvent, before, after any) {
	l.post(call{event: event, before: before, after: after})
}

// WakeRefusedBy wakes all pods that one of the plugins has refused.
func (l *Lot) WakeRefusedBy(plugins ...string) { l.post(call{plugins: plugins}) }

// Wake wakes one pod, unless it is backing off.
func (l *Lot) Wake(uid types.UID) { l.post(call{pod: uid}) }

// Activate is how plugins wake pods.
func (l *Lot) Activate(_ klog.Logger, pods map[string]*v1.Pod) {
	for _, pod := range pods {
		l.Wake(pod.UID)
	}
}

func (l *Lot) post(c call) {
	c.ticket = l.ticket.Add(1)
	// A pod in core could take a node before the parked pods have heard of it.
	var resume func()
	if c.event.Resource == fwk.Node || slices.Contains(c.plugins, CorePlugin) {
		resume = l.opts.Pause()
	}
	l.loop.Post(func() {
		if len(l.recent) == 2*maxRecent {
			l.recent = slices.Delete(l.recent, 0, maxRecent)
		}
		l.recent = append(l.recent, c)
		for _, p := range l.addressees(c) {
			if p.plugins == nil || !l.answers(p, c) {
				continue
			}
			if resume == nil {
				resume = l.opts.Pause()
			}
			l.wake(p)
		}
		if resume != nil {
			resume()
		}
	})
}

// addressees returns the pods that a call could be for. A pod that no plugin
// with an interest in the event has refused costs nothing.
func (l *Lot) addressees(c call) []*parked {
	if uid := c.target(); uid != "" {
		if p := l.pods[uid]; p != nil {
			return []*parked{p}
		}
		return nil
	}
	plugins := slices.Clip(c.plugins)
	for _, h := range l.hints {
		if len(l.waiters[h.plugin]) > 0 && c.matches(h) && !slices.Contains(plugins, h.plugin) {
			plugins = append(plugins, h.plugin)
		}
	}
	var pods []*parked
	for _, plugin := range plugins {
		for p := range l.waiters[plugin] {
			pods = append(pods, p)
		}
	}
	return pods
}

// target returns the one pod that a call is about, if it is about one.
func (c call) target() types.UID {
	if pod, ok := c.after.(*v1.Pod); ok && c.event.Resource == fwk.TargetPod {
		return pod.UID
	}
	return c.pod
}

func (c call) matches(h hint) bool {
	return c.event.Resource != "" && framework.MatchClusterEvents(h.event, c.event)
}

// answers reports whether a call should wake a pod.
func (l *Lot) answers(p *parked, c call) bool {
	if uid := c.target(); uid != "" {
		// Whatever its owner has changed in the pod may have been meant to help.
		return uid == p.uid
	}
	if slices.ContainsFunc(c.plugins, func(plugin string) bool { return slices.Contains(p.plugins, plugin) }) {
		return true
	}
	for _, h := range l.hints {
		if slices.Contains(p.plugins, h.plugin) && c.matches(h) && l.helps(h, p, c) {
			return true
		}
	}
	return false
}

// helps asks a plugin's hint. One that fails counts as a yes.
func (l *Lot) helps(h hint, p *parked, c call) bool {
	pod := l.opts.Host.Pod(p.uid)
	if h.helps == nil || pod == nil {
		return true
	}
	var answer fwk.QueueingHint
	status := predicates.Recovering(l.log, func() *fwk.Status {
		var err error
		answer, err = h.helps(l.log, pod, c.before, c.after)
		return fwk.AsStatus(err)
	})
	return answer == fwk.Queue || !status.IsSuccess()
}

// missedCall reports whether a pod would have been woken had it been here since the ticket.
func (l *Lot) missedCall(p *parked, ticket uint64) bool {
	if len(l.recent) >= maxRecent && l.recent[0].ticket > ticket {
		return true
	}
	return slices.ContainsFunc(l.recent, func(c call) bool { return c.ticket > ticket && l.answers(p, c) })
}
