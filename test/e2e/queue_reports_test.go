package e2e_test

import (
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/api"
	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("Queue objects", Label("queues"), func() {
	It("follow the queues, undo edits, rest while nothing changes, and go with their metrics", func() {
		team := fixture.Queue("team", fixture.Queue("a_b").Guaranteed("vcore", "1").Max("vcore", "3"))
		cluster.SetQueues(team, fixture.Queue("old"), fixture.Queue("idle"))
		cluster.Create(fixture.Node("n1").CPU("8"), inInstallation(api.NewQueue(api.QueueStatus{Path: "root.stale"})))
		scheduler := cluster.StartScheduler()
		pod := func(name, queue string) fixture.PodBuilder { return fixture.Pod(name).App(name).Queue(queue).CPU("2") }
		cluster.Create(pod("first", "root.team.a_b"), pod("leaver", "root.old"), pod("guest", "").Memory("1Gi"))
		Eventually(cluster.Pods()).Should(harness.HavePods(3, harness.BeRunning()))
		cluster.Create(pod("second", "root.team.a_b").Request("made.up/resource", "1"), pod("gated", "root.old").Gate("example.com/gate"))

		odd, dynamic := api.QueueName("root.team.a_b"), "root."+cluster.Namespace
		want := map[string]string{
			"root":      "root Active dynamic=false running=3 waiting=1 used:cpu=6,memory=1Gi asks:cpu=2",
			"root.team": "root.team Active dynamic=false running=1 waiting=1 used:cpu=2 asks:cpu=2",
			odd:         "root.team.a_b Active dynamic=false running=1 waiting=1 used:cpu=2 asks:cpu=2",
			"root.old":  "root.old Active dynamic=false running=1 waiting=0 used:cpu=2 asks:-",
			"root.idle": "root.idle Active dynamic=false running=0 waiting=0 used:- asks:-",
			dynamic:     dynamic + " Active dynamic=true running=1 waiting=0 used:cpu=2,memory=1Gi asks:-",
		}
		Eventually(queueLines).Should(Equal(want))
		for state, amount := range map[string]float64{"used": 2, "guaranteed": 1, "max": 3, "borrowed": 1, "waiting": 2, "owed": 0} {
			Eventually(scheduler.Metric("bridle_queue_resources", "queue=root.team.a_b", "resource=cpu", "state="+state)).Should(Equal(amount), state)
		}
		Expect(scheduler.Metric("bridle_queue_wait_seconds", "queue=root.old")()).To(Equal(1.0))

		By("tampering, while the first repair fails")
		cluster.Faults().Inject(writesOf(api.Queues).Times(1), faults.Refuse(http.StatusInternalServerError))
		cluster.Patch(inInstallation(api.NewQueue(api.QueueStatus{Path: "root.team"})), `{"status": {"runningJobs": 99, "summary": null}}`)
		cluster.Delete(inInstallation(api.NewQueue(api.QueueStatus{Path: "root.old"})))
		Eventually(queueLines).Should(Equal(want))

		By("restarting")
		scheduler.Stop()
		writes := cluster.Faults().Record(writesOf(api.Queues))
		scheduler = cluster.StartScheduler()
		Eventually(scheduler.Metric("bridle_queue_jobs", "queue=root", "state=waiting")).Should(Equal(1.0))
		Consistently(writes.Requests).Should(BeEmpty())

		By("removing a queue that is in use, and one that is not")
		cluster.SetQueues(team)
		Eventually(queueLines).Should(And(HaveKeyWithValue("root.old", HavePrefix("root.old Draining")), Not(HaveKey("root.idle"))))
		Eventually(func() ([]byte, error) { return sandbox.Fetch(cluster.Context(), scheduler.HealthURL+"/metrics") }).
			ShouldNot(MatchRegexp(`bridle_queue.*root\.idle`))
	})

	DescribeTable("and usage are done without", func(prepare func() []harness.Option) {
		scheduler := cluster.StartScheduler(prepare()...)
		cluster.Create(fixture.Node("n1"), fixture.Pod("p").CPU("1"))
		Eventually(cluster.Pod("p")).Should(harness.BeRunning())
		Eventually(scheduler.Metric("bridle_queue_jobs", "queue=root", "state=running")).Should(Equal(1.0))
		Eventually(scheduler.LogLines("Queues or their usage")).ShouldNot(BeEmpty())
		scheduler.Stop()
		Expect(scheduler.LogLines("Queues or their usage")()).To(ConsistOf(ContainSubstring("for lack of the definitions or the rights")))
	},
		Entry("if the rights are missing", func() []harness.Option { return []harness.Option{harness.WithAccount(cluster.ApacheAccount())} }),
		Entry("if the definitions are missing", func() []harness.Option {
			cluster.Faults().Inject(faults.Match{}.Where(func(r faults.Request) bool { return strings.HasPrefix(r.Path, "/apis/"+api.Group) }), faults.Refuse(http.StatusNotFound))
			return nil
		}),
	)
})

var _ = Describe("Usage", Label("queues", "recovery"), func() {
	It("is exact through a stop, a crash, a lost answer and the time without a leader", func() {
		const gpus = "deviceclass.resource.kubernetes.io/gpu.example.com"
		cluster.SetQueues(fixture.Queue("a"), fixture.Queue("b"))
		pod := func(name, queue, user string) fixture.PodBuilder {
			return fixture.Pod(name).App(name).Queue(queue).User(user).CPU("1")
		}
		cluster.Create(fixture.Node("n1").CPU("8").Resource("example.com/fpga", "4"), fixture.GPUClass(), fixture.GPUs("n1", 3),
			fixture.Claim("two").GPUs(2), fixture.Claim("one").GPUs(1).Template(),
			pod("long", "root.a", "oidc|ada").Claim("two"), pod("early", "root.b", "bob").Request("example.com/fpga", "3"),
			pod("unseen", "root.b", "eve").ClaimTemplate("one"), pod("foreign", "root.b", "bob").Scheduler("other").On("n1"))
		scheduler := cluster.StartScheduler()
		Eventually(cluster.Pods()).Should(harness.HavePods(4, harness.BeRunning()))
		scheduler.Stop()

		By("making it seem that the pods have run for a day before Bridle was installed")
		start := time.Now().Add(-25 * time.Hour).Truncate(time.Second)
		finishAndWait("early")
		finishAndWait("foreign")
		for _, name := range []string{"long", "early", "unseen", "foreign"} {
			setRunTimes(name, start, start.Add(time.Hour))
		}
		expired := api.NewUsage(api.UserUsage, time.Now().AddDate(0, 0, -api.UsageDays), 0)
		expired.CountedUntil.Time = time.Now().AddDate(0, 0, -api.UsageDays)
		for _, kind := range []api.UsageKind{api.QueueUsage, api.UserUsage} {
			Expect(ownObjects(kind.Plural()).DeleteCollection(cluster.Context(), metav1.DeleteOptions{}, metav1.ListOptions{})).To(Succeed())
		}
		cluster.Create(inInstallation(expired))

		lead := func() {
			GinkgoHelper()
			now := time.Now()
			scheduler = cluster.StartScheduler()
			Eventually(usageOf(api.UserUsage)).Should(HaveField("Until()", BeTemporally(">", now)))
		}
		lead()
		Eventually(cluster.Exists(inInstallation(expired))).Should(BeFalse())
		scheduler.Kill()

		By("ending a pod while no leader runs")
		ended := finishAndWait("unseen").Status.ContainerStatuses[0].State.Terminated.FinishedAt.Time
		if counted := harness.Now(usageOf(api.UserUsage)).until; ended.Before(counted) {
			// The pod's times are in whole seconds.
			ended = counted.Truncate(time.Second).Add(time.Second)
			setRunTimes("unseen", start, ended)
			Eventually(time.Now).Should(BeTemporally(">", ended))
		}
		lost := cluster.Faults().Inject(writesOf(api.QueueUsage.Plural()).Times(1), faults.LoseReply(http.StatusGatewayTimeout))
		lead()
		scheduler.Stop()
		Expect(lost.Requests()).To(HaveLen(1))

		byQueue, byUser := harness.Now(usageOf(api.QueueUsage)), harness.Now(usageOf(api.UserUsage))
		long, unseen := byUser.until.Sub(start).Seconds(), ended.Sub(start).Seconds()
		expectSeconds := func(got, want map[string]float64) {
			GinkgoHelper()
			maps.DeleteFunc(got, func(key string, _ float64) bool { return strings.HasSuffix(key, " pods") })
			Expect(got).To(BeComparableTo(want, cmpopts.EquateApprox(0, 0.001)))
		}
		expectSeconds(byUser.seconds, map[string]float64{
			"root.a oidc|ada cpu": long, "root.a oidc|ada " + gpus: 2 * long, "root.b bob cpu": 3600, "root.b bob example.com/fpga": 3 * 3600,
			"root.b eve cpu": unseen, "root.b eve " + gpus: unseen,
		})
		expectSeconds(byQueue.seconds, map[string]float64{
			"root.a cpu": long, "root.a " + gpus: 2 * long, "root.b cpu": 3600 + unseen, "root.b " + gpus: unseen, "root.b example.com/fpga": 3 * 3600,
		})
	})
})

var _ = Describe("The definitions", Label("install"), func() {
	It("come with an upgrade, are left alone by a second release, and outlast the release", func() {
		requireTool("helm")
		cluster.UseOwnSandbox(sandbox.Options{NoDefinitions: true, NoControllers: true, NoSimulators: true})
		const chart = "deploy/chart"
		Expect(helmRelease("install", chart, "--set=skipDefinitions=true")).To(Succeed())
		Expect(errorOf(queueLines())).To(Satisfy(apierrors.IsNotFound))
		for range 2 {
			Expect(helmRelease("upgrade", chart, "--reset-values")).To(Succeed())
			Expect(runTool("helm", "get", "manifest", "batch", "--namespace", cluster.Namespace)).To(ContainSubstring("kind: CustomResourceDefinition"))
		}
		Expect(cluster.Sandbox.InstallDefinitions(cluster.Context())).To(Succeed())
		today := api.NewUsage(api.QueueUsage, time.Now(), 0)
		today.CountedUntil = metav1.NowMicro()
		cluster.Create(inInstallation(today))

		Expect(helmRelease("uninstall")).To(Succeed())
		for _, verb := range []string{"install", "upgrade"} {
			Expect(runTool("helm", verb, "other", chart, "--namespace", cluster.SchedulerNamespace)).Error().To(Succeed())
		}
		Expect(runTool("helm", "uninstall", "other", "--namespace", cluster.SchedulerNamespace)).Error().To(Succeed())
		Expect(helmRelease("install", chart)).To(Succeed())
		Expect(listOwn[api.Usage](api.QueueUsage.Plural())).To(HaveLen(1))
	})
})
