// Package pipeline takes the pods of a unit from assume to PostBind, and owns the
// one rollback. attempt.go reads as the list of steps. It knows nothing of
// volumes or devices, which are their plugins' business, and it does not talk
// to core: it reports each outcome to its caller.
//
// It is not for import from outside Bridle.
package pipeline

import (
	"context"
	"errors"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
)

const (
	// permitPatience is how long other pods wait for a Permit plugin to return.
	permitPatience = 500 * time.Millisecond
	// drainGrace is how long a shutdown lets an attempt try to reach its bind.
	drainGrace = 2 * time.Second
)

var errShutdown = errors.New("the scheduler is shutting down")

// Allocation is a node for a pod, which core has allocated.
type Allocation struct {
	Pod  *v1.Pod
	Node string
	// Filter runs PreFilter and Filter for Node on the present snapshot, and returns the state for Reserve.
	Filter func() (fwk.CycleState, *fwk.Status)
	// Follows is set if Filter needs what the pods before it in its unit write in PreBind.
	Follows bool
}

// Options are what a Pipeline needs. Its functions must not block.
type Options struct {
	Host *predicates.Host
	// Post runs a function on the goroutine that calls Start.
	Post func(func())
	// Slow announces a step that takes long. Each attempt ends in either Bound or RolledBack.
	Slow       func(uid types.UID, step cache.Step)
	Bound      func(uid types.UID, node string)
	RolledBack func(uid types.UID, failure cache.Failure)
	// Observe receives the duration and outcome of each step.
	Observe func(step string, took time.Duration, ok bool)
}

// Pipeline runs attempts, each on a goroutine of its own.
type Pipeline struct {
	// ctx ends when nothing may be written any more.
	ctx       context.Context
	log       klog.Logger
	opts      Options
	framework framework.Framework
	hasPermit bool

	mu       sync.Mutex
	attempts map[types.UID]*attempt
	running  sync.WaitGroup
}

// New returns a Pipeline whose attempts are abandoned when ctx ends.
func New(ctx context.Context, opts Options) *Pipeline {
	f := opts.Host.Framework()
	return &Pipeline{
		ctx:       ctx,
		log:       klog.FromContext(ctx),
		opts:      opts,
		framework: f,
		hasPermit: len(f.ListPlugins().Permit.Enabled) > 0,
		attempts:  map[types.UID]*attempt{},
	}
}

// Start assumes and reserves the pods of a unit before it returns, so that the
// next decision sees them. The rest, and any rollback, goes on beside the caller.
func (p *Pipeline) Start(unit []Allocation) {
	gang := newBarrier(p.ctx, len(unit))
	for i, allocation := range unit {
		p.start(p.newAttempt(allocation, gang, i))
	}
}

func (p *Pipeline) start(a *attempt) {
	p.mu.Lock()
	p.attempts[a.Pod.UID] = a
	p.mu.Unlock()

	failure := a.decide()
	p.running.Go(func() { a.finish(failure) })
	if failure == nil && p.hasPermit && !a.Follows {
		// Permit plugins expect to be called in order, but one that hangs must not hold up the others.
		select {
		case <-a.permitted:
		case <-time.After(permitPatience):
		}
	}
}

// Cancel ends a pod's attempt, if it has one.
func (p *Pipeline) Cancel(uid types.UID, cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if a := p.attempts[uid]; a != nil {
		a.cancel(cause)
	}
}

func (p *Pipeline) remove(a *attempt) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.attempts[a.Pod.UID] == a {
		delete(p.attempts, a.Pod.UID)
	}
}

// Drain lets binds finish, and rolls back the attempts that are far from one.
// It reports whether all had ended before ctx did. Start must not be called any more.
func (p *Pipeline) Drain(ctx context.Context) bool {
	done := make(chan struct{})
	go func() {
		p.running.Wait()
		close(done)
	}()
	grace := time.AfterFunc(drainGrace, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, a := range p.attempts {
			if !a.binding.Load() {
				a.cancel(errShutdown)
			}
		}
	})
	defer grace.Stop()
	select {
	case <-done:
		return p.ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
