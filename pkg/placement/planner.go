// Package placement finds a unit its nodes. Starting, holding and preempting are
// the same [Trial] on different views of the cluster: as it is, once running pods
// have ended, and once victims have gone.
//
// It runs on the scheduler's loop, and changes neither the cache nor core.
//
// It is not for import from outside Bridle.
package placement

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/clock"

	"github.com/bridle-scheduler/bridle/internal/config"
	"github.com/bridle-scheduler/bridle/internal/devices"
	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/core"
	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
)

// Options are what a Planner reads. Its functions must not block.
type Options struct {
	Cache  *cache.Cache
	Core   *core.Core
	Host   *predicates.Host
	Clock  clock.PassiveClock
	Config func() *config.Config
	// Penalized returns the nodes on which many pods have failed.
	Penalized func() map[string]time.Time
	// Retry is called, on another goroutine, for a pod about which a PostFilter plugin has done something.
	Retry   func(types.UID)
	Without ShortCuts
}

// ShortCuts are the ways in which work is saved. Tests go without each, to show that it changes no decision.
type ShortCuts struct {
	// SharedVerdicts lets one pod's turn stand for those of equal pods.
	SharedVerdicts bool
	// FreedNodes lets a unit that waits for room look only at the nodes on which some was freed.
	FreedNodes bool
	// BestFirst looks at nodes in the order of their load score, or of the least harm that their victims could
	// do, and stops at the first that no other can beat.
	BestFirst bool
}

// Planner makes plans.
type Planner struct {
	Options
	ctx    context.Context
	prober *devices.Prober

	volumeClaims   corelisters.PersistentVolumeClaimLister
	storageClasses storagelisters.StorageClassLister
	// supposing is set if the pods do not exist, so that no plugin may act on them.
	supposing bool

	// fresh is set while the snapshot shows every decision.
	fresh     bool
	penalized map[string]time.Time
	// diagnoses are the latest of pods that equal ones may share.
	diagnoses map[equalPods]*cache.Diagnosis

	// hyperNodes are sorted by tier.
	hyperNodes []*workload.HyperNode
	parents    map[*workload.HyperNode]*workload.HyperNode
	// levels and devices are worked out when first needed after a change to the nodes, and extents once in a turn.
	levels  map[workload.Level]*level
	devices map[*cache.Node][]string
	extents *extents
}

// Request is a unit, and the room that counts for it.
type Request struct {
	Unit *cache.Unit
	// KeptOutBy reports whether a hold applies to the unit.
	KeptOutBy func(*cache.Hold) bool
	// Allows reports whether the limits let the unit have a total. If it is nil, they do.
	Allows func(total workload.Resources) bool
	// Gone are running pods whose room and devices count as free.
	Gone []*cache.Pod
	// Preferred are places that are tried before any other.
	Preferred []cache.Place
	// Alternative, counted from 1, makes each member take that one of its sizes. Zero allows any.
	Alternative int
	// Domain, if it is set, is the one of [Planner.Domains] that the unit must take.
	Domain *Domain
	// FreeBy, if it is set, lets a hold take only room that time limits free by then, the soonest first.
	FreeBy time.Time
	// Obstacles, if it is set, collects the plugins that would refuse a hold's member even a drained node.
	Obstacles sets.Set[string]
}

// Plan is the outcome of a search for nodes.
type Plan struct {
	// Places has one for each member, in the order in which they must start. It is nil if the unit does not fit.
	Places []cache.Place
	// KeptOutBy are the holds that have kept a member off a node with room.
	KeptOutBy []*cache.Hold
	// RefusedBy are the plugins that have done so.
	RefusedBy sets.Set[string]
	// HeldAfar is set if a hold has kept it off a node that is not held, and so is not freed when the hold ends.
	HeldAfar bool
	// Limited is a total for which the limits have ruled out one of a member's sizes.
	Limited workload.Resources

	// failure is the error of a Score plugin, which a survey of the filters would not find.
	failure *fwk.Status
	// passed is the Try of a single pod, whose state is ready for Reserve.
	passed *predicates.Try
}

// New returns a Planner whose plugins' calls end with ctx.
func New(ctx context.Context, opts Options) *Planner {
	factory := opts.Host.Informers()
	return &Planner{
		Options: opts, ctx: ctx, prober: devices.NewProber(opts.Host.Framework().SharedDRAManager()),
		volumeClaims: factory.Core().V1().PersistentVolumeClaims().Lister(), storageClasses: factory.Storage().V1().StorageClasses().Lister(),
		diagnoses: map[equalPods]*cache.Diagnosis{}, levels: map[workload.Level]*level{},
	}
}

// NodesChanged drops what has been worked out from the nodes' labels, taints and sizes.
func (pl *Planner) NodesChanged() {
	clear(pl.diagnoses)
	clear(pl.levels)
	pl.devices = nil
}

// NodeChanged is NodesChanged for one node.
func (pl *Planner) NodeChanged(change cache.NodeChange) {
	devices := pl.devices
	if pl.NodesChanged(); !change.Resized {
		pl.devices = devices
	}
}

// refresh brings the snapshot up to date, once in a turn.
func (pl *Planner) refresh() {
	if !pl.fresh {
		pl.fresh, pl.penalized = true, pl.Penalized()
		pl.Host.Refresh()
	}
}

// EndTurn ends the use of the present snapshot.
func (pl *Planner) EndTurn() {
	pl.fresh, pl.extents = false, nil
	pl.Host.Yield()
}

// Filter returns the last check of one place of a plan, which gives the state for Reserve.
// A member of a gang is checked afresh, with the members that have started before it.
func (pl *Planner) Filter(plan *Plan, place cache.Place) func() (fwk.CycleState, *fwk.Status) {
	pod, node := pl.PodOf(place.Member), place.Node.Name
	return func() (fwk.CycleState, *fwk.Status) {
		if plan.passed != nil {
			return plan.passed.State, nil
		}
		pl.Host.Refresh()
		try := pl.Host.Try(pod)
		if place.Follows {
			try.Discount(node, sets.New(pod.UID)) // It is checked late, when it is already assumed.
		}
		return try.State, try.Filter(node, predicates.WhatIf{})
	}
}

// PodOf returns a member as the plugins should see it. A placeholder loses the extended
// resources that a DeviceClass provides, for which a claim would be made. Its size counts them.
func (pl *Planner) PodOf(m *cache.Member) *v1.Pod {
	if !m.Placeholder || !devices.UsedBy(m.Object) {
		return m.Planned()
	}
	classes := pl.Host.Framework().SharedDRAManager().DeviceClassResolver()
	pod := m.Object.DeepCopy()
	for _, container := range pod.Spec.Containers {
		for name := range container.Resources.Requests {
			if classes.GetDeviceClass(name) != nil {
				delete(container.Resources.Requests, name)
			}
		}
	}
	return pod
}
