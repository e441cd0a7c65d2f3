package e2e_test

import (
	"net/http"
	"os/exec"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
	"github.com/bridle-scheduler/bridle/test/e2e/probe/protocol"
)

var _ = Describe("The scheduler's process", Label("lifecycle"), func() {
	expectRefusal := func(scheduler *harness.Scheduler, texts ...string) {
		GinkgoHelper()
		Expect(scheduler.Wait()).NotTo(BeZero())
		for _, text := range texts {
			Expect(scheduler.Tail(5)).To(ContainSubstring(text))
		}
	}

	DescribeTable("needs no cluster for", func(flag, expected string) {
		command := exec.Command(harness.Program("yunikorn-scheduler"), flag)
		command.Env = []string{"KUBECONFIG=" + cluster.Sandbox.NewPath("missing")}
		Expect(command.CombinedOutput()).To(ContainSubstring(expected))
	}, Entry("--help", "--help", "--rest-address"), Entry("--version", "--version", "yunikorn-scheduler"))

	It("names a kubeconfig that is missing", func() {
		missing := cluster.Sandbox.NewPath("missing")
		expectRefusal(cluster.LaunchScheduler(harness.WithKubeconfig(missing)), missing)
	})

	It("names a cluster that does not answer", func() {
		cluster.Faults().Cut()
		expectRefusal(cluster.LaunchScheduler(), cluster.Faults().URL(), "connection refused")
	})

	It("says what its account may not do", func() {
		nobody := sandbox.Account{Namespace: cluster.SchedulerNamespace, Name: "nobody"}
		Expect(cluster.Sandbox.CreateAccount(cluster.Context(), nobody)).To(Succeed())
		expectRefusal(cluster.LaunchScheduler(harness.WithAccount(nobody)), "forbidden", "nobody")
	})

	It("names the one resource that it may not list", func() {
		cluster.Faults().Inject(faults.Requests("", "resourceslices"), faults.Refuse(http.StatusForbidden))
		expectRefusal(cluster.LaunchScheduler(), "forbidden", "resourceslices")
	})

	It("names an informer that never syncs", func() {
		cluster.Configure("service.stallTimeout", "5s")
		cluster.Faults().Inject(faults.Requests("", "csinodes"), faults.Hold())
		expectRefusal(cluster.LaunchScheduler(), "CSINode")
	})

	It("exits with 0 on SIGTERM while it starts", func() {
		nodes := cluster.Faults().Inject(faults.Requests("", "nodes"), faults.Hold())
		scheduler := cluster.LaunchScheduler()
		Eventually(nodes.Hits).ShouldNot(BeZero())
		scheduler.Signal(syscall.SIGTERM)
		Expect(scheduler.Wait()).To(BeZero())
	})

	It("finishes a bind in flight on SIGTERM", func() {
		cluster.Create(fixture.Node("n1"))
		scheduler := cluster.StartScheduler(harness.WithProbe())
		bind := cluster.Faults().Inject(faults.Binds(), faults.Hold())
		cluster.Create(fixture.Pod("p"))
		Eventually(bind.Hits).Should(Equal(1))

		scheduler.Signal(syscall.SIGTERM)
		Consistently(scheduler.Done()).ShouldNot(BeClosed())
		bind.Release()
		Expect(scheduler.Wait()).To(BeZero())
		Expect(cluster.Pod("p")()).To(harness.BeBound("n1"))
		Expect(cluster.Probe().Steps("p")()).To(And(ContainElement(protocol.PostBind), Not(ContainElement(protocol.Unreserve))))
	})

	It("rolls back a pod that waits in PreBind on SIGTERM, and its successor binds it", harness.Portable(), func() {
		cluster.Create(fixture.Node("n1"), fixture.GPUClass(), fixture.GPUs("n1", 1))
		scheduler := cluster.StartScheduler(harness.WithProbe())
		preBind := cluster.Probe().At(protocol.PreBind).Times(1).Hold()
		cluster.Create(fixture.Claim("c").GPUs(1), fixture.Pod("p").Claim("c"))
		Eventually(preBind.Hits).Should(Equal(1))
		Expect(cluster.Claim("c")()).To(harness.BeReservedFor("p"))

		scheduler.Stop()
		Expect(cluster.Probe().Steps("p")()).To(ContainElement(protocol.Unreserve))
		Expect(cluster.Claim("c")()).To(HaveField("Status.ReservedFor", BeEmpty()))

		scheduler.Restart()
		Eventually(cluster.Pod("p")).Should(harness.BeRunning("n1"))
	})
})
