package shim

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/bridle-scheduler/bridle/internal/metrics"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
	// maxHeaderBytes leaves room for a token that lists many groups.
	maxHeaderBytes = 128 << 10
)

// status is what the replica's two ports serve.
type status struct {
	metrics *metrics.Metrics
	// restAddress is the one that the listener has got.
	restAddress  string
	standbyToken tokenFile
	// entrance checks the callers of the REST port, and is nil until the cluster is found.
	entrance atomic.Pointer[http.Handler]
	// handler serves core's routes, and is nil until the replica is ready.
	handler atomic.Pointer[http.Handler]
	loops   atomic.Pointer[loops]
}

// loops are a leader's.
type loops struct {
	stalled func() time.Duration
	timeout time.Duration
}

// serveStatus opens both ports, and serves them until ctx ends.
func serveStatus(ctx context.Context, opts *options, m *metrics.Metrics) (s *status, err error) {
	s = &status{metrics: m, standbyToken: tokenFile(opts.standbyToken)}
	s.supervise(func() time.Duration { return 0 }, 0)
	m.Watch("last_progress_timestamp_seconds", "When the scheduler's loops were last known not to be stuck.", func() float64 {
		return float64(time.Now().Add(-s.loops.Load().stalled()).Unix())
	})
	health := http.NewServeMux()
	health.HandleFunc("/healthz", s.healthz)
	health.HandleFunc("/readyz", s.readyz)
	health.Handle("/metrics", metrics.Handler())
	if _, err := serve(ctx, opts.healthAddress, health); err != nil {
		return nil, fmt.Errorf("--health-address: %w", err)
	}
	if s.restAddress, err = serve(ctx, opts.restAddress, onceSet(&s.entrance)); err != nil {
		return nil, fmt.Errorf("--rest-address: %w", err)
	}
	return s, nil
}

func serve(ctx context.Context, address string, handler http.Handler) (listening string, err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }() // It returns only once it is closed.
	return listener.Addr().String(), nil
}

// openREST lets callers in at the REST port: all of them, or those that the cluster allows.
func (s *status) openREST(cluster *rest.Config, anonymous bool) error {
	if err := s.standbyToken.present(&http.Request{Header: http.Header{}}); err != nil {
		return err
	}
	routes := withValidation(onceSet(&s.handler))
	if !anonymous {
		guard, err := newGuard(cluster, s.standbyToken)
		if err != nil {
			return err
		}
		routes = guard.protect(routes)
	}
	s.entrance.Store(&routes)
	return nil
}

// follow makes the replica ready, as a standby of the leader at an address.
func (s *status) follow(leader string) {
	s.handler.Store(new(http.Handler(newForwarder(leader, s.standbyToken))))
}

// takeOver ends the forwarding of a standby, which stays ready while it recovers.
func (s *status) takeOver() {
	if s.handler.Load() != nil {
		s.follow("")
	}
}

// supervise makes /healthz fail while stalled returns more than timeout.
func (s *status) supervise(stalled func() time.Duration, timeout time.Duration) {
	s.loops.Store(&loops{stalled, timeout})
}

// lead makes the replica ready, as the leader.
func (s *status) lead(routes http.Handler) {
	s.handler.Store(&routes)
	s.metrics.Leader.Set(1)
}

// stuck returns an error if a loop has made no progress for too long.
func (s *status) stuck() error {
	l := s.loops.Load()
	if stalled := l.stalled(); stalled > l.timeout {
		return fmt.Errorf("no progress for %s, which is more than service.stallTimeout", stalled.Round(time.Millisecond))
	}
	return nil
}

func (s *status) healthz(w http.ResponseWriter, _ *http.Request) {
	if err := s.stuck(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (s *status) readyz(w http.ResponseWriter, _ *http.Request) {
	if s.handler.Load() == nil {
		http.Error(w, "starting", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// onceSet answers 503 while there is no handler.
func onceSet(handler *atomic.Pointer[http.Handler]) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if next := handler.Load(); next != nil {
			(*next).ServeHTTP(w, request)
			return
		}
		http.Error(w, "starting", http.StatusServiceUnavailable)
	})
}
