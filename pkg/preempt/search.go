package preempt

import (
	"slices"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/core"
	"github.com/bridle-scheduler/bridle/pkg/placement"
)

// maxReplans bounds the members that are placed again to see whether victims can be spared.
// Beyond it, a victim is spared only if the members fit where they are.
const maxReplans = 4096

// search is one attempt to find the victims of a unit, under one rule.
type search struct {
	*Preemptor
	// unit is nil under the rule Quota, for which queue is the one that is above its maximum.
	unit        *cache.Unit
	queue       *core.Queue
	rule        Rule
	alternative int
	owed        entitlement
	// domain is nil unless the unit needs one, and all its members' victims are sought there.
	domain *placement.Domain
	// lifted are the protections that it ignores, and met those that have stood in its way.
	lifted, met   protection
	strictBudgets bool
	// displaced is set once it has spared a pod that had preempted the unit's application.
	displaced bool

	ending  []*cache.Pod
	usages  map[*core.Queue]workload.Resources
	victims map[*cache.Pod]*victim
	budgets *budgetCounter
	spareIn map[queueResource]int64

	selection
	lacking lacks
	places  []cache.Place
}

func (pr *Preemptor) newSearch(u *cache.Unit, rule Rule, alternative int, lifted protection) *search {
	s := &search{
		Preemptor: pr, unit: u, rule: rule, alternative: alternative, lifted: lifted, strictBudgets: pr.Config().RespectDisruptionBudgets,
		ending: pr.Cache.Ending(), usages: map[*core.Queue]workload.Resources{}, victims: map[*cache.Pod]*victim{},
		budgets: pr.Budgets.count(pr.Cache), spareIn: map[queueResource]int64{}, selection: newSelection(),
	}
	if u != nil {
		s.queue, s.owed = pr.Core.QueueOf(u.App), pr.entitlement(u, s.total())
	}
	return s
}

// total returns the unit's size under the search's alternative.
func (s *search) total() workload.Resources { return totalOf(s.unit, s.alternative) }

func totalOf(u *cache.Unit, alternative int) (total workload.Resources) {
	for _, m := range u.Members {
		total = total.Add(m.Sizes[min(alternative, len(m.Sizes))-1])
	}
	return total
}

// request is the view in which some victims, and the pods that are ending anyway, have gone.
// A hold that only waits for pods to end stops no preemption.
func (s *search) request(victims []*victim) placement.Request {
	return placement.Request{
		Unit: s.unit, Alternative: s.alternative, Preferred: s.places, Domain: s.domain,
		KeptOutBy: func(h *cache.Hold) bool { return h.Firm() && h.Unit != s.unit },
		Gone:      append(append([]*cache.Pod{}, s.ending...), podsOf(victims)...),
	}
}

// run returns nil unless there is a plan for the whole unit. Of several domains it clears the one with the least harm.
func (s *search) run() (best *Preemption) {
	if s.rule == Guarantee && len(s.owed.levels) == 0 {
		return nil
	}
	var least harm
	consider := func(found *Preemption) {
		if found != nil && (best == nil || s.harm().compare(least) < 0) {
			best, least = found, s.harm()
		}
	}
	for _, s.domain = range s.Planner.Domains(s.request(nil)) {
		consider(s.choose(s.clearNodes, s.clearMaxima))
		if !s.withinMaxima(nil) {
			// The victims that a maximum needs may free a node too, and spare those that would have.
			consider(s.choose(s.clearMaxima, s.clearNodes))
		}
	}
	return best
}

// choose starts afresh, takes two steps that each add victims, and leaves only those selected that are needed.
func (s *search) choose(first, second func() bool) *Preemption {
	s.selection, s.lacking, s.places = newSelection(), lacks{}, nil
	if !first() || !second() || !s.suffice(s.selection.victims) {
		return nil
	}
	victims := s.spare(slices.Clone(s.selection.victims))
	s.popTo(0)
	for _, v := range victims {
		s.push(v)
	}
	found := &Preemption{Rule: s.rule, Places: s.places, Victims: podsOf(victims)}
	if s.rule == WithinQueue && len(victims) > 0 && !slices.ContainsFunc(victims, func(v *victim) bool { return v.queue == s.queue }) {
		found.Rule = Guarantee
	}
	found.Awaited = slices.Concat(found.Victims, s.awaitedAnyway())
	return found
}

// suffice reports whether the unit starts if some victims go, and keeps its places if so.
func (s *search) suffice(victims []*victim) bool {
	if !s.withinMaxima(victims) {
		return false
	}
	places := s.Planner.Plan(s.request(victims)).Places
	if places != nil {
		s.places = places
	}
	return places != nil
}

func (s *search) withinMaxima(victims []*victim) bool {
	for q := range s.queue.Path() {
		if s.excess(q, victims) != nil {
			return false
		}
	}
	return true
}

// spare puts back each victim that the others have made needless, the most harmful first. The guarantees are
// not checked again, even if the unit now lacks more: that could only evict the same pods and others with them.
func (s *search) spare(victims []*victim) []*victim {
	slices.SortStableFunc(victims, func(a, b *victim) int { return b.own.compare(a.own) })
	replan := len(victims)*len(s.unit.Members) <= maxReplans
	for i := 0; i < len(victims); {
		fewer := slices.Delete(slices.Clone(victims), i, i+1)
		if (replan || s.leavesRoom(victims[i], fewer)) && s.suffice(fewer) {
			victims = fewer
		} else {
			i++
		}
	}
	return victims
}

// leavesRoom reports whether, by count, the members fit their present places if a victim stays.
func (s *search) leavesRoom(v *victim, others []*victim) bool {
	return !slices.ContainsFunc(v.pods, func(p *cache.Pod) bool {
		room := p.Node.Free
		for _, other := range others {
			for _, gone := range other.pods {
				if gone.Node == p.Node {
					room = room.Add(gone.Size)
				}
			}
		}
		var needed workload.Resources
		for _, place := range s.places {
			if place.Node == p.Node {
				needed = needed.Add(place.Size)
			}
		}
		return !needed.FitsIn(room)
	})
}

// awaitedAnyway returns the ending pods that the plan may count on.
func (s *search) awaitedAnyway() []*cache.Pod {
	return slices.DeleteFunc(slices.Clone(s.ending), func(p *cache.Pod) bool {
		if slices.ContainsFunc(s.places, func(place cache.Place) bool { return place.Node == p.Node || s.Planner.RulesOut(p, place) }) {
			return false
		}
		for q := range s.queue.Path() {
			if p.App != nil && q.Contains(s.Core.QueueOf(p.App)) && s.total().Above(q.Headroom()) != nil {
				return false
			}
		}
		return true
	})
}

// clearMaxima adds victims until the unit fits under the maximum of each of its queues.
func (s *search) clearMaxima() bool {
	for q := range s.queue.Path() {
		excess := s.excess(q, s.selection.victims)
		if excess == nil {
			continue
		}
		if s.rule == DaemonSet {
			return false
		}
		s.lacking = s.lacking.with(excess, false)
		victims, ok := s.leastHarmful(s.candidatesUnder(q), excess, s.lacking)
		if !ok || !s.commit(victims) {
			return false
		}
	}
	return true
}

// excess returns by how much the unit would pass a queue's maximum if some victims went.
func (s *search) excess(q *core.Queue, victims []*victim) (excess workload.Resources) {
	if q.Max == nil {
		return nil
	}
	total := s.total()
	used := s.demand(q, s.unit).Add(total)
	for _, v := range victims {
		if q.Contains(v.queue) {
			used = used.Sub(v.size)
		}
	}
	for _, name := range used.Above(q.Max) {
		if total[name] > 0 {
			excess = excess.Add(workload.Resources{name: used[name] - q.Max[name]})
		}
	}
	return excess
}

func (s *search) candidatesUnder(q *core.Queue) (candidates []candidate) {
	for n := range s.Cache.Nodes() {
		for _, p := range n.Pods {
			if p.App == nil || !q.Contains(s.Core.QueueOf(p.App)) {
				continue
			}
			if v := s.victimOf(p); v != nil && v.pods[0] == p && !s.chosen[v] {
				candidates = append(candidates, candidate{victim: v, frees: v.size})
			}
		}
	}
	return candidates
}

// commit selects victims for good. What the unit lacks may have grown since
// the earlier ones were chosen, so their queues' guarantees are checked again.
func (s *search) commit(victims []*victim) bool {
	for _, v := range victims {
		s.push(v)
	}
	return s.keepsAllGuarantees(s.lacking)
}

func (s *search) keepsAllGuarantees(l lacks) bool {
	all, seen := s.selection.victims, map[*core.Queue]bool{}
	for i, v := range slices.Backward(all) {
		if seen[v.queue] {
			continue
		}
		if seen[v.queue] = true; !s.keepsGuarantees(append(slices.Delete(slices.Clone(all), i, i+1), v), l) {
			return false
		}
	}
	return true
}
