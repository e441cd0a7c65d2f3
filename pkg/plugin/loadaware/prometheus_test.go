package loadaware

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/bridle-scheduler/bridle/internal/config"
)

// nodeExporter is the exporter of n0, which uses 2 cores and 3 GB, and of n1,
// which uses 5 cores, has no memory series and is known by its address.
func nodeExporter(start time.Time) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		now := time.Now()
		series := func(name, labels string, value float64) {
			_, _ = fmt.Fprintf(w, "%s{%s} %f %d\n", name, labels, value, now.UnixMilli())
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		elapsed := float64(now.UnixMilli()-start.UnixMilli()) / 1000
		series("node_cpu_seconds_total", `node="n0",mode="user"`, 1.5*elapsed)
		series("node_cpu_seconds_total", `node="n0",mode="system"`, 0.5*elapsed)
		series("node_cpu_seconds_total", `node="n0",mode="idle"`, 8*elapsed)
		series("node_cpu_seconds_total", `instance="192.0.2.1:9100",mode="user"`, 5*elapsed)
		series("node_memory_MemTotal_bytes", `node="n0"`, 10e9)
		series("node_memory_MemAvailable_bytes", `node="n0"`, 7e9)
	}
}

// startPrometheus returns the URL of a Prometheus that scrapes target.
func startPrometheus(t *testing.T, target string) string {
	program, err := exec.LookPath("prometheus")
	if err != nil {
		t.Skip("there is no prometheus on PATH; install it to test the Prometheus source")
	}
	g, dir := NewWithT(t), t.TempDir()
	file := filepath.Join(dir, "prometheus.yml")
	g.Expect(os.WriteFile(file, fmt.Appendf(nil, `
global: {scrape_interval: 200ms}
scrape_configs:
- {job_name: node, honor_labels: true, static_configs: [{targets: [%q]}]}
`, target), 0o600)).To(Succeed())

	log := gbytes.NewBuffer()
	cmd := exec.CommandContext(t.Context(), program, "--config.file", file, "--storage.tsdb.path", dir, "--web.listen-address", "127.0.0.1:0")
	cmd.Stderr = log
	g.Expect(cmd.Start()).To(Succeed())
	t.Cleanup(func() { _ = cmd.Wait() }) // The test's context has killed it.

	listening := regexp.MustCompile(`Listening on.*address=(127\.0\.0\.1:\d+)\s`)
	g.Eventually(log, time.Minute).Should(gbytes.Say(listening.String()))
	return "http://" + string(listening.FindSubmatch(log.Contents())[1])
}

func TestWithARealPrometheus(t *testing.T) {
	exporter := httptest.NewServer(nodeExporter(time.Now().Add(-time.Hour)))
	defer exporter.Close()
	loaded, _, err := config.Load(nil, &v1.ConfigMap{Data: map[string]string{
		"load.source":            "prometheus",
		"load.prometheus.url":    startPrometheus(t, exporter.Listener.Addr().String()),
		"load.prometheus.window": "3s",
		"load.pollInterval":      "1s",
		"load.memoryCeiling":     "90",
	}})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	s := loaded.Load
	c := newCluster(t, s, 3, &rest.Config{})

	c.Eventually(func() []float64 {
		cpu, memory := c.load("n0")
		return []float64{cpu, memory, c.cpuLoad("n1")}
	}, time.Minute).Should(Equal([]float64{20, 30, 50}))
	c.Expect(c.order(makePod("p", "1", "1"))).To(Equal("n0 > n2 > n1"))
	c.Expect(c.metric("unmeasured")).To(Equal(1.0))
	c.Expect(c.metric(outcomePartial)).To(BeNumerically(">", 0))

	for text, want := range map[string]string{"sum(": "parse error", "1": "not an instant vector", "up[1m]": "not an instant vector"} {
		broken := s
		broken.PrometheusCPUQuery = text
		c.Expect(fetchPrometheus(c.ctx, &broken)).Error().To(MatchError(ContainSubstring(want)))
	}
	s.PrometheusCPUQuery = "node_cpu_seconds_total * 0 / 0"
	c.Expect(fetchPrometheus(c.ctx, &s)).To(BeEmpty(), "NaN is no measurement")
}
