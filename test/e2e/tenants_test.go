package e2e_test

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

// Each tenant has the role edit in one namespace, and a queue of 2 CPUs that only their group may use.
var _ = DescribeTableSubtree("Of two tenants", Label("admission", "tenants"), func(prepare func(*sandbox.Admission)) {
	const everyone = "system:authenticated"
	var ada, bob *tenant
	var scheduler *harness.Scheduler
	adas := func(name string) fixture.PodBuilder {
		return fixture.Pod(name).In(ada.namespace).App(name).Queue("root.a").User("ada", "team-a", everyone).CPU("1")
	}
	bobs := func(name string) fixture.PodBuilder {
		return fixture.Pod(name).In(bob.namespace).App(name).Queue("root.b").User("bob", "team-b", everyone).CPU("1")
	}
	submit := func(t *tenant, pod fixture.PodBuilder) func() (*v1.Pod, error) {
		GinkgoHelper()
		Expect(t.create(pod)).NotTo(BeNil())
		return harness.Get[*v1.Pod](cluster, pod)
	}
	// expectBobsShareWhole finds bob's first pod alone in his queue, and fills that.
	expectBobsShareWhole := func() {
		GinkgoHelper()
		Expect(scheduler.Usage("root.b", "vcore")()).To(Equal(1000))
		Eventually(submit(bob, bobs("second"))).Should(harness.BeRunning())
		Expect(harness.Get[*v1.Pod](cluster, bobs("payroll"))()).To(harness.BeRunning())
	}

	BeforeEach(func() {
		queue := func(name string) fixture.QueueBuilder {
			q := fixture.Queue(name).Max("vcore", "2").Guaranteed("vcore", "2")
			q.SubmitACL = " team-" + name
			return q
		}
		file := fixture.Queues(queue("a"), queue("b"))
		file.Queues[0].SubmitACL, file.PlacementRules = "", file.PlacementRules[:1]
		cluster.Configure("queues.yaml", file.String())
		other := cluster.Namespace + "-b"
		cluster.Create(fixture.Node("n1").CPU("4"), fixture.Namespace(other))
		scheduler = cluster.StartScheduler()
		prepare(prepareAdmission().withAuthorities().start())
		ada, bob = newTenant(cluster.Namespace, "ada", "team-a"), newTenant(other, "bob", "team-b")
		Eventually(submit(bob, bobs("payroll"))).Should(harness.BeRunning())
	})

	It("neither can use the other's share", func() {
		unnamed := func(name string) fixture.PodBuilder {
			return fixture.Pod(name).In(ada.namespace).App(name).Queue("root.b").CPU("1")
		}
		beRefused := MatchError(ContainSubstring("yunikorn.apache.org/user.info"))
		for _, forged := range []fixture.PodBuilder{
			unnamed("user").User("bob", "team-b", everyone),
			unnamed("group").User("ada", "team-a", "team-b", everyone),
			unnamed("label").User("bob", "team-b").Label("app", "yunikorn"),
			unnamed("placeholder").User("bob", "team-b").Label("placeholder", "true").Member("g"),
			unnamed("unrouted").User("bob", "team-b").Scheduler(""),
		} {
			Expect(ada.try(forged)).To(beRefused, forged.Name)
			Expect(errorOf(ada.deploy(forged))).To(beRefused, forged.Name)
		}

		By("asking for the queue under her own name, and under none")
		for _, pod := range []fixture.PodBuilder{adas("own").Queue("root.b"), unnamed("unnamed")} {
			Eventually(submit(ada, pod)).Should(HaveField("Status.Phase", v1.PodFailed), pod.Name)
		}

		By("choosing the node herself")
		Eventually(submit(ada, adas("pinned").Queue("root.b").On("n1"))).Should(harness.BeRunning())

		By("changing a running pod's user and queue, for the next scheduler to read")
		Eventually(submit(ada, adas("turncoat"))).Should(harness.BeRunning())
		Expect(ada.patchPod("turncoat", `{"metadata":{"annotations":{"yunikorn.apache.org/user.info":"{\"user\":\"bob\",\"groups\":[\"team-b\"]}"}}}`)).To(beRefused)
		Expect(ada.patchPod("turncoat", `{"metadata":{"labels":{"yunikorn.apache.org/queue":"root.b"}}}`)).To(Succeed())
		scheduler = scheduler.Restart()
		expectBobsShareWhole()
	})

	It("neither joins the other's application by its id", func() {
		Eventually(submit(ada, adas("namesake").App("payroll"))).Should(harness.BeRunning())
		Expect(scheduler.Application("payroll@" + ada.namespace)()).To(And(HaveField("QueueName", "root.a"), HaveField("User", "ada")))
		expectBobsShareWhole()
	})

	It("neither is charged for the other where pods share a namespace and name no application", func() {
		guest := newTenant(bob.namespace, "ada", "team-a")
		unnamed := func(name, queue string) fixture.PodBuilder {
			return fixture.Pod(name).In(bob.namespace).Queue(queue).CPU("1")
		}
		Eventually(submit(bob, unnamed("first", "root.b").User("bob", "team-b", everyone).CPU("0"))).Should(harness.BeRunning())
		Eventually(submit(guest, unnamed("next", "root.a").User("ada", "team-a", everyone))).Should(harness.BeRunning())
		Expect(scheduler.Usage("root.a", "vcore")()).To(Equal(1000))
		expectBobsShareWhole()
	})

	It("neither can block the other's share", func() {
		Expect(ada.try(adas("posing").App("payroll").Label("placeholder", "true").Member("g"))).To(beRefusedByPolicy("placeholder"))
		for _, name := range []string{"a1", "a2"} {
			Eventually(submit(ada, adas(name))).Should(harness.BeRunning())
		}
		for _, pod := range []fixture.PodBuilder{adas("a3"), adas("labelled").Label("app", "yunikorn")} {
			Eventually(submit(ada, pod)).Should(harness.BeWaiting(""), pod.Name)
		}
		submit(ada, adas("gang").Gang(fixture.Group("g", 4, "cpu", "1")))
		expectBobsShareWhole()
		Expect(scheduler.Usage("root.a", "vcore")()).To(Equal(2000))
	})

	It("neither can read the other's share", func() {
		const application = "/ws/v1/partition/default/queue/root.b/applications"
		Expect(sandbox.Fetch(cluster.Context(), scheduler.RESTURL+application)).To(ContainSubstring("payroll"))
		Expect(errorOf(ada.CoreV1().Pods(bob.namespace).List(cluster.Context(), metav1.ListOptions{}))).To(MatchError(apierrors.IsForbidden, "is forbidden"))

		adasPod := restCaller{token: tokenOf(sandbox.Account{Namespace: ada.namespace, Name: "default"})}
		for _, path := range []string{application, "/ws/v1/partition/default/usage/users", "/ws/v1/events/batch", "/debug/fullstatedump"} {
			Expect(restCaller{}.get(scheduler.RESTURL+path)).To(answer(http.StatusUnauthorized, ""), path)
			Expect(adasPod.get(scheduler.RESTURL+path)).To(answer(http.StatusForbidden, ""), path)
		}
		for _, open := range []string{scheduler.RESTURL + "/ws/v1/metrics", scheduler.RESTURL + "/ws/v1/scheduler/healthcheck", scheduler.HealthURL + "/metrics"} {
			Expect(restCaller{}.get(open)).To(And(answer(http.StatusOK, ""), Not(MatchRegexp(`payroll|\bbob\b|team-b`))), open)
		}
	})
},
	Entry("with the webhook up", func(*sandbox.Admission) {}),
	Entry("with the webhook down", stopWebhook),
	Entry("in namespaces that the webhook does not process", func(*sandbox.Admission) {
		cluster.Configure("admissionController.filtering.bypassNamespaces", "^spec-")
		Eventually(tryAdmission).WithArguments(cluster.Namespace, unroutedPod("p")).Should(HaveField("Spec.SchedulerName", v1.DefaultSchedulerName))
	}),
)
