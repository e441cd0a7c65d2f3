package workload

import (
	"cmp"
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

// CompareSizes orders sizes by their devices, then their CPU and then their memory, the smallest first.
func CompareSizes(a, b Resources) int {
	memory := string(v1.ResourceMemory)
	return cmp.Or(cmp.Compare(a.devices(), b.devices()), cmp.Compare(a[ResourceCPU], b[ResourceCPU]), cmp.Compare(a[memory], b[memory]))
}

func (r Resources) devices() (count int64) {
	for name, amount := range r {
		if IsDevice(name) {
			count += amount
		}
	}
	return count
}
