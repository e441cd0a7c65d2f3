// Package cache is the only record of pods, applications, gangs, nodes and holds.
// It takes in what the API server shows and what the cycle decides, forms the
// units that wait for room, and lists its [Changes] for core and the cycle.
//
// It chooses no node and no victim. It does no I/O, starts no goroutine and reads
// time only from its clock. One goroutine owns it, and other packages change what
// it returns only through its methods, unless a field says otherwise.
//
// It is not for import from outside Bridle.
package cache

import (
	"time"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/bridle-scheduler/bridle/internal/devices"
	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

// Options are fixed for the life of a Cache. No function may block.
type Options struct {
	Clock clock.PassiveClock
	// SchedulerNames tells our pods from foreign ones.
	SchedulerNames []string
	Workload       workload.Options
	Placeholder    workload.PlaceholderOptions
	// NameSuffix returns the random end of a placeholder's name.
	NameSuffix func() string
	// Namespace and PriorityClass return nil for a name that the watch has not shown.
	Namespace     func(name string) *v1.Namespace
	PriorityClass func(name string) *schedulingv1.PriorityClass
	// Write queues a write to the API server. Its callbacks must come on the Cache's goroutine.
	Write func(kube.Write)
	// Cancel ends the attempt to bind a pod.
	Cancel    func(uid types.UID, cause error)
	Nominator Nominator
}

// Nominator hears at once, before any victim or placeholder can have gone, of the nodes on which pods have won room.
type Nominator interface {
	Nominate(pod *v1.Pod, node string)
	EndNomination(pod *v1.Pod, node string)
}

// Cache is the record. It must be given the devices and the nodes first, and then [Cache.Recover].
type Cache struct {
	opts   Options
	ledger *devices.Ledger
	nodes  map[string]*Node
	pods   map[types.UID]*Pod
	apps   map[appKey]*Application
	// gated are the pods that cannot join their application yet.
	gated map[appKey]map[types.UID]*Pod
	// leaving are the pods on nodes that are being deleted, oldest first.
	leaving []*Pod
	gangs   map[*Gang]struct{}
	holds   []*Hold
	jobs    map[types.UID]*job
	// timed are the pods that have a LatestEnd, limited those of them that have a time limit, and borrowers those on nodes that have a Loan.
	timed, limited, borrowers sets.Set[*Pod]

	groups map[workload.GroupKey]*PodGroup
	// unreadable has why the groups of a kind cannot be read.
	unreadable map[workload.GroupKind]error
	// quotas are the ResourceQuotas, by namespace.
	quotas map[string][]workload.Quota
	// workloadRefs has the Workload that each pod names in the form of Kubernetes 1.35. It is nil in clusters without that form.
	workloadRefs map[types.UID]string
	// passedOver are the gangs that have left a pod out of their quorum because it did not fit.
	passedOver changed[*Gang]
	// spareIndexes are those of removed nodes, and indexes counts all that were ever given out.
	spareIndexes []int
	indexes      int
	// arrivals numbers the pods in the order in which they were seen.
	arrivals uint64
	// nextTimer is no later than the earliest timer of a gang, and zero if none runs.
	nextTimer time.Time

	changedApps  changed[*Application]
	changedGangs changed[*Gang]
	changes      struct {
		pods, retimed changed[*Pod]
		units, moved  changed[*Unit]
		nodes, freed  changed[*Node]
		altered       []NodeChange
		ended         []*Application
		released      []*Hold
		groups        bool
		nominated     bool
	}
}

// Changes is what has happened since the last call of [Cache.Settle], each list in order.
type Changes struct {
	// Pods have come or gone, or have a new node, size or cause.
	Pods []*Pod
	// Retimed pods have another time limit, or count it from another time.
	Retimed []*Pod
	// Nodes have come or gone, or have a new capacity or cordon.
	Nodes []*Node
	// Altered nodes may suit other pods than before, and Freed ones have more room.
	Altered []NodeChange
	Freed   []*Node
	// Units have other members than before, or none.
	Units []*Unit
	// Moved units have the same members, but the pods that those must be near, or that could take their place, have come or gone.
	Moved    []*Unit
	Ended    []*Application
	Released []*Hold
	// Groups is set if the status of a PodGroup may be out of date for another reason than these.
	Groups bool
	// Nominated is set if another scheduler has promised a pod a node.
	Nominated bool
}

// New returns an empty Cache.
func New(opts Options) *Cache {
	return &Cache{
		opts:   opts,
		ledger: devices.NewLedger(),
		nodes:  map[string]*Node{},
		pods:   map[types.UID]*Pod{},
		apps:   map[appKey]*Application{},
		gated:  map[appKey]map[types.UID]*Pod{},
		gangs:  map[*Gang]struct{}{},
		jobs:   map[types.UID]*job{},

		timed: sets.New[*Pod](), limited: sets.New[*Pod](), borrowers: sets.New[*Pod](),

		groups:     map[workload.GroupKey]*PodGroup{},
		unreadable: map[workload.GroupKind]error{},
		quotas:     map[string][]workload.Quota{},
	}
}

// Settle draws the conclusions from all calls since the last one, and from the
// time that has passed. Doing so once for a batch keeps a burst of pods cheap.
func (c *Cache) Settle() Changes {
	c.fireTimers()
	c.recharge()
	if len(c.changes.altered) > 0 {
		c.forgetPassedOver()
	}
	for len(c.changedGangs.list)+len(c.changedApps.list) > 0 {
		for _, g := range c.changedGangs.take() {
			c.advanceGang(g)
		}
		if len(c.changedGangs.list) == 0 {
			for _, app := range c.changedApps.take() {
				c.endIfEmpty(app)
			}
		}
	}
	h := &c.changes
	changes := Changes{
		Pods: h.pods.take(), Nodes: h.nodes.take(), Freed: h.freed.take(), Units: h.units.take(), Moved: h.moved.take(),
		Altered: h.altered, Ended: h.ended, Released: h.released, Groups: h.groups, Nominated: h.nominated, Retimed: h.retimed.take(),
	}
	h.altered, h.ended, h.released, h.groups, h.nominated = nil, nil, nil, false, false
	return changes
}

// NextTimer returns when Settle must be called even if nothing happens, or the zero time.
func (c *Cache) NextTimer() time.Time { return c.nextTimer }

func (c *Cache) now() time.Time { return c.opts.Clock.Now() }

// changed is a set that remembers its order, so that no decision depends on that of a map.
type changed[T comparable] struct {
	list []T
	has  map[T]struct{}
}

func (c *changed[T]) add(item T) {
	if _, known := c.has[item]; known {
		return
	}
	if c.has == nil {
		c.has = map[T]struct{}{}
	}
	c.has[item] = struct{}{}
	c.list = append(c.list, item)
}

func (c *changed[T]) take() []T {
	list := c.list
	*c = changed[T]{}
	return list
}
