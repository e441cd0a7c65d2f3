package e2e_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

const (
	productLabel = "nvidia.com/gpu.product"
	a100Model    = pluginGPU + "@" + productLabel + "=A100"
)

func productNode(name, product, gpus string) fixture.NodeBuilder {
	return fixture.Node(name).Label(productLabel, product).Resource(pluginGPU, gpus)
}

func pluginGPUPod(name, queue string) fixture.PodBuilder {
	return fixture.Pod(name).App(name).Label("job", name).Queue(queue).Request(pluginGPU, "1")
}

func pluginGPUGang(name, queue string, members int) fixture.PodBuilder {
	return pluginGPUPod(name, queue).Label("member", name).Gang(fixture.Group("workers", members, pluginGPU, "1")).GangPolicy("Hard", time.Hour)
}

var _ = Describe("A GPU model by node label", Label("devices"), func() {
	BeforeEach(func() { cluster.Create(productNode("a100", "A100", "4"), productNode("t4", "T4", "2")) })

	It("is held to a maximum, also after a restart, while pods without a selector go to another model", func() {
		cluster.SetQueues(fixture.Queue("a").Max(a100Model, "2"))
		s := cluster.StartScheduler()
		first := pluginGPUPod("any", "root.a").Copies(5)
		cluster.CreateAtOnce(first...)
		Eventually(cluster.PodsPerNode()).Should(Equal(map[string]int{"a100": 2, "t4": 2, "": 1}))

		s = s.Restart()
		Expect(s.Usage("root.a", a100Model)()).To(Equal(2))
		cluster.Create(pluginGPUPod("picky", "root.a").NodeSelector(productLabel, "A100"))
		Eventually(cluster.Pod("picky")).Should(waitsForQuota("root.a", a100Model))
		Expect(cluster.PodsPerNode()()).To(Equal(map[string]int{"a100": 2, "t4": 2, "": 2}))
		Expect(s.LogLines("no node offers")()).To(BeEmpty())

		cluster.SetQueues(fixture.Queue("a").Max(a100Model, "4"))
		Eventually(cluster.PodsPerNode()).Should(Equal(map[string]int{"a100": 4, "t4": 2}))
	})

	It("is counted only while a queue names it, and a misspelt one gets a warning", func() {
		cluster.SetQueues(fixture.Queue("a"))
		s := cluster.StartScheduler()
		cluster.Create(pluginGPUPod("p", "root.a").NodeSelector(productLabel, "A100"))
		Eventually(cluster.Pod("p")).Should(harness.BeRunning())
		Expect(s.Node("a100")()).NotTo(HaveField("Capacity", HaveKey(a100Model)))

		cluster.SetQueues(fixture.Queue("a").Max(a100Model, "1"), fixture.Queue("b").Max(a100Model+"0", "1"))
		Eventually(s.Usage("root.a", a100Model)).Should(Equal(1))
		Eventually(s.LogLines("no node offers", "A1000", "is "+a100Model)).Should(HaveLen(1))

		cluster.SetQueues(fixture.Queue("a"))
		Eventually(s.Usage("root.a", a100Model)).Should(BeZero())
		Expect(s.Node("a100")()).NotTo(HaveField("Capacity", HaveKey(a100Model)))
	})

	It("keeps a whole gang waiting that would pass the maximum", func() {
		cluster.SetQueues(fixture.Queue("a").Max(a100Model, "1"))
		cluster.Create(pluginGPUGang("gang", "root.a", 4).Copies(4)...)
		cluster.StartScheduler()
		Eventually(gangMembers("gang")).Should(harness.HavePods(4, waitsForQuota(a100Model)))

		cluster.SetQueues(fixture.Queue("a").Max(a100Model, "2"))
		awaitGang("gang", 4)
		Expect(cluster.PodsPerNode()()).To(Equal(map[string]int{"a100": 2, "t4": 2}))
	})

	It("is charged to a gang's placeholders, also after a restart", func() {
		cluster.SetQueues(fixture.Queue("a").Max(a100Model, "2"))
		s := cluster.StartScheduler()
		members := pluginGPUGang("gang", "root.a", 4).Copies(4)
		cluster.Create(members[0])
		awaitPlaceholders("gang", 3, 0)
		Expect(cluster.PodsPerNode()()).To(Equal(map[string]int{"a100": 2, "t4": 2}))
		Expect(s.Usage("root.a", a100Model)()).To(Equal(2))

		s = s.Restart()
		Expect(s.Usage("root.a", a100Model)()).To(Equal(2))
		cluster.Create(members[1:]...)
		awaitGang("gang", 4)
		Expect(cluster.PodsPerNode()()).To(Equal(map[string]int{"a100": 2, "t4": 2}))
	})

	It("is not overdrawn by a gang of which only some members select it", func() {
		cluster.SetQueues(fixture.Queue("a").Max(a100Model, "1"))
		member := func(name string) fixture.PodBuilder {
			pod := pluginGPUGang("gang", "root.a", 2)
			pod.Name = name
			return pod
		}
		cluster.Create(member("any"), member("picky").NodeSelector(productLabel, "A100"))
		cluster.StartScheduler()
		awaitGang("gang", 2)
		Expect(cluster.PodsPerNode()()).To(Equal(map[string]int{"a100": 1, "t4": 1}))
	})

	It("is won for a guarantee by a pod without a selector", func() {
		cluster.SetQueues(fixture.Queue("borrower"), fixture.Queue("owner").Guaranteed(a100Model, "1").Properties("preemption.delay", "1ms"))
		cluster.StartScheduler()
		cluster.CreateAtOnce(pluginGPUPod("borrower", "root.borrower").Copies(6)...)
		Eventually(cluster.Pods()).Should(harness.HavePods(6, harness.BeRunning()))
		cluster.Create(pluginGPUPod("owner", "root.owner"))
		Eventually(cluster.Pod("owner")).Should(harness.BeRunning("a100"))
	})

	It("is won back for a guarantee from the pods that have it", func() {
		cluster.SetQueues(fixture.Queue("borrower"), fixture.Queue("owner").Guaranteed(a100Model, "1").Properties("preemption.delay", "1ms"))
		cluster.StartScheduler()
		cluster.CreateAtOnce(pluginGPUPod("borrower", "root.borrower").Copies(6)...)
		Eventually(cluster.Pods()).Should(harness.HavePods(6, harness.BeRunning()))

		cluster.Create(pluginGPUPod("owner", "root.owner").NodeSelector(productLabel, "A100").Copies(2)...)
		Eventually(cluster.Pods("job=owner")).Should(And(harness.HavePods(1, harness.BeRunning("a100")), harness.HavePods(1, harness.LackANode())))
		Expect(cluster.PodsPerNode("job=borrower")()).To(Equal(map[string]int{"a100": 3, "t4": 2}))
	})
})
