package placement

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// Members are placed one after another, so one with a required pod affinity can only follow those before it.

func requiredAffinity(m *cache.Member) []v1.PodAffinityTerm {
	if a := m.Planned().Spec.Affinity; a != nil && a.PodAffinity != nil {
		return a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

// neededFirst moves the members that must be near others, such as their driver, behind those.
func neededFirst(members []*cache.Member) []*cache.Member {
	if len(members) == 1 || !slices.ContainsFunc(members, func(m *cache.Member) bool { return len(requiredAffinity(m)) > 0 }) {
		return members
	}
	all, kindOf := kinds(members), map[*cache.Member]int{}
	for _, m := range members {
		kindOf[m] = slices.IndexFunc(all, func(k kind) bool { return k.has(m) })
	}
	// depth is the longest chain of kinds that must come before one. Kinds that need each other have no order that works.
	depth, visited := make([]int, len(all)), make([]bool, len(all))
	var visit func(at int) int
	visit = func(at int) int {
		if !visited[at] {
			visited[at] = true
			for _, other := range neededBy(all[at].Member, members) {
				depth[at] = max(depth[at], visit(kindOf[other])+1)
			}
		}
		return depth[at]
	}
	for at := range all {
		visit(at)
	}
	return sortMembers(members, func(a, b *cache.Member) int { return depth[kindOf[a]] - depth[kindOf[b]] })
}

// neededBy returns those of some members that one has a required affinity to. A pod that meets its own terms may be the first anywhere.
func neededBy(m *cache.Member, members []*cache.Member) (needed []*cache.Member) {
	meetsOwn := true
	for _, term := range requiredAffinity(m) {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		if err != nil {
			return nil // The filter says so.
		}
		meetsOwn = meetsOwn && selector.Matches(labels.Set(m.Object.Labels))
		for _, other := range members {
			if selector.Matches(labels.Set(other.Object.Labels)) {
				needed = append(needed, other)
			}
		}
	}
	if meetsOwn {
		return nil
	}
	return needed
}

// inOtherDomains is for members that have not all found a node. Those that must be near each other follow the first,
// which may have chosen too small a domain. It calls place with one more domain banned each time, until all or none are placed.
func (pl *Planner) inOtherDomains(members []*cache.Member, places []cache.Place, place func(banned sets.Set[*cache.Node]) []cache.Place) []cache.Place {
	at := slices.IndexFunc(members, func(m *cache.Member) bool { return len(requiredAffinity(m)) > 0 })
	if at < 0 {
		return places
	}
	key, banned := requiredAffinity(members[at])[0].TopologyKey, sets.New[*cache.Node]()
	for tried := 0; len(places) > 0 && len(places) < len(members) && tried < maxDomains; tried++ {
		domain := places[0].Node.Object.Labels[key]
		for n := range pl.Cache.Nodes() {
			if n.Object.Labels[key] == domain {
				banned.Insert(n)
			}
		}
		places = place(banned)
	}
	return places
}
