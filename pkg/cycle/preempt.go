package cycle

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/preempt"
)

// maximaInterval is the least time between two looks at whether a queue is above its maximum.
const maximaInterval = 250 * time.Millisecond

// preempt evicts the victims that let the whole unit start, if it is owed that, and keeps the room for it.
func (t *turn) preempt() bool {
	u, found := t.unit, t.findVictims()
	if found == nil {
		return false
	}
	if u.HasMissing() {
		// Nobody is evicted for placeholders that might turn out impossible to create.
		t.cache.Order(u)
		t.until.By(u.CompleteBy)
		return false
	}
	t.evictFor(found)
	if !t.awaitsVictims() || len(found.Awaited) == 0 {
		t.verdict.Outdate()
		t.until.By(t.began)
	}
	return true
}

// findVictims returns nil, and notes why, unless the unit may preempt and that would let it start.
func (t *turn) findVictims() *preempt.Preemption {
	u := t.unit
	lastReason := t.verdict.NoPreemption
	if t.verdict.NoPreemption = ""; t.reforming {
		return nil
	}
	r := t.refusal
	if r != nil && r.Holds != nil {
		r = t.refusesBeside(u.Least, (*cache.Hold).Firm) // No other hold stops a preemption.
	}
	if r != nil && (r.Maximum == nil || u.Least.Above(t.queue.Max) != nil || t.ownMaximumBinds()) {
		return nil
	}
	refusal := t.preemptor.MayPreempt(u)
	var found *preempt.Preemption
	if refusal == nil {
		if t.diagnose(); t.verdict.Diagnosis.Cause.Kind == cache.CauseError {
			return nil
		}
		found, refusal = t.searchVictims(lastReason)
	}
	if found == nil {
		t.verdict.NoPreemption, t.verdict.Displaced = refusal.Reason, t.verdict.Displaced || refusal.Displaced
		t.until.Limits, t.until.Change = append(t.until.Limits, refusal.Limits...), t.until.Change || refusal.Searched
		t.until.By(refusal.NotBefore)
		return nil
	}
	if len(found.Victims) == 0 && !t.mayTakeFreeRoom(found) {
		t.until.Change = true
		for _, p := range found.Awaited {
			t.until.By(p.LeavesBy) // No event tells of a pod that outstays its grace period.
		}
		return nil
	}
	return found
}

// searchVictims repeats a search that has failed only at its pace.
func (t *turn) searchVictims(lastReason string) (*preempt.Preemption, *preempt.Refusal) {
	if at := t.verdict.RetryAt; at.After(t.began) && lastReason != "" {
		return nil, &preempt.Refusal{Reason: lastReason, NotBefore: at}
	}
	start := t.Clock.Now()
	found, refusal := t.preemptor.Preempt(t.unit)
	if found == nil {
		t.verdict.RetryAt = t.paces.retrying.reserve(t.began, t.Clock.Since(start))
	}
	return found, refusal
}

// ownMaximumBinds reports whether no victim could make room under the maximum of the unit's own queue.
func (t *turn) ownMaximumBinds() bool {
	return !preempt.WithinQueueEnabled(t.queue) && t.beyond(t.unit.Least).Above(t.queue.Headroom()) != nil
}

// mayTakeFreeRoom is for a unit that needs no victim, because holds or ending pods
// are all that is in its way. That must be no way round the hold of its own queue.
func (t *turn) mayTakeFreeRoom(found *preempt.Preemption) bool {
	if t.unit.Hold.Firm() {
		// It has won that room already. If nothing is left to wait for, it has had it and did not fit.
		return len(found.Awaited) > 0
	}
	if found.Rule == preempt.WithinQueue {
		return len(found.Awaited) > 0 && !t.isBehindHold()
	}
	return found.Rule == preempt.DaemonSet || !t.isBehindHold()
}

func (t *turn) evictFor(found *preempt.Preemption) {
	u := t.unit
	h := &cache.Hold{Unit: u, Kind: cache.Preempting, Places: found.Places, Awaited: found.Awaited, Victims: found.Victims, ReplanAt: t.began.Add(replanAfter)}
	if old := u.Hold; old != nil {
		h.Victims = slices.Concat(found.Victims, slices.DeleteFunc(old.Victims, func(p *cache.Pod) bool { return slices.Contains(t.verdict.Stuck, p) }))
	}
	nodes := sets.New[string]()
	for _, place := range found.Places {
		nodes.Insert(place.Node.Name)
	}
	where := "node " + found.Places[0].Node.Name
	if len(nodes) > 1 {
		where = fmt.Sprint(len(nodes), " nodes")
	}
	by := u.String()
	if u.Gang == nil {
		by += " of application " + u.App.ID
	}
	t.evict(found.Rule, u.String(), t.queue.Name, found.Victims, fmt.Sprintf("Preempted by %s in queue %s, to make room on %s", by, t.queue.Name, where))
	t.cache.SetHold(h)
}

// resumePreemptions gives units back the room that they had won from an earlier scheduler.
func (c *Cycle) resumePreemptions() {
	defer c.planner.EndTurn()
	var nominated []*cache.Pod
	for p := range c.cache.Unbound() {
		if p.Unit != nil && p.Unit.First == p && p.Object.Status.NominatedNodeName != "" {
			nominated = append(nominated, p)
		}
	}
	for _, p := range slices.SortedFunc(slices.Values(nominated), cache.ByAge) {
		if u := p.Unit; u.Verdict.Refusal.Kind == "" && !u.HasMissing() && c.core.QueueOf(u.App) != nil {
			if found := c.preemptor.Resume(u); found != nil {
				c.cache.SetHold(&cache.Hold{Unit: u, Kind: cache.Preempting, Places: found.Places, Awaited: found.Awaited})
			}
		}
	}
}

func (c *Cycle) evict(rule preempt.Rule, preemptor, winner string, victims []*cache.Pod, message string) {
	if len(victims) == 0 {
		return
	}
	names, now := make([]string, len(victims)), c.Clock.Now()
	for i, p := range victims {
		names[i] = p.String()
		c.Metrics.Victims.WithLabelValues(string(rule), winner, c.core.QueueOf(p.App).Name).Inc()
		c.cache.Evict(p, message)
		c.remember(Eviction{Pod: p.Object, Time: now, Message: message})
	}
	c.Log.Info("Preempting", zap.String("preemptor", preemptor), zap.String("rule", string(rule)), zap.String("victims", strings.Join(names, " ")))
}

func (c *Cycle) checkMaximaBy(at time.Time) {
	if c.core.QuotaPreemptionEnabled() && !at.IsZero() && (c.checkMaximaAt.IsZero() || at.Before(c.checkMaximaAt)) {
		c.checkMaximaAt = at
	}
}

// enforceMaxima brings a queue down to its maximum, if one is due, and reports whether it has evicted anyone.
func (c *Cycle) enforceMaxima() bool {
	if c.checkMaximaAt.IsZero() || c.checkMaximaAt.After(c.Clock.Now()) {
		return false
	}
	if c.checkMaximaAt = (time.Time{}); !c.open {
		return false
	}
	queue, victims, again := c.preemptor.OverMaximum()
	c.checkMaximaBy(again)
	if queue != nil {
		c.evict(preempt.Quota, "the maximum of queue "+queue.Name, "", victims, "Preempted to enforce the lowered maximum of queue "+queue.Name)
	}
	return queue != nil
}
