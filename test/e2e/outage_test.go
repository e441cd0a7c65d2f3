package e2e_test

import (
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
	"github.com/bridle-scheduler/bridle/test/e2e/probe/protocol"
)

var _ = Describe("An unreliable API server", Label("reliability"), func() {
	It("loses no pod of a burst to an outage, fails no health check and penalises no node", func() {
		const pods, before, outage = 120, 30, 10 * time.Second
		cluster.Configure("service.stallTimeout", "8s")
		cluster.Create(fixture.Many("n", 4, fixture.Node)...)
		scheduler := cluster.StartScheduler()
		binds := 0
		held := cluster.Faults().Inject(faults.Binds().Where(func(faults.Request) bool { binds++; return binds > before }), faults.Hold())
		burst := fixture.Pod("p").CPU("10m").Copies(pods)
		cluster.CreateAtOnce(burst...)
		Eventually(cluster.Pods()).Should(harness.HavePods(before, harness.BeBound()))
		Eventually(held.Hits).ShouldNot(BeZero())

		cluster.Faults().Cut()
		Consistently(scheduler.Health("/healthz")).WithTimeout(outage).WithPolling(time.Second).Should(Succeed())
		Expect(scheduler.Metric("bridle_pods_bound_total")()).To(BeNumerically("<=", before))
		Expect(cluster.Faults().Heal()).To(Succeed())
		for _, pod := range burst {
			cluster.Label(pod, "outage", "over")
		}

		Eventually(cluster.Pods()).Should(harness.HavePods(pods, harness.BeBound()))
		Eventually(scheduler.Usage("root", "pods")).Should(Equal(pods))
		Expect(scheduler.Metric("bridle_node_penalties_total")()).To(BeZero())
	})

	Context("that answers a bind with an error", func() {
		BeforeEach(func() {
			cluster.Create(fixture.Node("n1").CPU("1"), fixture.GPUClass(), fixture.GPUs("n1", 1), fixture.Claim("gpu").GPUs(1))
		})

		DescribeTable("has the pod keep its node and its claim if the bind took effect", func(watchFirst bool) {
			scheduler := cluster.StartScheduler(harness.WithProbe())
			var late *faults.Rule
			if watchFirst {
				late = cluster.Faults().Inject(faults.Binds(), faults.HoldReply(), faults.LoseReply(http.StatusInternalServerError))
			} else {
				cluster.Faults().Inject(faults.Binds(), faults.LoseReply(http.StatusInternalServerError))
			}
			preBind := cluster.Probe().At(protocol.PreBind).Hold()
			cluster.Create(fixture.Pod("p").CPU("1").Claim("gpu"))
			Eventually(preBind.Hits).Should(Equal(1))
			if !watchFirst {
				late = cluster.Faults().StallWatches("pods")
			}
			preBind.Release()

			Eventually(scheduler.Dump()).Should(HaveField("RMDiagnostics.Cache.Pods", ContainElement(HaveField("State", "Bound"))))
			late.Release()
			Eventually(cluster.Probe().Steps("p")).Should(ContainElement(protocol.PostBind))
			Eventually(cluster.Pod("p")).Should(harness.BeRunning("n1"))
			Expect(cluster.Probe().Calls("p", protocol.Unreserve)).To(BeEmpty())
			Expect(cluster.Claim("gpu")()).To(harness.BeReservedFor("p"))
			Expect(scheduler.Usage("root", "vcore")()).To(Equal(1000))
			Expect(scheduler.Metric("bridle_rollbacks_total")()).To(BeZero())
		}, Entry("and the watch shows it before the error", true), Entry("and the watch shows it after the error", false))

		DescribeTable("gives the room away only once that bind can no longer land", func(code int) {
			scheduler := cluster.StartScheduler(harness.WithAccount(cluster.ApacheAccount()))
			binds := faults.Binds().Named("p")
			cluster.Faults().Inject(binds.Times(1), faults.Detach(code), faults.Hold())
			later := 0
			cluster.Faults().Inject(binds.Where(func(faults.Request) bool { later++; return later > 1 }), faults.Refuse(http.StatusForbidden))
			writes := cluster.Faults().Inject(faults.Requests("patch", "pods/status").Named("p"), faults.Hold())
			cluster.Create(fixture.Pod("p").CPU("1"))
			Eventually(writes.Hits).ShouldNot(BeZero())
			cluster.Create(fixture.Pod("next").CPU("1"))
			Consistently(cluster.Pod("next")).ShouldNot(harness.BeBound())

			writes.Release()
			Eventually(cluster.Pod("next")).Should(harness.BeRunning("n1"))
			Expect(cluster.Faults().Heal()).To(Succeed())
			Expect(cluster.Pod("p")()).NotTo(harness.BeBound())
			Expect(scheduler.Usage("root", "vcore")()).To(Equal(1000))
		}, Entry("after a time-out", http.StatusGatewayTimeout), Entry("after an error whose repeat is refused", http.StatusInternalServerError))

		It("has the pod keep its node and its claim if the bind lands before it is revoked", func() {
			scheduler := cluster.StartScheduler()
			late := cluster.Faults().Inject(faults.Binds(), faults.Detach(http.StatusGatewayTimeout), faults.Hold())
			revocation := cluster.Faults().Inject(faults.Requests("patch", "pods/status"), faults.Hold())
			cluster.Create(fixture.Pod("p").CPU("1").Claim("gpu"))
			Eventually(revocation.Hits).Should(Equal(1))
			stall := cluster.Faults().StallWatches("pods")
			late.Release()
			Eventually(cluster.Pod("p")).Should(harness.BeRunning("n1"))

			revocation.Release()
			Eventually(scheduler.Metric("bridle_pods_bound_total")).Should(BeEquivalentTo(1))
			stall.Release()
			Expect(cluster.Claim("gpu")()).To(harness.BeReservedFor("p"))
			Expect(scheduler.Metric("bridle_rollbacks_total")()).To(BeZero())
		})

		It("binds a pod with one request, and without a rollback if it has changed unseen", func() {
			scheduler := cluster.StartScheduler(harness.WithProbe())
			requestsFor := func(pod string) *faults.Rule { return cluster.Faults().Record(faults.Requests("", "").Named(pod)) }
			plain, changed := requestsFor("plain"), requestsFor("changed")
			cluster.Create(fixture.Pod("plain"))
			Eventually(cluster.Pod("plain")).Should(harness.BeRunning("n1"))
			Expect(plain.Requests()).To(HaveExactElements(HaveField("Resource", "pods/binding")))

			preBind := cluster.Probe().At(protocol.PreBind).Hold()
			cluster.Create(fixture.Pod("changed"))
			Eventually(preBind.Hits).Should(Equal(1))
			stall := cluster.Faults().StallWatches("pods")
			cluster.Label(fixture.Pod("changed"), "written", "meanwhile")
			preBind.Release()
			Eventually(cluster.Pod("changed")).Should(harness.BeRunning("n1"))
			stall.Release()
			Expect(changed.Requests()).To(ContainElement(And(HaveField("Resource", "pods/binding"), HaveField("Status", http.StatusConflict))))
			Expect(scheduler.Metric("bridle_rollbacks_total")()).To(BeZero())
		})

		It("leaves alone a new pod that has taken the name of one whose bind is held", func() {
			cluster.Create(fixture.Node("n2").Label("pool", "new"))
			scheduler := cluster.StartScheduler()
			// A server goes on with a request that its client has given up.
			held := cluster.Faults().Inject(faults.Binds().Times(1), faults.HoldReply(), faults.Detach(http.StatusGatewayTimeout), faults.Hold())
			old := fixture.Pod("p").CPU("1").NodeSelector(v1.LabelHostname, "n1")
			cluster.Create(old)
			Eventually(held.Hits).Should(Equal(1))

			newBind := cluster.Faults().Inject(faults.Binds(), faults.Hold())
			cluster.Delete(old)
			cluster.Create(fixture.Pod("p").CPU("2").NodeSelector("pool", "new"))
			Eventually(newBind.Hits).Should(Equal(1))
			held.Release()
			Consistently(cluster.Pod("p")).ShouldNot(harness.BeBound())
			newBind.Release()

			Eventually(cluster.Pod("p")).Should(harness.BeRunning("n2"))
			Expect(newBind.Hits()).To(Equal(1))
			Expect(scheduler.Usage("root", "vcore")()).To(Equal(2000))
			Expect(cluster.Events(old)()).NotTo(harness.HaveEvent("FailedScheduling"))
		})
	})

	It("frees a node whose pod and itself were replaced while the watches were broken", func() {
		node, pod := fixture.Node("n1").CPU("2"), fixture.Pod("old").CPU("2")
		cluster.Create(node, pod)
		scheduler := cluster.StartScheduler()
		Eventually(cluster.Pod("old")).Should(harness.BeRunning("n1"))

		stalls := []*faults.Rule{cluster.Faults().StallWatches("pods"), cluster.Faults().StallWatches("nodes")}
		cluster.Delete(pod, node)
		Eventually(cluster.Exists(pod)).Should(BeFalse())
		cluster.Create(fixture.Node("n1").CPU("3"))
		for _, resource := range []string{"pods", "nodes"} {
			Expect(cluster.Faults().ExpireWatches(resource)).NotTo(BeZero(), resource)
		}
		for _, stall := range stalls {
			stall.Release()
		}

		cluster.Create(fixture.Pod("whole").CPU("3"))
		Eventually(cluster.Pod("whole")).Should(harness.BeRunning("n1"))
		Expect(scheduler.Usage("root", "vcore")()).To(Equal(3000))
	})

	It("has its audit find and mend a watch that has fallen silent", func() {
		cluster.AllowDrift()
		cluster.Configure("service.stallTimeout", "12s")
		old := fixture.Pod("old").CPU("1")
		cluster.Create(fixture.Node("n1").CPU("1"), old)
		scheduler := cluster.StartScheduler()
		Eventually(cluster.Pod("old")).Should(harness.BeRunning("n1"))
		Expect(scheduler.Metrics()()).To(HaveKeyWithValue("bridle_drift_total", HaveField("Metric", HaveLen(4))))

		cluster.Faults().StallWatches("pods")
		// A list that is streamed would be stalled too. Refused that, the informer asks for a plain one.
		cluster.Faults().Inject(faults.Requests("watch", "pods").Times(1), faults.Refuse(http.StatusBadRequest))
		cluster.Delete(old)
		cluster.Create(fixture.Pod("new").CPU("1"))

		Eventually(cluster.Pod("new")).Should(harness.BeRunning("n1"))
		Expect(scheduler.Metric("bridle_drift_total", "kind=informer")()).To(BeNumerically(">=", 1))
		Expect(scheduler.LogLines("Drift", "pods")()).NotTo(BeEmpty())
	})
})
