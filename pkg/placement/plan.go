package placement

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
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
	how := byPolicy
	if request.Unit.DrawsOnReserve() {
		how = bestFit // What members leave of a placeholder's room is kept no longer, so they should break up few.
	}
	afresh := request
	afresh.Preferred = nil // Once those places have failed, they would overrule each strategy.
	return pl.placeAll(request.Unit, how,
		func(s strategy) *Trial { return pl.run(request, s) },
		func(s strategy) *Trial { return pl.run(afresh, s) })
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
		m.trial.noteRefusal(status)
		m.trial.noteHolds(n)
	}
	return status.IsSuccess()
}

func (t *Trial) noteRefusal(status *fwk.Status) {
	if t.RefusedBy == nil {
		t.RefusedBy = sets.New[string]()
	}
	t.RefusedBy.Insert(status.Plugin())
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
