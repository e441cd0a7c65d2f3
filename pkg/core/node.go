package core

import (
	"iter"
	"slices"

	"github.com/apache/yunikorn-core/pkg/rmproxy/rmevent"
	"github.com/apache/yunikorn-core/pkg/scheduler/objects"
	"github.com/apache/yunikorn-core/pkg/scheduler/policies"
	sicommon "github.com/apache/yunikorn-scheduler-interface/lib/go/common"
	"github.com/apache/yunikorn-scheduler-interface/lib/go/si"
	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

const defaultRack = "/rack-default"

// Nodes returns the nodes in the order of the partition's nodesortpolicy.
func (c *Core) Nodes() iter.Seq[*cache.Node] {
	return func(yield func(*cache.Node) bool) {
		c.partition.GetFullNodeIterator().ForEachNode(func(object *objects.Node) bool {
			n := c.opts.Cache.Node(object.NodeID)
			return n == nil || yield(n)
		})
	}
}

// NodeList is Nodes as a list, which must not be changed. The searches between two changes share one.
func (c *Core) NodeList() []*cache.Node {
	if c.nodeList == nil {
		c.nodeList = slices.Collect(c.Nodes())
	}
	return c.nodeList
}

// Packs reports whether that order starts with the fullest node.
func (c *Core) Packs() bool {
	return c.partition.GetNodeSortingPolicyType() == policies.BinPackingPolicy
}

func (c *Core) setNode(name string) {
	n, object := c.opts.Cache.Node(name), c.partition.GetNode(name)
	if n == nil {
		return
	}
	schedulable := !n.Object.Spec.Unschedulable
	if object == nil {
		c.addNode(n, schedulable)
		return
	}
	if !fromCore(object.GetCapacity()).Equal(n.Capacity) {
		c.sendNode(&si.NodeInfo{NodeID: name, Action: si.NodeInfo_UPDATE, SchedulableResource: toSI(n.Capacity)})
	}
	switch {
	case schedulable == object.IsSchedulable():
	case schedulable:
		c.sendNode(&si.NodeInfo{NodeID: name, Action: si.NodeInfo_DRAIN_TO_SCHEDULABLE})
	default:
		c.sendNode(&si.NodeInfo{NodeID: name, Action: si.NodeInfo_DRAIN_NODE})
	}
}

func (c *Core) addNode(n *cache.Node, schedulable bool) {
	action := si.NodeInfo_CREATE_DRAIN
	if schedulable {
		action = si.NodeInfo_CREATE
	}
	c.sendNode(&si.NodeInfo{NodeID: n.Name, Action: action, SchedulableResource: toSI(n.Capacity), Attributes: map[string]string{
		sicommon.HostName:     n.Name,
		sicommon.RackName:     defaultRack,
		sicommon.InstanceType: n.InstanceType,
		// The names under which Apache's shim sends the first two.
		"si.io/hostname": n.Name,
		"si.io/rackname": defaultRack,
	}})
}

// removeNodeIfGone comes after the node's pods have been released. Left to itself, core would keep their asks.
func (c *Core) removeNodeIfGone(name string) {
	if c.opts.Cache.Node(name) == nil && c.partition.GetNode(name) != nil {
		c.sendNode(&si.NodeInfo{NodeID: name, Action: si.NodeInfo_DECOMISSION})
	}
}

func (c *Core) sendNode(info *si.NodeInfo) {
	if info.Attributes == nil {
		info.Attributes = map[string]string{}
	}
	info.Attributes[sicommon.NodePartition] = c.partition.Name
	updateNodes(c.cluster, &rmevent.RMUpdateNodeEvent{Request: &si.NodeRequest{RmID: c.opts.Config.ClusterID, Nodes: []*si.NodeInfo{info}}})
	if err := c.answer(); err != nil {
		c.opts.Record(kube.Event{About: nodeReference(info.NodeID), Type: v1.EventTypeWarning, Reason: "NodeRejected", Action: "NodeRejected", Message: err.Error()})
	}
	// A queue's share is measured against the cluster where it has no guarantee or maximum.
	for _, q := range c.queues {
		q.usageChanged()
	}
}

// resortNode makes core's order of nodes follow a foreign pod or a resize, which it would not by itself.
func (c *Core) resortNode(name string) {
	if object := c.partition.GetNode(name); object != nil {
		object.SetOccupiedResource(object.GetOccupiedResource())
	}
}
