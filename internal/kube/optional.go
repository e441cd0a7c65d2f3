package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
)

const (
	// lookInterval is how often a kind that is not to be had is looked for.
	lookInterval = 10 * time.Second
	// lookTimeout bounds one look, so that a broken conversion webhook stops no start-up.
	lookTimeout = 20 * time.Second
	// A look that a busy API server fails is repeated this often, after a pause, before the kind counts as unreadable.
	// Otherwise one such answer at start-up would leave the room of a half-bound gang to others.
	maxRepeats, repeatPause = 3, 200 * time.Millisecond
)

// ErrNotInstalled is why a kind that the API server does not serve cannot be read.
var ErrNotInstalled = errors.New("the kind is not installed")

// OptionalKind is one that a cluster may lack, or may not let Bridle read. Its
// functions are called one at a time.
type OptionalKind struct {
	// Versions are tried in order.
	Versions []schema.GroupVersionResource
	// OnlyWith, if it is set, names resources of which one must be served too.
	OnlyWith []schema.GroupVersionResource
	// Namespace is empty for all of them.
	Namespace, FieldSelector string
	// Trim, if it is set, cuts an object down to what is worth keeping in memory. The managed fields go after it.
	Trim func(*unstructured.Unstructured)

	Set, Remove func(*unstructured.Unstructured)
	// Changed, if it is set, hears when the kind has been listed, and why it cannot be read.
	// Objects that were set are removed when a kind goes.
	Changed func(Served, error)
}

// Served is how the API server offers a kind.
type Served struct {
	schema.GroupVersionResource
	HasStatus bool
}

// OptionalKinds follows such kinds.
type OptionalKinds struct {
	client    dynamic.Interface
	discovery *sharedDiscovery
}

// NewOptionalKinds needs a connection without the Limiter, to which a forbidden read at start-up is fatal.
func NewOptionalKinds(config *rest.Config) (*OptionalKinds, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	config.Timeout = lookTimeout
	server, err := discovery.NewDiscoveryClientForConfig(config)
	return &OptionalKinds{client, &sharedDiscovery{server: server, answers: map[schema.GroupVersion]*discovered{}}}, err
}

// Follow watches kinds until ctx ends. It returns once each has been listed or found to be missing.
func (o *OptionalKinds) Follow(ctx context.Context, kinds ...OptionalKind) {
	var looked sync.WaitGroup
	for _, kind := range kinds {
		looked.Add(1)
		go o.follow(ctx, kind, sync.OnceFunc(looked.Done))
	}
	looked.Wait()
}

func (o *OptionalKinds) follow(ctx context.Context, kind OptionalKind, looked func()) {
	defer looked()
	report := func(served Served, err error) {
		if kind.Changed != nil && ctx.Err() == nil {
			kind.Changed(served, err)
		}
		looked()
	}
	for last := ""; ctx.Err() == nil; Sleep(ctx, lookInterval) {
		served, err := o.find(ctx, kind)
		for repeats := 0; repeats < maxRepeats && mayPass(err); repeats++ {
			Sleep(ctx, repeatPause)
			served, err = o.find(ctx, kind)
		}
		if err == nil {
			last, err = "", o.watch(ctx, kind, served, func() { report(served, nil) })
		}
		if err.Error() != last {
			last = err.Error()
			report(Served{}, err)
		}
	}
}

// mayPass reports whether an error says nothing about a kind, and has not taken long to come.
func mayPass(err error) bool {
	return apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err)
}

func (o *OptionalKinds) find(ctx context.Context, kind OptionalKind) (Served, error) {
	if len(kind.OnlyWith) > 0 {
		if _, err := o.firstServed(kind.OnlyWith); err != nil {
			return Served{}, err
		}
	}
	served, err := o.firstServed(kind.Versions)
	if err != nil {
		return Served{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	_, err = o.client.Resource(served.GroupVersionResource).Namespace(kind.Namespace).List(ctx, metav1.ListOptions{Limit: 1})
	return served, err
}

func (o *OptionalKinds) firstServed(versions []schema.GroupVersionResource) (Served, error) {
	for _, version := range versions {
		list, err := o.discovery.resources(version.GroupVersion())
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return Served{}, err
		}
		has := func(name string) bool {
			return slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == name })
		}
		if has(version.Resource) {
			return Served{version, has(version.Resource + "/status")}, nil
		}
	}
	return Served{}, ErrNotInstalled
}

// watch runs an informer until the kind, or the right to read it, has gone, and returns why.
func (o *OptionalKinds) watch(ctx context.Context, kind OptionalKind, served Served, listed func()) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	informer := dynamicinformer.NewFilteredDynamicInformer(o.client, served.GroupVersionResource, kind.Namespace, 0, nil,
		func(options *metav1.ListOptions) { options.FieldSelector = kind.FieldSelector }).Informer()
	var mu sync.Mutex
	locked := func(call func(*unstructured.Unstructured)) func(*unstructured.Unstructured) {
		return func(object *unstructured.Unstructured) {
			mu.Lock()
			defer mu.Unlock()
			call(object)
		}
	}
	handler, err := informer.AddEventHandler(Follow(locked(kind.Set), locked(kind.Remove)))
	err = errors.Join(err, informer.SetTransform(kind.trim), informer.SetWatchErrorHandler(func(_ *toolscache.Reflector, err error) {
		if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || !informer.HasSynced() {
			stop(err)
		}
	}))
	if err != nil {
		return fmt.Errorf("watching %s: %w", served.GroupResource(), err)
	}
	var running sync.WaitGroup
	running.Go(func() { informer.RunWithContext(ctx) })
	if toolscache.WaitFor(ctx, "", handler.HasSyncedChecker()) {
		mu.Lock()
		listed()
		mu.Unlock()
	}
	running.Wait()
	if cause := context.Cause(ctx); !errors.Is(cause, context.Canceled) {
		for _, object := range informer.GetStore().List() {
			kind.Remove(object.(*unstructured.Unstructured))
		}
	}
	return context.Cause(ctx)
}

func (kind OptionalKind) trim(object any) (any, error) {
	if u, ok := object.(*unstructured.Unstructured); ok {
		if kind.Trim != nil {
			kind.Trim(u)
		}
		u.SetManagedFields(nil)
	}
	return object, nil
}
