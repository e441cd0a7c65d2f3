package placement

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// This file reads the rules that pods have about each other. Members are placed one
// after another, so one with a required affinity can only follow those before it.

func requiredAffinity(m *cache.Member) []v1.PodAffinityTerm {
	return fwk.GetPodAffinityTerms(m.Planned().Spec.Affinity)
}

// neededFirst moves the members that must be near others, such as their driver, behind those.
func neededFirst(members []*cache.Member) []*cache.Member {
	if len(members) == 1 || !slices.ContainsFunc(members, func(m *cache.Member) bool { return len(requiredAffinity(m)) > 0 }) {
		return members
	}
	all, kindOf := kinds(members), map[*cache.Member]int{}
	for _, m := range members {
		kindOf[m] = slices.IndexFunc(all, func(k kind) bool { return k.has(m) })
	}
	// depth is the longest chain of kinds that must come before one. Kinds that need each other have no order that works.
	depth, visited := make([]int, len(all)), make([]bool, len(all))
	var visit func(at int) int
	visit = func(at int) int {
		if !visited[at] {
			visited[at] = true
			for _, other := range neededBy(all[at].Member, members) {
				depth[at] = max(depth[at], visit(kindOf[other])+1)
			}
		}
		return depth[at]
	}
	for at := range all {
		visit(at)
	}
	return sortMembers(members, func(a, b *cache.Member) int { return depth[kindOf[a]] - depth[kindOf[b]] })
}

// neededBy returns those of some members that one has a required affinity to. A pod that meets its own terms may be the first anywhere.
func neededBy(m *cache.Member, members []*cache.Member) []*cache.Member {
	if !slices.ContainsFunc(requiredAffinity(m), func(term v1.PodAffinityTerm) bool { return !selects(term.LabelSelector, m.Object) }) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(members), func(other *cache.Member) bool { return !needs(m.Planned(), other.Object) })
}

// Needs reports whether the member has a required affinity to a pod.
func (m *Try) Needs(p *cache.Pod) bool { return needs(m.pod, p.Object) }

func needs(pod, other *v1.Pod) bool {
	return slices.ContainsFunc(fwk.GetPodAffinityTerms(pod.Spec.Affinity), func(term v1.PodAffinityTerm) bool { return selects(term.LabelSelector, other) })
}

// selects reports false for a selector that cannot be parsed, about which the filter speaks.
func selects(selector *metav1.LabelSelector, pod *v1.Pod) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(labels.Set(pod.Labels))
}

// spreadCounts reports whether a spread constraint that one pod must keep counts another.
func spreadCounts(pod, other *v1.Pod) bool {
	return pod.Namespace == other.Namespace && slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, func(c v1.TopologySpreadConstraint) bool {
		return c.WhenUnsatisfiable == v1.DoNotSchedule && selects(c.LabelSelector, other)
	})
}
