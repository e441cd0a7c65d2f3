package e2e_test

import (
	"encoding/json"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("What dashboards and scripts read", Label("configuration"), func() {
	const partition = "/ws/v1/partition/default"
	var scheduler *harness.Scheduler
	var pod fixture.PodBuilder
	BeforeEach(func() {
		pod = fixture.Pod("driver").App("etl").Queue("root.a").User("ann").Label("team", "data").CPU("1").Priority("high")
		cluster.Configure("service.clusterId", "east", "health.checkInterval", "200ms")
		cluster.SetQueues(fixture.Queue("a"))
		cluster.Create(fixture.PriorityClass("high", 7), fixture.Node("n1").Label(v1.LabelInstanceTypeStable, "large"), pod)
		scheduler = cluster.StartScheduler()
		Eventually(cluster.Pod("driver")).Should(harness.BeRunning())
	})

	It("includes every route of the web UI", func() {
		for path, text := range map[string]string{
			"/ws/v1/clusters":                                 `"buildVersion"`,
			"/ws/v1/partitions":                               `"clusterId":"east"`,
			"/ws/v1/config":                                   "name: a",
			"/ws/v1/metrics":                                  `yunikorn_scheduler_container_allocation_attempt_total{state="allocated"} 1`,
			"/ws/v1/scheduler/healthcheck":                    `"Healthy":true`,
			"/ws/v1/scheduler/node-utilizations":              `"nodeNames":["n1"]`,
			"/ws/v1/events/batch":                             `"objectID":"etl"`,
			"/ws/v1/history/apps":                             "",
			"/ws/v1/history/containers":                       "",
			partition + "/queues":                             `"queuename":"root.a"`,
			partition + "/nodes":                              `"si/instance-type":"large"`,
			partition + "/placementrules":                     `"name":"provided"`,
			partition + "/queue/root.a/applications":          `"applicationState":"Running"`,
			partition + "/queue/root.a/application/etl":       `"user":"ann"`,
			partition + "/applications/active?status=running": `"applicationID":"etl"`,
			partition + "/usage/users":                        `"userName":"ann"`,
			"/debug/stack":                                    "goroutine",
			"/debug/pprof/":                                   "heap",
		} {
			Eventually(sandbox.Fetch).WithArguments(cluster.Context(), scheduler.RESTURL+path).Should(ContainSubstring(text), path)
		}
		Expect(scheduler.Node("n1")()).To(And(HaveField("HostName", "n1"), HaveField("Allocations", ConsistOf(And(
			HaveField("Priority", "7"), HaveField("Originator", true), HaveField("AllocationTags", And(
				HaveKeyWithValue("kubernetes.io/meta/podName", "driver"), HaveKeyWithValue("kubernetes.io/meta/namespace", cluster.Namespace),
				HaveKeyWithValue("kubernetes.io/label/team", "data"), HaveKey("creationTime"))))))))

		By("validating a queue file, as Apache's admission controller does")
		for file, allowed := range map[string]bool{fixture.Queues().String(): true, "partitions: 1": false} {
			reply, err := http.Post(scheduler.RESTURL+"/ws/v1/validate-conf", "text/plain", strings.NewReader(file))
			Expect(err).NotTo(HaveOccurred())
			Expect(reply).To(HaveHTTPBody(ContainSubstring(`"allowed":%t`, allowed)))
		}

		By("streaming events as they happen")
		stream, err := (&http.Client{Timeout: harness.Patience}).Get(scheduler.RESTURL + "/ws/v1/events/stream")
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(stream.Body.Close)
		cluster.Create(fixture.Pod("streamed").App("streamed"))
		Eventually(gbytes.BufferReader(stream.Body)).Should(gbytes.Say(`"objectID":"streamed"`))

		By("adding the shim's part to the state dump")
		type dump struct {
			RMDiagnostics struct{ Cache map[string]json.RawMessage }
		}
		Expect(harness.REST[dump](scheduler, "/debug/fullstatedump")()).To(HaveField("RMDiagnostics.Cache", And(
			HaveKey("statistics"), HaveKey("schedulingState"), HaveKeyWithValue("nodes", ContainSubstring(`"n1"`)),
			HaveKeyWithValue("pods", ContainSubstring(`"driver"`)), HaveKeyWithValue("priorityClasses", ContainSubstring(`"high"`)))))
	})

	It("includes YuniKorn's events on pods and nodes", func() {
		waiting, node := fixture.Pod("waiting").App("etl").NodeSelector("disk", "ssd"), fixture.Node("n2")
		cluster.Create(node, waiting)
		nodeEvents := cluster.Events(node)
		Eventually(nodeEvents).Should(harness.HaveEvent("NodeAccepted"))
		Eventually(cluster.Events(waiting)).Should(And(
			harness.HaveEvent("PodUnschedulable", "node affinity/selector"), harness.HaveWarning("FailedScheduling", "node affinity/selector")))
		cluster.Delete(node)
		cluster.Finish(pod)

		Eventually(nodeEvents).Should(harness.HaveEvent("NodeDeleted"))
		event := func(reason string) OmegaMatcher {
			return And(HaveField("Reason", reason), HaveField("Action", reason),
				HaveField("Type", v1.EventTypeNormal), HaveField("ReportingController", "yunikorn"))
		}
		Eventually(cluster.Events(pod)).Should(
			ConsistOf(event("Scheduling"), event("Scheduled"), event("PodBindSuccessful"), event("TaskCompleted")))

		By("relaying core's own")
		cluster.SetQueues(fixture.Queue("a").Max("vcore", "1"))
		Eventually(scheduler.Queue("root.a")).Should(HaveField("MaxResource", Not(BeEmpty())))
		large := fixture.Pod("large").App("etl").CPU("2")
		cluster.Create(large)
		Eventually(cluster.Events(large)).Should(harness.HaveEvent("Informational", "does not fit in queue"))
		Eventually(func() (*v1.EventList, error) {
			return cluster.Client.CoreV1().Events("").List(cluster.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=n2"})
		}).Should(HaveField("Items", ContainElement(event("Informational"))))
	})
})
