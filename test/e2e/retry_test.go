package e2e_test

import (
	"net/http"
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	storagehelper "k8s.io/component-helpers/storage/volume"

	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/internal/sandbox/volume"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
	"github.com/bridle-scheduler/bridle/test/e2e/probe/protocol"
)

var _ = Describe("A retry", Label("reliability"), func() {
	refuse := func(binds faults.Match) *faults.Rule {
		return cluster.Faults().Inject(binds, faults.Refuse(http.StatusForbidden))
	}

	It("avoids a node that refuses binds, under a penalty that shows and expires", func() {
		cluster.Configure("service.nodePenalty", "4s")
		bad := fixture.Node("bad").CPU("64")
		cluster.Create(bad, fixture.Node("n1"), fixture.Node("n2"))
		refusals := refuse(faults.Binds().ToNode("bad"))
		// The pods come first, so that the penalty does not run out while they are created.
		cluster.CreateAtOnce(fixture.Pod("p").CPU("100m").Copies(24)...)
		scheduler := cluster.StartScheduler()

		Eventually(scheduler.Metric("bridle_nodes_penalized")).Should(BeEquivalentTo(1))
		Eventually(cluster.Pods()).Should(harness.HavePods(24, harness.BeBound("n1", "n2")))
		Expect(refusals.Hits()).To(BeNumerically("<=", 24), "no pod should try the node twice")
		Expect(scheduler.Metric("bridle_node_penalties_total")()).To(BeNumerically(">=", 1))
		Eventually(cluster.Events(bad)).Should(harness.HaveWarning("NodePenalized", "4s"))

		refusals.Release()
		Eventually(scheduler.Metric("bridle_nodes_penalized")).Should(BeZero())
		cluster.Create(fixture.Pod("later").CPU("100m"))
		Eventually(cluster.Pod("later")).Should(harness.BeRunning("bad"))
	})

	It("names its new node while it waits in PreBind there", func() {
		cluster.Create(fixture.Node("n1"), fixture.Node("n2"))
		cluster.StartScheduler(harness.WithProbe())
		cluster.Probe().At(protocol.PreBind).Times(1).Fail("out of luck")
		cluster.Probe().At(protocol.PreBind).Hold()
		cluster.Create(fixture.Pod("p"))
		Eventually(cluster.Probe().Calls).WithArguments("p", protocol.PreBind).Should(HaveLen(2))
		node := cluster.Probe().Calls("p", protocol.PreBind)[1].Node
		Eventually(cluster.Pod("p")).Should(And(HaveField("Status.NominatedNodeName", node), harness.BeWaiting("", "PreBind plugins on node "+node)))
	})

	It("penalises no node for pods that fail everywhere, nor when all binds fail for a while", func() {
		cluster.Create(fixture.Many("n", 3, fixture.Node)...)
		scheduler := cluster.StartScheduler(harness.WithBackoff(1, 1))
		cursed := refuse(faults.Binds().Where(func(r faults.Request) bool { return r.Name[0] == 'c' }))
		cluster.Create(fixture.Pod("cursed").CPU("100m").Copies(6)...)
		cluster.Create(fixture.Pod("sound").CPU("100m").Copies(6)...)
		Eventually(cursed.Hits).Should(BeNumerically(">=", 6*3))
		Eventually(cluster.Pods()).Should(harness.HavePods(6, harness.BeBound()))

		all := cluster.Faults().Inject(faults.Binds(), faults.Refuse(http.StatusServiceUnavailable))
		cursed.Release()
		cluster.Create(fixture.Pod("later").CPU("100m").Copies(18)...)
		Eventually(all.Hits).Should(BeNumerically(">=", 24*3))
		all.Release()
		Eventually(cluster.Pods()).Should(harness.HavePods(30, harness.BeBound()))
		Expect(scheduler.Metric("bridle_node_penalties_total")()).To(BeZero())
	})

	DescribeTable("of a pod with a device goes to another node", func(code int) {
		cluster.Create(fixture.Node("bad"), fixture.Node("good").Cordoned(), fixture.GPUClass(), fixture.GPUs("bad", 1), fixture.GPUs("good", 1))
		cluster.StartScheduler(harness.WithBackoff(1, 1))
		refusals := cluster.Faults().Inject(faults.Binds().ToNode("bad"), faults.Refuse(code))
		cluster.Create(fixture.Claim("gpu").GPUs(1), fixture.Pod("p").Claim("gpu"))
		Eventually(refusals.Hits).ShouldNot(BeZero())

		cluster.Patch(fixture.Node("good"), `{"spec":{"unschedulable":false}}`)
		Eventually(cluster.Pod("p")).Should(harness.BeRunning("good"))
		Expect(cluster.Claim("gpu")()).To(harness.HaveDevices("good/gpu-0"))
	}, Entry("after a refusal", http.StatusForbidden), Entry("after a server's error", http.StatusInternalServerError))

	It("does not count on a reservation that its rollback has removed, while the watch has yet to show that", func() {
		cluster.Create(fixture.Node("n1"), fixture.GPUClass(), fixture.GPUs("n1", 1), fixture.Claim("gpu").GPUs(1))
		cluster.StartScheduler()
		bind := cluster.Faults().Inject(faults.Binds().Times(1), faults.Hold(), faults.Refuse(http.StatusForbidden))
		cluster.Create(fixture.Pod("p").Claim("gpu"))
		Eventually(bind.Hits).Should(Equal(1))
		// Time for the watch to show the reservation.
		Consistently(cluster.Claim("gpu")).Should(harness.BeReservedFor("p"))

		stall := cluster.Faults().StallWatches("resourceclaims")
		undo := cluster.Faults().Record(faults.Requests("update", "resourceclaims/status"))
		bind.Release()
		Eventually(undo.Hits).ShouldNot(BeZero())
		Consistently(cluster.TakeRejections).Should(BeEmpty())
		stall.Release()
		Eventually(cluster.Pod("p")).Should(harness.BeRunning("n1"))
		Expect(cluster.Claim("gpu")()).To(harness.BeReservedFor("p"))
	})

	It("follows no write that could drop its reservation by landing late", func() {
		cluster.Create(fixture.Node("n1"), fixture.GPUClass(), fixture.GPUs("n1", 1), fixture.Claim("gpu").GPUs(1))
		cluster.StartScheduler()
		bind := refuse(faults.Binds().Times(1))
		unversioned := cluster.Faults().Record(faults.Requests("patch", "resourceclaims/status"))
		cluster.Create(fixture.Pod("p").Claim("gpu"))
		Eventually(cluster.Pod("p")).Should(harness.BeRunning("n1"))
		Expect(bind.Hits()).To(Equal(1))
		Expect(unversioned.Hits()).To(BeZero())
	})

	It("gives no other pod a device whose allocation may have been written", func() {
		cluster.Create(fixture.Node("n1"), fixture.GPUClass(), fixture.GPUs("n1", 2), fixture.Claim("a").GPUs(1), fixture.Claim("b").GPUs(1))
		cluster.StartScheduler()
		stall := cluster.Faults().StallWatches("resourceclaims")
		cluster.Faults().Inject(faults.Requests("update", "resourceclaims/status").Times(1), faults.LoseReply(http.StatusGatewayTimeout))
		undo := cluster.Faults().Inject(faults.Requests("get", "resourceclaims").Named("a"), faults.Hold())
		cluster.Create(fixture.Pod("first").Claim("a"))
		Eventually(undo.Hits).ShouldNot(BeZero())

		cluster.Create(fixture.Pod("second").Claim("b"))
		Eventually(cluster.Pod("second")).Should(harness.BeRunning())
		Expect(harness.DevicesAreExclusive(harness.Now(cluster.Claims()))).To(Succeed())
		undo.Release()
		stall.Release()
		Eventually(cluster.Pod("first")).Should(harness.BeRunning())
	})

	It("does not keep the only device from another pod, however high its priority", func() {
		cluster.Create(fixture.Node("n1"), fixture.GPUClass(), fixture.GPUs("n1", 1), fixture.PriorityClass("high", 1000))
		cluster.Create(fixture.Claim("gpu").GPUs(1).Template())
		cluster.StartScheduler()
		refusals := refuse(faults.Binds().Named("first"))
		first := fixture.Pod("first").Priority("high").ClaimTemplate("gpu")
		cluster.Create(first)
		Eventually(cluster.Pod("first")).Should(harness.BeWaiting(v1.PodReasonSchedulerError, "Bind failed", faults.Message))

		cluster.Create(fixture.Pod("second").ClaimTemplate("gpu"))
		Eventually(cluster.Pod("second")).Should(harness.BeRunning("n1"))
		Consistently(cluster.Pod("second")).Should(harness.BeRunning("n1"))
		Expect(refusals.Hits()).To(BeNumerically("<", 10), "the first pod should back off")
		Eventually(cluster.Events(first)).Should(harness.HaveWarning("FailedScheduling", faults.Message))
		Expect(cluster.Events(first)()).NotTo(harness.HaveEvent("Scheduled"))
	})

	It("names the volume that was ordered for a node that has gone, and goes on once it is handed back", func() {
		claim := fixture.PVC("data", "disks").Mode(volume.Hold)
		cluster.Create(fixture.Node("n1"), fixture.StorageClass("disks"), claim)
		scheduler := cluster.StartScheduler()
		cluster.Create(fixture.Pod("p").CPU("1").Volume("data"))
		Eventually(cluster.PVC("data")).Should(HaveField("Annotations", HaveKeyWithValue(storagehelper.AnnSelectedNode, "n1")))

		cluster.Create(fixture.Node("n2"))
		cluster.Delete(fixture.Node("n1"))
		Eventually(cluster.Pod("p")).Should(harness.BeWaiting("", `persistentvolumeclaim "data"`, "n1"))
		Expect(scheduler.Metric("bridle_rollbacks_total", "step=PreBind")()).To(BeEquivalentTo(1))
		Expect(scheduler.Usage("root", "pods")()).To(BeZero())

		cluster.Annotate(claim, volume.AnnotationProvision, string(volume.Provision))
		Eventually(cluster.Pod("p")).Should(harness.BeRunning("n2"))
	})

	It("is never needed to use all devices again, round after round", func() {
		const rounds, devices = 20, 4
		cluster.Create(fixture.Node("n1"), fixture.Node("n2"), fixture.GPUClass(), fixture.GPUs("n1", devices/2), fixture.GPUs("n2", devices/2))
		cluster.Create(fixture.Claim("gpu").GPUs(1).Template())
		scheduler := cluster.StartScheduler()
		var pods []fixture.Object
		for round := range rounds {
			cluster.Finish(pods...)
			name := "round-" + strconv.Itoa(round)
			pods = fixture.Pod(name).Label("round", name).CPU("1").ClaimTemplate("gpu").Copies(devices)
			cluster.CreateAtOnce(pods...)
			Eventually(cluster.Pods("round=" + name)).Should(harness.HavePods(devices, harness.BeRunning()))
		}

		By("holding the same state as a scheduler that has just recovered")
		state := func() []any {
			dump := harness.Now(scheduler.Dump())
			all := []any{dump.RMDiagnostics.Cache.Pods, dump.Queues[0].AllocatedResource, dump.Queues[0].MaxResource}
			for _, name := range []string{"n1", "n2"} {
				node := harness.Now(scheduler.Node(name))
				all = append(all, node.Capacity, node.Allocated, node.Available)
			}
			return all
		}
		cluster.ExpectConsistent()
		live := state()
		scheduler = scheduler.Restart()
		Expect(state()).To(Equal(live))
	})
})
