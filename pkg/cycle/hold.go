package cycle

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/core"
)

const (
	// holdAfter is how long a unit waits before it holds room.
	holdAfter = 2 * time.Second
	// replanAfter is the least time between two searches for better nodes to hold.
	replanAfter = time.Second
	// lackingQuota puts any wait for quota behind any wait for nodes, so that passing from one to the other is a gain.
	lackingQuota = 1e9
	// minGain is the least change in what a hold lacks that is no rounding error.
	minGain = 1e-6
	// maxPatience keeps the doubling within what a Duration holds.
	maxPatience = 100 * 365 * 24 * time.Hour
)

// hold keeps room for a unit that would fit once running pods end, if it is the first of its queue that would.
func (t *turn) hold() {
	u := t.unit
	if u.Hold.Firm() {
		t.cache.Release(u)
	}
	if !t.mayHold() || (u.Hold == nil && t.isBehindHold()) {
		t.cache.Release(u)
		return
	}
	t.diagnose()
	if d := t.verdict.Diagnosis; d.Never || d.Cause.Kind == cache.CauseError || t.verdict.Hopeless || t.isStalled() {
		t.cache.Release(u)
		return
	}
	if t.planHold(); u.Hold != nil && !t.began.Before(t.givesWayAt(u.Hold)) {
		t.giveWay()
	}
	if u.Hold != nil {
		t.until.Change, t.until.Holds = true, append(t.until.Holds, u.Hold)
		t.until.By(t.givesWayAt(u.Hold))
	}
}

// mayHold rules out a unit that is new, that a user's limit or maxapplications keeps, or that no maximum would ever let in.
func (t *turn) mayHold() bool {
	if t.refusal != nil && ((t.refusal.Maximum == nil && t.isLimited()) || t.unit.Least.Above(t.queue.Max) != nil) {
		return false
	}
	if slices.ContainsFunc(t.cache.Holds(), t.owes) {
		return false // It and that holder would keep each other out.
	}
	if t.plan.HeldAfar {
		return false // It has room that it may not use. If it held that, it could keep the other holder out in turn.
	}
	if d := t.verdict.Diagnosis; d != nil && d.Never {
		return false
	}
	if ripe := t.unit.Since.Add(t.holdAfter); t.began.Before(ripe) && !t.unit.Urgent {
		t.until.By(ripe)
		return false
	}
	return true
}

// rivals returns the holds of the unit's queue that want what it wants.
func (t *turn) rivals() (rivals []*cache.Hold) {
	for _, h := range t.cache.Holds() {
		if h.Firm() || h.Unit == t.unit || t.core.QueueOf(h.Unit.App) != t.queue {
			continue
		}
		if t.refusal != nil || len(h.Places) == 0 || h.Usable.Overlaps(&t.verdict.Diagnosis.Usable) {
			rivals = append(rivals, h)
		}
	}
	return rivals
}

// yieldsTo reports whether a rival keeps its hold. A DaemonSet's pod is kept out by none, so order
// must decide too. Otherwise it and an earlier unit would take the hold from each other for ever.
func (t *turn) yieldsTo(rival *cache.Hold) bool {
	return t.keptOutBy(rival) || t.core.Before(rival.Unit, t.unit)
}

func (t *turn) isBehindHold() bool {
	rivals := t.rivals()
	at := slices.IndexFunc(rivals, t.yieldsTo)
	if at >= 0 {
		t.until.Holds = append(t.until.Holds, rivals[at])
	}
	return at >= 0
}

// isStalled reports whether the unit has given way to pods of which none has ended, and has no plan around them.
func (t *turn) isStalled() bool {
	v := t.verdict
	if slices.ContainsFunc(v.InTheWay, func(p *cache.Pod) bool { return p.Node == nil }) {
		v.InTheWay, v.Stalled = nil, false
	}
	t.until.Pods = v.InTheWay
	return v.Stalled
}

// planHold gives the unit a hold, or moves the one that it has if that is worth it.
func (t *turn) planHold() {
	u, old, limited := t.unit, t.unit.Hold, t.isLimited()
	outdated := old == nil || old.Version != u.Version || t.rediagnosed || limited != (len(old.Places) == 0)
	if !outdated && (limited || t.began.Before(old.ReplanAt)) {
		t.noteGain(old)
		return
	}
	start := t.Clock.Now()
	outdated = outdated || t.planner.HasNewObstacle(t.request, old)
	t.request.Obstacles = sets.New[string]()
	places, timed := t.placesToHold(outdated)
	replanAt := t.paces.replanning.reserve(t.began, t.Clock.Since(start)).Add(replanAfter)
	if places == nil {
		t.verdict.Hopeless, t.verdict.Stalled = len(t.verdict.InTheWay) == 0, len(t.verdict.InTheWay) > 0
		t.verdict.Obstacles = t.request.Obstacles.Delete("")
		t.cache.Release(u)
		return
	}
	h := &cache.Hold{Unit: u, Places: places, Usable: &t.verdict.Diagnosis.Usable, ReplanAt: replanAt, Deadline: t.began.Add(t.patience()), Lacking: 2 * lackingQuota}
	if limited {
		// Its queue's maximum would still refuse it, so a node would stand idle for nothing.
		h.Places, h.Total = nil, u.Least
	}
	if old != nil {
		h.Deadline, h.Lacking, h.WholeBy, old.ReplanAt = old.Deadline, old.Lacking, old.WholeBy, replanAt
		if old.Version == u.Version {
			h.Overtakers = old.Overtakers
		}
		if old.Version == u.Version && (samePlaces(old.Places, h.Places) || (!outdated && !timed && t.lacking(h) > t.lacking(old)-minGain)) {
			old.Usable = h.Usable
			t.noteGain(old)
			return
		}
	}
	if t.isBehindHold() {
		t.cache.Release(u)
		return
	}
	for _, rival := range t.rivals() {
		t.cache.Release(rival.Unit)
	}
	t.cache.SetHold(h)
	t.noteGain(h)
}

// awaitObstacles has the unit hear the hints of the plugins that rule out a hold. On a full node, the lack of room hides their refusal.
func (t *turn) awaitObstacles() {
	v := t.verdict
	if len(v.Obstacles) > 0 && v.Diagnosis != nil && !sets.New(v.Diagnosis.Plugins...).IsSuperset(v.Obstacles) {
		own := *v.Diagnosis // Equal units may share it.
		own.Plugins, v.Diagnosis = sets.List(v.Obstacles.Clone().Insert(own.Plugins...)), &own
	}
}

func samePlaces(a, b []cache.Place) bool {
	return slices.EqualFunc(a, b, func(a, b cache.Place) bool {
		return a.Member == b.Member && a.Node == b.Node && a.Size.Equal(b.Size) && slices.Equal(a.Avoided, b.Avoided)
	})
}

func (t *turn) patience() time.Duration {
	patience := t.Config.HoldTimeout
	for range t.verdict.GaveWay {
		patience += min(patience, maxPatience-patience)
	}
	return patience
}

// lacking measures what a hold still waits for. Borrowers come and go without a loss or a gain.
func (t *turn) lacking(h *cache.Hold) float64 {
	if len(h.Places) > 0 {
		request := t.request
		request.Gone = t.borrowers()
		return t.planner.Lacking(request, h.Places)
	}
	lacking := float64(lackingQuota)
	for q := range t.queue.Path() {
		borrowed := t.borrowedUnder(q)
		for name, room := range q.Headroom() {
			if needed, room := h.Total[name], room+borrowed[name]; needed > max(room, 0) {
				lacking += float64(needed-room) / float64(needed)
			}
		}
	}
	return lacking
}

func (t *turn) noteGain(h *cache.Hold) {
	t.retime(h)
	if lacking := t.lacking(h); lacking < h.Lacking-minGain {
		h.Lacking, h.Deadline = lacking, t.began.Add(t.patience())
	}
}

// giveWay ends a hold that has gained nothing for too long, and plans around the pods in its way.
func (t *turn) giveWay() {
	u, v, h := t.unit, t.verdict, t.unit.Hold
	pods := t.planner.InTheWay(h)
	if len(h.Places) == 0 {
		pods = t.podsUnder(t.refusal.Maximum)
	}
	waited := t.patience()
	v.InTheWay = append(slices.DeleteFunc(v.InTheWay, func(p *cache.Pod) bool { return slices.Contains(pods, p) }), pods...)
	v.GaveWay++
	t.cache.Release(u)
	if first := u.Pods(); len(first) > 0 {
		t.cache.Warn(first[0], "HoldGaveWay", fmt.Sprintf("The room that was held for %s is given up after %s without a gain. In its way: %s", u, waited, cache.NamePods(pods)))
	}
	if v.Stalled, t.until.Pods = len(h.Places) == 0 && len(pods) > 0, v.InTheWay; !v.Stalled {
		t.planHold()
	}
}

// podsUnder returns the pods that have what the unit lacks of a queue's maximum, oldest first.
func (t *turn) podsUnder(q *core.Queue) (pods []*cache.Pod) {
	lacking := t.unit.Least.Above(q.Headroom())
	for n := range t.cache.Nodes() {
		for _, p := range n.Pods {
			if p.App != nil && q.Contains(t.core.QueueOf(p.App)) && slices.ContainsFunc(lacking, func(name string) bool { return p.Size[name] > 0 }) {
				pods = append(pods, p)
			}
		}
	}
	slices.SortFunc(pods, cache.ByAge)
	return pods
}

// reviewHoldsBeside has those who wait for a pod's node to drain plan again, if that pod will never end.
func (c *Cycle) reviewHoldsBeside(p *cache.Pod) {
	if len(c.cache.Holds()) == 0 || !p.Permanent() {
		return
	}
	// A unit that holds only quota may never fit now. A DaemonSet brings a pod for every node, so the unit rests between searches.
	for _, h := range c.cache.Holds() {
		if !h.Firm() && len(h.Places) == 0 && h.Usable.Has(p.Node) {
			c.waiting.Reconsider(h.Unit)
		}
	}
	for _, held := range p.Node.Held {
		if u := held.Hold.Unit; !held.Hold.Firm() {
			u.Verdict.Outdate()
			c.waiting.Wake(u)
		}
	}
}

// reviewHoldsUnderMaxima wakes the holders of nodes whose quota a unit has just taken.
func (t *turn) reviewHoldsUnderMaxima() {
	if t.queue.Max == nil {
		return
	}
	for _, h := range t.cache.Holds() {
		if h.Firm() || len(h.Places) == 0 {
			continue
		}
		for q := range t.core.QueueOf(h.Unit.App).Path() {
			if q.Contains(t.queue) && h.Total.Above(q.Headroom()) != nil {
				t.waiting.Wake(h.Unit)
			}
		}
	}
}
