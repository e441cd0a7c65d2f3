package e2e_test

import (
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("Monitoring", Label("install"), func() {
	It("has alert rules that promtool accepts, and that fire when they should", func() {
		requireTool("promtool")
		Expect(runTool("promtool", "check", "rules", "deploy/monitoring/alerts.yaml")).Error().To(Succeed())
		Expect(runTool("promtool", "test", "rules", "deploy/monitoring/alerts_test.yaml")).Error().To(Succeed())
	})

	It("names only metrics that are served", func() {
		cluster.Create(fixture.Node("n1"))
		scheduler := cluster.StartScheduler()
		controller := prepareAdmission().withAuthorities().start()
		cluster.Faults().Inject(faults.Binds().Times(1), faults.Refuse(http.StatusForbidden))
		cluster.Create(fixture.Pod("bound"), fixture.Pod("waiting").CPU("100"))
		Eventually(cluster.Pod("bound")).Should(harness.BeRunning())

		for _, file := range []string{"deploy/monitoring/alerts.yaml", "deploy/monitoring/dashboard.json", "docs/monitoring.md"} {
			text, err := os.ReadFile(harness.RepoPath(file))
			Expect(err).NotTo(HaveOccurred())
			named := metricNames(`\b((?:bridle|scheduler)_[a-z_]+)`, string(text))
			Expect(named).NotTo(BeEmpty())
			Eventually(func(g Gomega) []string {
				fromScheduler, err := sandbox.Fetch(cluster.Context(), scheduler.HealthURL+"/metrics")
				g.Expect(err).NotTo(HaveOccurred())
				fromController, err := fetchFromWebhook(controller, "/metrics")
				g.Expect(err).NotTo(HaveOccurred())
				// A histogram's own name is only in its TYPE line.
				served := metricNames(`(?m)^(?:# TYPE )?(\w+)`, string(fromScheduler)+fromController)
				return slices.DeleteFunc(slices.Clone(named), func(name string) bool { return slices.Contains(served, name) })
			}).Should(BeEmpty(), "%s names these, but they are not served", file)
		}
	})
})

// metricNames returns what the pattern's group matches in text, once each.
func metricNames(pattern, text string) []string {
	names := map[string]bool{}
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		names[match[1]] = true
	}
	return slices.Sorted(maps.Keys(names))
}
