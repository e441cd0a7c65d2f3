package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

func requireTool(name string) {
	GinkgoHelper()
	if _, err := exec.LookPath(name); err != nil {
		Skip(name + " is not on the PATH")
	}
}

// runTool runs a program at the root of the repository, with the sandbox as its
// only cluster. It returns standard output; an error has standard error in it.
func runTool(name string, args ...string) (string, error) {
	var diagnostics strings.Builder
	command := exec.CommandContext(cluster.Context(), name, args...)
	command.Dir, command.Stderr = harness.RepoPath("."), &diagnostics
	for _, variable := range os.Environ() {
		// Helm's own variables can name another server.
		if !strings.HasPrefix(variable, "HELM_") {
			command.Env = append(command.Env, variable)
		}
	}
	command.Env = append(command.Env, "KUBECONFIG="+cluster.Sandbox.Kubeconfig, "KUBECACHEDIR="+cluster.Sandbox.NewPath("cache"))
	out, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", command, err, out, &diagnostics)
	}
	return string(out), nil
}

// helmRelease runs a Helm command on the release "batch" in the spec's namespace.
func helmRelease(verb string, args ...string) error {
	_, err := runTool("helm", append([]string{verb, "batch", "--namespace", cluster.Namespace}, args...)...)
	return err
}

// helmValues returns the flag for a values file with the given text.
func helmValues(text string) string {
	GinkgoHelper()
	file := cluster.Sandbox.NewPath("values.yaml")
	Expect(os.WriteFile(file, []byte(text), 0o600)).To(Succeed())
	return "--values=" + file
}

func installedDeployment(name string) *appsv1.Deployment {
	GinkgoHelper()
	return harness.Now(harness.Get[*appsv1.Deployment](cluster, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name}}))
}
