package e2e_test

import (
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/internal/sandbox/kubelet"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("A gang that meets faults", Label("gangs"), func() {
	It("replaces a placeholder that is lost, but not one that a user deletes", func() {
		cluster.Create(nodeWithCPUs("driver", 1), nodeWithCPUs("n1", 2).Label("for", "executors"))
		executors := fixture.Group("executors", 2, "cpu", "1")
		executors.NodeSelector = map[string]string{"for": "executors"}
		cluster.Create(gangMember("g", 1).Gang(fixture.Group("workers", 1, "cpu", "1"), executors).NodeSelector(v1.LabelHostname, "driver"))
		cluster.StartScheduler()
		awaitPlaceholders("g", 2, 0)

		By("losing their node")
		cluster.Delete(fixture.Node("n1"))
		awaitPlaceholders("g", 0, 2)
		cluster.Create(nodeWithCPUs("n2", 2).Label("for", "executors"))
		ended := awaitPlaceholders("g", 2, 0)[0]

		By("letting one end on its node")
		cluster.Annotate(ended, kubelet.AnnotationRunFor, "0s")
		Eventually(cluster.Exists(ended)).Should(BeFalse())
		deleted := awaitPlaceholders("g", 2, 0)[0]

		By("deleting one")
		cluster.Delete(deleted)
		awaitPlaceholders("g", 1, 0)
		Consistently(gangPlaceholders("g"), 2*time.Second).Should(HaveLen(1))
	})

	It("waits while placeholders cannot be created, and makes none twice after a lost reply", func() {
		cluster.Create(nodeWithCPUs("n1", 2))
		cluster.StartScheduler()
		outage := cluster.Faults().Inject(placeholderCreations(), faults.Refuse(http.StatusInternalServerError))
		cluster.Create(gangMember("g", 3))
		Eventually(cluster.Pod("g")).Should(waitForGang("cannot be created", faults.Message))

		stall := cluster.Faults().StallWatches("pods")
		lost := cluster.Faults().Inject(placeholderCreations(), faults.LoseReply(http.StatusGatewayTimeout))
		outage.Release()
		Eventually(lost.Hits).Should(BeNumerically(">=", 2))
		stall.Release()
		awaitPlaceholders("g", 0, 2)
		cluster.Create(nodeWithCPUs("n2", 1))
		awaitPlaceholders("g", 2, 0)
		Eventually(cluster.Pod("g")).Should(harness.BeRunning())
	})

	It("ends in its own style, naming the cause, if the API server refuses its placeholders", func() {
		cluster.Create(fixture.Node("n1"))
		cluster.StartScheduler()
		invalid := fixture.Group("workers", 2, "cpu", "1")
		invalid.Labels = map[string]string{"team": "not a label value"}
		cluster.Create(gangMember("hard", 2).Gang(invalid), gangMember("soft", 2).Gang(invalid).GangPolicy("Soft", time.Hour))
		Eventually(cluster.Pod("hard")).Should(beFailedFor("ResourceReservationTimeout", "not a label value"))
		Eventually(cluster.Pod("soft")).Should(harness.BeRunning())
		Eventually(cluster.Events(fixture.Pod("soft"))).Should(harness.HaveWarning("GangScheduling", "one by one", "not a label value"))
	})

	It("moves placeholders and members off a node that refuses their binds", func() {
		cluster.Create(nodeWithCPUs("n1", 2))
		cluster.StartScheduler(harness.WithBackoff(1, 1))
		refusal := cluster.Faults().Inject(faults.Binds().ToNode("n1"), faults.Refuse(http.StatusForbidden))
		cluster.Create(gangMember("g", 2))
		Eventually(cluster.Pods()).Should(harness.HavePods(2, harness.BeWaiting(v1.PodReasonSchedulerError, "Bind failed")))
		cluster.Create(nodeWithCPUs("n2", 2))
		Eventually(cluster.Pod("g")).Should(harness.BeRunning("n2"))
		Expect(awaitPlaceholders("g", 1, 0)).To(HaveEach(harness.BeBound("n2")))

		refusal.Release()
		cluster.Faults().Inject(faults.Binds().ToNode("n2"), faults.Refuse(http.StatusForbidden))
		cluster.Create(gangMember("g", 2).Copies(1)...)
		Eventually(cluster.Pod("g-0")).Should(harness.BeRunning("n1"))
		awaitGang("g", 2)
	})

	It("keeps a member's room from a rival while its bind fails three times", func() {
		cluster.Create(nodeWithCPUs("n1", 2), nodeWithCPUs("n2", 1))
		scheduler := cluster.StartScheduler(harness.WithBackoff(1, 1))
		cluster.Create(gangMember("g", 3))
		Eventually(cluster.Pod("g")).Should(harness.BeRunning())
		cluster.Create(fixture.PriorityClass("urgent", 10), fixture.Pod("rival").CPU("1").Priority("urgent"))
		Eventually(cluster.Pod("rival")).Should(harness.BeWaiting(v1.PodReasonUnschedulable))

		refusal := cluster.Faults().Inject(faults.Binds().Named("g-0").Times(3), faults.Refuse(http.StatusForbidden))
		cluster.Create(gangMember("g", 3).Copies(2)...)
		awaitGang("g", 3)
		Expect(refusal.Hits()).To(Equal(3))
		Expect(cluster.Pod("rival")()).NotTo(harness.BeBound())
		Expect(scheduler.Usage("root", "vcore")()).To(Equal(3000))
	})

	It("gives a failing member's room back at the timeout, or when the member goes", func() {
		cluster.Create(nodeWithCPUs("n1", 2))
		cluster.StartScheduler(harness.WithBackoff(1, 1))
		for _, app := range []string{"brief", "deleted"} {
			cluster.Faults().Inject(faults.Binds().Named(app), faults.Refuse(http.StatusForbidden))
		}
		deleted := gangMember("deleted", 1)
		cluster.Create(gangMember("brief", 1).GangPolicy("Soft", 3*time.Second), deleted)
		Eventually(cluster.Pods("member")).Should(harness.HavePods(2, harness.BeWaiting(v1.PodReasonSchedulerError)))
		cluster.Create(fixture.Pod("rival").CPU("2"))
		cluster.Delete(deleted)
		Eventually(cluster.Pod("rival")).Should(harness.BeRunning())
	})

	It("survives the loss of a node, and of a member, in the middle of a swap", func() {
		cluster.Create(nodeWithCPUs("n1", 3))
		scheduler := cluster.StartScheduler()
		swaps := cluster.Faults().Inject(faults.Requests("delete", "pods"), faults.Hold())
		cluster.Create(gangMember("g", 3))
		awaitPlaceholders("g", 2, 0)
		cluster.Create(gangMember("g", 3).Copies(2)...)
		Eventually(swaps.Hits).Should(Equal(2))
		cluster.Delete(fixture.Pod("g-1"), fixture.Node("n1"))
		cluster.Create(nodeWithCPUs("n2", 3))
		Eventually(scheduler.Node("n2")).Should(HaveField("NodeID", "n2"))
		swaps.Release()
		Eventually(cluster.Pod("g-0")).Should(harness.BeRunning("n2"))
		cluster.Create(gangMember("g", 3).Copies(2)[1])
		Eventually(cluster.Pod("g-1")).Should(harness.BeRunning("n2"))
		Eventually(gangPlaceholders("g")).Should(BeEmpty())
	})
})
