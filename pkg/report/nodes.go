package report

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/api"
	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/placement"
)

// This file holds a unit against the nodes by sizes, selectors and taints alone, and runs no plugin.

func (r *Reporter) nodes() []*cache.Node { return slices.Collect(r.cycle.Cache().Nodes()) }

func selects(m *cache.Member, node *v1.Node) bool {
	return placement.CouldUse(&cache.Unit{Members: []*cache.Member{m}}, node)
}

// misfit returns a member that no node would take even if it were empty, or nil. It tries one member of each size.
func (r *Reporter) misfit(u *cache.Unit) *cache.Member {
	var tried []workload.Resources
	nodes := r.nodes()
	for _, m := range u.Members {
		size := m.Least()
		if slices.ContainsFunc(tried, size.Equal) {
			continue
		}
		if !slices.ContainsFunc(nodes, func(n *cache.Node) bool { return size.FitsIn(n.Capacity) && selects(m, n.Object) }) {
			return m
		}
		tried = append(tried, size)
	}
	return nil
}

// outgrowsNodes reports whether a unit would find no room under any limit. A unit that a limit refuses has no diagnosis to say so.
func (r *Reporter) outgrowsNodes(u *cache.Unit) bool {
	var needed, capacity workload.Resources
	for _, m := range u.Members {
		needed = needed.Add(m.Least())
	}
	for n := range r.cycle.Cache().Nodes() {
		capacity = capacity.Add(n.Capacity)
	}
	return !needed.FitsIn(capacity) || r.misfit(u) != nil
}

// unplaced returns a member that has found no node.
func (r *Reporter) unplaced(u *cache.Unit) *cache.Member {
	at := 0
	if d := u.Why().Diagnosis; d != nil {
		at = max(0, slices.IndexFunc(u.Members, func(m *cache.Member) bool { _, unplaced := d.Unplaced[m.Pod]; return unplaced }))
	}
	return cmp.Or(r.misfit(u), u.Members[at])
}

// unoffered returns the resources that a member asks for and no node has, as people spell them.
func (r *Reporter) unoffered(m *cache.Member) (names []string) {
	size, nodes := m.Least(), r.nodes()
	for _, name := range slices.Sorted(maps.Keys(size)) {
		if size[name] > 0 && !slices.ContainsFunc(nodes, func(n *cache.Node) bool { return n.Capacity[name] > 0 }) {
			for spelled := range only([]string{name}, size).List() {
				names = append(names, api.ShortName(string(spelled)))
			}
		}
	}
	return names
}

// cordoned returns the nodes that would take a member but for their cordon: now or, if it can never fit, once they are empty.
func (r *Reporter) cordoned(m *cache.Member, never bool) (names []string) {
	size := m.Least()
	for n := range r.cycle.Cache().Nodes() {
		if !n.Object.Spec.Unschedulable || !size.FitsIn(n.Capacity) || (!never && !size.FitsIn(n.Free)) || selects(m, n.Object) {
			continue
		}
		open := *n.Object
		open.Spec.Unschedulable = false
		open.Spec.Taints = slices.DeleteFunc(slices.Clone(open.Spec.Taints), func(t v1.Taint) bool { return t.Key == v1.TaintNodeUnschedulable })
		if selects(m, &open) {
			names = append(names, n.Name)
		}
	}
	slices.Sort(names)
	return names
}

// shortfalls returns what the nodes that a unit selects lack for a member that has found none. If
// it can never fit, that is what they would lack even if they were empty.
func (r *Reporter) shortfalls(u *cache.Unit, never bool) api.Some[api.Shortfall] {
	type shortfall struct {
		node     string
		lacks    workload.Resources
		distance float64
	}
	m := r.unplaced(u)
	if never && len(r.unoffered(m)) > 0 {
		return api.Some[api.Shortfall]{} // No node is nearer than another.
	}
	size := m.Least()
	var all []shortfall
	for n := range r.cycle.Cache().Nodes() {
		room, usable := n.Capacity, never && selects(m, n.Object)
		if !never {
			room, usable = n.Free, u.Why().Diagnosis.Usable.Has(n)
		}
		if !usable || size.FitsIn(room) {
			continue
		}
		s := shortfall{node: n.Name, lacks: workload.Resources{}}
		for name, needed := range size {
			if short := needed - max(0, room[name]); short > 0 {
				s.lacks[name], s.distance = short, s.distance+float64(short)/float64(needed)
			}
		}
		all = append(all, s)
	}
	slices.SortFunc(all, func(a, b shortfall) int {
		return cmp.Or(cmp.Compare(a.distance, b.distance), cmp.Compare(a.node, b.node))
	})
	return some(all, func(s shortfall) api.Shortfall { return api.Shortfall{Node: s.node, Lacks: s.lacks.List()} })
}
