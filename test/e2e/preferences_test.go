package e2e_test

import (
	"fmt"
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
	"github.com/bridle-scheduler/bridle/test/e2e/probe/protocol"
)

var _ = Describe("A preference", Label("preferences"), func() {
	// Core offers the emptier node first, so only a score sends a pod to the other.
	emptier := func() fixture.NodeBuilder { return fixture.Node("emptier").Zone("a") }
	fuller := func() fixture.NodeBuilder { return fixture.Node("fuller").Zone("b") }
	ballast := func() fixture.PodBuilder { return fixture.Pod("ballast").App("ballast").CPU("2").On("fuller") }
	pod := func() fixture.PodBuilder { return fixture.Pod("p").CPU("100m") }
	database := func(node string) fixture.PodBuilder { return fixture.Pod("db").Label("app", "db").On(node) }
	databases := &metav1.LabelSelector{MatchLabels: map[string]string{"app": "db"}}
	nearDatabase := []v1.WeightedPodAffinityTerm{
		{Weight: 1, PodAffinityTerm: v1.PodAffinityTerm{LabelSelector: databases, TopologyKey: v1.LabelTopologyZone}},
	}
	prefer := func(a v1.Affinity) func(*v1.Pod) { return func(pod *v1.Pod) { pod.Spec.Affinity = &a } }
	zone := func(name string, weight int32) v1.PreferredSchedulingTerm {
		return v1.PreferredSchedulingTerm{Weight: weight, Preference: v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{
			{Key: v1.LabelTopologyZone, Operator: v1.NodeSelectorOpIn, Values: []string{name}},
		}}}
	}
	preferZones := func(terms ...v1.PreferredSchedulingTerm) func(*v1.Pod) {
		return prefer(v1.Affinity{NodeAffinity: &v1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: terms}})
	}
	preferZoneB := preferZones(zone("b", 1))
	model := func(name string) resourceapi.DeviceSubRequest {
		return resourceapi.DeviceSubRequest{Name: name, DeviceClassName: fixture.GPUClass().Name, Selectors: []resourceapi.DeviceSelector{
			{CEL: &resourceapi.CELDeviceSelector{Expression: fmt.Sprintf(`device.attributes["gpu.example.com"].model == %q`, name)}},
		}}
	}
	withImage := fuller()
	withImage.Status.Images = []v1.ContainerImage{{Names: []string{pod().Spec.Containers[0].Image}, SizeBytes: 1 << 30}}
	type objects = []fixture.Object

	DescribeTable("is honoured", func(present objects, options ...harness.Option) {
		cluster.Create(append(present, ballast())...)
		cluster.StartScheduler(options...)
		Eventually(cluster.Pod("p")).Should(harness.BeRunning())
		Expect(cluster.Pod("p")()).To(harness.BeBound("fuller"))
	},
		Entry("for a node", objects{emptier(), fuller(), pod().With(preferZoneB)}),
		Entry("for the better of two zones", objects{emptier(), fuller(), pod().With(preferZones(zone("a", 1), zone("b", 2)))}),
		Entry("for a node, that the profile adds", objects{emptier(), fuller(), pod().With(preferZones(zone("a", 1)))},
			harness.WithPluginArgs("NodeAffinity", `{"addedAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 2,
				"preference": {"matchExpressions": [{"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["b"]}]}}]}}`)),
		Entry("for another pod", objects{emptier(), fuller(), database("fuller"),
			pod().With(prefer(v1.Affinity{PodAffinity: &v1.PodAffinity{PreferredDuringSchedulingIgnoredDuringExecution: nearDatabase}}))}),
		Entry("against another pod", objects{emptier(), fuller(), database("emptier"),
			pod().With(prefer(v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: nearDatabase}}))}),
		Entry("for spreading", objects{emptier(), fuller(), database("emptier"), pod().Label("app", "db").With(func(pod *v1.Pod) {
			pod.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{
				{MaxSkew: 1, TopologyKey: v1.LabelTopologyZone, WhenUnsatisfiable: v1.ScheduleAnyway, LabelSelector: databases},
			}
		})}),
		Entry("of a PreferNoSchedule taint", objects{emptier().Taint("spare", v1.TaintEffectPreferNoSchedule), fuller(), pod()}),
		Entry("of a claim's firstAvailable", objects{emptier(), fuller(), fixture.GPUClass(),
			fixture.GPUs("emptier", 1).Model("slow"), fixture.GPUs("fuller", 1).Model("fast"),
			fixture.Claim("gpu").Request(resourceapi.DeviceRequest{FirstAvailable: []resourceapi.DeviceSubRequest{model("fast"), model("slow")}}),
			pod().Claim("gpu")}),
		Entry("of a task group", objects{emptier(), fuller(), pod().App("gang").Gang(fixture.TaskGroup{
			Name: "workers", MinMember: 1, MinResource: fixture.Resources("cpu", "100m"), Affinity: pod().With(preferZoneB).Spec.Affinity,
		})}),
		Entry("of ImageLocality, once enabled", objects{emptier(), withImage, pod()}, harness.WithPlugin("ImageLocality")),
		Entry("of a resource scorer, once configured", objects{emptier(), fuller(), pod()},
			harness.WithPluginArgs("NodeResourcesFit", `{"scoringStrategy": {"type": "MostAllocated"}}`)),
	)

	It("of a user's Score plugin counts by its weight, and core's order breaks a tie", func() {
		cluster.Create(emptier(), fuller(), ballast())
		probe := cluster.Probe()
		probe.At(protocol.Score).For("liked").On("fuller").Score(1)
		probe.At(protocol.Score).For("tied").Score(50)
		probe.At(protocol.Score).For("outweighed").On("emptier").Score(10)
		probe.At(protocol.Score).For("outweighing").On("emptier").Score(100)
		// NodeAffinity gives 100 points with a weight of 2.
		cluster.StartScheduler(harness.WithProbe(), harness.WithConfig(func(config *configv1.KubeSchedulerConfiguration) {
			config.Profiles[0].Plugins.Score.Enabled = []configv1.Plugin{{Name: protocol.PluginName, Weight: new(int32(3))}}
		}))
		cluster.Create(fixture.Pod("liked"), fixture.Pod("tied"), fixture.Pod("outweighed").With(preferZoneB), fixture.Pod("outweighing").With(preferZoneB))
		for name, node := range map[string]string{"liked": "fuller", "tied": "emptier", "outweighed": "fuller", "outweighing": "emptier"} {
			Eventually(cluster.Pod(name)).Should(harness.BeRunning(node))
		}
	})

	It("leaves no pod pending and evicts none, even from a queue that is over its guarantee", func() {
		cluster.SetQueues(fixture.Queue("owed").Guaranteed("vcore", "8").Properties("preemption.delay", "1ms"), fixture.Queue("borrower"))
		cluster.Create(emptier(), fuller(), ballast().Queue("root.borrower"), fixture.Node("cordoned").Zone("b").Cordoned(),
			fixture.Node("tainted").Zone("b").Taint("repair", v1.TaintEffectNoSchedule))
		cluster.Create(pod().Queue("root.owed").CPU("1").With(preferZoneB).Copies(6)...)
		cluster.StartScheduler()
		Eventually(cluster.PodsPerNode()).Should(Equal(map[string]int{"fuller": 3, "emptier": 4}))
		Expect(cluster.Pod("ballast")()).To(HaveField("DeletionTimestamp", BeNil()))
	})

	It("is not made up: images and a ReplicaSet's siblings leave core's order alone", func() {
		sibling := pod().Label("app", "web")
		sibling.Spec.RestartPolicy = v1.RestartPolicyAlways
		cluster.Create(emptier(), withImage, ballast(), &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{Name: "web"},
			Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32(4)), Selector: &metav1.LabelSelector{MatchLabels: sibling.Labels}, Template: sibling.Template()},
		})
		scheduler := cluster.StartScheduler()
		Eventually(cluster.PodsPerNode("app=web")).Should(Equal(map[string]int{"emptier": 4}))
		scorings := scheduler.Metric("scheduler_framework_extension_point_duration_seconds", "extension_point=Score")
		Expect(scorings()).To(BeZero())

		By("ranking no nodes once one meets every preference")
		cluster.Create(pod().With(preferZoneB))
		Eventually(cluster.Pod("p")).Should(harness.BeRunning("fuller"))
		Expect(scorings()).To(BeZero())
		cluster.Create(fixture.Pod("unmet").With(preferZones(zone("c", 1))))
		Eventually(scorings).ShouldNot(BeZero())
	})

	DescribeTable("is weighed on", func(percent int32, scored int) {
		cluster.CreateAtOnce(fixture.Many("n", 120, fixture.Node)...)
		cluster.Create(pod())
		cluster.Probe().At(protocol.Score).Score(1)
		cluster.StartScheduler(harness.WithProbe(), harness.WithConfig(func(config *configv1.KubeSchedulerConfiguration) {
			config.PercentageOfNodesToScore = &percent
		}))
		Eventually(cluster.Pod("p")).Should(harness.BeRunning())
		Expect(cluster.Probe().Calls("p", protocol.Score)).To(HaveLen(scored))
	},
		Entry("all nodes", int32(0), 120),
		Entry("percentageOfNodesToScore of them, if that is set", int32(90), 108),
	)

	It("is ignored while service.preferences is false", func() {
		cluster.Configure("service.preferences", "false")
		cluster.Create(emptier(), fuller(), ballast(), fixture.Pod("ignored").With(preferZoneB))
		scheduler := cluster.StartScheduler()
		Eventually(cluster.Pod("ignored")).Should(harness.BeRunning("emptier"))

		cluster.Configure("service.preferences", "true")
		Eventually(scheduler.LogLines("Reloaded the configuration")).ShouldNot(BeEmpty())
		cluster.Create(pod().With(preferZoneB))
		Eventually(cluster.Pod("p")).Should(harness.BeRunning("fuller"))
	})
})

var _ = Describe("--config", Label("preferences"), func() {
	It("refuses by name what cannot be honoured", func() {
		const head = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
		for text, refusal := range map[string]string{
			`extenders: [{urlPrefix: "http://extender.invalid", filterVerb: filter}]`:     "extenders are not supported",
			"profiles: [{plugins: {postFilter: {enabled: [{name: DefaultPreemption}]}}}]": "DefaultPreemption is not supported",
			"profiles: [{plugins: {queueSort: {enabled: [{name: Coscheduling}]}}}]":       "queueSort plugin Coscheduling is not supported",
			"profiles: [{plugins: {multiPoint: {enabled: [{name: NotBuiltIn}]}}}]":        "NotBuiltIn",
			"profiles: [{schedulerName: a}, {schedulerName: b}]":                          "only one is supported",
			"profile: []": `unknown field "profile"`,
		} {
			file := cluster.Sandbox.NewPath("scheduler-config.yaml")
			Expect(os.WriteFile(file, []byte(head+text), 0o600)).To(Succeed())
			// Plugin mode has rules, and specs, of its own.
			scheduler := cluster.LaunchScheduler(harness.WithProgram(harness.Program("yunikorn-scheduler")), harness.WithArgs("--config", file))
			Expect(scheduler.Wait()).To(Equal(1), text)
			Expect(scheduler.Log()).To(ContainSubstring(refusal))
		}
	})
})
