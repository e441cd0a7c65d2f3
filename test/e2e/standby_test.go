package e2e_test

import (
	"net/http"
	"strings"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
	"github.com/bridle-scheduler/bridle/test/e2e/probe/protocol"
)

var _ = Describe("Standby replicas", Label("reliability"), func() {
	// No spec can wait for this one to expire, so a takeover shows that it was released.
	const endless = "1h"
	const short = 10 * time.Second

	lease := func() *coordinationv1.Lease {
		return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: cluster.SchedulerNamespace, Name: "yunikorn-scheduler"}}
	}
	elect := func(duration string) {
		cluster.EnableLeaderElection()
		cluster.Configure("service.leaseDuration", duration)
	}
	// startStandby gives it a connection of its own.
	startStandby := func() (*harness.Scheduler, *faults.Proxy) {
		proxy := cluster.NewProxy()
		return cluster.StartScheduler(harness.WithProxy(proxy)), proxy
	}
	expectTakeover := func(standby *harness.Scheduler, after string) {
		GinkgoHelper()
		start := time.Now()
		Eventually(standby.Metric("bridle_leader")).Should(BeEquivalentTo(1))
		AddReportEntry("takeover after "+after, time.Since(start), ReportEntryVisibilityFailureOrVerbose)
	}

	BeforeEach(func() { cluster.Create(fixture.Node("n1").CPU("2")) })

	It("are ready, forward the REST port, write nothing, and take over from a leader that has drained", func() {
		elect(endless)
		leader := cluster.StartScheduler()
		standby, proxy := startStandby()
		writes := proxy.Record(faults.Requests("", "").Where(isWrite))
		cluster.Create(fixture.Pod("first").CPU("1"))
		Eventually(cluster.Pod("first")).Should(harness.BeRunning())

		Expect(standby.Usage("root", "vcore")()).To(Equal(1000))
		Expect(standby.Health("/healthz")()).To(Succeed())
		Expect(standby.Metric("bridle_leader")()).To(BeZero())
		Expect(sandbox.Fetch(cluster.Context(), leader.RESTURL+"/ws/v1/metrics")).To(ContainSubstring("\nbridle_pods_bound_total 1"))
		Expect(sandbox.Fetch(cluster.Context(), standby.RESTURL+"/ws/v1/metrics")).To(And(
			ContainSubstring("\nbridle_pods_bound_total 0"), Not(ContainSubstring("yunikorn_queue_resource"))))

		By("keeping the Lease while a bind is in flight")
		bind := cluster.Faults().Inject(faults.Binds(), faults.Hold())
		cluster.Create(fixture.Pod("second").CPU("1"))
		Eventually(bind.Hits).Should(Equal(1))
		leader.Signal(syscall.SIGTERM)
		Eventually(leader.LogLines("Stopping")).ShouldNot(BeEmpty())
		Consistently(writes.Hits).Should(BeZero())
		bind.Release()
		Expect(leader.Wait()).To(BeZero())

		expectTakeover(standby, "a stop")
		Expect(standby.Usage("root", "vcore")()).To(Equal(2000))
		Expect(standby.LogLines("Revoked")()).To(BeEmpty(), "a leader that has drained leaves nothing to revoke")
	})

	It("give out nothing before they have seen what the last leader did", func() {
		elect(endless)
		leader := cluster.StartScheduler()
		standby, proxy := startStandby()
		cluster.Create(fixture.Pod("early").CPU("2").NodeSelector("pool", "new"))
		Eventually(cluster.Pod("early")).Should(harness.BeWaiting(""))
		stall := proxy.StallWatches("pods")
		cluster.Create(fixture.Pod("unseen").CPU("2"))
		Eventually(cluster.Pod("unseen")).Should(harness.BeRunning())
		leader.Stop()

		cluster.Label(fixture.Node("n1"), "pool", "new")
		Eventually(standby.LogLines("Won the Lease")).ShouldNot(BeEmpty())
		Consistently(cluster.Pod("early")).ShouldNot(harness.BeBound())
		stall.Release()
		Eventually(standby.Usage("root", "vcore")).Should(Equal(2000))
		Expect(cluster.Pod("early")()).NotTo(harness.BeBound())
	})

	It("take over from a leader that was killed", func() {
		elect(short.String())
		leader := cluster.StartScheduler()
		standby, _ := startStandby()
		leader.Kill()
		cluster.Create(fixture.Pod("p"))

		expectTakeover(standby, "a kill")
		Eventually(cluster.Pod("p")).Should(harness.BeRunning())
	})

	DescribeTable("give no room away while a request of the last leader can still take it", func(request faults.Match) {
		elect(short.String())
		cluster.Create(fixture.GPUClass(), fixture.GPUs("n1", 1), fixture.Claim("a").GPUs(1), fixture.Claim("b").GPUs(1))
		leader := cluster.StartScheduler()
		_, proxy := startStandby()
		writes := proxy.Inject(faults.Requests("patch", "pods/status").Named("p"), faults.Hold())
		late := cluster.Faults().Inject(request, faults.HoldReply(), faults.Detach(http.StatusGatewayTimeout), faults.Hold())
		cluster.Create(fixture.Pod("p").CPU("2").Claim("a"))
		Eventually(late.Hits).Should(Equal(1))
		leader.Kill()

		cluster.Create(fixture.PriorityClass("high", 1000))
		next := fixture.Pod("next").Priority("high").CPU("2")
		if len(harness.Now(cluster.Claim("a")).Status.ReservedFor) == 0 {
			next = next.Claim("b")
		}
		cluster.Create(next)
		// The condition that says why the pod waits would outdate its bind too, but nothing waits for that.
		Eventually(writes.Hits).ShouldNot(BeZero())
		Consistently(cluster.Pod("next")).ShouldNot(harness.BeBound())
		writes.Release()
		Eventually(cluster.Pod("next")).Should(harness.BeRunning("n1"))

		Expect(cluster.Faults().Heal()).To(Succeed())
		Expect(cluster.Pod("p")()).NotTo(harness.BeBound())
		Expect(harness.DevicesAreExclusive(harness.Now(cluster.Claims()))).To(Succeed())
	}, Entry("a bind", faults.Binds()), Entry("a device's allocation", faults.Requests("update", "resourceclaims/status")))

	It("take over from a frozen leader, which writes nothing more and exits when it thaws", func() {
		elect(short.String())
		leader := cluster.StartScheduler(harness.WithProbe())
		standby, _ := startStandby()
		preBind := cluster.Probe().At(protocol.PreBind).Hold()
		cluster.Create(fixture.Pod("p"))
		Eventually(preBind.Hits).Should(Equal(1))
		leader.Freeze()

		expectTakeover(standby, "a freeze")
		Eventually(cluster.Pod("p")).Should(harness.BeRunning())
		// An event or a renewal may have passed its last check just before the freeze.
		writes := cluster.Faults().Record(faults.Requests("", "").Where(func(r faults.Request) bool {
			return isWrite(r) && r.Resource != "events" && r.Resource != "leases"
		}))
		preBind.Release()
		leader.Thaw()
		Expect(leader.Wait()).To(Equal(1))
		Expect(leader.Log()).To(ContainSubstring("the Lease is lost"))
		Expect(writes.Requests()).To(BeEmpty())
	})

	It("leave a leader alone whose renewals go unanswered, and end it when its Lease is taken", func() {
		elect("15s")
		leader := cluster.StartScheduler(harness.WithEnv("POD_IP=127.0.0.1"))
		stored := harness.Get[*coordinationv1.Lease](cluster, lease())
		Expect(stored()).To(HaveField("Annotations", ContainElement(strings.TrimPrefix(leader.RESTURL, "http://"))))
		cluster.Faults().Inject(faults.Requests("update", "leases").Times(1), faults.LoseReply(http.StatusGatewayTimeout))
		renewals := cluster.Faults().Record(faults.Requests("update", "leases"))
		Eventually(renewals.Requests).Should(ContainElement(HaveField("Status", http.StatusOK)))

		cluster.Patch(lease(), `{"spec":{"holderIdentity":"another"}}`)
		Expect(leader.Wait()).To(Equal(1))
		Expect(leader.Log()).To(ContainSubstring(`its holder is now "another"`))
		Expect(stored()).To(HaveField("Spec.HolderIdentity", HaveValue(Equal("another"))))
	})

	It("take over from a leader that makes no progress", func() {
		elect(endless)
		cluster.Configure("service.stallTimeout", "4s")
		leader := cluster.StartScheduler(harness.WithProbe())
		standby, _ := startStandby()
		cluster.Probe().At(protocol.Filter).Hang()
		cluster.Create(fixture.Pod("p"))

		Expect(leader.Wait()).To(Equal(1))
		Expect(leader.Log()).To(ContainSubstring("giving up the Lease: no progress"))
		expectTakeover(standby, "a stall")
		Eventually(cluster.Pod("p")).Should(harness.BeRunning())
	})

	It("renew the Lease at another priority level than their binds have", func() {
		Expect(cluster.Sandbox.CreateFromChart(cluster.Context(), "bridle-leader-election")).To(Succeed())
		config := rest.AnonymousClientConfig(cluster.Sandbox.Config)
		config.BearerToken = tokenOf(cluster.Account())
		client, err := rest.HTTPClientFor(config)
		Expect(err).NotTo(HaveOccurred())
		// The API server names the level in its reply, even to a request with no body.
		levelOf := func(method, path string) string {
			request, err := http.NewRequestWithContext(cluster.Context(), method, config.Host+path, nil)
			Expect(err).NotTo(HaveOccurred())
			reply, err := client.Do(request)
			Expect(err).NotTo(HaveOccurred())
			Expect(reply.Body.Close()).To(Succeed())
			return reply.Header.Get(flowcontrolv1.ResponseHeaderMatchedPriorityLevelConfigurationUID)
		}
		level, err := cluster.Client.FlowcontrolV1().PriorityLevelConfigurations().Get(cluster.Context(), "leader-election", metav1.GetOptions{})
		Expect(err).NotTo(HaveOccurred())
		for _, method := range []string{http.MethodGet, http.MethodPut} {
			Eventually(levelOf).WithArguments(method, "/apis/coordination.k8s.io/v1/namespaces/yunikorn/leases/yunikorn-scheduler").Should(BeEquivalentTo(level.UID))
		}
		Expect(levelOf(http.MethodPost, "/api/v1/namespaces/yunikorn/pods/p/binding")).NotTo(BeElementOf("", string(level.UID)))
	})

	It("do not start without the right to the Lease, and say so", func() {
		cluster.Configure("service.leaderElection", "true")
		scheduler := cluster.LaunchScheduler(harness.WithAccount(cluster.ApacheAccount()))
		Expect(scheduler.Wait()).To(Equal(1))
		Expect(scheduler.LogLines("service.leaderElection", "Lease yunikorn-scheduler", "forbidden")()).NotTo(BeEmpty())
	})
})

func isWrite(r faults.Request) bool { return r.Verb != "get" && r.Verb != "list" && r.Verb != "watch" }
