package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("The chart's scheduler role", Label("install"), func() {
	It("is enough for two replicas, volumes, devices, gangs and pods that wait", func() {
		account, err := cluster.Sandbox.CreateChartSchedulerAccount(cluster.Context(), cluster.SchedulerNamespace)
		Expect(err).NotTo(HaveOccurred())
		cluster.Configure("service.leaderElection", "true")
		cluster.Create(fixture.Node("n1"), fixture.GPUClass(), fixture.GPUs("n1", 2),
			fixture.StorageClass("provisioned"), fixture.StorageClass("static").Static(), fixture.PV("disk", "static", "n1"))
		// A rolling update waits for a standby to be ready.
		replicas := []*harness.Scheduler{cluster.StartScheduler(harness.WithAccount(account)), cluster.StartScheduler(harness.WithAccount(account))}

		cluster.Create(
			fixture.PVC("new", "provisioned"), fixture.PVC("old", "static"), fixture.Pod("volumes").Volume("new").Volume("old"),
			fixture.Claim("gpu").GPUs(1), fixture.Pod("claim").Claim("gpu"),
			fixture.Pod("member").App("gang").CPU("1").Gang(fixture.Group("g", 1, "cpu", "1")),
			fixture.Pod("huge").CPU("100"))
		running := []string{"volumes", "claim", "member"}
		// For an extended resource the scheduler makes the claim itself, by default since 1.36.
		if server := harness.Now(cluster.Client.Discovery().ServerVersion); server.EmulationMinor >= "36" {
			cluster.Create(fixture.Pod("extended").Request("deviceclass.resource.kubernetes.io/gpu.example.com", "1"))
			running = append(running, "extended")
		}
		for _, name := range running {
			Eventually(cluster.Pod(name)).Should(harness.BeRunning())
		}
		Eventually(cluster.Pod("huge")).Should(harness.BeWaiting("Unschedulable"))
		Eventually(cluster.Events(fixture.Pod("claim"))).Should(harness.HaveEvent("Scheduled"))

		replicas[0].Stop()
		cluster.Create(fixture.Pod("later"))
		Eventually(cluster.Pod("later")).Should(harness.BeRunning())
		for _, replica := range replicas {
			Expect(replica.LogLines("is forbidden")()).To(BeEmpty())
		}
	})
})
