package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("A filter", Label("predicates"), func() {
	node := func() fixture.NodeBuilder { return fixture.Node("n1").Zone("a") }
	pod := func() fixture.PodBuilder { return fixture.Pod("p") }
	neighbour := func() fixture.PodBuilder { return fixture.Pod("neighbour").Label("app", "db") }
	databases := &metav1.LabelSelector{MatchLabels: map[string]string{"app": "db"}}
	nearDatabase := []v1.PodAffinityTerm{{LabelSelector: databases, TopologyKey: v1.LabelTopologyZone}}
	affinity := func(a v1.Affinity) func(*v1.Pod) { return func(pod *v1.Pod) { pod.Spec.Affinity = &a } }
	hostPort := func(pod *v1.Pod) {
		pod.Spec.Containers[0].Ports = []v1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
	}
	spread := func(pod *v1.Pod) {
		pod.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{
			{MaxSkew: 1, TopologyKey: v1.LabelTopologyZone, WhenUnsatisfiable: v1.DoNotSchedule, LabelSelector: databases},
		}
	}
	avoidDatabase := affinity(v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: nearDatabase}})
	type objects = []fixture.Object

	// Without its event, a parked pod would wait far longer than the spec does.
	DescribeTable("holds a pod, says why, and lets it go on the event that helps",
		func(present objects, reason string, help func()) {
			cluster.Create(present...)
			cluster.StartScheduler()
			Eventually(cluster.Pod("p")).Should(harness.LackANode("nodes are available", reason))
			help()
			Eventually(cluster.Pod("p")).Should(harness.BeRunning())
		},
		Entry("a node selector, and a label", objects{node(), pod().NodeSelector("disk", "ssd")},
			"1 node(s) didn't match Pod's node affinity/selector", func() { cluster.Label(node(), "disk", "ssd") }),
		Entry("an affinity for a node's name, and that node", objects{node(), pod().With(affinity(v1.Affinity{NodeAffinity: &v1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{
				MatchFields: []v1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: v1.NodeSelectorOpIn, Values: []string{"n2"}}},
			}}},
		}}))}, "NodeAffinity", func() { cluster.Create(fixture.Node("n2")) }),
		Entry("a taint, and its removal", objects{node().Taint("repair", v1.TaintEffectNoSchedule), pod()},
			"untolerated taint", func() { cluster.Patch(node(), `{"spec": {"taints": null}}`) }),
		Entry("a taint, and a toleration", objects{node().Taint("repair", v1.TaintEffectNoSchedule), pod()},
			"untolerated taint", func() {
				harness.Update(cluster, pod(), func(p *v1.Pod) { fixture.PodBuilder{Pod: p}.Tolerate("repair") })
			}),
		Entry("a host port, and the end of its holder", objects{node(), neighbour().With(hostPort).Scheduler("other").On("n1"), pod().With(hostPort)},
			"didn't have free ports", func() { cluster.Finish(neighbour()) }),
		Entry("pod affinity, and the partner's bind",
			objects{node(), pod().With(affinity(v1.Affinity{PodAffinity: &v1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: nearDatabase}}))},
			"didn't match pod affinity rules", func() { cluster.Create(neighbour()) }),
		Entry("anti-affinity, and a new label on the rival", objects{node(), neighbour().On("n1"), pod().With(avoidDatabase)},
			"didn't match pod anti-affinity rules", func() { cluster.Label(neighbour(), "app", "cache") }),
		Entry("another pod's anti-affinity, and its deletion", objects{node(), neighbour().On("n1").With(avoidDatabase), pod().Label("app", "db")},
			"existing pods anti-affinity", func() { cluster.Delete(neighbour()) }),
		Entry("spreading, and the removal of the zone that has no room",
			objects{node(), fixture.Node("small").Zone("b").CPU("1"), neighbour().On("n1"), pod().CPU("2").Label("app", "db").With(spread)},
			"didn't match pod topology spread constraints", func() { cluster.Delete(fixture.Node("small")) }),
		Entry("an extended resource, and its device plugin", objects{node(), pod().Request("example.com/fpga", "1")},
			"Insufficient example.com/fpga", func() {
				harness.Update(cluster, node(), func(n *v1.Node) { fixture.NodeBuilder{Node: n}.Resource("example.com/fpga", "1") }, "status")
			}),
		Entry("a node's count of pods, and a deletion", objects{node().Resource(v1.ResourcePods, "1"), neighbour().On("n1"), pod()},
			"Too many pods", func() { cluster.Delete(neighbour()) }),
	)

	It("spreads a burst evenly, though no bind has landed yet", func() {
		cluster.Create(node().CPU("64"), fixture.Node("n2").Zone("b"), fixture.Node("n3").Zone("c"))
		cluster.Create(neighbour().CPU("100m").With(spread).Copies(12)...)
		binds := cluster.Faults().Inject(faults.Binds(), faults.Hold())
		cluster.StartScheduler()
		Eventually(binds.Hits).Should(Equal(12))
		binds.Release()
		Eventually(cluster.PodsPerNode()).Should(Equal(map[string]int{"n1": 4, "n2": 4, "n3": 4}))
	})
})
