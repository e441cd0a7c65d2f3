package e2e_test

import (
	"github.com/apache/yunikorn-core/pkg/webservice/dao"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("The node order", Label("node-sorting"), func() {
	pods := func(name string, count int) []fixture.Object {
		return fixture.Pod(name).Label("wave", name).CPU("1").Memory("4Gi").Copies(count)
	}

	It("spreads pods by default, and packs them once binpacking is loaded", func() {
		cluster.Create(fixture.Many("n", 3, fixture.Node)...)
		cluster.Create(pods("fair", 3)...)
		scheduler := cluster.StartScheduler()
		Eventually(cluster.PodsPerNode()).Should(Equal(map[string]int{"n-0": 1, "n-1": 1, "n-2": 1}))

		cluster.Create(fixture.Pod("foreign").CPU("1").Memory("4Gi").Scheduler("other").On("n-2"))
		cluster.Configure("queues.yaml", fixture.Queues().NodeSort("binpacking").String())
		Eventually(harness.REST[[]dao.PartitionInfo](scheduler, "/ws/v1/partitions")).Should(
			ConsistOf(HaveField("NodeSortingPolicy.Type", "binpacking")))
		cluster.Create(pods("packed", 3)...)
		Eventually(cluster.PodsPerNode("wave=packed")).Should(Equal(map[string]int{"n-2": 2, "n-0": 1}))
	})

	It("counts other schedulers' pods as they come and go", func() {
		foreign := fixture.Pod("foreign").CPU("3").Memory("12Gi").Scheduler("other").On("n-0")
		cluster.Create(fixture.Many("n", 2, fixture.Node)...)
		cluster.StartScheduler()
		cluster.Create(foreign)
		cluster.Create(pods("first", 2)...)
		Eventually(cluster.PodsPerNode("wave=first")).Should(Equal(map[string]int{"n-1": 2}))

		cluster.Delete(foreign)
		cluster.Create(pods("second", 2)...)
		Eventually(cluster.PodsPerNode("wave=second")).Should(Equal(map[string]int{"n-0": 2}))
	})

	DescribeTable("weighs the resources as it is told", func(cpu, memory float64, emptiest string) {
		file := fixture.Queues().NodeSort("fair")
		file.NodeSortPolicy.ResourceWeights = map[string]float64{"vcore": cpu, "memory": memory}
		cluster.Configure("queues.yaml", file.String())
		cluster.Create(fixture.Node("busy-cpu"), fixture.Pod("cpu").CPU("2").On("busy-cpu"),
			fixture.Node("busy-memory"), fixture.Pod("memory").Memory("8Gi").On("busy-memory"), fixture.Pod("p"))
		cluster.StartScheduler()
		Eventually(cluster.Pod("p")).Should(harness.BeRunning(emptiest))
	},
		Entry("CPU first", 4.0, 1.0, "busy-memory"),
		Entry("memory first", 1.0, 4.0, "busy-cpu"),
	)
})
