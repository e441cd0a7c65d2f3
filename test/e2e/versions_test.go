package e2e_test

import (
	"io"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
)

var _ = Describe("An older Kubernetes", Label("versions"), func() {
	DescribeTable("runs a claim, volumes and a gang", func(minor string) {
		cluster.UseOwnSandbox(sandbox.Options{EmulatedVersion: "1." + minor})
		Expect(cluster.Client.Discovery().ServerVersion()).To(HaveField("EmulationMinor", minor))
		cluster.StartScheduler()
		expectEachKindToRun()
	}, EntryDescription("on 1.%s"), Entry(nil, "34"), Entry(nil, "35"), Entry(nil, "36"))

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
