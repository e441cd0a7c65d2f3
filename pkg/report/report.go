// Package report says why each pod waits, in its condition, its group's status and a metric. It
// puts the cycle's verdicts into words, and adds what only the whole backlog shows:
// which pods their quota would not let run even if there were nodes. It reads the
// cache and core, and changes no decision.
//
// It is not for import from outside Bridle.
package report

import (
	"cmp"
	"slices"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/utils/clock"

	"github.com/bridle-scheduler/bridle/internal/metrics"
	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/cycle"
)

const (
	// A pass over the waiting pods is followed by a rest of restPerCost times its length, within these bounds.
	restPerCost      = 100
	minRest, maxRest = 100 * time.Millisecond, 3 * time.Second
	// A condition whose kind of cause stays is rewritten at this rate, after a burst. Each hold
	// that comes or goes would otherwise rewrite a whole backlog. The front of it goes first.
	rewordsPerSecond, rewordBurst = 5, 500
	// rewordPause is the time between two passes that are made only for those that have had to wait.
	rewordPause = 10 * time.Second
)

// Reporter runs on the cycle's goroutine.
type Reporter struct {
	cycle   *cycle.Cycle
	clock   clock.PassiveClock
	metrics *metrics.Metrics

	// version is the cycle's as of the last pass.
	version   uint64
	notBefore time.Time
	rewords   *rate.Limiter
	// rewordAt is zero unless some condition is out of date.
	rewordAt time.Time
	groups   map[workload.GroupKey]written
}

// New returns a Reporter on a cycle.
func New(c *cycle.Cycle) *Reporter {
	return &Reporter{cycle: c, clock: c.Clock, metrics: c.Metrics, rewords: rate.NewLimiter(rewordsPerSecond, rewordBurst)}
}

// Step makes a pass if anything has changed and it has rested. It returns when it wants to run again, or the zero time.
func (r *Reporter) Step() time.Time {
	start := r.clock.Now()
	switch {
	case r.version == r.cycle.Version() && (r.rewordAt.IsZero() || start.Before(r.rewordAt)):
		return r.rewordAt
	case start.Before(r.notBefore):
		return r.notBefore
	}
	r.rewordAt = time.Time{}
	r.explainAll()
	r.writeGroups()
	r.cycle.Settle() // Core shows the new causes in its REST API.
	r.version = r.cycle.Version()
	r.notBefore = r.clock.Now().Add(min(max(r.clock.Since(start)*restPerCost, minRest), maxRest))
	return r.clock.Now()
}

func (r *Reporter) explainAll() {
	record := r.cycle.Cache()
	var units []*cache.Unit
	pods := slices.Collect(record.Unbound())
	seen := map[*cache.Unit]bool{}
	for _, p := range pods {
		if u := p.Unit; u != nil && u.Waiting() && (u.Verdict.Tried || u.Verdict.Refusal.Kind != "") && (u.Gang == nil || !seen[u]) {
			if units = append(units, u); u.Gang != nil {
				seen[u] = true
			}
		}
	}
	slices.SortFunc(units, func(a, b *cache.Unit) int {
		return cmp.Or(cmp.Compare(standing(a), standing(b)), cmp.Compare(b.Priority, a.Priority),
			a.App.Created.Compare(b.App.Created), cmp.Compare(a.App.Arrival, b.App.Arrival), cache.ByAge(a.First, b.First))
	})
	quotas := newQuotas(r.cycle.Core())
	for _, u := range units {
		r.explain(u, quotas.causeOf(u))
	}
	r.count(pods)
	r.metrics.Holds.Set(float64(len(record.Holds())))
}

func (r *Reporter) count(pods []*cache.Pod) {
	counts := map[cache.CauseKind]int{
		cache.CauseCluster: 0, cache.CauseQuota: 0, cache.CauseGang: 0, cache.CauseGate: 0,
		cache.CausePreemption: 0, cache.CauseBinding: 0, cache.CauseError: 0, cache.CauseUnknown: 0,
	}
	for _, p := range pods {
		counts[cmp.Or(p.Cause.Kind, cache.CauseUnknown)]++
	}
	for kind, count := range counts {
		r.metrics.PodsWaiting.WithLabelValues(string(kind)).Set(float64(count))
	}
}
