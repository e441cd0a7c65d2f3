package e2e_test

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/apache/yunikorn-core/pkg/webservice/dao"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("Preemption", Label("preemption"), func() {
	// The queue owed is below its guarantee, and takes from the queue over.
	owed := func(cpus int) fixture.QueueBuilder {
		return fixture.Queue("owed").Guaranteed("vcore", strconv.Itoa(cpus)).Properties("preemption.delay", "1ms")
	}
	over := fixture.Queue("over")
	filler := func(name string) fixture.PodBuilder {
		return fixture.Pod(name).App("filler").Queue("root.over").CPU("1").Label("role", "filler").Label("kind", name)
	}
	preemptor := func(cpus int) fixture.PodBuilder {
		return fixture.Pod("preemptor").App("preemptor").Queue("root.owed").CPU(strconv.Itoa(cpus))
	}
	fillers := func() func() ([]*v1.Pod, error) { return cluster.Pods("role=filler") }
	fill := func(pods ...fixture.Object) {
		GinkgoHelper()
		cluster.Create(pods...)
		cluster.StartScheduler()
		Eventually(fillers()).Should(harness.HavePods(len(pods), harness.BeRunning()))
	}
	beTerminating := HaveField("DeletionTimestamp", Not(BeNil()))
	// leave matches the fillers once exactly these are left, none of them on its way out.
	leave := func(names ...string) OmegaMatcher {
		return And(harness.HavePods(0, beTerminating), WithTransform(func(pods []*v1.Pod) (left []string) {
			for _, pod := range pods {
				left = append(left, pod.Name)
			}
			return left
		}, ConsistOf(names)))
	}
	daemonSet := func(cpus string) *appsv1.DaemonSet {
		template := fixture.Pod("").CPU(cpus).Label("role", "daemon").Template()
		template.Spec.RestartPolicy = v1.RestartPolicyAlways
		return &appsv1.DaemonSet{
			ObjectMeta: metav1.ObjectMeta{Name: "daemon"},
			Spec:       appsv1.DaemonSetSpec{Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template},
		}
	}
	setQuota := func(cpus string) {
		file := fixture.Queues(over.Max("vcore", cpus).Properties("quota.preemption.delay", "1ms"))
		file.Preemption.QuotaPreemptionEnabled = new(true)
		cluster.Configure("queues.yaml", file.String())
	}

	It("spares the pod that the preemptor must be near", func() {
		cluster.SetQueues(owed(1), over)
		cluster.Create(nodeWithCPUs("n1", 2))
		fill(filler("other"), filler("younger"))
		cluster.Create(preemptor(1).With(func(pod *v1.Pod) {
			pod.Spec.Affinity = &v1.Affinity{PodAffinity: &v1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{
				{TopologyKey: v1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"kind": "younger"}}},
			}}}
		}))
		Eventually(cluster.Pod("preemptor")).Should(harness.BeRunning())
		Expect(fillers()()).To(leave("younger"))
	})

	It("finds a victim among a queue's many applications, while one of them waits too", func() {
		const apps = 105
		cluster.SetQueues(owed(1), over)
		cluster.Create(nodeWithCPUs("n1", apps))
		var pods []fixture.Object
		for i := range apps {
			pods = append(pods, filler("f"+strconv.Itoa(i)).App("app-"+strconv.Itoa(i)).On("n1"))
		}
		cluster.CreateAtOnce(pods...)
		cluster.Create(fixture.Pod("waiter").App("waiter").Queue("root.over").CPU("2"))
		scheduler := cluster.StartScheduler()
		Eventually(cluster.Pod("waiter")).Should(harness.LackANode())
		Consistently(harness.REST[[]dao.ApplicationDAOInfo](scheduler, "/ws/v1/partition/default/queue/root.over/applications")).Should(HaveLen(apps + 1))

		cluster.Create(preemptor(1))
		Eventually(cluster.Pod("preemptor")).Should(harness.BeRunning())
	})

	DescribeTable("takes exactly the victims that it needs, all in one grace period", func(needed int) {
		const pods = 9
		cluster.SetQueues(owed(pods), over)
		cluster.Create(nodeWithCPUs("n1", pods))
		// No victim ends until the spec says so.
		fill(filler("f").Grace(3600).Copies(pods)...)
		cluster.Create(preemptor(needed))

		Eventually(fillers()).Should(harness.HavePods(needed, beTerminating))
		Eventually(cluster.Pod("preemptor")).Should(And(
			harness.BeWaiting("SchedulingSkipped", "preempted pods"), HaveField("Status.NominatedNodeName", "n1")))
		for _, victim := range harness.Now(fillers()) {
			if victim.DeletionTimestamp == nil {
				continue
			}
			Expect(victim.Status.Conditions).To(ContainElement(And(
				HaveField("Type", v1.DisruptionTarget), HaveField("Status", v1.ConditionTrue), HaveField("Reason", v1.PodReasonPreemptionByScheduler))))
			Eventually(cluster.Events(victim)).Should(harness.HaveEvent("Preempted", cluster.Namespace+"/preemptor", "n1"))
			Expect(cluster.Client.CoreV1().Pods(victim.Namespace).Delete(cluster.Context(), victim.Name, *metav1.NewDeleteOptions(0))).To(Succeed())
		}
		Eventually(cluster.Pod("preemptor")).Should(harness.BeRunning("n1"))
		Expect(fillers()()).To(And(HaveLen(pods-needed), harness.HavePods(0, beTerminating)))
	}, Entry("one", 1), Entry("five", 5), Entry("eight", 8))

	It("tells the victim's owner, the log and the metrics", func() {
		cluster.SetQueues(owed(1), over)
		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "borrower"}, Spec: batchv1.JobSpec{Template: filler("f").Template()}}
		job.Spec.Template.Spec.RestartPolicy = v1.RestartPolicyNever
		cluster.Create(nodeWithCPUs("n1", 1), job)
		scheduler := cluster.StartScheduler()
		Eventually(fillers()).Should(harness.HavePods(1, harness.BeRunning()))
		victim := harness.Now(fillers())[0].Name

		cluster.Create(preemptor(1))
		Eventually(cluster.Pod("preemptor")).Should(harness.BeRunning())
		Eventually(cluster.Events(job)).Should(harness.HaveWarning("PodPreempted", victim, "/preemptor"))
		Expect(scheduler.LogLines("Preempting", "/preemptor", victim, "guarantee")()).To(HaveLen(1))
		Expect(scheduler.Metric("bridle_preemption_victims_total", "winner=root.owed", "loser=root.over")()).To(BeEquivalentTo(1))
	})

	It("takes another victim if the first may not be deleted", func() {
		cluster.SetQueues(owed(1), over)
		cluster.Create(nodeWithCPUs("n1", 2))
		fill(filler("f").Copies(2)...)
		refusal := cluster.Faults().Inject(faults.Requests("delete", "pods").Named("f-1"), faults.Refuse(http.StatusForbidden))
		cluster.Create(preemptor(1))
		Eventually(cluster.Pod("preemptor")).Should(harness.BeRunning())
		Expect(refusal.Hits()).To(Equal(1))
		Expect(fillers()()).To(leave("f-1"))
	})

	It("takes a victim that is smaller than the preemptor, where free room makes up the rest", func() {
		cluster.SetQueues(owed(4), over)
		cluster.Create(nodeWithCPUs("n1", 3))
		fill(filler("small"))
		cluster.Create(preemptor(3))
		Eventually(cluster.Pod("preemptor")).Should(harness.BeRunning())
		Expect(fillers()()).To(BeEmpty())
	})

	DescribeTable("takes the victim that is in the way", func(inTheWay, repelled func(*v1.Pod)) {
		cluster.SetQueues(owed(4), over)
		cluster.Create(nodeWithCPUs("n1", 3))
		// As the oldest, it would otherwise go last.
		fill(filler("a-blocker").With(inTheWay), filler("b"), filler("c"))
		cluster.Create(preemptor(1).With(repelled))
		Eventually(cluster.Pod("preemptor")).Should(harness.BeRunning())
		Expect(fillers()()).To(leave("b", "c"))
	},
		Entry("with its host port", withHostPort80, withHostPort80),
		Entry("of the preemptor's anti-affinity", func(*v1.Pod) {}, func(pod *v1.Pod) {
			pod.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{
					LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"kind": "a-blocker"}},
					TopologyKey:   v1.LabelHostname,
				}},
			}}
		}))

	It("takes nobody in vain, nor for preemptionPolicy Never, nor below a guarantee", func() {
		polite := fixture.PriorityClass("polite", 10)
		polite.PreemptionPolicy = new(v1.PreemptNever)
		cluster.SetQueues(owed(4), over.Guaranteed("vcore", "2"))
		cluster.Create(polite, nodeWithCPUs("n1", 3), fixture.Pod("foreign").Scheduler("other").On("n1").With(withHostPort80))
		fill(filler("f").Copies(3)...)
		waiting := func(name string, cpus int) fixture.PodBuilder {
			pod := preemptor(cpus).App(name).Label("role", "waiting")
			pod.Name = name
			return pod
		}
		cluster.Create(waiting("port", 1).With(withHostPort80), waiting("polite", 1).Priority("polite"), waiting("greedy", 2))
		Eventually(cluster.Pods("role=waiting")).Should(harness.HavePods(3, harness.BeWaiting(v1.PodReasonUnschedulable)))
		Eventually(cluster.Pod("polite")).Should(harness.LackANode("No preemption: its preemptionPolicy is Never"))
		Consistently(fillers()).Should(leave("f-0", "f-1", "f-2"))

		cluster.Create(preemptor(1))
		Eventually(fillers()).Should(HaveLen(2))
	})

	DescribeTable("makes room under a parent queue's maximum, on nodes that have plenty", func(pods, needed, left int) {
		cluster.SetQueues(fixture.Queue("team", owed(4), over).Max("vcore", "4"))
		cluster.Create(nodeWithCPUs("n1", 8), nodeWithCPUs("n2", 8))
		fill(filler("f").Queue("root.team.over").Copies(pods)...)
		cluster.Create(preemptor(needed).Queue("root.team.owed"))
		Eventually(cluster.Pod("preemptor")).Should(harness.BeRunning())
		Expect(fillers()()).To(And(HaveLen(left), harness.HavePods(0, beTerminating)))
	}, Entry("with three victims", 4, 3, 1), Entry("with one that is smaller than the preemptor", 1, 4, 0))

	It("makes room for a DaemonSet's pod on its node", func() {
		cluster.SetQueues(over)
		cluster.Create(nodeWithCPUs("n1", 4))
		fill(filler("f").Copies(4)...)
		cluster.Create(daemonSet("3"))
		Eventually(cluster.Pods("role=daemon")).Should(harness.HavePods(1, harness.BeRunning("n1")))
		Expect(fillers()()).To(leave("f-0"), "the oldest goes last")
	})

	It("brings a queue down to a lowered maximum", func() {
		setQuota("4")
		cluster.Create(nodeWithCPUs("n1", 4))
		fill(filler("f").Grace(3600).Copies(4)...)
		setQuota("1")
		Eventually(fillers()).Should(harness.HavePods(3, beTerminating, HaveField("Status.Conditions", ContainElement(
			HaveField("Message", HaveSuffix("maximum of queue root.over"))))))
		Consistently(fillers()).Should(harness.HavePods(3, beTerminating))
	})

	It("makes room for a whole gang, on several nodes", func() {
		cluster.SetQueues(owed(3), over)
		cluster.Create(nodeWithCPUs("n1", 2), nodeWithCPUs("n2", 2))
		fill(filler("f").Copies(4)...)
		cluster.Create(gangMember("g", 3).Queue("root.owed").Copies(3)...)
		awaitGang("g", 3)
		Expect(fillers()()).To(And(HaveLen(1), harness.HavePods(0, beTerminating)))
	})

	Describe("with a disruption budget that lets one of three pods go", func() {
		// The guarded pods go first, since the other is a last resort.
		setUp := func(respect string) {
			GinkgoHelper()
			cluster.Configure("service.respectDisruptionBudgets", respect)
			budget := &policyv1.PodDisruptionBudget{
				ObjectMeta: metav1.ObjectMeta{Name: "guarded"},
				Spec: policyv1.PodDisruptionBudgetSpec{
					MinAvailable: new(intstr.FromInt32(2)),
					Selector:     &metav1.LabelSelector{MatchLabels: map[string]string{"kind": "guarded"}},
				},
			}
			cluster.Create(nodeWithCPUs("n1", 4), budget)
			fill(slices.Concat([]fixture.Object{filler("free").Annotation("yunikorn.apache.org/allow-preemption", "false")}, filler("guarded").Copies(3))...)
			Eventually(harness.Get[*policyv1.PodDisruptionBudget](cluster, budget)).Should(HaveField("Status.DisruptionsAllowed", int32(1)))
		}
		guarded := func() func() ([]*v1.Pod, error) { return cluster.Pods("kind=guarded") }
		beTwo := And(HaveLen(2), harness.HavePods(0, beTerminating))

		It("breaks it by default, rather than take a protected pod", func() {
			cluster.SetQueues(owed(4), over)
			setUp("false")
			cluster.Create(preemptor(3))
			Eventually(cluster.Pod("preemptor")).Should(harness.BeRunning())
			Expect(fillers()()).To(leave("free"))
		})

		It("keeps it for a queue's guarantee, and across preemptors", func() {
			cluster.SetQueues(owed(4), over)
			setUp("true")
			cluster.Create(preemptor(1).Label("role", "preemptor").Copies(3)...)
			Eventually(cluster.Pods("role=preemptor")).Should(And(
				harness.HavePods(2, harness.BeRunning()), harness.HavePods(1, harness.BeWaiting(v1.PodReasonUnschedulable))))
			Consistently(guarded()).Should(beTwo)
		})

		It("keeps it for a DaemonSet", func() {
			cluster.SetQueues(over)
			setUp("true")
			cluster.Create(daemonSet("2"))
			Eventually(cluster.Pods("role=daemon")).Should(harness.HavePods(1, harness.BeRunning()))
			Expect(guarded()()).To(beTwo)
		})

		It("keeps it for a lowered maximum, and takes another pod instead", func() {
			setQuota("4")
			setUp("true")
			setQuota("2")
			Eventually(fillers()).Should(HaveLen(2))
			Consistently(guarded(), 1500*time.Millisecond).Should(beTwo)
		})
	})
})

func withHostPort80(pod *v1.Pod) {
	pod.Spec.Containers[0].Ports = []v1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
}
