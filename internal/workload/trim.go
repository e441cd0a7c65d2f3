package workload

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Trim cuts an object down to what an informer knows it by, and some fields such as "spec.replicas".
func Trim(object *unstructured.Unstructured, fields ...string) {
	trimmed := map[string]any{}
	for _, field := range append(fields, "metadata.namespace", "metadata.name", "metadata.uid", "metadata.resourceVersion") {
		path := strings.Split(field, ".")
		if value, found, _ := unstructured.NestedFieldNoCopy(object.Object, path...); found {
			_ = unstructured.SetNestedField(trimmed, value, path...) // Nothing but maps is on the way.
		}
	}
	object.Object = trimmed
}
