package cache

import (
	"maps"

	"k8s.io/apimachinery/pkg/api/equality"
)

// The ranks of the candidates for a quorum.
const (
	hasWonRoom = iota - 1
	untried
	foundNoRoom
	fitsNoNode
)

// rank ranks the waiting pods. Those for which pods were preempted stay in the quorum, or it would preempt again for others.
func (g *Gang) rank(pending []*Pod) {
	for _, p := range pending {
		p.rank = g.rankOf(p)
		if p.Cause.Kind == "" && p.Object.Status.NominatedNodeName != "" {
			p.rank = hasWonRoom // From an earlier scheduler.
		}
	}
	if h := g.Unit.Hold; h.Firm() {
		for _, place := range h.Places {
			place.Member.rank = hasWonRoom
		}
	}
}

// PassOver is for a PodGroup's unit that has not fitted. If the gang has more pods than its quorum needs, the
// next quorum prefers others to those that found no node. If it draws on a reserve, it tries one pod at a time.
// PassOver reports whether the unit's members may change.
func (c *Cache) PassOver(u *Unit) (changed bool) {
	g := u.Gang
	if !g.hasQuorum() || u.Hold.Firm() {
		return false
	}
	if u.DrawsOnReserve() && len(u.Members) > 1 && !g.drawsSingly {
		g.drawsSingly, changed = true, true
	}
	for p, usable := range u.Verdict.Diagnosis.Unplaced {
		rank := fitsNoNode
		if usable {
			rank = foundNoRoom
		}
		if len(g.Pending) > len(u.Pods()) && g.rankOf(p) < rank {
			if g.unplaced == nil {
				g.unplaced = map[*Pod]int{}
			}
			g.unplaced[p], changed = rank, true
			c.passedOver.add(g)
		}
	}
	if changed {
		c.changedGangs.add(g)
	}
	return changed
}

// rankOf goes by likeness, so that a pod which comes later does not push out an equal one that has been passed over.
func (g *Gang) rankOf(p *Pod) int {
	spec, rank := &p.Object.Spec, untried
	for unplaced, its := range g.unplaced {
		if other := &unplaced.Object.Spec; its > rank && p.Size.Equal(unplaced.Size) &&
			maps.Equal(spec.NodeSelector, other.NodeSelector) && equality.Semantic.DeepEqual(spec.Affinity, other.Affinity) {
			rank = its
		}
	}
	return rank
}

// forgetPassedOver is for a change to the nodes, after which any pod may be the one that fits.
// A gang that has won room keeps the members for which it has.
func (c *Cache) forgetPassedOver() {
	for _, g := range c.passedOver.take() {
		if g.Unit.Hold.Firm() {
			c.passedOver.add(g)
			continue
		}
		g.unplaced = nil
		c.changedGangs.add(g)
	}
}
