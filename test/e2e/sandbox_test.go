package e2e_test

import (
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	storagehelper "k8s.io/component-helpers/storage/volume"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/internal/sandbox/volume"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

// These specs run no scheduler: they show that the others stand on firm ground.
var _ = Describe("The sandbox", Label("sandbox"), func() {
	BeforeEach(func() { cluster.Create(fixture.Node("n1").CPU("2")) })

	Describe("kubelet", func() {
		expectRejected := func(pod fixture.PodBuilder, reason string) {
			GinkgoHelper()
			cluster.Create(pod.On("n1"))
			Eventually(cluster.Pod(pod.Name)).Should(And(HaveField("Status.Phase", v1.PodFailed), HaveField("Status.Reason", reason)))
			Eventually(cluster.TakeRejections).Should(ConsistOf(HaveField("Pod.Name", pod.Name)))
		}

		It("keeps a deleted pod's room for its grace period", func() {
			leaving := fixture.Pod("leaving").CPU("2").Grace(3).On("n1")
			cluster.Create(leaving)
			Eventually(cluster.Pod("leaving")).Should(harness.BeRunning())

			deleted := time.Now()
			cluster.Delete(leaving)
			expectRejected(fixture.Pod("early").CPU("1"), "OutOfcpu")
			Eventually(cluster.Exists(leaving)).Should(BeFalse())
			Expect(time.Since(deleted)).To(BeNumerically(">=", 3*time.Second))

			cluster.Create(fixture.Pod("late").CPU("2").On("n1"))
			Eventually(cluster.Pod("late")).Should(harness.BeRunning())
		})

		It("rejects a pod whose claim is not reserved for it", func() {
			cluster.Create(fixture.Claim("gpu").GPUs(1))
			expectRejected(fixture.Pod("thief").Claim("gpu"), "ClaimNotReserved")
		})

		It("starts a pod once its node exists, and finishes it", func() {
			pod := fixture.Pod("p").On("n2")
			cluster.Create(pod)
			Consistently(cluster.Pod("p")).WithTimeout(300 * time.Millisecond).ShouldNot(harness.BeRunning())
			cluster.Create(fixture.Node("n2"))
			Eventually(cluster.Pod("p")).Should(harness.BeRunning())
			cluster.Finish(pod)
			Expect(cluster.Pod("p")()).To(HaveField("Status.Phase", v1.PodSucceeded))
		})

		It("defers a resize until there is room", func() {
			growing, other := fixture.Pod("growing").CPU("1").On("n1"), fixture.Pod("other").CPU("1").On("n1")
			cluster.Create(growing, other)
			Eventually(cluster.Pods()).Should(harness.HavePods(2, harness.BeRunning()))

			harness.Update(cluster, growing, func(pod *v1.Pod) {
				pod.Spec.Containers[0].Resources.Requests = fixture.Resources("cpu", "2")
			}, "resize")
			Eventually(cluster.Pod("growing")).Should(HaveField("Status.Conditions", ContainElement(HaveField("Reason", v1.PodReasonDeferred))))
			cluster.Delete(other)
			Eventually(cluster.Pod("growing")).Should(HaveField("Status.ContainerStatuses",
				ConsistOf(HaveField("AllocatedResources", BeComparableTo(fixture.Resources("cpu", "2"))))))
		})
	})

	It("runs the workload controllers, and collects what they leave", func() {
		labels := func(app string) map[string]string { return map[string]string{"app": app} }
		selector := func(app string) *metav1.LabelSelector { return &metav1.LabelSelector{MatchLabels: labels(app)} }
		service := func(app string) v1.PodTemplateSpec {
			return fixture.Pod("").Label("app", app).On("n1").With(func(pod *v1.Pod) { pod.Spec.RestartPolicy = v1.RestartPolicyAlways }).Template()
		}
		named := metav1.ObjectMeta{Name: "w"}
		job := &batchv1.Job{ObjectMeta: named, Spec: batchv1.JobSpec{Template: fixture.Pod("").On("n1").RunFor(0).Template()}}
		budget := &policyv1.PodDisruptionBudget{ObjectMeta: named, Spec: policyv1.PodDisruptionBudgetSpec{Selector: selector("web")}}
		workloads := []fixture.Object{
			job,
			&appsv1.Deployment{ObjectMeta: named, Spec: appsv1.DeploymentSpec{Selector: selector("web"), Template: service("web")}},
			&appsv1.StatefulSet{ObjectMeta: named, Spec: appsv1.StatefulSetSpec{Selector: selector("db"), Template: service("db")}},
			&appsv1.DaemonSet{ObjectMeta: named, Spec: appsv1.DaemonSetSpec{Selector: selector("agent"), Template: service("agent")}},
		}
		cluster.Create(append(workloads, budget)...)

		Eventually(cluster.Pods()).Should(harness.HavePods(3, harness.BeRunning()))
		Eventually(harness.Get[*batchv1.Job](cluster, job)).Should(HaveField("Status.Succeeded", BeEquivalentTo(1)))
		Eventually(harness.Get[*policyv1.PodDisruptionBudget](cluster, budget)).Should(HaveField("Status.CurrentHealthy", BeEquivalentTo(1)))
		cluster.Delete(workloads...)
		Eventually(cluster.Pods()).Should(BeEmpty())
	})

	It("provisions a volume on the selected node, unless it is held", func() {
		claim := fixture.PVC("data", "disk").Mode(volume.Hold)
		cluster.Create(fixture.StorageClass("disk"), claim)
		cluster.Annotate(claim, storagehelper.AnnSelectedNode, "n1")
		Consistently(cluster.PVC("data")).WithTimeout(500 * time.Millisecond).Should(HaveField("Status.Phase", v1.ClaimPending))

		cluster.Annotate(claim, volume.AnnotationProvision, string(volume.Provision))
		Eventually(cluster.PVC("data")).Should(HaveField("Status.Phase", v1.ClaimBound))
		expected := fixture.PV(harness.Now(cluster.PVC("data")).Spec.VolumeName, "disk", "n1")
		Expect(harness.Get[*v1.PersistentVolume](cluster, expected)()).To(HaveField("Spec.NodeAffinity", expected.Spec.NodeAffinity))

		cluster.Delete(claim)
		Eventually(cluster.Exists(expected)).Should(BeFalse())
	})

	It("emulates an older release", func() {
		cluster.UseOwnSandbox(sandbox.Options{EmulatedVersion: "1.34"})
		Expect(cluster.Client.Discovery().ServerVersion()).To(And(HaveField("EmulationMinor", "34"), HaveField("GitVersion", MatchRegexp(`^v1\.\d+\.\d+$`))))
		Expect(cluster.Client.Discovery().ServerResourcesForGroupVersion("resource.k8s.io/v1")).To(HaveField("APIResources",
			And(ContainElement(HaveField("Name", "resourceclaims")), Not(ContainElement(HaveField("Name", "devicetaintrules"))))))
	})

	It("takes pods and is swept without controllers or kubelets", func() {
		cluster.UseOwnSandbox(sandbox.Options{NoControllers: true, NoSimulators: true})
		cluster.Create(fixture.Node("n1"), fixture.Pod("p").On("n1").Grace(30), fixture.PVC("data", "disk"))
		Consistently(cluster.Pod("p")).WithTimeout(300 * time.Millisecond).ShouldNot(harness.BeRunning())
		Expect(cluster.Client.CoreV1().ServiceAccounts("").List(cluster.Context(), metav1.ListOptions{})).To(HaveField("Items", BeEmpty()))

		Expect(cluster.Sandbox.Sweep(cluster.Context())).To(Succeed())
		for _, object := range []fixture.Object{fixture.Node("n1"), fixture.Pod("p"), fixture.PVC("data", "")} {
			Expect(cluster.Exists(object)()).To(BeFalse())
		}
	})

	It("sweeps only its own objects from a cluster that it has attached to", func(ctx SpecContext) {
		cluster.Create(fixture.Pod("theirs"))
		attached, err := sandbox.Attach(ctx, cluster.Sandbox.Kubeconfig)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(attached.Stop)
		own := cluster.Namespace + "-attached"
		Expect(attached.Create(ctx, own, fixture.Namespace(own), fixture.Node("ours"), fixture.Pod("ours"))).To(Succeed())
		Expect(attached.Create(ctx, "", fixture.Namespace(cluster.Namespace))).To(MatchError(ContainSubstring("is not the sandbox's")))

		Expect(attached.Sweep(ctx)).To(Succeed())
		Expect(cluster.Pods()()).To(ConsistOf(HaveField("Name", "theirs")))
		Expect(cluster.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})).To(HaveField("Items", ConsistOf(HaveField("Name", "n1"))))
	})

	Describe("as the scheduler sees it", func() {
		var client kubernetes.Interface
		var config *rest.Config

		bind := func(pod, node string) error {
			return client.CoreV1().Pods(cluster.Namespace).Bind(cluster.Context(),
				&v1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod}, Target: v1.ObjectReference{Name: node}}, metav1.CreateOptions{})
		}
		// watchPods polls the names in an informer's cache.
		watchPods := func() func() []string {
			factory := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithNamespace(cluster.Namespace))
			store := factory.Core().V1().Pods().Informer().GetStore()
			factory.Start(cluster.Context().Done())
			factory.WaitForCacheSync(cluster.Context().Done())
			return store.ListKeys
		}

		BeforeEach(func() {
			path, err := cluster.Sandbox.KubeconfigFor(cluster.Context(), cluster.Account(), cluster.Faults().URL())
			Expect(err).NotTo(HaveOccurred())
			config, err = clientcmd.BuildConfigFromFlags("", path)
			Expect(err).NotTo(HaveOccurred())
			config.ContentType, config.QPS = runtime.ContentTypeProtobuf, -1
			client = kubernetes.NewForConfigOrDie(config)
			cluster.Create(fixture.Pod("p"))
		})

		It("enforces credentials and roles", func(ctx SpecContext) {
			_, err := kubernetes.NewForConfigOrDie(rest.AnonymousClientConfig(config)).CoreV1().Pods("").List(ctx, metav1.ListOptions{})
			Expect(err).To(MatchError(apierrors.IsUnauthorized, "IsUnauthorized"))

			Expect(client.CoreV1().Nodes().Delete(ctx, "n1", metav1.DeleteOptions{})).To(MatchError(apierrors.IsForbidden, "IsForbidden"))
			cluster.Grant(sandbox.Rule("delete", "", "nodes"))
			Expect(client.CoreV1().Nodes().Delete(ctx, "n1", metav1.DeleteOptions{})).To(Succeed())
		})

		It("refuses the chosen requests only, as often as it is told", func() {
			cluster.Create(fixture.Pod("other"), fixture.Node("n2"))
			all := cluster.Faults().Record(faults.Binds())
			cluster.Faults().Inject(faults.Binds().ToNode("n1").Times(1), faults.Refuse(http.StatusForbidden))

			Expect(bind("other", "n2")).To(Succeed())
			Expect(bind("p", "n1")).To(MatchError(apierrors.IsForbidden, "IsForbidden"))
			Expect(cluster.Pod("p")()).NotTo(harness.BeBound())
			Expect(bind("p", "n1")).To(Succeed())
			Expect(all.Requests()).To(HaveExactElements(HaveField("Name", "other"), HaveField("Status", 403), HaveField("Status", 201)))
		})

		It("loses a reply", func() {
			cluster.Faults().Inject(faults.Binds(), faults.LoseReply(http.StatusInternalServerError))
			Expect(bind("p", "n1")).To(MatchError(apierrors.IsInternalError, "IsInternalError"))
			Expect(cluster.Pod("p")()).To(harness.BeBound("n1"))
		})

		It("delivers a request late", func() {
			late := cluster.Faults().Inject(faults.Binds(), faults.Detach(http.StatusGatewayTimeout), faults.Hold())
			Expect(bind("p", "n1")).To(MatchError(apierrors.IsTimeout, "IsTimeout"))
			Consistently(cluster.Pod("p")).WithTimeout(300 * time.Millisecond).ShouldNot(harness.BeBound())
			late.Release()
			Eventually(cluster.Pod("p")).Should(harness.BeBound("n1"))
		})

		It("holds a reply", func() {
			held := cluster.Faults().Inject(faults.Binds(), faults.HoldReply())
			answer := make(chan error, 1)
			go func() { answer <- bind("p", "n1") }()
			Eventually(cluster.Pod("p")).Should(harness.BeBound("n1"))
			Expect(answer).NotTo(Receive())
			held.Release()
			Eventually(answer).Should(Receive(Succeed()))
		})

		It("delays an open watch", func() {
			seen := watchPods()
			cluster.Faults().DelayWatches("pods", time.Second)
			created := time.Now()
			cluster.Create(fixture.Pod("new"))
			Eventually(seen).Should(HaveLen(2))
			Expect(time.Since(created)).To(BeNumerically(">=", time.Second))
		})

		It("stalls a watch, and makes its informer list again", func() {
			seen := watchPods()
			cluster.Create(fixture.Pod("new"))
			Eventually(seen).Should(HaveLen(2))

			stall := cluster.Faults().StallWatches("pods")
			cluster.Delete(fixture.Pod("p"))
			Consistently(seen).WithTimeout(300 * time.Millisecond).Should(HaveLen(2))
			Expect(cluster.Faults().ExpireWatches("pods")).To(Equal(1))
			Eventually(stall.Requests).Should(ContainElement(HaveField("Status", http.StatusGone)))
			stall.Release()
			Eventually(seen).Should(HaveLen(1))
		})

		It("cuts the connection and restores it", func() {
			seen := watchPods()
			cluster.Faults().Cut()
			cluster.Create(fixture.Pod("new"))
			Eventually(func() error { return bind("p", "n1") }).Should(MatchError(ContainSubstring("connection refused")))
			Expect(seen()).To(HaveLen(1))

			Expect(cluster.Faults().Restore()).To(Succeed())
			Expect(bind("p", "n1")).To(Succeed())
			Eventually(seen).Should(HaveLen(2))
		})
	})
})
