package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("Churn, with an application for each pod and every event refused,", Label("reliability"), func() {
	const batch = 250
	type footprint struct{ Pods, HeapMiB, Goroutines, Series, QueueSeries int }

	// churn binds and deletes pods until the scheduler has bound so many, and measures it at rest.
	churn := func(scheduler *harness.Scheduler, total int) footprint {
		GinkgoHelper()
		pods := cluster.Client.CoreV1().Pods(cluster.Namespace)
		bound := scheduler.Metric("bridle_pods_bound_total")
		for done := int(harness.Now(bound)); done < total; done += batch {
			names := fixture.Many(fmt.Sprint("p", done), batch, func(name string) fixture.PodBuilder { return fixture.Pod(name).App(name).CPU("10m") })
			cluster.CreateAtOnce(names...)
			Eventually(bound).WithPolling(200 * time.Millisecond).Should(BeEquivalentTo(done + batch))
			var group errgroup.Group
			group.SetLimit(16)
			for _, pod := range names {
				group.Go(func() error { return pods.Delete(cluster.Context(), pod.GetName(), *metav1.NewDeleteOptions(0)) })
			}
			Expect(group.Wait()).To(Succeed())
		}
		Eventually(scheduler.Usage("root", "pods")).Should(BeZero())
		Expect(sandbox.Fetch(cluster.Context(), scheduler.RESTURL+"/debug/pprof/heap?gc=1")).Error().NotTo(HaveOccurred())
		found := footprint{
			Pods:       total,
			HeapMiB:    int(harness.Now(scheduler.Metric("go_memstats_heap_alloc_bytes"))) >> 20,
			Goroutines: int(harness.Now(scheduler.Metric("go_goroutines"))),
		}
		for _, family := range harness.Now(scheduler.Metrics()) {
			// A queue's series follow a snapshot that is some seconds old, and go with the queue, so their number is only bounded.
			if strings.HasPrefix(family.GetName(), "bridle_queue_") {
				found.QueueSeries += len(family.GetMetric())
			} else {
				found.Series += len(family.GetMetric())
			}
		}
		AddReportEntry("footprint", fmt.Sprintf("%+v", found), ReportEntryVisibilityFailureOrVerbose)
		return found
	}

	DescribeTable("lets binds go on, and the heap, goroutines and series level off", func(warm, total int) {
		cluster.UseOwnSandbox(sandbox.Options{NoControllers: true, NoSimulators: true})
		// Core's ring of events is bounded, but would take 20,000 pods to fill.
		cluster.Configure("event.ringBufferCapacity", "1000", "service.auditInterval", "5s")
		cluster.Create(fixture.Many("n", 5, fixture.Node)...)
		cluster.Faults().Inject(faults.Requests("", "events"), faults.Refuse(http.StatusTooManyRequests))
		scheduler := cluster.StartScheduler()

		first := churn(scheduler, warm)
		Eventually(scheduler.Metric("bridle_events_dropped_total")).ShouldNot(BeZero())
		last := churn(scheduler, total)
		Expect(last.Series).To(Equal(first.Series))
		Expect(last.QueueSeries).To(BeNumerically("<", batch/2))
		Expect(last.Goroutines).To(BeNumerically("<=", first.Goroutines+20))
		Expect(last.HeapMiB).To(BeNumerically("<=", first.HeapMiB+4))
	},
		Entry("over 2,500 pods", Label("slow"), 1500, 2500),
		Entry("over 50,000 pods", Label("long"), 10_000, 50_000),
	)
})
