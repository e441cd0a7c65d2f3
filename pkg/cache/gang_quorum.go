package cache

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// This file has the gangs that PodGroups declare. Such a gang starts when a quorum of its
// pods exists and fits. It never gives up, and so is only ever waiting or running.

// maxQuotaSample bounds the pods that are looked at to find a group's smallest.
const maxQuotaSample = 32

// quorumState is the part of a Gang that only a PodGroup has.
type quorumState struct {
	root *PodGroup
	// definition is nil if a group has changed since it was read.
	definition *workload.Gang
	// lacksPods is set while some pod waits for others to be created.
	lacksPods bool
	// countsSucceeded is set while waiting pods make a quorum only with those that have succeeded.
	countsSucceeded bool
	// startedWith is the last minimum that it has met. A later, higher one gives no right to go first.
	startedWith int
	// noReserve is set once the placeholders of its reserve have been refused.
	noReserve bool
	// drawsSingly is set once the pods for which the reserve was kept have found no room together. They then go one at a time.
	drawsSingly bool
	// unplaced has an example of each kind of pod that has kept the quorum from fitting: foundNoRoom or fitsNoNode.
	unplaced map[*Pod]int
}

func newQuorumGang(root *PodGroup, first *Pod) *Gang {
	g := &Gang{Policy: workload.Policy{Timeout: reserveTimeout}, PodSet: newPodSet(first.Object), app: first.App}
	g.root, g.Unit, g.requests = root, &Unit{App: first.App, Gang: g}, map[string]*placeholderRequest{}
	for _, name := range []string{"", workload.ReserveGroup} {
		g.Groups = append(g.Groups, &Group{TaskGroup: &workload.TaskGroup{Name: name}, gang: g, placeholders: map[types.UID]*Pod{}})
	}
	return g
}

// hasQuorum tells the gang of a PodGroup from one of task groups.
func (g *Gang) hasQuorum() bool { return g.root != nil }

// members has all real pods of such a gang, and reserve all its placeholders.
func (g *Gang) members() *Group { return g.Groups[0] }
func (g *Gang) reserve() *Group { return g.Groups[1] }

// advanceQuorum is the part of advanceGang for a PodGroup. A running gang that has lost all its room waits like a new one.
func (c *Cache) advanceQuorum(g *Gang) {
	if g.definition == nil {
		c.readDefinition(g)
	}
	members := g.members()
	// A driver that is made again needs all of minResources, and must not start in the room of its executors.
	lostAll := g.phase == phaseRunning && members.Filled == 0 && members.lost > 0
	if len(g.Pods) == g.placeholders || lostAll {
		c.dropPlaceholders(g)
	}
	if g.phase == phaseRunning && members.Filled+g.reserve().Filled == 0 && !g.makingWay() {
		g.phase, g.TimedOut, g.timerStart, g.timeoutAt = phaseWaiting, false, time.Time{}, time.Time{}
	}
	if g.phase == phaseWaiting || members.Filled >= members.Required {
		g.startedWith = members.Required
	}
	if g.phase == phaseRunning {
		g.reserve().Required = 0
	}
	if len(g.Pending) == 0 {
		g.countsSucceeded, g.drawsSingly, g.unplaced = false, false, nil
	}
	if members.Filled >= members.Required || members.Filled == 0 {
		members.lost = 0
	}
	if first := g.app; len(first.Pods) == 0 && len(g.Pods) > 0 {
		// Pods that ran before their composite was known are in applications of their own.
		g.app = inOrder(g.Pods)[0].App
		g.Unit.App = g.app
		c.changeUnit(g.Unit)
	}
}

// readDefinition builds the quorum from the gang's PodGroup and those below it.
func (c *Cache) readDefinition(g *Gang) {
	if _, err := c.rootOf(g.root); err != nil {
		g.definition = &workload.Gang{Quorum: &workload.Quorum{}, Unusable: err}
	} else {
		g.definition = g.root.Spec.Gang(func(key workload.GroupKey) (specs []*workload.PodGroup) {
			for _, child := range c.groups[key].children {
				specs = append(specs, child.Spec)
			}
			return specs
		})
	}
	g.members().Required, g.allAlone = g.definition.Quorum.Least(), false
	g.startedWith = cmp.Or(g.startedWith, g.members().Required)
	g.hasTopology = g.hasTopology || g.definition.Quorum.HasTopology()
	// Its units may have to go elsewhere now.
	for _, p := range inOrder(g.Pending) {
		if p.Unit != nil && (p.Unit == p.own || p == p.Unit.First) {
			c.changeUnit(p.Unit)
		}
	}
}

// gathersQuorum reports whether more pods are expected, and too few exist to be worth a look.
// A pod that still waits by itself needs that look, or it would start without the others.
func (g *Gang) gathersQuorum() bool {
	return g.hasQuorum() && g.phase == phaseWaiting && !g.gatherAt.IsZero() && !g.Unit.Waiting() && !g.anyAlone && len(g.Pods) < g.definition.Quorum.Pods
}

// lineUpQuorum picks the waiting pods that the gang lacks, or else those of its next part.
func (c *Cache) lineUpQuorum(g *Gang, pending []*Pod) ([]*Member, *lineUp) {
	line := &lineUp{slots: map[*Group][]*Pod{}, short: map[*Pod]string{}, behind: map[*Pod]bool{}}
	pending = slices.DeleteFunc(slices.Clone(pending), func(p *Pod) bool { return p.Placeholder || p.Leaving() })
	g.rank(pending)
	slices.SortStableFunc(pending, easiestFirst)
	picked := c.pick(g, line, pending)
	g.lacksPods = len(line.short) > 0
	picked = c.lineUpReserve(g, line, picked, pending)

	slices.SortFunc(picked, ByAge)
	line.members = c.asMembers(picked)
	return slices.Concat(line.members, line.placeholders, line.standIns), line
}

// easiestFirst orders the candidates for a quorum: by their rank, then the most urgent, then the smallest.
func easiestFirst(a, b *Pod) int {
	return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(b.Priority, a.Priority), workload.CompareSizes(a.Size, b.Size))
}

// pick returns the waiting pods that make the quorum whole. For each other pod that
// may not start by itself, it notes in line what that pod waits for.
func (c *Cache) pick(g *Gang, line *lineUp, pending []*Pod) []*Pod {
	if len(pending) == 0 {
		return nil
	}
	placed, succeeded := g.running(), g.succeeded()
	root, ch := g.divide(slices.Concat(placed, pending)), newChoice()
	whole := ch.fill(root)
	// The last pods of a job make no quorum by themselves. Once that is known, a further pod does not cost them their turn.
	g.countsSucceeded = !whole && len(succeeded) > 0 && (g.gatherAt.IsZero() || g.countsSucceeded)
	if g.countsSucceeded {
		root, ch = g.divide(slices.Concat(succeeded, placed, pending)), newChoice()
		whole = ch.fill(root)
	}
	if obstacle := c.obstacleOf(g, pending, whole); obstacle != nil || !whole {
		shortage := root.shortage()
		if obstacle != nil {
			shortage = obstacle.Error()
		}
		for _, p := range pending {
			line.short[p] = shortage
		}
		return nil
	}
	if len(ch.picked) == 0 {
		return pickPart(root, line, pending)
	}
	for _, p := range pending {
		line.behind[p] = true
	}
	required := g.members().Required
	line.urgent = g.phase == phaseRunning && required <= g.startedWith && (len(succeeded) == 0 || len(placed)+len(succeeded) < required)
	return ch.picked
}

func (g *Gang) divide(pods []*Pod) *part {
	root := divide(g.definition.Quorum, pods)
	if !g.definition.MinResources.IsZero() {
		root.min = max(1, root.min)
	}
	return root
}

// pickPart is for a gang that has its minimum. Its further parts start whole, one after the other.
func pickPart(root *part, line *lineUp, pending []*Pod) (picked []*Pod) {
	met, shortages := map[*part]bool{}, map[*part]string{}
	for _, p := range pending {
		pt := root.unmet(p, met)
		if pt == nil {
			continue
		}
		if _, known := shortages[pt]; !known {
			ch, started := newChoice(), pt.pods[0].Node != nil
			shortages[pt] = ""
			if !ch.fill(pt) {
				shortages[pt] = "in " + pt.name + ", " + pt.shortage()
			} else if picked == nil || (started && !line.urgent) {
				picked, line.urgent = ch.picked, started
			}
		}
		line.behind[p] = true
		if shortages[pt] != "" {
			line.short[p] = shortages[pt]
		}
	}
	return picked
}

// obstacleOf returns what keeps a gang from starting, whatever pods it has.
func (c *Cache) obstacleOf(g *Gang, pending []*Pod, whole bool) error {
	if g.definition.Unusable != nil || g.phase != phaseWaiting {
		return g.definition.Unusable
	}
	// A quorum that exists has got past the quota. What minResources adds has yet to.
	if whole && len(pending) > 1 {
		return nil
	}
	var sample []*v1.Pod
	for _, p := range pending[:min(len(pending), maxQuotaSample)] {
		sample = append(sample, p.Object)
	}
	return c.checkQuotas(g.root, sample)
}

// succeeded returns as many of the pods that have succeeded as could matter.
func (g *Gang) succeeded() (pods []*Pod) {
	quorum := g.definition.Quorum
	for _, group := range g.root.below() {
		for uid, object := range group.succeeded {
			if len(quorum.Splits) == 0 && len(pods) > quorum.Pods {
				break
			}
			if g.Pods[uid] == nil {
				pods = append(pods, &Pod{Object: object, State: Gone})
			}
		}
	}
	slices.SortFunc(pods, func(a, b *Pod) int { return cmp.Compare(a.Object.Name, b.Object.Name) })
	return pods
}

// Inseparable returns the pods that a preemption of this one takes, oldest first.
func (p *Pod) Inseparable() []*Pod {
	if p.Group == nil || p.Leaving() {
		return []*Pod{p}
	}
	g := p.Gang
	whole, splits := g.DisruptAll, []*workload.Split(nil)
	if g.definition != nil {
		// Only composites can ask for it below the top, and each has one split.
		quorum := g.definition.Quorum
		for quorum != nil && !quorum.DisruptAll && len(quorum.Splits) > 0 {
			splits = append(splits, &quorum.Splits[0])
			_, quorum = quorum.Splits[0].Part(p.Object)
		}
		whole = quorum != nil && quorum.DisruptAll
	}
	if !whole {
		return []*Pod{p}
	}
	return slices.DeleteFunc(inOrder(g.Pods), func(other *Pod) bool {
		return other.Group == nil || other.Node == nil || other.Leaving() ||
			slices.ContainsFunc(splits, func(split *workload.Split) bool { return split.PartOf(other.Object) != split.PartOf(p.Object) })
	})
}
