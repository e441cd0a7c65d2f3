package placement

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/bridle-scheduler/bridle/internal/devices"
	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/core"
)

// Core counts devices and the DynamicResources plugin picks them. This file has
// the cases in which the two could disagree.

// fits runs the filters, and checks that the pod's charge is right for the node.
func (t *try) fits(node string) *fwk.Status {
	status := t.Filter(node)
	if !status.IsSuccess() {
		return status
	}
	return t.chargeHolds(node)
}

// chargeHolds keeps a placeholder to nodes whose devices a member could use, and
// a pod with several possible charges to nodes where it pays enough.
func (t *try) chargeHolds(node string) *fwk.Status {
	switch {
	case len(t.pod.Charge.Candidates) > 1:
		return t.allocate(node, nil)
	case t.pod.Placeholder && namesClass(t.pod.Resources):
		return t.withProbe(node, func(probe *devices.Probe, node *v1.Node) (bool, error) {
			return probe.CanHold(t.placer.ctx, node, t.pod.Resources)
		})
	default:
		return nil
	}
}

func namesClass(size workload.Resources) bool {
	for name := range size {
		if strings.HasPrefix(name, resourcev1.ResourceDeviceClassPrefix) {
			return true
		}
	}
	return false
}

// whatIf runs the filters as if some pods had gone and, for the devices alone,
// as if those in freed had. The plugin cannot give a pod's devices back.
func (t *try) whatIf(node string, gone []types.UID, freed func(types.UID) bool, skip ...string) *fwk.Status {
	if !devices.UsedBy(t.Pod) {
		if status := t.WhatIf(node, gone, skip...); !status.IsSuccess() {
			return status
		}
		return t.chargeHolds(node)
	}
	if status := t.WhatIf(node, gone, append(skip, names.DynamicResources)...); !status.IsSuccess() {
		return status
	}
	var pods []*v1.Pod
	for _, info := range t.NodeInfo(node).GetPods() {
		if freed(info.GetPod().UID) {
			pods = append(pods, info.GetPod())
		}
	}
	return t.allocate(node, pods)
}

// allocate reports whether the pod would get devices that its charge covers, once some pods had gone.
func (t *try) allocate(node string, gone []*v1.Pod) *fwk.Status {
	return t.withProbe(node, func(probe *devices.Probe, node *v1.Node) (bool, error) {
		taken, fits, err := probe.Allocate(t.placer.ctx, node, gone)
		return fits && (len(t.pod.Charge.Candidates) < 2 || t.pod.Charge.Covers(t.pod.Size, taken)), err
	})
}

func (t *try) withProbe(node string, check func(*devices.Probe, *v1.Node) (bool, error)) *fwk.Status {
	if t.probe == nil && t.probeErr == nil {
		t.probe, t.probeErr = t.placer.prober.Probe(t.Pod)
	}
	var ok bool
	if t.probeErr == nil {
		ok, t.probeErr = check(t.probe, t.NodeInfo(node).Node())
	}
	switch {
	case t.probeErr != nil:
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, t.probeErr.Error()).WithPlugin(names.DynamicResources)
	case !ok:
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "cannot allocate all claims").WithPlugin(names.DynamicResources)
	default:
		return nil
	}
}

// withoutDevices returns a placeholder without the extended resources that a
// DeviceClass provides, for which the plugin would make a claim. Core counts them.
func (pl *Placer) withoutDevices(placeholder *v1.Pod) *v1.Pod {
	if !devices.UsedBy(placeholder) {
		return placeholder
	}
	classes := pl.Host.Framework().SharedDRAManager().DeviceClassResolver()
	pod := placeholder.DeepCopy()
	for _, container := range pod.Spec.Containers {
		for name := range container.Resources.Requests {
			if classes.GetDeviceClass(name) != nil {
				delete(container.Resources.Requests, name)
			}
		}
	}
	return pod
}

// weighCharges diagnoses a pod under each of its possible charges, and picks the
// first under which it can be placed or, failing that, has most reason to wait.
func (pl *Placer) weighCharges(t *try) *finding {
	const placeable, waitsForRoom, waitsForQuota, hopeless = 0, 1, 2, 3
	p := t.pod
	var best *finding
	var bestOutlook int
	var plugins []string
	for _, candidate := range p.Charge.Candidates {
		t.pod, t.swaps = p.Supposing(candidate), nil
		f := pl.survey(t)
		f.pod, f.candidate = p, candidate
		outlook := placeable
		switch {
		case f.refusal != nil:
			outlook, plugins = hopeless, append(plugins, f.refusal.Plugins...)
		case !pl.Core.WithinQuota(t.pod):
			outlook = waitsForQuota
		case f.cause.Kind != "":
			outlook = waitsForRoom
		}
		if best == nil || outlook < bestOutlook {
			best, bestOutlook = f, outlook
		}
		if outlook == placeable {
			break
		}
	}
	t.pod = p
	if best.refusal != nil {
		slices.Sort(plugins)
		best.refusal.Plugins = slices.Compact(plugins)
	}
	return best
}

func hasSeveralCharges(p *core.Pod) bool { return len(p.Charge.Candidates) > 1 }
