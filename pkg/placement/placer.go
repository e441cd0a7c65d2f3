// Package placement is where core's questions meet the framework's answers: which
// node a pod may take, which pods must go for it, and why it waits. It runs on
// core's loop alone, makes no API call there, and keeps nothing that a restart
// would miss.
//
// It is not for import from outside Bridle.
package placement

import (
	"context"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"

	"github.com/bridle-scheduler/bridle/internal/config"
	"github.com/bridle-scheduler/bridle/internal/devices"
	"github.com/bridle-scheduler/bridle/pkg/core"
	"github.com/bridle-scheduler/bridle/pkg/pipeline"
	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
	"github.com/bridle-scheduler/bridle/pkg/waiting"
)

// Core keeps each distinct message for as long as the ask, so none names a node.
var (
	errGone       = errors.New("the pod is gone")
	errPassedOver = errors.New("another node is better")
)

// Options are the parts that a Placer joins.
type Options struct {
	Core      *core.Core
	Host      *predicates.Host
	Lot       *waiting.Lot
	Penalties *waiting.Penalties
	Budgets   *Budgets
	Pipeline  *pipeline.Pipeline
	// Config returns the configuration in force.
	Config func() *config.Config
	// Congested reports whether the API server is behind.
	Congested func() bool
}

// Placer is core's [core.Decider].
type Placer struct {
	ctx context.Context
	Options
	prober *devices.Prober

	// fresh is set while the snapshot shows every decision, and ticket says how new it is.
	fresh     bool
	ticket    uint64
	penalized map[string]time.Time
	// current is the pod that core is asking about.
	current *try
	// findings wait for the end of the cycle, when core may be changed.
	findings []*finding
	review   reviewState
}

// New returns a Placer whose PostFilter calls end with ctx.
func New(ctx context.Context, opts Options) *Placer {
	return &Placer{ctx: ctx, Options: opts, prober: devices.NewProber(opts.Host.Framework().SharedDRAManager())}
}

// try is one pod's turn in one of core's cycles.
type try struct {
	*predicates.Try
	placer *Placer
	pod    *core.Pod
	began  time.Time
	// refused and passed say what core has been told.
	refused, passed bool
	swaps           map[string]*fwk.Status
	choice          *choice
	probe           *devices.Probe
	probeErr        error
}

// try returns the turn of a pod, and ends that of the one before. It returns nil if the pod has gone.
func (pl *Placer) try(p *core.Pod) *try {
	if pl.current != nil && pl.current.pod == p {
		return pl.current
	}
	pl.endTry()
	pod := pl.Host.Pod(p.Key)
	if pod == nil || pod.Spec.NodeName != "" || pod.DeletionTimestamp != nil {
		return nil
	}
	if !pl.fresh {
		pl.fresh, pl.ticket, pl.penalized = true, pl.Lot.Ticket(), pl.Penalties.Current()
		pl.Host.Refresh()
	}
	if p.Placeholder {
		pod = pl.withoutDevices(pod)
	}
	began := time.Now()
	pl.current = &try{Try: pl.Host.Try(pod), placer: pl, pod: p, began: began}
	return pl.current
}

// endTry looks into a pod that core could not place, while its filter results are at hand.
func (pl *Placer) endTry() {
	t := pl.current
	pl.current = nil
	if t != nil && t.refused && !t.passed && !hasSeveralCharges(t.pod) && (t.Verdict() != nil || pl.due(t.pod)) {
		pl.findings = append(pl.findings, pl.diagnose(t))
	}
}

// refusal is a plugin's status as an error for core.
type refusal struct{ status *fwk.Status }

func (r refusal) Error() string { return r.status.Message() }

// answer notes what core is told.
func (t *try) answer(err error) error {
	t.refused, t.passed = t.refused || err != nil, t.passed || err == nil
	return err
}

// Fits passes a node if the filters do and no better one is to be had.
func (pl *Placer) Fits(p *core.Pod, node string) error {
	t := pl.try(p)
	if t == nil {
		return errGone
	}
	if pl.passesOver(t, node) {
		return t.answer(errPassedOver)
	}
	if status := t.fits(node); !status.IsSuccess() {
		return t.answer(refusal{status})
	}
	return t.answer(nil)
}

// MaySwap runs every filter with the placeholder taken off. Core asks nothing
// more before it gives the placeholder up.
func (pl *Placer) MaySwap(p *core.Pod, node string) error {
	t := pl.try(p)
	if t == nil {
		return errGone
	}
	if status := t.swap(node); !status.IsSuccess() {
		return t.answer(refusal{status})
	}
	if pl.distrust(p, node) > 0 && pl.hasBetterSwap(t, node) {
		return t.answer(errPassedOver)
	}
	return t.answer(nil)
}

func (t *try) swap(node string) *fwk.Status {
	status, known := t.swaps[node]
	if known {
		return status
	}
	var gone []types.UID
	for slotNode, slot := range t.pod.Slots() {
		if slotNode == node {
			gone = append(gone, slot.Key)
			break
		}
	}
	if t.swaps == nil {
		t.swaps = map[string]*fwk.Status{}
	}
	if status = t.WhatIf(node, gone); status.IsSuccess() {
		status = t.chargeHolds(node)
	}
	t.swaps[node] = status
	return status
}

// MayReserve passes a node that lacks nothing but room.
func (pl *Placer) MayReserve(p *core.Pod, node string) bool {
	t := pl.try(p)
	return t != nil && pl.Core.Room(p, node) == core.Full && t.withRoom(node).IsSuccess()
}

// CouldUse looks at the latest state of both, not at the snapshot.
func (pl *Placer) CouldUse(p *core.Pod, name string) bool {
	pod, node := pl.Host.Pod(p.Key), pl.Host.Node(name)
	return pod != nil && node != nil && couldUse(pod, node)
}

func couldUse(pod *v1.Pod, node *v1.Node) bool {
	selected, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node) // A bad selector selects nothing.
	_, tainted := corev1helpers.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations, helper.DoNotScheduleTaintsFilterFunc(), true)
	return selected && !tainted
}

// Allocated hands a pod to the pipeline. If the pod has just passed Filter on this
// snapshot, that CycleState goes with it. After a swap it has not.
func (pl *Placer) Allocated(p *core.Pod, node string) {
	allocation := pipeline.Allocation{Node: node, Failures: p.Failures}
	if t := pl.try(p); t != nil {
		allocation.Pod, allocation.State, allocation.Filtered = t.Pod, t.State, t.Filter(node)
	} else {
		allocation.Pod, allocation.Filtered = podStub(p), fwk.AsStatus(errGone)
	}
	pl.Budgets.spare(p.Key)
	pl.Pipeline.Start(allocation)
	pl.yield()
}

// yield ends the use of the present snapshot.
func (pl *Placer) yield() {
	pl.current, pl.fresh = nil, false
	pl.Host.Yield()
}

// Cancel ends a pod's attempt.
func (pl *Placer) Cancel(uid types.UID, cause error) { pl.Pipeline.Cancel(uid, cause) }

// Congested holds core back while binds only queue up.
func (pl *Placer) Congested() bool { return pl.Options.Congested() }

// NodeOpened wakes the pods that a node could help, now that core would offer it.
func (pl *Placer) NodeOpened(name string) {
	if node := pl.Host.Node(name); node != nil {
		pl.Lot.Notify(fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add}, nil, node)
	}
	pl.Lot.WakeRefusedBy(waiting.CorePlugin)
}

func slotNodes(p *core.Pod) sets.Set[string] {
	nodes := sets.New[string]()
	for node := range p.Slots() {
		nodes.Insert(node)
	}
	return nodes
}

// podStub stands for a pod that has gone, in an attempt that only reports that.
func podStub(p *core.Pod) *v1.Pod {
	return &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name, UID: p.Key}}
}
