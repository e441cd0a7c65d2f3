package placement

import (
	"iter"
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

// Sizes returns those that a member may have in this Trial.
func (t *Trial) Sizes(m *cache.Member) []workload.Resources {
	if t.Alternative == 0 {
		return m.Sizes
	}
	at := min(t.Alternative, len(m.Sizes))
	return m.Sizes[at-1 : at]
}
