package core

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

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
	if c.lastTick.Equal(cycleStart) && c.preemptOverlooked(cycleStart) {
		acted = true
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
		c.evict(c.withStandIns(named), "Preempted to enforce the lowered maximum of queue "+queue)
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
		c.clearRequiredNode(p)
	default:
		if victims, ok := c.withinQuota(p, plans[p][nodeName]); ok {
			c.preempt(p, nodeName, victims)
		} else {
			c.Unreserve(p)
		}
	}
}

// clearRequiredNode evicts what keeps a DaemonSet's pod from its node.
func (c *Core) clearRequiredNode(p *Pod) {
	c.preemptors[p] = &preemption{cleared: time.Now()}
	if victims, ok := c.decider.Victims(p, p.RequiredNode, c.evictableFor(p, p.RequiredNode)); ok {
		c.preempt(p, p.RequiredNode, victims)
	}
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
		// The victims on a node that has died never leave.
		lost := preemption.node != "" && p.RequiredNode == "" && !c.decider.CouldUse(p, preemption.node)
		if lost || (preemption.victims <= 0 && now.Sub(preemption.cleared) >= preemptionPatience) {
			c.epoch++
			c.resend(p)
		}
	}
}

// Preempting reports whether a pod waits for its victims, or for what they held.
func (c *Core) Preempting(p *Pod) bool {
	return c.preemptors[p] != nil
}

// resumePreemption lets the other pods of a preemptor's queue look for victims
// again. Its reservation has kept them off its node.
func (c *Core) resumePreemption(of *application) {
	for app := range c.waiting {
		if !slices.Equal(app.queues, of.queues) {
			continue
		}
		for p := range app.waiting {
			if p.Pending() {
				allowPreemptionCheck(p.object)
			}
		}
	}
}
