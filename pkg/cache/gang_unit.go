package cache

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bridle-scheduler/bridle/internal/devices"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

// lineUp sorts a gang's pods by the part that each would have in its unit.
type lineUp struct {
	// members are the real pods that the minimum needs.
	members []*Member
	// placeholders are those that wait for a node, and standIns has one for each that has yet to be created.
	placeholders, standIns []*Member
	// slots and replaced become the unit's Slots and Replaced.
	slots    map[*Group][]*Pod
	replaced []*Pod
	// enlarged is set if placeholders must be made again, at the size that their members have turned out to be.
	enlarged bool
	// urgent is set if the members are the rest of a gang that has started.
	urgent bool
	// short has the pods whose quorum lacks pods, each with a text that says how many.
	short map[*Pod]string
	// behind has the pods that may start only after the members have.
	behind map[*Pod]bool
}

// formUnit decides which pods make up the gang's unit, and which go alone or wait for it.
func (c *Cache) formUnit(g *Gang) {
	u := g.Unit
	if g.awaitsOrders() || g.gathersQuorum() {
		return
	}
	arrived := g.arrived
	g.arrived = nil
	if g.isComplete() {
		for _, p := range arrived {
			if p.Gang == g && p.State == Pending && p.Unit == nil && !p.Leaving() {
				c.waitAlone(p)
			}
		}
		return
	}
	pending := inOrder(g.Pending)
	members, line := c.lineUp(g, pending)
	// The unit stays empty while more members are expected, while an attempt
	// is under way, or while a placeholder that it needs cannot be made.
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
	u.Slots, u.Urgent, u.CompleteBy = line.slots, line.urgent, g.gatherAt
	if !sameMembers(u.Members, members) || !slices.Equal(u.Replaced, line.replaced) {
		u.Replaced = line.replaced
		c.setMembers(u, members)
	} else if g.hasQuorum() && u.Waiting() && len(pending) > len(members) && len(pending)-len(arrived) <= len(members) {
		c.changes.moved.add(u) // It has a choice of members for the first time, and its next turn finds which to pass over.
	}
	c.assignUnits(g, line, pending, essential, gathering || inFlight)
}

// assignUnits puts each waiting pod in the gang's unit, in one of its own, or in none. One that is in none
// says why, unless the wait is brief. Essential are the pods that the gang's minimum needs.
func (c *Cache) assignUnits(g *Gang, line *lineUp, pending []*Pod, essential map[*Pod]bool, brief bool) {
	for _, p := range pending {
		switch {
		case p.Leaving():
			c.setUnit(p, nil)
		case essential[p] && g.Unit.Waiting():
			c.setUnit(p, g.Unit)
		case line.short[p] != "":
			c.setUnit(p, nil)
			if g.gatherAt.IsZero() {
				c.Explain(p, Cause{Kind: CauseGang, Message: fmt.Sprintf("Waiting for the gang of %s: %s", g.Name(), line.short[p])})
			}
		case !essential[p] && !p.Placeholder && !line.behind[p] && g.letsOthersGo():
			if !p.waitsAlone() {
				c.waitAlone(p)
			}
		default:
			c.setUnit(p, nil)
			if !brief {
				c.Explain(p, g.cause())
			}
		}
	}
	g.allAlone = !slices.ContainsFunc(pending, func(p *Pod) bool { return !p.waitsAlone() })
	g.anyAlone = slices.ContainsFunc(pending, (*Pod).waitsAlone)
}

// isComplete reports whether a gang needs nothing, so that further pods go alone without a look at all the others.
func (g *Gang) isComplete() bool {
	if g.phase != phaseRunning || g.placeholders > 0 || g.Unit.Waiting() || g.Unit.Hold != nil || g.lacksPlaceholders() {
		return false
	}
	if len(g.Pending) == 0 {
		return true
	}
	return g.allAlone && (!g.hasQuorum() || (len(g.definition.Quorum.Splits) == 0 && g.definition.Unusable == nil)) &&
		!slices.ContainsFunc(g.Groups, func(group *Group) bool { return group.members < group.Required })
}

// letsOthersGo reports whether pods that the minimum does not need may start. For a
// PodGroup, pick has already marked those that may not, as short or as behind.
func (g *Gang) letsOthersGo() bool {
	return g.phase == phaseRunning || g.phase == phaseOver || (g.hasQuorum() && (g.binding == 0 || g.members().Required == 0))
}

func (g *Gang) lacksPlaceholders() bool {
	return !g.TimedOut && !g.hasQuorum() && slices.ContainsFunc(g.Groups, func(group *Group) bool { return group.Filled+group.lost < group.Required })
}

func (g *Gang) cause() Cause {
	message := fmt.Sprintf("Waiting for the gang of %s to start", g.Name())
	if obstacle := g.obstacle(); obstacle != "" {
		return Cause{Kind: CauseGang, Message: message + ": " + obstacle, Gist: cmp.Or(g.loss, "trouble")}
	}
	return Cause{Kind: CauseGang, Message: message}
}

// lineUp returns the members that the gang's unit would have, and what is to become of its other pods.
func (c *Cache) lineUp(g *Gang, pending []*Pod) ([]*Member, *lineUp) {
	if g.hasQuorum() {
		return c.lineUpQuorum(g, pending)
	}
	line := &lineUp{slots: map[*Group][]*Pod{}, urgent: g.phase == phaseRunning}
	if g.phase > phaseRunning {
		return nil, line
	}
	line.members = c.asMembers(slices.DeleteFunc(slices.Clone(pending), func(p *Pod) bool { return p.Group == nil || p.Placeholder }))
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

// asMembers returns a member for each pod. A claim that several of them share is charged to the first.
func (c *Cache) asMembers(pods []*Pod) (members []*Member) {
	paid := devices.SharedClaims{}
	for _, p := range pods {
		charge, shares := c.ledger.Member(p.Key, paid)
		members = append(members, &Member{Pod: p, Charge: charge, Sizes: sizes(p.Resources, charge), SharesClaim: shares})
	}
	return members
}

// enlarge makes a group's placeholders as large as its members turn out to be.
// Otherwise those that come first would start, and leave no room for the rest.
func (c *Cache) enlarge(group *Group, members []*Member) {
	for _, m := range members {
		size := c.placeholderSize(group)
		// A placeholder gets its model with its node, as a member does.
		covered := func(own workload.Resources) bool { return size.Covers(devices.WithoutModels(own)) }
		if m.Charge.Problem == "" && !slices.ContainsFunc(m.Sizes, covered) {
			group.enlarged = size.Max(devices.WithoutModels(m.Sizes[0]))
		}
	}
}

// makesWay reports whether a placeholder that is leaving will free its room for its own gang. A victim's goes to its preemptor.
func (c *Cache) makesWay(p *Pod) bool { return p.LeavesBy.After(c.now()) && !p.Preempted() }

// lineUpPlaceholders fills the places of a group that its members leave, and deletes the placeholders that have none.
func (c *Cache) lineUpPlaceholders(line *lineUp, group *Group, members []*Member) {
	var slots, waiting []*Pod
	for _, p := range inOrder(group.placeholders) {
		switch tooSmall := !group.enlarged.FitsIn(p.Size); {
		case p.Leaving() && !c.makesWay(p):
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
		m.TakesSlot = !m.replaced && kept > 0
		if m.TakesSlot {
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
			line.placeholders = append(line.placeholders, &Member{Pod: p, Sizes: c.ledger.Sizes(p.Object, p.Size)})
		} else {
			c.discard(p)
		}
	}
	if group.missing = max(0, open-len(waiting)); group.missing > 0 {
		standIn := c.standIn(group)
		for range group.missing {
			if group.gang.hasTopology {
				standIn = new(*standIn) // Each is in a slice of its own.
			}
			line.standIns = append(line.standIns, standIn)
		}
	}
	line.enlarged = line.enlarged || (group.enlarged != nil && open > 0)
}
