package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

// The other suites run in plugin mode too, with BRIDLE_MODE=plugin. These specs are about what it adds.
var _ = Describe("Plugin mode", Label("plugin-mode"), func() {
	withProfile := func(name string) harness.Option {
		return harness.WithConfig(func(config *configv1.KubeSchedulerConfiguration) {
			config.Profiles = append(config.Profiles, configv1.KubeSchedulerProfile{SchedulerName: &name})
		})
	}

	It("lets another profile schedule as usual, and counts its pods as foreign", func() {
		cluster.Create(fixture.Node("n1"))
		s := cluster.StartScheduler(harness.AsPlugin(), withProfile("stock"))
		theirs := fixture.Pod("theirs").Scheduler("stock").CPU("3")
		cluster.Create(theirs)
		Eventually(cluster.Pod("theirs")).Should(harness.BeRunning("n1"))
		Eventually(s.Node("n1")).Should(HaveField("Occupied", HaveKeyWithValue("vcore", int64(3000))))

		cluster.Create(fixture.Pod("ours").CPU("2"))
		Eventually(cluster.Pod("ours")).Should(harness.BeWaiting(v1.PodReasonUnschedulable, "Insufficient cpu"))
		cluster.Finish(theirs)
		Eventually(cluster.Pod("ours")).Should(harness.BeRunning("n1"))

		cluster.Create(fixture.Pod("next").Scheduler("stock").CPU("3"))
		Eventually(cluster.Pod("next")).Should(harness.BeWaiting(v1.PodReasonUnschedulable, "Insufficient cpu"))
		cluster.Finish(fixture.Pod("ours"))
		Eventually(cluster.Pod("next")).Should(harness.BeRunning("n1"))
	})

	It("never gives both profiles the same room or device", func() {
		cluster.Create(fixture.GPUClass(), fixture.Claim("one").GPUs(1).Template())
		for _, node := range []string{"n1", "n2", "n3"} {
			cluster.Create(fixture.Node(node), fixture.GPUs(node, 4))
		}
		cluster.CreateAtOnce(append(
			fixture.Pod("ours").CPU("1").ClaimTemplate("one").Copies(12),
			fixture.Pod("theirs").CPU("1").ClaimTemplate("one").Scheduler("stock").Copies(12)...)...)
		cluster.StartScheduler(harness.AsPlugin(), withProfile("stock"))
		Eventually(cluster.Pods()).Should(And(
			harness.HavePods(12, harness.BeRunning()), harness.HavePods(12, harness.BeWaiting(v1.PodReasonUnschedulable))))
	})

	It("keeps the room that a preemptor has won from another profile, until the preemptor has gone", func() {
		cluster.SetQueues(fixture.Queue("default"), fixture.Queue("owner").Guaranteed("vcore", "4").Properties("preemption.delay", "1s"))
		cluster.Create(fixture.Node("n1"), fixture.Pod("victim").CPU("2").On("n1").Queue("root.default").Grace(3600))
		cluster.StartScheduler(harness.AsPlugin(), withProfile("stock"))
		preemptor := fixture.Pod("preemptor").App("owner").Queue("root.owner").CPU("4")
		cluster.Create(preemptor)
		Eventually(cluster.Pod("preemptor")).Should(HaveField("Status.NominatedNodeName", "n1"))

		cluster.Create(fixture.Pod("theirs").Scheduler("stock").CPU("2"))
		Eventually(cluster.Pod("theirs")).Should(harness.BeWaiting(v1.PodReasonUnschedulable, "Insufficient cpu"))
		cluster.Delete(preemptor)
		Eventually(cluster.Pod("theirs")).Should(harness.BeRunning("n1"))
	})

	It("keeps a placeholder's room for its member while another profile has a backlog", func() {
		cluster.Create(fixture.Node("n1"))
		cluster.StartScheduler(harness.AsPlugin(), withProfile("stock"))
		cluster.Create(fixture.Pod("driver").App("spark").Gang(fixture.Group("driver", 1, "memory", "1Mi"), fixture.Group("executor", 4, "cpu", "1")))
		Eventually(cluster.Pods()).Should(harness.HavePods(5, harness.BeRunning()))
		cluster.Create(fixture.Pod("theirs").Scheduler("stock").CPU("1").Copies(4)...)
		Eventually(cluster.Pods()).Should(harness.HavePods(4, harness.BeWaiting(v1.PodReasonUnschedulable)))

		cluster.Create(fixture.Pod("executor").App("spark").Label("role", "executor").Member("executor").CPU("1").Copies(4)...)
		Eventually(cluster.Pods("role=executor")).Should(harness.HavePods(4, harness.BeRunning()))
	})

	It("schedules only while it holds kube-scheduler's own Lease", func() {
		cluster.Grant(sandbox.Rule("get create update", "coordination.k8s.io", "leases"))
		cluster.Create(fixture.Node("n1"))
		electing := harness.WithArgs("--leader-elect", "--leader-elect-resource-namespace="+cluster.Namespace, "--leader-elect-retry-period=200ms",
			"--leader-elect-renew-deadline=10s", "--leader-elect-lease-duration=15s")
		first := cluster.StartScheduler(harness.AsPlugin(), electing)
		Eventually(first.Metric("bridle_leader")).Should(BeEquivalentTo(1))
		second := cluster.StartScheduler(harness.AsPlugin(), electing)
		cluster.Create(fixture.Pod("before"))
		Eventually(first.Metric("bridle_pods_bound_total")).Should(BeEquivalentTo(1))
		Expect(second.Metric("bridle_leader")()).To(BeZero())

		first.Stop()
		cluster.Create(fixture.Pod("after"))
		Eventually(second.Metric("bridle_pods_bound_total")).Should(BeEquivalentTo(1))
	})

	It("keeps the other profiles of a standby from scheduling", func() {
		cluster.EnableLeaderElection()
		cluster.Create(fixture.Node("n1"))
		leader := cluster.StartScheduler(harness.AsPlugin(), withProfile("stock"))
		Eventually(leader.Metric("bridle_leader")).Should(BeEquivalentTo(1))
		standby := cluster.StartScheduler(harness.AsPlugin(), withProfile("stock"))
		cluster.Create(fixture.Pod("before").Scheduler("stock").Copies(5)...)
		Eventually(cluster.Pods()).Should(harness.HavePods(5, harness.BeRunning()))
		Expect(standby.Metric("scheduler_schedule_attempts_total")()).To(BeZero())

		leader.Stop()
		cluster.Create(fixture.Pod("after").Scheduler("stock"))
		Eventually(standby.Metric("scheduler_schedule_attempts_total")).Should(BeEquivalentTo(1))
	})

	DescribeTable("refuses a configuration, and says why",
		func(edit func(*configv1.KubeSchedulerConfiguration), reason string) {
			s := cluster.LaunchScheduler(harness.AsPlugin(), harness.WithConfig(edit))
			Expect(s.Wait()).NotTo(BeZero())
			Expect(s.Log()).To(ContainSubstring(reason))
		},
		Entry("with DefaultPreemption left on", func(config *configv1.KubeSchedulerConfiguration) {
			config.Profiles[0].Plugins.MultiPoint.Disabled = nil
		}, "leaves DefaultPreemption on beside YuniKornPlugin"),
		Entry("without the plugin", func(config *configv1.KubeSchedulerConfiguration) {
			config.Profiles[0].Plugins.MultiPoint.Enabled = nil
		}, "exactly one must enable YuniKornPlugin"),
		Entry("whose profile is not among the scheduler's names", func(config *configv1.KubeSchedulerConfiguration) {
			config.Profiles[0].SchedulerName = new("batch")
		}, "service.schedulerNames"),
	)
})
