package kube

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"

	"github.com/bridle-scheduler/bridle/pkg/cache"
)

const (
	// Binds go first because they have most of the Limiter's slots.
	createWorkers, endWorkers, conditionWorkers = 16, 16, 4
	// A failed write is repeated after a delay that doubles between these bounds.
	minRetry, maxRetry = 50 * time.Millisecond, 2 * time.Second
	// settleTime spares the API server the conditions of pods that wait only a moment.
	settleTime = 500 * time.Millisecond
)

// WriterOptions are what a Writer needs.
type WriterOptions struct {
	Client   kubernetes.Interface
	Recorder *Recorder
	Log      *zap.Logger
	// Pod returns the last seen state of an unfinished pod, or nil.
	Pod func(types.UID) *v1.Pod
	// Post receives the answers to CreatePlaceholder, and must not block.
	Post func(cache.Event)
}

// Writer carries out the cache's effects on pods. It repeats a write until it
// has been made or no longer applies.
type Writer struct {
	WriterOptions
	// Ends have a lane of their own, or a swap or a preemption would wait for all placeholders of other gangs.
	creates, ends, conditions *lane
}

// NewWriter returns a Writer that queues effects at once, and writes them in Run.
func NewWriter(opts WriterOptions) *Writer {
	return &Writer{WriterOptions: opts, creates: newLane(opts.Log), ends: newLane(opts.Log), conditions: newLane(opts.Log)}
}

// Run writes until ctx ends.
func (w *Writer) Run(ctx context.Context) {
	var workers sync.WaitGroup
	w.creates.start(ctx, createWorkers, &workers)
	w.ends.start(ctx, endWorkers, &workers)
	w.conditions.start(inBackground(ctx), conditionWorkers, &workers)
	workers.Wait()
}

// Apply queues an effect.
func (w *Writer) Apply(effect cache.APIEffect) {
	switch e := effect.(type) {
	case cache.Record:
		w.Recorder.Record(e)
	case cache.SetCondition:
		var delay time.Duration
		if e.Cause.Kind == cache.CauseGate || e.Cause.Kind == cache.CauseGang {
			delay = settleTime
		}
		w.conditions.add(job{"condition", string(e.UID)}, delay, func(ctx context.Context) error { return w.setCondition(ctx, e) })
	case cache.FailPod:
		w.ends.add(job{"fail", string(e.UID)}, 0, func(ctx context.Context) error { return w.failPod(ctx, e) })
	case cache.DeletePod:
		w.ends.add(job{"delete", string(e.Pod.UID)}, 0, func(ctx context.Context) error { return w.deletePod(ctx, e) })
	case cache.CreatePlaceholder:
		w.creates.add(job{"create", e.Name}, 0, func(ctx context.Context) error {
			w.Post(w.createPlaceholder(ctx, e))
			return nil
		})
	}
}

type job struct{ verb, object string }

type write func(context.Context) error

// lane is a queue in which a later write for a job replaces an earlier one.
type lane struct {
	log   *zap.Logger
	queue workqueue.TypedRateLimitingInterface[job]

	mu     sync.Mutex
	writes map[job]*write
}

func newLane(log *zap.Logger) *lane {
	retries := workqueue.NewTypedItemExponentialFailureRateLimiter[job](minRetry, maxRetry)
	return &lane{log: log, queue: workqueue.NewTypedRateLimitingQueue(retries), writes: map[job]*write{}}
}

func (l *lane) add(j job, delay time.Duration, w write) {
	l.mu.Lock()
	l.writes[j] = &w
	l.mu.Unlock()
	l.queue.AddAfter(j, delay)
}

func (l *lane) start(ctx context.Context, count int, workers *sync.WaitGroup) {
	context.AfterFunc(ctx, l.queue.ShutDown)
	for range count {
		workers.Go(func() {
			for ctx.Err() == nil {
				if j, stopped := l.queue.Get(); !stopped {
					l.do(ctx, j)
				}
			}
		})
	}
}

func (l *lane) do(ctx context.Context, j job) {
	defer l.queue.Done(j)
	l.mu.Lock()
	w := l.writes[j]
	l.mu.Unlock()
	if w == nil {
		return
	}
	if err := (*w)(ctx); err != nil {
		if l.queue.NumRequeues(j) == 0 && ctx.Err() == nil {
			l.log.Warn("A write to a pod failed, and will be repeated", zap.String("write", j.verb), zap.String("pod", j.object), zap.Error(err))
		}
		l.queue.AddRateLimited(j)
		return
	}
	l.queue.Forget(j)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.writes[j] == w {
		delete(l.writes, j)
	}
}
