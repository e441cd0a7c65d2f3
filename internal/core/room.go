package core

import (
	"slices"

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
	n := c.nodes[name]
	switch required := p.RequiredNode == name; {
	case n == nil || n.object == nil || (!required && !n.object.IsSchedulable()):
		return Closed
	case !n.object.CanAllocate(p.size):
		if !n.object.FitInNode(p.size) {
			return TooSmall
		}
		return Full
	case !required && n.object.IsReserved() && !slices.Contains(n.object.GetReservationKeys(), string(p.Key)):
		return Reserved
	default:
		return Open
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

// exceeds returns the resources in which size passes room. As in core's limits,
// a resource that room does not name is unlimited.
func exceeds(size, room workload.Resources) []string {
	var names []string
	for name, left := range room {
		if size[name] > max(left, 0) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// deduct takes size off the resources that room names.
func deduct(room, size workload.Resources) {
	for name := range room {
		room[name] -= size[name]
	}
}
