package shim

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/internal/logging"
	"github.com/bridle-scheduler/bridle/internal/metrics"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/pkg/dispatcher"
	"github.com/bridle-scheduler/bridle/pkg/shim/internal/audit"
	"github.com/bridle-scheduler/bridle/pkg/waiting"
)

// startLeader runs the real framework, cache and core on objects that never change.
// A process can do so only once.
func startLeader(t testing.TB, objects ...runtime.Object) *leader {
	g, ctx := NewWithT(t), t.Context()
	nowhere := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(nowhere.Close)
	r := &replica{
		opts: &options{}, loggers: logging.New(io.Discard), metrics: metrics.New(prometheus.NewRegistry()),
		client: fake.NewClientset(objects...), limiter: kube.NewLimiter(0, 0, nil), penalties: waiting.NewPenalties(clock.RealClock{}),
	}
	r.log, r.status = r.loggers.Named("shim"), &status{metrics: r.metrics}
	r.recorder = kube.NewRecorder(kube.RecorderOptions{Client: r.client, Limiter: r.limiter, Dropped: func() {}})
	var err error
	r.settings, err = loadSettings(ctx, r.client, "", r.loggers, r.metrics)
	g.Expect(err).NotTo(HaveOccurred())
	r.dynamic, r.metadata = dynamic.NewForConfigOrDie(&rest.Config{Host: nowhere.URL}), metadata.NewForConfigOrDie(&rest.Config{Host: nowhere.URL})
	r.kinds, err = kube.NewOptionalKinds(&rest.Config{Host: nowhere.URL})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(r.buildHost(ctx, &rest.Config{Host: nowhere.URL})).To(Succeed())
	g.Expect(r.host.Sync(ctx)).To(Succeed())

	l, err := r.newLeader(ctx)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(l.start(ctx)).To(Succeed())
	g.Eventually(l.status.handler.Load, 10*time.Minute).ShouldNot(BeNil())
	return l
}

func namedPod(name string, build fixture.PodBuilder) *v1.Pod {
	build.Name, build.Namespace, build.UID = name, "default", types.UID(name)
	return build.Pod
}

func boundPod(name, node string) *v1.Pod { return namedPod(name, fixture.Pod("").CPU("1").On(node)) }

// From outside the process, drift can be planted only in the informers.
func TestTheAuditMendsTheFrameworkTheCacheAndCore(t *testing.T) {
	g := NewWithT(t)
	uncached, gated := boundPod("uncached", "n1"), namedPod("gated", fixture.Pod("").Gate("wait"))
	l := startLeader(t, fixture.Namespace("default"), fixture.Node("n1").Node, fixture.Node("n2").Node, fixture.Node("n3").Node,
		boundPod("released", "n1"), boundPod("resident", "n2"), uncached, gated,
		namedPod("foreign", fixture.Pod("").Scheduler("other").CPU("1").On("n1")),
		namedPod("asked", fixture.Pod("").CPU("4").NodeSelector(v1.LabelHostname, "n1")))
	g.Eventually(l.differences, time.Minute).Should(BeEmpty())

	assumed := gated.DeepCopy()
	assumed.Spec.NodeName = "n1"
	g.Expect(l.host.Assume(assumed)).To(Succeed())
	g.Expect(dispatcher.Do(t.Context(), l.loop, func() {
		record := l.cycle.Cache()
		record.RemovePod(uncached)
		record.SetPod(boundPod("ghost", "n1"))
		record.RemoveNode("n3")
		l.cycle.Settle()
		// Core never hears of these changes, nor of their undoing.
		unheard := func(change func()) {
			change()
			record.Settle()
		}
		leaked := boundPod("leaked", "n1")
		record.SetPod(leaked)
		for _, uid := range []types.UID{"released", "foreign"} {
			record.RemovePod(l.host.Pod(uid))
		}
		record.RemoveNode("n2")
		l.cycle.Settle()
		unheard(func() { record.RemovePod(leaked) })
		unheard(func() { record.SetPod(l.host.Pod("released")) })
		unheard(func() { record.SetPod(l.host.Pod("foreign")) })
		unheard(func() { l.cycle.SetNode(l.host.Node("n2")) })
	})).To(Succeed())

	var suspects audit.Suspects
	now := time.Now()
	g.Eventually(func() ([]audit.Difference, error) {
		now = now.Add(time.Minute)
		l.auditAccounts(&suspects, now)
		return l.differences()
	}, time.Minute).Should(BeEmpty())
	for kind, least := range map[audit.Kind]int{audit.Framework: 1, audit.Cache: 3, audit.Core: 4} {
		var counted dto.Metric
		g.Expect(l.metrics.Drift.WithLabelValues(string(kind)).Write(&counted)).To(Succeed())
		g.Expect(counted.GetCounter().GetValue()).To(BeNumerically(">=", least), "drift of kind %s", kind)
	}
}

// It reports CPU time too, which unlike the clock's holds on a busy machine.
func BenchmarkAuditOf50000Pods(b *testing.B) {
	const nodes, pods = 2000, 50_000
	objects := []runtime.Object{fixture.Namespace("default")}
	for i := range nodes {
		objects = append(objects, fixture.Node(fmt.Sprint("n", i)).CPU("64").Node)
	}
	for i := range pods {
		objects = append(objects, namedPod(fmt.Sprint("p", i), fixture.Pod("").App(fmt.Sprint("app", i%500)).CPU("1").On(fmt.Sprint("n", i%nodes))))
	}
	l := startLeader(b, objects...)
	cpu := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	start := cpu()
	for b.Loop() {
		if found, err := l.differences(); len(found) > 0 || err != nil {
			b.Fatal(len(found), err)
		}
	}
	b.ReportMetric(float64((cpu()-start).Milliseconds())/float64(b.N), "cpu-ms/op")
}
