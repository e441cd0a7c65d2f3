package placement

import (
	"slices"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// A hold keeps amounts. A pod that leaves those alone could still take the very device or volume
// that the holder needs, or break one of its rules about other pods. This file keeps such a pod out.

// conflict is why a member must stay out of some nodes, whether or not they are held.
type conflict struct {
	hold   *cache.Hold
	plugin string
	// The nodes are those with one value of a label, or all if there is no key. With outside, they are all others.
	key, value string
	outside    bool
}

// spoilsHold returns nil unless the member, on a node, would keep a holder from starting.
func (m *Try) spoilsHold(n *cache.Node) *fwk.Status {
	t := m.trial
	if len(t.planner.Cache.Holds()) == 0 || t.Unit.Hold.Firm() {
		return nil // A unit that has won its room waits for no other.
	}
	for _, held := range n.Held {
		if !t.keptOutBy(held.Hold) {
			continue
		}
		if plugin := m.conflictOn(n, held); plugin != "" {
			return t.refuseFor(held.Hold, plugin)
		}
	}
	if !m.knowsConflicts {
		m.conflicts, m.knowsConflicts = m.wideConflicts(), true
	}
	for _, c := range m.conflicts {
		if value, has := n.Object.Labels[c.key]; c.key == "" || (has && value == c.value) != c.outside {
			t.HeldAfar = true
			return t.refuseFor(c.hold, c.plugin)
		}
	}
	return nil
}

func (t *Trial) refuseFor(h *cache.Hold, plugin string) *fwk.Status {
	t.noteHold(h)
	return fwk.NewStatus(fwk.Unschedulable, heldFor(h)).WithPlugin(plugin)
}

// conflictOn returns the plugin, if any, that might refuse a holder its node once the member is there.
func (m *Try) conflictOn(n *cache.Node, held *cache.HeldRoom) (plugin string) {
	pl := m.trial.planner
	switch {
	case slices.ContainsFunc(held.Pods, func(p *cache.Pod) bool { return spreadCounts(p.Object, m.pod) }):
		return names.PodTopologySpread
	case slices.ContainsFunc(held.Pods, func(p *cache.Pod) bool { return pl.competeForVolumes(p.Object, m.pod) }):
		return names.VolumeBinding
	case m.competesForDevices(n, held):
		return names.DynamicResources
	default:
		return ""
	}
}

// wideConflicts returns those that reach beyond the nodes that are held.
func (m *Try) wideConflicts() (conflicts []conflict) {
	t, pl := m.trial, m.trial.planner
	exclusive := pl.exclusiveClaims(m.pod)
	for _, h := range pl.Cache.Holds() {
		for _, place := range h.Places {
			holder := place.Member.Object
			if len(exclusive) > 0 && holder.Namespace == m.pod.Namespace && slices.ContainsFunc(volumeClaims(holder), exclusive.Has) && t.keptOutBy(h) {
				conflicts = append(conflicts, conflict{hold: h, plugin: names.VolumeRestrictions})
			}
			if place.Node.Object == nil {
				continue
			}
			for _, key := range pl.keysApart(holder, m.pod) {
				if value, has := place.Node.Object.Labels[key]; has && t.keptOutBy(h) {
					conflicts = append(conflicts, conflict{h, names.InterPodAffinity, key, value, false})
				}
			}
			// The first of some pods that must be together may go anywhere, and for a preemptor that choice is made.
			for _, term := range fwk.GetPodAffinityTerms(holder.Spec.Affinity) {
				if h.Firm() && holder.Namespace == m.pod.Namespace && selects(term.LabelSelector, holder) && selects(term.LabelSelector, m.pod) && t.keptOutBy(h) {
					conflicts = append(conflicts, conflict{h, names.InterPodAffinity, term.TopologyKey, place.Node.Object.Labels[term.TopologyKey], true})
				}
			}
		}
	}
	return conflicts
}
