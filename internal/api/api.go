// Package api has the Go types of Bridle's own kinds, whose definitions are in
// deploy/chart/definitions. An installation keeps its objects in its own namespace.
// They travel through the dynamic client. The package does no I/O.
package api

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The API group and its version.
const (
	Group        = "bridle.dev"
	Version      = "v1alpha1"
	GroupVersion = Group + "/" + Version
)

// Resource returns the resource of one of the kinds, by its plural.
func Resource(plural string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: Group, Version: Version, Resource: plural}
}

// Encode returns an object in the form that the dynamic client sends.
func Encode[T any](object *T) (*unstructured.Unstructured, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	return &unstructured.Unstructured{Object: content}, err
}

// Decode reads what the dynamic client has returned.
func Decode[T any](stored *unstructured.Unstructured) (*T, error) {
	object := new(T)
	return object, runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, object)
}
