package placement

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"
	"k8s.io/utils/ptr"

	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
)

// Shape is all that the filters for room, labels, taints, volumes and devices read of a pod.
type Shape struct {
	size, nodes, claims string
	priority            int32
}

// ShapeOf reports false for a unit with rules about other pods, or with objects that are its alone.
func (pl *Planner) ShapeOf(u *cache.Unit) (Shape, bool) {
	m, spec := u.Members[0], &u.Members[0].Object.Spec
	affinity := ptr.Deref(spec.Affinity, v1.Affinity{})
	if u.Gang != nil || u.HasTopology() || pl.Host.HasUserPlugins() || len(m.Sizes) > 1 || m.RequiredNode != "" || len(spec.TopologySpreadConstraints) > 0 ||
		affinity.PodAffinity != nil || affinity.PodAntiAffinity != nil || len(schedutil.GetHostPorts(m.Object)) > 0 {
		return Shape{}, false
	}
	nodes := fmt.Sprintf("%q %v", spec.NodeSelector, affinity.NodeAffinity)
	for _, t := range spec.Tolerations {
		nodes += fmt.Sprintf("%q", [...]string{t.Key, string(t.Operator), t.Value, string(t.Effect)})
	}
	claims, ok := pl.claimsOf(m.Object)
	return Shape{size: m.Sizes[0].String(), nodes: nodes, claims: claims, priority: u.Priority}, ok
}

// claimsOf names a pod's volume claims, and spells out the device claims that were made for it from templates.
func (pl *Planner) claimsOf(pod *v1.Pod) (_ string, ok bool) {
	var text strings.Builder
	for _, v := range pod.Spec.Volumes {
		switch {
		case v.PersistentVolumeClaim != nil:
			fmt.Fprintf(&text, "%s/%s ", pod.Namespace, v.PersistentVolumeClaim.ClaimName)
		case v.Projected == nil && v.ConfigMap == nil && v.Secret == nil && v.EmptyDir == nil && v.DownwardAPI == nil && v.HostPath == nil:
			return "", false
		}
	}
	claims := predicates.Claims(pl.Host.Framework(), pod)
	for _, claim := range claims {
		if claim.Status.Allocation != nil || claim.DeletionTimestamp != nil || !metav1.IsControlledBy(claim, pod) {
			return "", false
		}
		text.WriteString(claim.Spec.String())
	}
	return text.String(), len(claims) == len(pod.Spec.ResourceClaims)
}

// HoldsForShape reports whether a plan that has failed, and its diagnosis if there is one, would be the same for any pod of that shape.
func (pl *Planner) HoldsForShape(plan *Plan, d *cache.Diagnosis) bool {
	byShape := func(plugin string) bool {
		return readsOnlyTheNode(plugin) || plugin == names.DynamicResources || plugin == names.VolumeBinding || plugin == names.VolumeZone
	}
	return all(plan.RefusedBy.UnsortedList(), byShape) && (d == nil || (d.Cause.Kind == cache.CauseCluster && all(d.Plugins, byShape)))
}

// readsOnlyTheNode reports whether a filter's answer stands until the node's labels or taints change.
func readsOnlyTheNode(plugin string) bool {
	return plugin == names.NodeAffinity || plugin == names.TaintToleration || plugin == names.NodeUnschedulable
}

func all(plugins []string, test func(string) bool) bool {
	return !slices.ContainsFunc(plugins, func(plugin string) bool { return !test(plugin) })
}
