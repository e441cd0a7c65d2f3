package e2e_test

import (
	"encoding/json"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("The identity policy", Label("admission"), func() {
	const (
		userInfo = "yunikorn.apache.org/user.info"
		username = "yunikorn.apache.org/username"
		notOwn   = "only your own user"
		everyone = "system:authenticated"
	)
	var setup admissionSetup
	BeforeEach(func() { setup = prepareAdmission() })
	stamped := func(stamp string) fixture.PodBuilder { return fixture.Pod("p").Annotation(userInfo, stamp) }
	placeholder := func(name string) fixture.PodBuilder { return fixture.Pod(name).Member("g") }

	It("takes a user's own name and groups in any layout, and nothing else", func() {
		ada := newWebhookTenant("ada")
		for _, stamp := range []string{
			`{"user":"ada","groups":["staff","system:authenticated"]}`,
			`{"groups": ["system:authenticated", "staff"], "user": "ada"}`,
			"{\n  \"user\" : \"ada\",\n  \"groups\" : [ \"staff\", \"system:authenticated\" ]\n}\n",
		} {
			Expect(ada.try(stamped(stamp))).To(Succeed(), stamp)
		}
		for _, stamp := range []string{
			`{"user":"bob","groups":["staff","system:authenticated"]}`,
			`{"user":"ada","groups":["staff","system:authenticated","admins"]}`,
			`{"user":"ada","groups":["system:authenticated"]}`,
			`{"user":"ada"}`,
			`{"user":"ada","groups":["staff","system:authenticated"],"user":"bob"}`,
			`{"user":"ada","groups":["staff","system:authenticated"],"USER":"bob"}`,
			`{"groups":["ada","system:authenticated"],"user":"staff"}`,
			`{"user":"ada","groups":["staff\",\"system:authenticated"]}`,
			`{`, `{}`, ` `,
		} {
			Expect(ada.try(stamped(stamp))).To(beRefusedByPolicy(notOwn), stamp)
		}
		Expect(ada.try(fixture.Pod("p").Label(username, "ada"))).To(Succeed())
		Expect(ada.try(fixture.Pod("p").Label(username, "bob"))).To(beRefusedByPolicy("label " + username))
	})

	It("takes the stamp that the webhook writes, whatever the names hold", func() {
		setup.withAuthorities().start()
		many := make([]string, 1000)
		for i := range many {
			many[i] = fmt.Sprintf("cn=team-%d,ou=R&D,dc=example", i)
		}
		for user, groups := range map[string][]string{
			"kim+gpu@example.org": {"oidc|77c2", `CORP\users`},
			`<"ädä">\u003c`:       {"user", "groups", "a\tb\u2028c", "研究"},
			"groups":              many,
		} {
			Expect(newTenant(cluster.Namespace, user, groups...).create(fixture.Pod("").With(func(pod *v1.Pod) { pod.GenerateName = "p-" }))).
				To(HaveField("Annotations", HaveKey(userInfo)), user)
		}
	})

	It("checks the template of each kind of workload", func() {
		for cause, pod := range map[string]fixture.PodBuilder{
			"annotation " + userInfo: unroutedPod("w").User("bob"),
			"label " + username:      unroutedPod("w").Label(username, "bob"),
			"placeholder":            placeholder("w").Label("placeholder", "true"),
		} {
			deployment := deploymentOf(pod.Label("tier", "web"))
			name, selector, template := deployment.ObjectMeta, deployment.Spec.Selector, deployment.Spec.Template
			job := batchv1.JobSpec{Template: *template.DeepCopy()}
			job.Template.Spec.RestartPolicy = v1.RestartPolicyNever
			for _, workload := range []fixture.Object{
				deployment,
				&appsv1.ReplicaSet{ObjectMeta: name, Spec: appsv1.ReplicaSetSpec{Selector: selector, Template: template}},
				&appsv1.StatefulSet{ObjectMeta: name, Spec: appsv1.StatefulSetSpec{Selector: selector, Template: template}},
				&appsv1.DaemonSet{ObjectMeta: name, Spec: appsv1.DaemonSetSpec{Selector: selector, Template: template}},
				&v1.ReplicationController{ObjectMeta: name, Spec: v1.ReplicationControllerSpec{Template: &template}},
				&batchv1.Job{ObjectMeta: name, Spec: job},
				&batchv1.CronJob{ObjectMeta: name, Spec: batchv1.CronJobSpec{Schedule: "@daily", JobTemplate: batchv1.JobTemplateSpec{Spec: job}}},
			} {
				Expect(cluster.Sandbox.Create(cluster.Context(), cluster.Namespace, workload)).To(beRefusedByPolicy(cause), "%T", workload)
			}
		}
	})

	It("lets an update keep a user, and neither change nor drop it", func() {
		ada, eve := newWebhookTenant("ada"), newWebhookTenant("eve")
		web := func() fixture.PodBuilder { return fixture.Pod("web").Label("tier", "web") }
		Expect(ada.deploy(web().User("ada", "staff", everyone))).NotTo(BeNil())
		Eventually(cluster.Pods()).Should(HaveLen(1))
		Expect(eve.replace(web().User("ada", "staff", everyone).Annotation("note", "new"))).NotTo(BeNil())
		Expect(errorOf(eve.replace(web().User("bob")))).To(beRefusedByPolicy(notOwn))
		Expect(errorOf(ada.replace(web()))).To(beRefusedByPolicy("cannot be removed"))

		Expect(ada.create(fixture.Pod("p").User("ada", "staff", everyone))).NotTo(BeNil())
		forged, err := json.Marshal(fixture.Pod("p").User("bob").Annotations)
		Expect(err).NotTo(HaveOccurred())
		forgery := `{"metadata":{"annotations":` + string(forged) + `}}`
		Expect(eve.patchPod("p", `{"metadata":{"labels":{"tier":"gold"}}}`)).To(Succeed())
		Expect(eve.patchPod("p", forgery)).To(beRefusedByPolicy(notOwn))
		Expect(ada.patchPod("p", `{"metadata":{"annotations":null}}`)).To(beRefusedByPolicy("cannot be removed"))

		By("going by the pod's status and its binding, as the administrator")
		admin := &tenant{Interface: cluster.Client, namespace: cluster.Namespace}
		Expect(admin.patchPod("p", forgery, "status")).To(beRefusedByPolicy(notOwn))
		Expect(admin.CoreV1().Pods(cluster.Namespace).Bind(cluster.Context(), &v1.Binding{
			ObjectMeta: fixture.Pod("p").User("bob").ObjectMeta, Target: v1.ObjectReference{Name: "n1"},
		}, metav1.CreateOptions{})).To(beRefusedByPolicy(notOwn))
	})

	It("lets only the scheduler make placeholders", func() {
		const onlyScheduler = "only the scheduler may"
		ada, scheduler := newWebhookTenant("ada"), newWebhookTenant("system:serviceaccount:yunikorn:yunikorn-admin")
		for _, pod := range []fixture.PodBuilder{
			placeholder("a").Annotation("internal.yunikorn.apache.org/placeholder", "true"),
			placeholder("b").Annotation("yunikorn.apache.org/placeholder", "T"),
			placeholder("c").Label("placeholder", "1"),
		} {
			Expect(ada.try(pod)).To(beRefusedByPolicy(onlyScheduler))
			Expect(scheduler.create(pod.User("bob"))).NotTo(BeNil())
		}
		Expect(scheduler.try(fixture.Pod("p").User("bob"))).To(beRefusedByPolicy(notOwn))
		Expect(ada.patchPod("c", `{"metadata":{"labels":{"placeholder":"false"}}}`)).To(beRefusedByPolicy(onlyScheduler))

		By("leaving the label to a pod that names no task group")
		Expect(ada.create(fixture.Pod("spare").Label("placeholder", "true"))).NotTo(BeNil())
		Expect(ada.patchPod("spare", `{"metadata":{"annotations":{"yunikorn.apache.org/task-group-name":"g"}}}`)).To(beRefusedByPolicy(onlyScheduler))
	})

	It("trusts whom the webhook trusts, also once that is down", func() {
		const access = "admissionController.accessControl."
		controller := setup.withAuthorities().start()
		forged := fixture.Pod("p").User("bob")
		ada, operator, gateway := newWebhookTenant("ada"), newWebhookTenant("operator"), newTenant(cluster.Namespace, "gateway", "gateways")
		system := newWebhookTenant("system:serviceaccount:kube-system:some-controller")
		Expect(system.try(forged)).To(Succeed())

		cluster.Configure(access+"bypassAuth", "true")
		Eventually(ada.try).WithArguments(forged).Should(Succeed())

		cluster.Configure(access+"bypassAuth", "false", access+"trustControllers", "false",
			access+"externalUsers", "^other$, ^operator$", access+"externalGroups", "^gateways$")
		Eventually(harness.Get[*registrationv1.ValidatingAdmissionPolicyBinding](cluster, policyBinding())).
			Should(HaveField("Annotations", ContainElement("^gateways$")))
		stopWebhook(controller)
		Eventually(ada.try).WithArguments(forged).Should(beRefusedByPolicy(notOwn))
		Expect(system.try(forged)).To(beRefusedByPolicy(notOwn))
		Expect(operator.try(forged)).To(Succeed())
		Expect(gateway.try(forged)).To(Succeed())

		By("making an exception for Bridle's label in Bridle's namespace alone")
		forged.Label("app", "yunikorn")
		Expect(ada.try(forged)).To(beRefusedByPolicy(notOwn))
		Expect(tryAdmission(cluster.SchedulerNamespace, forged)).NotTo(BeNil())
	})
})
