package core

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/apache/yunikorn-core/pkg/scheduler/objects"
	sicommon "github.com/apache/yunikorn-scheduler-interface/lib/go/common"
	"github.com/apache/yunikorn-scheduler-interface/lib/go/si"
	"go.uber.org/zap"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

const defaultRack = "/rack-default"

// node is a node that core knows, or that pods are bound to.
type node struct {
	// object is nil while core does not know it.
	object   *objects.Node
	capacity workload.Resources
	pods     map[*Pod]struct{}
	foreign  map[types.UID]*workload.Foreign
}

func (c *Core) node(name string) *node {
	n := c.nodes[name]
	if n == nil {
		n = &node{pods: map[*Pod]struct{}{}, foreign: map[types.UID]*workload.Foreign{}}
		c.nodes[name] = n
	}
	return n
}

func (c *Core) dropIfUnused(name string) {
	if n := c.nodes[name]; n != nil && n.object == nil && len(n.pods) == 0 && len(n.foreign) == 0 {
		delete(c.nodes, name)
	}
}

// moveTo records a pod's node, or that it has none.
func (c *Core) moveTo(p *Pod, name string) {
	if p.node != "" {
		delete(c.nodes[p.node].pods, p)
		c.dropIfUnused(p.node)
	}
	p.node = name
	if name != "" {
		c.node(name).pods[p] = struct{}{}
	}
}

func (c *Core) setNode(e cache.SetNode) {
	n := c.node(e.Name)
	opened := n.object == nil || !e.Capacity.FitsIn(n.capacity) || !n.object.IsSchedulable()
	switch {
	case n.object == nil:
		if !c.addNode(n, e) {
			return
		}
	case !e.Capacity.Equal(n.capacity):
		c.changeNode(&si.NodeInfo{NodeID: e.Name, Action: si.NodeInfo_UPDATE, SchedulableResource: toSI(e.Capacity)})
	}
	n.capacity = e.Capacity
	if e.Schedulable != n.object.IsSchedulable() {
		action := si.NodeInfo_DRAIN_NODE
		if e.Schedulable {
			action = si.NodeInfo_DRAIN_TO_SCHEDULABLE
		}
		c.changeNode(&si.NodeInfo{NodeID: e.Name, Action: action})
	}
	// Core would go on placing a pod on the node that it has reserved.
	for _, p := range c.podsByKey(n.object.GetReservationKeys()) {
		if !c.Room(p, e.Name).Possible() {
			c.resend(p)
		}
	}
	if opened {
		c.roomFreed(e.Name)
		c.decider.NodeOpened(e.Name)
	}
}

// addNode registers a node, and counts the pods that are already there.
func (c *Core) addNode(n *node, e cache.SetNode) bool {
	action := si.NodeInfo_CREATE_DRAIN
	if e.Schedulable {
		action = si.NodeInfo_CREATE
	}
	err := c.sendNode(&si.NodeInfo{NodeID: e.Name, Action: action, SchedulableResource: toSI(e.Capacity), Attributes: map[string]string{
		sicommon.HostName:     e.Name,
		sicommon.RackName:     defaultRack,
		sicommon.InstanceType: e.InstanceType,
		// The names under which Apache's shim sends the first two.
		"si.io/hostname": e.Name,
		"si.io/rackname": defaultRack,
	}})
	if err != nil {
		c.opts.Record(cache.Record{About: nodeReference(e.Name), Type: v1.EventTypeWarning, Reason: "NodeRejected", Action: "NodeRejected", Message: err.Error()})
		c.dropIfUnused(e.Name)
		return false
	}
	n.object = c.partition.GetNode(e.Name)
	for _, foreign := range n.foreign {
		c.sendForeign(foreign)
	}
	for p := range n.pods {
		c.count(p)
	}
	return true
}

func (c *Core) changeNode(info *si.NodeInfo) {
	if err := c.sendNode(info); err != nil {
		c.opts.Log.Error("Core refused a change to a node", zap.String("node", info.NodeID), zap.Error(err))
	}
}

// removeNode empties a node first. Left to itself, core would keep the asks and
// the foreign keys, and could panic on a swap that is half done.
func (c *Core) removeNode(name string) {
	n := c.nodes[name]
	if n == nil || n.object == nil {
		return
	}
	unsettled := c.podsByKey(n.object.GetReservationKeys())
	for _, allocation := range n.object.GetYunikornAllocations() {
		if p := c.pods[types.UID(allocation.GetAllocationKey())]; p != nil && p.swap != nil {
			if p.Placeholder {
				p = p.swap
			}
			unsettled = append(unsettled, p)
		}
	}
	for _, p := range unsettled {
		c.takeOut(p, si.TerminationType_STOPPED_BY_RM, "node removed")
	}
	cause := fmt.Errorf("node %s was removed", name)
	for _, p := range slices.Collect(maps.Keys(n.pods)) {
		if p.hold {
			c.forget(p, si.TerminationType_STOPPED_BY_RM)
			continue
		}
		c.decider.Cancel(p.Key, cause)
		c.takeOut(p, si.TerminationType_STOPPED_BY_RM, "node removed")
	}
	for _, foreign := range n.foreign {
		c.releaseForeign(foreign)
	}
	c.changeNode(&si.NodeInfo{NodeID: name, Action: si.NodeInfo_DECOMISSION})
	n.object = nil
	c.dropIfUnused(name)
	for _, p := range unsettled {
		c.submit(p)
	}
}

// resend makes core forget all that it has decided about a pending pod.
func (c *Core) resend(p *Pod) {
	c.takeOut(p, si.TerminationType_STOPPED_BY_RM, "asking again")
	c.submit(p)
}

func (c *Core) setForeign(foreign *workload.Foreign) {
	c.removeForeign(foreign.Key)
	n := c.node(foreign.Node)
	c.foreign[foreign.Key], n.foreign[foreign.Key] = foreign, foreign
	if n.object != nil {
		c.sendForeign(foreign)
	}
}

func (c *Core) removeForeign(uid types.UID) {
	foreign := c.foreign[uid]
	if foreign == nil {
		return
	}
	n := c.nodes[foreign.Node]
	delete(c.foreign, uid)
	delete(n.foreign, uid)
	if n.object != nil {
		c.releaseForeign(foreign)
		c.roomFreed(foreign.Node)
	}
	c.dropIfUnused(foreign.Node)
}

func (c *Core) sendForeign(foreign *workload.Foreign) {
	c.occupied = c.occupied.Add(foreign.Resources)
	err := c.sendAllocation(&si.Allocation{
		AllocationKey:    string(foreign.Key),
		NodeID:           foreign.Node,
		AllocationTags:   foreign.Tags,
		ResourcePerAlloc: toSI(foreign.Resources),
		Priority:         foreign.Priority,
	})
	if err != nil {
		c.opts.Log.Error("Core refused a foreign pod", zap.String("namespace", foreign.Namespace), zap.String("name", foreign.Name), zap.Error(err))
	}
	// Core's order of nodes would not follow a foreign pod.
	resort(c.nodes[foreign.Node].object)
}

func (c *Core) releaseForeign(foreign *workload.Foreign) {
	c.occupied = c.occupied.Sub(foreign.Resources)
	c.sendRelease("", string(foreign.Key), si.TerminationType_STOPPED_BY_RM, "the pod is gone")
	resort(c.nodes[foreign.Node].object)
}

func foreignTags() map[string]string {
	return map[string]string{sicommon.Foreign: sicommon.AllocTypeDefault}
}

// Nodes returns the names of the nodes that core knows, in no order.
func (c *Core) Nodes() iter.Seq[string] {
	return func(yield func(string) bool) {
		for name, n := range c.nodes {
			if n.object != nil && !yield(name) {
				return
			}
		}
	}
}
