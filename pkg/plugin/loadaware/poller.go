package loadaware

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/labels"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
)

const (
	// settingsInterval is how soon changed settings are noticed.
	settingsInterval = time.Second
	pollTimeout      = 10 * time.Second
)

// The outcomes of a poll.
const (
	outcomeSuccess = "success"
	outcomePartial = "partial"
	outcomeTimeout = "timeout"
	outcomeError   = "error"
)

type pollMetrics struct {
	polls      *prometheus.CounterVec
	unmeasured prometheus.Gauge
}

func newPollMetrics(registerer prometheus.Registerer) (*pollMetrics, error) {
	m := &pollMetrics{
		polls: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "bridle_load_polls_total",
			Help: "Polls of the load source, by outcome: success, partial, timeout or error.",
		}, []string{"outcome"}),
		unmeasured: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "bridle_load_nodes_unmeasured",
			Help: "Nodes that are judged by their requests, for want of a measurement from the last three minutes.",
		}),
	}
	for _, outcome := range []string{outcomeSuccess, outcomePartial, outcomeTimeout, outcomeError} {
		m.polls.WithLabelValues(outcome)
	}
	return m, errors.Join(registerer.Register(m.polls), registerer.Register(m.unmeasured))
}

// poller brings measurements to the plugin. It is the only part that does I/O.
type poller struct {
	plugin    *plugin
	handle    fwk.Handle
	apiServer *rest.Config
	nodes     corelisters.NodeLister
	metrics   *pollMetrics
	outcome   string // of the last poll
}

func (p *poller) run(ctx context.Context) {
	ticker := time.NewTicker(settingsInterval)
	defer ticker.Stop()
	var applied Settings
	var due time.Time
	for {
		switch s := p.plugin.settings(); {
		case s.Enabled() && (s != applied || !time.Now().Before(due)):
			// Half a tick early, or jitter would put off every other poll by a whole one.
			applied, due = s, time.Now().Add(s.PollInterval-settingsInterval/2)
			p.poll(ctx, &s)
			// Also after a failure: measurements may have expired, or a ceiling changed.
			p.wake(ctx)
		case !s.Enabled():
			p.metrics.unmeasured.Set(0)
			p.wake(ctx)
			applied = s
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (p *poller) poll(ctx context.Context, s *Settings) {
	limited, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	reply, err := p.fetch(limited, s)
	if ctx.Err() != nil {
		return
	}
	now := time.Now()
	p.plugin.loads.record(reply, now)
	p.metrics.unmeasured.Set(float64(p.lacking(*p.plugin.loads.measured.Load(), now)))
	if missing := p.lacking(reply, now); err == nil && missing > 0 {
		err = fmt.Errorf("%w: no fresh figures for %d nodes", errPartial, missing)
	}

	outcome := outcomeOf(err, limited.Err() != nil)
	p.metrics.polls.WithLabelValues(outcome).Inc()
	switch log := klog.FromContext(ctx); outcome {
	case p.outcome:
	case outcomeError, outcomeTimeout:
		log.Error(err, "Cannot read load.source; nodes without a fresh measurement are judged by their requests", "source", s.Source)
	default:
		log.Info("Polled node load", "source", s.Source, "outcome", outcome, "err", err)
	}
	p.outcome = outcome
}

// errPartial comes with a reply that is of some use.
var errPartial = errors.New("partial reply")

func outcomeOf(err error, timedOut bool) string {
	switch {
	case err == nil:
		return outcomeSuccess
	case errors.Is(err, errPartial):
		return outcomePartial
	case timedOut:
		return outcomeTimeout
	default:
		return outcomeError
	}
}

func (p *poller) fetch(ctx context.Context, s *Settings) (measurements, error) {
	switch s.Source {
	case SourceMetricsServer:
		return fetchMetricsServer(ctx, p.apiServer)
	case SourcePrometheus:
		return fetchPrometheus(ctx, s)
	default:
		return nil, fmt.Errorf("unknown load source %q", s.Source)
	}
}

// lacking counts the nodes that have no fresh measurement in ms.
func (p *poller) lacking(ms measurements, now time.Time) int {
	nodes, _ := p.nodes.List(labels.Everything()) // A lister reads memory, and cannot fail.
	count := 0
	for _, node := range nodes {
		if m, _ := ms.of(node); !m.freshAt(now) {
			count++
		}
	}
	return count
}

func (p *poller) wake(ctx context.Context) {
	if pods := p.plugin.rejected.take(); len(pods) > 0 {
		p.handle.Activate(klog.FromContext(ctx), pods)
	}
}
