package e2e_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

// tutorial is what a page of the manual has its reader do.
type tutorial struct {
	// files are saved by their names, and functions pasted into the shell.
	files     map[string]string
	functions string
	steps     []tutorialStep
}

type tutorialStep struct{ command, output string }

func readTutorial(page string) tutorial {
	GinkgoHelper()
	text, err := os.ReadFile(harness.RepoPath(page))
	Expect(err).NotTo(HaveOccurred())
	t := tutorial{files: map[string]string{}}
	for _, block := range regexp.MustCompile("(?s)(?:as `([\\w.-]+)`:\n\n)?```(\\w+)\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		switch name, language, body := block[1], block[2], block[3]; {
		case name != "":
			t.files[name] = body
		case language == "sh":
			t.functions += body
		case language == "console":
			for _, step := range strings.Split("\n"+body, "\n$ ")[1:] {
				command, output, _ := strings.Cut(step, "\n")
				t.steps = append(t.steps, tutorialStep{command, strings.TrimSpace(output)})
			}
		}
	}
	return t
}

var _ = Describe("The page on queues", Label("examples"), func() {
	It("shows what its commands print", func() {
		requireTool("kubectl")
		Expect(cluster.Sandbox.Furnish(cluster.Context())).To(Succeed())
		cluster.StartScheduler()
		prepareAdmission().withAuthorities().start()

		page, dir := readTutorial("docs/queues.md"), GinkgoT().TempDir()
		Expect(page.steps).NotTo(BeEmpty())
		for name, text := range page.files {
			Expect(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)).To(Succeed())
		}
		// A command that only asks is repeated until the cluster has caught up, as the page tells its reader to.
		onlyAsks := regexp.MustCompile(`^(gpus|why|kubectl get) |--dry-run`)
		// Releases of kubectl differ in whether they name the namespace of what they delete.
		plain := strings.NewReplacer(" from default namespace", "").Replace
		for _, step := range page.steps {
			By(step.command)
			run := func() (string, error) {
				output, err := runTool("bash", "-c", `cd "$0"; exec 2>&1; `+"\n"+page.functions+step.command, dir)
				return plain(strings.TrimSpace(output)), err
			}
			if onlyAsks.MatchString(step.command) {
				Eventually(run).WithPolling(500 * time.Millisecond).Should(Equal(plain(step.output)))
			} else {
				Expect(run()).To(Equal(plain(step.output)))
			}
		}
	})
})
