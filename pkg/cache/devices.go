package cache

import (
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/devices"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

// From the watches on DeviceClasses, ResourceSlices and ResourceClaims.
type (
	// DevicesChanged reports a new or changed object of one of the three kinds.
	DevicesChanged struct{ Object metav1.Object }
	// DevicesRemoved reports a deleted one.
	DevicesRemoved struct{ Object metav1.Object }
)

func (e DevicesChanged) apply(c *Cache) {
	switch object := e.Object.(type) {
	case *resourcev1.DeviceClass:
		c.ledger.SetClass(object)
	case *resourcev1.ResourceSlice:
		c.ledger.SetSlice(object)
	case *resourcev1.ResourceClaim:
		c.ledger.SetClaim(object)
	}
}

func (e DevicesRemoved) apply(c *Cache) {
	switch object := e.Object.(type) {
	case *resourcev1.DeviceClass:
		c.ledger.RemoveClass(object.Name)
	case *resourcev1.ResourceSlice:
		c.ledger.RemoveSlice(object.Name)
	case *resourcev1.ResourceClaim:
		c.ledger.RemoveClaim(object.Namespace, object.Name)
	}
}

// recount passes on whatever an event has changed about the devices of other nodes and pods.
func (c *Cache) recount() {
	nodes, pods := c.ledger.Changes()
	for _, name := range nodes {
		if n := c.nodes[name]; n != nil {
			c.advertise(n)
		}
	}
	for _, uid := range pods {
		if t := c.tasks[uid]; t != nil && t.app != nil {
			c.charge(t)
		} else if f := c.foreign[uid]; f != nil {
			c.chargeForeign(f.pod)
		}
	}
}

// sizeOf returns what a task is charged now. A placeholder holds devices without taking any.
func (c *Cache) sizeOf(t *task) (workload.Resources, devices.Charge) {
	if t.placeholder() {
		return c.ledger.GroupSize(t.ask.Resources), devices.Charge{}
	}
	charge := c.ledger.Pod(t.pod.UID)
	return withDevices(t.ask.Resources, charge), charge
}

func withDevices(size workload.Resources, charge devices.Charge) workload.Resources {
	if len(charge.Candidates) == 0 {
		return size
	}
	return size.Max(charge.Candidates[0])
}

// charge tells core if a task's size has changed.
func (c *Cache) charge(t *task) {
	if t.placeholder() {
		return // Core would book the difference to the wrong total.
	}
	size, charge := c.sizeOf(t)
	if size.Equal(t.size) && charge.Equal(t.charge) {
		return
	}
	resized := !size.Equal(t.size)
	t.size, t.charge = size, charge
	if t.state == Parked {
		c.park(t, Park{Failures: t.failures})
	}
	if resized || t.state == Asked {
		c.emit(Resize{Request: t.request(), Placed: t.node != ""})
	}
}
