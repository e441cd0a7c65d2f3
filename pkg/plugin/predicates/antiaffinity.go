package predicates

import (
	"iter"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity"
)

// InterPodAffinity says only that a node is ruled out. This file says by which pods.

// Avoids returns the topology keys by which one pod's required anti-affinity keeps it away from another.
func (h *Host) Avoids(pod, other *v1.Pod) (keys []string) {
	for _, term := range antiAffinity(pod) {
		if term.Matches(other, h.namespaceLabels(other.Namespace)) {
			keys = append(keys, term.TopologyKey)
		}
	}
	return keys
}

// Avoided yields each pod on the snapshot that a required anti-affinity, of either pod, keeps out of
// one domain with the given pod, and that domain's topology key. It leaves out terms about single nodes.
func (h *Host) Avoided(pod *v1.Pod) iter.Seq2[*v1.Pod, string] {
	isNarrow := func(term fwk.AffinityTerm) bool { return term.TopologyKey == v1.LabelHostname }
	own := slices.DeleteFunc(antiAffinity(pod), isNarrow)
	nodes, _ := h.snapshot.List() // A snapshot cannot fail to list.
	if len(own) == 0 {
		nodes, _ = h.snapshot.HavePodsWithRequiredAntiAffinityList()
	}
	namespaces := map[string]labels.Set{}
	matches := func(term fwk.AffinityTerm, p *v1.Pod) bool {
		if _, known := namespaces[p.Namespace]; !known {
			namespaces[p.Namespace] = h.namespaceLabels(p.Namespace)
		}
		return term.Matches(p, namespaces[p.Namespace])
	}
	return func(yield func(*v1.Pod, string) bool) {
		for _, node := range nodes {
			for _, other := range node.GetPods() {
				for _, term := range own {
					if matches(term, other.GetPod()) && !yield(other.GetPod(), term.TopologyKey) {
						return
					}
				}
				for _, term := range other.GetRequiredAntiAffinityTerms() {
					if !isNarrow(term) && matches(term, pod) && !yield(other.GetPod(), term.TopologyKey) {
						return
					}
				}
			}
		}
	}
}

func antiAffinity(pod *v1.Pod) []fwk.AffinityTerm {
	terms, _ := fwk.GetAffinityTerms(pod, fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity)) // One that cannot be parsed matches nothing.
	return terms
}

func (h *Host) namespaceLabels(name string) labels.Set {
	return interpodaffinity.GetNamespaceLabelsSnapshot(h.log, name, h.informers.Core().V1().Namespaces().Lister())
}
