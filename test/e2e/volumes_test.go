package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	storagehelper "k8s.io/component-helpers/storage/volume"

	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/internal/sandbox/volume"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("A pod with a volume that waits for its first consumer", Label("volumes"), func() {
	haveSelectedNode := func(node string) OmegaMatcher {
		return HaveField("Annotations", HaveKeyWithValue(storagehelper.AnnSelectedNode, node))
	}
	BeforeEach(func() { cluster.Create(fixture.StorageClass("disk"), fixture.Node("n1").CPU("1")) })

	It("goes where a static volume is, and no two pods get the same", harness.Portable(), func() {
		cluster.Create(fixture.Node("n2"), fixture.Node("n3"), fixture.StorageClass("static").Static(),
			fixture.PV("on-n2", "static", "n2"), fixture.PV("on-n3", "static", "n3"))
		names := []string{"a", "b", "c"}
		for _, name := range names {
			cluster.Create(fixture.PVC(name, "static"), fixture.Pod(name).Volume(name))
		}
		cluster.StartScheduler()

		Eventually(cluster.Pods()).Should(And(
			harness.HavePods(1, harness.BeRunning("n2")),
			harness.HavePods(1, harness.BeRunning("n3")),
			harness.HavePods(1, harness.BeWaiting(v1.PodReasonUnschedulable, "persistent volumes"))))
		for _, name := range names {
			if node := harness.Now(cluster.Pod(name)).Spec.NodeName; node != "" {
				Expect(cluster.PVC(name)()).To(HaveField("Spec.VolumeName", "on-"+node))
			}
		}
	})

	It("is bound only when its volume has been provisioned on its node", harness.Portable(), func() {
		cluster.StartScheduler()
		claim := fixture.PVC("data", "disk").Mode(volume.Hold)
		cluster.Create(claim, fixture.Pod("p").Volume("data"))
		Eventually(cluster.PVC("data")).Should(haveSelectedNode("n1"))
		Consistently(cluster.Pod("p")).ShouldNot(harness.BeBound())

		cluster.Annotate(claim, volume.AnnotationProvision, string(volume.Provision))
		Eventually(cluster.Pod("p")).Should(harness.BeRunning("n1"))
		Expect(cluster.PVC("data")()).To(HaveField("Status.Phase", v1.ClaimBound))
	})

	It("is rolled back when the provisioner hands the node back", harness.Portable(), func() {
		cluster.StartScheduler()
		claim := fixture.PVC("data", "disk").Mode(volume.Refuse)
		cluster.Create(claim, fixture.Pod("p").Volume("data"))
		Eventually(cluster.Pod("p")).Should(harness.BeWaiting(v1.PodReasonSchedulerError, "PreBind failed", "VolumeBinding", "data"))

		cluster.Annotate(claim, volume.AnnotationProvision, string(volume.Provision))
		Eventually(cluster.Pod("p")).Should(harness.BeRunning("n1"))
	})

	It("frees the node that it fills if it is deleted while it waits", harness.Portable(), func() {
		scheduler := cluster.StartScheduler()
		waiting := fixture.Pod("waiting").CPU("1").Volume("data")
		cluster.Create(fixture.PVC("data", "disk").Mode(volume.Hold), waiting)
		Eventually(cluster.PVC("data")).Should(haveSelectedNode("n1"))
		Expect(scheduler.Usage("root", "vcore")()).To(Equal(1000))

		// PreBind would wait ten minutes, far longer than Eventually.
		cluster.Delete(waiting)
		cluster.Create(fixture.Pod("other").CPU("1"))
		Eventually(cluster.Pod("other")).Should(harness.BeRunning("n1"))
		Eventually(scheduler.Metric("bridle_step_duration_seconds", "step=PreBind")).Should(BeEquivalentTo(2), "both pods' PreBind should have ended")
	})

	It("holds up no plain pod, though hundreds like it wait for good", Label("slow"), func() {
		const stuck, plain = 300, 50
		cluster.CreateAtOnce(fixture.Many("big", 4, fixture.Node)...)
		cluster.CreateAtOnce(fixture.Many("stuck", stuck, func(name string) fixture.PVCBuilder { return fixture.PVC(name, "disk").Mode(volume.Hold) })...)
		scheduler := cluster.StartScheduler()
		selections := cluster.Faults().Record(faults.Requests("update", "persistentvolumeclaims"))
		cluster.CreateAtOnce(fixture.Many("stuck", stuck, func(name string) fixture.PodBuilder { return fixture.Pod(name).Volume(name) })...)
		Eventually(selections.Hits).Should(BeNumerically(">=", stuck), "all should be in PreBind at once")

		// No stuck pod ever leaves PreBind, so a plain pod that waited for one would never bind.
		cluster.CreateAtOnce(fixture.Pod("plain").Label("kind", "plain").Copies(plain)...)
		Eventually(cluster.Pods("kind=plain")).Should(harness.HavePods(plain, harness.BeRunning()))
		Eventually(scheduler.Usage("root", "pods")).Should(Equal(stuck + plain))
		Expect(cluster.Pods()()).To(harness.HavePods(plain, harness.BeBound()))
	})
})
