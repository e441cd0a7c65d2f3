package e2e_test

import (
	"fmt"
	"maps"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("Recovery", Label("recovery"), func() {
	It("takes a gang up at each stage of its life, and makes no placeholder twice", func() {
		creations := cluster.Faults().Record(placeholderCreations())
		cluster.Create(nodeWithCPUs("n1", 3))
		cluster.Create(gangMember("g", 5))
		scheduler := cluster.StartScheduler()
		awaitPlaceholders("g", 0, 4)

		By("restarting while it does not fit")
		scheduler = scheduler.Restart()
		Consistently(cluster.Pods()).Should(harness.HavePods(0, harness.BeBound()))

		By("restarting with its placeholders bound")
		cluster.Create(nodeWithCPUs("n2", 2))
		Eventually(cluster.Pods()).Should(harness.HavePods(5, harness.BeRunning()))
		scheduler = scheduler.Restart()
		Expect(scheduler.Usage("root", "vcore")()).To(Equal(5000))

		By("killing the scheduler halfway through the swap")
		swaps := cluster.Faults().Inject(allButTheFirst(2, faults.Requests("delete", "pods")), faults.Hold())
		cluster.Create(gangMember("g", 5).Copies(4)...)
		Eventually(swaps.Hits).Should(Equal(2))
		scheduler.Kill()
		swaps.Release()
		scheduler = scheduler.Restart()
		awaitGang("g", 5)

		By("restarting with all members running")
		scheduler = scheduler.Restart()
		Expect(scheduler.Application("g")()).To(HaveField("State", "Running"))
		Consistently(creations.Hits).Should(Equal(4))
	})

	It("counts a gang's timeout from when it began", func() {
		cluster.Create(nodeWithCPUs("n1", 1))
		members := gangMember("g", 2).Copies(2)
		cluster.Create(members...)
		scheduler := cluster.StartScheduler()
		const started = v1.PodConditionType("bridle/GangTimeoutStarted")
		Eventually(gangMembers("g")).Should(harness.HavePods(2, HaveField("Status.Conditions", ContainElement(HaveField("Type", started)))))
		scheduler.Stop()
		harness.Update(cluster, members[0], func(pod *v1.Pod) { backdate(pod, started, time.Hour) }, "status")
		scheduler.Restart()
		Eventually(gangMembers("g")).Should(harness.HavePods(2, beFailedFor("ResourceReservationTimeout", "timed out")))
	})

	// Format version 1, like Apache's shim, makes a placeholder for every member, and binds those one by one.
	DescribeTable("takes up a gang of three that has a placeholder for each member", func(cpus, boundPlaceholders, waitingPlaceholders, boundMembers int) {
		cluster.Create(nodeWithCPUs("n1", cpus))
		for i, member := range gangMember("g", 3).Copies(3) {
			if i < boundMembers {
				member.(fixture.PodBuilder).On("n1")
			}
			cluster.Create(member)
		}
		for i := range boundPlaceholders + waitingPlaceholders {
			placeholder := storedPlaceholder("g", i).Annotation("internal.yunikorn.apache.org/placeholder", "true")
			if i < boundPlaceholders {
				placeholder.On("n1")
			}
			cluster.Create(placeholder)
		}
		creations := cluster.Faults().Record(placeholderCreations())
		cluster.StartScheduler()
		if cpus < 3 {
			Eventually(cluster.Pods()).Should(And(HaveLen(3), harness.HavePods(3, harness.LackANode("2 of 3 members fit"))))
			cluster.Create(nodeWithCPUs("n2", 1))
		}
		awaitGang("g", 3)
		Expect(creations.Hits()).To(BeZero())
	},
		Entry("while they are being created", 3, 0, 2, 0),
		Entry("with some bound, and no room for the rest", 2, 2, 1, 0),
		Entry("with all bound", 3, 3, 0, 0),
		Entry("halfway through the swap", 3, 1, 0, 1))

	It("goes on with gangs whose driver has finished, or whose member misspells its group", func() {
		// Only the driver defines the gang, as in Spark.
		executor := func(app, group string) fixture.PodBuilder {
			return fixture.Pod(app + "-executor").App(app).CPU("1").Member(group)
		}
		cluster.Create(nodeWithCPUs("n1", 7), gangMember("done", 2), gangMember("late", 2), gangMember("misspelt", 2))
		scheduler := cluster.StartScheduler()
		Eventually(cluster.Pods("member")).Should(harness.HavePods(3, harness.BeRunning()))
		scheduler.Stop()

		cluster.Finish(fixture.Pod("done"), fixture.Pod("late"))
		misspelt := executor("misspelt", "wrokers")
		cluster.Create(executor("late", "workers"), misspelt)
		creations := cluster.Faults().Record(placeholderCreations())
		scheduler.Restart()
		Eventually(cluster.Pod("late-executor")).Should(harness.BeRunning())
		Eventually(cluster.Pod("misspelt-executor")).Should(harness.BeRunning())
		Eventually(cluster.Events(misspelt)).Should(harness.HaveWarning("GangScheduling", "no task group", "wrokers"))
		awaitPlaceholders("done", 0, 0)
		awaitPlaceholders("late", 0, 0)
		awaitPlaceholders("misspelt", 1, 0)
		Expect(creations.Hits()).To(BeZero())
	})

	It("counts running pods first, and fails none, whatever has become of their queues", func() {
		queues := []string{"removed", "fair", "lowered"}
		cluster.SetQueues(fixture.Queue("removed"), fixture.Queue("fair"), fixture.Queue("lowered"))
		cluster.Create(nodeWithCPUs("n1", 12))
		scheduler := cluster.StartScheduler()
		// Each queue gets a plain pod, and a gang with two members running and one placeholder left.
		for _, queue := range queues {
			cluster.Create(fixture.Pod("plain-" + queue).App("plain-" + queue).Queue("root." + queue).CPU("1"))
			cluster.Create(gangMember(queue, 3).Queue("root." + queue).Copies(2)...)
		}
		Eventually(cluster.Pods("member")).Should(harness.HavePods(6, harness.BeRunning()))
		Eventually(cluster.Pods()).Should(And(HaveLen(12), harness.HavePods(12, harness.BeRunning())))
		scheduler.Stop()

		file := fixture.Queues(fixture.Queue("fair").Properties("application.sort.policy", "fair"),
			fixture.Queue("lowered").Max("vcore", "1"), fixture.Queue("other"))
		file.PlacementRules = file.PlacementRules[:1]
		cluster.Configure("queues.yaml", file.String())
		cluster.Create(fixture.Pod("new").App("new").Queue("root.other").CPU("1"), fixture.Pod("over").App("over").Queue("root.lowered").CPU("1"))
		for _, queue := range queues {
			cluster.Create(gangMember(queue, 3).Queue("root." + queue))
		}
		scheduler = scheduler.Restart()

		for _, queue := range queues {
			awaitGang(queue, 3)
		}
		Eventually(cluster.Pod("new")).Should(harness.BeWaiting(v1.PodReasonUnschedulable))
		Eventually(cluster.Pod("over")).Should(harness.BeWaiting("SchedulingSkipped", "root.lowered"))
		for _, queue := range []string{"root.@recovery@", "root.fair", "root.lowered"} {
			Expect(scheduler.Usage(queue, "vcore")()).To(Equal(4000), queue)
		}
		Expect(cluster.Pods()()).To(harness.HavePods(12, harness.BeRunning()))
	})

	It("binds every pod of a burst, however often it is killed", func() {
		const plain, members, kills = 24, 6, 3
		cluster.Create(fixture.Many("n", 5, func(name string) fixture.NodeBuilder { return nodeWithCPUs(name, (plain+members)/5) })...)
		cluster.CreateAtOnce(append(fixture.Pod("p").CPU("1").Copies(plain), gangMember("g", members).Copies(members)...)...)
		for range kills {
			// Some binds are answered, some take effect unanswered, and the rest never arrive.
			cluster.Faults().Inject(allButTheFirst(3, faults.Binds()), faults.HoldReply())
			lost := cluster.Faults().Inject(allButTheFirst(6, faults.Binds()), faults.Hold())
			scheduler := cluster.StartScheduler()
			Eventually(lost.Hits).Should(BeNumerically(">", 0))
			scheduler.Kill()
			cluster.Faults().Cut()
			cluster.Heal()
		}
		cluster.StartScheduler()
		awaitGang("g", members)
		Eventually(cluster.Pods()).Should(harness.HavePods(plain+members, harness.BeRunning()))
	})

	It("does not preempt twice for a pod whose victims are still leaving", func() {
		cluster.SetQueues(fixture.Queue("owed").Guaranteed("vcore", "4").Properties("preemption.delay", "1ms"), fixture.Queue("over"))
		// The other node opens only afterwards.
		cluster.Create(nodeWithCPUs("n1", 2).Cordoned(), nodeWithCPUs("n2", 2))
		for _, node := range []string{"n1", "n2"} {
			cluster.Create(fixture.Pod(node).App(node).Queue("root.over").CPU("1").Grace(3600).On(node).Copies(2)...)
		}
		scheduler := cluster.StartScheduler()
		Eventually(cluster.Pods()).Should(harness.HavePods(4, harness.BeRunning()))
		cluster.Create(fixture.Pod("preemptor").Queue("root.owed").CPU("1"))
		oneVictim := harness.HavePods(1, HaveField("DeletionTimestamp", Not(BeNil())))
		nominated := harness.HavePods(1, HaveField("Status.NominatedNodeName", "n2"))
		Eventually(cluster.Pods()).Should(And(oneVictim, nominated))

		scheduler.Stop()
		cluster.Patch(fixture.Node("n1"), `{"spec": {"unschedulable": false}}`)
		scheduler.Restart()
		Consistently(cluster.Pods()).Should(And(oneVictim, nominated))
	})

	It("takes over from Apache's shim, whichever way it marked its placeholders", func() {
		markers := map[string]func(fixture.PodBuilder, string, string) fixture.PodBuilder{
			"internal.yunikorn.apache.org/placeholder": fixture.PodBuilder.Annotation,
			"yunikorn.apache.org/placeholder":          fixture.PodBuilder.Annotation,
			"placeholder":                              fixture.PodBuilder.Label,
		}
		cluster.Create(nodeWithCPUs("n1", 3*len(markers)))
		var apps []string
		for key, mark := range markers {
			app := fmt.Sprint("app", len(apps))
			apps = append(apps, app)
			cluster.Create(gangMember(app, 3).Copies(3)...)
			// Of three placeholders one is bound, one is pending and one was never made.
			for i, node := range []string{"n1", ""} {
				cluster.Create(mark(storedPlaceholder(app, i).On(node), key, "true"))
			}
		}
		creations := cluster.Faults().Record(placeholderCreations())
		cluster.StartScheduler()
		for _, app := range apps {
			awaitGang(app, 3)
		}
		Expect(cluster.Pods()()).To(HaveLen(3 * len(apps)))
		Expect(creations.Hits()).To(BeZero())
	})
})

// storedPlaceholder returns a placeholder, without its mark, of a gang made by gangMember whose first copy exists.
func storedPlaceholder(app string, index int) fixture.PodBuilder {
	originator := harness.Now(cluster.Pod(app + "-0"))
	placeholder := fixture.Pod(fmt.Sprintf("tg-%s-workers-%d", app, index)).App(app).CPU("1")
	placeholder.Annotations = maps.Clone(originator.Annotations)
	placeholder.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: originator.Name, UID: originator.UID}}
	return placeholder
}

func backdate(pod *v1.Pod, condition v1.PodConditionType, by time.Duration) {
	for i := range pod.Status.Conditions {
		if c := &pod.Status.Conditions[i]; c.Type == condition {
			c.LastTransitionTime.Time = c.LastTransitionTime.Add(-by)
		}
	}
}
