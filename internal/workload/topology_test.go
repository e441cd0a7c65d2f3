package workload

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestExclusivePodsAreOneSetHoweverTheirSelectorIsSpelled(t *testing.T) {
	topologyOf := func(job string, selector metav1.LabelSelector, apartBy string) PodTopology {
		return exclusiveTopology(&v1.Pod{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"job": job}},
			Spec: v1.PodSpec{Affinity: &v1.Affinity{
				PodAffinity:     &v1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{TopologyKey: "rack", LabelSelector: &selector}}},
				PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{TopologyKey: apartBy}}},
			}},
		})
	}
	byLabel := metav1.LabelSelector{MatchLabels: map[string]string{"job": "a"}}
	byExpression := metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "job", Operator: metav1.LabelSelectorOpIn, Values: []string{"a"}}}}
	want := PodTopology{Topology: Topology{Required: Level{Label: "rack"}}, Set: "job=a", ByAffinity: true}
	for name, c := range map[string]struct{ got, want PodTopology }{
		"by a label":             {topologyOf("a", byLabel, "rack"), want},
		"by an expression":       {topologyOf("a", byExpression, "rack"), want},
		"near another job":       {topologyOf("b", byLabel, "rack"), PodTopology{}},
		"apart by another label": {topologyOf("a", byLabel, v1.LabelHostname), PodTopology{}},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, c.got, c.want)
		}
	}
}
