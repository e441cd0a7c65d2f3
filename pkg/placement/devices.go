package placement

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/bridle-scheduler/bridle/internal/devices"
	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
)

// Sizes count devices and the DynamicResources plugin picks them. This file has
// the questions about devices that the plugin cannot answer.

// canHoldDevices keeps a placeholder to nodes whose devices a member could use.
func (m *Try) canHoldDevices(n *cache.Node, size workload.Resources) *fwk.Status {
	for name := range size {
		if strings.HasPrefix(name, resourcev1.ResourceDeviceClassPrefix) && m.Resources[name] > 0 {
			probe, err := m.ownProbe()
			if err != nil {
				return deviceStatus(false, err)
			}
			return deviceStatus(probe.CanHold(m.trial.planner.ctx, n.Object, m.Resources))
		}
	}
	return nil
}

// getsDevices reports whether the member would get devices that its size pays for.
func (m *Try) getsDevices(n *cache.Node, size workload.Resources, gone []*cache.Pod) *fwk.Status {
	t := m.trial
	probe, err := m.ownProbe()
	var freed, beside []*v1.Pod
	if t.whatIf {
		freed, beside = t.goneFrom(n, gone), t.membersOn(n)
	}
	if err == nil && t.whatIf && m.SharesClaim {
		if reaches, err := m.reachesSharedDevices(probe, n); !reaches {
			return deviceStatus(false, err)
		}
	}
	if err == nil && len(beside) > 0 {
		probe, err = probe.For(append(beside, m.pod)...)
	}
	if err != nil {
		return deviceStatus(false, err)
	}
	taken, fits, err := probe.Allocate(t.planner.ctx, n.Object, freed)
	return deviceStatus(fits && (len(m.Sizes) == 1 || len(beside) > 0 || m.Charge.Covers(size, taken)), err)
}

// reachesSharedDevices reports whether a node could use the devices that an earlier member will get for a claim of this one.
func (m *Try) reachesSharedDevices(probe *devices.Probe, n *cache.Node) (bool, error) {
	for _, place := range m.trial.Places {
		if place.Node == n || place.Member.SharesClaim {
			continue
		}
		if reaches, err := probe.Reaches(m.trial.planner.ctx, n.Object, place.Member.Object, place.Node.Object); !reaches {
			return false, err
		}
	}
	return true, nil
}

// competesForDevices reports whether the member might get a device without which a holder could not start.
// A count does not keep those, if the holder's claims choose among the devices of their class.
func (m *Try) competesForDevices(n *cache.Node, held *cache.HeldRoom) bool {
	t := m.trial
	if m.Placeholder || !devices.UsedBy(m.pod) {
		return false
	}
	var holders []*v1.Pod
	chooses := false
	for _, p := range held.Pods {
		holders = append(holders, p.Object)
		chooses = chooses || slices.ContainsFunc(predicates.Claims(t.planner.Host.Framework(), p.Object), devices.Chooses)
	}
	if !chooses {
		return false
	}
	// The pods that have come since the holder began to wait must not be waited for, or there would always be another.
	gone := n.Departed(t.planner.Clock.Now())
	for _, p := range n.Pods {
		if p.Leaving() || (!held.Hold.Firm() && !p.Permanent() && !p.StartedAt().After(held.Hold.Unit.Since)) {
			gone = append(gone, p.Object)
		}
	}
	probe, err := m.ownProbe()
	return err != nil || probe.Competes(t.planner.ctx, n.Object, holders, gone)
}

// ownProbe reads the devices once for a Trial that reserves none, and otherwise once for each member.
func (m *Try) ownProbe() (_ *devices.Probe, err error) {
	switch t := m.trial; {
	case m.probe != nil:
	case t.probe != nil && (t.whatIf || m.Placeholder):
		m.probe, err = t.probe.For(m.pod)
	default:
		if m.probe, err = t.planner.prober.Probe(m.pod); err == nil {
			t.probe = m.probe
		}
	}
	return m.probe, err
}

func (t *Trial) goneFrom(n *cache.Node, more []*cache.Pod) []*v1.Pod {
	pods := n.Departed(t.planner.Clock.Now())
	for _, p := range more {
		pods = append(pods, p.Object)
	}
	if change := t.nodes[n]; change != nil {
		for uid := range change.gone {
			pods = append(pods, n.Pods[uid].Object)
		}
	}
	return pods
}

func (t *Trial) membersOn(n *cache.Node) []*v1.Pod {
	if change := t.nodes[n]; change != nil {
		return slices.Clip(change.members)
	}
	return nil
}

func deviceStatus(fits bool, err error) *fwk.Status {
	switch {
	case err != nil:
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, err.Error()).WithPlugin(names.DynamicResources)
	case !fits:
		return fwk.NewStatus(fwk.Unschedulable, "cannot allocate all claims").WithPlugin(names.DynamicResources)
	default:
		return nil
	}
}
