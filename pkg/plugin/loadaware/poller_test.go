package loadaware

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
)

// metricsServer answers in memory, so that the tests can run on a fake clock.
type metricsServer struct {
	answer atomic.Pointer[http.HandlerFunc]
	asked  atomic.Int32
}

func (s *metricsServer) RoundTrip(request *http.Request) (*http.Response, error) {
	s.asked.Add(1)
	recorder := httptest.NewRecorder()
	recorder.Header().Set("Content-Type", "application/json")
	if request.URL.Path == "/apis/metrics.k8s.io/v1beta1/nodes" {
		(*s.answer.Load())(recorder, request)
	} else {
		recorder.WriteHeader(http.StatusNotFound)
	}
	return recorder.Result(), request.Context().Err()
}

func (s *metricsServer) serve(handler http.HandlerFunc) { s.answer.Store(&handler) }

// using reports the CPU use of n0, n1..., and 2 GB of memory for each.
func using(cpus ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		items := make([]string, len(cpus))
		for i, amount := range cpus {
			items[i] = fmt.Sprintf(`{"metadata":{"name":"n%d"},"timestamp":%q,"window":"20s","usage":{"cpu":%q,"memory":"2G"}}`,
				i, time.Now().Format(time.RFC3339), amount)
		}
		_, _ = fmt.Fprintf(w, `{"kind":"NodeMetricsList","apiVersion":"metrics.k8s.io/v1beta1","items":[%s]}`, strings.Join(items, ","))
	}
}

// metric reads the gauge, or the counter of an outcome.
func (c *cluster) metric(outcome string) float64 {
	families, err := c.metrics.Gather()
	c.Expect(err).NotTo(HaveOccurred())
	for _, family := range families {
		for _, m := range family.GetMetric() {
			if labels := m.GetLabel(); len(labels) == 0 && outcome == "unmeasured" || len(labels) == 1 && labels[0].GetValue() == outcome {
				return m.GetGauge().GetValue() + m.GetCounter().GetValue()
			}
		}
	}
	return -1
}

// polling runs a test on two nodes that are at 10% and 90%.
func polling(t *testing.T, s Settings, test func(*cluster, *metricsServer)) {
	metrics.Register()
	synctest.Test(t, func(t *testing.T) {
		server := &metricsServer{}
		server.serve(using("1", "9000000000n"))
		c := newCluster(t, s, 2, &rest.Config{Host: "http://127.0.0.1", Transport: server})
		synctest.Wait()
		test(c, server)
	})
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestPollsFromStartUpAndFollowsTheSettings(t *testing.T) {
	polling(t, packing(), func(c *cluster, server *metricsServer) {
		cpu, memory := c.load("n1")
		c.Expect([]float64{cpu, memory}).To(Equal([]float64{90, 20}))
		pass(time.Minute)
		c.Expect(c.metric(outcomeSuccess)).To(Equal(5.0))

		c.settings.Store(&Settings{Source: SourceNone})
		pass(time.Hour)
		c.Expect(server.asked.Load()).To(BeEquivalentTo(5))

		c.settings.Store(new(packing()))
		pass(settingsInterval)
		c.Expect(server.asked.Load()).To(BeEquivalentTo(6))
	})
}

func TestABadReplyShowsInAMetricAndEndsInRequests(t *testing.T) {
	for name, test := range map[string]struct {
		handler    http.HandlerFunc
		outcome    string
		unmeasured float64
	}{
		"down":           {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }, outcomeError, 2},
		"not JSON":       {func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") }, outcomeError, 2},
		"not a quantity": {using("1", "lots"), outcomeError, 2},
		"slow":           {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, outcomeTimeout, 2},
		"a node missing": {using("1"), outcomePartial, 1},
		"negative":       {using("1", "-1"), outcomePartial, 1},
	} {
		t.Run(name, func(t *testing.T) {
			polling(t, packing(), func(c *cluster, server *metricsServer) {
				server.serve(test.handler)
				pass(20 * time.Second)
				before := time.Now()
				c.Expect(c.order(makePod("p", "", "1"))).To(Equal("n0 > n1"))
				c.Expect(time.Since(before)).To(BeZero(), "scheduling waited")
				pass(6 * time.Second)
				c.Expect(c.metric(test.outcome)).To(Equal(1.0))
				c.Expect(c.metric("unmeasured")).To(BeZero())

				pass(maxAge)
				c.Expect(c.cpuLoad("n1")).To(BeZero())
				c.Expect(c.metric("unmeasured")).To(Equal(test.unmeasured))
			})
		})
	}
}

func TestAnEndlessReplyIsCutOff(t *testing.T) {
	server := &metricsServer{}
	server.serve(func(w http.ResponseWriter, r *http.Request) {
		using("1")(w, r)
		_, _ = w.Write(bytes.Repeat([]byte{' '}, maxReply))
	})
	NewWithT(t).Expect(fetchMetricsServer(t.Context(), &rest.Config{Host: "http://127.0.0.1", Transport: server})).
		Error().To(MatchError(ContainSubstring("too large")))
}

func TestPodsAboveACeilingAreWoken(t *testing.T) {
	s := packing()
	s.CPUCeiling = 15
	for name, relief := range map[string]func(*cluster, *metricsServer){
		"by a measurement":  func(_ *cluster, server *metricsServer) { server.serve(using("0", "0")) },
		"when it is lifted": func(c *cluster, _ *metricsServer) { c.settings.Store(new(packing())) },
		"with no source":    func(c *cluster, _ *metricsServer) { c.settings.Store(&Settings{}) },
	} {
		t.Run(name, func(t *testing.T) {
			polling(t, s, func(c *cluster, server *metricsServer) {
				pod := makePod("p", "", "1")
				c.Expect(c.scores(pod)).To(BeEmpty())
				relief(c, server)
				pass(s.PollInterval)
				c.Expect(c.activated).To(Receive(HaveKeyWithValue("p", pod)))
				c.Expect(c.scores(pod)).To(HaveLen(2))

				pass(time.Minute)
				c.Expect(c.plugin.rejected.take()).To(BeEmpty())
			})
		})
	}
}
