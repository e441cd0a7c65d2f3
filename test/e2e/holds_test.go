package e2e_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

func hasRole(role string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"role": role}}
}

func avoidsNoisyPods(pod *v1.Pod) {
	pod.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{
		{TopologyKey: v1.LabelTopologyZone, LabelSelector: hasRole("noisy")},
	}}}
}

func pvcFor(mode v1.PersistentVolumeAccessMode, name, class string) fixture.PVCBuilder {
	claim := fixture.PVC(name, class)
	claim.Spec.AccessModes = []v1.PersistentVolumeAccessMode{mode}
	return claim
}

// The scenarios of pkg/cycle cover the room that is held. These specs are about all else that a holder needs.
var _ = Describe("A hold", Label("holds"), func() {
	var scheduler *harness.Scheduler
	var old fixture.PodBuilder
	holder := func() fixture.PodBuilder { return fixture.Pod("holder").App("holder").CPU("3") }
	// A later pod asks for no CPU, so the room that is held is not what keeps it out.
	later := func(name string) fixture.PodBuilder { return fixture.Pod(name).App(name) }
	beHeldOut := harness.BeWaiting(v1.PodReasonUnschedulable, "held for pod", "holder")
	awaitHold := func() {
		GinkgoHelper()
		Eventually(scheduler.Metric("bridle_holds")).Should(BeEquivalentTo(1))
	}
	BeforeEach(func() {
		old = fixture.Pod("old").App("old").CPU("3").On("n1")
		cluster.Create(nodeWithCPUs("n1", 4).Zone("a"), fixture.GPUClass(), fixture.StorageClass("static").Static(), old)
		scheduler = cluster.StartScheduler()
	})

	It("keeps the devices that its claim selects, and leaves the others to later pods", func() {
		cluster.Create(fixture.GPUs("n1", 4).Model("t4"), fixture.GPUs("n1", 1).Pool("fast").Model("a100"),
			fixture.Claim("a100").GPUs(1, isModel("a100")).Template(), fixture.Claim("t4").GPUs(1, isModel("t4")).Template(),
			holder().ClaimTemplate("a100"))
		awaitHold()
		cluster.Create(later("rival").ClaimTemplate("a100"), later("other").ClaimTemplate("t4"))
		Eventually(cluster.Pod("other")).Should(harness.BeRunning())
		Eventually(cluster.Pod("rival")).Should(beHeldOut)

		cluster.Finish(old)
		Eventually(cluster.Pod("holder")).Should(harness.BeRunning())
	})

	It("keeps its node's static volume", func() {
		cluster.Create(fixture.PV("only", "static", "n1"), fixture.PVC("a", "static"), fixture.PVC("b", "static"), holder().Volume("a"))
		awaitHold()
		cluster.Create(later("rival").Volume("b"))
		Eventually(cluster.Pod("rival")).Should(beHeldOut)

		cluster.Finish(old)
		Eventually(cluster.Pod("holder")).Should(harness.BeRunning())
	})

	It("keeps a claim that only one pod can use, and frees it when it ends", func() {
		cluster.Create(nodeWithCPUs("n2", 1), fixture.StorageClass("disk"), pvcFor(v1.ReadWriteOncePod, "data", "disk"), holder().Volume("data"))
		awaitHold()
		cluster.Create(later("rival").Volume("data").NodeSelector(v1.LabelHostname, "n2"))
		Eventually(cluster.Pod("rival")).Should(beHeldOut)

		cluster.Delete(holder())
		Eventually(cluster.Pod("rival")).Should(harness.BeRunning("n2"))
	})

	It("keeps the pods that it avoids out of its zone", func() {
		cluster.Create(nodeWithCPUs("n2", 1).Zone("a"), nodeWithCPUs("n3", 1).Zone("b"), holder().With(avoidsNoisyPods))
		awaitHold()
		cluster.Create(later("noisy").Label("role", "noisy").CPU("1").Copies(2)...)
		Eventually(cluster.Pods("role=noisy")).Should(And(harness.HavePods(1, harness.BeRunning("n3")), harness.HavePods(1, beHeldOut)))

		cluster.Finish(old)
		Eventually(cluster.Pod("holder")).Should(harness.BeRunning())
	})

	// The second is first in core's order, but came later, so each hold applies to the other's pod.
	It("does not leave two holders that avoid each other waiting for good", func() {
		second := fixture.Pod("second").App("old").CPU("3").On("n2")
		cluster.Create(nodeWithCPUs("n2", 4).Zone("a"), second, fixture.Pod("stays").App("old").On("n2"),
			holder().NodeSelector(v1.LabelHostname, "n1").Label("rival", "yes").With(avoidsNoisyPods))
		awaitHold()
		cluster.Create(fixture.Pod("noisy").App("old").CPU("3").NodeSelector(v1.LabelHostname, "n2").Label("rival", "yes").Label("role", "noisy"))
		Eventually(scheduler.Metric("bridle_holds")).Should(BeEquivalentTo(2))

		cluster.Finish(old, second)
		Eventually(cluster.Pods("rival=yes")).Should(harness.HavePods(1, harness.BeRunning()))
	})

	It("keeps the pods that would skew its spread off its node", func() {
		cluster.Create(holder().Label("role", "web").With(func(pod *v1.Pod) {
			pod.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{
				{MaxSkew: 1, TopologyKey: v1.LabelTopologyZone, WhenUnsatisfiable: v1.DoNotSchedule, LabelSelector: hasRole("web")},
			}
		}))
		awaitHold()
		cluster.Create(later("rival").Label("role", "web"), later("other"))
		Eventually(cluster.Pod("other")).Should(harness.BeRunning())
		Eventually(cluster.Pod("rival")).Should(beHeldOut)
	})

	It("begins as soon as the volume exists without which the full node was of no use", func() {
		const pastRipe = 3 * time.Second
		cluster.Create(fixture.PVC("a", "static"), holder().Volume("a"))
		Consistently(scheduler.Metric("bridle_holds"), pastRipe).Should(BeZero())
		cluster.Create(fixture.PV("only", "static", "n1"))
		awaitHold()
	})

	It("is on one node for members that share a device", func() {
		second := fixture.Pod("second").App("old").CPU("3").On("n2")
		cluster.Create(nodeWithCPUs("n2", 4), second, fixture.GPUs("n1", 1), fixture.GPUs("n2", 1), fixture.Claim("shared").GPUs(1))
		cluster.Create(fixture.Pod("g").App("g").CPU("2").Claim("shared").Gang(fixture.Group("workers", 2, "cpu", "2")).Copies(2)...)
		awaitHold()
		cluster.Create(later("later").Label("role", "later").CPU("1").Copies(2)...)
		Eventually(cluster.Pods("role=later")).Should(And(harness.HavePods(1, harness.BeRunning()), harness.HavePods(1, harness.BeWaiting("", "held for"))))
		cluster.Finish(old, second)
		Eventually(cluster.Pods("yunikorn.apache.org/app-id=g")).Should(harness.HavePods(2, harness.BeRunning()))
	})
})
