package core

import (
	"cmp"
	"slices"
)

// Reservation returns the node that core keeps for a pending pod, if any.
func (p *Pod) Reservation() string {
	return p.app.object.NodeReservedForAsk(string(p.Key))
}

// Unreserve opens the node that core keeps for a pending pod.
func (c *Core) Unreserve(p *Pod) {
	if nodeName := p.Reservation(); nodeName != "" {
		unreserve(c.partition, p.app.object, c.nodes[nodeName].object, p.object)
		c.roomFreed(nodeName)
	}
}

// roomFreed notes that a node has more to offer than in the last cycle.
func (c *Core) roomFreed(nodeName string) {
	c.rouse(nodeName)
	if n := c.nodes[nodeName]; n != nil && n.object != nil && n.object.IsReserved() {
		c.contested[nodeName] = struct{}{}
	}
}

// handOverReservations gives freed room to the pod whose turn it is. Core reserves
// a node for the first ask that it finds two seconds old, and the pod ahead of
// that one may have been a moment too young, or napping.
func (c *Core) handOverReservations() {
	c.returnReservations()
	contested := c.contested
	if len(contested) == 0 {
		return
	}
	c.contested = map[string]struct{}{}
	for nodeName := range contested {
		n := c.nodes[nodeName]
		if n == nil || n.object == nil {
			continue
		}
		for _, holder := range c.podsByKey(n.object.GetReservationKeys()) {
			if heir := c.heir(holder, nodeName); heir != nil {
				c.Unreserve(holder)
				c.Unreserve(heir)
				reserve(c.partition, heir.app.object, n.object, heir.object)
				c.displaced[nodeName] = cmp.Or(c.displaced[nodeName], holder)
			}
		}
	}
}

// returnReservations gives a node back to its holder once the heir is done with
// it. Otherwise any other pod could take the rest of the room that it has waited for.
func (c *Core) returnReservations() {
	for nodeName, holder := range c.displaced {
		possible := holder.Pending() && holder.Reservation() == "" && !c.Preempting(holder) && c.Room(holder, nodeName).Possible()
		if possible && c.nodes[nodeName].object.IsReserved() {
			continue
		}
		delete(c.displaced, nodeName)
		// The heir may have used up the quota, and core would then keep the node closed for an hour.
		if possible && c.decider.CouldUse(holder, nodeName) && c.WithinQuota(holder) {
			reserve(c.partition, holder.app.object, c.nodes[nodeName].object, holder.object)
			c.contested[nodeName] = struct{}{}
		}
	}
}

// heir returns the first pod ahead of a reservation's holder that could start on
// the node now. A newer pod of the same priority is none, or a large one would starve.
func (c *Core) heir(holder *Pod, nodeName string) *Pod {
	if holder.Placeholder || holder.RequiredNode != "" || c.Preempting(holder) {
		return nil
	}
	var ahead []*Pod
	line := holder.app.lineKey()
	for app := range c.waiting {
		if app.object == nil || app.yieldsTo != nil || app.lineKey() != line {
			continue
		}
		for p := range app.waiting {
			overtaken := p.Priority > holder.Priority || !p.Created.After(holder.Created)
			if overtaken && p.Pending() && inLine(p, holder) < 0 && c.Room(p, nodeName) == Reserved {
				ahead = append(ahead, p)
			}
		}
	}
	slices.SortFunc(ahead, inLine)
	for _, p := range ahead {
		provided := p.HasSlots() || c.Preempting(p) || c.Room(p, p.Reservation()) == Open
		if provided || !c.decider.CouldUse(p, nodeName) || !c.WithinQuota(p) {
			continue
		}
		if _, fits := c.decider.Victims(p, nodeName, nil); fits {
			return p
		}
	}
	return nil
}
