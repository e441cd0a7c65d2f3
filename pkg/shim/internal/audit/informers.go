package audit

import (
	"context"
	"fmt"
	"strconv"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/metadata"
	toolscache "k8s.io/client-go/tools/cache"
)

const (
	pageSize = 5000
	// unfinished is the selector of kube-scheduler's pod informer.
	unfinished = "status.phase!=" + string(v1.PodSucceeded) + ",status.phase!=" + string(v1.PodFailed)
)

// Watches returns a Watch for each of kube-scheduler's informers that says what is free or taken.
func Watches(client metadata.Interface, factory informers.SharedInformerFactory, relist func(resource string) bool) []*Watch {
	watch := func(resource schema.GroupVersionResource, selector string, informer toolscache.SharedInformer) *Watch {
		return &Watch{
			Resource: resource.Resource,
			List: func(ctx context.Context) (Versions, uint64, error) {
				return list(ctx, client.Resource(resource), selector)
			},
			Seen:   func() Versions { return stored(informer.GetStore()) },
			Relist: func() bool { return relist(resource.Resource) },
		}
	}
	core := factory.Core().V1()
	return []*Watch{
		watch(v1.SchemeGroupVersion.WithResource("pods"), unfinished, core.Pods().Informer()),
		watch(v1.SchemeGroupVersion.WithResource("nodes"), "", core.Nodes().Informer()),
		watch(v1.SchemeGroupVersion.WithResource("persistentvolumeclaims"), "", core.PersistentVolumeClaims().Informer()),
		watch(resourcev1.SchemeGroupVersion.WithResource("resourceclaims"), "", factory.Resource().V1().ResourceClaims().Informer()),
	}
}

// list reads metadata only, which the API server serves from its cache.
func list(ctx context.Context, client metadata.ResourceInterface, selector string) (Versions, uint64, error) {
	versions := Versions{}
	for opts := (metav1.ListOptions{FieldSelector: selector, Limit: pageSize}); ; {
		page, err := client.List(ctx, opts)
		if err != nil {
			return nil, 0, fmt.Errorf("listing: %w", err)
		}
		for i := range page.Items {
			versions[page.Items[i].UID] = number(page.Items[i].ResourceVersion)
		}
		if opts.Continue = page.Continue; opts.Continue == "" {
			return versions, number(page.ResourceVersion), nil
		}
	}
}

func stored(store toolscache.Store) Versions {
	objects := store.List()
	versions := make(Versions, len(objects))
	for _, object := range objects {
		if o, ok := object.(metav1.Object); ok {
			versions[o.GetUID()] = number(o.GetResourceVersion())
		}
	}
	return versions
}

// number reads a resourceVersion, which for the built-in resources is an integer that grows.
// Package resourceversion only compares two texts, and an audit keeps and orders the versions of all pods.
func number(resourceVersion string) uint64 {
	n, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return n
}
