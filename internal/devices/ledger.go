package devices

import (
	"maps"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// Ledger says what each node offers and each pod pays. It belongs to one
// goroutine, but what it returns never changes and may be shared.
//
// Objects may come in any order: the answers depend only on what the ledger
// holds now, and so are the same after a restart. A change only marks what
// depends on it as stale. The next read recomputes that, once for a whole batch
// of changes.
type Ledger struct {
	programs *cel.Cache

	classes classes
	slices  map[string]*slice
	nodes   map[string]*v1.Node
	claims  map[types.NamespacedName]*resourcev1.ResourceClaim
	pods    map[types.UID]*pod
	// models has the values that the queues name of each label.
	models map[ModelLabel][]string

	slicesOfPool  index[poolID, string]
	poolsOfNode   index[string, poolID]
	claimsOfPool  index[poolID, types.NamespacedName]
	usersOfClaim  index[types.NamespacedName, types.UID]
	failingSlices index[string, string] // by class
	remotePools   sets.Set[poolID]

	pools          map[poolID]*pool
	profiles       map[string]*nodeProfile
	profileOfNode  map[string]*nodeProfile
	modelsOfNode   map[string]workload.Resources
	chargedPods    map[types.NamespacedName]types.UID
	candidateCache map[string][]workload.Resources

	stale        staleItems
	changedNodes sets.Set[string]
	changedPods  sets.Set[types.UID]
}

// staleItems names what must be recomputed. Each field depends on those above it.
type staleItems struct {
	pools     sets.Set[poolID]
	nodes     sets.Set[string]
	estimates bool // the charges that depend on what nodes have
	claims    sets.Set[types.NamespacedName]
	pods      sets.Set[types.UID]
}

// NewLedger returns an empty ledger. Feature gates must be final by now.
func NewLedger() *Ledger {
	return &Ledger{
		programs:       newPrograms(schedulerFeatures()),
		classes:        classes{},
		slices:         map[string]*slice{},
		nodes:          map[string]*v1.Node{},
		claims:         map[types.NamespacedName]*resourcev1.ResourceClaim{},
		pods:           map[types.UID]*pod{},
		slicesOfPool:   index[poolID, string]{},
		poolsOfNode:    index[string, poolID]{},
		claimsOfPool:   index[poolID, types.NamespacedName]{},
		usersOfClaim:   index[types.NamespacedName, types.UID]{},
		failingSlices:  index[string, string]{},
		remotePools:    sets.New[poolID](),
		pools:          map[poolID]*pool{},
		profiles:       map[string]*nodeProfile{},
		profileOfNode:  map[string]*nodeProfile{},
		modelsOfNode:   map[string]workload.Resources{},
		chargedPods:    map[types.NamespacedName]types.UID{},
		candidateCache: map[string][]workload.Resources{},
		stale: staleItems{
			pools:  sets.New[poolID](),
			nodes:  sets.New[string](),
			claims: sets.New[types.NamespacedName](),
			pods:   sets.New[types.UID](),
		},
		changedNodes: sets.New[string](),
		changedPods:  sets.New[types.UID](),
	}
}

// Node returns what to add to a node's allocatable resources.
func (l *Ledger) Node(name string) workload.Resources {
	l.recompute()
	if models := l.modelsOfNode[name]; models != nil {
		return l.profileOfNode[name].offered().Add(models)
	}
	return l.profileOfNode[name].offered()
}

// Pod returns a pod's charge, which is empty if it uses no devices.
func (l *Ledger) Pod(uid types.UID) Charge {
	p := l.pods[uid]
	if p == nil {
		return Charge{}
	}
	l.recompute()
	return p.charge
}

// Changes returns, sorted, the nodes and pods whose answer has changed since
// the last call. Those that were removed are not among them.
func (l *Ledger) Changes() (nodes []string, pods []types.UID) {
	l.recompute()
	nodes, pods = sets.List(l.changedNodes), sets.List(l.changedPods)
	drain(&l.changedNodes)
	drain(&l.changedPods)
	return nodes, pods
}

func (l *Ledger) recompute() {
	for id := range drain(&l.stale.pools) {
		l.recomputePool(id)
	}
	for name := range drain(&l.stale.nodes) {
		l.recomputeNode(name)
	}
	if l.stale.estimates {
		l.stale.estimates = false
		clear(l.candidateCache)
		for uid, p := range l.pods {
			if p.estimated {
				l.stale.pods.Insert(uid)
			}
		}
	}
	for claim := range drain(&l.stale.claims) {
		l.chooseChargedPod(claim)
	}
	for uid := range drain(&l.stale.pods) {
		l.recomputePod(uid)
	}
}

// SetClass adds or updates a DeviceClass.
func (l *Ledger) SetClass(object *resourcev1.DeviceClass) {
	if old := l.classes[object.Name]; old != nil && old.CreationTimestamp.Equal(&object.CreationTimestamp) &&
		equality.Semantic.DeepEqual(&old.Spec, &object.Spec) {
		return
	}
	l.classes[object.Name] = newClass(object, l.programs)
	l.rematch(object.Name)
}

// RemoveClass removes a DeviceClass.
func (l *Ledger) RemoveClass(name string) {
	delete(l.classes, name)
	l.rematch(name)
}

func (l *Ledger) rematch(class string) {
	for _, s := range l.slices {
		l.match(s, class)
	}
	l.markAllStale()
}

func (l *Ledger) markAllStale() {
	for name := range l.nodes {
		l.stale.nodes.Insert(name)
	}
	for uid := range l.pods {
		l.stale.pods.Insert(uid)
	}
	l.stale.estimates = true
}

// SetSlice adds or updates a ResourceSlice.
func (l *Ledger) SetSlice(object *resourcev1.ResourceSlice) {
	if old := l.slices[object.Name]; old != nil && equality.Semantic.DeepEqual(&old.Spec, &object.Spec) {
		return
	}
	l.RemoveSlice(object.Name)
	s := newSlice(object)
	for class := range l.classes {
		l.match(s, class)
	}
	l.slices[object.Name] = s
	l.slicesOfPool.add(poolOf(object), object.Name)
	l.stale.pools.Insert(poolOf(object))
}

// RemoveSlice removes a ResourceSlice.
func (l *Ledger) RemoveSlice(name string) {
	if old := l.slices[name]; old != nil {
		delete(l.slices, name)
		for class := range old.failures {
			l.failingSlices.remove(class, name)
			l.stale.estimates = true
		}
		l.slicesOfPool.remove(poolOf(old.ResourceSlice), name)
		l.stale.pools.Insert(poolOf(old.ResourceSlice))
	}
}

// SetNode adds or updates a node.
func (l *Ledger) SetNode(node *v1.Node) {
	old := l.nodes[node.Name]
	l.nodes[node.Name] = node
	if old == nil || !maps.Equal(old.Labels, node.Labels) ||
		!extendedResources(old.Status.Allocatable).Equal(extendedResources(node.Status.Allocatable)) {
		l.stale.nodes.Insert(node.Name)
	}
}

// RemoveNode removes a node.
func (l *Ledger) RemoveNode(name string) {
	delete(l.nodes, name)
	// This cannot wait for the next read: a node that is added again before then
	// must be reported as new.
	l.recomputeNode(name)
	l.changedNodes.Delete(name)
}

// index is a map of sets that keeps no empty set.
type index[K, V comparable] map[K]sets.Set[V]

func (i index[K, V]) add(key K, value V) {
	if i[key] == nil {
		i[key] = sets.New[V]()
	}
	i[key].Insert(value)
}

func (i index[K, V]) remove(key K, value V) {
	if i[key].Delete(value).Len() == 0 {
		delete(i, key)
	}
}

// drain empties a set and returns what it held. It makes a new one, because a
// map that was once large stays slow to range over.
func drain[T comparable](set *sets.Set[T]) sets.Set[T] {
	held := *set
	if len(held) == 0 {
		return nil
	}
	*set = sets.New[T]()
	return held
}
