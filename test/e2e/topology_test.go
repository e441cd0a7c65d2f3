package e2e_test

import (
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("A gang's topology", Label("topology"), func() {
	const (
		block, rack = "example.com/block", "example.com/rack"
		required    = "kueue.x-k8s.io/podset-required-topology"
		preferred   = "kueue.x-k8s.io/podset-preferred-topology"
	)
	// A rack is named as its block and a letter, and its nodes, of one CPU each, as the rack and a number.
	addRack := func(name string, nodes int) {
		cluster.CreateAtOnce(fixture.Many(name, nodes, func(node string) fixture.NodeBuilder {
			return nodeWithCPUs(node, 1).Label(block, name[:2]).Label(rack, name)
		})...)
	}
	ranked := func(member fixture.PodBuilder, count int) []fixture.Object {
		members := member.Copies(count)
		for i, m := range members {
			m.(fixture.PodBuilder).Label("batch.kubernetes.io/job-completion-index", fmt.Sprint(i))
		}
		return members
	}
	// runIn matches running pods by the racks of their nodes, in the order of their names.
	runIn := func(racks string) OmegaMatcher {
		return And(HaveEach(harness.BeRunning()), WithTransform(func(pods []*v1.Pod) string {
			var names []string
			for _, pod := range pods {
				name, _, _ := strings.Cut(pod.Spec.NodeName, "-")
				names = append(names, name)
			}
			return strings.Join(names, " ")
		}, Equal(racks)))
	}
	BeforeEach(func() { cluster.Configure("service.topologyLevels", block+","+rack) })

	DescribeTable("takes the tightest rack that holds it", func(declare func() fixture.PodBuilder) {
		cluster.Configure("service.topologyLevels", "")
		addRack("b1a", 3)
		addRack("b1b", 5)
		addRack("b1c", 4)
		cluster.Create(fixture.Pod("notebook").CPU("1").On("b1a-0"))
		cluster.Create(declare().Copies(3)...)
		cluster.StartScheduler()
		Eventually(gangMembers("g")).Should(runIn("b1c b1c b1c"))
	},
		Entry("by Kueue's annotation", func() fixture.PodBuilder { return gangMember("g", 3).Annotation(required, rack) }),
		Entry("by KAI's", func() fixture.PodBuilder {
			return gangMember("g", 3).Annotation("kai.scheduler/topology-required-placement", rack)
		}),
		Entry("by the native constraint", func() fixture.PodBuilder {
			serveGroups(fixture.Native)
			return declareGang(fixture.Native, "g", 3, "schedulingConstraints: {topology: [{key: "+rack+"}]}")
		}))

	It("takes the fewest racks of its block, with consecutive ranks together", func() {
		addRack("b1a", 1)
		addRack("b1b", 3)
		addRack("b1c", 2)
		addRack("b2a", 4)
		cluster.Create(ranked(gangMember("g", 5).Annotation(required, block), 5)...)
		cluster.StartScheduler()
		Eventually(gangMembers("g")).Should(runIn("b1b b1b b1b b1c b1c"))
	})

	It("widens level by level if it is only preferred", func() {
		addRack("b1a", 2)
		addRack("b2a", 2)
		addRack("b2b", 1)
		addRack("b3a", 1)
		cluster.Create(ranked(gangMember("g", 3).Annotation(preferred, rack), 3)...)
		cluster.Create(ranked(gangMember("h", 3).Annotation(preferred, rack), 3)...)
		cluster.StartScheduler()
		Eventually(gangMembers("g")).Should(runIn("b2a b2a b2b"))
		Eventually(gangMembers("h")).Should(runIn("b1a b1a b3a"))
	})

	It("keeps each slice in a rack", func() {
		addRack("b1a", 3)
		addRack("b1b", 2)
		cluster.Create(ranked(gangMember("g", 4).Annotation(required, block).
			Annotation("kueue.x-k8s.io/podset-slice-required-topology", rack).Annotation("kueue.x-k8s.io/podset-slice-size", "2"), 4)...)
		cluster.StartScheduler()
		Eventually(gangMembers("g")).Should(runIn("b1a b1a b1b b1b"))
	})

	It("keeps slices within slices", func() {
		addRack("b1a", 3)
		addRack("b1b", 2)
		addRack("b2a", 4)
		layers := fmt.Sprintf(`[{"topology": %q, "size": 4}, {"topology": %q, "size": 2}]`, block, rack)
		cluster.Create(ranked(gangMember("g", 8).Annotation("kueue.x-k8s.io/podset-slice-required-topology-constraints", layers), 8)...)
		cluster.StartScheduler()
		Eventually(gangMembers("g")).Should(runIn("b1a b1a b1b b1b b2a b2a b2a b2a"))
	})

	It("says which rack comes nearest, and keeps a member that is made again with the others after a restart", func() {
		addRack("b1a", 1)
		addRack("b1b", 2)
		members := gangMember("g", 3).Annotation(required, rack).Copies(3)
		cluster.Create(members...)
		scheduler := cluster.StartScheduler()
		Eventually(gangMembers("g")).Should(harness.HavePods(3, harness.LackANode("no rack has room for 3; the best, b1b, fits 2")))
		addRack("b1c", 3)
		Eventually(gangMembers("g")).Should(runIn("b1c b1c b1c"))

		scheduler.Stop()
		filler := fixture.Pod("filler").CPU("1").On(harness.Now(cluster.Pod("g-1")).Spec.NodeName)
		cluster.Delete(members[1])
		Eventually(cluster.Exists(members[1])).Should(BeFalse())
		cluster.Create(filler, members[1])
		scheduler.Restart()
		Eventually(cluster.Pod("g-1")).Should(harness.LackANode("rack b1c, where its other members are, has room for 0 of 1"))
		cluster.Finish(filler)
		Eventually(gangMembers("g")).Should(runIn("b1c b1c b1c"))
	})

	It("holds one rack, and leaves the other to small pods", func() {
		addRack("b1a", 3)
		addRack("b1b", 3)
		fillers := []fixture.Object{}
		for _, node := range []string{"b1a-0", "b1a-1", "b1b-0"} {
			fillers = append(fillers, fixture.Pod("on-"+node).CPU("1").On(node))
		}
		cluster.Create(slices.Concat(fillers, gangMember("g", 3).Annotation(required, rack).Copies(3))...)
		Eventually(cluster.StartScheduler().Metric("bridle_holds")).Should(BeEquivalentTo(1))
		cluster.Create(fixture.Pod("small").Label("role", "small").CPU("1").Copies(2)...)
		Eventually(cluster.Pods("role=small")).Should(And(harness.HavePods(1, harness.BeRunning("b1a-2")), harness.HavePods(1, harness.LackANode("held for"))))
		cluster.Finish(fillers[2])
		Eventually(gangMembers("g")).Should(runIn("b1b b1b b1b"))
	})

	It("clears the cheapest rack, and no part of another", func() {
		cluster.SetQueues(fixture.Queue("owed").Guaranteed("vcore", "2").Properties("preemption.delay", "1ms"), fixture.Queue("over"))
		addRack("b1a", 2)
		addRack("b1b", 2)
		for _, node := range []string{"b1b-0", "b1b-1", "b1a-0", "b1a-1"} {
			filler := fixture.Pod("on-"+node).Label("role", "filler").Queue("root.over").CPU("1").On(node)
			cluster.Create(filler.Annotation("yunikorn.apache.org/allow-preemption", fmt.Sprint(node != "b1a-0")))
		}
		cluster.Create(gangMember("g", 2).Queue("root.owed").Annotation(required, rack).Copies(2)...)
		cluster.StartScheduler()
		Eventually(gangMembers("g")).Should(runIn("b1b b1b"))
		Expect(cluster.Pods("role=filler")()).To(runIn("b1a b1a"))
	})

	It("follows HyperNodes, of which one with a fault harms no other", func() {
		cluster.InstallKinds("podgroups.scheduling.volcano.sh", "hypernodes.topology.volcano.sh")
		hyperNode := func(name string, tier int, members string) fixture.Object {
			return fixture.Custom("topology.volcano.sh/v1alpha1", "HyperNode", name, fmt.Sprintf("tier: %d, members: [%s]", tier, members))
		}
		child := func(name string) string { return "{type: HyperNode, selector: {exactMatch: {name: " + name + "}}}," }
		addRack("b1a", 2)
		addRack("b1b", 1)
		addRack("b2a", 2)
		broken := hyperNode("broken", 1, `{type: Node, selector: {regexMatch: {pattern: "("}}}`)
		circular := hyperNode("leaf-b", 1, "{type: Node, selector: {exactMatch: {name: b1b-0}}},"+child("spine"))
		cluster.Create(broken, circular,
			hyperNode("leaf-a", 1, "{type: Node, selector: {regexMatch: {pattern: ^b1a}}}"),
			hyperNode("leaf-c", 1, "{type: Node, selector: {labelMatch: {matchLabels: {"+rack+": b2a}}}}"),
			hyperNode("spine", 2, child("leaf-a")+child("leaf-b")))
		cluster.Create(ranked(declareGang(fixture.Volcano, "g", 3, "networkTopology: {mode: hard, highestTierAllowed: 1}"), 3)...)
		cluster.StartScheduler()
		Eventually(gangMembers("g")).Should(harness.HavePods(3, harness.LackANode("no HyperNode of tier 1 has room for 3; the best, leaf-a, fits 2")))
		Eventually(cluster.Events(broken)).Should(harness.HaveWarning("InvalidHyperNode", "member 1"))
		Eventually(cluster.Events(circular)).Should(harness.HaveWarning("InvalidHyperNode", "cycle"))

		cluster.Patch(fixture.PodGroup(fixture.Volcano, "g", 3, ""), `{"spec": {"networkTopology": {"highestTierAllowed": 2}}}`)
		Eventually(gangMembers("g")).Should(runIn("b1a b1a b1b"))
	})
})

var _ = Describe("GPUs", Label("topology"), func() {
	const gpu = "nvidia.com/gpu"
	BeforeEach(func() {
		cluster.Create(fixture.Many("gpu", 3, func(name string) fixture.NodeBuilder { return nodeWithCPUs(name, 16).Resource(gpu, "4") })...)
	})

	It("stay whole, and keep their share of the CPUs while another node fits", func() {
		cluster.Create(nodeWithCPUs("plain", 4), fixture.Pod("ballast").CPU("2").On("plain"))
		cluster.Create(fixture.Pod("small").Label("role", "small").CPU("1").Request(gpu, "1").Copies(4)...)
		cluster.StartScheduler()
		Eventually(cluster.PodsPerNode("role=small")).Should(And(ConsistOf(4), Not(HaveKey(""))))
		full := harness.Now(cluster.Pod("small-0")).Spec.NodeName
		cluster.Create(fixture.Pod("cpu").Label("role", "cpu").CPU("2").Copies(4)...)
		Eventually(cluster.Pods("role=cpu")).Should(harness.HavePods(4, harness.BeRunning(full, "plain")))
	})

	It("are spread if the queue file asks for that", func() {
		cluster.Configure("queues.yaml", fixture.Queues().NodeSort("fair").String())
		cluster.Create(fixture.Pod("small").CPU("1").Request(gpu, "1").Copies(3)...)
		cluster.StartScheduler()
		Eventually(cluster.PodsPerNode()).Should(Equal(map[string]int{"gpu-0": 1, "gpu-1": 1, "gpu-2": 1}))
	})
})
