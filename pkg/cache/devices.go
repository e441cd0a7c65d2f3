package cache

import (
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/devices"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

// SetDevices takes in a new or changed DeviceClass, ResourceSlice or ResourceClaim.
func (c *Cache) SetDevices(object metav1.Object) {
	switch object := object.(type) {
	case *resourcev1.DeviceClass:
		c.ledger.SetClass(object)
	case *resourcev1.ResourceSlice:
		c.ledger.SetSlice(object)
	case *resourcev1.ResourceClaim:
		c.ledger.SetClaim(object)
	}
}

// RemoveDevices takes in that one of them is deleted.
func (c *Cache) RemoveDevices(object metav1.Object) {
	switch object := object.(type) {
	case *resourcev1.DeviceClass:
		c.ledger.RemoveClass(object.Name)
	case *resourcev1.ResourceSlice:
		c.ledger.RemoveSlice(object.Name)
	case *resourcev1.ResourceClaim:
		c.ledger.RemoveClaim(object.Namespace, object.Name)
	}
}

// SetModels takes in the resources that the queues name. The device models among them are counted from now on.
func (c *Cache) SetModels(resourceNames []string) { c.ledger.SetModels(resourceNames) }

// recharge passes on whatever has changed about the devices of nodes and pods.
func (c *Cache) recharge() {
	nodes, pods := c.ledger.Changes()
	for _, name := range nodes {
		if n := c.Node(name); n != nil && c.resize(n) {
			c.alter(NodeChange{n, n.Object, true})
		}
	}
	for _, uid := range pods {
		if p := c.pods[uid]; p != nil && p.Ask != nil {
			c.charge(p)
			c.changeMember(p)
		}
	}
	if len(nodes) > 0 {
		// What a missing member would be charged depends on the devices that there are.
		for g := range c.gangs {
			if g.namesDevices() && g.Unit.HasMissing() {
				c.changedGangs.add(g)
			}
		}
	}
}

// charge brings a pod's size up to date.
func (c *Cache) charge(p *Pod) {
	size := sizes(p.Resources, c.ledger.Pod(p.Key))[0]
	if size.Equal(p.Size) {
		return
	}
	if n := p.Node; n != nil {
		n.give(p.Size)
		n.take(size)
		c.changes.freed.add(n)
	}
	p.Size = size
	c.changes.pods.add(p)
	c.changeMember(p)
}

// sizes returns what a pod may come to with its devices, the most wanted first.
func sizes(requests workload.Resources, charge devices.Charge) []workload.Resources {
	if len(charge.Candidates) == 0 {
		return []workload.Resources{requests}
	}
	all := make([]workload.Resources, len(charge.Candidates))
	for i, candidate := range charge.Candidates {
		all[i] = requests.Max(candidate)
	}
	return all
}
