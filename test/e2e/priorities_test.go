package e2e_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("Priorities", Label("priorities"), func() {
	pod := func(name, class, queue string) fixture.PodBuilder {
		return fixture.Pod(name).App(name).Priority(class).Queue(queue).CPU("1")
	}
	// The node has room for one pod at a time.
	expectOrder := func(names ...string) {
		GinkgoHelper()
		for _, name := range names {
			Eventually(cluster.Pods()).Should(harness.HavePods(1, harness.BeRunning()))
			Expect(cluster.Pod(name)()).To(harness.BeRunning())
			cluster.Finish(fixture.Pod(name))
		}
	}
	BeforeEach(func() {
		cluster.Create(fixture.Node("n1").CPU("1"), fixture.PriorityClass("low", -10), fixture.PriorityClass("high", 100))
	})

	It("order the pods of an application, and the applications of a queue", func() {
		cluster.Create(pod("a-low", "low", "").App("mixed"), pod("b-plain", "", ""), pod("c-high", "high", "").App("mixed"))
		cluster.StartScheduler()
		expectOrder("c-high", "b-plain", "a-low")
	})

	It("hold when a new node wakes parked pods, also against one that has waited longer", func() {
		cluster.StartScheduler()
		cluster.Create(pod("filler", "", ""))
		Eventually(cluster.Pod("filler")).Should(harness.BeRunning())
		cluster.Create(pod("in-core", "low", ""), pod("urgent", "high", "").NodeSelector("pool", "new"))
		cluster.CreateAtOnce(pod("parked", "", "").NodeSelector("pool", "new").Copies(10)...)
		Eventually(cluster.Pods()).Should(harness.HavePods(12, harness.LackANode()))

		cluster.Create(fixture.Node("n2").CPU("1").Label("pool", "new"))
		Eventually(cluster.Pods()).Should(harness.HavePods(2, harness.BeRunning()))
		Expect(cluster.Pod("urgent")()).To(harness.BeRunning("n2"))
	})

	Context("on a node that is held for a waiting pod", func() {
		BeforeEach(func() {
			cluster.Create(pod("filler", "", "").App("old").On("n1"), pod("holder", "", "").App("young"))
			Eventually(cluster.StartScheduler().Metric("bridle_holds")).Should(BeEquivalentTo(1))
		})

		It("give the room to a more urgent pod", func() {
			cluster.Create(pod("urgent", "high", ""), pod("elsewhere", "high", "").NodeSelector("pool", "other"))
			Eventually(cluster.Pods()).Should(harness.HavePods(3, harness.LackANode()))
			expectOrder("filler", "urgent", "holder")
		})

		It("do not give it to a newer pod of an older application", func() {
			cluster.Create(pod("newer", "", "").App("old"))
			Eventually(cluster.Pod("newer")).Should(harness.LackANode())
			expectOrder("filler", "holder", "newer")
		})
	})

	Context("when an urgent pod takes some of the room that is held for a large one", func() {
		sized := func(name, class, queue, cpus string) fixture.PodBuilder {
			return pod(name, class, queue).CPU(cpus).NodeSelector("pool", "wide")
		}
		// The large pod needs the whole node, of which the filler frees two thirds.
		play := func(teamCPUs string) {
			GinkgoHelper()
			cluster.SetQueues(fixture.Queue("team").Max("vcore", teamCPUs), fixture.Queue("other"))
			cluster.Delete(fixture.Node("n1"))
			cluster.Create(fixture.Node("wide").CPU("3").Label("pool", "wide"),
				sized("filler", "", "root.other", "2").On("wide"), sized("stayer", "", "root.other", "1").On("wide"),
				sized("large", "", "root.team", "3"))
			Eventually(cluster.StartScheduler().Metric("bridle_holds")).Should(BeEquivalentTo(1))
			cluster.Create(sized("urgent", "high", "root.team", "1"), sized("newer", "", "root.other", "1"))
			Eventually(cluster.Pods()).Should(harness.HavePods(3, harness.BeWaiting("")))

			cluster.Finish(fixture.Pod("filler"))
			Eventually(cluster.Pod("urgent")).Should(harness.BeRunning())
		}

		It("leave the rest to the large pod", func() {
			play("4")
			Eventually(cluster.Pod("newer")).Should(harness.LackANode("held for pod " + cluster.Namespace + "/large"))
			Consistently(cluster.Pod("newer")).ShouldNot(harness.BeBound())
		})

		It("open the node if the large pod is now over its quota", func() {
			play("3")
			Eventually(cluster.Pod("newer")).Should(harness.BeRunning())
		})
	})

	It("order queues, with each queue's offset added and nothing let through a fence", func() {
		cluster.SetQueues(fixture.Queue("plain"), fixture.Queue("raised").Properties("priority.offset", "500"),
			fixture.Queue("fenced").Properties("priority.policy", "fence", "priority.offset", "-5"))
		cluster.Create(pod("a-fenced", "high", "root.fenced"), pod("b-plain", "", "root.plain"), pod("c-high", "high", "root.plain"),
			pod("d-raised", "low", "root.raised"))
		cluster.StartScheduler()
		expectOrder("d-raised", "c-high", "b-plain", "a-fenced")
	})

	It("let a late pod pass one that waits for quota, and evict nobody", func() {
		cluster.SetQueues(fixture.Queue("one").Max("vcore", "1"))
		cluster.Create(pod("running", "low", "root.one").On("n1"), pod("early", "", "root.one"))
		cluster.StartScheduler()
		Eventually(cluster.Pod("early")).Should(harness.LackQuota())
		cluster.Create(pod("late", "high", "root.one"))
		Eventually(cluster.Pod("late")).Should(harness.LackQuota())
		expectOrder("running", "late", "early")
	})

	It("leave the order to age where a queue turns them off", func() {
		cluster.SetQueues(fixture.Queue("fifo").Properties("application.sort.priority", "disabled"))
		cluster.Create(pod("a-low", "low", "root.fifo"))
		// Ages are in whole seconds, and priority still breaks a tie.
		Eventually(time.Now).Should(BeTemporally(">", harness.Now(cluster.Pod("a-low")).CreationTimestamp.Add(time.Second)))
		cluster.Create(pod("b-high", "high", "root.fifo"))
		cluster.StartScheduler()
		expectOrder("a-low", "b-high")
	})
})
