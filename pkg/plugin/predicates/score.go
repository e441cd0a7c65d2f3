package predicates

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// unconditionalScorers returns the enabled Score plugins of which it cannot be
// told from a pod whether they care about it.
func unconditionalScorers(f framework.Framework) sets.Set[string] {
	return enabledScorers(f).Delete(names.NodeAffinity, names.InterPodAffinity, names.PodTopologySpread,
		names.TaintToleration, names.DynamicResources, names.VolumeBinding)
}

func enabledScorers(f framework.Framework) sets.Set[string] {
	scorers := sets.New[string]()
	for _, plugin := range f.ListPlugins().Score.Enabled {
		scorers.Insert(plugin.Name)
	}
	return scorers
}

// Scorers returns the enabled Score plugins that may have a say about any pod.
func (h *Host) Scorers() sets.Set[string] { return h.scorers }

// HasPreference reports whether the pod, its claims or a taint prefers some nodes to others.
func (t *Try) HasPreference() bool {
	t.host.mu.RLock()
	discouraged := len(t.host.discouraging) > 0
	t.host.mu.RUnlock()
	return discouraged || prefersByAffinity(t.Pod.Spec.Affinity) || t.prefersDevices() ||
		slices.ContainsFunc(t.Pod.Spec.TopologySpreadConstraints, func(c v1.TopologySpreadConstraint) bool {
			return c.WhenUnsatisfiable == v1.ScheduleAnyway
		})
}

func prefersByAffinity(a *v1.Affinity) bool {
	return a != nil && (a.NodeAffinity != nil && len(a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 ||
		a.PodAffinity != nil && len(a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 ||
		a.PodAntiAffinity != nil && len(a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0)
}

func (t *Try) prefersDevices() bool {
	return slices.ContainsFunc(Claims(t.host.framework, t.Pod), func(claim *resourcev1.ResourceClaim) bool {
		return claim.Status.Allocation == nil && slices.ContainsFunc(claim.Spec.Devices.Requests, func(r resourcev1.DeviceRequest) bool {
			return len(r.FirstAvailable) > 1
		})
	})
}

// Claims returns those of a pod's ResourceClaims that exist.
func Claims(handle fwk.Handle, pod *v1.Pod) []*resourcev1.ResourceClaim {
	var claims []*resourcev1.ResourceClaim
	for i := range pod.Spec.ResourceClaims {
		name, _, err := resourceclaim.Name(pod, &pod.Spec.ResourceClaims[i])
		if err != nil || name == nil {
			continue
		}
		if claim, err := handle.SharedDRAManager().ResourceClaims().Get(pod.Namespace, *name); err == nil {
			claims = append(claims, claim)
		}
	}
	return claims
}

// Best returns those of the nodes, which have passed Filter, that share the top
// score. If only is not empty, no other plugin scores. After a plugin's error
// it returns none, and the Try has that Verdict.
func (t *Try) Best(nodes []string, only ...string) sets.Set[string] {
	h := t.host
	infos := make([]fwk.NodeInfo, len(nodes))
	for i, node := range nodes {
		infos[i] = t.NodeInfo(node)
	}
	var scores []fwk.NodePluginScores
	t.endOnError(Recovering(h.log, func() (status *fwk.Status) {
		if status = h.framework.RunPreScorePlugins(h.ctx, t.State, t.Pod, infos); !status.IsSuccess() {
			return status
		}
		if len(only) > 0 {
			t.State.SetSkipScorePlugins(h.enabledScorers.Clone().Delete(only...).Union(t.State.GetSkipScorePlugins()))
		}
		scores, status = h.framework.RunScorePlugins(h.ctx, t.State, t.Pod, infos)
		return status
	}))
	best, top := sets.New[string](), int64(-1)
	for _, score := range scores {
		if score.TotalScore > top {
			top = score.TotalScore
			clear(best)
		}
		if score.TotalScore == top {
			best.Insert(score.Name)
		}
	}
	return best
}
