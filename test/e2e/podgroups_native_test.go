package e2e_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("A native PodGroup", Label("podgroups"), func() {
	const native, scheduled = fixture.Native, "PodGroupInitiallyScheduled"
	BeforeEach(func() { serveGroups(native) })

	It("is waited for, follows its minCount, and has kube-scheduler's condition", func() {
		cluster.Create(nodeWithCPUs("n1", 2))
		cluster.Create(groupMember(native, "g").Copies(3)...)
		cluster.StartScheduler()
		Eventually(gangMembers("g")).Should(harness.HavePods(3, waitForGang(`PodGroup "g"`, "does not exist")))
		group := fixture.PodGroup(native, "g", 3, "")
		cluster.Create(group)
		Eventually(groupStatus(native, "g")).Should(haveCondition(scheduled, "False", "Unschedulable", "2 of 3 members fit"))

		cluster.Patch(group, `{"spec": {"schedulingPolicy": {"gang": {"minCount": 2}}}}`)
		Eventually(gangMembers("g")).Should(And(harness.HavePods(2, harness.BeRunning()), harness.HavePods(1, harness.LackANode())))
		Eventually(groupStatus(native, "g")).Should(haveCondition(scheduled, "True", "Scheduled", ""))
	})

	It("that is basic is an application whose pods go one by one", func() {
		cluster.Create(nodeWithCPUs("n1", 2), fixture.Custom(native, "PodGroup", "g", "schedulingPolicy: {basic: {}}"))
		cluster.Create(groupMember(native, "g").Copies(3)...)
		Eventually(cluster.StartScheduler().Application("g")).Should(HaveField("Allocations", HaveLen(2)))
	})

	It("is a gang of its own in an application that its pods name", func() {
		cluster.Create(nodeWithCPUs("n1", 3))
		cluster.Create(slices.Concat(declareGang(native, "a", 2, "").App("both").Copies(2), declareGang(native, "b", 2, "").App("both").Copies(2))...)
		scheduler := cluster.StartScheduler()
		awaitGang("a", 2)
		Eventually(gangMembers("b")).Should(harness.HavePods(2, harness.LackANode("1 of 2 members fit")))
		Expect(scheduler.Application("both")()).To(HaveField("Allocations", HaveLen(2)))
	})

	It("makes its quorum of the pods that can run", func() {
		member := declareGang(native, "g", 2, "")
		cluster.Create(nodeWithCPUs("n1", 2), groupMember(native, "g").NodeSelector("pool", "none"))
		cluster.Create(member.Copies(2)...)
		cluster.StartScheduler()
		Eventually(gangMembers("g")).Should(harness.HavePods(2, harness.BeRunning()))
	})

	It("gives its pods its priority, and goes whole if it asks for that", func() {
		cluster.SetQueues(fixture.Queue("q").Properties("preemption.withinqueue", "lowerpriority", "preemption.delay", "1ms"))
		cluster.Create(nodeWithCPUs("n1", 3), fixture.PriorityClass("urgent", 10))
		cluster.Create(declareGang(native, "low", 3, "disruptionMode: {all: {}}").Queue("root.q").Copies(3)...)
		cluster.StartScheduler()
		awaitGang("low", 3)
		cluster.Create(declareGang(native, "high", 1, "priorityClassName: urgent").Queue("root.q"))
		awaitGang("high", 1)
		Expect(gangMembers("low")()).To(BeEmpty())
	})

	It("has one claim for all its members", func() {
		cluster.Create(fixture.Node("n1"), fixture.GPUClass(), fixture.GPUs("n1", 2), fixture.Claim("fabric").GPUs(1).Template())
		member := declareGang(native, "g", 3, "resourceClaims: [{name: fabric, resourceClaimTemplateName: fabric}]").With(func(pod *v1.Pod) {
			pod.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "fabric", ResourceClaimTemplateName: new("fabric")}}
		})
		cluster.Create(member.Copies(3)...)
		cluster.StartScheduler()
		awaitGang("g", 3)
		Expect(cluster.Claims()()).To(HaveLen(1))
	})

	It("starts with its siblings under a composite, and further ones start whole", func() {
		const workload = "workloadRef: {workloadName: w, templateName: t}, "
		child := func(name string) []fixture.Object {
			return declareGang(native, name, 2, workload+"parentCompositePodGroupName: all").Copies(2)
		}
		cluster.Create(nodeWithCPUs("n1", 3))
		cluster.Create(child("a")...)
		scheduler := cluster.StartScheduler()
		Eventually(gangMembers("a")).Should(harness.HavePods(2, waitForGang(`CompositePodGroup "all" does not exist`)))
		cluster.Create(fixture.Custom("scheduling.k8s.io/v1alpha3", "CompositePodGroup", "all", workload+"schedulingPolicy: {gang: {minGroupCount: 2}}"))
		Eventually(gangMembers("a")).Should(harness.HavePods(2, waitForGang("1 of 2 groups")))
		cluster.Create(child("b")...)
		Eventually(cluster.Pods("member")).Should(harness.HavePods(4, harness.LackANode("3 of 4 members fit")))

		cluster.Create(nodeWithCPUs("n2", 2))
		cluster.Create(child("c")...)
		Eventually(cluster.Pods("member")).Should(And(harness.HavePods(4, harness.BeRunning()), harness.HavePods(2, harness.LackANode("1 of 2 members fit"))))
		Expect(scheduler.Application("all")()).To(HaveField("Allocations", HaveLen(4)))
	})

	It("is made by the Job controller, and lets the Job's last pods run without a quorum", func() {
		cluster.Create(nodeWithCPUs("n1", 3))
		cluster.StartScheduler()
		cluster.Apply("examples/operators/job.yaml")
		pods := cluster.Pods("job-name=train")
		Eventually(pods).Should(harness.HavePods(4, harness.LackANode("3 of 4 members fit")))
		cluster.Create(nodeWithCPUs("n2", 1))
		Eventually(pods).Should(harness.HavePods(4, harness.BeRunning()))
		for _, pod := range harness.Now(pods) {
			cluster.Finish(pod)
		}
		Eventually(pods).Should(harness.HavePods(2, harness.BeRunning()))
	})
})
