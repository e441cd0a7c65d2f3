package cache

import (
	"slices"
	"time"

	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// A reserve is the placeholders that keep what a group's minResources has beyond its pods. Unlike
// those of a task group they stand for no pod in particular, so a member takes as many as it needs.

// reserveTimeout is how long after its gang's start a reserve is kept.
const reserveTimeout = 5 * time.Minute

// IsReserve reports whether a pod is one of those placeholders.
func (p *Pod) IsReserve() bool { return p.Placeholder && p.Gang != nil && p.Gang.hasQuorum() }

// DrawsOnReserve reports whether some of those placeholders make way for the unit.
func (u *Unit) DrawsOnReserve() bool {
	return len(u.Replaced) > 0 && u.Gang.hasQuorum() && u.Gang.phase == phaseRunning
}

// lineUpReserve returns the picked pods with those that have a right to the room of minResources.
func (c *Cache) lineUpReserve(g *Gang, line *lineUp, picked, pending []*Pod) []*Pod {
	reserve := g.reserve()
	if (g.definition.MinResources.IsZero() && g.placeholders == 0) || (g.phase == phaseWaiting && g.binding > 0) {
		return picked
	}
	isPicked := map[*Pod]bool{}
	for _, p := range picked {
		isPicked[p] = true
	}
	spare := slices.DeleteFunc(slices.Clone(pending), func(p *Pod) bool { return isPicked[p] || line.short[p] != "" })
	if g.phase == phaseRunning {
		reserve.missing = 0
		c.dropSpareOrders(g)
		c.trimReserve(g)
		return c.drawOnReserve(g, line, picked, slices.DeleteFunc(spare, func(p *Pod) bool { return line.behind[p] }))
	}

	total := sizeOf(picked)
	for _, p := range spare {
		if len(picked) == 0 || len(g.definition.Quorum.Splits) > 0 || g.definition.Reserve(total, p.Size) == nil {
			break
		}
		picked, total = append(picked, p), total.Add(p.Size)
	}
	wanted := c.wantedReserve(g, picked, total)
	if reserve.MinMember > 0 && !wanted.Resources.Equal(reserve.Resources) {
		c.dropPlaceholders(g)
	}
	reserve.TaskGroup, reserve.Required = wanted, int(wanted.MinMember)
	c.lineUpPlaceholders(line, reserve, nil)
	c.dropSpareOrders(g)
	return picked
}

func sizeOf(pods []*Pod) (total workload.Resources) {
	for _, p := range pods {
		total = total.Add(p.Size)
	}
	return total
}

func (c *Cache) wantedReserve(g *Gang, picked []*Pod, total workload.Resources) *workload.TaskGroup {
	none := &workload.TaskGroup{Name: workload.ReserveGroup}
	if len(picked) == 0 || g.noReserve || len(g.root.succeeded) > 0 {
		return none
	}
	first := slices.MinFunc(picked, ByAge)
	wanted := g.definition.Reserve(total, first.Size)
	// Placeholders count against a ResourceQuota, and must not keep the real pods from being created.
	if wanted == nil || slices.ContainsFunc(c.quotas[g.app.Namespace], func(quota workload.Quota) bool { return !g.root.Spec.FitsTwice(quota) }) {
		return none
	}
	// A driver often has a pool of its own, which says nothing of where its workers go.
	selector, lacking := nodeaffinity.GetRequiredNodeAffinity(first.Object), g.definition.MinResources
	for n := range c.Nodes() {
		if selected, _ := selector.Match(n.Object); selected && !lacking.FitsIn(nil) { // A bad selector selects nothing.
			lacking = lacking.Sub(n.Capacity)
		}
	}
	wanted.Follow(first.Object, first.podGroup.key, lacking.FitsIn(nil))
	return wanted
}

// trimReserve deletes the placeholders that members have made needless by finding other room.
func (c *Cache) trimReserve(g *Gang) {
	kept := slices.DeleteFunc(inOrder(g.reserve().placeholders), (*Pod).Leaving)
	for _, p := range g.surplus(kept, g.unused(), func(workload.Resources) bool { return true }) {
		c.discard(p)
	}
}

// surplus takes placeholders from a reserve, the youngest first, until those that stay fit in
// the rest of minResources and what the others free is enough.
func (g *Gang) surplus(kept []*Pod, rest workload.Resources, enough func(freed workload.Resources) bool) (going []*Pod) {
	var freed workload.Resources
	keeps := sizeOf(kept)
	for _, p := range slices.Backward(kept) {
		if g.within(keeps, rest) && enough(freed) {
			break
		}
		going, freed, keeps = append(going, p), freed.Add(p.Size), keeps.Sub(p.Size)
	}
	return going
}

// drawOnReserve offers a running gang's placeholders to the pods for which they were kept.
func (c *Cache) drawOnReserve(g *Gang, line *lineUp, picked, spare []*Pod) []*Pod {
	var kept, unbound []*Pod
	for _, p := range inOrder(g.reserve().placeholders) {
		switch {
		case p.Node == nil:
			unbound = append(unbound, p)
		case !p.Leaving():
			kept = append(kept, p)
		case c.makesWay(p):
			line.replaced = append(line.replaced, p)
		}
	}
	rest := g.unused().Sub(sizeOf(picked))
	for _, p := range spare {
		switch draws := len(kept) > 0 && (g.within(p.Size, rest) || len(picked) == 0); {
		case draws && g.drawsSingly && len(picked) > 0 && !p.replaced:
			line.behind[p] = true
		case draws || p.replaced:
			picked, rest, line.urgent = append(picked, p), rest.Sub(p.Size), true
		}
	}
	for _, p := range unbound {
		if len(picked) > 0 {
			c.discard(p)
		} else if !p.Leaving() {
			line.placeholders, line.urgent = append(line.placeholders, &Member{Pod: p, Sizes: c.ledger.Sizes(p.Object, p.Size)}), true
		}
	}
	if len(picked) == 0 {
		line.replaced = nil
	} else if slices.ContainsFunc(picked, func(p *Pod) bool { return !p.replaced }) {
		line.replaced = append(line.replaced, kept...)
	}
	return picked
}

// unused returns what minResources has beyond the members that have a node.
func (g *Gang) unused() workload.Resources {
	rest := g.definition.MinResources
	for _, p := range g.Pods {
		if !p.Placeholder && p.Node != nil && !p.Leaving() {
			rest = rest.Sub(p.Size)
		}
	}
	return rest
}

// makeWay returns those of a reserve that must go for a plan which has counted on all of it: for room on
// the nodes, for room under the limits, and so that the gang keeps no more than its minResources.
func (c *Cache) makeWay(u *Unit, places []Place, allowed func(freed workload.Resources) bool) []*Pod {
	lacking, rest := map[*Node]workload.Resources{}, u.Gang.unused()
	for _, place := range places {
		place.Member.replaced, rest = true, rest.Sub(place.Size)
		if lacking[place.Node] == nil {
			lacking[place.Node] = workload.Resources{}.Sub(place.Node.Free)
			for _, held := range place.Node.Held {
				if held.Hold.Unit != u && held.Hold.Firm() {
					lacking[place.Node] = lacking[place.Node].Add(held.Size)
				}
			}
		}
		lacking[place.Node] = lacking[place.Node].Add(place.Size)
	}
	c.changedGangs.add(u.Gang)

	var going, kept []*Pod
	for _, p := range u.Replaced {
		if !p.Leaving() && lacking[p.Node].FitsIn(nil) {
			kept = append(kept, p)
			continue
		}
		going = append(going, p)
		if lacking[p.Node] != nil {
			lacking[p.Node] = lacking[p.Node].Sub(p.Size)
		}
	}
	freed := sizeOf(going)
	return append(going, u.Gang.surplus(kept, rest, func(more workload.Resources) bool { return allowed(freed.Add(more)) })...)
}

// within reports whether a size fits in what is left of minResources, in the resources that those name.
func (g *Gang) within(size, rest workload.Resources) bool {
	for name := range g.definition.MinResources {
		if name != workload.ResourcePods && size[name] > max(0, rest[name]) {
			return false
		}
	}
	return true
}
