package placement

import (
	"iter"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/internal/devices"
	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
)

// Trial is the cluster as one unit sees it while its members are put on nodes
// one by one. Only one may be open at a time, and Close undoes it.
type Trial struct {
	Request
	Plan
	planner *Planner
	// snapshot is nil until the plugins are first asked about a member of a gang.
	snapshot *predicates.Trial
	// whatIf is set if running pods count as gone. DynamicResources cannot give
	// their devices back, so a probe of the same allocator answers in its place.
	whatIf bool
	probe  *devices.Probe

	nodes   map[*cache.Node]*nodeChange
	total   workload.Resources
	applies map[*cache.Hold]bool
	// order is core's order of nodes, and next is where the search for a gang's next member starts.
	order []*cache.Node
	next  int
	// sizesVary is set once a member has had a choice of sizes.
	sizesVary bool
	// banned are nodes that no member may take.
	banned sets.Set[*cache.Node]
	// staying are the pods that a hold has waited for in vain.
	staying sets.Set[*cache.Pod]

	// newSharedVolumes are the unbound claims, of volumes for many nodes, of the members that have a node.
	newSharedVolumes sets.Set[string]

	// extents is nil unless members want to be near each other.
	extents *extents
	main    *extent
	// fixed has the domains that first members have chosen for their extents, and justFixed is set if the last member was one.
	fixed     map[*extent]*Domain
	justFixed bool
	// rejected are the domains that no first member may choose, since an earlier Trial has found them too small.
	rejected rejections
}

// nodeChange is what a Trial has done to one node.
type nodeChange struct {
	// gained is the size of the pods that are gone, less taken, which is that of the members.
	gained, taken workload.Resources
	gone          sets.Set[types.UID]
	members       []*v1.Pod
}

// NewTrial starts a Trial in which running pods may be taken for gone.
func (pl *Planner) NewTrial(request Request) *Trial {
	t := pl.newTrial(request)
	t.whatIf = true
	return t
}

func (pl *Planner) newTrial(request Request) *Trial {
	t := &Trial{Request: request, planner: pl, whatIf: request.Gone != nil, extents: pl.extentsOf(request.Unit)}
	t.main = t.extents.main()
	t.Remove(request.Gone)
	t.Remove(request.Unit.Replaced)
	return t
}

// Close takes the members off the snapshot.
func (t *Trial) Close() {
	if t.snapshot != nil {
		t.snapshot.Close()
	}
}

// Remove takes pods for gone.
func (t *Trial) Remove(pods []*cache.Pod) {
	for _, p := range pods {
		if p.Node != nil && !t.IsGone(p) {
			change := t.change(p.Node)
			change.gone.Insert(p.Key)
			change.gained.Accumulate(p.Size, +1)
		}
	}
}

// IsGone reports whether a pod that has a node is taken for gone.
func (t *Trial) IsGone(p *cache.Pod) bool {
	change := t.nodes[p.Node]
	return change != nil && change.gone.Has(p.Key)
}

func (t *Trial) change(n *cache.Node) *nodeChange {
	if t.nodes == nil {
		t.nodes = map[*cache.Node]*nodeChange{}
	}
	if t.nodes[n] == nil {
		t.nodes[n] = &nodeChange{gained: workload.Resources{}, gone: sets.New[types.UID]()}
	}
	return t.nodes[n]
}

// Nodes returns those that any member may take: all in core's order, or those of the unit's domain.
func (t *Trial) Nodes() []*cache.Node {
	switch {
	case t.order != nil:
	case t.Domain != nil && len(t.main.members) == len(t.Unit.Members):
		t.order = t.Domain.nodes
	default:
		t.order = t.planner.Core.NodeList()
	}
	return t.order
}

// inCoreOrder is Nodes, but spares a single pod the copy.
func (t *Trial) inCoreOrder() iter.Seq[*cache.Node] {
	if len(t.Unit.Members) == 1 {
		return t.planner.Core.Nodes()
	}
	return slices.Values(t.Nodes())
}

// Total returns the size of the members that have been put on nodes.
func (t *Trial) Total() workload.Resources { return t.total }

// unclaimed returns how much of a resource no pod takes on a node.
func (t *Trial) unclaimed(n *cache.Node, name string) int64 {
	if change := t.nodes[n]; change != nil {
		return n.Free[name] + change.gained[name]
	}
	return n.Free[name]
}

// free is unclaimed less what is held, or nominated, for others.
func (t *Trial) free(n *cache.Node, name string) int64 {
	free := t.unclaimed(n, name) - t.held(n, name)
	for _, p := range n.Nominated {
		if t.yieldsTo(p, n) {
			free -= p.Size[name]
		}
	}
	return free
}

// yieldsTo reports whether the room of a nominated pod counts as taken. It also does if it counts
// for a unit that has won room on the node, which would otherwise be left with none.
func (t *Trial) yieldsTo(nominated *cache.Pod, n *cache.Node) bool {
	return nominated.Priority >= t.Unit.Priority || slices.ContainsFunc(n.Held, func(held *cache.HeldRoom) bool {
		return held.Hold.Firm() && t.keptOutBy(held.Hold) && nominated.Priority >= held.Hold.Unit.Priority
	})
}

// held returns what others' holds need of a node's free room, since it will not come from the pods that make way for them.
func (t *Trial) held(n *cache.Node, name string) int64 {
	// A unit that has won room here must not wait because a later hold counts on a pod that was ending anyway.
	won := t.Unit.Hold.Firm() && slices.ContainsFunc(n.Held, func(held *cache.HeldRoom) bool { return held.Hold == t.Unit.Hold })
	// Several holds may count on one pod, whose room they can have only once.
	var each, together int64
	var counted []*cache.Pod
	for _, held := range n.Held {
		if !t.keptOutBy(held.Hold) {
			continue
		}
		needs, vacating := held.Size[name], held.Vacating
		if together += needs; won {
			vacating = held.Hold.Awaited
		}
		for _, p := range vacating {
			if p.Node != n || !p.Leaving() || t.IsGone(p) {
				continue
			}
			if needs -= p.Size[name]; !slices.Contains(counted, p) {
				together, counted = together-p.Size[name], append(counted, p)
			}
		}
		each += max(0, needs)
	}
	return max(each, together)
}

func (t *Trial) keptOutBy(h *cache.Hold) bool {
	applies, known := t.applies[h]
	if !known {
		if t.applies == nil {
			t.applies = map[*cache.Hold]bool{}
		}
		applies = t.Request.KeptOutBy(h)
		t.applies[h] = applies
	}
	return applies
}

// amount is one resource of a size. A search reads these for every node, and a slice is much faster than a map.
type amount struct {
	name  string
	value int64
}

func amounts(size workload.Resources) []amount {
	list := make([]amount, 0, len(size))
	for _, name := range slices.Sorted(maps.Keys(size)) {
		if size[name] > 0 {
			list = append(list, amount{name, size[name]})
		}
	}
	return list
}

// hasRoom reports whether a node has a size free, and notes the holds without which it would.
func (t *Trial) hasRoom(n *cache.Node, size []amount) bool {
	return t.hasUnclaimed(n, size) && t.isUnheld(n, size)
}

// isUnheld is hasRoom for a node that has the size unclaimed.
func (t *Trial) isUnheld(n *cache.Node, size []amount) bool {
	if len(n.Held)+len(n.Nominated) == 0 || !slices.ContainsFunc(size, func(a amount) bool { return a.value > t.free(n, a.name) }) {
		return true
	}
	t.noteHolds(n)
	return false
}

func (t *Trial) hasUnclaimed(n *cache.Node, size []amount) bool {
	for _, a := range size {
		if a.value > t.unclaimed(n, a.name) {
			return false
		}
	}
	return true
}

func (t *Trial) noteHolds(n *cache.Node) {
	for _, held := range n.Held {
		if t.keptOutBy(held.Hold) {
			t.noteHold(held.Hold)
		}
	}
}

func (t *Trial) noteHold(h *cache.Hold) {
	if !slices.Contains(t.Plan.KeptOutBy, h) {
		t.Plan.KeptOutBy = append(t.Plan.KeptOutBy, h)
	}
}

// WithRoom returns those of some nodes that have a size free.
func (t *Trial) WithRoom(nodes []*cache.Node, size workload.Resources) iter.Seq[*cache.Node] {
	list := amounts(size)
	return filtered(slices.Values(nodes), func(n *cache.Node) bool { return t.hasRoom(n, list) })
}

// Short returns how much more of a resource a node would need to have free for an amount.
func (t *Trial) Short(n *cache.Node, name string, needed int64) int64 {
	if needed <= 0 {
		return 0
	}
	return max(0, needed-t.free(n, name))
}

// Lacks returns how much more a node would need to have free for a size.
func (t *Trial) Lacks(n *cache.Node, size workload.Resources) workload.Resources {
	var lacks workload.Resources
	for name, needed := range size {
		if short := t.Short(n, name, needed); short > 0 {
			if lacks == nil {
				lacks = workload.Resources{}
			}
			lacks[name] = short
		}
	}
	return lacks
}

// nominated returns the pods that may come to a node before the unit does.
func (t *Trial) nominated(n *cache.Node) (pods []*v1.Pod) {
	for _, held := range n.Held {
		if t.keptOutBy(held.Hold) {
			for _, p := range held.Pods {
				pods = append(pods, p.Object)
			}
		}
	}
	for _, p := range n.Nominated {
		if t.yieldsTo(p, n) {
			pods = append(pods, p.Object)
		}
	}
	return pods
}

// Sizes returns those that a member may have in this Trial.
func (t *Trial) Sizes(m *cache.Member) []workload.Resources {
	if t.Alternative == 0 {
		return m.Sizes
	}
	at := min(t.Alternative, len(m.Sizes))
	return m.Sizes[at-1 : at]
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
