package preempt

import (
	"slices"
	"time"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/core"
)

// OverMaximum returns the next queue that has been above its maximum for its delay, and the
// victims that bring it down. If there is none, it returns when to ask again, or the zero time.
func (pr *Preemptor) OverMaximum() (queue *core.Queue, victims []*cache.Pod, again time.Time) {
	before, now := pr.overSince, pr.Clock.Now()
	pr.overSince = map[*core.Queue]time.Time{}
	if !pr.Core.QuotaPreemptionEnabled() {
		return nil, nil, time.Time{}
	}
	ending := pr.Cache.Ending()
	// Children go first, since their victims count for their parents too.
	for _, q := range slices.Backward(pr.Core.Queues()) {
		if q.QuotaDelay <= 0 || q.Max == nil {
			continue
		}
		used := pr.staying(q, ending)
		var excess workload.Resources
		for _, name := range used.Above(q.Max) {
			excess = excess.Add(workload.Resources{name: used[name] - q.Max[name]})
		}
		if excess == nil {
			continue
		}
		if pr.overSince[q] = before[q]; before[q].IsZero() {
			pr.overSince[q] = now
		}
		switch due := pr.overSince[q].Add(q.QuotaDelay); {
		case due.After(now):
			if again.IsZero() || due.Before(again) {
				again = due
			}
		case queue == nil:
			if victims = pr.victimsOver(q, excess); len(victims) > 0 {
				queue = q
			}
		}
	}
	return queue, victims, again
}

// victimsOver frees all of an excess or, if budgets and guarantees forbid that, as much as they allow.
func (pr *Preemptor) victimsOver(q *core.Queue, excess workload.Resources) []*cache.Pod {
	s := pr.newSearch(nil, Quota, 0, 0)
	s.queue, s.lacking = q, lacks{}.with(excess, false)
	candidates := s.candidatesUnder(q)
	if victims, ok := s.leastHarmful(candidates, excess, s.lacking); ok {
		return podsOf(victims)
	}
	for _, c := range s.rank(candidates, excess, s.lacking) {
		if slices.ContainsFunc(s.lacking.resources.UnsortedList(), func(name string) bool { return excess[name] > 0 && c.size[name] > 0 }) && s.take(c.victim, s.lacking) {
			excess = excess.Sub(c.size)
		}
	}
	return podsOf(s.selection.victims)
}
