package devices

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
)

func labelled(node *v1.Node, labels ...string) *v1.Node {
	for i := 0; i < len(labels); i += 2 {
		node.Labels[labels[i]] = labels[i+1]
	}
	return node
}

// modelCluster has device-plugin nodes of the models a, b and c, of which the queues name the first two.
func modelCluster() *Ledger {
	l := NewLedger()
	for _, model := range []string{"a", "b", "c"} {
		l.SetNode(labelled(makeNode(model, 4), "model", model))
	}
	l.SetNode(labelled(makeNode("no-gpus", 0), "model", "d"))
	l.SetModels([]string{"vcore", gpuName, gpuName + "@model=b", gpuName + "@model=a", gpuName + "@model=d"})
	return l
}

func models(text string) string { return strings.ReplaceAll(text, "ext@model=", "") }

func TestTheModelsThatAPodMayPayFor(t *testing.T) {
	isC := v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{{Key: "model", Operator: v1.NodeSelectorOpIn, Values: []string{"c"}}}}
	for name, test := range map[string]struct {
		change func(*v1.PodSpec)
		want   string
	}{
		"no selector":   {func(*v1.PodSpec) {}, "ext=2 a=2 | ext=2 b=2 | ext=2 (other)=2"},
		"by the label":  {func(s *v1.PodSpec) { s.NodeSelector = map[string]string{"model": "b"} }, "ext=2 b=2"},
		"by any label":  {func(s *v1.PodSpec) { s.NodeSelector = map[string]string{"rack": "c"} }, "ext=2 (other)=2"},
		"no such node":  {func(s *v1.PodSpec) { s.NodeSelector = map[string]string{"model": "d"} }, "ext=2"},
		"already bound": {func(s *v1.PodSpec) { s.NodeName = "b" }, "ext=2 b=2"},
		"a preference": {func(s *v1.PodSpec) {
			s.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []v1.PreferredSchedulingTerm{{Weight: 1, Preference: isC}}}}
		}, "ext=2 (other)=2 | ext=2 a=2 | ext=2 b=2"},
	} {
		t.Run(name, func(t *testing.T) {
			l, pod := modelCluster(), requesting(makePod("p"), gpus(2))
			test.change(&pod.Spec)
			l.SetPod(pod, false)
			NewWithT(t).Expect(models(charged(l, "p"))).To(Equal(test.want))
		})
	}
}

func TestModelsFollowLabelsAndQueues(t *testing.T) {
	g, l := NewWithT(t), modelCluster()
	l.SetPod(bound(requesting(makePod("p"), gpus(1)), "a", 1), false)
	l.Changes()
	g.Expect(models(brief(l.Node("a"), l.Node("c"), l.Node("no-gpus")))).To(Equal("a=4 | (other)=4 | "))

	l.SetNode(labelled(makeNode("a", 4), "model", "b"))
	nodes, pods := l.Changes()
	g.Expect(nodes).To(ConsistOf("a"))
	g.Expect(pods).To(HaveLen(1))
	g.Expect(models(charged(l, "p"))).To(Equal("ext=1 b=1"))

	l.SetModels([]string{gpuName})
	nodes, _ = l.Changes()
	g.Expect(nodes).To(ConsistOf("a", "b", "c"))
	g.Expect(l.Node("a")).To(BeEmpty())
	g.Expect(l.Pod("p").Candidates).To(BeEmpty())
}

func TestAClaimPaysForTheModelOfItsNode(t *testing.T) {
	g, l := NewWithT(t), newCluster("ss")
	l.SetModels([]string{gpuName + "@rack=n0"})
	l.SetClaim(makeClaim("c", exactly("gpu", 1)))
	l.SetPod(makePod("p", "c"), false)
	g.Expect(brief(l.Node("n0"))).To(Equal("gpu=2 ext=2 ext@rack=n0=2"))
	g.Expect(charged(l, "p")).To(Equal("gpu=1 ext=1 ext@rack=n0=1"))
}
