package cache

import (
	"slices"
	"time"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// HoldKind is why room is held, which decides whom it keeps out.
type HoldKind int

// The kinds of Hold.
const (
	// Draining waits for running pods to end. It keeps out the units that come after its own.
	Draining HoldKind = iota
	// Preempting waits for victims to go, and keeps out all others.
	Preempting
	// Keeping is room that a gang has already won, while placeholders come or go
	// or a failed bind is repeated. It keeps out all others too.
	Keeping
)

// Hold is room that is kept for a unit, on nodes and under the maxima of its queues.
type Hold struct {
	Unit *Unit
	Kind HoldKind
	// Version is the unit's, as it was planned.
	Version int
	// Places is empty if only quota is held.
	Places []Place
	Total  workload.Resources
	// Usable are all nodes that the unit could use. Its queue holds none of them for another.
	Usable *NodeSet
	// Awaited are the pods that are on their way out of the room.
	Awaited []*Pod
	// Victims are those of them that were preempted for it.
	Victims []*Pod
	// Avoided are those of all its places.
	Avoided []*Pod

	// Provisional is set while nothing is done for it, since more members are expected.
	Provisional bool

	// Deadline is when the hold gives way, and Lacking the least that it has yet
	// had to wait for. ReplanAt is when it may next look for better nodes. All three are the cycle's to change.
	Deadline, ReplanAt time.Time
	Lacking            float64
	// WholeBy is when the time limits of running pods make a Draining hold whole at the latest, or zero if they
	// do not tell. If only quota is held, it says nothing about nodes. The cycle keeps it up to date.
	WholeBy time.Time
	// Overtakers is nil until its end has been near.
	Overtakers *Overtakers
}

// Overtakers are the pods of a holder's queue that have a node, although they are younger or borrow.
type Overtakers struct {
	// Sizes is nil until the cycle first needs the total.
	Sizes map[*Pod]workload.Resources
	Total workload.Resources
}

// HeldRoom is a hold's part of one node.
type HeldRoom struct {
	Hold *Hold
	Size workload.Resources
	Pods []*Pod
	// Vacating are the pods here that give their own room to the hold. While
	// they are still there, it needs that much less of the room that is free.
	Vacating []*Pod
}

// Firm reports whether the hold keeps out even units that are ahead of its own.
func (h *Hold) Firm() bool { return h != nil && h.Kind != Draining }

// Vacating returns the pods that give their own room to the hold, on any node.
func (h *Hold) Vacating() []*Pod {
	if h.Kind == Preempting {
		return h.Victims
	}
	return h.Awaited
}

// Awaiting reports whether any of the awaited pods still has its room.
func (h *Hold) Awaiting() bool {
	return slices.ContainsFunc(h.Awaited, func(p *Pod) bool { return p.Node != nil })
}

// Holds returns all holds, oldest first. The caller must not keep the slice.
func (c *Cache) Holds() []*Hold { return c.holds }

// SetHold gives a unit a hold, in place of any that it had.
func (c *Cache) SetHold(h *Hold) {
	c.Release(h.Unit)
	h.Version, h.Unit.Hold = h.Unit.Version, h
	c.holds = append(c.holds, h)
	places := h.Places
	h.Places = nil
	for _, place := range places {
		c.addPlace(h, place)
	}
	for _, p := range h.Vacating() {
		if p.Node == nil {
			continue
		}
		if at := h.indexOn(p.Node); at >= 0 {
			p.Node.Held[at].Vacating = append(p.Node.Held[at].Vacating, p)
		}
	}
}

func (h *Hold) indexOn(n *Node) int {
	return slices.IndexFunc(n.Held, func(held *HeldRoom) bool { return held.Hold == h })
}

func (c *Cache) addPlace(h *Hold, place Place) {
	n := place.Node
	at := h.indexOn(n)
	if at < 0 {
		at, n.Held = len(n.Held), append(n.Held, &HeldRoom{Hold: h})
	}
	n.Held[at].Size = n.Held[at].Size.Add(place.Size)
	n.Held[at].Pods = append(n.Held[at].Pods, place.Member.Pod)
	h.Places, h.Total, h.Avoided = append(h.Places, place), h.Total.Add(place.Size), append(h.Avoided, place.Avoided...)
	if h.nominates(place) {
		c.opts.Nominator.Nominate(place.Member.Object, n.Name)
	}
}

// nominates reports whether a place is one that a pod has won, which the pods of other profiles must leave to it too.
func (h *Hold) nominates(place Place) bool {
	return h.Firm() && place.Member.State != Missing && !h.Unit.Supposed()
}

// Release ends a unit's hold, if it has one.
func (c *Cache) Release(u *Unit) {
	h := u.Hold
	if h == nil {
		return
	}
	u.Hold = nil
	c.holds = slices.DeleteFunc(c.holds, func(other *Hold) bool { return other == h })
	for _, place := range h.Places {
		place.Node.Held = slices.DeleteFunc(place.Node.Held, func(held *HeldRoom) bool { return held.Hold == h })
		if c.changes.freed.add(place.Node); h.nominates(place) {
			c.opts.Nominator.EndNomination(place.Member.Object, place.Node.Name)
		}
	}
	c.changes.released = append(c.changes.released, h)
	if h.Firm() && u.Gang == nil && u.HasTopology() && u.First.Gang.placed == 0 {
		c.moveAll(u.First.Gang) // Its node has held the others to one domain.
	}
}
