package preempt

import (
	"cmp"
	"maps"
	"slices"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/placement"
)

// option is the victims that would let a member onto one node.
type option struct {
	node    *cache.Node
	victims []*victim
	// avoided is how many of the first victims must go, from any node, for an anti-affinity.
	avoided int
	lacking lacks
	// adds is what they add to the harm of the selection.
	adds harm
	// filtered is set once the plugins agree, and current while nothing has been selected since it was worked out.
	filtered, current bool
}

// maxFirstNodes bounds the other nodes that are tried for a gang's first member.
const maxFirstNodes = 3

// maxAvoided bounds the pods that are evicted from one rack or zone for an anti-affinity.
const maxAvoided = 128

// clearNodes finds each member a node, and the victims there.
func (s *search) clearNodes() bool {
	count, lacking := len(s.selection.victims), s.lacking
	undo := func() {
		s.popTo(count)
		s.lacking, s.places = lacking, nil
	}
	if done := s.clearEach(nil, nil); done || len(s.places) == 0 {
		return done
	}
	// An earlier member may have taken the only node that a later one could have.
	tried := []*cache.Node{s.places[0].Node}
	undo()
	if plan := s.planWithAllVictimsGone(); plan != nil && s.clearEach(plan, nil) {
		return true
	}
	// Or its victims may have used up what a guarantee or a budget lets go.
	for len(tried) <= maxFirstNodes && s.met&(byGuarantee|byBudget) != 0 {
		undo()
		if done := s.clearEach(nil, tried); done || len(s.places) == 0 {
			return done
		}
		tried = append(tried, s.places[0].Node)
	}
	return false
}

func (s *search) planWithAllVictimsGone() []cache.Place {
	all := slices.Clone(s.selection.victims)
	for n := range s.Cache.Nodes() {
		for _, c := range s.rank(s.candidatesOn(n), nil, s.lacking) {
			all = append(all, c.victim)
		}
	}
	return s.Planner.Plan(s.request(all)).Places
}

// clearEach puts each member on its node in a plan or, if there is none, on the node
// whose victims add the least harm. The first member goes on none of the nodes in tried.
func (s *search) clearEach(plan []cache.Place, tried []*cache.Node) bool {
	t := s.Planner.NewTrial(s.request(s.selection.victims))
	defer t.Close()
	// An option is kept from one member to the next of the same kind, unless its node has changed.
	var options map[*cache.Node]*option
	var previous *cache.Member
	for i, member := range t.Members() {
		nodes := t.Nodes()
		if plan != nil {
			member, nodes = plan[i].Member, []*cache.Node{plan[i].Node}
		} else if i == 0 && tried != nil {
			nodes = slices.DeleteFunc(slices.Clone(nodes), func(n *cache.Node) bool { return slices.Contains(tried, n) })
		}
		m, size := t.Try(member), t.Sizes(member)[0]
		if !t.Continues(previous, member) {
			options = map[*cache.Node]*option{}
		}
		previous = member
		best := s.bestOption(t, m, size, nodes, options)
		if best == nil {
			return false
		}
		if s.lacking = best.lacking; !s.commit(best.victims) {
			return false
		}
		for _, p := range podsOf(best.victims) {
			s.forgetOptions(options, p)
		}
		if delete(options, best.node); best.avoided > 0 {
			clear(options) // They have freed a whole domain.
		}
		for _, o := range options {
			if o != nil {
				o.current, o.filtered = false, false
			}
		}
		t.Remove(podsOf(best.victims))
		if !m.Put(best.node, size, nil).IsSuccess() {
			return false
		}
		s.places = t.Places
	}
	return true
}

// forgetOptions drops those that a victim has made cheaper: on its node, and on those of its gang.
func (s *search) forgetOptions(options map[*cache.Node]*option, victim *cache.Pod) {
	delete(options, victim.Node)
	if victim.Group != nil {
		for _, p := range victim.Gang.Pods {
			delete(options, p.Node)
		}
	}
}

// bestOption counts first, and asks the plugins only about the node that is then the best.
func (s *search) bestOption(t *placement.Trial, m *placement.Try, size workload.Resources, nodes []*cache.Node, options map[*cache.Node]*option) *option {
	for {
		// Only a search that fails needs to know which protections are in its way on every node.
		best := s.bestByCount(t, m, size, nodes, options, !s.Planner.Without.BestFirst)
		if best == nil {
			best = s.bestByCount(t, m, size, nodes, options, false)
		}
		switch {
		case best == nil || best.filtered:
			return best
		case !best.current:
			options[best.node] = s.optionByCount(t, m, best.node, size)
		default:
			options[best.node] = s.filterOption(m, best, size)
		}
	}
}

// bestByCount returns the option that adds least harm, and the first node's among equals. It fills in those that it works out.
func (s *search) bestByCount(t *placement.Trial, m *placement.Try, size workload.Resources, nodes []*cache.Node, options map[*cache.Node]*option, prune bool) (best *option) {
	optionOn := func(n *cache.Node) *option {
		if _, known := options[n]; !known {
			if options[n] = nil; s.unit.Verdict.Diagnosis.Usable.Has(n) && size.FitsIn(n.Capacity) && m.CouldUse(n) {
				options[n] = s.optionByCount(t, m, n, size)
			}
		}
		return options[n]
	}
	// A node whose room is only held, or is about to be free, needs no victim.
	for n := range t.WithRoom(nodes, size) {
		if o := optionOn(n); o != nil && len(o.victims) == 0 {
			return o
		}
	}
	bestAt, resources := 0, slices.Sorted(maps.Keys(size))
	for i := range coarseToFine(len(nodes)) {
		if _, known := options[nodes[i]]; !known && prune && s.cannotBeat(t, nodes[i], size, resources, best) {
			continue
		}
		if o := optionOn(nodes[i]); o != nil && (best == nil || cmp.Or(s.harm().plus(o.adds).compare(s.harm().plus(best.adds)), i-bestAt) < 0) {
			best, bestAt = o, i
		}
	}
	return best
}

func (s *search) optionByCount(t *placement.Trial, m *placement.Try, n *cache.Node, size workload.Resources) *option {
	avoided := m.Avoided(n)
	// What the victims so far have freed here is something that the unit lacks too.
	need, l := t.Lacks(n, size), s.lacking.with(t.Lacks(n, size.Add(s.freedOn(n, size))), len(avoided) > 0)
	count := len(s.selection.victims)
	allowed := len(avoided) <= maxAvoided && !slices.ContainsFunc(avoided, func(p *cache.Pod) bool {
		v := s.victimOf(p)
		return v == nil || (!s.chosen[v] && !s.take(v, l))
	})
	first := slices.Clone(s.selection.victims[count:])
	for _, p := range podsOf(first) {
		if p.Node == n {
			need = need.Sub(p.Size).Max(nil)
		}
	}
	var more []*victim
	if allowed && len(need) > 0 {
		more, allowed = s.leastHarmful(s.candidatesOn(n), need, l)
	}
	if s.popTo(count); !allowed {
		return nil
	}
	return s.newOption(n, first, more, l)
}

// freedOn returns what the selected victims have on a node, of the resources that a size names.
func (s *search) freedOn(n *cache.Node, size workload.Resources) (freed workload.Resources) {
	for _, p := range n.Pods {
		if s.chosen[s.victims[p]] {
			freed = freed.Add(p.Size)
		}
	}
	maps.DeleteFunc(freed, func(name string, _ int64) bool { return size[name] <= 0 })
	return freed
}

// newOption returns nil if the victims would, with those selected so far, break a guarantee.
func (s *search) newOption(n *cache.Node, avoided, others []*victim, l lacks) *option {
	victims, count, before := slices.Concat(avoided, others), len(s.selection.victims), s.harm()
	defer s.popTo(count)
	adds := harm{priority: s.harms[0].priority}
	for _, v := range victims {
		s.push(v)
		adds = adds.plus(v.own)
	}
	if count > 0 && (l.other != s.lacking.other || len(l.resources) != len(s.lacking.resources)) && !s.keepsAllGuarantees(l) {
		return nil
	}
	adds.budgets, adds.gangs = s.harm().budgets-before.budgets, s.harm().gangs-before.gangs
	return &option{node: n, victims: victims, avoided: len(avoided), lacking: l, adds: adds, current: true}
}

func (s *search) candidatesOn(n *cache.Node) (candidates []candidate) {
	for _, p := range n.Pods {
		v := s.victimOf(p)
		if v == nil || s.chosen[v] {
			continue
		}
		if here := v.podsOn(n); here[0] == p {
			c := candidate{victim: v, frees: p.Size}
			for _, other := range here[1:] {
				c.frees = c.frees.Add(other.Size)
			}
			candidates = append(candidates, c)
		}
	}
	return candidates
}

// filterOption asks the plugins. If something other than room is in the way, it finds the pods that are.
func (s *search) filterOption(m *placement.Try, o *option, size workload.Resources) *option {
	n, avoided := o.node, o.victims[:o.avoided]
	passes := func(victims []*victim) *fwk.Status {
		gone := podsOf(avoided)
		for _, v := range victims {
			gone = append(gone, v.podsOn(n)...)
		}
		return m.Filter(n, size, gone)
	}
	status := passes(o.victims)
	if status.IsSuccess() {
		o.filtered = true
		return o
	}
	isNeeded := func(v *victim) bool { return slices.ContainsFunc(v.pods, m.Needs) }
	l := o.lacking
	switch {
	case slices.ContainsFunc(o.victims, isNeeded):
	case status.Code() != fwk.Unschedulable:
		return nil
	case status.Plugin() == names.DynamicResources:
		l = l.with(devicesIn(size), false) // A device is counted, but does not suit.
	default:
		l = l.with(nil, true) // It lacks what no guarantee names.
	}
	var victims []*victim
	for _, c := range s.rank(s.candidatesOn(n), nil, l) {
		if !isNeeded(c.victim) && !slices.Contains(avoided, c.victim) {
			victims = append(victims, c.victim)
		}
	}
	enough := func(victims []*victim) bool {
		return m.HasRoom(n, size, podsOf(slices.Concat(avoided, victims))) && passes(victims).IsSuccess()
	}
	if !enough(victims) {
		return nil
	}
	for i := len(victims) - 1; i >= 0; i-- {
		if fewer := slices.Delete(slices.Clone(victims), i, i+1); enough(fewer) {
			victims = fewer
		}
	}
	count := len(s.selection.victims)
	allowed := !slices.ContainsFunc(slices.Concat(avoided, victims), func(v *victim) bool { return !s.take(v, l) })
	if s.popTo(count); !allowed {
		return nil
	}
	if o = s.newOption(n, avoided, victims, l); o != nil {
		o.filtered = true
	}
	return o
}

func devicesIn(size workload.Resources) workload.Resources {
	devices := maps.Clone(size)
	maps.DeleteFunc(devices, func(name string, _ int64) bool { return !workload.IsDevice(name) })
	return devices
}
