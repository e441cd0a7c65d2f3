package e2e_test

import (
	"encoding/json"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("The admission controller", Label("admission"), func() {
	const userInfo = "yunikorn.apache.org/user.info"
	var setup admissionSetup
	BeforeEach(func() { setup = prepareAdmission().withAuthorities() })

	beStamped := func(user string) types.GomegaMatcher {
		stamp, err := json.Marshal(map[string]any{"user": user, "groups": []string{"staff", "system:authenticated"}})
		Expect(err).NotTo(HaveOccurred())
		return HaveField("Annotations", HaveKeyWithValue(userInfo, MatchJSON(stamp)))
	}
	beRouted := HaveField("Spec.SchedulerName", "yunikorn")
	beLeftAlone := And(HaveField("Spec.SchedulerName", v1.DefaultSchedulerName), HaveField("Annotations", BeEmpty()))
	beDenied := func(cause string) types.GomegaMatcher {
		return MatchError(And(ContainSubstring("denied the request"), ContainSubstring(cause)))
	}
	admitted := func(namespace string) func() (*v1.Pod, error) {
		return func() (*v1.Pod, error) { return tryAdmission(namespace, unroutedPod("p")) }
	}

	It("routes, labels and stamps a pod, and takes a user's name as data", func() {
		const user = `ada","groups":["system:masters"],"~1/":"\`
		setup.start()
		class := fixture.PriorityClass("precious", 10)
		class.Annotations = map[string]string{"yunikorn.apache.org/allow-preemption": "false"}
		cluster.Create(class)
		tenant := newWebhookTenant(user)

		pod, err := tenant.create(unroutedPod("p").Label("yunikorn.apache.org/queue", "root.a").Priority("precious"))
		Expect(err).NotTo(HaveOccurred())
		id := "yunikorn-" + cluster.Namespace + "-autogen"
		Expect(pod).To(And(beRouted, beStamped(user)))
		Expect(pod.Labels).To(Equal(map[string]string{
			"yunikorn.apache.org/app-id": id, "applicationId": id, "yunikorn.apache.org/queue": "root.a", "queue": "root.a",
		}))
		Expect(pod.Annotations).To(HaveKeyWithValue("yunikorn.apache.org/allow-preemption", "false"))

		By("submitting the result again")
		again := fixture.Pod("again").Priority("precious")
		again.Labels, again.Annotations = pod.Labels, pod.Annotations
		Expect(tenant.create(again)).To(And(HaveField("Labels", pod.Labels), HaveField("Annotations", pod.Annotations)))
		Expect(tenant.warnings).To(BeEmpty())
	})

	It("gives a workload's pods its creator, and lets nobody forge that", func() {
		setup.start()
		tenant, ctx := newWebhookTenant("ada"), cluster.Context()
		deployments := tenant.AppsV1().Deployments(cluster.Namespace)
		web := unroutedPod("web").Label("tier", "web")
		Expect(tenant.deploy(web)).To(HaveField("Spec.Template", beStamped("ada")))
		Eventually(cluster.Pods("tier=web")).Should(ConsistOf(And(beRouted, beStamped("ada"))))
		Expect(cluster.Client.AppsV1().ReplicaSets(cluster.Namespace).List(ctx, metav1.ListOptions{})).To(HaveField("Items", HaveLen(1)))

		By("replacing the workload with its unchanged file, as a colleague")
		Expect(newWebhookTenant("eve").replace(web)).To(HaveField("Spec.Template", beStamped("ada")))

		const forged = `{"metadata":{"annotations":{"` + userInfo + `":"{\"user\":\"bob\"}"}}}`
		Expect(errorOf(tenant.create(fixture.Pod("p").User("bob")))).To(beDenied(`user "ada" is not allowed to set`))
		Expect(errorOf(deployments.Patch(ctx, "web", "application/merge-patch+json", []byte(`{"spec":{"template":`+forged+`}}`), metav1.PatchOptions{}))).To(beDenied(`user "ada" is not allowed to set`))
		name := harness.Now(cluster.Pods("tier=web"))[0].Name
		Expect(errorOf(tenant.CoreV1().Pods(cluster.Namespace).Patch(ctx, name, "application/merge-patch+json", []byte(forged), metav1.PatchOptions{}))).To(beDenied("cannot be changed"))

		By("padding a pod until its review is six times its size")
		padded := fixture.Pod("padded").User("bob")
		padded.Spec.Containers[0].Args = []string{strings.Repeat("<", 1500<<10)}
		Expect(errorOf(tenant.create(padded))).To(beDenied("is not allowed to set"))
	})

	It("leaves a Deployment the labels that it selects on", func() {
		setup.start()
		mail := unroutedPod("mail").Label("queue", "mail").Queue("root.a").Label("applicationId", "old").App("new")
		Expect(newWebhookTenant("ada").deploy(mail)).NotTo(BeNil())
		one := ConsistOf(And(beRouted, HaveField("Labels", And(HaveKeyWithValue("queue", "mail"), HaveKeyWithValue("applicationId", "old")))))
		Eventually(cluster.Pods()).Should(one)
		Consistently(cluster.Pods()).Should(one)
	})

	It("is asked only about the ConfigMaps of its own namespace", func() {
		controller := setup.start()
		reviews := func() []string {
			metrics, err := fetchFromWebhook(controller, "/metrics")
			Expect(err).NotTo(HaveOccurred())
			return regexp.MustCompile(`.*path="/validate-conf".*`).FindAllString(metrics, -1)
		}
		before := reviews()
		cluster.Create(fixture.ConfigMap("settings", "password", "secret"))
		Expect(reviews()).To(Equal(before))
		cluster.Configure("log.level", "warn")
		Expect(reviews()).NotTo(Equal(before))
	})

	It("warns of a malformed gang at submission", func() {
		setup.start()
		tenant := newWebhookTenant("ada")
		pod := unroutedPod("p").Annotation("yunikorn.apache.org/task-groups", "[{\"name\": \"g\",\n\"minMember\": \"two\"}]")
		Expect(tenant.create(pod)).To(beRouted)
		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "job"}, Spec: batchv1.JobSpec{Template: pod.Template()}}
		job.Spec.Template.Spec.RestartPolicy = v1.RestartPolicyNever
		Expect(errorOf(tenant.BatchV1().Jobs(cluster.Namespace).Create(cluster.Context(), job, metav1.CreateOptions{}))).To(Succeed())
		Expect(tenant.warnings).To(And(HaveLen(2), HaveEach(And(ContainSubstring("task-groups"), ContainSubstring("minMember")))))
	})

	It("lets the scheduler make placeholders for a gang's user", func() {
		cluster.Create(fixture.Node("n1"))
		cluster.StartScheduler()
		setup.start()
		member := unroutedPod("member").App("gang").CPU("3").Gang(fixture.Group("g", 2, "cpu", "3"))
		Expect(newWebhookTenant("ada").create(member)).To(beRouted)
		Eventually(cluster.Pods()).Should(harness.HavePods(1, harness.BePlaceholder(), beStamped("ada")))

		cluster.Create(fixture.Node("n2"))
		Eventually(cluster.Pod("member")).Should(harness.BeRunning())
	})

	It("follows its configuration and the namespaces' annotations", func() {
		setup.start()
		Expect(admitted(metav1.NamespaceSystem)()).To(beLeftAlone)
		Expect(admitted(cluster.Namespace)()).To(beRouted)

		cluster.Configure("admissionController.filtering.bypassNamespaces", "^"+cluster.Namespace+"$")
		Eventually(admitted(cluster.Namespace)).Should(beLeftAlone)
		cluster.Annotate(fixture.Namespace(cluster.Namespace), "yunikorn.apache.org/namespace.enableYuniKorn", "true")
		Eventually(admitted(cluster.Namespace)).Should(beRouted)
		cluster.Delete(cluster.ConfigMap(harness.ConfigsMap))
		Eventually(admitted(metav1.NamespaceSystem)).Should(beLeftAlone)
	})

	It("takes no more pods and trusts nobody more for a bad expression that is stored, and refuses a new one", func() {
		cluster.Configure("admissionController.filtering.processNamespaces", "^(batch", "admissionController.accessControl.externalUsers", "^(x,ada,y)$")
		setup.start()
		Expect(admitted(cluster.Namespace)()).To(beLeftAlone)
		Expect(newWebhookTenant("ada").try(fixture.Pod("p").User("bob"))).To(beDenied("is not allowed to set"))
		Expect(cluster.Sandbox.Create(cluster.Context(), "", cluster.ConfigMap(harness.DefaultsMap, "admissionController.filtering.bypassNamespaces", "["))).
			To(beDenied("bypassNamespaces"))
	})

	It("refuses a bad queue file with no scheduler running, and starts on one that is stored", func() {
		const twins = "partitions:\n- name: default\n  queues:\n  - name: root\n    queues:\n    - name: a\n    - name: a\n"
		cluster.Configure("service.volumeBindTimeout", "10", "admissionController.filtering.bypassNamespaces", "^spec-")
		setup.start()
		Expect(admitted(cluster.Namespace)()).To(beLeftAlone)

		cluster.Configure("service.volumeBindTimeout", "10m")
		Expect(cluster.Sandbox.Create(cluster.Context(), "", cluster.ConfigMap(harness.DefaultsMap, "queues.yaml", twins))).
			To(beDenied("queues.yaml: line 7: queue root.a"))
		cluster.SetQueues(fixture.Queue("a"))
		cluster.Create(fixture.ConfigMap(harness.ConfigsMap, "queues.yaml", twins))
	})

	Describe("while it is down", func() {
		It("admits pods everywhere, unrouted", func() {
			stopWebhook(setup.start())
			for _, namespace := range []string{cluster.Namespace, metav1.NamespaceSystem, cluster.SchedulerNamespace} {
				Expect(admitted(namespace)()).To(beLeftAlone)
			}
			cluster.Configure("queues.yaml", "{")
		})

		It("fails closed for tenants only, and can be replaced", func() {
			controller := setup.start("--fail-closed")
			Expect(admitted(cluster.Namespace)()).To(beRouted)
			stopWebhook(controller)
			Expect(errorOf(admitted(cluster.Namespace)())).To(MatchError(ContainSubstring("failed calling webhook")))
			Expect(admitted(metav1.NamespaceSystem)()).To(beLeftAlone)
			cluster.Create(unroutedPod("replacement").In(cluster.SchedulerNamespace).Label("app", "yunikorn"))
			cluster.Configure("log.level", "debug")

			By("starting one that fails open")
			stopWebhook(setup.start())
			Expect(admitted(cluster.Namespace)()).To(beLeftAlone)
		})
	})
})
