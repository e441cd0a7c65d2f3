package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("An absurd quantity", Label("limits"), func() {
	It("leaves no trace once its pod or node has gone", func() {
		cluster.SetQueues(fixture.Queue("org", fixture.Queue("a"), fixture.Queue("b")).Max("memory", "2Gi"))
		pod := func(name, queue, memory string) fixture.PodBuilder {
			return fixture.Pod(name).App(name).Queue("root.org." + queue).Memory(memory)
		}
		// The huge node's kubelet admits the bound pod, so that it is counted for a while.
		absurd := []fixture.Object{fixture.Node("huge").Memory("8Ei").Cordoned(), pod("bound", "a", "8Ei").On("huge"), pod("waiting", "a", "8Ei")}
		cluster.Create(fixture.Node("n1").Memory("16Gi"), pod("first", "b", "1Gi"))
		scheduler := cluster.StartScheduler()
		Eventually(cluster.Pod("first")).Should(harness.BeRunning())

		cluster.Create(absurd...)
		Eventually(scheduler.Usage("root.org", "memory")).Should(BeNumerically(">", 1<<40))
		cluster.Delete(absurd[2], absurd[1], absurd[0])
		Eventually(scheduler.Queue("root")).Should(And(
			HaveField("MaxResource", HaveKeyWithValue("memory", int64(16<<30))),
			HaveField("AllocatedResource", HaveKeyWithValue("memory", int64(1<<30))),
			HaveField("PendingResource", Not(HaveKey("memory")))))

		cluster.Create(pod("later", "b", "1Gi").Copies(2)...)
		Eventually(cluster.Pods()).Should(And(harness.HavePods(2, harness.BeRunning()), harness.HavePods(1, harness.LackQuota("root.org"))))
	})
})
