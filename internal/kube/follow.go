package kube

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
)

// Follow returns an informer handler that knows objects by UID. After a relist,
// an informer reports one that was deleted and made again as a mere update.
func Follow[T metav1.Object](set, remove func(T)) toolscache.ResourceEventHandler {
	return toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { set(object.(T)) },
		UpdateFunc: func(before, after any) {
			old, current := before.(T), after.(T)
			if old.GetUID() != current.GetUID() {
				remove(old)
			}
			set(current)
		},
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			if last, ok := object.(T); ok {
				remove(last)
			}
		},
	}
}
