package forcore

import (
	"iter"

	sicommon "github.com/apache/yunikorn-scheduler-interface/lib/go/common"
)

// ZeroMarker is a resource that no pod asks for. Core drops a maximum that has
// only zeros, so such a maximum gets one unit of this resource as well.
const ZeroMarker = "maximum-is-zero"

// Closes reports whether a maximum of only zeros, for these resources, admits
// no pod at all. Every pod uses CPU and memory, even one that requests neither,
// whereas a maximum of no GPUs leaves other pods alone.
func Closes(resources iter.Seq[string]) bool {
	for name := range resources {
		if name == sicommon.CPU || name == sicommon.Memory {
			return true
		}
	}
	return false
}
