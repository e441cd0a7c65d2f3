package preempt

import (
	"math"
	"slices"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/core"
)

// victim is a pod, or all pods of a gang that goes whole.
type victim struct {
	pods  []*cache.Pod
	size  workload.Resources
	queue *core.Queue
	// level is where its branch of the queues meets the unit's, and nil unless it goes for a guarantee.
	level *core.Queue
	// guaranteedIn are the queues on its branch whose guarantee counts.
	guaranteedIn []*core.Queue
	hasPreempted bool
	budgets      []budgetCharge
	// own is its harm, but for the budgets and the gangs, which depend on the other victims.
	own harm
}

// victimOf returns what goes if a pod does, or nil if that is not allowed.
func (s *search) victimOf(p *cache.Pod) *victim {
	if v, known := s.victims[p]; known {
		return v
	}
	pods := p.Inseparable()
	v := s.newVictim(pods)
	for _, member := range pods {
		s.victims[member] = v
	}
	return v
}

func (s *search) newVictim(pods []*cache.Pod) *victim {
	app := pods[0].App
	if app == nil || slices.ContainsFunc(pods, s.spares) {
		return nil
	}
	v := &victim{pods: pods, size: pods[0].Size, queue: s.Core.QueueOf(app), own: harm{priority: math.MinInt64}}
	for i, p := range pods {
		if v.hasPreempted = v.hasPreempted || len(p.Displaced) > 0; i > 0 {
			v.size = v.size.Add(p.Size)
		}
		v.own, v.budgets = v.own.plus(harmOf(p)), append(v.budgets, s.budgets.chargesOf(p)...)
	}
	if v.queue == nil || !s.mayTake(v) {
		return nil
	}
	return v
}

// spares reports whether a pod is no victim under any rule.
func (s *search) spares(p *cache.Pod) bool {
	if p.Leaving() || p.RequiredNode != "" || p.UndeletableUntil.After(s.Clock.Now()) {
		return true
	}
	u := s.unit
	if u == nil {
		return false
	}
	// The replacement of a victim never preempts the pod that it was preempted for.
	avenges := s.rule != DaemonSet && p.App != u.App && slices.ContainsFunc(p.Displaced, u.App.Same) && s.Core.QueueOf(p.App) != s.queue
	s.displaced = s.displaced || avenges
	return avenges || (u.Gang != nil && p.Group != nil && p.Gang == u.Gang) || slices.Contains(u.Verdict.Stuck, p)
}

// mayTake applies the search's rule to a victim, but for what depends on the other victims.
func (s *search) mayTake(v *victim) bool {
	switch {
	case s.rule == Quota:
		v.guaranteedIn = guaranteedBelow(v.queue, s.queue)
		return s.queue.Contains(v.queue)
	case s.rule == DaemonSet:
		return s.allows(byPriority, v.own.priority <= int64(s.unit.Priority))
	case v.queue == s.queue:
		return s.rule == WithinQueue && s.allows(byFence, !v.queue.Shielded()) && s.allows(byPriority, v.own.priority < int64(s.unit.Priority))
	}
	v.level = s.queue.CommonAncestor(v.queue)
	if s.owed.levels[v.level] == nil {
		return false
	}
	v.guaranteedIn = guaranteedBelow(v.queue, v.level)
	return s.allows(byFence, !v.queue.Shielded() && !s.queue.FencedFrom(v.queue)) &&
		s.allows(byPriority, v.own.priority <= s.queue.HighestVictim(s.unit.Priority, v.queue))
}

// allows notes a protection that stands in the way, unless the search has lifted it.
func (s *search) allows(p protection, allowed bool) bool {
	if !allowed && s.lifted&p == 0 {
		s.met |= p
		return false
	}
	return true
}

func guaranteedBelow(leaf, ancestor *core.Queue) (queues []*core.Queue) {
	for q := range leaf.Path() {
		if q == ancestor {
			break
		}
		if q.Guaranteed != nil {
			queues = append(queues, q)
		}
	}
	return queues
}

// podsOn returns those of a victim's pods that are on a node.
func (v *victim) podsOn(n *cache.Node) []*cache.Pod {
	if len(v.pods) == 1 {
		return v.pods
	}
	return slices.DeleteFunc(slices.Clone(v.pods), func(p *cache.Pod) bool { return p.Node != n })
}

// like reports whether two victims differ in nothing but their age.
func (v *victim) like(other *victim, gangs *cache.Census) bool {
	return v.queue == other.queue && v.hasPreempted == other.hasPreempted && gangs.Alike(v.pods[0], other.pods[0]) &&
		v.own.protected == other.own.protected && v.own.priority == other.own.priority && v.own.pods == other.own.pods &&
		slices.Equal(v.budgets, other.budgets) && v.size.Equal(other.size)
}

func podsOf(victims []*victim) (pods []*cache.Pod) {
	for _, v := range victims {
		pods = append(pods, v.pods...)
	}
	return pods
}
