package e2e_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
	"github.com/bridle-scheduler/bridle/test/e2e/probe/protocol"
)

var _ = Describe("A plugin that misbehaves", Label("reliability"), func() {
	var probe *harness.Probe
	// Each pod is named after the step at which it meets trouble.
	podOf := func(step protocol.Step) string { return strings.ToLower(string(step)) }

	BeforeEach(func() {
		probe = cluster.Probe()
		cluster.Create(fixture.Node("n1"), fixture.Node("n2"))
	})

	It("fails only its own pod by a panic, at any step", func() {
		fatal := []protocol.Step{protocol.PreEnqueue, protocol.PreFilter, protocol.Filter, protocol.Reserve, protocol.Permit, protocol.PreBind, protocol.Bind}
		others := []protocol.Step{protocol.PostFilter, protocol.PreScore, protocol.Score, protocol.PostBind, protocol.Unreserve}
		scheduler := cluster.StartScheduler(harness.WithProbe())
		probe.At(protocol.Filter).For(podOf(protocol.PostFilter)).Reject("no room")
		probe.At(protocol.PreBind).For(podOf(protocol.Unreserve)).Times(1).Fail("out of luck")
		for _, step := range append(others, fatal...) {
			panics := probe.At(step).For(podOf(step)).Panic("boom")
			cluster.Create(fixture.Pod(podOf(step)).CPU("100m"))
			Eventually(panics.Hits).ShouldNot(BeZero(), "the plugin should be called at %s", step)
		}

		cluster.Create(fixture.Pod("bystander"))
		for _, name := range []string{"bystander", podOf(protocol.PostBind), podOf(protocol.Unreserve)} {
			Eventually(cluster.Pod(name)).Should(harness.BeRunning())
		}
		for _, step := range fatal {
			Eventually(cluster.Pod(podOf(step))).Should(harness.BeWaiting("", "boom"))
		}
		Expect(scheduler.Health("/healthz")()).To(Succeed())
	})

	It("holds up only its own pod by a hang in Permit, PreBind or Bind, and fails it in the end", Label("slow"), func() {
		steps := []protocol.Step{protocol.Permit, protocol.PreBind, protocol.Bind}
		cluster.Configure("service.volumeBindTimeout", "5s", "service.stallTimeout", "10s")
		scheduler := cluster.StartScheduler(harness.WithProbe())
		for _, step := range steps {
			hang := probe.At(step).For(podOf(step)).Times(1).Hang()
			cluster.Create(fixture.Pod(podOf(step)).CPU("1"))
			Eventually(hang.Hits).Should(Equal(1))
		}
		cluster.Create(fixture.Pod("bystander"))
		Eventually(cluster.Pod("bystander")).Should(harness.BeRunning())
		Expect(cluster.Pod(podOf(protocol.Permit))()).NotTo(harness.BeBound())

		Eventually(func() ([]*v1.Pod, error) {
			Expect(scheduler.Health("/healthz")()).To(Succeed())
			return cluster.Pods()()
		}).WithTimeout(2 * harness.Patience).WithPolling(500 * time.Millisecond).Should(harness.HavePods(len(steps)+1, harness.BeBound()))
		for _, step := range steps {
			Eventually(cluster.Events(fixture.Pod(podOf(step)))).Should(harness.HaveWarning("FailedScheduling", string(step)+" failed", "did not return"))
		}
	})

	// A device that is freed between the two searches has the same effect.
	It("does not strand a pod by refusing it in the search for a node, but not in that for the cause", func() {
		cluster.StartScheduler(harness.WithProbe())
		refusals := probe.At(protocol.Filter).For("p").Times(2).Reject("not yet")
		cluster.Create(fixture.Pod("p"))
		Eventually(cluster.Pod("p")).Should(harness.BeRunning())
		Expect(refusals.Hits()).To(Equal(2))
	})

	It("meets a deadline in Filter, and fails /healthz only while it holds up scheduling", func() {
		cluster.Configure("service.stallTimeout", "3s")
		scheduler := cluster.StartScheduler(harness.WithProbe(), harness.WithBackoff(600, 600))
		hang := probe.At(protocol.Filter).For("p").Times(1).Hang()
		cluster.Create(fixture.Pod("p"))
		Eventually(hang.Hits).Should(Equal(1))
		cluster.Create(fixture.Pod("bystander"))

		Eventually(scheduler.Health("/healthz")).Should(MatchError(ContainSubstring("no progress")))
		Eventually(cluster.Pod("bystander")).Should(harness.BeRunning())
		Expect(scheduler.Health("/healthz")()).To(Succeed())
	})

	It("fails /healthz by a hang during recovery", func() {
		cluster.Configure("service.stallTimeout", "3s")
		probe.At(protocol.PreEnqueue).Times(1).Hang()
		cluster.Create(fixture.Pod("p"))
		scheduler := cluster.LaunchScheduler(harness.WithProbe())

		Eventually(scheduler.Health("/healthz")).Should(MatchError(ContainSubstring("no progress")))
		Expect(scheduler.Health("/readyz")()).NotTo(Succeed())
		Eventually(scheduler.Health("/readyz")).Should(Succeed())
	})
})
