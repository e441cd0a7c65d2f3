package cycle

import (
	"slices"

	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// offer gives a turn to the units that could use the room that was freed on some nodes.
func (c *Cycle) offer(freed []*cache.Node) {
	c.freed.nodes = append(c.freed.nodes, freed...)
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
	if (c.Without.FreedNodes && c.hasPlan(u, nil)) || !c.withdrawOffer(u) {
		return false
	}
	for _, other := range c.waiting.TakeOffered() {
		if c.withdrawOffer(other) {
			c.core.Dequeue(other)
		}
	}
	return true
}

// withdrawOffer reports false unless a unit is in line only for room that has gone.
func (c *Cycle) withdrawOffer(u *cache.Unit) bool {
	gone := c.waiting.Passes(u, c.freed.since(u.Verdict.FreedSeen), c.hasRoom)
	if gone {
		u.Verdict.FreedSeen = c.freed.count()
	}
	return gone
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

// freedLog lists a node each time that it gains room, so that a unit looks only at what is new to it.
type freedLog struct {
	// nodes are the entries that a unit may still need, and dropped counts those before them.
	nodes   []*cache.Node
	dropped int
}

// count returns how many entries there have ever been.
func (l *freedLog) count() int { return l.dropped + len(l.nodes) }

func (l *freedLog) since(count int) []*cache.Node { return l.nodes[max(0, count-l.dropped):] }

// forgetFreed is for when every unit that was offered freed room has had its turn.
func (c *Cycle) forgetFreed() {
	c.freed = freedLog{dropped: c.freed.count()}
	c.waiting.TakeOffered()
}
