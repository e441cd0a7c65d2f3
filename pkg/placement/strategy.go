package placement

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// Members are placed one after another, so an earlier one may take what a later one needs.
// This file has the other ways that are then tried, for a start and for a hold alike.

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

// placeAll returns the plan of the first strategy that places all members. If there is none, it
// returns what has refused the first strategy, and no places.
func (pl *Planner) placeAll(u *cache.Unit, how packing, first, again func(strategy) *Trial) *Plan {
	members := pl.inOrder(u)
	t := first(strategy{members: members, packing: how})
	if t.complete() {
		return &t.Plan
	}
	if len(t.Places) > 0 {
		for _, retry := range []func([]*cache.Member, *Trial, func(strategy) *Trial) *Trial{byOtherSizes, stuckFirst, pl.inOtherDomains} {
			if other := retry(members, t, again); other.complete() {
				return &other.Plan
			}
		}
	}
	t.Places = nil
	return &t.Plan
}

func (t *Trial) complete() bool { return len(t.Places) == len(t.Unit.Members) }

// byOtherSizes packs members of several kinds more tightly, and in other orders.
func byOtherSizes(members []*cache.Member, t *Trial, run func(strategy) *Trial) *Trial {
	if len(kinds(members)) == 1 {
		return t
	}
	stuckKindFirst := neededFirst(kindFirst(members, members[len(t.Places)]))
	oldestFirst := sortMembers(t.Unit.Members, func(_, _ *cache.Member) int { return 0 })
	for _, s := range []strategy{{members, bestFit, nil}, {members, firstFit, nil}, {stuckKindFirst, bestFit, nil}, {oldestFirst, bestFit, nil}} {
		if t = run(s); t.complete() {
			break
		}
	}
	return t
}

// stuckFirst is for members of one size that differ in their claims, so that one has lost the only volume or device that suits it.
func stuckFirst(members []*cache.Member, t *Trial, run func(strategy) *Trial) *Trial {
	for range maxReorders {
		if t.complete() || len(t.Places) == 0 || !t.RefusedBy.HasAny(names.VolumeBinding, names.DynamicResources) {
			break
		}
		stuck := members[len(t.Places)]
		members = neededFirst(inFront(members, func(m *cache.Member) bool { return m == stuck }))
		t = run(strategy{members: members})
	}
	return t
}

// inOtherDomains is for members that must be near each other, or share a device. They follow the first, which may
// have chosen too small a domain. One more domain is banned each time, until all members or none are placed.
func (pl *Planner) inOtherDomains(members []*cache.Member, t *Trial, run func(strategy) *Trial) *Trial {
	domainOf := func(n *cache.Node) string { return n.Name }
	if at := slices.IndexFunc(members, func(m *cache.Member) bool { return len(requiredAffinity(m)) > 0 }); at >= 0 {
		key := requiredAffinity(members[at])[0].TopologyKey
		domainOf = func(n *cache.Node) string { return n.Object.Labels[key] }
	} else if !members[len(members)-1].SharesClaim {
		return t
	}
	banned := sets.New[*cache.Node]()
	for tried := 0; len(t.Places) > 0 && !t.complete() && tried < maxDomains; tried++ {
		domain := domainOf(t.Places[0].Node)
		for n := range pl.Cache.Nodes() {
			if domainOf(n) == domain {
				banned.Insert(n)
			}
		}
		t = run(strategy{members: members, banned: banned})
	}
	return t
}

// largestFirst returns a unit's members with those that ask for most devices, CPU and memory in front.
func largestFirst(u *cache.Unit) []*cache.Member {
	return sortMembers(u.Members, func(a, b *cache.Member) int { return workload.CompareSizes(b.Sizes[0], a.Sizes[0]) })
}

// sortMembers keeps those that use another member's claim behind it.
func sortMembers(members []*cache.Member, compare func(a, b *cache.Member) int) []*cache.Member {
	if len(members) == 1 {
		return members
	}
	sorted := slices.Clone(members)
	slices.SortStableFunc(sorted, func(a, b *cache.Member) int {
		switch {
		case a == b:
			return 0
		case a.SharesClaim != b.SharesClaim && a.SharesClaim:
			return +1
		case a.SharesClaim != b.SharesClaim:
			return -1
		default:
			return compare(a, b)
		}
	})
	return sorted
}

// kindFirst returns the members with those in front that are like one of them.
func kindFirst(members []*cache.Member, like *cache.Member) []*cache.Member {
	return inFront(members, kind{Member: like}.has)
}

func inFront(members []*cache.Member, chosen func(*cache.Member) bool) []*cache.Member {
	rank := func(m *cache.Member) int {
		if chosen(m) {
			return 0
		}
		return 1
	}
	return sortMembers(members, func(a, b *cache.Member) int { return rank(a) - rank(b) })
}
