package placement

import (
	"cmp"
	"maps"
	"slices"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// extent is some members of a unit that want to share a domain.
type extent struct {
	// levels are all that there are, the widest first. The others are among them, or nil.
	levels              []*level
	required, preferred *level
	members             []*cache.Member
	// placed are the nodes of its pods that have one, and anchor is their domain of the required level.
	placed []*cache.Node
	anchor *Domain
	spare  int
	// sliceSize members each need a domain of sliceLevel.
	sliceLevel *level
	sliceSize  int
}

// extents are those of one unit.
type extents struct {
	unit *cache.Unit
	all  []*extent
	// of has those of each member, the outermost first.
	of map[*cache.Member][]*extent
	// order has the members of each extent together, the largest first and then by rank.
	order []*cache.Member
}

// extentsOf returns nil for a unit that may go anywhere.
func (pl *Planner) extentsOf(u *cache.Unit) *extents {
	if !u.HasTopology() {
		return nil
	}
	if pl.extents == nil || pl.extents.unit != u {
		pl.extents = pl.newExtents(u)
	}
	if len(pl.extents.all) == 0 {
		return nil
	}
	return pl.extents
}

func (pl *Planner) newExtents(u *cache.Unit) *extents {
	x := &extents{unit: u, of: map[*cache.Member][]*extent{}}
	ranks := map[*cache.Pod]workload.Rank{}
	for _, m := range u.Members {
		ranks[m.Pod] = workload.RankOf(m.Object)
	}
	byRank := func(a, b *cache.Member) int {
		one, other := ranks[a.Pod], ranks[b.Pod]
		return cmp.Or(cmp.Compare(one.Job, other.Job), cmp.Compare(uint(one.Pod), uint(other.Pod))) // No rank is the highest.
	}
	for _, l := range u.Localities() {
		slices.SortStableFunc(l.Members, byRank)
		e := x.add(pl, pl.hierarchy(l.PodTopology), l.Topology, l.Members, l.Placed)
		if e.anchor == nil && e.required != nil {
			e.anchor = e.required.of[l.Won]
		}
		if e.spare = l.Spare; l.SliceSize > 0 {
			e.sliceLevel, e.sliceSize = pl.level(l.Slices.Required), l.SliceSize
			for _, s := range slice(l, pl.level(cmp.Or(l.Slices.Required, l.Slices.Preferred))) {
				x.add(pl, e.levels, l.Slices, s.Members, s.Placed)
			}
		}
		for _, inner := range l.Inner {
			if l.SliceSize = inner.Size; inner.Size > 0 {
				within := workload.Topology{Required: workload.Level{Label: inner.Label}}
				for _, s := range slice(l, pl.level(within.Required)) {
					x.add(pl, e.levels, within, s.Members, s.Placed)
				}
			}
		}
	}
	index := map[*extent]int{}
	for i, e := range x.all {
		index[e] = i
	}
	x.order = sortMembers(u.Members, func(a, b *cache.Member) int {
		one, other := x.of[a], x.of[b]
		for i := range min(len(one), len(other)) {
			if one[i] != other[i] {
				return index[one[i]] - index[other[i]]
			}
		}
		return cmp.Or(len(other)-len(one), workload.CompareSizes(b.Sizes[0], a.Sizes[0]), byRank(a, b))
	})
	x.order = neededFirst(x.order)
	return x
}

func (x *extents) add(pl *Planner, levels []*level, topology workload.Topology, members []*cache.Member, placed []*cache.Pod) *extent {
	e := &extent{levels: levels, required: pl.level(topology.Required), preferred: pl.level(topology.Preferred), members: members}
	votes := map[*Domain]int{}
	for _, p := range placed {
		e.placed = append(e.placed, p.Node)
		if e.required == nil {
			continue
		}
		if d := e.required.of[p.Node]; d != nil {
			if votes[d]++; votes[d] > votes[e.anchor] {
				e.anchor = d
			}
		}
	}
	x.all = append(x.all, e)
	for _, m := range members {
		x.of[m] = append(x.of[m], e)
	}
	return e
}

// slice divides a locality by rank. Pods that have none first fill the slices that lack a pod, by where those are.
func slice(l cache.Locality, by *level) []cache.Locality {
	placed := slices.DeleteFunc(slices.Clone(l.Placed), func(p *cache.Pod) bool { return p.Placeholder })
	all, perJob := slices.Clone(placed), 0
	for _, m := range l.Members {
		all = append(all, m.Pod)
	}
	ranked := true
	for _, p := range all {
		rank := workload.RankOf(p.Object)
		ranked, perJob = ranked && (rank.Pod >= 0 || p.Placeholder), max(perJob, rank.Pod+1)
	}
	parts := map[int]*cache.Locality{}
	part := func(index int) *cache.Locality {
		if parts[index] == nil {
			parts[index] = &cache.Locality{}
		}
		return parts[index]
	}
	isFull := func(s *cache.Locality) bool { return len(s.Placed)+len(s.Members) >= l.SliceSize }
	indexOf := func(p *cache.Pod) int {
		rank := workload.RankOf(p.Object)
		return (rank.Job*perJob + rank.Pod) / l.SliceSize
	}
	open := map[*Domain]*cache.Locality{}
	for _, p := range placed {
		s := open[by.of[p.Node]]
		if ranked {
			s = part(indexOf(p))
		} else if s == nil || isFull(s) {
			s = part(len(parts))
		}
		s.Placed, open[by.of[p.Node]] = append(s.Placed, p), s
	}
	var unranked []*cache.Member
	for _, m := range l.Members {
		if ranked && !m.Placeholder {
			s := part(indexOf(m.Pod))
			s.Members = append(s.Members, m)
		} else {
			unranked = append(unranked, m)
		}
	}
	next := 0
	for _, m := range unranked {
		for isFull(part(next)) {
			next++
		}
		part(next).Members = append(part(next).Members, m)
	}
	var sliced []cache.Locality
	for _, index := range slices.Sorted(maps.Keys(parts)) {
		if len(parts[index].Members) > 0 {
			sliced = append(sliced, *parts[index])
		}
	}
	// A slice that has its domain already goes first, or one that could go anywhere might take that room.
	slices.SortStableFunc(sliced, func(a, b cache.Locality) int { return min(1, len(b.Placed)) - min(1, len(a.Placed)) })
	return sliced
}

// main returns the extent whose domain is searched for one by one: it has most of the members, needs a domain and has none yet.
func (x *extents) main() *extent {
	if x == nil {
		return nil
	}
	at := slices.IndexFunc(x.all, func(e *extent) bool { return e.required != nil && 2*len(e.members) > len(x.order) })
	if at < 0 || x.all[at].anchor != nil {
		return nil
	}
	return x.all[at]
}

// Members returns the unit's in the order in which to place them.
func (t *Trial) Members() []*cache.Member { return t.planner.inOrder(t.Unit) }

func (pl *Planner) inOrder(u *cache.Unit) []*cache.Member {
	if x := pl.extentsOf(u); x != nil {
		return x.order
	}
	return neededFirst(largestFirst(u))
}

// Continues reports whether the nodes that were worked out for the previous member, which may be nil, suit the next one too.
func (t *Trial) Continues(previous, next *cache.Member) bool {
	return previous != nil && !t.justFixed && (kind{Member: previous}).has(next) &&
		(t.extents == nil || slices.Equal(t.extents.of[previous], t.extents.of[next]))
}

// domainOf returns the domain to which an extent is held, or nil while that is open.
func (t *Trial) domainOf(e *extent) *Domain {
	if t.Domain != nil && e == t.main {
		return t.Domain
	}
	return cmp.Or(e.anchor, t.fixed[e])
}

// outsideOf returns the level of a domain that the member must be in, if a node is outside that.
func (m *Try) outsideOf(n *cache.Node) *level {
	t := m.trial
	if t.extents == nil {
		return nil
	}
	for depth, e := range t.extents.of[m.Member] {
		if e.required == nil {
			continue
		}
		d, fixed := e.required.of[n], t.domainOf(e)
		if d == nil || (fixed != nil && d != fixed) || (fixed == nil && t.whatIf && !m.isLargeEnough(e, d)) {
			return e.required
		}
		if fixed == nil && t.rejected.has(choice{depth, d}, len(t.Places)) {
			return e.required
		}
	}
	return nil
}

// isLargeEnough keeps the first member of an extent out of a domain that could never hold the others.
func (m *Try) isLargeEnough(e *extent, d *Domain) bool {
	key := choice{len(e.members), d}
	enough, known := m.largeEnough[key]
	if !known {
		if m.largeEnough == nil {
			m.largeEnough = map[choice]bool{}
		}
		enough = m.trial.counter(e, m.trial.copiesOnceDrained).holds(d.nodes, nil)
		m.largeEnough[key] = enough
	}
	return enough
}

// rejectDomainOf rules out, for the next Trial, the innermost domain that an earlier member has
// chosen for one that has found no node there. It reports whether there is one.
func (t *Trial) rejectDomainOf(stuck *cache.Member) bool {
	if t.extents == nil {
		return false
	}
	for depth, e := range slices.Backward(t.extents.of[stuck]) {
		if d := t.fixed[e]; d != nil {
			t.rejected[choice{depth, d}] = slices.IndexFunc(t.Places, func(p cache.Place) bool { return slices.Contains(t.extents.of[p.Member], e) })
			return true
		}
	}
	return false
}

// fixDomains holds the rest of a member's extents to the domains of its node.
func (t *Trial) fixDomains(m *cache.Member, n *cache.Node) {
	if t.justFixed = false; t.extents == nil {
		return
	}
	for _, e := range t.extents.of[m] {
		if e.required != nil && t.domainOf(e) == nil {
			if t.fixed == nil {
				t.fixed = map[*extent]*Domain{}
			}
			t.fixed[e], t.justFixed = e.required.of[n], true
		}
	}
}
