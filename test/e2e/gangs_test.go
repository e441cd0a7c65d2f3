package e2e_test

import (
	"fmt"
	"time"

	"github.com/apache/yunikorn-core/pkg/webservice/dao"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("A gang", Label("gangs"), func() {
	It("runs the Ray example once all of it fits, with no placeholder, and until then says what is missing", func() {
		cluster.Create(nodeWithCPUs("n1", 5))
		cluster.Apply("examples/ray.yaml")
		ray := cluster.Pods("ray.io/node-type")
		Eventually(ray).Should(HaveLen(4))
		creations := cluster.Faults().Record(placeholderCreations())
		scheduler := cluster.StartScheduler()
		Eventually(ray).Should(harness.HavePods(4, harness.LackANode("3 of 4 members fit: 1 Insufficient cpu")))

		cluster.Create(nodeWithCPUs("n2", 2))
		Eventually(ray).Should(harness.HavePods(4, harness.BeRunning()))
		Expect(creations.Hits()).To(BeZero())
		Expect(scheduler.Application("ray")()).To(HaveField("PlaceholderData", ConsistOf(
			HaveField("Replaced", int64(1)), HaveField("Replaced", int64(3)))))
	})

	It("keeps room for the Spark example's executors, and lets them scale up and down", func() {
		scale := func(replicas int) {
			cluster.Patch(&appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Name: "spark-pi-exec"}}, fmt.Sprintf(`{"spec": {"replicas": %d}}`, replicas))
			Eventually(cluster.Pods("spark-role=executor")).Should(And(HaveLen(replicas), harness.HavePods(replicas, harness.BeRunning())))
		}
		cluster.Create(nodeWithCPUs("n1", 3))
		scheduler := cluster.StartScheduler()
		creations := cluster.Faults().Record(placeholderCreations())
		cluster.Apply("examples/spark.yaml")
		Eventually(cluster.Pod("spark-pi-driver")).Should(harness.BeRunning())
		awaitPlaceholders("spark-pi", 2, 0)

		rival := fixture.Pod("rival").CPU("1")
		cluster.Create(rival)
		Eventually(cluster.Pod("rival")).Should(harness.BeWaiting(v1.PodReasonUnschedulable))
		scale(2)
		Expect(gangPlaceholders("spark-pi")()).To(BeEmpty())

		cluster.Delete(rival)
		cluster.Create(nodeWithCPUs("n2", 2))
		scale(4)
		scale(1)
		scale(3)
		scale(0)
		cluster.Finish(fixture.Pod("spark-pi-driver"))
		Eventually(scheduler.Usage("root", "pods")).Should(BeZero())
		Expect(creations.Hits()).To(Equal(2))
	})

	It("makes placeholders as Apache's shim does, which go with their originator", func() {
		cluster.Configure("service.placeholderImage", "example.com/pause:1", "service.placeholderRunAsUser", "1000")
		cluster.SetQueues(fixture.Queue("a"))
		group := fixture.Group("workers", 2, "cpu", "1", "memory", "1Gi")
		group.Labels, group.Annotations = map[string]string{"team": "x"}, map[string]string{"note": "y"}
		group.NodeSelector = map[string]string{"pool": "gangs"}
		group.Tolerations = []v1.Toleration{{Key: "reserved", Operator: v1.TolerationOpExists}}
		originator := gangMember("form", 2).Gang(group).Queue("root.a").Priority("urgent")
		cluster.Create(fixture.PriorityClass("urgent", 10), fixture.Node("other"),
			nodeWithCPUs("n1", 1).Label("pool", "gangs").Taint("reserved", v1.TaintEffectNoSchedule), originator)
		cluster.StartScheduler()

		placeholder := awaitPlaceholders("form", 1, 0)[0]
		Expect(placeholder).To(And(harness.BePlaceholder(), harness.BeRunning("n1")))
		Expect(placeholder.Name).To(MatchRegexp(`^tg-form-workers-[a-z0-9]{10}$`))
		Expect(placeholder.Labels).To(And(HaveKeyWithValue("team", "x"), HaveKeyWithValue("yunikorn.apache.org/queue", "root.a")))
		Expect(placeholder.Annotations).To(HaveKeyWithValue("note", "y"))
		for key, value := range originator.Annotations {
			Expect(placeholder.Annotations).To(HaveKeyWithValue(key, value))
		}
		Expect(placeholder.OwnerReferences).To(ConsistOf(And(
			HaveField("UID", harness.Now(cluster.Pod("form")).UID), HaveField("Controller", HaveValue(BeTrue())))))
		Expect(placeholder.Spec).To(And(
			HaveField("PriorityClassName", "urgent"),
			HaveField("SecurityContext.RunAsUser", HaveValue(BeEquivalentTo(1000))),
			HaveField("Containers", ConsistOf(And(
				HaveField("Image", "example.com/pause:1"),
				HaveField("Resources.Limits", BeComparableTo(group.MinResource)))))))

		cluster.Delete(originator)
		Eventually(cluster.Pods()).Should(BeEmpty())
	})

	It("fails at its timeout if Hard, and is scheduled pod by pod if Soft", func() {
		const timeout = 3 * time.Second
		// Each gang has a node to itself, which holds two of its three members.
		confined := func(app, style string) fixture.PodBuilder {
			group := fixture.Group("workers", 3, "cpu", "1")
			group.NodeSelector = map[string]string{"for": app}
			return gangMember(app, 3).Gang(group).NodeSelector("for", app).GangPolicy(style, timeout)
		}
		hard, soft := confined("hard", "Hard"), confined("soft", "Soft")
		scheduler := cluster.StartScheduler()
		// A pod outside the task groups makes core's own timer panic.
		cluster.Create(append(hard.Copies(3), fixture.Pod("outsider").App("hard").Label("member", "hard"))...)
		cluster.Create(soft.Copies(3)...)
		// The time runs from when a first member could be placed.
		cluster.Create(nodeWithCPUs("n1", 2).Label("for", "hard"), nodeWithCPUs("n2", 2).Label("for", "soft"))

		Eventually(gangMembers("hard")).Should(harness.HavePods(4, beFailedFor("ResourceReservationTimeout", "insufficient resources")))
		Eventually(gangPlaceholders("hard")).Should(BeEmpty())
		awaitGang("soft", 2)
		Eventually(gangMembers("soft")).Should(harness.HavePods(1, harness.BeWaiting(v1.PodReasonUnschedulable)))
		Eventually(cluster.Events(fixture.Pod("soft-0"))).Should(harness.HaveWarning("GangScheduling", "one by one"))
		Eventually(scheduler.Usage("root", "pods")).Should(Equal(2))

		By("showing the failed gang in the REST API as Apache's shim would")
		Eventually(harness.REST[[]dao.ApplicationDAOInfo](scheduler, "/ws/v1/partition/default/applications/completed")).Should(ConsistOf(And(
			HaveField("ApplicationID", "hard"), HaveField("State", "Failed"), HaveField("SubmissionTime", BeNumerically(">", 0)),
			HaveField("PlaceholderData", ConsistOf(And(HaveField("Count", int64(3)), HaveField("TimedOut", int64(3))))),
			HaveField("StateLog", ContainElement(HaveField("ApplicationState", "Accepted"))))))
		Expect(gangMembers("hard")()).To(And(harness.HavePods(0, harness.LackANode()), harness.HavePods(0, harness.BeWaiting("SchedulingSkipped"))))

		By("letting a new run have the failed gang's id")
		cluster.Create(gangMember("hard", 2))
		Eventually(cluster.Pod("hard")).Should(harness.BeRunning())
	})

	It("gives up only its unused placeholders at the timeout once it runs", func() {
		cluster.Create(nodeWithCPUs("n1", 3))
		cluster.StartScheduler()
		cluster.Create(gangMember("g", 3).GangPolicy("Soft", 3*time.Second))
		awaitGang("g", 1)
		cluster.Create(gangMember("g", 3).Copies(2)...)
		awaitGang("g", 3)
	})

	It("schedules members that are larger than their placeholders, and says so", func() {
		cluster.Create(nodeWithCPUs("n1", 4))
		cluster.StartScheduler()
		cluster.Create(gangMember("g", 2).CPU("2").Copies(2)...)
		awaitGang("g", 2)
		Eventually(cluster.Events(fixture.Pod("g-1"))).Should(harness.HaveWarning("GangScheduling", "more than the minResource", "workers", "vcore"))
	})

	It("starts members together or not at all if they need devices that minResource leaves out", func() {
		const gpu = "nvidia.com/gpu"
		cluster.Create(nodeWithCPUs("n1", 8).Resource(gpu, "4"))
		cluster.StartScheduler()
		driver := fixture.Pod("driver").App("g").CPU("1").Gang(fixture.Group("driver", 1, "cpu", "1"), fixture.Group("executors", 6, "cpu", "1"))
		cluster.Create(driver)
		Eventually(cluster.Pod("driver")).Should(harness.BeRunning())
		cluster.Create(fixture.Pod("executor").App("g").Label("member", "g").CPU("1").Request(gpu, "1").Member("executors").Copies(6)...)
		Eventually(gangMembers("g")).Should(harness.HavePods(6, harness.LackANode("4 of 6 members fit: 2 Insufficient "+gpu)))
		cluster.Create(fixture.Node("n2").Resource(gpu, "2"))
		awaitGang("g", 6)
	})

	It("skips a task group of no members, and keeps the others together", func() {
		cluster.Create(nodeWithCPUs("n1", 1))
		cluster.Create(gangMember("g", 2).Gang(fixture.Group("workers", 2, "cpu", "1"), fixture.Group("idle", 0, "cpu", "8")).Copies(2)...)
		cluster.StartScheduler()
		Eventually(gangMembers("g")).Should(harness.HavePods(2, harness.LackANode("1 of 2 members fit")))
		cluster.Create(nodeWithCPUs("n2", 1))
		awaitGang("g", 2)
	})

	It("waits and says why if it is Hard and malformed, or too large, and otherwise runs as loose pods", func() {
		cluster.Create(fixture.Node("n1"))
		cluster.StartScheduler()
		creations := cluster.Faults().Record(placeholderCreations())
		const taskGroups, broken = "yunikorn.apache.org/task-groups", `[{"name": "workers"`
		cluster.Create(
			gangMember("hard", 1).Annotation(taskGroups, broken),
			gangMember("soft", 1).Annotation(taskGroups, broken).GangPolicy("Soft", time.Hour),
			gangMember("billion", 1).Annotation(taskGroups, `[{"name": "workers", "minMember": 1000000000, "minResource": {}}]`).GangPolicy("Soft", time.Hour))
		Eventually(cluster.Pod("hard")).Should(harness.BeWaiting("SchedulingSkipped", "Waiting for a correction", "not a JSON array"))
		Eventually(cluster.Pod("billion")).Should(harness.BeWaiting("SchedulingSkipped", "Waiting for a correction", "limit of 50000"))
		Eventually(cluster.Pod("soft")).Should(harness.BeRunning())
		Eventually(cluster.Events(fixture.Pod("soft"))).Should(harness.HaveWarning("GangScheduling", "without a gang", "not a JSON array"))

		cluster.Annotate(fixture.Pod("hard"), taskGroups, gangMember("hard", 1).Annotations[taskGroups])
		Eventually(cluster.Pod("hard")).Should(harness.BeRunning())
		Expect(creations.Hits()).To(BeZero())
	})

	It("is rejected, with no placeholder, by a queue that is too small or not FIFO", func() {
		cluster.SetQueues(fixture.Queue("small").Max("vcore", "2"), fixture.Queue("fair").Properties("application.sort.policy", "fair"))
		cluster.Create(fixture.Node("n1"))
		cluster.StartScheduler()
		creations := cluster.Faults().Record(placeholderCreations())
		cluster.Create(gangMember("large", 3).Queue("root.small"), gangMember("unordered", 1).Queue("root.fair"))
		Eventually(cluster.Pod("large")).Should(beFailedFor("ApplicationRejected", "root.small"))
		Eventually(cluster.Pod("unordered")).Should(beFailedFor("ApplicationRejected", "root.fair"))
		Expect(creations.Hits()).To(BeZero())
	})

	It("runs with more members than are ordered at once", Label("long"), func() {
		const members = 700
		cluster.Create(fixture.Many("n", members/100, func(name string) fixture.NodeBuilder { return nodeWithCPUs(name, 100) })...)
		cluster.Create(gangMember("g", members))
		creations := cluster.Faults().Record(placeholderCreations())
		scheduler := cluster.StartScheduler()
		Eventually(scheduler.Metric("bridle_pods_bound_total"), 5*time.Minute, time.Second).Should(BeEquivalentTo(members))
		cluster.CreateAtOnce(gangMember("g", members).Copies(members - 1)...)
		awaitGang("g", members)
		Expect(creations.Hits()).To(Equal(members - 1))
	})

	Describe("beside another that also needs most of the cluster", func() {
		members := func(app string) fixture.PodBuilder { return gangMember(app, 4).Queue("root." + app) }
		expectOneAfterTheOther := func() {
			GinkgoHelper()
			Eventually(cluster.Pods("member")).Should(harness.HavePods(4, harness.BeRunning()))
			first, second := "a", "b"
			if harness.Now(gangMembers("a"))[0].Spec.NodeName == "" {
				first, second = second, first
			}
			cluster.Finish(members(first).Copies(4)...)
			awaitGang(second, 4)
		}
		BeforeEach(func() { cluster.SetQueues(fixture.Queue("a"), fixture.Queue("b")) })

		It("takes turns when room comes for both at once", func() {
			cluster.StartScheduler()
			cluster.CreateAtOnce(append(members("a").Copies(4), members("b").Copies(4)...)...)
			Eventually(cluster.Pods("member")).Should(harness.HavePods(8, harness.LackANode("0 of 4 members fit")))
			cluster.Create(nodeWithCPUs("n1", 6))
			expectOneAfterTheOther()
		})

		It("takes turns when the first is slow to create its placeholders", func() {
			cluster.Create(nodeWithCPUs("n1", 5))
			cluster.StartScheduler()
			slow := cluster.Faults().Inject(allButTheFirst(1, placeholderCreations()), faults.Hold())
			cluster.Create(members("a"))
			Eventually(slow.Hits).Should(Equal(2))
			cluster.Create(members("b").Copies(4)...)
			Eventually(gangMembers("b")).Should(harness.HavePods(4, harness.LackANode("held for the gang of application", "/a")))
			slow.Release()
			awaitPlaceholders("a", 3, 0)
			Expect(gangMembers("b")()).To(harness.HavePods(0, harness.BeBound()))
			cluster.Delete(members("a"))
			awaitGang("b", 4)
		})

		It("takes turns when their pool frees node by node, while other nodes are idle", func() {
			cluster.Create(fixture.Node("idle").Taint("never", v1.TaintEffectNoSchedule))
			var blockers []fixture.Object
			for _, node := range fixture.Many("n", 4, func(name string) fixture.NodeBuilder { return nodeWithCPUs(name, 1) }) {
				blockers = append(blockers, fixture.Pod("blocker-"+node.GetName()).CPU("1").On(node.GetName()))
				cluster.Create(node, blockers[len(blockers)-1])
			}
			cluster.Create(append(members("a").Copies(4), members("b").Copies(4)...)...)
			cluster.StartScheduler()
			for freed, blocker := range blockers {
				Eventually(gangMembers("a")).Should(harness.HavePods(4, harness.LackANode(fmt.Sprint(freed, " of 4 members fit"))))
				cluster.Finish(blocker)
			}
			expectOneAfterTheOther()
		})
	})
})
