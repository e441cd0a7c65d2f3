package kube

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
)

const (
	// maxInFlight saturates a small API server. More would only time out.
	maxInFlight = 64
	// maxWaiting is the queue of requests at which scheduling more pods is pointless.
	maxWaiting = 256
	// writeTimeout starts when a request is sent, not while it waits its turn.
	writeTimeout = 30 * time.Second
)

// Limiter bounds the requests of every client that is made from its Config.
type Limiter struct {
	slots   chan struct{}
	rate    flowcontrol.RateLimiter
	waiting atomic.Int64
	// lastUrgent is when the last request that a pod waits for was made.
	lastUrgent atomic.Int64
	// denied is called with each read that is forbidden, until Started.
	denied atomic.Pointer[func(error)]
	// fence is asked before each write, if it is set.
	fence atomic.Pointer[func() error]
	watches
}

// NewLimiter returns a Limiter. A qps of zero or less sets no rate.
func NewLimiter(qps float32, burst int, denied func(error)) *Limiter {
	l := &Limiter{slots: make(chan struct{}, maxInFlight), rate: flowcontrol.NewFakeAlwaysRateLimiter()}
	if qps > 0 {
		l.rate = flowcontrol.NewTokenBucketRateLimiter(qps, burst)
	}
	l.open = map[*watch]struct{}{}
	l.denied.Store(&denied)
	return l
}

// Config returns a copy of base whose requests go through the Limiter.
func (l *Limiter) Config(base *rest.Config) *rest.Config {
	config := rest.CopyConfig(base)
	config.QPS = -1
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return limited{l, next} })
	return config
}

// Started ends the start-up, during which a forbidden read is fatal.
func (l *Limiter) Started() { l.denied.Store(nil) }

// Fence fails every write for which check, at the moment of sending, returns an error.
func (l *Limiter) Fence(check func() error) { l.fence.Store(&check) }

// Congested reports whether many requests are waiting their turn.
func (l *Limiter) Congested() bool { return l.waiting.Load() >= maxWaiting }

// busy reports whether the API server has about as much to do as it can.
func (l *Limiter) busy() bool { return len(l.slots) >= maxInFlight/2 }

// quiet reports whether no urgent request waits its turn, or was made within the last d.
func (l *Limiter) quiet(d time.Duration) bool {
	return l.waiting.Load() == 0 && time.Since(time.Unix(0, l.lastUrgent.Load())) >= d
}

type backgroundKey struct{}

// inBackground marks requests that no pod waits for. Their callers are few, so they take no slot.
func inBackground(ctx context.Context) context.Context {
	return context.WithValue(ctx, backgroundKey{}, true)
}

type limited struct {
	*Limiter
	next http.RoundTripper
}

func (t limited) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t limited) RoundTrip(request *http.Request) (response *http.Response, err error) {
	if request.Method == http.MethodGet && request.URL.Query().Get("watch") == "true" {
		response, err = t.dial(t.next, request)
	} else {
		response, err = t.send(request)
	}
	if denied := t.denied.Load(); denied != nil && err == nil && request.Method == http.MethodGet &&
		(response.StatusCode == http.StatusForbidden || response.StatusCode == http.StatusUnauthorized) {
		(*denied)(fmt.Errorf("it is forbidden to list and watch %s (%s: %s)", path.Base(request.URL.Path), request.URL.Path, response.Status))
	}
	return response, err
}

func (t limited) send(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	release, err := t.admit(ctx)
	if fence := t.fence.Load(); err == nil && fence != nil && request.Method != http.MethodGet {
		if err = (*fence)(); err != nil {
			release()
		}
	}
	if err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	// A list, which is the only read with a query, may take as long as it needs.
	cancel := func() {}
	if request.Method != http.MethodGet || request.URL.RawQuery == "" {
		ctx, cancel = context.WithTimeout(ctx, writeTimeout)
	}
	response, err := t.next.RoundTrip(request.WithContext(ctx))
	release()
	if request.Method != http.MethodGet && (err != nil || response.StatusCode >= http.StatusInternalServerError) {
		if attempt := bindAttemptOf(ctx); attempt != nil {
			attempt.unanswered.Store(true)
		}
	}
	if err != nil {
		cancel()
		return nil, err
	}
	response.Body = &closing{ReadCloser: response.Body, then: cancel}
	return response, nil
}

// admit waits for a request's turn.
func (l *Limiter) admit(ctx context.Context) (release func(), err error) {
	if ctx.Value(backgroundKey{}) != nil {
		return func() {}, l.rate.Wait(ctx)
	}
	l.waiting.Add(1)
	defer l.waiting.Add(-1)
	select {
	case l.slots <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	release = func() { <-l.slots }
	if err := l.rate.Wait(ctx); err != nil {
		release()
		return nil, err
	}
	l.lastUrgent.Store(time.Now().UnixNano())
	return release, nil
}

type closing struct {
	io.ReadCloser
	then func()
}

func (c *closing) Close() error {
	defer c.then()
	return c.ReadCloser.Close()
}
