package placement

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// maxDomains bounds the topology domains that are tried for members that must share one.
const maxDomains = 64

// maxReorders bounds how often a member that has found no volume or device is tried first.
const maxReorders = 4

// strategy is one way to go through a unit's members and the nodes.
type strategy struct {
	members []*cache.Member
	packing packing
	banned  sets.Set[*cache.Node]
}

// packing is how a member picks among the nodes that fit.
type packing int

const (
	// byPolicy goes by preferences, and then by core's order of nodes.
	byPolicy packing = iota
	// bestFit takes the node that it leaves with least room, and firstFit the first by name.
	bestFit
	firstFit
	// inScope takes the first of the member's scope.
	inScope
)

// Plan finds a node for each of a unit's members.
func (pl *Planner) Plan(request Request) *Plan {
	u := request.Unit
	if len(u.Members) > 1 && !u.TakesSlots() {
		if t := pl.newTrial(request); t.roomFor() < len(u.Members) {
			return &t.Plan
		}
	}
	if pl.extentsOf(u) == nil || u.TakesSlots() {
		return pl.planByNode(request)
	}
	byDomain := pl.planInDomains(request)
	if byDomain.Places != nil {
		return &byDomain.Plan
	}
	// Members of several sizes may fit a domain in another order.
	failed := &byDomain.Plan
	for _, request.Domain = range pl.domainsWithRoom(request) {
		plan := pl.planByNode(request)
		if plan.Places != nil {
			return plan
		}
		plan.KeptOutBy, plan.RefusedBy = append(plan.KeptOutBy, failed.KeptOutBy...), plan.RefusedBy.Union(failed.RefusedBy)
		plan.HeldAfar, failed = plan.HeldAfar || failed.HeldAfar, plan
	}
	return failed
}

func (pl *Planner) planByNode(request Request) *Plan {
	u := request.Unit
	largest := pl.inOrder(u)
	how := byPolicy
	if u.DrawsOnReserve() {
		how = bestFit // What members leave of a placeholder's room is kept no longer, so they should break up few.
	}
	first := pl.run(request, strategy{members: largest, packing: how})
	if len(first.Places) == len(u.Members) {
		return &first.Plan
	}
	if len(first.Places) > 0 {
		if t := pl.retry(request, largest, first); len(t.Places) == len(u.Members) {
			return &t.Plan
		}
	}
	first.Places = nil
	return &first.Plan
}

// retry is for a gang in which earlier members may have taken what a later one needed. It returns its last Trial.
func (pl *Planner) retry(request Request, largest []*cache.Member, first *Trial) *Trial {
	request.Preferred = nil // Those places have just failed, and would overrule each strategy.
	t := first
	if len(kinds(largest)) > 1 {
		stuckFirst := neededFirst(kindFirst(largest, largest[len(first.Places)]))
		oldestFirst := sortMembers(request.Unit.Members, func(_, _ *cache.Member) int { return 0 })
		for _, s := range []strategy{{largest, bestFit, nil}, {largest, firstFit, nil}, {stuckFirst, bestFit, nil}, {oldestFirst, bestFit, nil}} {
			if t = pl.run(request, s); len(t.Places) == len(largest) {
				return t
			}
		}
	}
	// Members of one size may differ in their claims, so that the one that is stuck has lost the only volume or device that suits it.
	for order, last, tried := largest, first, 0; tried < maxReorders && len(last.Places) > 0 && last.RefusedBy.HasAny(names.VolumeBinding, names.DynamicResources); tried++ {
		stuck := order[len(last.Places)]
		order = neededFirst(inFront(order, func(m *cache.Member) bool { return m == stuck }))
		if last = pl.run(request, strategy{members: order}); len(last.Places) == len(order) {
			return last
		}
	}
	pl.inOtherDomains(largest, first.Places, func(banned sets.Set[*cache.Node]) []cache.Place {
		t = pl.run(request, strategy{largest, byPolicy, banned})
		return t.Places
	})
	return t
}

// run places members until one finds no node.
func (pl *Planner) run(request Request, s strategy) *Trial {
	t := pl.newTrial(request)
	defer t.Close()
	t.banned = s.banned
	preferred := map[*cache.Pod][]*cache.Node{}
	for _, place := range request.Preferred {
		preferred[place.Member.Pod] = append(preferred[place.Member.Pod], place.Node)
	}
	slots := maps.Clone(request.Unit.Slots)
	for _, member := range s.members {
		m := t.Try(member)
		var offers []offer
		if nodes := preferred[member.Pod]; len(nodes) > 0 {
			offers, preferred[member.Pod] = []offer{{node: nodes[0]}}, nodes[1:]
		}
		if last := len(t.Places) - 1; last >= 0 && (member.IsReserve() || request.Unit.DrawsOnReserve()) {
			// The pods to come may be larger than one placeholder, and need several on one node, or smaller and share one.
			offers = append([]offer{{node: t.Places[last].Node}}, offers...)
		}
		if !m.place(offers, slots, s.packing) {
			break
		}
		if len(s.members) == 1 && !t.whatIf {
			t.passed = m.plugins
		}
	}
	return t
}

// offer is a node that a member has a claim to, through a hold or a placeholder.
type offer struct {
	node *cache.Node
	slot *cache.Pod
}

// place puts a member on a node, at the first of its sizes that has one.
func (m *Try) place(offers []offer, slots map[*cache.Group][]*cache.Pod, how packing) bool {
	t := m.trial
	var anySlot *cache.Pod
	if m.TakesSlot {
		anySlot = slots[m.Group][0]
		for _, slot := range slots[m.Group] {
			offers = append(offers, offer{slot.Node, slot})
		}
	}
	// The limits have room for the unit's least total, but an earlier member may have taken a size beyond that.
	t.sizesVary = t.sizesVary || len(m.Sizes) > 1
	for _, size := range t.Sizes(m.Member) {
		if total := t.total.Add(size); t.sizesVary && t.Allows != nil && !t.Allows(total) {
			t.Limited = total
			continue
		}
		o, found := m.accept(offers, size, true)
		if !found {
			o.node = m.choose(size, how)
			// A node on which the pod has failed is no better than its own room, on which it has too.
			if own, fits := m.accept(offers, size, false); fits && (o.node == nil || m.failureRank(o.node) >= m.failureRank(own.node)) {
				o = own
			}
		}
		if o.node == nil {
			continue
		}
		if o.slot == nil {
			o.slot = anySlot
		}
		if o.slot != nil {
			slots[m.Group] = slices.DeleteFunc(slices.Clone(slots[m.Group]), func(slot *cache.Pod) bool { return slot == o.slot })
		}
		return m.Put(o.node, size, o.slot).IsSuccess()
	}
	return false
}

// accept returns the first offer that fits, among those on nodes without failures or among the others.
func (m *Try) accept(offers []offer, size workload.Resources, unblemished bool) (offer, bool) {
	for _, o := range offers {
		var gone []*cache.Pod
		needed := size
		if o.slot != nil {
			gone, needed = []*cache.Pod{o.slot}, size.Sub(o.slot.Size)
		}
		if (m.failureRank(o.node) == 0) == unblemished && m.CouldUse(o.node) && m.trial.hasRoom(o.node, amounts(needed)) && m.passes(o.node, size, gone) {
			return o, true
		}
	}
	return offer{}, false
}

// passes is Filter, with a note of who has refused.
func (m *Try) passes(n *cache.Node, size workload.Resources, gone []*cache.Pod) bool {
	status := m.Filter(n, size, gone)
	if !status.IsSuccess() {
		if m.trial.RefusedBy == nil {
			m.trial.RefusedBy = sets.New[string]()
		}
		m.trial.RefusedBy.Insert(status.Plugin())
		m.trial.noteHolds(n)
	}
	return status.IsSuccess()
}

// HasRoomOn reports whether one of some nodes is worth a search: it has room for a pod that goes alone.
func (pl *Planner) HasRoomOn(request Request, nodes []*cache.Node) (worthwhile bool, keptOutBy []*cache.Hold) {
	t, usable := pl.newTrial(request), &request.Unit.Verdict.Diagnosis.Usable
	least := amounts(request.Unit.Least)
	return slices.ContainsFunc(nodes, func(n *cache.Node) bool { return usable.Has(n) && t.hasRoom(n, least) }), t.Plan.KeptOutBy
}

// HasRoomBesideFirmHolds reports whether a node has room for a pod that goes alone, which no other unit has won.
func (pl *Planner) HasRoomBesideFirmHolds(u *cache.Unit, n *cache.Node) bool {
	t := &Trial{planner: pl, Request: Request{Unit: u, KeptOutBy: func(h *cache.Hold) bool { return h.Firm() && h.Unit != u }}}
	return t.Lacks(n, u.Least) == nil
}

// AnyFits reports whether some member of a gang could be placed now, if it went alone.
func (pl *Planner) AnyFits(request Request) bool {
	t := pl.newTrial(request)
	defer t.Close()
	return slices.ContainsFunc(kinds(request.Unit.Members), func(k kind) bool {
		m := t.Try(k.Member)
		return slices.ContainsFunc(m.Sizes, func(size workload.Resources) bool { return t.Allows(size) && m.choose(size, firstFit) != nil })
	})
}
