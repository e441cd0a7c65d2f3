package workload

import (
	"strings"

	v1 "k8s.io/api/core/v1"
)

// IsDevice reports whether a resource is a device class or an extended resource, as opposed to CPU, memory or the like.
func IsDevice(name string) bool {
	return strings.Contains(name, "/") && !strings.HasPrefix(name, v1.ResourceDefaultNamespacePrefix)
}

// HasDevices reports whether any of the resources is a device.
func (r Resources) HasDevices() bool {
	for name, amount := range r {
		if amount > 0 && IsDevice(name) {
			return true
		}
	}
	return false
}
