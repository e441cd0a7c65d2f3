package placement

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/core"
	"github.com/bridle-scheduler/bridle/pkg/waiting"
)

// finding is why a pod got no node.
type finding struct {
	pod *core.Pod
	// cause has no Kind if some node would do after all.
	cause cache.Cause
	// refusal is set if waiting in core cannot help: no room that others could
	// free, by leaving or by preemption, would let the pod in.
	refusal *cache.Refusal
	// candidate is the charge to go on with, for a pod that has several.
	candidate workload.Resources
	// statuses are set if every node has refused the pod.
	statuses fwk.NodeToStatusReader
}

// diagnose finds out why a pod waits. It ends the try.
func (pl *Placer) diagnose(t *try) *finding {
	look := pl.survey
	if hasSeveralCharges(t.pod) {
		look = pl.weighCharges
	}
	f := look(t)
	if statuses := f.statuses; statuses != nil {
		f.statuses = nil
		go pl.postFilter(t, statuses)
	}
	return f
}

// survey holds a pod against every node, as kube-scheduler would have.
func (pl *Placer) survey(t *try) *finding {
	p, slots := t.pod, slotNodes(t.pod)
	if p.HasSlots() && len(slots) == 0 {
		// Its placeholders are on their way out, and it is tried again after them.
		return &finding{pod: p}
	}
	statuses := framework.NewDefaultNodeToStatus()
	plugins, reasons := sets.New(t.NarrowedBy()...), sets.New[string]()
	worthWaiting := false
	for node := range pl.Core.Nodes() {
		room := pl.Core.Room(p, node)
		status := pl.statusOn(t, node, room, slots.Has(node))
		if status.IsSuccess() {
			return &finding{pod: p}
		}
		statuses.Set(node, status)
		plugins.Insert(status.Plugin())
		reasons.Insert(status.Reasons()...)
		worthWaiting = worthWaiting || (room.Possible() && t.couldOpen(node, room, status))
	}

	f := &finding{pod: p}
	if node := t.Pod.Status.NominatedNodeName; t.awaitsVictims() {
		f.cause = cache.AwaitingVictims(node)
		return f
	}
	verdict := t.Verdict()
	if verdict != nil && !verdict.IsRejected() {
		f.cause = cache.Cause{Kind: cache.CauseError, Message: verdict.Message(), Gist: "error in " + verdict.Plugin()}
		f.refusal = &cache.Refusal{Cost: time.Since(t.began)}
		return f
	}
	fit := framework.FitError{Pod: t.Pod, NumAllNodes: statuses.Len(), Diagnosis: framework.Diagnosis{NodeToStatus: statuses}}
	if verdict != nil {
		fit.Diagnosis.PreFilterMsg = verdict.Message()
		plugins.Insert(verdict.Plugin())
		reasons = sets.New(verdict.Message())
	}
	f.cause = cache.Cause{Kind: cache.CauseCluster, Message: fit.Error(), Gist: "no node: " + strings.Join(sets.List(reasons), ";")}

	// Core neither reserves nor preempts for a member, and one that is stuck holds up the rest.
	if !worthWaiting || p.HasSlots() {
		if plugins.Delete(""); p.HasSlots() {
			plugins.Insert(names.NodeResourcesFit)
		} else if len(plugins) == 0 {
			plugins.Insert(waiting.CorePlugin)
		}
		f.refusal = &cache.Refusal{Plugins: sets.List(plugins), Ticket: pl.ticket, Cost: time.Since(t.began)}
	}
	f.statuses = statuses
	return f
}

// statusOn joins the filters' verdict on a node with core's.
func (pl *Placer) statusOn(t *try, node string, room core.Room, hasSlot bool) *fwk.Status {
	if hasSlot {
		return t.swap(node)
	}
	if room == core.Closed {
		return coreStatus("node(s) were unschedulable")
	}
	status := t.fits(node)
	switch {
	case !status.IsSuccess() && room == core.TooSmall && status.Plugin() == names.NodeResourcesFit:
		// That plugin's hints would wake the pod whenever any other one ends.
		return coreStatus(status.Reasons()...)
	case !status.IsSuccess() || room == core.Open:
		return status
	case room == core.Reserved:
		return coreStatus("node(s) were reserved for another pod")
	}
	var reasons []string
	for _, name := range pl.Core.Lacks(t.pod, node, nil) {
		if name == workload.ResourceCPU {
			name = "cpu"
		}
		reasons = append(reasons, fmt.Sprintf("Insufficient %s", name))
	}
	return coreStatus(reasons...)
}

func coreStatus(reasons ...string) *fwk.Status {
	return fwk.NewStatus(fwk.Unschedulable, reasons...).WithPlugin(waiting.CorePlugin)
}

// couldOpen reports whether other pods' leaving could let the pod onto a node
// that core will not offer now. Core has no reason to act on one that it does offer.
func (t *try) couldOpen(node string, room core.Room, status *fwk.Status) bool {
	switch {
	case room == core.Reserved:
		return status.Plugin() == waiting.CorePlugin
	case room != core.Full || t.Verdict() != nil:
		return false
	case status.Plugin() == waiting.CorePlugin:
		return true
	default:
		relaxed := t.withRoom(node)
		return relaxed.IsSuccess() || relaxed.Code() == fwk.Unschedulable
	}
}

// postFilter runs beside core's loop. A plugin that has done something about the
// pod, or has failed to, has it tried again.
func (pl *Placer) postFilter(t *try, statuses fwk.NodeToStatusReader) {
	// After a refusal in PreFilter, the later plugins fail for want of their state.
	if status := t.PostFilter(pl.ctx, statuses); status.IsSuccess() || (!status.IsRejected() && t.Verdict() == nil) {
		pl.Lot.Wake(t.Pod.UID)
	}
}
