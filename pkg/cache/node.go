package cache

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

// Node is a node of this scheduler, or the name of one that only pods refer to.
type Node struct {
	Name string
	// Object is nil unless the node exists and is ours.
	Object       *v1.Node
	InstanceType string
	Capacity     workload.Resources
	// Free is Capacity less all Pods, and may be negative. It is changed in place.
	Free workload.Resources
	// Pods are those that are bound or on their way here, of any scheduler.
	Pods map[types.UID]*Pod
	// Timed are those of them that have a LatestEnd, the soonest first.
	Timed []*Pod
	// Nominated are the pods for which another scheduler is making room here.
	Nominated []*Pod
	// Held is the room that holds keep here.
	Held []*HeldRoom

	index int
	// departed are pods with claims that have just gone.
	departed []departure
}

type departure struct {
	pod *v1.Pod
	at  time.Time
}

// NodeChange is a change to what a node offers, or to whom.
type NodeChange struct {
	Node *Node
	// Before is nil for a new node.
	Before *v1.Node
	// Resized is set unless only labels or taints have changed.
	Resized bool
}

// Node returns the node of that name if it is ours, and otherwise nil.
func (c *Cache) Node(name string) *Node {
	if n := c.nodes[name]; n != nil && n.Object != nil {
		return n
	}
	return nil
}

// Nodes returns our nodes, in no order.
func (c *Cache) Nodes() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for _, n := range c.nodes {
			if n.Object != nil && !yield(n) {
				return
			}
		}
	}
}

// Departed returns the pods that have gone so lately that their claims may still hold devices.
func (n *Node) Departed(now time.Time) (pods []*v1.Pod) {
	for _, d := range n.departed {
		if now.Sub(d.at) < Overstay {
			pods = append(pods, d.pod)
		}
	}
	return pods
}

func (n *Node) depart(pod *v1.Pod, now time.Time) {
	n.departed = slices.DeleteFunc(n.departed, func(d departure) bool { return now.Sub(d.at) >= Overstay })
	n.departed = append(n.departed, departure{pod, now})
}

// SetNode takes in a new or changed node that this scheduler owns.
func (c *Cache) SetNode(object *v1.Node, instanceType string) {
	n := c.node(object.Name)
	before := n.Object
	n.Object, n.InstanceType = object, instanceType
	c.ledger.SetNode(object)
	if before == nil {
		c.informNode(object, "NodeAccepted", "The node is accepted by the scheduler")
		c.changePodsOn(n)
	}
	resized := c.resize(n) || before == nil || before.Spec.Unschedulable != object.Spec.Unschedulable
	if resized || !maps.Equal(before.Labels, object.Labels) || !equality.Semantic.DeepEqual(before.Spec.Taints, object.Spec.Taints) {
		c.alter(NodeChange{n, before, resized})
	}
}

// RemoveNode takes in that a node is gone, or is ours no longer. Its pods count again if it comes back.
func (c *Cache) RemoveNode(name string) {
	n := c.Node(name)
	if n == nil {
		return
	}
	before := n.Object
	n.Object = nil
	c.ledger.RemoveNode(name)
	c.resize(n)
	c.alter(NodeChange{n, before, true})
	c.informNode(before, "NodeDeleted", "The node is removed from the scheduler")
	for len(n.Held) > 0 {
		c.changeUnit(n.Held[0].Hold.Unit)
		c.Release(n.Held[0].Hold.Unit)
	}
	for _, p := range c.changePodsOn(n) {
		if p.State == Binding {
			c.opts.Cancel(p.Key, fmt.Errorf("node %s was removed", name))
		} else if p.Placeholder {
			c.discard(p)
		}
	}
	c.dropIfUnused(n)
}

func (c *Cache) changePodsOn(n *Node) []*Pod {
	pods := inOrder(n.Pods)
	for _, p := range pods {
		c.changes.pods.add(p)
	}
	return pods
}

// resize brings a node's capacity up to date, and reports whether that changed it.
func (c *Cache) resize(n *Node) bool {
	var capacity workload.Resources
	if n.Object != nil {
		capacity = workload.NodeResources(n.Object).Add(c.ledger.Node(n.Name))
	}
	if capacity.Equal(n.Capacity) {
		return false
	}
	n.take(n.Capacity)
	n.give(capacity)
	n.Capacity = capacity
	return true
}

func (c *Cache) alter(change NodeChange) {
	c.changes.altered = append(c.changes.altered, change)
	if change.Resized {
		c.changes.nodes.add(change.Node)
	}
}

func (n *Node) take(size workload.Resources) {
	for name, amount := range size {
		n.Free[name] -= amount
	}
}

func (n *Node) give(size workload.Resources) {
	for name, amount := range size {
		n.Free[name] += amount
	}
}

func (c *Cache) node(name string) *Node {
	n := c.nodes[name]
	if n != nil {
		return n
	}
	n = &Node{Name: name, Free: workload.Resources{}, Pods: map[types.UID]*Pod{}, index: c.indexes}
	if last := len(c.spareIndexes) - 1; last >= 0 {
		n.index, c.spareIndexes = c.spareIndexes[last], c.spareIndexes[:last]
	} else {
		c.indexes++
	}
	c.nodes[name] = n
	return n
}

func (c *Cache) dropIfUnused(n *Node) {
	if n.Object == nil && len(n.Pods) == 0 && len(n.Nominated) == 0 && c.nodes[n.Name] == n {
		delete(c.nodes, n.Name)
		c.spareIndexes = append(c.spareIndexes, n.index)
	}
}

func (c *Cache) informNode(node *v1.Node, reason, message string) {
	c.opts.Write(kube.Event{About: kube.NodeReference(node), Type: v1.EventTypeNormal, Reason: reason, Action: reason, Message: message})
}
