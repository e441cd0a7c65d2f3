package predicates

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// Refresh brings the snapshot up to date, which ends every Try. One goroutine
// at a time may call it and use a Try, until it calls Yield.
func (h *Host) Refresh() {
	if !h.hasTurn {
		h.turn.Lock()
		h.hasTurn = true
	}
	h.snapshotMu.Lock()
	defer h.snapshotMu.Unlock()
	h.check(h.cache.UpdateSnapshot(h.log, h.snapshot))
}

// Yield ends every Try, and lets the other profiles schedule.
func (h *Host) Yield() {
	if h.hasTurn {
		h.hasTurn = false
		h.turn.Unlock()
	}
}

// Try is one pod held against one snapshot: PreFilter has run once, and Filter
// runs for the nodes that are asked about. Its State is what Reserve needs.
type Try struct {
	Pod   *v1.Pod
	State fwk.CycleState

	host *Host
	// verdict holds for every node: a refusal by PreFilter, or any plugin's error.
	verdict *fwk.Status
	// narrowed is the nodes that PreFilter has left, and narrowedBy the plugins that did it.
	narrowed   *fwk.PreFilterResult
	narrowedBy []string
	// discounted are copies of the nodes from which Discount has taken pods.
	discounted map[string]fwk.NodeInfo
	// undiscounted are the pods that Discount has yet to take from each node, since nobody has asked about it.
	undiscounted map[string]sets.Set[types.UID]
	// ideal is nil until Unbeatable has been asked.
	ideal *ideal
}

// Try runs PreFilter for a pod.
func (h *Host) Try(pod *v1.Pod) *Try { return h.try(pod, framework.NewCycleState()) }

func (h *Host) try(pod *v1.Pod, state fwk.CycleState) *Try {
	t := &Try{Pod: pod, State: state, host: h}
	t.State.Write(framework.PodsToActivateKey, framework.NewPodsToActivate())
	t.verdict = Recovering(h.log, func() (status *fwk.Status) {
		var plugins sets.Set[string]
		t.narrowed, status, plugins = h.framework.RunPreFilterPlugins(h.ctx, t.State, pod)
		t.narrowedBy = sets.List(plugins)
		return status
	})
	if t.verdict.IsSuccess() {
		t.verdict = nil
	}
	return t
}

// Recovering turns a panic in a plugin into an error for its pod.
func Recovering(log klog.Logger, run func() *fwk.Status) (status *fwk.Status) {
	defer func() {
		if cause := recover(); cause != nil {
			log.Error(nil, "A plugin panicked", "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
			status = fwk.AsStatus(fmt.Errorf("panic: %v", cause))
		}
	}()
	return run()
}

// Verdict returns the status that holds for every node, if there is one.
func (t *Try) Verdict() *fwk.Status { return t.verdict }

// NarrowedBy returns the plugins whose PreFilter ruled out nodes by name.
func (t *Try) NarrowedBy() []string { return t.narrowedBy }

// WhatIf is how one question to Filter differs from the snapshot. The zero value asks about the node as it is.
type WhatIf struct {
	// Gone are the pods that have left each node, which need not be the one in question. Those that are not there are ignored.
	Gone map[string]sets.Set[types.UID]
	// Nominated are pods that may come to the node. The pod must fit with them and without them.
	Nominated []*v1.Pod
	// Skip names filters that are not run.
	Skip []string
}

// Discount makes all later questions, about any node, take some pods of one node for gone.
func (t *Try) Discount(node string, gone sets.Set[types.UID]) {
	if t.countsAcrossNodes() || t.undiscounted[node] != nil {
		t.discount(node, gone)
		return
	}
	// While hundreds of victims are ending, a search would otherwise copy hundreds of nodes.
	if t.undiscounted == nil {
		t.undiscounted = map[string]sets.Set[types.UID]{}
	}
	t.undiscounted[node] = gone.Clone()
}

// countsAcrossNodes reports whether a pod on one node may matter to the filters on another.
func (t *Try) countsAcrossNodes() bool {
	return t.host.hasUserPlugins || !t.State.GetSkipFilterPlugins().HasAll(names.InterPodAffinity, names.PodTopologySpread, names.VolumeRestrictions)
}

func (t *Try) discount(node string, gone sets.Set[types.UID]) {
	info := t.NodeInfo(node)
	if info == nil || t.verdict != nil {
		return
	}
	if t.discounted == nil {
		t.discounted = map[string]fwk.NodeInfo{}
	}
	t.discounted[node] = info.Snapshot()
	t.endOnError(Recovering(t.host.log, func() *fwk.Status { return t.removePods(t.State, t.discounted[node], gone) }))
}

// Filter reports whether the pod fits a node.
func (t *Try) Filter(node string, whatIf WhatIf) *fwk.Status {
	h := t.host
	return t.filter(node, func(info fwk.NodeInfo) *fwk.Status {
		state := t.State
		if len(whatIf.Gone) > 0 || len(whatIf.Skip) > 0 {
			state = state.Clone()
			state.SetSkipFilterPlugins(t.State.GetSkipFilterPlugins().Clone().Insert(whatIf.Skip...))
		}
		for name, gone := range whatIf.Gone {
			left := t.NodeInfo(name)
			if left == nil {
				continue
			}
			if left = left.Snapshot(); name == node {
				info = left
			}
			if status := t.removePods(state, left, gone); !status.IsSuccess() {
				return status
			}
		}
		status := h.framework.RunFilterPlugins(h.ctx, state, t.Pod, info)
		if !status.IsSuccess() || len(whatIf.Nominated) == 0 {
			return status
		}
		return t.filterWith(state.Clone(), info.Snapshot(), whatIf.Nominated)
	})
}

func (t *Try) removePods(state fwk.CycleState, info fwk.NodeInfo, gone sets.Set[types.UID]) *fwk.Status {
	h := t.host
	for _, other := range slices.Clone(info.GetPods()) {
		if !gone.Has(other.GetPod().UID) {
			continue
		}
		if err := info.RemovePod(h.log, other.GetPod()); err != nil {
			return fwk.AsStatus(err)
		}
		keepPorts(info, other.GetPod())
		if status := h.framework.RunPreFilterExtensionRemovePod(h.ctx, state, t.Pod, other, info); !status.IsSuccess() {
			return status
		}
	}
	return nil
}

// filterWith leaves resources and devices to the caller, which counts those of nominated pods itself.
func (t *Try) filterWith(state fwk.CycleState, info fwk.NodeInfo, nominated []*v1.Pod) *fwk.Status {
	h := t.host
	state.SetSkipFilterPlugins(state.GetSkipFilterPlugins().Clone().Insert(names.NodeResourcesFit, names.DynamicResources))
	for _, pod := range nominated {
		other, _ := framework.NewPodInfo(pod) // An affinity term that cannot be parsed matches nothing.
		// InterPodAffinity would not tell, since it skips its filter for a pod that no rule concerned in PreFilter.
		if slices.ContainsFunc(h.Avoids(pod, t.Pod), labels.Set(info.Node().Labels).Has) {
			return fwk.NewStatus(fwk.Unschedulable, interpodaffinity.ErrReasonExistingAntiAffinityRulesNotMatch).WithPlugin(names.InterPodAffinity)
		}
		info.AddPodInfo(other)
		if status := h.framework.RunPreFilterExtensionAddPod(h.ctx, state, t.Pod, other, info); !status.IsSuccess() {
			return status
		}
	}
	return h.framework.RunFilterPlugins(h.ctx, state, t.Pod, info)
}

// NodeInfo returns a node as the snapshot has it, less the discounted pods, or nil.
func (t *Try) NodeInfo(node string) fwk.NodeInfo {
	if gone, ok := t.undiscounted[node]; ok {
		delete(t.undiscounted, node)
		t.discount(node, gone)
	}
	if info, ok := t.discounted[node]; ok {
		return info
	}
	info, err := t.host.snapshot.Get(node)
	if err != nil {
		return nil
	}
	return info
}

func (t *Try) filter(node string, run func(fwk.NodeInfo) *fwk.Status) *fwk.Status {
	if t.verdict != nil {
		return t.verdict
	}
	if !t.narrowed.AllNodes() && !t.narrowed.NodeNames.Has(node) {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, fmt.Sprintf("node(s) didn't satisfy plugin(s) %v", t.narrowedBy))
	}
	info := t.NodeInfo(node)
	if info == nil {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) were being removed")
	}
	return t.endOnError(Recovering(t.host.log, func() *fwk.Status { return run(info) }))
}

// endOnError ends the Try at the first error, which may have taken seconds and would on every node.
func (t *Try) endOnError(status *fwk.Status) *fwk.Status {
	if !status.IsSuccess() && !status.IsRejected() {
		t.verdict = status
	}
	return status
}

// PostFilter lets the plugins act on a pod that fits nowhere. They call the API
// server, so it is for another goroutine, which takes the Try over.
func (t *Try) PostFilter(ctx context.Context, statuses fwk.NodeToStatusReader) *fwk.Status {
	return Recovering(t.host.log, func() *fwk.Status {
		_, status := t.host.framework.RunPostFilterPlugins(ctx, t.State, t.Pod, statuses)
		return status
	})
}
