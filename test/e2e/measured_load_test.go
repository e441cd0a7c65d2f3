package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metricsapi "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("Placement by measured load", Label("preferences"), func() {
	It("goes by requests once measurements have stopped, and lets no burst pile up on frozen ones", func() {
		// Of 50 CPUs the target is 20, and each pod is predicted at one.
		inUse, atTarget := map[string]string{"cool": "5"}, map[string]int{"cool": 15}
		for i := range 9 {
			inUse[fmt.Sprint("warm-", i)], atTarget[fmt.Sprint("warm-", i)] = "10", 10
		}
		for node := range inUse {
			cluster.Create(fixture.Node(node).CPU("50"))
		}
		nodeMetrics := faults.Match{}.Where(func(r faults.Request) bool { return r.Group == metricsapi.GroupName })
		serve := func(measured func() time.Time) *faults.Rule {
			return cluster.Faults().Inject(nodeMetrics, faults.Answer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				defer GinkgoRecover()
				list := metricsapi.NodeMetricsList{TypeMeta: metav1.TypeMeta{APIVersion: metricsapi.SchemeGroupVersion.String(), Kind: "NodeMetricsList"}}
				for node, cpus := range inUse {
					list.Items = append(list.Items, metricsapi.NodeMetrics{
						ObjectMeta: metav1.ObjectMeta{Name: node}, Timestamp: metav1.NewTime(measured()),
						Window: metav1.Duration{Duration: 15 * time.Second}, Usage: fixture.Resources("cpu", cpus, "memory", "1Gi"),
					})
				}
				w.Header().Set("Content-Type", "application/json")
				Expect(json.NewEncoder(w).Encode(list)).To(Succeed())
			})))
		}
		// A measurement lasts three minutes, and these are all but that old when they come.
		source := serve(func() time.Time { return time.Now().Add(3*time.Second - 3*time.Minute) })
		cluster.Configure("load.source", "metrics-server", "load.pollInterval", "1s")
		scheduler := cluster.StartScheduler()
		unmeasured := scheduler.Metric("bridle_load_nodes_unmeasured")
		Eventually(scheduler.Metric("bridle_load_polls_total", "outcome=success")).ShouldNot(BeZero())

		By("stopping the source")
		source.Release()
		Eventually(scheduler.Metric("bridle_load_polls_total", "outcome=error")).ShouldNot(BeZero())
		Eventually(unmeasured).Should(BeEquivalentTo(len(inUse)))
		// By its requests this is the fullest node within the target. By load, or core's order, it would come last.
		requester, pod := fixture.Pod("requester").CPU("15").On("warm-3"), fixture.Pod("p").CPU("1")
		cluster.Create(requester, pod)
		Eventually(cluster.Pod("p")).Should(harness.BeRunning("warm-3"))
		cluster.Delete(requester, pod)

		By("freezing the measurements, and delaying every bind")
		frozen := time.Now()
		serve(func() time.Time { return frozen })
		Eventually(unmeasured).Should(BeZero())
		cluster.Faults().Inject(faults.Binds(), faults.Delay(time.Second))
		burst := func(name string, count int) map[string]int {
			cluster.CreateAtOnce(fixture.Pod(name).CPU("10m").Limit(v1.ResourceCPU, "1").Copies(count)...)
			Eventually(cluster.PodsPerNode()).WithPolling(250 * time.Millisecond).ShouldNot(HaveKey(""))
			return harness.Now(cluster.PodsPerNode())
		}
		placed := burst("first", 100)
		for node, most := range atTarget {
			Expect(placed[node]).To(BeNumerically("<=", most), node)
		}

		By("filling the last room below the target, and then the least loaded nodes")
		placed = burst("second", 15)
		for node, most := range atTarget {
			Expect(placed[node]).To(Equal(most+1), node)
		}
	})

	It("starts without the right to read metrics-server, and says so", func() {
		cluster.Configure("load.source", "metrics-server")
		// The first poll is refused while the start-up still waits for its nodes.
		nodes := cluster.Faults().Inject(faults.Match{}.Where(func(r faults.Request) bool { return r.Group == "" && r.Resource == "nodes" }), faults.Hold())
		scheduler := cluster.LaunchScheduler(harness.WithAccount(cluster.ApacheAccount()))
		Eventually(scheduler.LogLines("Cannot read load.source", "forbidden")).ShouldNot(BeEmpty())
		nodes.Release()
		cluster.Create(fixture.Node("n1"), fixture.Pod("p"))
		Eventually(cluster.Pod("p")).Should(harness.BeRunning())
	})
})
