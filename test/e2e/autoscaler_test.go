package e2e_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("An autoscaler that reads only conditions", Label("waiting"), func() {
	const nodeCPUs = 4
	var bought int
	BeforeEach(func() { bought = 0 })

	buy := func() {
		bought++
		cluster.Create(fixture.Node(fmt.Sprint("bought-", bought)).CPU(fmt.Sprint(nodeCPUs)))
	}
	// scaleUp buys the nodes that the Unschedulable pods need beyond the room that there is.
	scaleUp := func() ([]*v1.Pod, error) {
		pods, err := cluster.Pods()()
		needed := int64(0)
		for _, pod := range pods {
			if counts, _ := Or(harness.BeBound(), harness.LackANode()).Match(pod); counts {
				needed += pod.Spec.Containers[0].Resources.Requests.Cpu().Value()
			}
		}
		for int64(bought*nodeCPUs) < needed {
			buy()
		}
		return pods, err
	}
	// A condition follows its cause by a moment, and a real autoscaler scans seconds apart.
	// This one scans when the conditions are complete, and again and again after the last bind.
	expectToBuy := func(nodes int, before, after OmegaMatcher) {
		GinkgoHelper()
		Eventually(cluster.Pods()).Should(before)
		had := bought
		Expect(scaleUp()).To(before)
		Eventually(cluster.Pods()).Should(after)
		Consistently(scaleUp).WithTimeout(500 * time.Millisecond).Should(after)
		Expect(bought - had).To(Equal(nodes))
	}
	held := func(count int) OmegaMatcher { return harness.HavePods(count, harness.LackQuota()) }
	lacking := func(count int) OmegaMatcher { return harness.HavePods(count, harness.LackANode()) }

	It("buys exactly what the quotas allow, from no node at all, and more when one is raised", func() {
		queues := func(cpus string) {
			cluster.SetQueues(fixture.Queue("capped").Max("vcore", cpus), fixture.Queue("shared").UserMax("ann", "vcore", "4"))
		}
		queues("8")
		cluster.StartScheduler()
		cluster.Create(fixture.Pod("capped").App("capped").Queue("root.capped").CPU("2").Copies(10)...)
		cluster.Create(fixture.Pod("ann").App("ann").User("ann").Queue("root.shared").CPU("2").Copies(5)...)
		expectToBuy(3, And(lacking(6), held(9)), And(harness.HavePods(6, harness.BeRunning()), held(9)))

		queues("12")
		expectToBuy(1, And(lacking(2), held(7)), And(harness.HavePods(8, harness.BeRunning()), held(7)))
	})

	DescribeTable("buys what a gang of six lacks", func(existing int) {
		buy()
		cluster.Create(fixture.Pod("member").App("training").CPU("2").Gang(fixture.Group("workers", 6, "cpu", "2")).Copies(existing)...)
		cluster.StartScheduler()
		expectToBuy(2, lacking(6), And(harness.HavePods(6, harness.BeRunning()), harness.HavePods(6-existing, harness.BePlaceholder())))
	}, Entry("by its members", 6), Entry("by its first member and placeholders for the rest", 1))
})
