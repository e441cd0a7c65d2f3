package core

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/apache/yunikorn-core/pkg/common"
	"github.com/apache/yunikorn-core/pkg/scheduler/objects"
	"github.com/apache/yunikorn-scheduler-interface/lib/go/si"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/pkg/cache"
)

const (
	// preemptionPatience is how long a preemptor may stay pending after its
	// victims have gone, before it may preempt again.
	preemptionPatience = 15 * time.Second
	// maxFruitless is how often pods are evicted for one that then fails to bind.
	maxFruitless = 2
)

var errPreempted = errors.New("the pod was preempted")

// preemption is a pod's wait for its victims.
type preemption struct {
	// node is empty if no victims could be found after all.
	node    string
	victims int
	// cleared is when the last of them left.
	cleared time.Time
}

// settle acts on the releases that core has started, and reports whether there were any.
//
// Core names at most two victims, not always approved ones, and gives up if they
// are smaller than the ask. So its word is taken on whether to preempt and
// where, and the victims are those that the Decider has approved for that node.
func (c *Core) settle(cycleStart time.Time) bool {
	c.mu.Lock()
	batches, plans := c.releases, c.plans
	c.releases = nil
	if len(plans) > 0 {
		c.plans = map[*Pod]map[string][]*Pod{}
	}
	c.mu.Unlock()

	for _, batch := range batches {
		var keys []string
		for _, release := range batch {
			keys = append(keys, release.AllocationKey)
		}
		named := c.podsByKey(keys)
		if batch[0].TerminationType == si.TerminationType_PREEMPTED_BY_SCHEDULER {
			c.correct(named, batch[0].Message, plans)
			continue
		}
		for _, placeholder := range named {
			c.placeholderReleased(placeholder)
		}
	}
	acted := len(batches) > 0
	for p, byNode := range plans {
		if p.Pending() && fellShort(p, cycleStart) && c.preemptUnaided(p, byNode) {
			acted = true
		}
	}
	return acted
}

// correct replaces the victims that core has named with the right ones.
func (c *Core) correct(named []*Pod, message string, plans map[*Pod]map[string][]*Pod) {
	for _, victim := range named {
		c.setPreempted(victim, false)
	}
	_, key, forAsk := strings.Cut(message, " ask: ")
	if !forAsk {
		_, queue, _ := strings.Cut(message, "queue : ")
		c.evict(c.decider.Affordable(named), "Preempted to enforce the lowered maximum of queue "+queue)
		return
	}
	p := c.pods[types.UID(key)]
	if p == nil || !p.Pending() {
		return
	}
	nodeName := p.Reservation()
	// If nobody is evicted, this is what lets the pod try again.
	c.preemptors[p] = &preemption{cleared: time.Now()}
	switch {
	case nodeName == "":
	case p.object.GetRequiredNode() != "":
		if victims, ok := c.decider.Victims(p, nodeName, c.evictableFor(p, nodeName)); ok {
			c.preempt(p, nodeName, victims)
		}
	default:
		if victims, ok := c.withinQuota(p, plans[p][nodeName]); ok {
			c.preempt(p, nodeName, victims)
		} else {
			c.Unreserve(p)
		}
	}
}

// fellShort reports whether core has just dropped a preemption only because
// the victims add up to less than the ask. The node's free room makes up the rest.
func fellShort(p *Pod, since time.Time) bool {
	return !p.object.HasTriggeredPreemption() && slices.ContainsFunc(p.object.GetAllocationLog(), func(entry *objects.AllocationLogEntry) bool {
		return entry.Message == common.PreemptionShortfall && !entry.LastOccurrence.Before(since)
	})
}

// preemptUnaided carries out the cheapest plan that still stands.
func (c *Core) preemptUnaided(p *Pod, byNode map[string][]*Pod) bool {
	for _, nodeName := range slices.SortedFunc(maps.Keys(byNode), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(byNode[a]), len(byNode[b])), cmp.Compare(a, b))
	}) {
		plan, n := byNode[nodeName], c.nodes[nodeName].object
		taken := slices.ContainsFunc(plan, func(victim *Pod) bool { return !victim.evictable() })
		if taken || (n.IsReserved() && p.Reservation() != nodeName) || c.Lacks(p, nodeName, plan) != nil {
			continue
		}
		if victims, ok := c.withinQuota(p, plan); ok {
			p.object.MarkTriggeredPreemption()
			reserve(c.partition, p.app.object, n, p.object)
			c.preempt(p, nodeName, victims)
			return true
		}
	}
	return false
}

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

// withinQuota adds to a node's victims until the preemptor also fits under the
// maximum of each queue above it.
func (c *Core) withinQuota(p *Pod, victims []*Pod) ([]*Pod, bool) {
	victims = slices.Clone(victims)
	for _, queue := range p.app.queues {
		room := fromCore(queue.GetMaxQueueSet())
		deduct(room, fromCore(queue.GetAllocatedResource()))
		for _, victim := range victims {
			if slices.Contains(victim.app.queues, queue) {
				deduct(room, victim.Size.Scale(-1))
			}
		}
		if exceeds(p.Size, room) == nil {
			continue
		}
		for candidate, take := range c.overGuarantee(p, victims) {
			helps := slices.ContainsFunc(exceeds(p.Size, room), func(name string) bool { return candidate.Size[name] > 0 })
			more := append(slices.Clip(victims), candidate)
			if helps && slices.Contains(candidate.app.queues, queue) && len(c.decider.Affordable(more)) == len(more) && take() {
				victims = more
				deduct(room, candidate.Size.Scale(-1))
			}
		}
		if exceeds(p.Size, room) != nil {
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

func (c *Core) preempt(p *Pod, nodeName string, victims []*Pod) {
	c.preemptors[p] = &preemption{node: nodeName, victims: len(victims), cleared: time.Now()}
	p.preempted = true
	for _, victim := range victims {
		victim.preemptor = p
	}
	c.evict(victims, fmt.Sprintf("Preempted by pod %s/%s of application %s in queue %s, to make room on node %s",
		p.Namespace, p.Name, p.app.ID, p.app.object.GetQueuePath(), nodeName))
}

func (c *Core) evict(victims []*Pod, message string) {
	c.decider.Evicting(victims)
	for _, victim := range victims {
		c.setPreempted(victim, true)
		if victim.hold {
			c.forget(victim, si.TerminationType_PREEMPTED_BY_SCHEDULER)
			continue
		}
		c.opts.Post(cache.Preempted{UID: victim.Key, Message: message})
		c.decider.Cancel(victim.Key, errPreempted)
	}
}

// setPreempted marks or spares a pod, and keeps its queue's total in step.
func (c *Core) setPreempted(p *Pod, preempted bool) {
	queue := p.app.object.GetQueue()
	switch {
	case p.object.IsPreempted() == preempted:
	case !preempted:
		p.object.MarkUnPreempted()
		queue.DecPreemptingResource(p.object.GetAllocatedResource())
	case p.object.MarkPreempted() == nil:
		queue.IncPreemptingResource(p.object.GetAllocatedResource())
	}
}

func (c *Core) victimGone(victim *Pod) {
	if preemption := c.preemptors[victim.preemptor]; preemption != nil {
		preemption.victims--
		preemption.cleared = time.Now()
	}
	victim.preemptor = nil
}

// retryPreemptors asks afresh for pods whose preemption did not help. Core lets an ask preempt once.
func (c *Core) retryPreemptors(now time.Time) {
	for p, preemption := range c.preemptors {
		if preemption.victims <= 0 && now.Sub(preemption.cleared) >= preemptionPatience {
			c.epoch++
			c.resend(p)
		}
	}
}

// Preempting reports whether a pod waits for its victims, or for what they held.
func (c *Core) Preempting(p *Pod) bool {
	return c.preemptors[p] != nil
}
