package placement

import (
	"cmp"
	"iter"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// This file is the order of nodes where the queue file gives none. It keeps whole nodes' devices free for large jobs.

// deviceNames returns the devices of each node that has any.
func (pl *Planner) deviceNames() map[*cache.Node][]string {
	if pl.devices == nil {
		pl.devices = map[*cache.Node][]string{}
		for n := range pl.Cache.Nodes() {
			for name, amount := range n.Capacity {
				if amount > 0 && workload.IsDevice(name) {
					pl.devices[n] = append(pl.devices[n], name)
				}
			}
		}
	}
	return pl.devices
}

type rankedNode struct {
	*cache.Node
	rank [2]int64
}

// byRank keeps the order of equal nodes. It sorts only if the first will not do.
func byRank(nodes []rankedNode) iter.Seq[*cache.Node] {
	compare := func(a, b rankedNode) int {
		return cmp.Or(cmp.Compare(a.rank[0], b.rank[0]), cmp.Compare(a.rank[1], b.rank[1]))
	}
	return func(yield func(*cache.Node) bool) {
		if len(nodes) == 0 || !yield(slices.MinFunc(nodes, compare).Node) {
			return
		}
		slices.SortStableFunc(nodes, compare)
		for _, n := range nodes[1:] {
			if !yield(n.Node) {
				return
			}
		}
	}
}

// fewestDevicesFirst returns the nodes that have room for a size, by how many of its devices they would have left.
func (t *Trial) fewestDevicesFirst(size []amount) iter.Seq[*cache.Node] {
	wanted := slices.DeleteFunc(slices.Clone(size), func(a amount) bool { return !workload.IsDevice(a.name) })
	return func(yield func(*cache.Node) bool) {
		// The node of a gang's previous member was the fullest, and is fuller now.
		var previous *cache.Node
		if last := len(t.Places) - 1; last >= 0 && slices.Equal(amounts(t.Places[last].Size), size) {
			if previous = t.Places[last].Node; t.hasUnclaimed(previous, size) && !yield(previous) {
				return
			}
		}
		var others []rankedNode
		for n := range t.inCoreOrder() {
			if n == previous || !t.hasUnclaimed(n, size) {
				continue
			}
			var left int64
			for _, a := range wanted {
				left += t.unclaimed(n, a.name) - a.value
			}
			if left > 0 {
				others = append(others, rankedNode{n, [2]int64{left}})
			} else if !yield(n) {
				return
			}
		}
		byRank(others)(yield)
	}
}

// sparingDevices puts off the nodes on which a pod without devices would take CPU or memory that free devices need.
// Of those, the ones with fewest free devices and least CPU left go first, so that few nodes are spoiled.
func (t *Trial) sparingDevices(nodes iter.Seq[*cache.Node], size []amount) iter.Seq[*cache.Node] {
	return func(yield func(*cache.Node) bool) {
		var others []rankedNode
		for n := range nodes {
			if free := t.starvedDevices(n, size); free > 0 {
				others = append(others, rankedNode{n, [2]int64{free, t.unclaimed(n, workload.ResourceCPU)}})
			} else if !yield(n) {
				return
			}
		}
		byRank(others)(yield)
	}
}

// starvedDevices returns how many devices a node has free, if a size would leave them less than their share of it.
func (t *Trial) starvedDevices(n *cache.Node, size []amount) int64 {
	for _, device := range t.planner.devices[n] {
		free := t.unclaimed(n, device)
		for _, a := range size {
			share := float64(n.Capacity[a.name]) * float64(free) / float64(n.Capacity[device])
			if (a.name == workload.ResourceCPU || a.name == string(v1.ResourceMemory)) && float64(t.unclaimed(n, a.name)-a.value) < share {
				return free
			}
		}
	}
	return 0
}
