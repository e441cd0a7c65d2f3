package e2e_test

import (
	"encoding/json"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/internal/sandbox/kubelet"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("NUMA zones", Label("numa"), func() {
	zones := kubelet.Topology{Policy: "single-numa-node", Scope: "container", Zones: []v1.ResourceList{
		fixture.Resources("cpu", "4", pluginGPU, "2"), fixture.Resources("cpu", "4", pluginGPU, "2"),
	}}
	addNode := func(name string) {
		cluster.Create(fixture.Node(name).NUMA(zones), fixture.NodeResourceTopology(name, zones, nil))
	}
	// The specs are their own exporter, so a report lags for just as long as they want.
	publish := func(node string) {
		report := fixture.NodeResourceTopology(node, zones, cluster.Sandbox.Kubelets.Grants(node))
		patch, err := json.Marshal(report)
		Expect(err).NotTo(HaveOccurred())
		cluster.Patch(report, string(patch))
	}
	pinned := func(name, cpus string) fixture.PodBuilder { return fixture.Pod(name).Guaranteed(cpus, "1Gi") }
	run := func(pods ...fixture.PodBuilder) {
		GinkgoHelper()
		for _, pod := range pods {
			cluster.Create(pod)
			Eventually(cluster.Pod(pod.Name)).Should(harness.BeRunning())
		}
	}
	lackAZone := func() OmegaMatcher { return harness.LackANode("no NUMA zone with room") }

	BeforeEach(func() {
		cluster.InstallKinds("noderesourcetopologies.topology.node.k8s.io", "numatopologies.nodeinfo.volcano.sh")
	})

	It("make a kubelet refuse a pod that is placed without the plugin", func() {
		addNode("n1")
		cluster.StartScheduler(harness.WithConfig(func(config *configv1.KubeSchedulerConfiguration) {
			multiPoint := &config.Profiles[0].Plugins.MultiPoint
			multiPoint.Disabled = append(multiPoint.Disabled, configv1.Plugin{Name: "NUMA"})
		}))
		run(pinned("a", "3"), pinned("b", "3"))
		cluster.Create(pinned("c", "2"))
		Eventually(cluster.Pod("c")).Should(HaveField("Status.Reason", "TopologyAffinityError"))
		Expect(cluster.TakeRejections()).To(HaveLen(1))
	})

	It("count the pods that the report lacks, also after a restart, and get back the room of those that end", func() {
		addNode("n1")
		scheduler := cluster.StartScheduler()
		a := pinned("a", "3")
		run(a, pinned("b", "3"))
		cluster.Create(pinned("c", "2"))
		Eventually(cluster.Pod("c")).Should(lackAZone())

		scheduler.Restart()
		cluster.Create(pinned("d", "2"))
		Eventually(cluster.Pod("d")).Should(lackAZone())

		By("not counting them twice once the report has them")
		publish("n1")
		small := pinned("small", "1")
		run(small)
		Expect(cluster.Pods()()).To(harness.HavePods(2, harness.LackANode()))

		cluster.Delete(small, a)
		Eventually(cluster.Pods()).Should(harness.HavePods(3, harness.BeRunning()))
	})

	It("take a burst only as far as its devices can be aligned", func() {
		odd := kubelet.Topology{Policy: "single-numa-node", Zones: []v1.ResourceList{fixture.Resources(pluginGPU, "3"), fixture.Resources(pluginGPU, "3")}}
		for _, name := range []string{"n1", "n2"} {
			cluster.Create(fixture.Node(name).NUMA(odd), fixture.NodeResourceTopology(name, odd, nil))
		}
		cluster.StartScheduler()
		// By their totals the nodes would take all six.
		cluster.CreateAtOnce(fixture.Pod("p").Request(pluginGPU, "2").Copies(6)...)
		Eventually(cluster.Pods()).Should(And(harness.HavePods(4, harness.BeRunning()), harness.HavePods(2, harness.LackANode())))
	})

	It("start a gang only where all of its members can be aligned", func() {
		five := kubelet.Topology{Policy: "restricted", Scope: "pod", Zones: []v1.ResourceList{fixture.Resources("cpu", "5"), fixture.Resources("cpu", "5")}}
		cluster.Create(fixture.Node("n1").NUMA(five), fixture.NodeResourceTopology("n1", five, nil))
		cluster.Create(pinned("member", "3").App("gang").Label("member", "gang").
			Gang(fixture.Group("workers", 3, "cpu", "3", "memory", "1Gi")).GangPolicy("Hard", time.Hour).Copies(3)...)
		cluster.StartScheduler()
		Eventually(gangMembers("gang")).Should(harness.HavePods(3, harness.BeWaiting("")))

		addNode("n2")
		awaitGang("gang", 3)
	})

	It("are won by preemption, before the report shows that the victim has gone", func() {
		addNode("n1")
		cluster.SetQueues(fixture.Queue("borrower"), fixture.Queue("owner").Guaranteed("vcore", "4").Properties("preemption.delay", "1ms"))
		cluster.StartScheduler()
		borrower := func(name string) fixture.PodBuilder {
			return pinned(name, "3").App(name).Queue("root.borrower").Label("job", "borrower")
		}
		run(borrower("a"), borrower("b"))
		publish("n1")
		run(pinned("owner", "2").App("owner").Queue("root.owner"))
		Expect(cluster.Pods("job=borrower")()).To(HaveLen(1))
	})

	It("are read from Volcano's report, whose change wakes a pod", func() {
		report := fixture.Numatopology("n1", "single-numa-node", 2, 4, "0,4")
		cluster.Create(fixture.Node("n1").NUMA(zones), report, pinned("p", "2"))
		cluster.StartScheduler()
		Eventually(cluster.Pod("p")).Should(lackAZone())
		cluster.Patch(report, `{"spec": {"numares": {"cpu": {"allocatable": "0-7"}}}}`)
		Eventually(cluster.Pod("p")).Should(harness.BeRunning())
	})

	It("close only its own node if a report is malformed, and only to pods that may need alignment", func() {
		addNode("broken")
		cluster.Patch(fixture.NodeResourceTopology("broken", zones, nil), `{"zones": [{"name": "node-0", "type": "Node", "resources": "none"}]}`)
		scheduler := cluster.StartScheduler()
		cluster.Create(pinned("p", "2"))
		Eventually(cluster.Pod("p")).Should(harness.LackANode("NUMA report that cannot be read"))
		Expect(scheduler.LogLines("NUMA report cannot be read", "broken")()).To(HaveLen(1))
		run(fixture.Pod("burstable").CPU("1"))

		addNode("n2")
		Eventually(cluster.Pod("p")).Should(harness.BeRunning("n2"))
	})

	It("stop no scheduler that may not read the reports", func() {
		addNode("n1")
		scheduler := cluster.StartScheduler(harness.WithAccount(cluster.ApacheAccount()))
		run(pinned("p", "2"))
		Expect(scheduler.LogLines("NUMA reports are ignored")()).To(HaveLen(2))
	})
})
