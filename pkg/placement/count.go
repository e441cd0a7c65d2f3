package placement

import (
	"maps"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// kind is the members of a unit that have one size, and select and tolerate the same nodes.
type kind struct {
	*cache.Member
	count int
}

func kinds(members []*cache.Member) []kind {
	var all []kind
	for _, m := range members {
		if at := slices.IndexFunc(all, func(k kind) bool { return k.has(m) }); at >= 0 {
			all[at].count++
		} else {
			all = append(all, kind{m, 1})
		}
	}
	return all
}

func (k kind) has(m *cache.Member) bool {
	if k.Member == m {
		return true
	}
	one, other := &k.Planned().Spec, &m.Planned().Spec
	return slices.EqualFunc(k.Sizes, m.Sizes, workload.Resources.Equal) && maps.Equal(one.NodeSelector, other.NodeSelector) &&
		slices.EqualFunc(one.Tolerations, other.Tolerations, func(a, b v1.Toleration) bool { return a.MatchToleration(&b) }) &&
		(one.Affinity == other.Affinity || equality.Semantic.DeepEqual(one.Affinity, other.Affinity))
}

// roomFor returns no less than the number of members that fit. It only counts, so
// it rules a gang out in time that does not grow with the number of its members.
func (t *Trial) roomFor() int { return t.count(t.copiesOn) }

// copiesOn returns how often a size fits on a node, and notes the holds without which it would more often.
func (t *Trial) copiesOn(n *cache.Node, size []amount) int {
	if !t.hasRoom(n, size) {
		return 0
	}
	most := copies(size, func(name string) int64 { return t.free(n, name) })
	if len(n.Held) > 0 && most < copies(size, func(name string) int64 { return t.unclaimed(n, name) }) {
		t.noteHolds(n)
	}
	return most
}

// copiesOnceEmpty returns how often it would fit if the node had nothing but the members that are on it.
func (t *Trial) copiesOnceEmpty(n *cache.Node, size []amount) int {
	var taken workload.Resources
	if change := t.nodes[n]; change != nil {
		taken = change.taken
	}
	return copies(size, func(name string) int64 { return n.Capacity[name] - taken[name] })
}

// copiesOnceDrained is copiesOnceEmpty beside the pods that will not end.
func (t *Trial) copiesOnceDrained(n *cache.Node, size []amount) int {
	var taken workload.Resources
	if change := t.nodes[n]; change != nil {
		taken = change.taken
	}
	for _, p := range n.Pods {
		if t.stays(p) && !t.IsGone(p) {
			taken = taken.Add(p.Size)
		}
	}
	return copies(size, func(name string) int64 { return n.Capacity[name] - taken[name] })
}

// stays reports whether a pod is one whose end nobody can count on.
func (t *Trial) stays(p *cache.Pod) bool {
	return p.Permanent() || t.staying.Has(p) || (p.Leaving() && !p.LeavesBy.After(t.planner.Clock.Now()))
}

// count adds up, for each kind of member, how many of it the nodes that it could use would take.
func (t *Trial) count(takes func(*cache.Node, []amount) int) (total int) {
	for _, k := range kinds(t.Unit.Members) {
		m, size, found := t.Try(k.Member), amounts(k.Least()), 0
		for _, n := range t.Nodes() {
			if found >= k.count {
				break
			}
			found += m.count(takes, n, size)
		}
		total += min(found, k.count)
	}
	return total
}

// count returns how many of the member a node takes, which is none unless the member selects it. Counting is the
// cheaper of the two and comes first, so a hold that it notes on a node that is not selected is forgotten again.
func (m *Try) count(takes func(*cache.Node, []amount) int, n *cache.Node, size []amount) int {
	plan := &m.trial.Plan
	noted := len(plan.KeptOutBy)
	if copies := takes(n, size); (copies > 0 || len(plan.KeptOutBy) > noted) && m.selects(n) {
		return copies
	}
	plan.KeptOutBy = plan.KeptOutBy[:noted]
	return 0
}

// copies returns how often a size fits in some room.
func copies(size []amount, room func(name string) int64) int {
	most := int64(math.MaxInt32)
	for _, a := range size {
		most = min(most, max(0, room(a.name))/a.value)
	}
	return int(most)
}
