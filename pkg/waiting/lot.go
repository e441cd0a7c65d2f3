// Package parking keeps pods out of core while asking for them would be in vain:
// during a back-off, while a PreEnqueue plugin says no, and while they fit no
// node. Every pod passes through the lot before every ask. It also keeps the
// penalties of nodes on which pods fail. It never talks to core.
//
// It is not for import from outside Bridle.
package waiting

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/dispatcher"
	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
)

const (
	// maxParked is the safety net for a hint that a plugin lacks, as in kube-scheduler.
	maxParked = 5 * time.Minute
	// A pod that is woken in vain rests twice as long each time, between these bounds.
	minRest, maxRest = 10 * time.Millisecond, 2 * time.Second
	// restPerCost keeps a pod with a slow check to a tenth of the scheduler's time.
	restPerCost = 10
)

// Options are what a Lot needs.
type Options struct {
	Host *predicates.Host
	// Post receives Admitted and Waiting, and must not block.
	Post func(cache.Event)
	// Pause holds core back, so that pods that wake together reach it together and
	// go in core's order. Resume comes after their Admitted.
	Pause func() (resume func())
	// The back-off after a second failure, and the most that it doubles to.
	InitialBackoff, MaxBackoff time.Duration
}

// Lot is the parked pods. Its methods may be called from any goroutine and do not block.
type Lot struct {
	ctx  context.Context
	log  klog.Logger
	opts Options
	loop *dispatcher.Loop
	// ticket numbers the wake-up calls.
	ticket atomic.Uint64

	hints   []hint
	pods    map[types.UID]*parked
	waiters map[string]map[*parked]struct{}
	recent  []call
}

// parked is a pod that waits for its timer, and before that perhaps for a hint.
type parked struct {
	uid types.UID
	// plugins are those whose hints it waits for.
	plugins []string
	// rested is the earliest that it may be woken.
	rested   time.Time
	refusals int
	timer    *time.Timer
}

// New returns a Lot that works from Run until ctx ends.
func New(ctx context.Context, opts Options) (*Lot, error) {
	l := &Lot{
		ctx:     ctx,
		log:     klog.FromContext(ctx),
		opts:    opts,
		loop:    dispatcher.New(),
		pods:    map[types.UID]*parked{},
		waiters: map[string]map[*parked]struct{}{},
	}
	return l, l.collectHints()
}

// Run does the Lot's work.
func (l *Lot) Run() {
	l.loop.Run(l.ctx, func() time.Duration { return dispatcher.Never })
}

// Stalled returns how long the Lot has been stuck.
func (l *Lot) Stalled() time.Duration { return l.loop.Stalled() }

// Then calls next once all pods that were parked so far have had their first look.
func (l *Lot) Then(next func()) { l.loop.Post(next) }

// Park takes a pod in, or starts over with one that is there.
func (l *Lot) Park(e cache.Park) {
	l.loop.Post(func() {
		l.remove(e.UID)
		p := &parked{uid: e.UID, refusals: e.Refusals}
		l.pods[e.UID] = p
		if e.Refusal == nil {
			l.admitAfter(p, l.backoff(e.Failures))
		} else {
			l.hold(p, *e.Refusal)
		}
	})
}

// Unpark forgets a pod.
func (l *Lot) Unpark(uid types.UID) {
	l.loop.Post(func() { l.remove(uid) })
}

func (l *Lot) remove(uid types.UID) {
	if p := l.pods[uid]; p != nil {
		l.stopWaiting(p)
		delete(l.pods, uid)
	}
}

// backoff returns the wait after a number of failures. The first is retried at
// once, since it goes to another node.
func (l *Lot) backoff(failures int) time.Duration {
	if failures < 2 {
		return 0
	}
	return doubled(l.opts.InitialBackoff, failures-2, l.opts.MaxBackoff)
}

func doubled(base time.Duration, times int, limit time.Duration) time.Duration {
	for ; times > 0 && base < limit; times-- {
		base *= 2
	}
	return min(base, limit)
}

// hold keeps a refused pod until something happens that could help it.
func (l *Lot) hold(p *parked, refusal cache.Refusal) {
	cost := min(refusal.Cost*restPerCost, maxParked)
	if len(refusal.Plugins) == 0 {
		l.admitAfter(p, max(cost, l.backoff(p.refusals+1)))
		return
	}
	if p.refusals > 1 {
		// A rest costs a pod its turn, so it is only for one that has been woken in vain.
		p.rested = time.Now().Add(max(cost, doubled(minRest, p.refusals-1, maxRest)))
	}
	l.admitAfter(p, maxParked)
	p.plugins = refusal.Plugins
	for _, plugin := range p.plugins {
		if l.waiters[plugin] == nil {
			l.waiters[plugin] = map[*parked]struct{}{}
		}
		l.waiters[plugin][p] = struct{}{}
	}
	if l.missedCall(p, refusal.Ticket) {
		l.wake(p)
	}
}

func (l *Lot) wake(p *parked) {
	l.admitAfter(p, time.Until(p.rested))
}

func (l *Lot) stopWaiting(p *parked) {
	if p.timer != nil {
		p.timer.Stop()
	}
	for _, plugin := range p.plugins {
		delete(l.waiters[plugin], p)
	}
	p.timer, p.plugins = nil, nil
}

func (l *Lot) admitAfter(p *parked, delay time.Duration) {
	l.stopWaiting(p)
	if delay <= 0 {
		l.admit(p)
		return
	}
	var timer *time.Timer
	posted := func() {
		if p.timer == timer {
			l.admitAfter(p, 0)
		}
	}
	timer = time.AfterFunc(delay, func() { l.loop.Post(posted) })
	p.timer = timer
}

// admit lets a pod go if every PreEnqueue plugin agrees.
func (l *Lot) admit(p *parked) {
	ticket, start := l.Ticket(), time.Now()
	pod := l.opts.Host.Pod(p.uid)
	if pod == nil {
		delete(l.pods, p.uid)
		return
	}
	for _, plugin := range l.opts.Host.Framework().PreEnqueuePlugins() {
		status := predicates.Recovering(l.log, func() *fwk.Status { return plugin.PreEnqueue(l.ctx, pod) })
		if status.IsSuccess() {
			continue
		}
		cause := cache.Cause{Kind: cache.CauseGate, Message: fmt.Sprintf("Held by PreEnqueue plugin %s: %s", plugin.Name(), status.Message())}
		refusal := cache.Refusal{Plugins: []string{plugin.Name()}, Ticket: ticket, Cost: time.Since(start)}
		if status.Code() == fwk.Error {
			cause = cache.Cause{Kind: cache.CauseError, Message: fmt.Sprintf("PreEnqueue failed in plugin %s: %s", plugin.Name(), status.Message())}
			refusal.Plugins = nil
		}
		l.opts.Post(cache.Waiting{UID: p.uid, Cause: cause})
		p.refusals++
		l.hold(p, refusal)
		return
	}
	delete(l.pods, p.uid)
	l.opts.Post(cache.Admitted{UID: p.uid})
}
