package cache

import (
	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// node is a node that this scheduler owns.
type node struct {
	object       *v1.Node
	instanceType string
	// told is what core last heard of it.
	told SetNode
}

func (e NodeChanged) apply(c *Cache) {
	n, known := c.nodes[e.Node.Name]
	if !known {
		n = &node{}
		c.nodes[e.Node.Name] = n
	}
	n.object, n.instanceType = e.Node, e.InstanceType
	c.ledger.SetNode(e.Node)
	c.advertise(n)
	if !known {
		c.informNode(n, "NodeAccepted", "The node is accepted by the scheduler")
	}
}

// advertise tells core of a node, if anything that core cares about has changed.
func (c *Cache) advertise(n *node) {
	next := SetNode{
		Name:         n.object.Name,
		Capacity:     workload.NodeResources(n.object).Add(c.ledger.Node(n.object.Name)),
		Schedulable:  !n.object.Spec.Unschedulable,
		InstanceType: n.instanceType,
	}
	if next.Name != n.told.Name || next.Schedulable != n.told.Schedulable || !next.Capacity.Equal(n.told.Capacity) {
		n.told = next
		c.emit(next)
	}
}

func (e NodeRemoved) apply(c *Cache) {
	n := c.nodes[e.Name]
	if n == nil {
		return
	}
	delete(c.nodes, e.Name)
	c.ledger.RemoveNode(e.Name)
	c.emit(RemoveNode(e))
	c.informNode(n, "NodeDeleted", "The node is removed from the scheduler")
	for _, app := range inOrder(c.gangs) {
		for _, t := range app.inOrder(func(t *task) bool { return t.placeholder() && t.state == Running && t.node == e.Name }) {
			c.discard(t)
		}
		c.advance(app)
	}
}

func (c *Cache) informNode(n *node, reason, message string) {
	c.emit(Record{NodeReference(n.object), v1.EventTypeNormal, reason, reason, message})
}
