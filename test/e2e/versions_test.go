package e2e_test

import (
	"io"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("An older Kubernetes", Label("versions"), func() {
	DescribeTable("runs a claim, volumes and a gang", func(minor string) {
		cluster.UseOwnSandbox(sandbox.Options{EmulatedVersion: "1." + minor})
		Expect(cluster.Client.Discovery().ServerVersion()).To(HaveField("EmulationMinor", minor))
		cluster.StartScheduler()
		expectEachKindToRun()
	}, EntryDescription("on 1.%s"), Entry(nil, "34"), Entry(nil, "35"), Entry(nil, "36"))

	It("has its device taints honoured on 1.35, where they are off by default", func() {
		cluster.UseOwnSandbox(sandbox.Options{EmulatedVersion: "1.35", APIServerFlags: []string{"--feature-gates=DRADeviceTaints=true"}})
		devices := fixture.GPUs("n1", 2)
		devices.Spec.Devices[0].Taints = []resourcev1.DeviceTaint{{Key: "example.com/broken", Effect: resourcev1.DeviceTaintEffectNoSchedule}}
		cluster.Create(fixture.Node("n1"), fixture.GPUClass(), devices, fixture.Claim("c").GPUs(1), fixture.Pod("p").Claim("c"))
		scheduler := cluster.StartScheduler()
		Eventually(cluster.Claim("c")).Should(harness.HaveDevices("n1/gpu-1"))

		By("turning the gate off")
		scheduler.Stop()
		cluster.StartScheduler(harness.WithArgs("--feature-gates=DRADeviceTaints=false,DRADeviceTaintRules=false"))
		cluster.Create(fixture.Claim("d").GPUs(1), fixture.Pod("q").Claim("d"))
		Eventually(cluster.Claim("d")).Should(harness.HaveDevices("n1/gpu-0"))
	})

	It("refuses a feature gate that it does not know", func() {
		scheduler := cluster.LaunchScheduler(harness.WithArgs("--feature-gates=DRADeviceTaint=true"))
		Expect(scheduler.Wait()).To(Equal(1))
		Expect(scheduler.Log()).To(ContainSubstring("unrecognized feature gate: DRADeviceTaint"))
	})

	DescribeTable("is refused before 1.34", func(version string) {
		cluster.Faults().Inject(
			faults.Match{}.Where(func(r faults.Request) bool { return r.Path == "/version" }),
			faults.Answer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, version) })))
		scheduler := cluster.LaunchScheduler()
		Expect(scheduler.Wait()).To(Equal(1))
		Expect(scheduler.Tail(5)).To(ContainSubstring("the API server is Kubernetes 1.33, and Bridle needs 1.34 or later"))
	},
		Entry("as a provider numbers it", `{"major": "1", "minor": "33+"}`),
		Entry("as a newer server emulates it", `{"major": "1", "minor": "35", "emulationMajor": "1", "emulationMinor": "33"}`))
})
