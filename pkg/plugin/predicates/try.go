package predicates

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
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
	filtered   map[string]*fwk.Status
	// ideal is nil until Unbeatable has been asked.
	ideal *ideal
}

// Try runs PreFilter for a pod.
func (h *Host) Try(pod *v1.Pod) *Try {
	t := &Try{Pod: pod, State: framework.NewCycleState(), host: h, filtered: map[string]*fwk.Status{}}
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

// Filter reports whether the pod fits a node as it is.
func (t *Try) Filter(node string) *fwk.Status {
	status, known := t.filtered[node]
	if !known || t.verdict != nil {
		status = t.filter(node, func(info fwk.NodeInfo) *fwk.Status {
			return t.host.framework.RunFilterPlugins(t.host.ctx, t.State, t.Pod, info)
		})
		t.filtered[node] = status
	}
	return status
}

// WhatIf reports whether the pod would pass the filters, but for those skipped,
// if the given pods had left the node. Pods that are not there are ignored.
func (t *Try) WhatIf(node string, gone []types.UID, skip ...string) *fwk.Status {
	h := t.host
	return t.filter(node, func(info fwk.NodeInfo) *fwk.Status {
		state := t.State.Clone()
		state.SetSkipFilterPlugins(t.State.GetSkipFilterPlugins().Clone().Insert(skip...))
		pods := info.GetPods()
		if len(gone) > 0 {
			info = info.Snapshot()
		}
		for _, other := range pods {
			if !slices.Contains(gone, other.GetPod().UID) {
				continue
			}
			if err := info.RemovePod(h.log, other.GetPod()); err != nil {
				return fwk.AsStatus(err)
			}
			if status := h.framework.RunPreFilterExtensionRemovePod(h.ctx, state, t.Pod, other, info); !status.IsSuccess() {
				return status
			}
		}
		return h.framework.RunFilterPlugins(h.ctx, state, t.Pod, info)
	})
}

// NodeInfo returns a node as the snapshot has it, or nil.
func (t *Try) NodeInfo(node string) fwk.NodeInfo {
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
