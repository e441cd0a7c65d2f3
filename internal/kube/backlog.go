package kube

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// The backlog's limits. Past one, the oldest event of that kind is dropped.
const (
	// maxImportant holds the Scheduled events of the largest burst.
	maxImportant = 200_000
	// maxRoutine is low, since each costs the API server as much as a bind, and says little once it is late.
	maxRoutine = 1_000
	// maxWhileRefused holds while the API server has taken no event for refusedAfter.
	maxWhileRefused = 2_000
	refusedAfter    = 15 * time.Second
)

type event struct {
	Event
	at     time.Time
	serial int64
}

// important events are written first, and again after a failure.
func (e *event) important() bool {
	return e.Type == v1.EventTypeWarning || e.Reason == "Scheduled" || e.Reason == "Preempted"
}

// backlog is the events that wait to be written.
type backlog struct {
	dropped func()
	ready   chan struct{}

	mu                 sync.Mutex
	important, routine []*event
	// writing counts the important events that have been taken.
	writing      int
	refusedSince time.Time
	// emptyAt is when no event was waiting last.
	emptyAt time.Time
}

func newBacklog(dropped func()) *backlog {
	return &backlog{dropped: dropped, ready: make(chan struct{}, 1)}
}

func (b *backlog) add(e *event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.push(e)
}

func (b *backlog) push(e *event) {
	if len(b.important)+len(b.routine) == 0 {
		b.emptyAt = time.Now()
	}
	queue, limit := &b.routine, maxRoutine
	if e.important() {
		queue, limit = &b.important, maxImportant
	}
	if !b.refusedSince.IsZero() && time.Since(b.refusedSince) > refusedAfter {
		limit = min(limit, maxWhileRefused)
	}
	for *queue = append(*queue, e); len(*queue) > limit; {
		pop(queue)
		b.dropped()
	}
	select {
	case b.ready <- struct{}{}:
	default:
	}
}

func pop(queue *[]*event) *event {
	first := (*queue)[0]
	(*queue)[0] = nil
	*queue = (*queue)[1:]
	return first
}

// next waits for an event, and returns nil once ctx has ended.
func (b *backlog) next(ctx context.Context) *event {
	for ctx.Err() == nil {
		if e := b.take(); e != nil {
			return e
		}
		select {
		case <-b.ready:
		case <-ctx.Done():
		}
	}
	return nil
}

func (b *backlog) take() *event {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case len(b.important) > 0:
		b.writing++
		return pop(&b.important)
	case len(b.routine) > 0:
		return pop(&b.routine)
	default:
		return nil
	}
}

// done takes the outcome of writing an event.
func (b *backlog) done(e *event, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if e.important() {
		b.writing--
	}
	switch {
	case !passing(err):
		b.refusedSince = time.Time{}
	case b.refusedSince.IsZero():
		b.refusedSince = time.Now()
	}
	switch {
	case err == nil || apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, v1.NamespaceTerminatingCause):
		// An event in a namespace that is going has no reader.
	case passing(err) && e.important():
		b.push(e)
	default:
		b.dropped()
	}
}

// behind returns for how long there have been events to write.
func (b *backlog) behind() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return time.Since(b.emptyAt)
}

func (b *backlog) matters() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.important)+b.writing > 0 && b.refusedSince.IsZero()
}

// passing reports whether a request failed for a cause that may go away.
func passing(err error) bool {
	var answer apierrors.APIStatus
	if !errors.As(err, &answer) {
		return err != nil
	}
	return answer.Status().Code == http.StatusTooManyRequests || answer.Status().Code >= http.StatusInternalServerError
}
