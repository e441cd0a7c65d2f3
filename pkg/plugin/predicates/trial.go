package predicates

import (
	"context"
	"slices"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"
)

// Trial puts the members of a gang on the snapshot one after another, so that each
// sees those before it. It writes nothing to the API server, and Close undoes all of it.
type Trial struct {
	host *Host
	// group lets members share a claim whose allocation is only planned.
	group *framework.CycleState
	undo  []func()
}

// NewTrial starts a Trial, which must be closed before the next Refresh or Yield.
func (h *Host) NewTrial() *Trial { return &Trial{host: h, group: framework.NewCycleState()} }

// trialReservers returns the plugins whose Reserve only takes devices and volumes
// in memory. A user's plugin is not among them, since its Reserve may do anything.
func trialReservers(f framework.Framework) (reservers []fwk.ReservePlugin) {
	for _, plugin := range f.EnqueueExtensions() {
		reserver, ok := plugin.(fwk.ReservePlugin)
		if ok && (plugin.Name() == names.DynamicResources || plugin.Name() == names.VolumeBinding) {
			reservers = append(reservers, reserver)
		}
	}
	return reservers
}

// Try runs PreFilter for the next member.
func (t *Trial) Try(pod *v1.Pod) *Try {
	state := framework.NewCycleState()
	state.SetPodGroupSchedulingCycle(t.group)
	return t.host.try(pod, state)
}

// Assume counts a member on a node.
func (t *Trial) Assume(try *Try, node string) *fwk.Status {
	h, pod := t.host, *try.Pod
	pod.Spec.NodeName = node
	info, _ := framework.NewPodInfo(&pod) // An affinity term that cannot be parsed matches nothing.
	h.snapshotMu.Lock()
	defer h.snapshotMu.Unlock()
	if err := h.snapshot.AssumePod(info); err != nil {
		return fwk.AsStatus(err)
	}
	t.undo = append(t.undo, func() { h.forget(&pod) })
	return nil
}

func (h *Host) forget(pod *v1.Pod) {
	h.check(h.snapshot.ForgetPod(h.log, pod))
	if node, err := h.snapshot.Get(pod.Spec.NodeName); err == nil {
		keepPorts(node, pod)
	}
}

// keepPorts is for a node from which a pod has been removed, which frees its host ports without a count.
// In a Trial a member may have the same port as a pod that is only taken for gone.
func keepPorts(node fwk.NodeInfo, removed *v1.Pod) {
	if len(schedutil.GetHostPorts(removed)) == 0 {
		return
	}
	for _, other := range node.GetPods() {
		for _, port := range schedutil.GetHostPorts(other.GetPod()) {
			node.GetUsedPorts().Add(port.HostIP, string(port.Protocol), port.HostPort)
		}
	}
}

// Reserve takes the devices and volumes that Filter has found for a member on a node.
func (t *Trial) Reserve(try *Try, node string, skip ...string) *fwk.Status {
	h := t.host
	for _, plugin := range h.trialReservers {
		if try.State.GetSkipFilterPlugins().Has(plugin.Name()) || slices.Contains(skip, plugin.Name()) {
			continue
		}
		t.undo = append(t.undo, func() {
			// Unreserve would also clear what an earlier attempt has left in the API server. An ended context stops that.
			offline, cancel := context.WithCancel(klog.NewContext(h.ctx, logr.Discard()))
			cancel()
			plugin.Unreserve(offline, try.State, try.Pod, node)
		})
		if status := Recovering(h.log, func() *fwk.Status { return plugin.Reserve(h.ctx, try.State, try.Pod, node) }); !status.IsSuccess() {
			return status.WithPlugin(plugin.Name())
		}
	}
	return nil
}

// Close takes all members off again.
func (t *Trial) Close() {
	t.host.snapshotMu.Lock()
	defer t.host.snapshotMu.Unlock()
	for _, undo := range slices.Backward(t.undo) {
		undo()
	}
	t.undo = nil
}
