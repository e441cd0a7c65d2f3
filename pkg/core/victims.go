package core

import (
	"cmp"
	"maps"
	"slices"

	"github.com/apache/yunikorn-core/pkg/scheduler/objects"
	"k8s.io/apimachinery/pkg/types"
)

// This file has core's rules on who may be preempted, for the victims that core has not named.

func (p *Pod) evictable() bool {
	return p.object != nil && p.node != "" && !p.object.IsPreempted() && !p.object.IsReleased()
}

// evictableFor returns the pods that core's rules let a DaemonSet's pod displace.
func (c *Core) evictableFor(p *Pod, nodeName string) []*Pod {
	var candidates []*Pod
	for other := range c.nodes[nodeName].pods {
		if other.evictable() && other.RequiredNode == "" && other.Priority <= p.Priority {
			candidates = append(candidates, other)
		}
	}
	slices.SortFunc(candidates, byExpendability)
	return candidates
}

// withStandIns returns the victims of a lowered maximum that disruption budgets
// allow. For each of the others it takes a pod of the same queue that is no larger.
func (c *Core) withStandIns(named []*Pod) []*Pod {
	victims := c.decider.Affordable(named)
	if len(victims) == len(named) {
		return victims
	}
	var candidates []*Pod
	for _, p := range c.pods {
		if p.evictable() && p.RequiredNode == "" && slices.Equal(p.app.queues, named[0].app.queues) && !slices.Contains(named, p) {
			candidates = append(candidates, p)
		}
	}
	slices.SortFunc(candidates, byExpendability)
	candidates = c.decider.Affordable(slices.Concat(victims, candidates))[len(victims):]
	for _, spared := range named {
		i := slices.IndexFunc(candidates, func(p *Pod) bool { return p.Size.FitsIn(spared.Size) && len(p.Size) == len(spared.Size) })
		if i >= 0 && !slices.Contains(victims, spared) {
			victims = append(victims, candidates[i])
			candidates = slices.Delete(candidates, i, i+1)
		}
	}
	return victims
}

// withinQuota adds to a node's victims until the preemptor also fits under the
// maximum of each queue above it.
func (c *Core) withinQuota(p *Pod, victims []*Pod) ([]*Pod, bool) {
	victims = slices.Clone(victims)
	for _, queue := range p.app.queues {
		room := quotaLeft(queue)
		for _, victim := range victims {
			if slices.Contains(victim.app.queues, queue) {
				deduct(room, victim.Size.Scale(-1))
			}
		}
		if p.Size.Above(room) == nil {
			continue
		}
		for candidate, take := range c.overGuarantee(p, victims) {
			helps := slices.ContainsFunc(p.Size.Above(room), func(name string) bool { return candidate.Size[name] > 0 })
			more := append(slices.Clip(victims), candidate)
			if helps && slices.Contains(candidate.app.queues, queue) && len(c.decider.Affordable(more)) == len(more) && take() {
				victims = more
				deduct(room, candidate.Size.Scale(-1))
			}
		}
		if p.Size.Above(room) != nil {
			return nil, false
		}
	}
	return victims, len(victims) > 0
}

// overGuarantee returns the pods that core's rules let p preempt, the most
// expendable first. Its take reports whether the pod's queue is still above its guarantee.
func (c *Core) overGuarantee(p *Pod, chosen []*Pod) func(yield func(candidate *Pod, take func() bool) bool) {
	queue := p.app.object.GetQueue()
	snapshots := map[*Pod]*objects.QueuePreemptionSnapshot{}
	for _, snapshot := range queue.FindEligiblePreemptionVictims(queue.QueuePath, p.object) {
		for _, allocation := range snapshot.PotentialVictims {
			candidate := c.pods[types.UID(allocation.GetAllocationKey())]
			if slices.Contains(chosen, candidate) {
				snapshot.RemoveAllocation(candidate.size)
			} else {
				snapshots[candidate] = snapshot
			}
		}
	}
	return func(yield func(*Pod, func() bool) bool) {
		for _, candidate := range slices.SortedFunc(maps.Keys(snapshots), byExpendability) {
			take := func() bool {
				left := fromCore(snapshots[candidate].GetRemainingGuaranteedResource())
				over := left == nil
				for name := range p.Size {
					over = over || left[name] < 0
				}
				if over {
					snapshots[candidate].RemoveAllocation(candidate.size)
				}
				return over
			}
			if !yield(candidate, take) {
				return
			}
		}
	}
}

// Protection orders pods by how much core would rather keep them.
func Protection(a, b *Pod) int {
	rank := func(p *Pod) int {
		switch {
		case !p.Preemptible:
			return 2
		case p.Originator:
			return 1
		default:
			return 0
		}
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Priority, b.Priority))
}

func byExpendability(a, b *Pod) int {
	return cmp.Or(Protection(a, b), b.Created.Compare(a.Created), cmp.Compare(a.Key, b.Key))
}
