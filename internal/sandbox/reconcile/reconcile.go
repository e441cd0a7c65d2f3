// Package reconcile is the work queue loop that the simulated kubelets and
// drivers share. It holds no rule of theirs.
package reconcile

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
)

const workers = 8

// Queue holds the names of objects that need a look.
type Queue = workqueue.TypedRateLimitingInterface[cache.ObjectName]

// NewQueue returns an empty queue.
func NewQueue() Queue {
	return workqueue.NewTypedRateLimitingQueue(
		workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](10*time.Millisecond, time.Second))
}

// Start calls sync for each name in the queue until ctx ends, and again after
// an error other than NotFound.
func Start(ctx context.Context, queue Queue, sync func(context.Context, cache.ObjectName) error) {
	context.AfterFunc(ctx, queue.ShutDown)
	for range workers {
		go func() {
			for {
				name, stopped := queue.Get()
				if stopped {
					return
				}
				if err := sync(ctx, name); err == nil || apierrors.IsNotFound(err) {
					queue.Forget(name)
				} else {
					if !apierrors.IsConflict(err) && ctx.Err() == nil {
						klog.ErrorS(err, "A simulated component will try again", "object", name)
					}
					queue.AddRateLimited(name)
				}
				queue.Done(name)
			}
		}()
	}
}

// Watch calls sync, as Start does, for each object that is added or changed.
func Watch(ctx context.Context, informer cache.SharedInformer, sync func(context.Context, cache.ObjectName) error) error {
	queue := NewQueue()
	enqueue := func(object any) {
		if name, err := cache.ObjectToName(object); err == nil {
			queue.Add(name)
		}
	}
	Start(ctx, queue, sync)
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    enqueue,
		UpdateFunc: func(_, object any) { enqueue(object) },
	})
	return err
}
