package e2e_test

import (
	"net/http"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
	"github.com/bridle-scheduler/bridle/test/e2e/probe/protocol"
)

var _ = Describe("The pipeline", Label("pipeline"), func() {
	var (
		probe *harness.Probe
		pod   fixture.PodBuilder
	)
	wholeWay := []protocol.Step{protocol.PreEnqueue, protocol.Reserve, protocol.Permit, protocol.PreBind, protocol.Bind, protocol.PostBind}
	// failedAt is the way of an attempt that fails at a step.
	failedAt := func(step protocol.Step) []protocol.Step {
		return append(slices.Clone(wholeWay[:slices.Index(wholeWay, step)+1]), protocol.Unreserve)
	}
	// steps folds repeats, since PreEnqueue may be asked again on any change of the pod.
	steps := func() []protocol.Step { return foldPreEnqueue(probe.Steps(pod.Name)()) }

	BeforeEach(func() {
		probe, pod = cluster.Probe(), fixture.Pod("p").CPU("1")
		cluster.Create(fixture.Node("n1").CPU("1"))
	})

	It("takes a pod through every step, on the state that PreFilter and Filter saw", harness.Portable(), func() {
		cluster.StartScheduler(harness.WithProbe())
		cluster.Create(pod)

		Eventually(steps).Should(Equal(wholeWay))
		Expect(cluster.Pod("p")()).To(harness.BeBound("n1"))
		Eventually(cluster.Events(pod)).Should(And(harness.HaveEvent("Scheduled", "n1"), harness.HaveEvent("PodBindSuccessful")))

		cycle := probe.Calls("p", protocol.Reserve)[0].Cycle
		Expect(cycle).NotTo(BeEmpty())
		Expect(probe.Calls("p", wholeWay[1:]...)).To(HaveEach(And(HaveField("Cycle", cycle), HaveField("Node", "n1"))))
		Expect(probe.Calls("p", protocol.Filter)).To(ContainElement(And(HaveField("Cycle", cycle), HaveField("Node", "n1"))))
	})

	DescribeTable("rolls back, tells core and binds in the end, after a failure in", harness.Portable(), func(step protocol.Step) {
		cluster.Configure("log.core.scheduler.level", "INFO")
		scheduler := cluster.StartScheduler(harness.WithProbe())
		probe.At(step).Times(1).Fail("out of luck")
		cluster.Create(pod)

		Eventually(steps).Should(Equal(append(failedAt(step), wholeWay...)))
		Expect(cluster.Pod("p")()).To(harness.BeBound("n1"))
		Expect(scheduler.Releases(harness.Now(cluster.Pod("p")).UID)()).To(Equal([]string{"SCHEDULING_FAILED_ON_RM"}))
		Eventually(cluster.Events(pod)).Should(harness.HaveWarning("FailedScheduling", string(step)+" failed", protocol.PluginName, "n1", "out of luck"))
		Expect(scheduler.Metric("bridle_rollbacks_total", "step="+string(step), "plugin="+protocol.PluginName)()).To(BeEquivalentTo(1))

		reserves := probe.Calls("p", protocol.Reserve)
		Expect(probe.Calls("p", protocol.Unreserve)).To(ConsistOf(HaveField("Cycle", reserves[0].Cycle)))
		Expect(reserves[1].Cycle).NotTo(Equal(reserves[0].Cycle), "a CycleState should not be used again after Reserve")
	}, bindingSteps())

	DescribeTable("names the step, the plugin and the cause on a pod that keeps failing in", harness.Portable(), func(step protocol.Step) {
		cluster.StartScheduler(harness.WithProbe())
		failure := probe.At(step).Fail("out of luck")
		cluster.Create(pod)

		Eventually(cluster.Pod("p")).Should(harness.BeWaiting(v1.PodReasonSchedulerError, string(step)+" failed", protocol.PluginName, "out of luck"))
		Expect(cluster.Events(pod)()).NotTo(harness.HaveEvent("Scheduled"))
		failure.Release()
		Eventually(cluster.Pod("p")).Should(harness.BeRunning("n1"))
	}, bindingSteps())

	It("backs off a pod that keeps failing, and gives its room to another", harness.Portable(), func() {
		scheduler := cluster.StartScheduler(harness.WithProbe(), harness.WithBackoff(600, 600))
		failure := probe.At(protocol.PreBind).For("p").Fail("out of luck")
		cluster.Create(pod)

		By("trying once more at once, and then no more")
		Eventually(failure.Hits).Should(Equal(2))
		Eventually(scheduler.Usage("root", "pods")).Should(BeZero())
		Consistently(failure.Hits).Should(Equal(2))

		cluster.Create(fixture.Pod("other").CPU("1"))
		Eventually(cluster.Pod("other")).Should(harness.BeRunning("n1"))
	})

	It("asks PreEnqueue again after a back-off, and heeds its change of mind", harness.Portable(), func() {
		scheduler := cluster.StartScheduler(harness.WithProbe())
		probe.At(protocol.Bind).Times(2).Fail("out of luck")
		// The second rollback is held, so the change of mind surely precedes the end of the back-off.
		probe.At(protocol.Unreserve).Times(1).Reply(protocol.Reply{})
		rollback := probe.At(protocol.Unreserve).Hold()
		cluster.Create(pod)
		Eventually(rollback.Hits).Should(Equal(1))

		refusal := probe.At(protocol.PreEnqueue).Reject("the licence has lapsed")
		rollback.Release()
		Eventually(refusal.Hits).ShouldNot(BeZero())
		Consistently(steps).WithTimeout(2500 * time.Millisecond).Should(Equal(
			slices.Concat(failedAt(protocol.Bind), failedAt(protocol.Bind), wholeWay[:1])))
		root := harness.Now(scheduler.Queue("root"))
		Expect(root.PendingResource["pods"]+root.AllocatedResource["pods"]).To(BeZero(), "core should not know of the pod")

		By("changing its mind once more")
		refusal.Release()
		cluster.Label(pod, "licence", "renewed")
		Eventually(cluster.Pod("p")).Should(harness.BeRunning("n1"))
	})

	It("asks PreEnqueue again when a parked pod is woken", harness.Portable(), func() {
		cluster.StartScheduler(harness.WithProbe())
		cluster.Create(pod.NodeSelector("pool", "new"))
		Eventually(cluster.Pod("p")).Should(harness.BeWaiting(v1.PodReasonUnschedulable))

		refusal := probe.At(protocol.PreEnqueue).Reject("the licence has lapsed")
		cluster.Create(fixture.Node("n2").Label("pool", "new"))
		Eventually(refusal.Hits).ShouldNot(BeZero())
		Consistently(cluster.Pod("p")).ShouldNot(harness.BeBound())

		refusal.Release()
		cluster.Label(pod, "licence", "renewed")
		Eventually(cluster.Pod("p")).Should(harness.BeRunning("n2"))
	})

	It("holds the room of a pod that waits in Permit, and binds it when it is allowed", harness.Portable(), func() {
		scheduler := cluster.StartScheduler(harness.WithProbe())
		wait := probe.At(protocol.Permit).For("p").Wait(time.Minute)
		cluster.Create(pod)
		Eventually(wait.Hits).Should(Equal(1))

		cluster.Create(fixture.Pod("other").CPU("1"))
		Consistently(cluster.Pods()).Should(harness.HavePods(0, harness.BeBound()))
		Expect(scheduler.Usage("root", "vcore")()).To(Equal(1000))
		wait.Release()
		Eventually(cluster.Pod("p")).Should(harness.BeRunning("n1"))
	})

	It("rolls back a pod whose wait in Permit times out", harness.Portable(), func() {
		cluster.StartScheduler(harness.WithProbe())
		probe.At(protocol.Permit).Times(1).Wait(200 * time.Millisecond)
		cluster.Create(pod)

		Eventually(steps).Should(Equal(append(failedAt(protocol.Permit), wholeWay...)))
		Eventually(cluster.Events(pod)).Should(harness.HaveWarning("FailedScheduling", "Permit failed", "timeout"))
	})

	DescribeTable("goes on with other pods when a plugin panics in", harness.Portable(), func(step protocol.Step) {
		cluster.StartScheduler(harness.WithProbe())
		panics := probe.At(step).For("p").Panic("boom")
		cluster.Create(pod)
		Eventually(panics.Hits).ShouldNot(BeZero())
		Eventually(cluster.Pod("p")).Should(harness.BeWaiting("", "boom"))

		cluster.Create(fixture.Pod("other").CPU("1"))
		Eventually(cluster.Pod("other")).Should(harness.BeRunning("n1"))
	}, bindingSteps(), Entry("PreEnqueue", protocol.PreEnqueue), Entry("PreFilter", protocol.PreFilter), Entry("Filter", protocol.Filter))

	It("gives the room of a deleted pod whose bind failed to an equal pod", func() {
		scheduler := cluster.StartScheduler()
		cluster.Faults().Inject(faults.Binds().Named("p"), faults.Refuse(http.StatusForbidden))
		cluster.Create(pod)
		Eventually(cluster.Pod("p")).Should(harness.BeWaiting(v1.PodReasonSchedulerError, "Bind failed", "DefaultBinder", faults.Message))

		cluster.Delete(pod)
		cluster.Create(fixture.Pod("equal").CPU("1"))
		Eventually(cluster.Pod("equal")).Should(harness.BeRunning("n1"))
		Expect(scheduler.Queue("root")()).To(HaveField("AllocatedResource", And(
			HaveKeyWithValue("pods", BeEquivalentTo(1)), HaveKeyWithValue("vcore", BeEquivalentTo(1000)))))
	})

	// stopAt keeps the pod at a step until its context ends.
	stopAt := func(step protocol.Step) *harness.ProbeRule {
		first := probe.At(step).For("p").Times(1)
		if step == protocol.Permit {
			return first.Wait(10 * time.Minute)
		}
		return first.Hold()
	}
	waitingSteps := []TableEntry{Entry("Permit", protocol.Permit), Entry("PreBind", protocol.PreBind), Entry("Bind", protocol.Bind)}

	DescribeTable("cancels the work and frees the room of a pod that is deleted in", harness.Portable(), func(step protocol.Step) {
		cluster.StartScheduler(harness.WithProbe())
		stop := stopAt(step)
		cluster.Create(pod)
		Eventually(stop.Hits).Should(Equal(1))

		cluster.Delete(pod)
		cluster.Create(fixture.Pod("other").CPU("1"))
		Eventually(cluster.Pod("other")).Should(harness.BeRunning("n1"))
		Eventually(steps).Should(Equal(failedAt(step)))
	}, waitingSteps)

	DescribeTable("sends a pod elsewhere whose node is deleted in", harness.Portable(), func(step protocol.Step) {
		cluster.StartScheduler(harness.WithProbe())
		stop := stopAt(step)
		cluster.Create(pod)
		Eventually(stop.Hits).Should(Equal(1))

		cluster.Delete(fixture.Node("n1"))
		cluster.Create(fixture.Node("n2"))
		Eventually(cluster.Pod("p")).Should(harness.BeRunning("n2"))
		Eventually(steps).Should(Equal(append(failedAt(step), wholeWay...)))
	}, waitingSteps)

	It("undoes the Reserve of a pod that is deleted during it", harness.Portable(), func() {
		cluster.StartScheduler(harness.WithProbe())
		reserve := probe.At(protocol.Reserve).For("p").Hang()
		cluster.Create(pod)
		Eventually(reserve.Hits).Should(Equal(1))

		cluster.Delete(pod)
		cluster.Create(fixture.Pod("other").CPU("1"))
		reserve.Release()
		Eventually(cluster.Pod("other")).Should(harness.BeRunning("n1"))
		Eventually(steps).Should(And(ContainElement(protocol.Unreserve), Not(ContainElement(protocol.PostBind))))
	})
})

func bindingSteps() []TableEntry {
	return []TableEntry{
		Entry("Reserve", protocol.Reserve), Entry("Permit", protocol.Permit), Entry("PreBind", protocol.PreBind), Entry("Bind", protocol.Bind),
	}
}

func foldPreEnqueue(steps []protocol.Step) []protocol.Step {
	return slices.CompactFunc(steps, func(a, b protocol.Step) bool { return a == b && a == protocol.PreEnqueue })
}
