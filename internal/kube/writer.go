package kube

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"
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
	Dynamic  dynamic.Interface
	Recorder *Recorder
	Log      *zap.Logger
	// Pod returns the last seen state of an unfinished pod, or nil.
	Pod func(types.UID) *v1.Pod
	// Post runs the callback of a Write where its sender wants it, and must not block.
	Post func(func())
}

// Writer makes Bridle's own writes. It repeats a write until it
// has been made or no longer applies.
type Writer struct {
	WriterOptions
	// Ends have a lane of their own, or a swap or a preemption would wait for all placeholders of other gangs.
	creates, ends, conditions *lane
}

// NewWriter returns a Writer that queues writes at once, and makes them in Run.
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

// Apply queues a write.
func (w *Writer) Apply(write Write) { write.queue(w) }

func (e Event) queue(w *Writer) { w.Recorder.Record(e) }

func (e SetCondition) queue(w *Writer) {
	var delay time.Duration
	if e.Brief {
		delay = settleTime
	}
	w.conditions.add(job{"condition", string(e.UID)}, delay, func(ctx context.Context) error { return w.setCondition(ctx, e) })
}

// A loan does not wait behind the conditions of a backlog, since a restart would lose it.
func (e SetLoan) queue(w *Writer) {
	w.ends.add(job{"loan", string(e.Pod.UID)}, 0, func(ctx context.Context) error { return w.setLoan(ctx, e) })
}

func (e PatchStatus) queue(w *Writer) {
	var subresource []string
	if e.Resource.HasStatus {
		subresource = []string{"status"}
	}
	w.conditions.add(job{"status of " + e.Resource.GroupResource().String(), e.Namespace + "/" + e.Name}, 0, func(ctx context.Context) error {
		_, err := w.Dynamic.Resource(e.Resource.GroupVersionResource).Namespace(e.Namespace).Patch(ctx, e.Name, e.Type, e.Patch, metav1.PatchOptions{}, subresource...)
		switch {
		case apierrors.IsForbidden(err), apierrors.IsInvalid(err):
			w.Log.Warn("The status of a group cannot be written", zap.Error(err))
		case !apierrors.IsConflict(err):
			return ignoreGone(err)
		}
		return nil
	})
}

func (e FailPod) queue(w *Writer) {
	w.ends.add(job{"fail", string(e.UID)}, 0, func(ctx context.Context) error { return w.failPod(ctx, e) })
}

func (e DeletePod) queue(w *Writer) {
	w.ends.add(job{"delete", string(e.Pod.UID)}, 0, func(ctx context.Context) error { return w.deletePod(ctx, e.Pod) })
}

func (e EvictPod) queue(w *Writer) {
	w.ends.add(job{"evict", string(e.Pod.UID)}, 0, func(ctx context.Context) error { return w.evictPod(ctx, e) })
}

func (e CheckFailed) queue(w *Writer) {
	w.conditions.add(job{"check", string(e.Pod.UID)}, 0, func(ctx context.Context) error {
		pod, err := w.Client.CoreV1().Pods(e.Pod.Namespace).Get(ctx, e.Pod.Name, metav1.GetOptions{})
		if err == nil && pod.UID == e.Pod.UID && pod.Status.Phase == v1.PodFailed {
			w.Post(e.Failed)
		}
		return ignoreGone(err)
	})
}

func (e CreatePod) queue(w *Writer) {
	w.creates.add(job{"create", e.Pod.Name}, 0, func(ctx context.Context) error {
		w.createPod(ctx, e)
		return nil
	})
}

type job struct{ verb, object string }

type request func(context.Context) error

// lane is a queue in which a later write for a job replaces an earlier one.
type lane struct {
	log   *zap.Logger
	queue workqueue.TypedRateLimitingInterface[job]

	mu     sync.Mutex
	writes map[job]*request
}

func newLane(log *zap.Logger) *lane {
	retries := workqueue.NewTypedItemExponentialFailureRateLimiter[job](minRetry, maxRetry)
	return &lane{log: log, queue: workqueue.NewTypedRateLimitingQueue(retries), writes: map[job]*request{}}
}

func (l *lane) add(j job, delay time.Duration, w request) {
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
			l.log.Warn("A write failed, and will be repeated", zap.String("write", j.verb), zap.String("object", j.object), zap.Error(err))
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
