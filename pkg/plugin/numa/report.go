package numa

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
)

// The topology manager's policies under which it refuses pods.
const (
	policySingleZone = "single-numa-node"
	policyRestricted = "restricted"
)

// maxZones bounds the sets of zones that are tried. A kubelet's own default limit is 8.
const maxZones = 16

// report is what an exporter has said about a node whose kubelet refuses pods that it cannot align.
type report struct {
	singleZone, podScope bool
	zones                int
	// resources are those that the kubelet aligns.
	resources []v1.ResourceName
	// capacity includes what is reserved for the system, and allocatable does not.
	capacity, allocatable, available state
	// written is by the API server's clock, in whole seconds.
	written time.Time
	// unreadable is set if nothing else is known.
	unreadable bool
}

// state has an amount for each of a report's resources in each of its zones.
type state []int64

// request has an amount for each of a report's resources.
type request []int64

func (need request) isZero() bool {
	return !slices.ContainsFunc(need, func(amount int64) bool { return amount > 0 })
}

// zone is the common form of a NUMA zone in both kinds of report.
type zone map[v1.ResourceName]supply

type supply struct{ capacity, allocatable, available int64 }

func refusesPods(policy string) bool { return policy == policySingleZone || policy == policyRestricted }

// newReport takes the zones by their number.
func newReport(policy string, podScope bool, byNumber map[int]zone) (*report, error) {
	if len(byNumber) == 0 {
		return nil, errors.New("it has no NUMA zone")
	}
	r := &report{singleZone: policy == policySingleZone, podScope: podScope}
	var zones []zone
	for _, number := range slices.Sorted(maps.Keys(byNumber)) {
		offers := false
		for name, s := range byNumber[number] {
			// A resource whose manager is turned off has nothing allocatable in any zone.
			if s.allocatable > 0 && (name == v1.ResourceCPU || isMemory(name) || isDevice(name)) {
				offers, r.resources = true, append(r.resources, name)
			}
		}
		if offers {
			zones = append(zones, byNumber[number])
		}
	}
	if r.zones = len(zones); r.zones > maxZones {
		return nil, fmt.Errorf("it has %d NUMA zones with resources, and the limit is %d", r.zones, maxZones)
	}
	slices.Sort(r.resources)
	r.resources = slices.Compact(r.resources)
	for _, name := range r.resources {
		for _, z := range zones {
			s := z[name]
			r.capacity = append(r.capacity, max(s.capacity, s.allocatable))
			r.allocatable = append(r.allocatable, s.allocatable)
			r.available = append(r.available, min(s.available, s.allocatable))
		}
	}
	return r, nil
}

// of returns the part of a state that is about one resource, by zone. It is no copy.
func (r *report) of(s state, resource int) []int64 { return s[resource*r.zones:][:r.zones] }

// request leaves out what the node does not align.
func (r *report) request(asked amounts) request {
	need := make(request, len(r.resources))
	for i, name := range r.resources {
		need[i] = asked[name]
	}
	return need
}

// used returns what is allocatable and not free.
func (r *report) used(free state) state { return combine(r.allocatable, -1, free) }

// combine returns a + sign*b.
func combine(a state, sign int64, b state) state {
	result := slices.Clone(a)
	for i := range result {
		result[i] += sign * b[i]
	}
	return result
}

// totals adds a state up over the zones.
func (r *report) totals(s state) request {
	sums := make(request, len(r.resources))
	for i := range sums {
		sums[i] = r.allZones().sum(r.of(s, i))
	}
	return sums
}
