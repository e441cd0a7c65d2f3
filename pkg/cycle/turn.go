package cycle

import (
	"slices"
	"time"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/core"
	"github.com/bridle-scheduler/bridle/pkg/placement"
	"github.com/bridle-scheduler/bridle/pkg/waiting"
)

// turn is what is known while one unit is decided about.
type turn struct {
	*Cycle
	unit    *cache.Unit
	verdict *cache.Verdict
	queue   *core.Queue
	request placement.Request
	began   time.Time

	// refusal is set if a limit keeps the unit from starting.
	refusal *core.Refusal
	plan    *placement.Plan
	// lenders are the holds that do not apply while it looks for room to borrow.
	lenders []*cache.Hold
	// reopened are the nodes of holds that have kept the unit out, and no longer apply to it.
	reopened []*cache.Node
	// rediagnosed is set if the unit's diagnosis is from this turn.
	rediagnosed bool
	// reforming is set if the unit may have other members in its next turn, which comes at once.
	reforming bool
	started   bool
	until     waiting.Until
}

func (c *Cycle) newTurn(u *cache.Unit) *turn {
	c.waiting.Remove(u)
	t := &turn{Cycle: c, unit: u, verdict: &u.Verdict, queue: c.core.QueueOf(u.App), began: c.Clock.Now(), plan: &placement.Plan{}}
	t.request = placement.Request{Unit: u, KeptOutBy: t.keptOutBy, Allows: func(total workload.Resources) bool { return t.refuses(total) == nil }}
	if u.Hold != nil {
		t.request.Preferred = u.Hold.Places
	}
	// A hold that has ended has freed its nodes. One that no longer applies has not.
	t.verdict.KeptOutBy = slices.DeleteFunc(t.verdict.KeptOutBy, func(h *cache.Hold) bool {
		lifted := h.Unit.Hold == h && !t.keptOutBy(h)
		if lifted {
			t.reopened = append(t.reopened, nodesOf([]*cache.Hold{h})...)
		}
		return lifted || h.Unit.Hold != h
	})
	return t
}

// keptOutBy reports whether a hold applies to the unit.
func (t *turn) keptOutBy(h *cache.Hold) bool {
	u, holder := t.unit, h.Unit
	switch {
	case holder == u || slices.Contains(t.lenders, h):
		return false
	case h.Firm():
		return true
	case u.Hold.Firm() || u.RequiredNode() != "" || len(u.Replaced) > 0 || u.TakesSlots():
		return false // The unit has a right to its room already.
	case placement.JoinsAvoided(u, h):
		return false
	case t.isBehind(holder) || t.owes(h):
		return true
	default:
		// A stream of pods from an older application would otherwise starve the holder.
		later := u.Priority <= holder.Priority && cache.ByAge(u.First, holder.First) > 0
		return later && !u.Urgent && t.core.QueueOf(holder.App) == t.queue
	}
}

func (t *turn) keepOutBy(holds ...*cache.Hold) {
	for _, h := range holds {
		if !slices.Contains(t.verdict.KeptOutBy, h) {
			t.verdict.KeptOutBy = append(t.verdict.KeptOutBy, h)
		}
	}
}

// awaitHolds has the unit woken when a hold that has kept it out may no longer do so.
func (t *turn) awaitHolds() {
	holds := t.verdict.KeptOutBy
	if len(holds) == 0 {
		return
	}
	// Core's order changes with usage, and may put the unit ahead of a holder.
	t.until.Change = true
	// A hold that ends frees its nodes, which is all that a unit needs to hear of unless it waits for quota or for other nodes, or could borrow.
	if t.refusal != nil || t.plan.HeldAfar || !t.until.Room || !t.unit.LatestEnd(t.began).IsZero() {
		t.until.Holds = append(t.until.Holds, holds...)
	}
}

// fits looks for the unit's nodes. A gang for which the cluster lacks room shows that to autoscalers, and may try other members.
func (t *turn) fits() bool {
	if t.findsNodes() {
		return true
	}
	if t.unit.Gang != nil && t.refusal == nil && t.verdict.Diagnosis.Cause.Kind == cache.CauseCluster {
		t.cache.ShowShortfall(t.unit)
		if t.reforming = t.cache.PassOver(t.unit); t.reforming {
			t.until.By(t.began)
		}
	}
	return false
}

// findsNodes makes a plan. If that has no places, it makes sure that the verdict says why.
func (t *turn) findsNodes() bool {
	v, worthwhile := t.verdict, true
	if v.Searched && !t.Without.FreedNodes && t.unit.Gang == nil && !t.unit.HasTopology() {
		worthwhile, t.plan.KeptOutBy = t.planner.HasRoomOn(t.request, slices.Concat(t.freed.since(v.FreedSeen), t.reopened))
	}
	if worthwhile {
		if t.plan = t.planner.Plan(t.request); t.plan.Places != nil {
			return true
		}
	}
	if v.Diagnosis != nil && (len(t.plan.RefusedBy) > 0 || v.Diagnosis.Cause.Kind == "" || t.planner.Outdated(t.request)) {
		v.Diagnosis = nil
	}
	t.reword()
	t.keepOutBy(t.plan.KeptOutBy...)
	t.diagnose()
	t.startGangTimer()
	v.Searched, v.FreedSeen = v.Diagnosis.Cause.Kind != "" && !t.plan.HeldAfar, t.freed.count()
	t.until.Room = !v.Diagnosis.Never || (t.unit.Gang != nil && !t.unit.Gang.TimerStarted())
	if limited := t.plan.Limited; limited != nil {
		// A size that a limit rules out may be the only one that any node could take.
		refusal := t.refuses(limited)
		if t.until.Limits, v.Searched = append(t.until.Limits, refusal.Limits...), false; v.Diagnosis.Usable.Empty() || v.Diagnosis.Cause.Kind == "" || t.unit.Gang != nil {
			t.refusal = refusal
			t.limit(limited)
			return false
		}
	}
	if v.Diagnosis.Cause.Kind == "" {
		t.until.By(t.began.Add(retryAfter))
	}
	return false
}

// reword makes the diagnosis again, at its pace, if it names other holds than those that are in the unit's way.
func (t *turn) reword() {
	v := t.verdict
	if v.Diagnosis == nil {
		return
	}
	isNew := func(h *cache.Hold) bool {
		return !slices.ContainsFunc(v.KeptOutBy, func(known *cache.Hold) bool { return known.Unit == h.Unit })
	}
	isLifted := func(h *cache.Hold) bool { return !slices.Contains(v.KeptOutBy, h) }
	if v.RewordAt.IsZero() && (slices.ContainsFunc(t.plan.KeptOutBy, isNew) || slices.ContainsFunc(v.Diagnosis.HeldBy, isLifted)) {
		v.RewordAt = t.paces.rewording.reserve(t.began, v.Diagnosis.Cost)
	}
	if v.RewordAt.IsZero() || v.RewordAt.After(t.began) {
		t.until.By(v.RewordAt)
		return
	}
	v.Diagnosis = nil
	t.diagnose()
}

// retryAfter is for a unit that has found no plan, although a second look shows a node for it.
const retryAfter = 250 * time.Millisecond

func (t *turn) diagnose() {
	if t.verdict.Diagnosis == nil {
		t.verdict.Diagnosis, t.rediagnosed = t.planner.Diagnose(t.request, t.plan), true
		t.verdict.Refusals++
		t.verdict.RewordAt = time.Time{}
		t.keepOutBy(t.verdict.Diagnosis.HeldBy...)
	}
}

// startGangTimer starts a gang's timeout once any part of it could be placed.
func (t *turn) startGangTimer() {
	if g := t.unit.Gang; g != nil && !g.TimerStarted() && t.planner.AnyFits(t.request) {
		t.cache.StartTimer(g)
	}
}
