// Package metrics defines the scheduler's own metrics. No label may grow with
// the number of pods or nodes.
package metrics

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
	"k8s.io/component-base/metrics/legacyregistry"
)

// Values of the label "outcome".
const (
	success = "success"
	failure = "failure"
)

// Metrics are registered where core's are, so that /ws/v1/metrics has them too.
type Metrics struct {
	StepDuration  *prometheus.HistogramVec
	Rollbacks     *prometheus.CounterVec
	PodsBound     prometheus.Counter
	PodsWaiting   *prometheus.GaugeVec
	Holds         prometheus.Gauge
	Victims       *prometheus.CounterVec
	QueueWait     *prometheus.HistogramVec
	NodePenalties prometheus.Counter
	Drift         *prometheus.CounterVec
	EventsDropped prometheus.Counter
	Leader        prometheus.Gauge
	ConfigReloads *prometheus.CounterVec
	ConfigValid   prometheus.Gauge

	registerer prometheus.Registerer
}

// New registers the metrics.
func New(registerer prometheus.Registerer) *Metrics {
	registerer = prometheus.WrapRegistererWithPrefix("bridle_", registerer)
	f := promauto.With(registerer)
	m := &Metrics{
		registerer: registerer,
		StepDuration: f.NewHistogramVec(prometheus.HistogramOpts{
			Name: "step_duration_seconds", Help: "Time that a step between an allocation and its bind took.",
			Buckets: prometheus.ExponentialBuckets(0.0001, 4, 12),
		}, []string{"step", "outcome"}),
		Rollbacks: f.NewCounterVec(prometheus.CounterOpts{
			Name: "rollbacks_total", Help: "Attempts that were undone, by the step and the plugin that failed.",
		}, []string{"step", "plugin"}),
		PodsBound:   f.NewCounter(prometheus.CounterOpts{Name: "pods_bound_total", Help: "Pods that this replica has bound."}),
		PodsWaiting: f.NewGaugeVec(prometheus.GaugeOpts{Name: "pods_waiting", Help: "Pods without a node, by what holds them."}, []string{"reason"}),
		Holds:       f.NewGauge(prometheus.GaugeOpts{Name: "holds", Help: "Pods and gangs for which room is held."}),
		Victims: f.NewCounterVec(prometheus.CounterOpts{
			Name: "preemption_victims_total", Help: "Pods that were preempted, by the rule and by the queues that won and lost.",
		}, []string{"rule", "winner", "loser"}),
		QueueWait: f.NewHistogramVec(prometheus.HistogramOpts{
			Name: "queue_wait_seconds", Help: "Time from the creation of a pod to its bind.",
			Buckets: []float64{2, 10, 60, 300, 900, 3600, 4 * 3600, 12 * 3600, 48 * 3600},
		}, []string{"queue"}),
		NodePenalties: f.NewCounter(prometheus.CounterOpts{
			Name: "node_penalties_total", Help: "Times that a node was avoided because pods failed on it.",
		}),
		Drift: f.NewCounterVec(prometheus.CounterOpts{
			Name: "drift_total", Help: "Differences between the API server, the cache and core that the audit has mended.",
		}, []string{"kind"}),
		EventsDropped: f.NewCounter(prometheus.CounterOpts{Name: "events_dropped_total", Help: "Kubernetes events that were given up."}),
		Leader:        f.NewGauge(prometheus.GaugeOpts{Name: "leader", Help: "1 while this replica schedules."}),
		ConfigReloads: f.NewCounterVec(prometheus.CounterOpts{Name: "config_reloads_total", Help: "Changes to the ConfigMaps."}, []string{"outcome"}),
		ConfigValid:   f.NewGauge(prometheus.GaugeOpts{Name: "config_valid", Help: "0 while the ConfigMaps are refused, and an older configuration is in force."}),
	}
	// A counter that appears with its first increment shows no increase.
	m.Rollbacks.WithLabelValues("Bind", "DefaultBinder")
	m.StepDuration.WithLabelValues("Bind", success)
	m.Victims.WithLabelValues("guarantee", "", "")
	m.ConfigReloads.WithLabelValues(success)
	m.ConfigReloads.WithLabelValues(failure)
	m.ConfigValid.Set(1)
	return m
}

// Outcome returns the label for a success or a failure.
func Outcome(ok bool) string {
	if ok {
		return success
	}
	return failure
}

// ObserveStep records one step of an attempt.
func (m *Metrics) ObserveStep(step string, took time.Duration, ok bool) {
	m.StepDuration.WithLabelValues(step, Outcome(ok)).Observe(took.Seconds())
}

// Watch registers a gauge whose value is read at each scrape.
func (m *Metrics) Watch(name, help string, value func() float64) {
	promauto.With(m.registerer).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value)
}

// Register adds the metrics of a collector, with Bridle's prefix.
func (m *Metrics) Register(collector prometheus.Collector) { m.registerer.MustRegister(collector) }

// ForgetQueue drops the series of a queue that has been removed.
func (m *Metrics) ForgetQueue(path string) {
	m.QueueWait.DeleteLabelValues(path)
	m.Victims.DeletePartialMatch(prometheus.Labels{"winner": path})
	m.Victims.DeletePartialMatch(prometheus.Labels{"loser": path})
}

// Handler serves Bridle's and core's metrics, and those of the framework's plugins.
func Handler() http.Handler {
	framework := prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		families, err := legacyregistry.DefaultGatherer.Gather()
		return slices.DeleteFunc(families, func(f *dto.MetricFamily) bool { return !strings.HasPrefix(f.GetName(), "scheduler_") }), err
	})
	return promhttp.HandlerFor(prometheus.Gatherers{prometheus.DefaultGatherer, framework}, promhttp.HandlerOpts{})
}
