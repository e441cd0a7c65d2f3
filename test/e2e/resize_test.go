package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("A pod's size", Label("resize"), func() {
	resize := func(pod fixture.Object, cpu string) {
		GinkgoHelper()
		harness.Update(cluster, pod, func(stored *v1.Pod) { fixture.PodBuilder{Pod: stored}.CPU(cpu) }, "resize")
	}
	// Each size is in millicores.
	used := func(scheduler *harness.Scheduler) func() (int, error) { return scheduler.Usage("root", "vcore") }

	It("is summed from sidecars, init containers, pod-level requests and overhead", func() {
		container := func(name, cpu string) v1.Container {
			return v1.Container{Name: name, Image: "pause", Resources: v1.ResourceRequirements{Requests: fixture.Resources("cpu", cpu)}}
		}
		sidecar := container("sidecar", "200m")
		sidecar.RestartPolicy = new(v1.ContainerRestartPolicyAlways)
		class := &nodev1.RuntimeClass{
			ObjectMeta: metav1.ObjectMeta{Name: cluster.Namespace}, Handler: "vm", Overhead: &nodev1.Overhead{PodFixed: fixture.Resources("cpu", "250m")},
		}
		cluster.Create(fixture.Node("n1").CPU("32"), class)
		DeferCleanup(func() { cluster.Delete(class) })
		scheduler := cluster.StartScheduler()

		podLevel := &v1.ResourceRequirements{Requests: fixture.Resources("cpu", "3")}
		for name, sized := range map[string]struct {
			add  v1.PodSpec
			want int64
		}{
			"two-containers":      {v1.PodSpec{Containers: []v1.Container{container("second", "500m")}}, 1500},
			"sidecar":             {v1.PodSpec{InitContainers: []v1.Container{sidecar}}, 1200},
			"small-init":          {v1.PodSpec{InitContainers: []v1.Container{container("init", "500m")}}, 1000},
			"init-before-sidecar": {v1.PodSpec{InitContainers: []v1.Container{container("init", "2"), sidecar}}, 2000},
			"init-after-sidecar":  {v1.PodSpec{InitContainers: []v1.Container{sidecar, container("init", "2")}}, 2200},
			"pod-level":           {v1.PodSpec{Resources: podLevel}, 3000},
			"overhead":            {v1.PodSpec{Resources: podLevel, RuntimeClassName: &class.Name}, 3250},
		} {
			pod := fixture.Pod(name).App(name).CPU("1").Memory("1Gi")
			spec := &pod.Spec
			spec.Containers = append(spec.Containers, sized.add.Containers...)
			spec.InitContainers, spec.Resources, spec.RuntimeClassName = sized.add.InitContainers, sized.add.Resources, sized.add.RuntimeClassName
			cluster.Create(pod)
			Eventually(scheduler.Application(name)).Should(
				HaveField("UsedResource", Equal(map[string]int64{"vcore": sized.want, "memory": 1 << 30, "pods": 1})), name)
		}
		cluster.Create(fixture.Pod("best-effort").App("best-effort"))
		Eventually(scheduler.Application("best-effort")).Should(HaveField("UsedResource", Equal(map[string]int64{"pods": 1})))
	})

	DescribeTable("follows a resize in place", func(schedulerName string) {
		elastic := fixture.Pod("elastic").CPU("1").Scheduler(schedulerName).On("n1")
		cluster.Create(fixture.Node("n1"), elastic)
		scheduler := cluster.StartScheduler()
		resize(elastic, "3")
		Eventually(scheduler.Node("n1")).Should(HaveField("Available", HaveKeyWithValue("vcore", BeEquivalentTo(1000))))
		cluster.Create(fixture.Pod("next").CPU("2"))
		Eventually(cluster.Pod("next")).Should(harness.LackANode("Insufficient cpu"))

		resize(elastic, "2")
		Eventually(cluster.Pod("next")).Should(harness.BeRunning())
	},
		Entry("of one of its own pods", "yunikorn"),
		Entry("of another scheduler's pod", "other"),
	)

	It("counts against the queue's maximum, which a resize can pass", func() {
		elastic := fixture.Pod("elastic").Queue("root.a").CPU("1")
		cluster.SetQueues(fixture.Queue("a").Max("vcore", "2"))
		cluster.Create(fixture.Node("n1"), elastic)
		scheduler := cluster.StartScheduler()
		Eventually(cluster.Pod("elastic")).Should(harness.BeRunning())
		resize(elastic, "3")
		Eventually(used(scheduler)).Should(Equal(3000))
		Eventually(cluster.Events(elastic)).Should(harness.HaveWarning("QueueMaximumExceeded", "root.a"))
		cluster.Create(fixture.Pod("next").Queue("root.a").CPU("1"))
		Eventually(cluster.Pod("next")).Should(harness.LackQuota("root.a"))

		resize(elastic, "1")
		Eventually(cluster.Pod("next")).Should(harness.BeRunning())
	})

	It("is the larger one while a resize is deferred, and the old one if it is infeasible", func() {
		elastic := fixture.Pod("elastic").CPU("1").On("n1")
		cluster.Create(fixture.Node("n1"), elastic, fixture.Pod("fixed").CPU("2").On("n1"))
		scheduler := cluster.StartScheduler()
		Eventually(cluster.Pods()).Should(harness.HavePods(2, harness.BeRunning()))
		resize(elastic, "4")
		Eventually(used(scheduler)).Should(Equal(6000))

		// The API server refuses a resize past the node's size, so the node shrinks afterwards.
		harness.Update(cluster, fixture.Node("n1"), func(n *v1.Node) { fixture.NodeBuilder{Node: n}.CPU("3") }, "status")
		Eventually(scheduler.Node("n1")).Should(HaveField("Capacity", HaveKeyWithValue("vcore", BeEquivalentTo(3000))))
		cluster.Label(elastic, "looked-at", "again")
		Eventually(used(scheduler)).Should(Equal(3000))
	})

	It("may change while the pod waits", func() {
		huge := fixture.Pod("huge").CPU("64")
		cluster.Create(fixture.Node("n1"), huge)
		scheduler := cluster.StartScheduler()
		Eventually(cluster.Pod("huge")).Should(harness.LackANode("Insufficient cpu"))
		resize(huge, "2")
		Eventually(cluster.Pod("huge")).Should(harness.BeRunning())
		Expect(used(scheduler)()).To(Equal(2000))
	})
})

var _ = Describe("Special pods and nodes", Label("resize"), func() {
	It("gives a cordoned node its DaemonSet pod and no other, whatever they tolerate", func() {
		agent := fixture.Pod("agent").Label("app", "agent").CPU("100m")
		agent.Spec.RestartPolicy = v1.RestartPolicyAlways
		cluster.Create(fixture.Node("open").CPU("1"), fixture.Node("cordoned").Cordoned(), fixture.Pod("old").On("cordoned"))
		scheduler := cluster.StartScheduler()
		cluster.Create(fixture.Pod("tolerant").CPU("2").Tolerate(v1.TaintNodeUnschedulable), &appsv1.DaemonSet{
			ObjectMeta: metav1.ObjectMeta{Name: "agent"},
			Spec:       appsv1.DaemonSetSpec{Selector: &metav1.LabelSelector{MatchLabels: agent.Labels}, Template: agent.Template()},
		})
		Eventually(cluster.PodsPerNode("app=agent")).Should(Equal(map[string]int{"open": 1, "cordoned": 1}))
		Eventually(cluster.Pod("tolerant")).Should(harness.LackANode("1 Insufficient cpu", "1 node(s) were unschedulable"))
		Expect(cluster.Pod("old")()).To(harness.BeRunning())

		cluster.Patch(fixture.Node("cordoned"), `{"spec": {"unschedulable": false}}`)
		Eventually(cluster.Pod("tolerant")).Should(harness.BeRunning("cordoned"))
		cluster.Patch(fixture.Node("open"), `{"spec": {"unschedulable": true}}`)
		Eventually(scheduler.Node("open")).Should(HaveField("Schedulable", false))
	})

	It("counts the pods of a node that comes after them, and static pods as such", func() {
		static := fixture.Pod("static").CPU("1").Scheduler(v1.DefaultSchedulerName).On("n1")
		cluster.Create(fixture.Node("n1").CPU("1"))
		node := harness.Now(harness.Get[*v1.Node](cluster, fixture.Node("n1")))
		static.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(node, v1.SchemeGroupVersion.WithKind("Node"))}
		scheduler := cluster.StartScheduler()
		cluster.Create(static, fixture.Pod("own").CPU("1").On("late"), fixture.Pod("foreign").CPU("1").Scheduler("other").On("late"))
		cluster.Create(fixture.Pod("p").CPU("1").Copies(2)...)
		Eventually(cluster.Pods()).Should(harness.HavePods(2, harness.LackANode()))

		cluster.Create(fixture.Node("late").CPU("3"))
		Eventually(cluster.Pods()).Should(And(harness.HavePods(3, harness.BeRunning("late")), harness.HavePods(1, harness.LackANode("0/"))))
		Expect(scheduler.Node("n1")()).To(HaveField("ForeignAllocations", ConsistOf(HaveField("Preemptable", false))))
	})

	It("makes no application for a gated pod, and reads the pod when its last gate goes", func() {
		gated := fixture.Pod("gated").App("gated").Queue("root.a").Gate("example.com/one").Gate("example.com/two")
		cluster.SetQueues(fixture.Queue("a"), fixture.Queue("b"))
		cluster.Create(fixture.Node("n1"), fixture.Node("n2").Zone("b"), gated)
		scheduler := cluster.StartScheduler()
		cluster.Patch(gated, `{"spec": {"schedulingGates": [{"name": "example.com/two"}]}}`)
		cluster.Create(fixture.Pod("later"))
		Eventually(cluster.Pod("later")).Should(harness.BeRunning())
		Expect(scheduler.Dump()()).To(HaveField("Applications", HaveLen(1)))
		Eventually(cluster.Events(gated)).Should(harness.HaveEvent("Scheduling", "scheduling gates"))

		cluster.Label(gated, "yunikorn.apache.org/queue", "root.b")
		cluster.Patch(gated, `{"spec": {"schedulingGates": null, "nodeSelector": {"topology.kubernetes.io/zone": "b"}}}`)
		Eventually(cluster.Pod("gated")).Should(harness.BeRunning("n2"))
		Expect(scheduler.Application("gated")()).To(HaveField("QueueName", "root.b"))
	})
})
