package pipeline

import (
	"context"
	"fmt"
	"sync/atomic"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// barrier keeps the members of a unit from Bind until all have passed PreBind.
type barrier struct {
	// ctx is the parent of each member's, and ends when one fails before the barrier opens.
	ctx  context.Context
	fail context.CancelCauseFunc
	// passed has a channel for each member, which is closed once it has passed PreBind.
	passed []chan struct{}
	// open is closed when awaited reaches zero, and active counts the attempts that have not ended.
	open            chan struct{}
	awaited, active atomic.Int64
}

// memberError is why the other members of a gang are rolled back.
type memberError struct{ error }

// newBarrier returns nil for a pod that starts alone.
func newBarrier(ctx context.Context, members int) *barrier {
	if members < 2 {
		return nil
	}
	b := &barrier{passed: make([]chan struct{}, members), open: make(chan struct{})}
	b.ctx, b.fail = context.WithCancelCause(ctx)
	for i := range b.passed {
		b.passed[i] = make(chan struct{})
	}
	b.awaited.Store(int64(members))
	b.active.Store(int64(members))
	return b
}

func (b *barrier) leave() {
	if b != nil && b.active.Add(-1) == 0 {
		b.fail(nil)
	}
}

// awaitGang takes the outcome of the attempt's own steps, and returns that of the whole gang.
func (a *attempt) awaitGang(failure *cache.Failure) *cache.Failure {
	b := a.gang
	if failure == nil {
		close(b.passed[a.index])
		if a.ctx.Err() == nil && b.awaited.Add(-1) == 0 {
			close(b.open)
		}
		defer a.announceIfSlow(cache.StepGang).Stop()
		failure = a.await(b.open)
	}
	select {
	case <-b.open:
	default:
		if failure != nil {
			b.fail(memberError{fmt.Errorf("for pod %s, %s", a.Pod.Name, failure)})
		}
	}
	return failure
}

// follow is for a member that shares a claim with an earlier one. It runs Filter and Reserve
// late, once the members before it have passed PreBind and so have written the claim's allocation.
func (a *attempt) follow() *cache.Failure {
	for _, passed := range a.gang.passed[:a.index] {
		if failure := a.await(passed); failure != nil {
			return failure
		}
	}
	decided := make(chan *cache.Failure, 1)
	a.opts.Post(func() {
		defer a.opts.Host.Yield()
		failure := a.filter()
		if failure == nil {
			failure = a.run(cache.StepReserve, a.reserve)
		}
		decided <- failure
	})
	select {
	case failure := <-decided:
		return failure
	case <-a.Pipeline.ctx.Done():
		return &cache.Failure{}
	}
}

func (a *attempt) await(done <-chan struct{}) *cache.Failure {
	select {
	case <-done:
		return nil
	case <-a.ctx.Done():
		return a.failure(cache.StepGang, fwk.AsStatus(context.Cause(a.ctx)))
	}
}
