package e2e_test

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("The example plugin", Label("plugins"), func() {
	const example, seat = "examples/licence-plugin/", "example.com/licence-seat"

	It("builds as a module of its own, and gives each pod a seat through a rollback and a restart", func() {
		// With the flags of `make build`, only the example's own packages are compiled.
		program := filepath.Join(GinkgoT().TempDir(), "licence-scheduler")
		build := exec.CommandContext(cluster.Context(), "go", "build", "-ldflags=-w", "-o", program, ".")
		build.Dir = harness.RepoPath(example)
		output, err := build.CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), "%s", output)

		seated := func(number string) OmegaMatcher {
			return harness.HavePods(1, harness.BeRunning("n1"), HaveField("Annotations", HaveKeyWithValue(seat, number)))
		}
		unseated := harness.HavePods(1, harness.LackANode("no free licence seat"), HaveField("Annotations", Not(HaveKey(seat))))
		cluster.Create(fixture.Node("n1"))
		cluster.Apply(example + "rbac.yaml")
		cluster.Faults().Inject(faults.Binds().Times(1), faults.Refuse(http.StatusForbidden))
		scheduler := cluster.StartScheduler(harness.WithProgram(program), harness.WithArgs("--config", harness.RepoPath(example+"scheduler-config.yaml")))
		cluster.Apply(example + "pods.yaml")
		Eventually(cluster.Pods()).Should(And(seated("1"), seated("2"), unseated))
		Expect(scheduler.Metric("bridle_rollbacks_total")()).To(BeEquivalentTo(1))

		scheduler.Restart()
		pods := harness.Now(cluster.Pods())
		first := pods[slices.IndexFunc(pods, func(pod *v1.Pod) bool { return pod.Annotations[seat] == "1" })]
		cluster.Finish(first)
		Eventually(cluster.Pods()).Should(And(seated("1"), seated("2"), unseated))
	})
})
