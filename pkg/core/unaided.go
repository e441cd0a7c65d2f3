package core

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/apache/yunikorn-core/pkg/common"
	"github.com/apache/yunikorn-core/pkg/scheduler/objects"
)

// This file has the preemptions that core's rules allow, but that core does not carry out.

// shortfallMemory is how long core's consent to a preemption is taken to hold.
const shortfallMemory = 3 * tick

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

// preemptOverlooked looks, once a tick, for the preemptors about which core has
// asked the Decider nothing, and reports whether it found any.
func (c *Core) preemptOverlooked(now time.Time) bool {
	var daemons, starved []*Pod
	since := now.Add(-shortfallMemory)
	for app := range c.waiting {
		for p := range app.waiting {
			switch {
			case !p.Pending() || c.Preempting(p):
			case p.RequiredNode != "":
				daemons = append(daemons, p)
			case app.starvedIn != "" && p.object.GetPreemptCheckTime().After(since) && fellShort(p, since):
				starved = append(starved, p)
			}
		}
	}
	acted := false
	for _, p := range daemons {
		acted = c.preemptInFullCluster(p) || acted
	}
	for _, p := range starved {
		acted = c.preemptForQuotaAlone(p) || acted
	}
	return acted
}

// preemptInFullCluster serves a DaemonSet's pod that core has passed over,
// because it takes the size of the cluster for a quota.
func (c *Core) preemptInFullCluster(p *Pod) bool {
	name := p.object.GetRequiredNode()
	if name == "" && c.Room(p, p.RequiredNode).Possible() {
		c.resend(p) // It was sent before its node was there.
		return true
	}
	if name == "" || !p.Tried() || p.Reservation() != "" || c.Room(p, name) != Full || !c.WithinQuota(p) {
		return false
	}
	n := c.nodes[name].object
	for _, other := range c.podsByKey(n.GetReservationKeys()) {
		if other.RequiredNode == "" {
			c.Unreserve(other)
		}
	}
	p.object.MarkTriggeredPreemption()
	reserve(c.partition, p.app.object, n, p.object)
	c.clearRequiredNode(p)
	return true
}

// preemptForQuotaAlone serves a pod that has a node with room, and lacks only quota.
func (c *Core) preemptForQuotaAlone(p *Pod) bool {
	for name := range c.Nodes() {
		if c.Room(p, name) != Open {
			continue
		}
		if _, fits := c.decider.Victims(p, name, nil); fits {
			return c.preemptUnaided(p, map[string][]*Pod{name: nil})
		}
	}
	return false
}
