package e2e_test

import (
	"os"
	"path/filepath"
	"regexp"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bridle-scheduler/bridle/internal/sandbox/process"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("The examples", Label("examples"), func() {
	DescribeTable("run on the sandbox's nodes", func(file string, pods int) {
		Expect(cluster.Sandbox.Furnish(cluster.Context())).To(Succeed())
		cluster.StartScheduler()
		cluster.Apply(file)
		Eventually(cluster.Pods()).Should(And(HaveLen(pods), HaveEach(harness.BeRunning())))
	},
		Entry("plain", "examples/plain.yaml", 3),
		Entry("GPU", "examples/gpu.yaml", 3),
		Entry("volume", "examples/volume.yaml", 1))
})

var _ = Describe("bridle-sandbox", Label("demo"), func() {
	var tempDir string

	start := func(args ...string) *process.Process {
		GinkgoHelper()
		tempDir = GinkgoT().TempDir()
		child, err := process.Start(process.Command{
			Program: harness.Program("bridle-sandbox"),
			Args:    args,
			Env:     []string{"TMPDIR=" + tempDir},
			LogFile: cluster.Sandbox.NewPath("bridle-sandbox.log"),
		})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(child.Kill)
		return child
	}
	exitCode := func(child *process.Process) int {
		GinkgoHelper()
		Eventually(child.Done()).WithTimeout(4 * time.Minute).Should(BeClosed())
		return child.State().ExitCode()
	}
	// up returns the program, and a poll of its API server.
	up := func() (*process.Process, func() error) {
		GinkgoHelper()
		child := start("up")
		export := regexp.MustCompile(`export KUBECONFIG=(\S+)\n`)
		Eventually(child.Log).WithTimeout(3 * time.Minute).Should(MatchRegexp(export.String()))
		config, err := clientcmd.BuildConfigFromFlags("", export.FindStringSubmatch(child.Log())[1])
		Expect(err).NotTo(HaveOccurred())
		Expect(config.Host).To(HavePrefix("https://127.0.0.1:"))
		return child, func() error {
			_, err := kubernetes.NewForConfigOrDie(config).ServerVersion()
			return err
		}
	}

	It("shows in its demo a PreBind and a Bind that fail, a team winning its GPUs back, and a gang taking a rack", func() {
		demo := start("demo")
		Expect(exitCode(demo)).To(BeZero(), demo.Log)
		Expect(demo.Log()).To(And(
			MatchRegexp(`(?s)PreBind failed in plugin DynamicResources.*=> notebook runs on node-\d, device node-\d/gpu-\d`),
			MatchRegexp(`(?s) Bind failed in plugin DefaultBinder.*=> inference runs on node-\d, device .*, volume models \(Bound\)`),
			MatchRegexp(`=> research runs 8 pods on 8 GPUs\n(.* Preempted +research-\d: .*\n){4} +=> product runs 4 pods on 4 GPUs\n +=> research runs 4 pods on 4 GPUs`),
			ContainSubstring("=> rack r2 runs 4 of the 4 members, on r2-0 r2-1 r2-2 r2-3"),
			ContainSubstring("All 17 pods are running")))
		Expect(os.ReadDir(tempDir)).To(BeEmpty())
	})

	It("fails its demo if a pod does not arrive", func() {
		// That is less than VolumeBinding waits before its first look at a volume.
		demo := start("demo", "--timeout=500ms")
		Expect(exitCode(demo)).To(Equal(1))
		Expect(demo.Log()).To(ContainSubstring("did not arrive"))
	})

	It("names a scheduler that is missing", func() {
		missing := filepath.Join(GinkgoT().TempDir(), "scheduler")
		demo := start("demo", "--scheduler="+missing)
		Expect(exitCode(demo)).To(Equal(1))
		Expect(demo.Log()).To(ContainSubstring(missing))
	})

	It("does not serve from a directory that holds files", func() {
		dir := GinkgoT().TempDir()
		Expect(os.WriteFile(filepath.Join(dir, "kubeconfig"), []byte("mine"), 0o600)).To(Succeed())
		serve := start("serve", "--dir="+dir)
		Expect(exitCode(serve)).To(Equal(1))
		Expect(serve.Log()).To(ContainSubstring("is not empty"))
		Expect(os.ReadFile(filepath.Join(dir, "kubeconfig"))).To(BeEquivalentTo("mine"))
	})

	It("prints a kubeconfig when it is up, and leaves nothing when it is stopped", func() {
		child, answers := up()
		Expect(answers()).To(Succeed())
		Expect(child.Stop(harness.Patience)).To(Succeed())
		Expect(answers()).To(MatchError(ContainSubstring("connection refused")))
		Expect(os.ReadDir(tempDir)).To(BeEmpty())
	})

	It("takes its control plane with it when it is killed", func() {
		child, answers := up()
		child.Kill()
		Eventually(answers).Should(MatchError(ContainSubstring("connection refused")))
	})
})
