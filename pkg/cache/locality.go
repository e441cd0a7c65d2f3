package cache

import (
	"slices"

	"k8s.io/utils/ptr"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// Locality is some pods of a gang that want to be near each other.
type Locality struct {
	workload.PodTopology
	// Members are those of one unit, and Placed those that have a node already.
	Members []*Member
	Placed  []*Pod
	// Won is the node, if any, on which one that goes alone waits for its victims.
	Won *Node
	// Spare counts those that wait and are not in the unit.
	Spare int
}

// HasTopology reports whether the unit's nodes depend on those of other pods of its gang.
func (u *Unit) HasTopology() bool { return u.First.Group != nil && u.First.Gang.hasTopology }

// Localities returns those that have a member of the unit, each before those within it.
func (u *Unit) Localities() []Locality {
	if !u.HasTopology() {
		return nil
	}
	g, membersOf := u.First.Gang, map[*Pod][]*Member{}
	pods := slices.DeleteFunc(inOrder(g.Pods), func(p *Pod) bool { return p.Group == nil || p.Leaving() })
	for _, m := range u.Members {
		if m.State == Missing && membersOf[m.Pod] == nil {
			pods = append(pods, m.Pod)
		}
		membersOf[m.Pod] = append(membersOf[m.Pod], m)
	}
	var all []Locality
	add := func(topology workload.PodTopology, pods []*Pod) {
		l := Locality{PodTopology: topology}
		for _, p := range pods {
			switch {
			case membersOf[p] != nil:
				l.Members = append(l.Members, membersOf[p]...)
			case p.Node != nil:
				l.Placed = append(l.Placed, p)
			default:
				if l.Spare++; p.waitsAlone() && p.Unit.Hold.Firm() {
					l.Won = p.Unit.Hold.Places[0].Node
				}
			}
		}
		if len(l.Members) > 0 && topology != (workload.PodTopology{}) {
			all = append(all, l)
		}
	}
	if g.definition != nil {
		divide(g.definition.Quorum, pods).walk(func(pt *part) { add(workload.PodTopology{Topology: pt.Topology}, pt.pods) })
	}

	var asked []workload.PodTopology
	sets, first := map[workload.PodTopology][]*Pod{}, g.oldestRealPod()
	for _, p := range pods {
		own := p.Topology
		if p.Placeholder && own == nil && first != nil && first.Topology != nil && !first.Topology.ByAffinity {
			own = first.Topology
		}
		topology := ptr.Deref(own, workload.PodTopology{})
		if sets[topology] == nil {
			asked = append(asked, topology)
		}
		sets[topology] = append(sets[topology], p)
	}
	for _, topology := range asked {
		// A leader whose followers are yet to be created would take the tightest domain, in which they do not fit.
		if !topology.ByAffinity || len(sets[topology]) > 1 || sets[topology][0].State == Missing {
			add(topology, sets[topology])
		}
	}
	slices.SortStableFunc(all, func(a, b Locality) int { return len(b.Members) - len(a.Members) })
	if len(all) > 1 && len(all[1].Members) == len(u.Members) && all[1].refines(all[0]) {
		// Chosen by itself, the required domain might be one in which the preference cannot be met.
		all[1].Required = all[0].Required
		return all[1:]
	}
	return all
}

// refines reports whether a locality only adds a preferred label to another of the same pods, which requires one.
func (l Locality) refines(outer Locality) bool {
	return l.Required == workload.Level{} && l.Preferred.Label != "" && len(l.Placed) == len(outer.Placed) &&
		outer.PodTopology == workload.PodTopology{Topology: workload.Topology{Required: workload.Level{Label: outer.Required.Label}}}
}

// noteDomains lists the waiting units whose domains may be others than before. Looking at
// every spare pod whenever a member ends would take time with the square of the gang's size.
func (c *Cache) noteDomains(g *Gang) {
	before := g.placed
	g.placed = 0
	for _, group := range g.Groups {
		g.placed += group.Filled
	}
	if !g.hasTopology || g.placed == before {
		return
	}
	if g.placed < before && g.Unit.Waiting() {
		c.changes.moved.add(g.Unit)
	}
	if g.placed == 0 || before == 0 {
		c.moveAll(g)
	}
}

func (c *Cache) moveAll(g *Gang) {
	for _, p := range inOrder(g.Pending) {
		if p.Unit != nil {
			c.changes.moved.add(p.Unit)
		}
	}
}

func (pt *part) walk(visit func(*part)) {
	visit(pt)
	for _, parts := range pt.splits {
		for _, sub := range parts {
			sub.walk(visit)
		}
	}
}
