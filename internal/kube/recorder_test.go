package kube

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// counting is an API server that stores everything at once.
type counting struct{ requests atomic.Int64 }

func (c *counting) RoundTrip(*http.Request) (*http.Response, error) {
	c.requests.Add(1)
	return &http.Response{StatusCode: http.StatusCreated, Body: http.NoBody}, nil
}

func TestEventsKeepUpWithASteadyStreamOfBinds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const gap = quietTime / 2
		server, limiter := &counting{}, NewLimiter(0, 0, nil)
		client := kubernetes.NewForConfigOrDie(limiter.Config(&rest.Config{Transport: server}))
		recorder := NewRecorder(RecorderOptions{Client: client, Limiter: limiter, Dropped: func() { t.Error("an event was dropped") }})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go recorder.Run(ctx)

		var binds, furthestBehind int64
		for start := time.Now(); time.Since(start) < 3*maxBehind; time.Sleep(gap) {
			release, err := limiter.admit(ctx)
			if err != nil {
				t.Fatal(err)
			}
			release()
			recorder.Record(Event{About: v1.ObjectReference{Name: "p"}, Reason: "Scheduled"})
			binds++
			furthestBehind = max(furthestBehind, binds-server.requests.Load())
		}
		if most := int64(maxBehind / gap); furthestBehind > most || furthestBehind < most/2 {
			t.Errorf("the events fell %d behind; they should yield to binds, but for no more than %d", furthestBehind, most)
		}
	})
}

func TestEventsLeaveALowRateLimitToTheBinds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const qps, seconds = 100, 10
		server, limiter := &counting{}, NewLimiter(qps, 1, nil)
		client := kubernetes.NewForConfigOrDie(limiter.Config(&rest.Config{Transport: server}))
		recorder := NewRecorder(RecorderOptions{Client: client, Limiter: limiter, Dropped: func() {}})
		for range qps * seconds {
			recorder.Record(Event{About: v1.ObjectReference{Name: "p"}, Reason: "Scheduled"})
		}
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel()
		running.Go(func() { recorder.Run(ctx) })
		time.Sleep(time.Second) // The events have the limit to themselves.

		var binds atomic.Int64
		for range maxInFlight {
			running.Go(func() {
				for release, err := limiter.admit(ctx); err == nil; release, err = limiter.admit(ctx) {
					binds.Add(1)
					release()
				}
			})
		}
		time.Sleep(seconds * time.Second)
		if got, want := binds.Load(), int64(qps*seconds*3/4); got < want {
			t.Errorf("%d of %d requests were binds, want at least %d", got, qps*seconds, want)
		}
	})
}

// overloaded is an API server that refuses its first request as priority and fairness does.
type overloaded struct {
	counting
	retryAfter string
}

func (o *overloaded) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := o.counting.RoundTrip(request)
	if o.requests.Load() == 1 {
		reply.StatusCode, reply.Header = http.StatusTooManyRequests, http.Header{"Retry-After": {o.retryAfter}}
	}
	return reply, err
}

func TestEventsHeedRetryAfter(t *testing.T) {
	for retryAfter, pause := range map[string]time.Duration{"8": 8 * time.Second, "86400": maxRetryAfter} {
		synctest.Test(t, func(t *testing.T) {
			const later = 2 * eventsInFlight
			server, limiter := &overloaded{retryAfter: retryAfter}, NewLimiter(0, 0, nil)
			client := kubernetes.NewForConfigOrDie(limiter.Config(&rest.Config{Transport: server}))
			recorder := NewRecorder(RecorderOptions{Client: client, Limiter: limiter, Dropped: func() { t.Error("an event was dropped") }})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			go recorder.Run(ctx)
			event := Event{About: v1.ObjectReference{Name: "p"}, Reason: "Scheduled"}
			recorder.Record(event)
			time.Sleep(2 * quietTime)
			for range later {
				recorder.Record(event)
			}

			time.Sleep(pause - 2*quietTime)
			if got := server.requests.Load(); got != 1 {
				t.Errorf("Retry-After %s: %d requests were made within %s", retryAfter, got, pause)
			}
			time.Sleep(2 * quietTime)
			if got := server.requests.Load(); got != 2+later {
				t.Errorf("Retry-After %s: %d requests were made after %s, want %d", retryAfter, got, pause, 2+later)
			}
		})
	}
}
