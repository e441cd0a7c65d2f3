package queues

import (
	"context"
	"reflect"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/workqueue"

	"github.com/bridle-scheduler/bridle/internal/api"
	"github.com/bridle-scheduler/bridle/internal/kube"
)

// A failed write is repeated after a delay that doubles between these bounds.
const minRetry, maxRetry = 250 * time.Millisecond, 30 * time.Second

// Objects makes the Queue objects of a namespace those of the last snapshot, whoever has changed them.
type Objects struct {
	client    dynamic.ResourceInterface
	namespace string
	reports   *kube.Reports
	// names are those whose objects may differ. One worker takes them in turn, so a busy queue keeps no other waiting.
	names workqueue.TypedRateLimitingInterface[string]

	mu sync.Mutex
	// wanted is nil until the first snapshot, and stored is complete while listed is set.
	wanted map[string]Queue
	stored map[string]*unstructured.Unstructured
	listed bool
	// failing are the names whose last write was refused or lost.
	failing sets.Set[string]
}

// NewObjects returns Objects that write nothing before [Objects.Run].
func NewObjects(client dynamic.Interface, namespace string, reports *kube.Reports) *Objects {
	return &Objects{
		client: client.Resource(api.Resource(api.Queues)).Namespace(namespace), namespace: namespace, reports: reports,
		names:  workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](minRetry, maxRetry)),
		stored: map[string]*unstructured.Unstructured{}, failing: sets.New[string](),
	}
}

// Kind returns what must be followed for the Objects to know what is stored.
func (o *Objects) Kind() kube.OptionalKind {
	return kube.OptionalKind{
		Versions: []schema.GroupVersionResource{api.Resource(api.Queues)}, Namespace: o.namespace,
		Set: func(object *unstructured.Unstructured) {
			o.mu.Lock()
			defer o.mu.Unlock()
			o.stored[object.GetName()] = object
			o.check(object.GetName())
		},
		Remove: func(object *unstructured.Unstructured) {
			o.mu.Lock()
			defer o.mu.Unlock()
			delete(o.stored, object.GetName())
			o.check(object.GetName())
		},
		Changed: func(_ kube.Served, err error) {
			o.reports.Outcome(api.Queues, err)
			o.mu.Lock()
			defer o.mu.Unlock()
			o.listed = err == nil
			o.checkAll()
		},
	}
}

// Show replaces the snapshot.
func (o *Objects) Show(snapshot []Queue) {
	wanted := make(map[string]Queue, len(snapshot))
	for _, q := range snapshot {
		q.Held, q.Seconds = nil, nil // No object shows these.
		wanted[api.QueueName(q.Path)] = q
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	before := o.wanted
	if o.wanted = wanted; before == nil {
		o.checkAll()
		return
	}
	for name, q := range wanted {
		if !reflect.DeepEqual(q, before[name]) {
			o.check(name)
		}
	}
	for name := range before {
		if _, stays := wanted[name]; !stays {
			o.check(name)
		}
	}
}

// checkAll begins with the root, by which the plugin finds an installation.
func (o *Objects) checkAll() {
	o.check(api.RootQueue)
	for name := range o.wanted {
		o.check(name)
	}
	for name := range o.stored {
		o.check(name)
	}
}

// check leaves a name whose write has failed to its retry, so that a refusal is not met again with each snapshot.
func (o *Objects) check(name string) {
	if !o.failing.Has(name) {
		o.names.Add(name)
	}
}

// Run writes until ctx ends.
func (o *Objects) Run(ctx context.Context) {
	context.AfterFunc(ctx, o.names.ShutDown)
	for name, stopped := o.names.Get(); !stopped; name, stopped = o.names.Get() {
		o.finish(name, o.sync(ctx, name))
		o.names.Done(name)
	}
}

func (o *Objects) finish(name string, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err):
		o.names.AddRateLimited(name) // The watch is behind.
	case err != nil:
		o.failing.Insert(name)
		o.reports.Outcome(api.Queues, err)
		o.names.AddRateLimited(name)
	case o.failing.Has(name):
		if o.failing.Delete(name); len(o.failing) == 0 && o.listed {
			o.reports.Outcome(api.Queues, nil)
		}
		o.names.Add(name) // It may have changed during the write.
	default:
		o.names.Forget(name)
	}
}

// sync makes one write, if one is needed. It leaves alone the labels and annotations that others have given an object.
func (o *Objects) sync(ctx context.Context, name string) error {
	o.mu.Lock()
	q, isWanted := o.wanted[name]
	stored, ready := o.stored[name], o.listed && o.wanted != nil
	o.mu.Unlock()
	if !ready || (!isWanted && stored == nil) {
		return nil
	}
	if !isWanted {
		return o.client.Delete(o.reports.Turn(ctx), name, metav1.DeleteOptions{})
	}
	object, err := api.Encode(api.NewQueue(q.Status()))
	switch {
	case err != nil:
	case stored == nil:
		_, err = o.client.Create(o.reports.Turn(ctx), object, metav1.CreateOptions{})
	case !reflect.DeepEqual(object.Object["status"], stored.Object["status"]):
		object.Object["metadata"] = stored.Object["metadata"]
		_, err = o.client.Update(o.reports.Turn(ctx), object, metav1.UpdateOptions{})
	}
	return err
}
