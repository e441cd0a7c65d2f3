package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

// expectEachKindToRun takes pods with volumes, a claim and a gang to the node n1, which has a GPU to spare.
func expectEachKindToRun() {
	GinkgoHelper()
	cluster.Create(fixture.Node("n1"), fixture.GPUClass(), fixture.GPUs("n1", 2),
		fixture.StorageClass("provisioned"), fixture.StorageClass("static").Static(), fixture.PV("disk", "static", "n1"),
		fixture.PVC("new", "provisioned"), fixture.PVC("old", "static"), fixture.Pod("volumes").Volume("new").Volume("old"),
		fixture.Claim("gpu").GPUs(1), fixture.Pod("claim").Claim("gpu"),
		fixture.Pod("member").App("gang").CPU("1").Gang(fixture.Group("g", 2, "cpu", "1")))
	Eventually(cluster.Pods()).Should(And(harness.HavePods(4, harness.BeRunning("n1")), harness.HavePods(1, harness.BePlaceholder())))
	Expect(cluster.Claim("gpu")()).To(harness.BeReservedFor("claim"))
	Eventually(cluster.Events(fixture.Pod("claim"))).Should(harness.HaveEvent("Scheduled"))
}

var _ = Describe("The scheduler's roles", Label("install"), func() {
	DescribeTable("from the chart are enough for two replicas, volumes, devices, gangs and pods that wait", func(options ...harness.Option) {
		cluster.EnableLeaderElection()
		// A rolling update waits for a standby to be ready.
		replicas := []*harness.Scheduler{cluster.StartScheduler(options...), cluster.StartScheduler(options...)}
		expectEachKindToRun()
		// For an extended resource the scheduler makes the claim itself, by default since 1.36.
		if server := harness.Now(cluster.Client.Discovery().ServerVersion); server.EmulationMinor >= "36" {
			cluster.Create(fixture.Pod("extended").Request("deviceclass.resource.kubernetes.io/gpu.example.com", "1"))
			Eventually(cluster.Pod("extended")).Should(harness.BeRunning())
		}
		cluster.Create(fixture.Pod("huge").CPU("100"))
		Eventually(cluster.Pod("huge")).Should(harness.BeWaiting("Unschedulable"))

		harness.Now(cluster.Leader()).Stop()
		cluster.Create(fixture.Pod("later"))
		Eventually(cluster.Pod("later")).Should(harness.BeRunning())
		for _, replica := range replicas {
			Expect(replica.LogLines("is forbidden")()).To(BeEmpty())
		}
	}, Entry("standing alone"), Entry("in plugin mode", harness.AsPlugin()))

	It("from Apache's manifests are enough for volumes, devices, gangs and preemption", func() {
		cluster.SetQueues(fixture.Queue("owed").Guaranteed("vcore", "2").Properties("preemption.delay", "1ms"), fixture.Queue("over"))
		scheduler := cluster.StartScheduler(harness.WithAccount(cluster.ApacheAccount()))
		expectEachKindToRun()

		onSecond := func(name, queue string) fixture.PodBuilder {
			return fixture.Pod(name).App(name).Queue(queue).CPU("1").NodeSelector("kubernetes.io/hostname", "n2")
		}
		victim := onSecond("victim", "root.over")
		cluster.Create(fixture.Node("n2").CPU("1"), victim)
		Eventually(cluster.Pod("victim")).Should(harness.BeRunning("n2"))
		cluster.Create(onSecond("preemptor", "root.owed"))
		Eventually(cluster.Pod("preemptor")).Should(harness.BeRunning("n2"))
		Expect(cluster.Exists(victim)()).To(BeFalse())
		Expect(scheduler.LogLines("is forbidden")()).To(BeEmpty())
	})
})
