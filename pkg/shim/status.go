package shim

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/bridle-scheduler/bridle/internal/metrics"
)

const headerTimeout = 10 * time.Second

// status is what the replica's two ports serve.
type status struct {
	metrics *metrics.Metrics
	role    atomic.Pointer[role]
}

// role is what a ready replica does.
type role struct {
	rest         http.Handler
	stalled      func() time.Duration
	stallTimeout time.Duration
}

// serveStatus opens both ports, and serves them until ctx ends.
func serveStatus(ctx context.Context, opts *options, m *metrics.Metrics) (*status, error) {
	s := &status{metrics: m}
	m.Watch("last_progress_timestamp_seconds", "When the scheduler's loops were last known not to be stuck.", func() float64 {
		return float64(time.Now().Add(-s.stalled()).Unix())
	})
	health := http.NewServeMux()
	health.HandleFunc("/healthz", s.healthz)
	health.HandleFunc("/readyz", s.readyz)
	health.Handle("/metrics", metrics.Handler())
	if err := serve(ctx, opts.healthAddress, health); err != nil {
		return nil, fmt.Errorf("--health-address: %w", err)
	}
	if err := serve(ctx, opts.restAddress, http.HandlerFunc(s.rest)); err != nil {
		return nil, fmt.Errorf("--rest-address: %w", err)
	}
	return s, nil
}

func serve(ctx context.Context, address string, handler http.Handler) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: headerTimeout}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }() // It returns only once it is closed.
	return nil
}

// lead makes the replica ready, as the leader.
func (s *status) lead(rest http.Handler, stalled func() time.Duration, stallTimeout time.Duration) {
	s.metrics.Leader.Set(1)
	s.role.Store(&role{rest, stalled, stallTimeout})
}

func (s *status) stalled() time.Duration {
	if r := s.role.Load(); r != nil {
		return r.stalled()
	}
	return 0
}

func (s *status) healthz(w http.ResponseWriter, _ *http.Request) {
	if r, stalled := s.role.Load(), s.stalled(); r != nil && stalled > r.stallTimeout {
		http.Error(w, fmt.Sprintf("no progress for %s", stalled.Round(time.Second)), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (s *status) readyz(w http.ResponseWriter, _ *http.Request) {
	if s.role.Load() == nil {
		http.Error(w, "starting", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (s *status) rest(w http.ResponseWriter, request *http.Request) {
	if r := s.role.Load(); r != nil {
		r.rest.ServeHTTP(w, request)
		return
	}
	http.Error(w, "starting", http.StatusServiceUnavailable)
}
