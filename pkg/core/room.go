package core

import (
	"iter"
	"slices"

	"github.com/apache/yunikorn-core/pkg/scheduler/objects"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// Room is core's view of whether a node can take a pod.
type Room int

// The answers, from best to worst.
const (
	// Open means that core will offer the node.
	Open Room = iota
	// Reserved means that the node has room, but is kept for another pod.
	Reserved
	// Full means that other pods would have to go first.
	Full
	// TooSmall means that the pod would not fit the empty node.
	TooSmall
	// Closed means that the node is cordoned, or unknown to core.
	Closed
)

// Possible reports whether the node could take the pod once others have gone.
func (r Room) Possible() bool { return r <= Full }

// Room returns core's view of a node for a pod. It reads no application, so it
// is safe inside a predicate.
func (c *Core) Room(p *Pod, name string) Room {
	if n := c.nodes[name]; n != nil && n.object != nil {
		return p.roomOn(n.object)
	}
	return Closed
}

func (p *Pod) roomOn(n *objects.Node) Room {
	switch required := p.RequiredNode == n.NodeID; {
	case !required && !n.IsSchedulable():
		return Closed
	case !n.CanAllocate(p.size):
		if !n.FitInNode(p.size) {
			return TooSmall
		}
		return Full
	case !required && n.IsReserved() && !slices.Contains(n.GetReservationKeys(), string(p.Key)):
		return Reserved
	default:
		return Open
	}
}

// Offers returns the nodes that are Open to a pod, in core's order. It is safe inside a predicate too.
func (c *Core) Offers(p *Pod) iter.Seq[string] {
	return func(yield func(string) bool) {
		c.partition.GetFullNodeIterator().ForEachNode(func(n *objects.Node) bool { return p.roomOn(n) != Open || yield(n.NodeID) })
	}
}

// Lacks returns the resources of which a known node would have too little for
// a pod, even once the given pods had gone.
func (c *Core) Lacks(p *Pod, name string, gone []*Pod) []string {
	available := c.nodes[name].object.GetAvailableResource()
	var lacking []string
	for resource, needed := range p.Size {
		free := int64(available.Resources[resource])
		for _, other := range gone {
			free += other.Size[resource]
		}
		if needed > max(free, 0) {
			lacking = append(lacking, resource)
		}
	}
	slices.Sort(lacking)
	return lacking
}

// deduct takes size off the resources that room names.
func deduct(room, size workload.Resources) {
	for name := range room {
		room[name] -= size[name]
	}
}
