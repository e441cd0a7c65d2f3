package e2e_test

import (
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/internal/sandbox/gpu"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("A pod with a claim", Label("claims"), func() {
	BeforeEach(func() { cluster.Create(fixture.GPUClass(), fixture.Node("plain"), fixture.Node("n1")) })

	It("has its devices allocated and reserved before the bind", func() {
		cluster.Create(fixture.GPUs("n1", 2))
		cluster.StartScheduler()
		bind := cluster.Faults().Inject(faults.Binds(), faults.Hold())
		cluster.Create(fixture.Claim("c").GPUs(2), fixture.Pod("p").Claim("c"))

		Eventually(bind.Hits).Should(Equal(1))
		Expect(cluster.Claim("c")()).To(And(harness.HaveDevices("n1/gpu-0", "n1/gpu-1"), harness.BeReservedFor("p")))
		bind.Release()
		Eventually(cluster.Pod("p")).Should(harness.BeRunning("n1"))
	})

	It("gets a claim of its own from a template, and waits for a device to be freed", harness.Portable(), func() {
		cluster.Create(fixture.GPUs("n1", 1), fixture.Claim("gpu").GPUs(1).Template())
		cluster.StartScheduler()
		first := fixture.Pod("first").ClaimTemplate("gpu")
		cluster.Create(first)
		Eventually(cluster.Pod("first")).Should(harness.BeRunning("n1"))

		cluster.Create(fixture.Pod("second").ClaimTemplate("gpu"))
		Eventually(cluster.Pod("second")).Should(harness.BeWaiting(v1.PodReasonUnschedulable))
		cluster.Finish(first)
		Eventually(cluster.Pod("second")).Should(harness.BeRunning("n1"))
	})

	It("waits for a claim that does not exist yet", harness.Portable(), func() {
		cluster.Create(fixture.GPUs("n1", 1))
		cluster.StartScheduler()
		cluster.Create(fixture.Pod("p").Claim("late"), fixture.Pod("other"))
		Eventually(cluster.Pod("other")).Should(harness.BeRunning())
		Expect(cluster.Pod("p")()).NotTo(harness.BeBound())

		cluster.Create(fixture.Claim("late").GPUs(1))
		Eventually(cluster.Pod("p")).Should(harness.BeRunning("n1"))
	})

	It("is rolled back when its allocation cannot be written", func() {
		cluster.Create(fixture.GPUs("n1", 1))
		cluster.StartScheduler()
		refusal := cluster.Faults().Inject(faults.Requests("", "resourceclaims/status"), faults.Refuse(http.StatusForbidden))
		cluster.Create(fixture.Claim("c").GPUs(1), fixture.Pod("p").Claim("c"))
		Eventually(cluster.Pod("p")).Should(harness.BeWaiting(v1.PodReasonSchedulerError, "PreBind failed", "DynamicResources", faults.Message))

		refusal.Release()
		Eventually(cluster.Pod("p")).Should(harness.BeRunning("n1"))
	})

	It("keeps others off its device while it is unknown whether the allocation was written", func() {
		// Shared among nodes, the device is one that core's count does not protect.
		cluster.Create(fixture.GPUs("fabric", 1).Networked(), fixture.Claim("first").GPUs(1), fixture.Claim("second").GPUs(1))
		cluster.StartScheduler()
		stall := cluster.Faults().StallWatches("resourceclaims")
		cluster.Faults().Inject(faults.Requests("update", "resourceclaims/status").Times(1), faults.LoseReply(http.StatusGatewayTimeout))
		check := cluster.Faults().Inject(faults.Requests("get", "resourceclaims").Named("first"), faults.Hold())
		cluster.Create(fixture.Pod("first").Claim("first"))
		Eventually(check.Hits).Should(Equal(1))

		cluster.Create(fixture.Pod("second").Claim("second"))
		Eventually(cluster.Pod("second")).Should(Or(harness.BeBound(), harness.BeWaiting("")))
		Expect(harness.DevicesAreExclusive(harness.Now(cluster.Claims()))).To(Succeed())
		check.Release()
		stall.Release()
		Eventually(cluster.Pods()).Should(harness.HavePods(1, harness.BeRunning()))
	})

	It("shares one allocation with three others, and loses only its own reservation when its bind fails", func() {
		cluster.Create(fixture.GPUs("n1", 4), fixture.Node("n2"), fixture.GPUs("n2", 4), fixture.Claim("shared").GPUs(1))
		cluster.StartScheduler()
		bind := cluster.Faults().Inject(faults.Binds().Named("p-2").Times(1), faults.Hold(), faults.Refuse(http.StatusForbidden))
		cluster.CreateAtOnce(fixture.Pod("p").Claim("shared").Copies(4)...)
		Eventually(cluster.Pods()).Should(harness.HavePods(3, harness.BeRunning()))
		Eventually(bind.Hits).Should(Equal(1))
		before := harness.Now(cluster.Claim("shared"))
		Expect(before).To(harness.BeReservedFor("p-0", "p-1", "p-2", "p-3"))

		By("failing the bind, and holding the next attempt's reservation")
		writes := 0
		afterRollback := func(faults.Request) bool { writes++; return writes > 1 }
		retry := cluster.Faults().Inject(faults.Requests("update", "resourceclaims/status").Where(afterRollback), faults.Hold())
		bind.Release()
		Eventually(cluster.Claim("shared")).Should(harness.BeReservedFor("p-0", "p-1", "p-3"))

		retry.Release()
		Eventually(cluster.Pods()).Should(harness.HavePods(4, harness.BeRunning(harness.Now(cluster.Pod("p-0")).Spec.NodeName)))
		Expect(cluster.Claim("shared")()).To(And(
			harness.BeReservedFor("p-0", "p-1", "p-2", "p-3"), HaveField("Status.Allocation", before.Status.Allocation)))
	})

	It("never gets another pod's device, in a burst with the claim watch delayed", Label("slow"), func() {
		const nodes, perNode, pods = 50, 8, 450
		cluster.CreateAtOnce(fixture.Many("gpus", nodes, fixture.Node)...)
		cluster.CreateAtOnce(fixture.Many("gpus", nodes, func(node string) fixture.SliceBuilder { return fixture.GPUs(node, perNode) })...)
		cluster.CreateAtOnce(fixture.Many("p", pods, func(name string) fixture.ClaimBuilder { return fixture.Claim(name).GPUs(1) })...)
		cluster.StartScheduler()
		cluster.Faults().DelayWatches("resourceclaims", 2*time.Second)
		cluster.CreateAtOnce(fixture.Many("p", pods, func(name string) fixture.PodBuilder { return fixture.Pod(name).Claim(name) })...)

		Eventually(cluster.Pods()).WithTimeout(3 * harness.Patience).WithPolling(500 * time.Millisecond).Should(And(
			harness.HavePods(nodes*perNode, harness.BeRunning()),
			harness.HavePods(pods-nodes*perNode, harness.BeWaiting(v1.PodReasonUnschedulable))))
		var devices []string
		for _, claim := range harness.Now(cluster.Claims()) {
			devices = append(devices, harness.Devices(claim)...)
		}
		Expect(devices).To(HaveLen(nodes * perNode))
		Expect(sets.New(devices...)).To(HaveLen(nodes * perNode))
	})

	Describe("on a device with binding conditions", harness.Portable(), func() {
		var (
			claim fixture.ClaimBuilder
			pod   fixture.PodBuilder
		)
		BeforeEach(func() { claim, pod = fixture.Claim("c").GPUs(1), fixture.Pod("p").Claim("c") })

		It("waits until the device is ready", func() {
			cluster.Create(fixture.GPUs("n1", 1).Attach(gpu.AttachNever), claim, pod)
			cluster.StartScheduler()
			Eventually(cluster.Claim("c")).Should(harness.BeReservedFor("p"))
			Eventually(cluster.Events(pod)).Should(harness.HaveEvent("BindingConditionsPending"))
			Expect(cluster.Pod("p")()).NotTo(harness.BeBound())

			cluster.Annotate(claim, gpu.AnnotationAttach, string(gpu.AttachReady))
			Eventually(cluster.Pod("p")).Should(harness.BeRunning("n1"))
			Expect(cluster.Events(pod)()).NotTo(harness.HaveEvent("FailedScheduling"))
		})

		It("gets another device if the first fails", func() {
			cluster.StartScheduler()
			cluster.Create(fixture.GPUs("n1", 2).Attach(gpu.AttachFailed, gpu.AttachReady), claim, pod)

			Eventually(cluster.Pod("p")).Should(harness.BeRunning("n1"))
			Expect(cluster.Claim("c")()).To(harness.HaveDevices("n1/gpu-1"))
			Eventually(cluster.Events(pod)).Should(harness.HaveWarning("FailedScheduling", "PreBind failed", "DynamicResources", "DeviceGone"))
		})

		It("gets another device if the first is never ready", func() {
			cluster.StartScheduler(harness.WithPluginArgs("DynamicResources", `{"bindingTimeout": "2s"}`))
			cluster.Create(fixture.GPUs("n1", 1).Attach(gpu.AttachNever), claim, pod)
			Eventually(cluster.Claim("c")).Should(harness.HaveDevices("n1/gpu-0"))

			cluster.Create(fixture.GPUs("n1", 1).Pool("spare"))
			Eventually(cluster.Pod("p")).Should(harness.BeRunning("n1"))
			Expect(cluster.Claim("c")()).To(harness.HaveDevices("spare/gpu-0"))
			Eventually(cluster.Events(pod)).Should(harness.HaveWarning("FailedScheduling", "PreBind failed", "DynamicResources", "timeout"))
		})
	})
})
