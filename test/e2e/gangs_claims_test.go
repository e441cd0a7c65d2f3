package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("A gang whose members have claims", Label("gangs"), func() {
	member := func(name string) fixture.PodBuilder {
		pod := gangMember("g", 2)
		pod.Name = name
		return pod
	}

	It("starts on two nodes with a shared volume that is yet to be provisioned", func() {
		cluster.Create(nodeWithCPUs("n1", 1).Zone("a"), nodeWithCPUs("n2", 1).Zone("a"), fixture.StorageClass("files").Zonal(),
			pvcFor(v1.ReadWriteMany, "checkpoints", "files"), member("a").Volume("checkpoints"), member("b").Volume("checkpoints"))
		cluster.StartScheduler()
		awaitGang("g", 2)
		Expect(cluster.Events(member("b"))()).NotTo(harness.HaveWarning("FailedScheduling"))
	})

	It("plans again if that volume turns out to reach only one node", func() {
		cluster.Create(nodeWithCPUs("n1", 2), nodeWithCPUs("n2", 2), fixture.StorageClass("local"),
			pvcFor(v1.ReadWriteMany, "checkpoints", "local"), member("a").Volume("checkpoints"), member("b").Volume("checkpoints"))
		cluster.StartScheduler()
		awaitGang("g", 2)
		Expect(cluster.PodsPerNode()()).To(ConsistOf(2))
	})

	It("takes a shared device on a node that has room for all", func() {
		cluster.Create(nodeWithCPUs("n1", 1), nodeWithCPUs("n2", 2), fixture.GPUClass(), fixture.GPUs("n1", 1), fixture.GPUs("n2", 4),
			fixture.Claim("shared").GPUs(1), member("a").Claim("shared"), member("b").Claim("shared"))
		cluster.StartScheduler()
		Eventually(gangMembers("g")).Should(harness.HavePods(2, harness.BeRunning("n2")))
	})

	It("leaves a member the only volume that suits it", func() {
		small, large := fixture.PV("small", "static", "n2"), fixture.PV("large", "static", "n1")
		claim := fixture.PVC("large", "static")
		large.Spec.Capacity, claim.Spec.Resources.Requests = fixture.Resources("storage", "10Gi"), fixture.Resources("storage", "10Gi")
		// The first member would rather have the emptier node.
		cluster.Create(nodeWithCPUs("n1", 4), nodeWithCPUs("n2", 4), fixture.Pod("other").CPU("1").On("n2"), fixture.StorageClass("static").Static(),
			small, large, claim, fixture.PVC("small", "static"), member("a").Volume("small"), member("b").Volume("large"))
		cluster.StartScheduler()
		awaitGang("g", 2)
	})
})
