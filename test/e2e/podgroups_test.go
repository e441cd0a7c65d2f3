package e2e_test

import (
	"net/http"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
	"github.com/bridle-scheduler/bridle/test/e2e/probe/protocol"
)

var _ = DescribeTableSubtree("A gang that is declared", Label("gangs", "podgroups"), func(kind string) {
	declare := func(name string, members int) fixture.PodBuilder { return declareGang(kind, name, members, "") }
	BeforeEach(func() { serveGroups(kind) })

	It("waits whole while there is too little room, and makes no placeholder", func() {
		cluster.Create(nodeWithCPUs("n1", 4))
		cluster.Create(declare("g", 6).Copies(6)...)
		creations := cluster.Faults().Record(placeholderCreations())
		scheduler := cluster.StartScheduler()
		Eventually(gangMembers("g")).Should(harness.HavePods(6, harness.LackANode("4 of 6 members fit: 2 Insufficient cpu")))
		cluster.Create(nodeWithCPUs("n2", 2))
		awaitGang("g", 6)
		Expect(scheduler.Application("g")()).To(HaveField("Allocations", HaveLen(6)))
		Expect(creations.Hits()).To(BeZero())
	})

	It("starts no member while too few exist and the others would not fit", func() {
		members := declare("g", 4).Copies(4)
		cluster.Create(nodeWithCPUs("n1", 3), members[0], members[1], members[2])
		cluster.StartScheduler()
		if kind == byAnnotations {
			Eventually(gangMembers("g")).Should(harness.HavePods(3, harness.LackANode("3 of 4 members fit")))
		} else {
			Eventually(gangMembers("g")).Should(harness.HavePods(3, waitForGang("3 of 4 pods exist")))
			cluster.Create(fixture.Pod("other").CPU("3"))
			Eventually(cluster.Pod("other")).Should(harness.BeRunning(), "the gang should hold nothing")
		}
		cluster.Create(nodeWithCPUs("n2", 4), members[3])
		awaitGang("g", 4)
	})

	It("runs before its rival or after it, never beside it in part", func() {
		first, second := declare("a", 3).Copies(3), declare("b", 3).Copies(3)
		cluster.Create(slices.Concat(first, second, []fixture.Object{nodeWithCPUs("n1", 2), nodeWithCPUs("n2", 2)})...)
		cluster.StartScheduler()
		awaitGang("a", 3)
		Eventually(gangMembers("b")).Should(harness.HavePods(3, harness.LackANode("1 of 3 members fit")))
		cluster.Finish(first...)
		awaitGang("b", 3)
	})

	It("binds no member before all have passed PreBind, and keeps the room of one whose Bind fails", func() {
		cluster.Create(nodeWithCPUs("n1", 3), fixture.PriorityClass("urgent", 10))
		cluster.Create(declare("g", 3).Copies(3)...)
		failure := cluster.Probe().At(protocol.PreBind).For("g-2").Fail("no fabric")
		binds := cluster.Faults().Record(faults.Binds())
		refusal := cluster.Faults().Inject(faults.Binds().Named("g-1"), faults.Refuse(http.StatusForbidden))
		cluster.StartScheduler(harness.WithProbe(), harness.WithBackoff(1, 1))
		Eventually(failure.Hits).Should(BeNumerically(">=", 2))
		Expect(binds.Hits()).To(BeZero())

		failure.Release()
		Eventually(gangMembers("g")).Should(harness.HavePods(2, harness.BeRunning()))
		cluster.Create(fixture.Pod("rival").CPU("1").Priority("urgent"))
		Eventually(cluster.Pod("rival")).Should(harness.LackANode())
		refusal.Release()
		awaitGang("g", 3)
	})

	It("is completed before anything else after a restart half-way", func() {
		cluster.Create(nodeWithCPUs("n1", 4), fixture.PriorityClass("urgent", 10))
		cluster.Create(declare("g", 4).Copies(4)...)
		cluster.Faults().Inject(allButTheFirst(2, faults.Binds()), faults.Hold())
		scheduler := cluster.StartScheduler()
		Eventually(gangMembers("g")).Should(harness.HavePods(2, harness.BeRunning()))
		scheduler.Kill()
		cluster.Faults().Cut()
		cluster.Heal()
		cluster.Create(fixture.Pod("rival").CPU("1").Priority("urgent"))
		cluster.StartScheduler()
		awaitGang("g", 4)
	})

	It("has a lost member placed first when it is made again", func() {
		members := declare("g", 2).Copies(2)
		cluster.Create(nodeWithCPUs("n1", 1), nodeWithCPUs("n2", 1), fixture.PriorityClass("urgent", 10), members[0], members[1])
		cluster.StartScheduler()
		awaitGang("g", 2)
		cluster.Patch(fixture.Node(harness.Now(cluster.Pod("g-1")).Spec.NodeName), `{"spec": {"unschedulable": true}}`)
		cluster.Delete(members[1])
		Eventually(cluster.Events(members[0])).Should(harness.HaveWarning("GangScheduling", "below its minimum: 1 of 2"))
		Eventually(cluster.Exists(members[1])).Should(BeFalse())

		cluster.Create(fixture.Pod("rival").CPU("1").Priority("urgent"), members[1])
		Eventually(cluster.Pods()).Should(harness.HavePods(2, harness.LackANode()))
		cluster.Create(nodeWithCPUs("n3", 1))
		Eventually(cluster.Pod("g-1")).Should(harness.BeRunning("n3"))
	})

	It("preempts for all its members, and loses first those beyond its minimum", func() {
		cluster.SetQueues(fixture.Queue("owed").Guaranteed("vcore", "2").Properties("preemption.delay", "1ms"), fixture.Queue("over"))
		cluster.Create(nodeWithCPUs("n1", 6))
		cluster.Create(slices.Concat(declare("elastic", 2).Queue("root.over").Copies(4), declare("tight", 2).Queue("root.over").Copies(2))...)
		cluster.StartScheduler()
		Eventually(cluster.Pods("member")).Should(harness.HavePods(6, harness.BeRunning()))
		cluster.Create(declare("g", 2).Queue("root.owed").Copies(2)...)
		awaitGang("g", 2)
		Expect(gangMembers("elastic")()).To(HaveLen(2))
		Expect(gangMembers("tight")()).To(harness.HavePods(2, harness.BeRunning()))
	})
},
	Entry("by annotations", byAnnotations),
	Entry("by a native PodGroup", fixture.Native),
	Entry("by Volcano's PodGroup", fixture.Volcano),
	Entry("by the coscheduling PodGroup", fixture.Coscheduling),
)
