package e2e_test

import (
	"net/http"
	"slices"
	"time"

	"github.com/apache/yunikorn-core/pkg/common/configs"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
	"github.com/bridle-scheduler/bridle/test/e2e/probe/protocol"
)

var _ = Describe("A waiting pod", Label("waiting"), func() {
	conditionWrites := func(pod string) *faults.Rule {
		return cluster.Faults().Record(faults.Requests("patch", "pods/status").Named(pod))
	}

	It("is Unschedulable only if its quota would let it run", func() {
		pod := func(queue string) fixture.PodBuilder {
			return fixture.Pod(queue).App(queue).Label("in", queue).Queue(queue).CPU("1")
		}
		cluster.SetQueues(fixture.Queue("spent").Max("vcore", "1"), fixture.Queue("roomy").Max("vcore", "2"), fixture.Queue("free"))
		cluster.Create(fixture.Node("n1").CPU("1"), pod("spent").On("n1"))
		cluster.Create(slices.Concat(pod("spent").Copies(2), pod("roomy").Copies(5), pod("free").Copies(3))...)
		scheduler := cluster.StartScheduler()

		full := harness.LackANode("0/1 nodes are available: 1 Insufficient cpu.")
		Eventually(cluster.Pods("in=spent")).Should(harness.HavePods(2, harness.LackQuota("queue root.spent is at its vcore maximum")))
		Eventually(cluster.Pods("in=roomy")).Should(And(harness.HavePods(2, full), harness.HavePods(3, harness.LackQuota("root.roomy"))))
		Eventually(cluster.Pods("in=free")).Should(harness.HavePods(3, full))
		Eventually(scheduler.Metric("bridle_pods_waiting", "reason=cluster")).Should(BeEquivalentTo(5))
		Eventually(scheduler.Metric("bridle_pods_waiting", "reason=quota")).Should(BeEquivalentTo(5))
	})

	// Each of four pods is in an application of its own, and the limit has room for two.
	DescribeTable("is charged with those before it, so that no node is bought in vain",
		func(queue fixture.QueueBuilder, users, queues [2]string, limit string) {
			cluster.SetQueues(queue)
			cluster.Create(fixture.Node("n1").CPU("1"), fixture.Pod("filler").CPU("1").Scheduler("other").On("n1"))
			for i, name := range []string{"a", "b", "c", "d"} {
				cluster.Create(fixture.Pod(name).App(name).CPU("1").User(users[i%2], "research").Queue(queues[i%2]))
			}
			cluster.StartScheduler()
			Eventually(cluster.Pods()).Should(And(harness.HavePods(2, harness.LackANode()), harness.HavePods(2, harness.LackQuota(limit))))
		},
		Entry("a queue's maxapplications", fixture.Queue("q").MaxApps(2),
			[2]string{"ann", "bob"}, [2]string{"root.q", "root.q"}, "queue root.q is at its maxapplications limit"),
		Entry("a user's limit over two queues", fixture.Queue("q", fixture.Queue("a"), fixture.Queue("b")).UserMax("ann", "vcore", "2"),
			[2]string{"ann", "ann"}, [2]string{"root.q.a", "root.q.b"}, `user "ann" is at its vcore limit in queue root.q`),
		Entry("a group's limit over two users", fixture.Queue("q").GroupMax("research", "vcore", "2"),
			[2]string{"ann", "bob"}, [2]string{"root.q", "root.q"}, `group "research" is at its vcore limit`),
		Entry("a user's maxapplications",
			fixture.QueueBuilder{QueueConfig: configs.QueueConfig{Name: "q", Limits: []configs.Limit{{Users: []string{"ann"}, MaxApplications: 2}}}},
			[2]string{"ann", "ann"}, [2]string{"root.q", "root.q"}, `user "ann" is at its maxapplications limit`),
	)

	It("says what its gang lacks, and is Unschedulable only if the gang needs it", func() {
		cluster.Create(fixture.Node("n1").CPU("2"))
		cluster.Create(fixture.Pod("member").App("training").CPU("1").Gang(fixture.Group("workers", 3, "cpu", "1")).Copies(4)...)
		cluster.StartScheduler()
		Eventually(cluster.Pods()).Should(And(
			harness.HavePods(3, harness.LackANode("2 of 3 members fit: 1 Insufficient cpu")),
			harness.HavePods(1, harness.BeWaiting("SchedulingSkipped", "gang of application training"))))
	})

	It("is in the REST API with its request and its cause", func() {
		cluster.Create(fixture.Node("n1"), fixture.Pod("p").App("etl").NodeSelector("disk", "ssd"))
		Eventually(cluster.StartScheduler().Application("etl")).Should(And(HaveField("State", "Accepted"), HaveField("Requests", ConsistOf(
			HaveField("AllocationLog", ContainElement(HaveField("Message", ContainSubstring("node affinity/selector"))))))))
	})

	It("costs no request for a PriorityClass that has been deleted", func() {
		class, pod := fixture.PriorityClass("brief", 10), fixture.Pod("p").Priority("brief").NodeSelector("disk", "ssd")
		cluster.Create(class, pod)
		cluster.Delete(class)
		lookups := cluster.Faults().Record(faults.Requests("get", "priorityclasses"))
		cluster.StartScheduler()
		cluster.Label(pod, "changed", "yes")
		cluster.Create(fixture.Node("n1").Label("disk", "ssd"))
		Eventually(cluster.Pod("p")).Should(harness.BeRunning())
		Expect(lookups.Hits()).To(BeZero())
	})

	It("has its condition rewritten when the cause changes, and not when a count does", func() {
		tainted := func(name string) fixture.NodeBuilder {
			return fixture.Node(name).Taint("repair", v1.TaintEffectNoSchedule)
		}
		limit := func(cpus string) { cluster.SetQueues(fixture.Queue("a").Max("vcore", cpus)) }
		limit("1")
		cluster.Create(tainted("n1"), fixture.Pod("p").Queue("root.a").CPU("2"))
		writes := conditionWrites("p")
		scheduler := cluster.StartScheduler()
		Eventually(cluster.Pod("p")).Should(harness.LackQuota("root.a"))
		limit("8")
		Eventually(cluster.Pod("p")).Should(harness.LackANode("0/1 nodes", "untolerated taint"))

		before := writes.Hits()
		cluster.Create(tainted("n2"), tainted("n3"))
		Eventually(scheduler.Node("n3")).Should(HaveField("NodeID", "n3"))
		cluster.Create(fixture.Pod("witness").CPU("2"))
		Eventually(cluster.Pod("witness")).Should(harness.LackANode("0/3 nodes"))
		Consistently(writes.Hits).Should(Equal(before))

		cluster.Create(fixture.Node("small").CPU("1"))
		Eventually(cluster.Pod("p")).Should(harness.LackANode("0/4 nodes", "1 Insufficient cpu", "3 node(s) had untolerated taint"))
		limit("1")
		Eventually(cluster.Pod("p")).Should(harness.LackQuota("root.a"))
	})

	It("follows the cluster while it waits for room", func() {
		filler := fixture.Pod("filler").CPU("4").Scheduler("other").On("n1")
		cluster.Create(fixture.Node("n1"), filler, fixture.Pod("p").CPU("1"))
		cluster.StartScheduler()
		Eventually(cluster.Pod("p")).Should(harness.LackANode("Insufficient cpu"))
		cluster.Patch(fixture.Node("n1"), `{"spec": {"unschedulable": true}}`)
		Eventually(cluster.Pod("p")).Should(harness.LackANode("were unschedulable"))
		cluster.Patch(fixture.Node("n1"), `{"spec": {"unschedulable": false}}`)
		Eventually(cluster.Pod("p")).Should(harness.LackANode("Insufficient cpu"))
		cluster.Delete(filler)
		Eventually(cluster.Pod("p")).Should(harness.BeRunning())
	})

	It("names a volume claim that is missing, and binds when it comes", func() {
		cluster.Create(fixture.Node("n1"), fixture.StorageClass("local"), fixture.Pod("p").Volume("data"))
		cluster.StartScheduler()
		Eventually(cluster.Pod("p")).Should(harness.LackANode(`persistentvolumeclaim "data" not found`))
		Eventually(cluster.Events(fixture.Pod("p"))).Should(harness.HaveWarning("FailedScheduling", `"data"`))
		cluster.Create(fixture.PVC("data", "local"))
		Eventually(cluster.Pod("p")).Should(harness.BeRunning())
	})

	It("is not tried again for events that cannot help it", func() {
		cluster.Create(fixture.Node("n1"), fixture.Pod("parked").NodeSelector("disk", "ssd"))
		cluster.StartScheduler(harness.WithProbe())
		Eventually(cluster.Pod("parked")).Should(harness.LackANode())
		tries := func() int { return len(cluster.Probe().Calls("parked", protocol.PreFilter)) }
		// The write of its own condition must have come back before the count means anything.
		cluster.Create(fixture.Pod("first"))
		Eventually(cluster.Pod("first")).Should(harness.BeRunning())
		before := tries()

		cluster.Label(fixture.Node("n1"), "rack", "7")
		cluster.Create(fixture.Pod("other").Label("role", "other").RunFor(0).Copies(10)...)
		Eventually(cluster.Pods("role=other")).Should(harness.HavePods(10, HaveField("Status.Phase", v1.PodSucceeded)))
		Expect(tries()).To(Equal(before))
	})

	It("is not tried again while the claim that it names is missing", func() {
		cluster.Create(fixture.Node("n1"), fixture.Pod("parked").Volume("missing"))
		cluster.StartScheduler(harness.WithProbe())
		Eventually(cluster.Pod("parked")).Should(harness.LackANode("missing"))
		asks := func() int { return len(cluster.Probe().Calls("parked", protocol.PreEnqueue)) }
		Consistently(asks).WithTimeout(time.Second).Should(Equal(1))
	})

	It("keeps its turn among many that wait for a full pool, while others are placed", func() {
		cluster.CreateAtOnce(fixture.Many("free", 60, fixture.Node)...)
		pooled := func(name string) fixture.PodBuilder {
			return fixture.Pod(name).App(name).CPU("4").NodeSelector("pool", "a")
		}
		cluster.Create(fixture.Node("pool").Label("pool", "a"), fixture.PriorityClass("high", 10), pooled("filler").On("pool"), pooled("first").Priority("high"))
		cluster.CreateAtOnce(pooled("later").Copies(100)...)
		cluster.StartScheduler()
		cluster.CreateAtOnce(fixture.Pod("other").Label("role", "other").Copies(20)...)
		Eventually(cluster.Pods("role=other")).Should(harness.HavePods(20, harness.BeRunning()))

		cluster.Finish(pooled("filler"))
		Eventually(cluster.Pod("first")).Should(harness.BeRunning("pool"))
	})

	It("costs nothing, even as one of 1,000 that are larger than any node", func() {
		const hopeless = 1000
		cluster.Configure("service.auditInterval", "30s")
		cluster.Create(fixture.Many("n", 10, fixture.Node)...)
		// Storing their events would take the API server longer than all the rest.
		cluster.Faults().Inject(faults.Requests("create", "events"), faults.Answer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusCreated)
		})))
		cluster.CreateAtOnce(fixture.Pod("huge").CPU("5").Copies(hopeless)...)
		scheduler := cluster.StartScheduler()
		cluster.Create(fixture.Pod("small").CPU("1"))
		Eventually(cluster.Pod("small")).Should(harness.BeRunning())

		Eventually(cluster.Pods()).WithTimeout(4 * harness.Patience).WithPolling(time.Second).Should(
			harness.HavePods(hopeless, harness.LackANode("10 Insufficient cpu")))

		By("finding the scheduler idle, once it has written its events")
		cpuSeconds := scheduler.Metric("process_cpu_seconds_total")
		last := 0.0
		Eventually(func() float64 {
			before := last
			last = harness.Now(cpuSeconds)
			return last - before
		}).WithTimeout(4 * harness.Patience).WithPolling(time.Second).Should(BeNumerically("<", 0.03))
		Expect(last).To(BeNumerically(">", 0))
	})
})
