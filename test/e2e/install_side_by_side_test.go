package e2e_test

import (
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bridle-scheduler/bridle/internal/api"
	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("Two installations", Label("install"), func() {
	const label, gpuScheduler = "bridle.dev/installation", "bridle-gpu"

	helm := func(verb, namespace string, args ...string) error {
		return errorOf(runTool("helm", append([]string{verb, "yunikorn", "--namespace", namespace}, args...)...))
	}
	// install gives an installation the nodes of one pool, a queue of that name, and a user whom it trusts.
	install := func(namespace, pool string, args ...string) error {
		return helm("install", namespace, append(args, "deploy/chart", helmValues(`
replicaCount: 1
admissionController: {replicaCount: 1, failClosed: true}
nodeSelector: {pool: system}
yunikornDefaults:
  service.nodeSelector: pool=`+pool+`
  admissionController.accessControl.externalUsers: ^`+pool+`-operator$
  queues.yaml: "partitions: [{name: default, queues: [{name: root, submitacl: '*', queues: [{name: default}, {name: `+pool+`}]}]}]"`))...)
	}
	labelled := func(name string) *v1.Namespace {
		namespace := fixture.Namespace(name)
		namespace.Labels = map[string]string{label: "gpu"}
		return namespace
	}
	pod := func(namespace, name string) func() (*v1.Pod, error) {
		return harness.Get[*v1.Pod](cluster, fixture.Pod(name).In(namespace))
	}
	placedBy := func(scheduler, node string) OmegaMatcher {
		return And(harness.BeRunning(node), HaveField("Spec.SchedulerName", scheduler))
	}
	queue := func(namespace, name string) func() (bool, error) {
		object := fixture.Custom(api.GroupVersion, "Queue", name, "")
		object.SetNamespace(namespace)
		return cluster.Exists(object)
	}

	It("share a cluster, and leave each other's pods and objects alone", func() {
		requireTool("helm")
		cluster.UseOwnSandbox(sandbox.Options{DefaultScheduler: true, NoDefinitions: true})
		stop, err := cluster.Sandbox.RunChartPods(cluster.Context(), sandbox.ChartPodOptions{
			Programs: filepath.Dir(harness.Program("yunikorn-scheduler")),
			Report:   func(pod *v1.Pod, news string) { GinkgoWriter.Println(pod.Namespace, pod.Name, news) },
		})
		DeferCleanup(stop)
		Expect(err).NotTo(HaveOccurred())
		for _, pool := range []string{"system", "cpu", "gpu"} {
			cluster.Create(fixture.Node(pool).CPU("16").Label("pool", pool))
		}
		cluster.Create(labelled("second"), labelled("lab"), fixture.Namespace("unlabelled"))
		for _, namespace := range []string{"yunikorn", "second"} {
			// Small keys are quick to make.
			cluster.Create(&v1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: sandbox.AdmissionSecret}, Data: apacheAuthorities(2048, 180, 360)})
		}
		ada, ann := newTenant(cluster.Namespace, "ada"), newTenant("lab", "ann")
		routes := func(t *tenant) func() (*v1.Pod, error) {
			return func() (*v1.Pod, error) { return tryAdmission(t.namespace, unroutedPod("probe")) }
		}

		By("installing both")
		Expect(install("yunikorn", "cpu")).To(Succeed())
		Eventually(routes(ada)).Should(HaveField("Spec.SchedulerName", "yunikorn"))
		Expect(install("second", "gpu")).To(MatchError(ContainSubstring("is in namespace yunikorn already")))
		Expect(install("unlabelled", "gpu", "--set=installation=gpu")).To(MatchError(ContainSubstring("with the label " + label + "=gpu")))
		Expect(install("second", "gpu", "--set=installation=gpu")).To(Succeed())
		Eventually(routes(ann)).Should(HaveField("Spec.SchedulerName", gpuScheduler))

		By("sending each pod to the scheduler that it names, or else to its namespace's")
		for _, t := range []*tenant{ada, ann} {
			for _, scheduler := range []string{"default-scheduler", "yunikorn", gpuScheduler} {
				Expect(t.create(fixture.Pod(scheduler).Scheduler(scheduler))).To(HaveField("Annotations", HaveKey("yunikorn.apache.org/user.info")))
			}
			Eventually(pod(t.namespace, "yunikorn")).Should(placedBy("yunikorn", "cpu"))
			Eventually(pod(t.namespace, gpuScheduler)).Should(placedBy(gpuScheduler, "gpu"))
		}
		Eventually(pod(ada.namespace, "default-scheduler")).Should(placedBy("yunikorn", "cpu"))
		Eventually(pod(ann.namespace, "default-scheduler")).Should(placedBy(gpuScheduler, "gpu"))

		By("running a DaemonSet on the nodes of both")
		daemon := deploymentOf(unroutedPod("daemon").Label("daemon", "true"))
		cluster.Create(&appsv1.DaemonSet{ObjectMeta: daemon.ObjectMeta, Spec: appsv1.DaemonSetSpec{Selector: daemon.Spec.Selector, Template: daemon.Spec.Template}})
		Eventually(cluster.Pods("daemon")).Should(ConsistOf(
			placedBy("yunikorn", "cpu"), placedBy(v1.DefaultSchedulerName, "gpu"), placedBy(v1.DefaultSchedulerName, "system")))

		By("letting each make placeholders, in one namespace")
		Expect(ada.create(gangMember("a", 3))).Error().To(Succeed())
		Expect(ada.create(gangMember("b", 3).Scheduler(gpuScheduler))).Error().To(Succeed())
		placeholders := awaitPlaceholders("a", 2, 0)
		Expect(placeholders).To(HaveEach(placedBy("yunikorn", "cpu")))
		Expect(awaitPlaceholders("b", 2, 0)).To(HaveEach(placedBy(gpuScheduler, "gpu")))

		By("letting each say who may name a user")
		forged, operator := fixture.Pod("forged").User("bob"), newTenant(cluster.Namespace, "gpu-operator")
		Expect(operator.try(forged)).To(MatchError(ContainSubstring("is not allowed to set")))
		Expect(operator.try(forged.Scheduler(gpuScheduler))).To(Succeed())
		Eventually(ada.try).WithArguments(fixture.Pod("posing").Scheduler(gpuScheduler).Label("placeholder", "true").Member("g")).
			Should(MatchError(ContainSubstring("'bridle-identity-gpu'")))
		template := fixture.Pod("moved").Label("moved", "true").User("bob").Gate("wait")
		Expect(operator.deploy(template.Scheduler(gpuScheduler))).Error().To(Succeed())
		Expect(errorOf(operator.replace(template.Scheduler("yunikorn")))).To(beRefusedByPolicy("only your own user"))

		By("keeping each one's Lease and queues in its namespace")
		// The chart has defined the kinds. This has the sandbox's own client learn of them.
		Expect(cluster.Sandbox.InstallDefinitions(cluster.Context())).To(Succeed())
		for namespace, pool := range map[string]string{"yunikorn": "cpu", "second": "gpu"} {
			lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "yunikorn-scheduler"}}
			holder, _, _ := strings.Cut(*harness.Now(harness.Get[*coordinationv1.Lease](cluster, lease)).Spec.HolderIdentity, "_")
			Expect(pod(namespace, holder)()).To(placedBy(v1.DefaultSchedulerName, "system"))
			Eventually(queue(namespace, "root."+pool)).Should(BeTrue())
		}
		Expect(queue("yunikorn", "root.gpu")()).To(BeFalse())
		Expect(queue("second", "root.cpu")()).To(BeFalse())

		By("stopping the second one's webhook, which fails closed")
		cluster.Patch(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "second", Name: "yunikorn-admission-controller"}}, `{"spec":{"replicas":0}}`)
		Eventually(ann.try).WithArguments(unroutedPod("refused")).Should(MatchError(ContainSubstring("failed calling webhook")))
		Expect(ann.try(fixture.Pod("admitted"))).To(Succeed())
		Expect(ada.try(unroutedPod("admitted"))).To(Succeed())

		By("removing it")
		Expect(helm("uninstall", "second")).To(Succeed())
		Eventually(ann.try).WithArguments(unroutedPod("admitted")).Should(Succeed())
		Expect(ada.create(unroutedPod("later"))).Error().To(Succeed())
		Eventually(cluster.Pod("later")).Should(placedBy("yunikorn", "cpu"))
		Expect(awaitPlaceholders("a", 2, 0)).To(ConsistOf(HaveField("UID", placeholders[0].UID), HaveField("UID", placeholders[1].UID)))
		Expect(queue("yunikorn", "root.cpu")()).To(BeTrue())
	})

	It("do not write over the status of each other's PodGroups", func() {
		serveGroups(fixture.Volcano)
		cluster.Configure("service.schedulerNames", "yunikorn,volcano")
		theirs := fixture.PodGroup(fixture.Volcano, "theirs", 1, "")
		cluster.Create(theirs)
		harness.Update(cluster, theirs, func(group *unstructured.Unstructured) {
			group.Object["status"] = map[string]any{"phase": "Running", "running": int64(1)}
		})
		cluster.Create(fixture.PodGroup(fixture.Volcano, "new", 1, ""))
		cluster.StartScheduler()
		Eventually(groupStatus(fixture.Volcano, "new")).Should(HaveKeyWithValue("phase", "Inqueue"))
		Consistently(groupStatus(fixture.Volcano, "theirs")).Should(HaveKeyWithValue("phase", "Running"))
	})

	It("do not revoke each other's device allocations when a leader has died", func() {
		cluster.EnableLeaderElection()
		// It was not released in order, so the next leader revokes what may be on its way.
		cluster.Create(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: cluster.SchedulerNamespace, Name: "yunikorn-scheduler"}})
		for name, scheduler := range map[string]string{"ours": "yunikorn", "theirs": gpuScheduler} {
			claim := fixture.Claim(name).GPUs(1)
			claim.Finalizers = []string{"resource.kubernetes.io/delete-protection"}
			cluster.Create(claim, fixture.Pod(name).Scheduler(scheduler).Claim(name))
		}
		revocations := cluster.Faults().Record(faults.Requests("update", "resourceclaims"))
		scheduler := cluster.StartScheduler()
		Eventually(scheduler.LogLines("Revoked the requests")).ShouldNot(BeEmpty())
		Expect(revocations.Requests()).To(HaveExactElements(HaveField("Name", "ours")))
	})
})
