package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

const kubectlFiles = "test/e2e/testdata/kubectl"

// kubectl returns a command for the real program, which finds the plugin on its PATH and runs among the specs' manifests.
func kubectl(args ...string) *exec.Cmd {
	command := exec.CommandContext(cluster.Context(), "kubectl", args...)
	command.Dir = harness.RepoPath(kubectlFiles)
	command.Env = append(os.Environ(), "KUBECONFIG="+cluster.Sandbox.Kubeconfig, "KUBECACHEDIR="+cluster.Sandbox.NewPath("cache"), "KUBERC=off", "BRIDLE_NAMESPACE=",
		"PATH="+filepath.Dir(harness.Program("kubectl-bridle"))+string(os.PathListSeparator)+os.Getenv("PATH"))
	return command
}

// outputOf returns what a user would see, and says so if the command has failed.
func outputOf(command *exec.Cmd) string {
	out, err := command.CombinedOutput()
	text := regexp.MustCompile(`(?m)^(\[Debug\]|Completion ended).*\n`).ReplaceAllString(string(out), "")
	if err != nil {
		text += err.Error() + "\n"
	}
	return text
}

// ask polls the output of a line of arguments.
func ask(line string) func() string {
	return func() string { return outputOf(kubectl(strings.Fields(line)...)) }
}

// timeless leaves out of an output what depends on when it was made: ages, times, and the widths that they give to columns.
func timeless(text string) string {
	text = regexp.MustCompile(`\b\d{4}-\d\d-\d\dT[\d:]+Z|\b(\d+[dhms])+\b`).ReplaceAllString(text, "TIME")
	return regexp.MustCompile(` {2,}`).ReplaceAllString(strings.TrimSpace(text), "  ")
}

// playTranscript runs each command of a golden file until it has the output that follows it there. With
// BRIDLE_E2E_UPDATE set, it writes into the file what each shows after a pause.
func playTranscript(name string) {
	GinkgoHelper()
	path := filepath.Join(harness.RepoPath(kubectlFiles), name)
	golden, err := os.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	updating, updated := os.Getenv("BRIDLE_E2E_UPDATE") != "", ""
	for _, step := range strings.Split(string(golden), "$ kubectl ")[1:] {
		line, want, _ := strings.Cut(step, "\n")
		if By(line); !updating {
			Eventually(ask(line)).WithPolling(250 * time.Millisecond).Should(WithTransform(timeless, BeComparableTo(timeless(want))))
			continue
		}
		if updated += "$ kubectl " + line + "\n" + ask(line)() + "\n"; !strings.HasPrefix(line, "bridle") {
			time.Sleep(8 * time.Second)
		}
	}
	if updating {
		Expect(os.WriteFile(path, []byte(strings.TrimSpace(updated)+"\n"), 0o600)).To(Succeed())
	}
}
