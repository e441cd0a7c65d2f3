package e2e_test

import (
	"os"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/api"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("kubectl bridle", Label("kubectl"), func() {
	const gpu = "nvidia.com/gpu"
	awaitRight := func(user, plural string) {
		GinkgoHelper()
		Eventually(ask("auth can-i list " + plural + ".bridle.dev --namespace=yunikorn --as=" + user)).Should(Equal("yes\n"))
	}
	BeforeEach(func() {
		requireTool("kubectl")
		Expect(cluster.Sandbox.AdmitTenants(cluster.Context())).To(Succeed())
		awaitRight("ada", api.Queues)
	})

	It("queues shows the tree to an administrator and to a tenant, and follows it", func() {
		cluster.SetQueues(
			fixture.Queue("research", fixture.Queue("language").Guaranteed(gpu, "4"), fixture.Queue("vision").Guaranteed(gpu, "2")).Guaranteed(gpu, "6").Max(gpu, "10"),
			fixture.Queue("product").Guaranteed(gpu, "8", "memory", "64Gi"), fixture.Queue("interns").Max("vcore", "4"))
		pod := func(name, queue, gpus string) fixture.PodBuilder {
			return fixture.Pod(name).App(name).Queue(queue).CPU("1500m").Memory("8Gi").Request(gpu, gpus)
		}
		cluster.Create(fixture.Node("n1").CPU("32").Memory("128Gi").Resource(gpu, "16"),
			pod("large", "root.research.language", "8"), pod("serve", "root.product", "2"), pod("try", "root.interns", "1"))
		scheduler := cluster.StartScheduler()
		Eventually(cluster.Pods()).Should(harness.HavePods(3, harness.BeRunning()))
		cluster.Create(pod("larger", "root.research.language", "4"))
		playTranscript("queues.txt")

		watch, err := gexec.Start(kubectl("bridle", "queues", "product", "--watch", "--as=ada"), GinkgoWriter, GinkgoWriter)
		Expect(err).NotTo(HaveOccurred())
		Eventually(watch).Should(gbytes.Say(`root.product +nvidia.com/gpu +\[###_+\.+\] +2 `))
		cluster.Create(pod("more", "root.product", "3"))
		Eventually(watch).Should(gbytes.Say(`root.product +nvidia.com/gpu +\[######_+\.+\] +5 `))
		Eventually(watch.Signal(os.Interrupt)).Should(gexec.Exit(0))

		scheduler.Stop()
		Expect(ask("bridle queues --timeout=1s")()).To(And(HavePrefix("error: "), ContainSubstring("scheduler"), HaveSuffix("exit status 1\n")))
	})

	It("usage adds up the stored days, needs no scheduler, and shows users only to those who may see them", func() {
		for date, hours := range map[string]float64{"2025-12-31": 1000, "2026-01-01": 24, "2026-01-31": 0.5, "2026-02-01": 1000} {
			day, err := time.Parse(time.DateOnly, date)
			Expect(err).NotTo(HaveOccurred())
			for part, total := range []api.Total{
				{Queue: "root.research.language", User: "ada", Seconds: map[string]float64{gpu: 8, "cpu": 4, "memory": 16 << 30, "pods": 1}},
				{Queue: "root.research.vision", User: "=1+1", Seconds: map[string]float64{"deviceclass.resource.kubernetes.io/tpu.example.com": 2, "pods": 1}},
				{Queue: "root.product", User: "ada", Seconds: map[string]float64{"cpu": 0.25, "pods": 2}},
			} {
				for name := range total.Seconds {
					total.Seconds[name] *= hours * 3600
				}
				for _, kind := range []api.UsageKind{api.UserUsage, api.QueueUsage} {
					usage := api.NewUsage(kind, day, part)
					usage.CountedUntil.Time, usage.Totals = day.Add(24*time.Hour), []api.Total{total}
					cluster.Create(inInstallation(usage))
					total.User = ""
				}
			}
		}
		cluster.Create(&rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: cluster.SchedulerNamespace, Name: "finance"},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "finance"}}, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "bridle-usage-reader"},
		})
		awaitRight("finance", api.UserUsage.Plural())
		playTranscript("usage.txt")

		By("telling a queue that was removed from one that never was")
		gone := api.NewUsage(api.QueueUsage, time.Now().UTC().AddDate(0, 0, -7), 3)
		gone.CountedUntil.Time, gone.Totals = time.Now().AddDate(0, 0, -7), []api.Total{{Queue: "root.gone", Seconds: map[string]float64{"cpu": 3600}}}
		cluster.Create(inInstallation(gone))
		cluster.StartScheduler()
		Eventually(ask("bridle usage --queue=never")).Should(HavePrefix("error: there is no queue root.never"))
		Expect(ask("bridle usage --queue=gone")()).To(MatchRegexp(`root.gone +1.00 `))
		Expect(ask("bridle usage --queue=gone --since=1d")()).To(HavePrefix("No usage is stored"))
	})
})
