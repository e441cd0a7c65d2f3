package cache

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bridle-scheduler/bridle/internal/devices"
)

// lineUp sorts a gang's pods by the part that each would have in its unit.
type lineUp struct {
	// members are the real pods that the minimum needs.
	members []*Member
	// placeholders are those that wait, and then one stand-in for each that is missing.
	placeholders, standIns []*Member
	slots                  map[*Group][]*Pod
	replaced               []*Pod
	enlarged               bool
}

// formUnit decides which pods make up the gang's unit, and which go alone or wait for it.
func (c *Cache) formUnit(g *Gang) {
	u := g.Unit
	if g.awaitsOrders() || (g.phase == phaseRunning && len(g.app.Pending) == 0 && g.placeholders == 0 && !u.Waiting() && u.Hold == nil && !g.lacksPlaceholders()) {
		return
	}
	pending := inOrder(g.app.Pending)
	members, line := c.lineUp(g, pending)
	gathering := len(line.standIns) > 0 && !g.gatherAt.IsZero() && u.Hold == nil
	inFlight := g.binding > 0 && (g.phase == phaseWaiting || g.unwinding)
	obstructed := g.obstacle() != "" && len(members) > 0 && members[len(members)-1].State == Missing

	essential := map[*Pod]bool{}
	for _, m := range members {
		essential[m.Pod] = true
	}
	if len(members) == 0 || obstructed {
		c.Release(u)
	}
	if gathering || inFlight || obstructed {
		members = nil
	}
	u.Slots, u.Urgent, u.CompleteBy = line.slots, g.phase == phaseRunning, g.gatherAt
	if !sameMembers(u.Members, members) || !slices.Equal(u.Replaced, line.replaced) {
		u.Replaced = line.replaced
		c.setMembers(u, members)
	}
	for _, p := range pending {
		switch {
		case p.Leaving():
			c.setUnit(p, nil)
		case essential[p] && len(members) > 0:
			c.setUnit(p, u)
		case !essential[p] && !p.Placeholder && (g.phase == phaseRunning || g.phase == phaseOver):
			if p.Unit == nil || p.Unit != p.own {
				c.waitAlone(p)
			}
		default:
			c.setUnit(p, nil)
			if !gathering && !inFlight {
				c.Explain(p, g.cause())
			}
		}
	}
}

func (g *Gang) lacksPlaceholders() bool {
	return !g.TimedOut && slices.ContainsFunc(g.Groups, func(group *Group) bool { return group.Filled+group.lost < group.Required })
}

func (g *Gang) cause() Cause {
	message := fmt.Sprintf("Waiting for the gang of application %s to start", g.app.ID)
	if obstacle := g.obstacle(); obstacle != "" {
		return Cause{Kind: CauseGang, Message: message + ": " + obstacle, Gist: cmp.Or(g.loss, "trouble")}
	}
	return Cause{Kind: CauseGang, Message: message}
}

// lineUp returns the members that the gang's unit would have.
func (c *Cache) lineUp(g *Gang, pending []*Pod) ([]*Member, *lineUp) {
	line := &lineUp{slots: map[*Group][]*Pod{}}
	if g.phase > phaseRunning {
		return nil, line
	}
	paid := devices.SharedClaims{}
	for _, p := range pending {
		if p.Group != nil && !p.Placeholder {
			charge, shares := c.ledger.Member(p.Key, paid)
			line.members = append(line.members, &Member{Pod: p, Charge: charge, Sizes: sizes(p.Resources, charge), SharesClaim: shares})
		}
	}
	taken := map[*Group][]*Member{}
	line.members = slices.DeleteFunc(line.members, func(m *Member) bool {
		if m.Group.members+len(taken[m.Group]) >= m.Group.Required {
			return true
		}
		taken[m.Group] = append(taken[m.Group], m)
		return false
	})
	for _, group := range g.Groups {
		c.enlarge(group, taken[group])
		c.lineUpPlaceholders(line, group, taken[group])
	}
	c.dropSpareOrders(g)
	// Members that have their room do not wait for a lost placeholder to find new room.
	if g.phase == phaseRunning && len(line.members) > 0 && !line.enlarged {
		line.standIns = nil
		return line.members, line
	}
	return slices.Concat(line.members, line.placeholders, line.standIns), line
}

// enlarge makes a group's placeholders as large as its members turn out to be.
// Otherwise those that come first would start, and leave no room for the rest.
func (c *Cache) enlarge(group *Group, members []*Member) {
	for _, m := range members {
		size := c.placeholderSize(group)
		if m.Charge.Problem == "" && !slices.ContainsFunc(m.Sizes, size.Covers) {
			group.enlarged = size.Max(m.Sizes[0])
		}
	}
}

// lineUpPlaceholders fills the places of a group that its members leave, and deletes the placeholders that have none.
func (c *Cache) lineUpPlaceholders(line *lineUp, group *Group, members []*Member) {
	var slots, waiting []*Pod
	for _, p := range inOrder(group.placeholders) {
		switch tooSmall := !group.enlarged.FitsIn(p.Size); {
		case p.Leaving() && !p.LeavesBy.After(c.now()):
		case p.Node != nil && (p.Leaving() || tooSmall):
			line.replaced = append(line.replaced, p)
			line.enlarged = line.enlarged || tooSmall
		case p.Leaving():
		case tooSmall:
			c.discard(p)
		case p.Node != nil:
			slots = append(slots, p)
		default:
			waiting = append(waiting, p)
		}
	}
	kept := len(slots)
	for _, m := range members {
		if m.TakesSlot = !m.replaced && kept > 0; m.TakesSlot {
			kept--
		}
		m.asPlaceholder = group.gang.phase == phaseWaiting
	}
	open := max(0, group.Required-group.members-len(members))
	for ; kept > open; kept-- {
		c.discard(slots[len(slots)-1])
		slots = slots[:len(slots)-1]
	}
	if len(slots) > 0 {
		line.slots[group] = slots
	}
	open = max(0, open-kept-group.lost)
	if group.gang.TimedOut && group.gang.phase == phaseRunning {
		open = 0
	}
	for i, p := range waiting {
		if i < open {
			line.placeholders = append(line.placeholders, &Member{Pod: p, Sizes: sizes(p.Size, devices.Charge{})})
		} else {
			c.discard(p)
		}
	}
	if group.missing = max(0, open-len(waiting)); group.missing > 0 {
		line.standIns = append(line.standIns, slices.Repeat([]*Member{c.standIn(group)}, group.missing)...)
	}
	line.enlarged = line.enlarged || (group.enlarged != nil && open > 0)
}
