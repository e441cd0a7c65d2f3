package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("Backfill", Label("waiting"), func() {
	limitedTo := func(seconds int64) func(*v1.Pod) {
		return func(pod *v1.Pod) { pod.Spec.ActiveDeadlineSeconds = &seconds }
	}
	borrow := HaveField("Status.Conditions", ContainElement(And(
		HaveField("Type", BeEquivalentTo("bridle/Backfilled")), HaveField("Status", v1.ConditionTrue))))

	It("lends held room by the time limits of pods and Jobs, and takes it back after a restart", func() {
		running := fixture.Pod("running").CPU("2").On("n1").With(limitedTo(3600))
		cluster.Create(fixture.Node("n1").CPU("4"), running, fixture.Pod("large").CPU("4"))
		scheduler := cluster.StartScheduler()
		Eventually(cluster.Pod("large")).Should(harness.BeWaiting("Unschedulable", "Time limits free its room by"))

		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "short"}, Spec: batchv1.JobSpec{
			ActiveDeadlineSeconds: new(int64(1800)), BackoffLimit: new(int32(0)), Template: fixture.Pod("").Label("in", "job").CPU("1").Template(),
		}}
		cluster.Create(fixture.Pod("long").CPU("1").With(limitedTo(7200)), job)
		Eventually(cluster.Pods("in=job")).Should(harness.HavePods(1, harness.BeRunning(), borrow))
		Eventually(cluster.Pod("long")).Should(harness.BeWaiting("Unschedulable", "were held for pod", "It may borrow what is held if its time limit"))

		By("putting the Job's deadline off, and the end of its loan into the past, while no scheduler runs")
		scheduler.Kill()
		borrower := harness.Now(cluster.Pods("in=job"))[0]
		cluster.Patch(job, `{"spec": {"activeDeadlineSeconds": 86400}}`)
		harness.Update(cluster, borrower, func(pod *v1.Pod) {
			for i, condition := range pod.Status.Conditions {
				if condition.Type == "bridle/Backfilled" {
					pod.Status.Conditions[i].Message = "The pod uses held room, and must be gone by 2020-01-01T00:00:00Z"
				}
			}
		}, "status")
		cluster.StartScheduler()
		Eventually(cluster.Events(borrower)).Should(harness.HaveEvent("Preempted", "has outstayed its time limit"))

		By("shortening the limit of the last pod in the way, which its kubelet enforces")
		cluster.Patch(running, `{"spec": {"activeDeadlineSeconds": 1}}`)
		Eventually(cluster.Pod("running")).Should(HaveField("Status.Reason", "DeadlineExceeded"))
		Eventually(cluster.Pod("large")).Should(harness.BeRunning())
	})
})
