package cycle

import (
	"slices"

	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// offer gives a turn to the units that could use the room that was freed on some nodes.
func (c *Cycle) offer(freed []*cache.Node) {
	c.freed.add(freed)
	c.waiting.RoomFreed(freed, c.hasRoom)
}

// offerByPlan is what that spares: for each unit that waits for room, a search of all nodes before every turn.
func (c *Cycle) offerByPlan() {
	if c.Without.FreedNodes && c.open {
		c.waiting.RoomFreed(c.freed.nodes, c.hasPlan)
	}
}

// passes reports whether a unit has no use for its turn, since others have taken the room that it was offered for.
// Most of those who were offered it with the unit are then in the same place, and leave the order with it.
func (c *Cycle) passes(u *cache.Unit) bool {
	if (c.Without.FreedNodes && c.hasPlan(u, nil)) || !c.waiting.Passes(u, c.freed.nodes, c.hasRoom) {
		return false
	}
	for _, other := range c.waiting.Offered() {
		if c.waiting.Passes(other, c.freed.nodes, c.hasRoom) {
			c.core.Dequeue(other)
		}
	}
	return true
}

// hasRoom reports whether a node has enough free to be worth a turn of a unit.
func (c *Cycle) hasRoom(u *cache.Unit, n *cache.Node) bool {
	if u.Gang != nil {
		fits := func(m *cache.Member) bool { return m.Least().FitsIn(n.Free) }
		return len(u.Replaced)+len(u.Slots) > 0 || slices.ContainsFunc(u.Members, fits)
	}
	// Each victim frees room that would do for all of many preemptors, and is held for one.
	return u.Least.FitsIn(n.Free) && (!u.Hold.Firm() || c.planner.HasRoomBesideFirmHolds(u, n))
}

// hasPlan takes the holds that have kept a unit out to do so still, since only its next review finds that they do not.
func (c *Cycle) hasPlan(u *cache.Unit, _ *cache.Node) bool {
	defer c.planner.EndTurn()
	t := c.viewOf(u)
	t.request.KeptOutBy = func(h *cache.Hold) bool { return slices.Contains(u.Verdict.KeptOutBy, h) || t.keptOutBy(h) }
	return t.refuses(u.Least) == nil && c.planner.Plan(t.request).Places != nil
}

// nodeList is a list without repeats.
type nodeList struct {
	nodes []*cache.Node
	has   map[*cache.Node]bool
}

func (l *nodeList) add(nodes []*cache.Node) {
	for _, n := range nodes {
		if l.has == nil {
			l.has = map[*cache.Node]bool{}
		}
		if !l.has[n] {
			l.has[n], l.nodes = true, append(l.nodes, n)
		}
	}
}

// forgetFreed is for when every unit that was offered freed room has had its turn.
func (c *Cycle) forgetFreed() {
	c.freed = nodeList{}
	c.waiting.Offered()
}
