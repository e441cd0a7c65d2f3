package admission

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/bridle-scheduler/bridle/pkg/admission/internal/review"
)

type metrics struct {
	handler http.Handler
	reviews *prometheus.CounterVec
}

func newMetrics(expiry func() time.Time) *metrics {
	m := &metrics{reviews: prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "bridle_admission_reviews_total",
		Help: "Requests to the webhooks, by path and outcome.",
	}, []string{"path", "outcome"})}
	// A series that starts at zero shows its first increase.
	for _, path := range []string{review.MutatePath, review.ValidatePath} {
		for _, outcome := range []review.Outcome{review.Admitted, review.Patched, review.Denied, review.Failed} {
			m.reviews.WithLabelValues(path, string(outcome))
		}
	}

	registry := prometheus.NewRegistry()
	registry.MustRegister(
		m.reviews,
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "bridle_admission_certificate_expiry_timestamp_seconds",
			Help: "When the first of the server certificate and the two authorities ends. Renewal is due 30 days earlier.",
		}, func() float64 { return float64(expiry().Unix()) }),
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	m.handler = promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return m
}

func (m *metrics) count(path string, outcome review.Outcome) {
	m.reviews.WithLabelValues(path, string(outcome)).Inc()
}
