package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("What release 0.1.0 has stored", Label("recovery"), func() {
	stored := func(file string) []sandbox.Object {
		GinkgoHelper()
		objects, err := sandbox.ReadManifest(harness.RepoPath("test/e2e/testdata/release-0.1.0/" + file))
		Expect(err).NotTo(HaveOccurred())
		return objects
	}
	restoreConfiguration := func() {
		Expect(cluster.Sandbox.Create(cluster.Context(), cluster.SchedulerNamespace, stored("scheduler.yaml")...)).To(Succeed())
	}

	It("starts the scheduler, which keeps each queue, gang and bound placeholder", func() {
		restoreConfiguration()
		cluster.Create(nodeWithCPUs("node-1", 8), nodeWithCPUs("node-2", 8))
		for _, object := range stored("pods.yaml") {
			pod := object.(*v1.Pod)
			for i, owner := range pod.OwnerReferences {
				pod.OwnerReferences[i].UID = harness.Now(cluster.Pod(owner.Name)).UID
			}
			conditions := pod.Status.Conditions
			cluster.Create(pod)
			if pod.Spec.NodeName == "" {
				harness.Update(cluster, pod, func(pod *v1.Pod) { pod.Status.Conditions = conditions }, "status")
			}
		}
		kept := awaitPlaceholders("started", 1, 0)[0]
		scheduler := cluster.StartScheduler()

		By("taking over the Lease, and reading the queue file")
		Eventually(cluster.Leader()).Should(BeIdenticalTo(scheduler))
		lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: cluster.SchedulerNamespace, Name: "yunikorn-scheduler"}}
		Expect(harness.Get[*coordinationv1.Lease](cluster, lease)()).To(HaveField("Spec.LeaseTransitions", HaveValue(BeEquivalentTo(1))))
		Eventually(scheduler.Queue("root.batch")).Should(HaveField("MaxResource", HaveKeyWithValue("vcore", BeEquivalentTo(24000))))
		Expect(scheduler.Metric("bridle_config_valid")()).To(BeEquivalentTo(1))

		By("counting the gang that has started, while the others wait with nothing bound")
		awaitPlaceholders("partial", 0, 2)
		awaitPlaceholders("waiting", 0, 1)
		Eventually(scheduler.Usage("root.batch", "vcore")).Should(Equal(4000))
		Expect(awaitPlaceholders("started", 1, 0)).To(ConsistOf(HaveField("UID", kept.UID)))

		By("bringing each gang to its end")
		cluster.Create(nodeWithCPUs("node-3", 8))
		harness.Update(cluster, fixture.Node("node-2"), func(node *v1.Node) { node.Status = nodeWithCPUs("node-2", 9).Status }, "status")
		for app, gang := range map[string]struct {
			members int
			cpus    string
		}{"started": {2, "2"}, "partial": {3, "3"}, "waiting": {2, "1"}} {
			awaitPlaceholders(app, gang.members-1, 0)
			cluster.Create(fixture.Pod(app+"-later").App(app).Label("member", app).CPU(gang.cpus).Member("workers").Copies(gang.members - 1)...)
			awaitGang(app, gang.members)
		}
		Expect(scheduler.Usage("root.batch", "vcore")()).To(Equal(15000))
	})

	It("starts the admission controller, which keeps both authorities", func() {
		restoreConfiguration()
		setup, secret := prepareAdmission(), stored("secret.yaml")[0].(*v1.Secret)
		setup.writeSecret(secret.Data)
		setup.start()
		Expect(setup.secret().Data).To(Equal(secret.Data))
		Expect(tryAdmission(cluster.Namespace, unroutedPod("p"))).To(HaveField("Spec.SchedulerName", "yunikorn"))
	})
})
