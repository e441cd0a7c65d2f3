// Package preempt chooses victims: for a unit that is owed room, for a DaemonSet's
// pod, and for a queue that is above its maximum. It names a complete set or none,
// and says why. It evicts nobody itself, and changes neither the cache nor core.
//
// It is not for import from outside Bridle.
package preempt

import (
	"slices"
	"strings"
	"time"

	"k8s.io/utils/clock"

	"github.com/bridle-scheduler/bridle/internal/config"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/core"
	"github.com/bridle-scheduler/bridle/pkg/placement"
)

// maxFruitless is how often pods are preempted for a unit that then does not start.
const maxFruitless = 2

// Rule is what allows a preemption. Rules are also the values of a metric's label.
type Rule string

// The rules.
const (
	Guarantee   Rule = "guarantee"
	WithinQueue Rule = "withinqueue"
	DaemonSet   Rule = "daemonset"
	Quota       Rule = "quota"
	// Backfill takes held room back from a pod that has outstayed its time limit. It needs no search.
	Backfill Rule = "backfill"
)

// Options are what a Preemptor reads.
type Options struct {
	Cache   *cache.Cache
	Core    *core.Core
	Planner *placement.Planner
	Budgets *Budgets
	Clock   clock.PassiveClock
	Config  func() *config.Config
}

// Preemptor searches for victims.
type Preemptor struct {
	Options
	// refusals spares equal units a search that has failed since the last change.
	refusals map[equalUnits]*Refusal
	// overSince is when each queue was first seen above its maximum.
	overSince map[*core.Queue]time.Time
}

type equalUnits struct {
	app       *cache.Application
	diagnosis *cache.Diagnosis
}

// Preemption is a plan for a whole unit.
type Preemption struct {
	Rule   Rule
	Places []cache.Place
	// Victims may be none, if pods that are ending anyway free enough.
	Victims []*cache.Pod
	// Awaited are the victims and those pods.
	Awaited []*cache.Pod
}

// Refusal is why a unit preempts nobody.
type Refusal struct {
	// Reason is empty if the unit has only not waited long enough.
	Reason string
	// NotBefore is when it will have.
	NotBefore time.Time
	// Limits are those whose falling usage may let it preempt.
	Limits []core.Limit
	// Searched is set if a search has failed, which any change may alter.
	Searched bool
	// Displaced is set if another application might have found victims, since this one must not preempt its preemptors.
	Displaced bool
}

// New returns a Preemptor.
func New(opts Options) *Preemptor {
	return &Preemptor{Options: opts, refusals: map[equalUnits]*Refusal{}, overSince: map[*core.Queue]time.Time{}}
}

// ClusterChanged forgets the searches that have failed.
func (pr *Preemptor) ClusterChanged() { clear(pr.refusals) }

// MayPreempt returns nil if a unit has the right to look for victims now. It is cheap.
func (pr *Preemptor) MayPreempt(u *cache.Unit) *Refusal {
	queue := pr.Core.QueueOf(u.App)
	switch {
	case u.Verdict.Fruitless >= maxFruitless:
		return &Refusal{Reason: "it has not started after earlier preemptions"}
	case u.RequiredNode() != "":
		return nil
	case slices.ContainsFunc(u.Pods(), func(p *cache.Pod) bool { return !p.MayPreempt }) || !u.First.MayPreempt:
		return &Refusal{Reason: "its preemptionPolicy is Never"}
	case !pr.Core.PreemptionEnabled():
		return &Refusal{Reason: "the partition has preemption turned off"}
	}
	if owed := pr.anyEntitlement(u); len(owed.levels) == 0 && !WithinQueueEnabled(queue) {
		return &Refusal{Reason: owed.refusal, Limits: owed.limits}
	}
	// A gang whose members change while its victims leave has waited already, and must not lose what they free.
	hasPreempted := u.Hold != nil && u.Hold.Kind == cache.Preempting
	if notBefore := u.Since.Add(queue.PreemptionDelay); pr.Clock.Now().Before(notBefore) && !hasPreempted {
		return &Refusal{NotBefore: notBefore}
	}
	return nil
}

// WithinQueueEnabled reports whether a queue's units may preempt its own pods of lower priority.
func WithinQueueEnabled(queue *core.Queue) bool {
	return strings.EqualFold(queue.Property(config.PreemptionWithinQueue), config.WithinQueueLowerPriority)
}

// Preempt finds the least harmful victims for a unit that [Preemptor.MayPreempt], and has a diagnosis.
func (pr *Preemptor) Preempt(u *cache.Unit) (*Preemption, *Refusal) {
	key := equalUnits{u.App, u.Verdict.Diagnosis}
	if refusal := pr.refusals[key]; refusal != nil {
		return nil, refusal
	}
	if u.Verdict.Diagnosis.Never {
		return nil, &Refusal{Reason: reasonNoPlan}
	}
	var last *search
	refusal := &Refusal{Searched: true}
	for _, rule := range pr.rules(u) {
		for alternative := range alternatives(u) {
			last = pr.newSearch(u, rule, alternative+1, 0)
			if found := last.run(); found != nil {
				return found, nil
			}
			refusal.Displaced = refusal.Displaced || last.displaced
		}
	}
	refusal.Reason, pr.refusals[key] = pr.explain(last), refusal
	return nil, refusal
}

// Resume returns the plan that a unit's nominated nodes show, unless it would take new victims.
func (pr *Preemptor) Resume(u *cache.Unit) *Preemption {
	s := pr.newSearch(u, Guarantee, 1, 0)
	for _, m := range u.Members {
		if n := pr.Cache.Node(m.Object.Status.NominatedNodeName); n != nil {
			s.places = append(s.places, cache.Place{Member: m, Node: n})
		}
	}
	if !s.suffice(nil) {
		return nil
	}
	return &Preemption{Rule: Guarantee, Places: s.places, Awaited: s.awaitedAnyway()}
}

// rules returns those to try, in order. Borrowers go before the unit's own queue.
func (pr *Preemptor) rules(u *cache.Unit) []Rule {
	switch {
	case u.RequiredNode() != "":
		return []Rule{DaemonSet}
	case !WithinQueueEnabled(pr.Core.QueueOf(u.App)):
		return []Rule{Guarantee}
	case len(pr.anyEntitlement(u).levels) == 0:
		return []Rule{WithinQueue}
	default:
		return []Rule{Guarantee, WithinQueue}
	}
}

// alternatives returns the most sizes that a member may have.
func alternatives(u *cache.Unit) (most int) {
	for _, m := range u.Members {
		most = max(most, len(m.Sizes))
	}
	return most
}
