package workload

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	sicommon "github.com/apache/yunikorn-scheduler-interface/lib/go/common"
)

// Resource names as core knows them. All others, memory included, are the same as in Kubernetes.
const (
	ResourceCPU  = sicommon.CPU // in millicores
	ResourcePods = "pods"
)

// Resources are amounts in core's names and units. A value is shared freely
// and so never changed: the methods return new ones. A missing name counts as
// zero, and arithmetic saturates at the ends of int64.
type Resources map[string]int64

// Add returns r + other.
func (r Resources) Add(other Resources) Resources {
	return r.combine(other, add)
}

// Sub returns r - other. Amounts may become negative.
func (r Resources) Sub(other Resources) Resources {
	return r.combine(other, sub)
}

// Accumulate adds other * factor in place, which spares a long sum its copies. It is only for a value that nobody shares yet.
func (r Resources) Accumulate(other Resources, factor int64) {
	for name, amount := range other {
		if r[name] = add(r[name], mul(amount, factor)); r[name] == 0 {
			delete(r, name)
		}
	}
}

// Max returns the larger amount of each resource.
func (r Resources) Max(other Resources) Resources {
	return r.combine(other, func(a, b int64) int64 { return max(a, b) })
}

// Min returns the smaller amount of each resource.
func (r Resources) Min(other Resources) Resources {
	return r.combine(other, func(a, b int64) int64 { return min(a, b) })
}

// Covers reports whether size fits in r.
func (r Resources) Covers(size Resources) bool { return size.FitsIn(r) }

// Scale returns r * factor.
func (r Resources) Scale(factor int64) Resources {
	return r.combine(nil, func(a, _ int64) int64 { return mul(a, factor) })
}

// AtMost returns r with no amount above most. Unlike the other methods, it keeps zeros.
func (r Resources) AtMost(most int64) Resources {
	result := maps.Clone(r)
	for name, amount := range result {
		result[name] = min(amount, most)
	}
	return result
}

// Equal reports whether all amounts are the same.
func (r Resources) Equal(other Resources) bool {
	return r.agreesWith(other) && other.agreesWith(r)
}

// IsZero reports whether all amounts are zero.
func (r Resources) IsZero() bool {
	return r.Equal(nil)
}

// FitsIn reports whether no amount in r is above that in room.
func (r Resources) FitsIn(room Resources) bool {
	for name, amount := range r {
		if amount > room[name] {
			return false
		}
	}
	return true
}

// Above returns the sorted names of the resources in which r passes limit.
// As in a queue's maximum, a resource that limit does not name is unlimited.
// A limit that is overdrawn stops only what asks for that resource.
func (r Resources) Above(limit Resources) []string {
	var names []string
	for name, most := range limit {
		if r[name] > max(most, 0) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// String lists the amounts by name, as in "memory=1024 pods=1".
func (r Resources) String() string {
	items := slices.Sorted(maps.Keys(r))
	for i, name := range items {
		items[i] = name + "=" + strconv.FormatInt(r[name], 10)
	}
	return strings.Join(items, " ")
}

func (r Resources) agreesWith(other Resources) bool {
	for name, amount := range r {
		if amount != other[name] {
			return false
		}
	}
	return true
}

// combine applies op to each resource of either side, and leaves out zeros.
func (r Resources) combine(other Resources, op func(a, b int64) int64) Resources {
	result := make(Resources, max(len(r), len(other)))
	for _, side := range [...]Resources{r, other} {
		for name := range side {
			if amount := op(r[name], other[name]); amount != 0 {
				result[name] = amount
			}
		}
	}
	return result
}

func add(a, b int64) int64 {
	if sum := a + b; (sum > a) == (b > 0) {
		return sum
	}
	return saturated(b > 0)
}

func sub(a, b int64) int64 {
	if difference := a - b; (difference < a) == (b > 0) {
		return difference
	}
	return saturated(b < 0)
}

func mul(a, b int64) int64 {
	if a == 0 || b == 0 {
		return 0
	}
	positive := (a > 0) == (b > 0)
	if product := a * b; product/b == a && (product > 0) == positive {
		return product
	}
	return saturated(positive)
}

func saturated(positive bool) int64 {
	if positive {
		return math.MaxInt64
	}
	return math.MinInt64
}
