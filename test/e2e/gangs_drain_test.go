package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("A node with a placeholder", Label("gangs"), func() {
	It("drains without --force, and the gang gets its room back on another", func() {
		requireTool("kubectl")
		cluster.Create(nodeWithCPUs("n1", 1), nodeWithCPUs("n2", 1), gangMember("g", 2))
		cluster.StartScheduler()
		node := awaitPlaceholders("g", 1, 0)[0].Spec.NodeName
		cluster.Create(nodeWithCPUs("spare", 1))

		Expect(runTool("kubectl", "drain", node, "--timeout="+harness.Patience.String())).To(ContainSubstring("drained"))
		Eventually(gangPlaceholders("g")).Should(ConsistOf(harness.BeRunning("spare")))
	})
})
