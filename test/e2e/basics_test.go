package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("The scheduler", Label("basics"), harness.Portable(), func() {
	It("fills the nodes, and binds the next pod when one finishes or a node comes", func() {
		cluster.Create(fixture.Node("n1").CPU("2"))
		scheduler := cluster.StartScheduler()
		first := fixture.Pod("first").CPU("1")
		cluster.Create(first)
		Eventually(cluster.Pod("first")).Should(harness.BeRunning("n1"))

		cluster.Create(fixture.Pod("p").CPU("1").Copies(3)...)
		Eventually(cluster.Pods()).Should(And(
			harness.HavePods(2, harness.BeRunning("n1")), harness.HavePods(2, harness.BeWaiting(v1.PodReasonUnschedulable))))
		Expect(scheduler.Usage("root."+cluster.Namespace, "vcore")()).To(Equal(2000))

		cluster.Finish(first)
		Eventually(cluster.Pods()).Should(harness.HavePods(2, harness.BeRunning("n1")))
		cluster.Create(fixture.Node("n2"))
		Eventually(cluster.Pods()).Should(harness.HavePods(1, harness.BeRunning("n2")))
	})

	It("counts its own and other schedulers' pods that ran before it", func() {
		foreign := fixture.Pod("foreign").CPU("1").Scheduler("other").On("n1")
		cluster.Create(fixture.Node("n1").CPU("2"), foreign, fixture.Pod("own").CPU("1").On("n1"),
			fixture.Pod("not-ours").Scheduler("other"), fixture.Pod("new").CPU("1"))
		cluster.StartScheduler()
		Eventually(cluster.Pod("new")).Should(harness.BeWaiting(v1.PodReasonUnschedulable))
		cluster.ExpectConsistent()

		cluster.Delete(foreign)
		Eventually(cluster.Pod("new")).Should(harness.BeRunning("n1"))
		Expect(cluster.Pod("not-ours")()).NotTo(harness.BeBound())
	})

	It("leaves a terminating pod its room until it is gone", func() {
		leaving := fixture.Pod("leaving").CPU("1").Grace(2)
		cluster.Create(fixture.Node("n1").CPU("1"), leaving)
		cluster.StartScheduler()
		Eventually(cluster.Pod("leaving")).Should(harness.BeRunning("n1"))

		// The kubelet would reject a pod that came too early.
		cluster.Delete(leaving)
		cluster.Create(fixture.Pod("next").CPU("1"))
		Eventually(cluster.Pod("next")).Should(harness.BeRunning("n1"))
	})

	It("keeps a pod with a scheduling gate until the gate is lifted", func() {
		gated := fixture.Pod("gated").Gate("example.com/approval")
		cluster.Create(fixture.Node("n1"), gated, fixture.Pod("other"))
		cluster.StartScheduler()
		Eventually(cluster.Pod("other")).Should(harness.BeRunning())
		Expect(cluster.Pod("gated")()).To(harness.BeWaiting(v1.PodReasonSchedulingGated))

		cluster.Patch(gated, `{"spec": {"schedulingGates": null}}`)
		Eventually(cluster.Pod("gated")).Should(harness.BeRunning())
	})

	It("lets each decision of a burst see those before it", func() {
		cluster.Create(fixture.Many("n", 4, fixture.Node)...)
		cluster.Create(fixture.Node("tainted").Taint("reserved", v1.TaintEffectNoSchedule))
		cluster.Create(fixture.Pod("p").Label("app", "lonely").With(func(pod *v1.Pod) {
			pod.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{
					LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels},
					TopologyKey:   v1.LabelHostname,
				}},
			}}
		}).Copies(5)...)
		cluster.StartScheduler()

		Eventually(cluster.Pods()).Should(And(
			harness.HavePods(4, harness.BeRunning()), harness.HavePods(1, harness.BeWaiting(v1.PodReasonUnschedulable, "anti-affinity"))))
		for _, node := range []string{"n-0", "n-1", "n-2", "n-3"} {
			Expect(cluster.Pods()()).To(harness.HavePods(1, harness.BeBound(node)))
		}
	})

	It("reads its queues from the ConfigMap", func() {
		cluster.SetQueues(fixture.Queue("small").Max("vcore", "2"))
		cluster.Create(fixture.Node("n1"))
		cluster.Create(fixture.Pod("p").CPU("1").Queue("root.small").Copies(3)...)
		scheduler := cluster.StartScheduler()

		Eventually(cluster.Pods()).Should(harness.HavePods(2, harness.BeRunning()))
		Consistently(scheduler.Usage("root.small", "vcore")).Should(Equal(2000))
	})

	It("is not stopped by bad pods", func() {
		cluster.Create(fixture.Node("n1"), fixture.GPUClass(), fixture.GPUs("n1", 1),
			fixture.Claim("bad-selector").GPUs(1, `device.attributes["gpu.example.com"].missing == 1`),
			fixture.Pod("bad-selector").Claim("bad-selector"),
			fixture.Claim("bad-class").Devices("missing", 1),
			fixture.Pod("bad-class").Claim("bad-class"),
			fixture.Pod("no-volume").Volume("missing"),
			fixture.Pod("huge").CPU("1000000").Memory("7Ei"),
			fixture.Pod("good"))
		cluster.StartScheduler()

		Eventually(cluster.Pod("good")).Should(harness.BeRunning())
		Expect(cluster.Pods()()).To(harness.HavePods(1, harness.BeBound()))
	})
})
