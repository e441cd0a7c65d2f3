package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("A change to the queues", Label("admission"), func() {
	It("gets warnings of what it does to running work, and is admitted while the scheduler is down", func() {
		team := func(guaranteed string) fixture.QueueBuilder {
			return fixture.Queue("a").Guaranteed("vcore", guaranteed)
		}
		cluster.Create(fixture.Node("n1").CPU("4"))
		cluster.SetQueues(team("3"), fixture.Queue("b").Guaranteed("vcore", "1"))
		scheduler := cluster.StartScheduler()
		prepareAdmission().withAuthorities().start()
		cluster.Create(fixture.Pod("confidential").App("confidential").Queue("root.a").CPU("3"))

		operator := newTenant(cluster.SchedulerNamespace, "operator")
		configMaps := operator.CoreV1().ConfigMaps(cluster.SchedulerNamespace)
		try := func(queues ...fixture.QueueBuilder) ([]string, error) {
			operator.warnings = nil
			changed := cluster.ConfigMap(harness.ConfigsMap, "queues.yaml", fixture.Queues(queues...).String())
			_, err := configMaps.Update(cluster.Context(), changed, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
			return operator.warnings, err
		}
		Eventually(try).WithArguments(team("1").Max("vcore", "2"), fixture.Queue("b").Guaranteed("vcore", "4")).Should(HaveExactElements(
			"queue root.a would be above its maximum, and its new pods would wait: it uses cpu=3, and may use cpu=2",
			"the guarantees would be above the cluster's size, so not all could be met: they add up to cpu=5, and the nodes offer cpu=4",
			"pods of queue root.a would become preemptible: cpu=2 would be open to other queues' guarantees, up from cpu=0"))
		Expect(try(team("3"), fixture.Queue("c"))).To(BeEmpty())

		scheduler.Stop()
		Expect(configMaps.Delete(cluster.Context(), harness.ConfigsMap, metav1.DeleteOptions{})).To(Succeed())
		Expect(operator.warnings).To(HaveExactElements(
			"queue root.a would be removed while it is in use, and take no new application: it has 1 running and 0 waiting job(s), and uses cpu=3 pods=1"))
	})
})
