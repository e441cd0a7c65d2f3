package main

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
)

const (
	// silence is how long nothing must be written for the scheduler to count as done.
	silence = time.Second
	// eventPatience is how long the next Scheduled event may take.
	eventPatience = 20 * time.Second
)

// bindings are the times at which a watch has shown pods as bound.
type bindings struct {
	seen  chan time.Time
	count atomic.Int64
}

func isPlaceholder(pod *v1.Pod) bool { return strings.HasPrefix(pod.Name, "tg-") }

func watchBindings(ctx context.Context, client kubernetes.Interface) (*bindings, error) {
	pods := client.CoreV1().Pods(namespace)
	now, err := pods.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return nil, err
	}
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, now.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
			opts.FieldSelector = "spec.nodeName!="
			return pods.Watch(ctx, opts)
		},
	})
	if err != nil {
		return nil, err
	}
	b := &bindings{seen: make(chan time.Time, 1<<17)}
	go func() {
		for event := range watcher.ResultChan() {
			if pod, ok := event.Object.(*v1.Pod); ok && event.Type == watch.Added && !isPlaceholder(pod) {
				b.count.Add(1)
				b.seen <- time.Now()
			}
		}
	}()
	return b, nil
}

// next waits for count more bindings.
func (b *bindings) next(ctx context.Context, count int) ([]time.Time, error) {
	var times []time.Time
	for len(times) < count {
		select {
		case at := <-b.seen:
			times = append(times, at)
		case <-ctx.Done():
			return times, fmt.Errorf("%d of %d pods were bound: %w", len(times), count, ctx.Err())
		}
	}
	return times, nil
}

// awaitScheduledEvents waits for count of them, and fails if they stop coming.
func awaitScheduledEvents(ctx context.Context, client kubernetes.Interface, count int) error {
	watcher, err := client.CoreV1().Events(namespace).Watch(ctx, metav1.ListOptions{FieldSelector: "reason=Scheduled"})
	if err != nil {
		return err
	}
	defer watcher.Stop()
	for seen := 0; seen < count; {
		select {
		case change, open := <-watcher.ResultChan():
			if !open {
				return fmt.Errorf("the watch ended after %d of %d Scheduled events", seen, count)
			}
			if event, ok := change.Object.(*v1.Event); ok && !strings.HasPrefix(event.InvolvedObject.Name, "tg-") {
				seen++
			}
		case <-time.After(eventPatience):
			return fmt.Errorf("only %d of %d Scheduled events were stored", seen, count)
		}
	}
	return nil
}

// awaitQuiet waits until etcd's revision has all but stopped rising.
func awaitQuiet(ctx context.Context, client kubernetes.Interface) error {
	const ownWrites = 5 // The API server renews its leases.
	for last := 0; ; time.Sleep(silence) {
		list, err := client.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{Limit: 1})
		if err != nil {
			return err
		}
		var revision int
		if _, err := fmt.Sscan(list.ResourceVersion, &revision); err != nil || revision-last <= ownWrites {
			return err
		}
		last = revision
	}
}
