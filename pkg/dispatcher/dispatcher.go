// Package dispatcher is an ordered event loop that never drops work and never
// blocks a producer. State that only one loop touches needs no lock. It must
// know nothing of the work that it runs.
//
// It is not for import from outside Bridle.
package dispatcher

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const never = time.Duration(1<<63 - 1)

// Step runs after each batch of work. It returns when it wants to run again, or the zero time if only new work should make it.
type Step func() time.Time

// Loop runs functions one at a time, in the order in which they were posted.
type Loop struct {
	mu    sync.Mutex
	queue []func()
	wake  chan struct{}
	// busySince is when the current piece of work began, or zero while the loop waits.
	busySince atomic.Int64
}

// New returns a loop that accepts work at once, and starts on it in Run.
func New() *Loop {
	return &Loop{wake: make(chan struct{}, 1)}
}

// Post queues work. It may be called from any goroutine, the loop's own included.
func (l *Loop) Post(work func()) {
	l.mu.Lock()
	l.queue = append(l.queue, work)
	l.mu.Unlock()
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// Query runs read on the loop and returns its result. The loop itself must not call it.
func Query[T any](ctx context.Context, l *Loop, read func() T) (T, error) {
	result := make(chan T, 1)
	l.Post(func() { result <- read() })
	select {
	case value := <-result:
		return value, nil
	case <-ctx.Done():
		var none T
		return none, context.Cause(ctx)
	}
}

// Do runs work on the loop, and waits for it. The loop itself must not call it.
func Do(ctx context.Context, l *Loop, work func()) error {
	_, err := Query(ctx, l, func() struct{} {
		work()
		return struct{}{}
	})
	return err
}

// Run works until ctx ends.
func (l *Loop) Run(ctx context.Context, steps ...Step) {
	defer l.busySince.Store(0)
	timer := time.NewTimer(never)
	defer timer.Stop()
	for ctx.Err() == nil {
		for _, work := range l.take() {
			l.progress()
			work()
		}
		pause := never
		for _, step := range steps {
			l.progress()
			if next := step(); !next.IsZero() {
				pause = min(pause, time.Until(next))
			}
		}
		if pause <= 0 {
			continue
		}
		l.busySince.Store(0)
		timer.Reset(pause)
		select {
		case <-l.wake:
		case <-timer.C:
		case <-ctx.Done():
		}
	}
}

func (l *Loop) take() []func() {
	select {
	case <-l.wake:
	default:
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	batch := l.queue
	l.queue = nil
	return batch
}

func (l *Loop) progress() {
	l.busySince.Store(time.Now().UnixNano())
}

// Stalled returns how long the loop has been busy without progress. A loop
// that waits for work is not stalled.
func (l *Loop) Stalled() time.Duration {
	since := l.busySince.Load()
	if since == 0 {
		return 0
	}
	return time.Since(time.Unix(0, since))
}
