package e2e_test

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/apache/yunikorn-core/pkg/common/configs"
	"github.com/apache/yunikorn-core/pkg/webservice/dao"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("Queues", Label("queues"), func() {
	const prefix = "yunikorn.apache.org/"
	BeforeEach(func() { cluster.Create(fixture.Node("n1").CPU("32").Memory("128Gi")) })

	It("of the two-team example run the example Job, and hold each team to its maximum", func() {
		manifest, err := sandbox.ReadManifest(harness.RepoPath("examples/queues/two-teams.yaml"))
		Expect(err).NotTo(HaveOccurred())
		Expect(cluster.Sandbox.Create(cluster.Context(), cluster.SchedulerNamespace, manifest...)).To(Succeed())
		scheduler := cluster.StartScheduler()
		cluster.Apply("examples/job.yaml")
		cluster.Create(fixture.Pod("b").App("b").Queue("root.team-b").CPU("4").Copies(4)...)
		cluster.Create(fixture.Pod("stray").App("stray"))

		Eventually(cluster.Pods(prefix + "app-id=b")).Should(And(
			harness.HavePods(3, harness.BeRunning()), harness.HavePods(1, harness.LackQuota("queue root.team-b is at its vcore maximum"))))
		Eventually(scheduler.Application("stray")).Should(HaveField("QueueName", "root.default"))
		Eventually(scheduler.Application("report")).Should(HaveField("QueueName", "root.team-a"))
		Eventually(cluster.Pods(prefix + "app-id=report")).Should(harness.HavePods(6, HaveField("Status.Phase", v1.PodSucceeded)))
		Eventually(scheduler.Usage("root.team-a", "vcore")).Should(BeZero())
	})

	It("share their parent's maximum, which a reload can raise or lower", func() {
		limit := func(memory string) {
			cluster.SetQueues(fixture.Queue("org", fixture.Queue("a"), fixture.Queue("b")).Max("memory", memory))
		}
		limit("2Gi")
		cluster.Create(fixture.Pod("a").App("a").Queue("root.org.a").Memory("2Gi").On("n1"), fixture.Pod("b").App("b").Queue("root.org.b").Memory("1Gi"))
		scheduler := cluster.StartScheduler()
		Eventually(cluster.Pod("b")).Should(harness.LackQuota("queue root.org is at its memory maximum"))

		limit("4Gi")
		Eventually(cluster.Pod("b")).Should(harness.BeRunning())

		limit("1Gi")
		Eventually(scheduler.Queue("root.org")).Should(HaveField("MaxResource", HaveKeyWithValue("memory", BeEquivalentTo(1<<30))))
		cluster.Create(fixture.Pod("c").App("b").Memory("1Mi"))
		Eventually(cluster.Pod("c")).Should(harness.LackQuota("root.org"))
		Expect(cluster.Pods()()).To(harness.HavePods(2, harness.BeRunning()))
	})

	It("run no more applications than maxapplications, also when an id comes back", func() {
		pod := func(name, app string) fixture.PodBuilder { return fixture.Pod(name).App(app).Queue("root.one") }
		cluster.SetQueues(fixture.Queue("one").MaxApps(1))
		cluster.Create(pod("a-1", "a"))
		cluster.StartScheduler()
		Eventually(cluster.Pod("a-1")).Should(harness.BeRunning())

		cluster.Create(pod("b-1", "b"), pod("a-2", "a"))
		Eventually(cluster.Pod("b-1")).Should(harness.LackQuota("queue root.one is at its maxapplications limit"))
		Eventually(cluster.Pod("a-2")).Should(harness.BeRunning())

		cluster.Finish(pod("a-1", "a"), pod("a-2", "a"))
		Eventually(cluster.Pod("b-1")).Should(harness.BeRunning())
		cluster.Create(pod("a-3", "a"))
		Eventually(cluster.Pod("a-3")).Should(harness.LackQuota("maxapplications"))
		cluster.Delete(pod("b-1", "b"))
		Eventually(cluster.Pod("a-3")).Should(harness.BeRunning())
	})

	It("take their limits from a namespace's annotations", func() {
		cluster.Create(
			fixture.Namespace("quota", prefix+"namespace.quota", `{"cpu": "2", "memory": "4Gi"}`, prefix+"namespace.max.cpu", "9",
				prefix+"namespace.guaranteed", `{"cpu": "500m"}`, prefix+"namespace.maxApps", "3"),
			fixture.Namespace("old-quota", prefix+"namespace.max.cpu", "1"),
			fixture.Namespace("bad-quota", prefix+"namespace.quota", `{"cpu": "one"}`, prefix+"namespace.max.cpu", "1"))
		for _, namespace := range []string{"quota", "old-quota", "bad-quota"} {
			cluster.Create(fixture.Pod("p").In(namespace).Label("in", namespace).CPU("1").Copies(3)...)
		}
		scheduler := cluster.StartScheduler()

		for namespace, allowed := range map[string]int{"quota": 2, "old-quota": 1} {
			Eventually(cluster.Pods("in=" + namespace)).Should(And(
				harness.HavePods(allowed, harness.BeRunning()), harness.HavePods(3-allowed, harness.LackQuota("root."+namespace, "vcore"))))
		}
		queue := harness.Now(scheduler.Queue("root.quota"))
		Expect(queue.MaxResource).To(Equal(map[string]int64{"vcore": 2000, "memory": 4 << 30}))
		Expect(queue.GuaranteedResource).To(Equal(map[string]int64{"vcore": 500}))
		Expect(queue.MaxRunningApps).To(BeEquivalentTo(3))

		By("holding the pods of a namespace until its quota can be read")
		Eventually(cluster.Pods("in=bad-quota")).Should(harness.HavePods(3, harness.BeWaiting("SchedulingSkipped", "namespace.quota", "one")))
		cluster.Annotate(fixture.Namespace("bad-quota"), prefix+"namespace.quota", `{"cpu": "2"}`)
		Eventually(cluster.Pods("in=bad-quota")).Should(And(harness.HavePods(2, harness.BeRunning()), harness.HavePods(1, harness.LackQuota())))
	})

	It("keep a namespace's newer quota when an older application's pod is asked for again", func() {
		namespace := fixture.Namespace("changing", prefix+"namespace.quota", `{"cpu": "1"}`)
		cluster.Create(namespace, fixture.Pod("old").In("changing").App("old").NodeSelector("pool", "new"))
		scheduler := cluster.StartScheduler()
		Eventually(cluster.Pods()).Should(harness.HavePods(1, harness.LackANode()))
		cluster.Annotate(namespace, prefix+"namespace.quota", `{"cpu": "3"}`)
		raised := HaveField("MaxResource", HaveKeyWithValue("vcore", int64(3000)))
		// New applications bring the new quota, once the scheduler has seen it.
		for i := 0; harness.Now(scheduler.Queue("root.changing")).MaxResource["vcore"] == 1000; i++ {
			name := fmt.Sprint("new-", i)
			cluster.Create(fixture.Pod(name).In("changing").App(name))
			Eventually(cluster.Pods()).Should(harness.HavePods(i+1, harness.BeRunning()))
		}

		cluster.Faults().Inject(faults.Binds().Times(1), faults.Refuse(http.StatusForbidden))
		cluster.Create(fixture.Node("new").Label("pool", "new"))
		Eventually(cluster.Pods()).Should(harness.HavePods(0, Not(harness.BeRunning())))
		Expect(scheduler.Queue("root.changing")()).To(raised)
	})

	It("cannot be got round by following a pod that names its own node", func() {
		file := fixture.Queues(fixture.Queue("only"))
		file.PlacementRules = file.PlacementRules[:1]
		cluster.Configure("queues.yaml", file.String())
		cluster.StartScheduler()
		cluster.Create(fixture.Node("own"), fixture.Pod("scout").App("job").Queue("root.missing").On("own"))
		Eventually(cluster.Pod("scout")).Should(harness.BeRunning())
		cluster.Create(fixture.Pod("follower").App("job"))
		Eventually(cluster.Pod("follower")).Should(harness.BeWaiting(v1.PodReasonSchedulerError, "root.@recovery@"))
	})

	It("give a group all its room back when a gang's last pod ends before its placeholders", func() {
		cluster.SetQueues(fixture.Queue("a").GroupMax("lab", "vcore", "3"))
		cluster.StartScheduler()
		pod := func(name string) fixture.PodBuilder {
			return fixture.Pod(name).App(name).Queue("root.a").User("ann", "lab").CPU("1")
		}
		driver := pod("driver").Gang(fixture.Group("workers", 3, "cpu", "1"))
		cluster.Create(driver)
		Eventually(cluster.Pod("driver")).Should(harness.BeRunning())
		cluster.Delete(driver)
		Eventually(cluster.Pods()).Should(BeEmpty())
		cluster.Create(pod("next").Copies(3)...)
		Eventually(cluster.Pods()).Should(harness.HavePods(3, harness.BeRunning()))
	})

	It("are chosen by the placement rules, from what the application's first pod says", func() {
		file := fixture.Queues(fixture.Queue("named"), fixture.Queue("other"), fixture.Queue("fallback"))
		file.PlacementRules = []configs.PlacementRule{
			{Name: "provided"},
			{Name: "user", Create: true, Filter: configs.Filter{Groups: []string{"research"}}},
			{Name: "tag", Value: "namespace", Create: true, Parent: &configs.PlacementRule{Name: "tag", Value: "namespace.parentqueue", Create: true}},
			{Name: "fixed", Value: "root.fallback"},
		}
		cluster.Configure("queues.yaml", file.String())
		cluster.Create(fixture.Namespace("shop", prefix+"parentqueue", "root.retail"))
		scheduler := cluster.StartScheduler()

		for _, placed := range []struct {
			pod   fixture.PodBuilder
			queue string
		}{
			{fixture.Pod("label").Queue("root.named").Annotation(prefix+"queue", "root.other"), "root.named"},
			{fixture.Pod("annotation").Annotation(prefix+"queue", "root.named").Label("queue", "root.other"), "root.named"},
			{fixture.Pod("old-label").Label("queue", "named"), "root.named"},
			{fixture.Pod("user").User("ann.lee", "research"), "root.ann_dot_lee"},
			{fixture.Pod("namespace").In("shop"), "root.retail.shop"},
			{fixture.Pod("no-such-queue").Queue("root.missing"), "root.fallback"},
		} {
			cluster.Create(placed.pod.App(placed.pod.Name))
			Eventually(scheduler.Application(placed.pod.Name)).Should(HaveField("QueueName", placed.queue))
		}
		Eventually(cluster.Events(fixture.Pod("label"))).Should(harness.HaveWarning("Scheduling", "more than one queue", "root.other"))

		cluster.Create(fixture.Pod("later").App("user").Queue("root.other"))
		Eventually(scheduler.Usage("root.ann_dot_lee", "pods")).Should(Equal(2))
	})

	It("fail the pods of a rejected application with core's whole reason, and take its id again later", func() {
		private := fixture.Queue("private")
		private.SubmitACL = "ann"
		file := fixture.Queues(private)
		file.Queues[0].SubmitACL, file.PlacementRules = "", file.PlacementRules[:1]
		cluster.Configure("queues.yaml", file.String())
		scheduler := cluster.StartScheduler()

		intruder := fixture.Pod("intruder").App("intruder").Queue("root.private").User("bob")
		cluster.Create(intruder, fixture.Pod("lost").App("lost").Queue("root.missing").User("ann"))
		Eventually(cluster.Pods()).Should(harness.HavePods(2, HaveField("Status.Phase", v1.PodFailed),
			HaveField("Status.Reason", "ApplicationRejected"), HaveField("Status.Message", ContainSubstring(": no placement rule matched"))))
		Eventually(cluster.Events(intruder)).Should(And(harness.HaveWarning("ApplicationFailed"), harness.HaveEvent("TaskFailed")))
		Expect(harness.REST[[]dao.ApplicationDAOInfo](scheduler, "/ws/v1/partition/default/applications/rejected")()).To(
			ConsistOf(HaveField("ApplicationID", "intruder"), HaveField("ApplicationID", "lost")))

		cluster.Create(fixture.Pod("found").App("lost").Queue("root.private").User("ann"))
		Eventually(cluster.Pod("found")).Should(harness.BeRunning())
	})

	It("go by their names in any letter case, and reject a name that is no leaf's", func() {
		file := fixture.Queues(fixture.Queue("Org", fixture.Queue("Team").Max("vcore", "1")))
		file.PlacementRules = []configs.PlacementRule{{Name: "provided", Create: true}}
		cluster.Configure("queues.yaml", file.String())
		cluster.StartScheduler()
		for i, queue := range []string{"root.ORG.team", "root.org.Team", "root.New.Leaf", "root.org", "root.a b", "root..", "root.@recovery@"} {
			name := fmt.Sprint("p-", i)
			cluster.Create(fixture.Pod(name).App(name).CPU("1").Annotation(prefix+"queue", queue))
		}
		Eventually(cluster.Pods()).Should(And(harness.HavePods(2, harness.BeRunning()), harness.HavePods(1, harness.LackQuota("root.org.team")),
			harness.HavePods(4, HaveField("Status.Reason", "ApplicationRejected"))))
	})

	It("share a full cluster by their guarantees, and a fair queue among its applications", func() {
		pods := func(app, queue string) []fixture.Object {
			return fixture.Pod(app).App(app).Queue(queue).CPU("4").Copies(8)
		}
		cluster.SetQueues(fixture.Queue("small").Guaranteed("vcore", "8"),
			fixture.Queue("large").Guaranteed("vcore", "24").Properties("application.sort.policy", "fair"))
		cluster.CreateAtOnce(slices.Concat(pods("a", "root.small"), pods("b", "root.large"), pods("c", "root.large"))...)
		cluster.StartScheduler()
		for app, share := range map[string]int{"a": 2, "b": 3, "c": 3} {
			Eventually(cluster.Pods(prefix + "app-id=" + app)).Should(harness.HavePods(share, harness.BeRunning()))
		}
	})

	It("are not blocked by an application whose pod fits no node", func() {
		cluster.SetQueues(fixture.Queue("one").MaxApps(1).Max("vcore", "1"))
		cluster.Create(fixture.Pod("hopeless").App("hopeless").Queue("root.one").CPU("1").NodeSelector("disk", "ssd"))
		cluster.StartScheduler()
		Eventually(cluster.Pod("hopeless")).Should(harness.LackANode())
		plain := fixture.Pod("plain").App("plain").Queue("root.one").CPU("1")
		cluster.Create(plain)
		Eventually(cluster.Pod("plain")).Should(harness.BeRunning())
		Eventually(cluster.Pod("hopeless")).Should(harness.LackQuota("maxapplications"))
		cluster.Finish(plain)
		Eventually(cluster.Pod("hopeless")).Should(harness.LackANode())
	})

	It("may turn from a leaf into a parent and back, with pods running and waiting", func() {
		cluster.SetQueues(fixture.Queue("a").Max("vcore", "1"))
		cluster.Create(fixture.Pod("p").App("old").Queue("root.a").CPU("1").Copies(2)...)
		scheduler := cluster.StartScheduler()
		Eventually(cluster.Pods()).Should(And(harness.HavePods(1, harness.BeRunning()), harness.HavePods(1, harness.LackQuota())))

		cluster.SetQueues(fixture.Queue("a", fixture.Queue("child")))
		Eventually(scheduler.Queue("root.a")).Should(HaveField("IsLeaf", false))
		cluster.Create(fixture.Pod("new").App("new").Queue("root.a.child"))
		Eventually(cluster.Pod("new")).Should(harness.BeRunning())
		cluster.SetQueues(fixture.Queue("a"))
		Eventually(cluster.Pods()).Should(harness.HavePods(3, harness.BeRunning()))
	})

	It("drain when they are removed: their pods run on, and they take no new application", func() {
		running := fixture.Pod("running").App("running").Queue("root.old")
		cluster.SetQueues(fixture.Queue("old"), fixture.Queue("kept"))
		cluster.Create(running)
		scheduler := cluster.StartScheduler()
		Eventually(cluster.Pod("running")).Should(harness.BeRunning())

		cluster.SetQueues(fixture.Queue("kept"))
		Eventually(scheduler.Queue("root.old")).Should(HaveField("Status", "Draining"))
		cluster.Create(fixture.Pod("new").App("new").Queue("root.old"), fixture.Pod("sibling").App("running"))
		Eventually(cluster.Pods()).Should(harness.HavePods(3, harness.BeRunning()))
		Expect(scheduler.Usage("root.old", "pods")()).To(Equal(2))
	})
})

var _ = Describe("An application's id", Label("queues"), func() {
	const key = "yunikorn.apache.org/app-id"
	BeforeEach(func() { cluster.Create(fixture.Node("n1")) })
	// run returns the pod's UID.
	run := func(pod fixture.PodBuilder) string {
		GinkgoHelper()
		cluster.Create(pod)
		Eventually(harness.Get[*v1.Pod](cluster, pod)).Should(harness.BeRunning())
		return string(harness.Now(harness.Get[*v1.Pod](cluster, pod)).UID)
	}
	holdPod := func(uid string) OmegaMatcher {
		return HaveField("Allocations", ContainElement(HaveField("AllocationKey", uid)))
	}

	It("comes from the first source that has one, or is generated", func() {
		cluster.Create(fixture.Namespace("elsewhere"))
		scheduler := cluster.StartScheduler()
		for id, pod := range map[string]fixture.PodBuilder{
			"a": fixture.Pod("label").App("a").Annotation(key, "loser"),
			"b": fixture.Pod("annotation").App("").Annotation(key, "b").Label("applicationId", "loser"),
			"c": fixture.Pod("old-label").Label("applicationId", "c").Label("spark-app-selector", "loser"),
			"d": fixture.Pod("spark").Label("spark-app-selector", "d"),
			"yunikorn-" + cluster.Namespace + "-autogen": fixture.Pod("none"),
		} {
			uid := run(pod)
			Expect(scheduler.Application(id)()).To(holdPod(uid))
		}
		Eventually(cluster.Events(fixture.Pod("label"))).Should(harness.HaveWarning("Scheduling", "more than one application id", "loser"))

		uid := run(fixture.Pod("unique").App("batch-uniqueautogen"))
		Expect(scheduler.Application("batch-" + uid)()).To(holdPod(uid))
		uid = run(fixture.Pod("abroad").In("elsewhere").App("a"))
		Expect(scheduler.Application("a@elsewhere")()).To(And(holdPod(uid), HaveField("QueueName", "root.elsewhere")))
	})

	It("is a pod's own with generateUniqueAppId", func() {
		cluster.Configure("admissionController.filtering.generateUniqueAppId", "true")
		scheduler := cluster.StartScheduler()
		uid := run(fixture.Pod("p"))
		Expect(scheduler.Application(cluster.Namespace + "-" + uid)()).To(holdPod(uid))
	})

	It("starts a new application as soon as the last pod of the old one has ended", func() {
		cluster.SetQueues(fixture.Queue("a"), fixture.Queue("b"))
		scheduler := cluster.StartScheduler()
		first := fixture.Pod("first").App("nightly").Queue("root.a").User("ann")
		run(first)
		cluster.Finish(first)
		Eventually(scheduler.Application("nightly")).Should(HaveField("State", "Completing"))

		run(fixture.Pod("second").App("nightly").Queue("root.b").User("bob"))
		Expect(scheduler.Application("nightly")()).To(And(HaveField("QueueName", "root.b"), HaveField("User", "bob")))
		Expect(harness.REST[[]dao.ApplicationDAOInfo](scheduler, "/ws/v1/partition/default/applications/completed")()).To(
			ConsistOf(HaveField("User", "ann")))
	})
})
