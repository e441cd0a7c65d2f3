package e2e_test

import (
	"fmt"
	"time"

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
	It("runs the Ray example once all of it fits, and until then only a placeholder is Unschedulable", func() {
		cluster.Create(nodeWithCPUs("n1", 5))
		scheduler := cluster.StartScheduler()
		cluster.Apply("examples/ray.yaml")
		ray := cluster.Pods("ray.io/node-type")
		Eventually(ray).Should(harness.HavePods(4, waitForGang("application ray")))
		awaitPlaceholders("ray", 3, 1)
		Expect(ray()).To(harness.HavePods(0, harness.BeBound()))

		cluster.Create(nodeWithCPUs("n2", 2))
		Eventually(ray).Should(harness.HavePods(4, harness.BeRunning()))
		Expect(gangPlaceholders("ray")()).To(BeEmpty())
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
		Expect(creations.Hits()).To(Equal(3))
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

		placeholder := awaitPlaceholders("form", 1, 1)[0]
		Expect(placeholder).To(And(harness.BePlaceholder(), harness.BeRunning("n1")))
		Expect(placeholder.Name).To(MatchRegexp(`^tg-form-workers-[a-z0-9]{10}$`))
		Expect(placeholder.Labels).To(And(HaveKeyWithValue("team", "x"), HaveKeyWithValue("yunikorn.apache.org/queue", "root.a")))
		Expect(placeholder.Annotations).To(HaveKeyWithValue("note", "y"))
		for key, value := range originator.Annotations {
			Expect(placeholder.Annotations).To(HaveKeyWithValue(key, value))
		}
		Expect(placeholder.OwnerReferences).To(ConsistOf(HaveField("UID", harness.Now(cluster.Pod("form")).UID)))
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
		// The time runs from the first placeholder that gets a node.
		cluster.Create(nodeWithCPUs("n1", 2).Label("for", "hard"), nodeWithCPUs("n2", 2).Label("for", "soft"))

		Eventually(gangMembers("hard")).Should(harness.HavePods(4, beFailedFor("ResourceReservationTimeout", "insufficient resources")))
		Eventually(gangPlaceholders("hard")).Should(BeEmpty())
		awaitGang("soft", 2)
		Eventually(gangMembers("soft")).Should(harness.HavePods(1, harness.BeWaiting(v1.PodReasonUnschedulable)))
		Eventually(cluster.Events(fixture.Pod("soft-0"))).Should(harness.HaveWarning("GangScheduling", "one by one"))
		Eventually(scheduler.Usage("root", "pods")).Should(Equal(2))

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

	It("runs without a gang, and says why, if its definition is malformed or too large", func() {
		cluster.Create(fixture.Node("n1"))
		cluster.StartScheduler()
		creations := cluster.Faults().Record(placeholderCreations())
		cases := map[string]struct{ groups, warning string }{
			"broken":   {`[{"name": "workers"`, "not a JSON array"},
			"empty":    {`[{"name": "workers", "minMember": 0, "minResource": {}}]`, "minMember must be above 0"},
			"quantity": {`[{"name": "workers", "minMember": 1, "minResource": {"cpu": "lots"}}]`, "lots"},
			"billion":  {`[{"name": "workers", "minMember": 1000000000, "minResource": {}}]`, "limit of 50000"},
		}
		for name, c := range cases {
			cluster.Create(gangMember(name, 1).Annotation("yunikorn.apache.org/task-groups", c.groups))
		}
		for name, c := range cases {
			Eventually(cluster.Pod(name)).Should(harness.BeRunning())
			Eventually(cluster.Events(fixture.Pod(name))).Should(harness.HaveWarning("GangScheduling", "without a gang", c.warning))
		}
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
		cluster.CreateAtOnce(gangMember("g", members).Copies(members)...)
		creations := cluster.Faults().Record(placeholderCreations())
		scheduler := cluster.StartScheduler()
		Eventually(scheduler.Metric("bridle_pods_bound_total"), 5*time.Minute, time.Second).Should(BeEquivalentTo(2 * members))
		awaitGang("g", members)
		Expect(creations.Hits()).To(Equal(members))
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
		// Core alternates between queues, so left to itself it gives each gang half.
		BeforeEach(func() { cluster.SetQueues(fixture.Queue("a"), fixture.Queue("b")) })

		It("takes turns when room comes for both at once", func() {
			cluster.StartScheduler()
			cluster.CreateAtOnce(append(members("a").Copies(4), members("b").Copies(4)...)...)
			awaitPlaceholders("a", 0, 4)
			awaitPlaceholders("b", 0, 4)
			cluster.Create(nodeWithCPUs("n1", 6))
			expectOneAfterTheOther()
		})

		It("takes turns when the first is slow to create its placeholders", func() {
			cluster.Create(nodeWithCPUs("n1", 5))
			cluster.StartScheduler()
			slow := cluster.Faults().Inject(allButTheFirst(2, placeholderCreations()).Times(2), faults.Hold())
			cluster.Create(members("a").Copies(4)...)
			awaitPlaceholders("a", 2, 0)
			cluster.Create(members("b").Copies(4)...)
			Eventually(gangPlaceholders("b")).Should(harness.HavePods(4, waitForGang("application a")))
			Consistently(gangPlaceholders("b"), 1500*time.Millisecond).Should(harness.HavePods(0, harness.BeBound()))
			slow.Release()
			expectOneAfterTheOther()
		})

		It("takes turns when core keeps half of the nodes for each", func() {
			// Core keeps no node while the whole cluster is full.
			cluster.Create(fixture.Node("spare").Taint("never", v1.TaintEffectNoSchedule))
			scheduler := cluster.StartScheduler()
			// Taints share out the nodes, until each gang has three kept for it.
			var nodes, blockers []fixture.Object
			for _, app := range []string{"a", "b"} {
				for i := range 3 {
					name := fmt.Sprint(app, i)
					nodes = append(nodes, nodeWithCPUs(name, 1).Taint(app, v1.TaintEffectNoSchedule))
					blockers = append(blockers, fixture.Pod("blocker-"+name).CPU("1").On(name))
				}
			}
			cluster.Create(append(nodes, blockers...)...)
			for _, app := range []string{"a", "b"} {
				group := fixture.Group("workers", 4, "cpu", "1")
				group.Tolerations = []v1.Toleration{{Key: app, Operator: v1.TolerationOpExists}}
				cluster.Create(members(app).Gang(group).Copies(4)...)
			}
			for _, app := range []string{"a", "b"} {
				Eventually(scheduler.Application(app)).Should(HaveField("Reservations", HaveLen(3)))
			}
			for _, node := range nodes {
				cluster.Patch(node, `{"spec": {"taints": null}}`)
			}
			cluster.Delete(blockers...)
			expectOneAfterTheOther()
		})
	})
})
