package api

import (
	"cmp"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
)

// ShortName returns a resource's name for people: a DeviceClass goes by its own.
func ShortName(resource string) string {
	return strings.TrimPrefix(resource, resourcev1.ResourceDeviceClassPrefix)
}

// IsDevice reports whether a resource is a DeviceClass or an extended resource.
func IsDevice(resource string) bool { return rank(resource) == rankDevice }

// IsMain reports whether a resource is a device, CPU or memory, which are shown even where space is short.
func IsMain(resource string) bool { return rank(resource) < rankOther }

// CompareResources puts devices first, then CPU, memory and all else.
func CompareResources(a, b string) int {
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(ShortName(a), ShortName(b)), cmp.Compare(a, b))
}

const (
	rankDevice = iota
	rankCPU
	rankMemory
	rankOther
)

func rank(resource string) int {
	switch {
	case strings.Contains(resource, "/"):
		return rankDevice
	case resource == string(v1.ResourceCPU):
		return rankCPU
	case resource == string(v1.ResourceMemory):
		return rankMemory
	default:
		return rankOther
	}
}
