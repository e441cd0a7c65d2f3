package core

import (
	"errors"

	"github.com/apache/yunikorn-scheduler-interface/lib/go/si"
	"k8s.io/apimachinery/pkg/types"
)

var errMended = errors.New("the scheduler's records of the pod were at odds")

// MendPod removes every trace of a pod, also those that only core's own objects
// have, so that the cache can tell of it afresh. Any goroutine may call it.
func (c *Core) MendPod(uid types.UID) {
	c.loop.Post(func() {
		c.epoch++
		c.removeForeign(uid)
		if p := c.pods[uid]; p != nil {
			c.decider.Cancel(uid, errMended)
			c.forget(p, si.TerminationType_STOPPED_BY_RM)
			c.repay(p)
		}
		key := string(uid)
		for _, app := range c.partition.GetApplications() {
			if app.GetAllocationAsk(key) != nil {
				c.sendRelease(app.ApplicationID, key, si.TerminationType_STOPPED_BY_RM, errMended.Error())
			}
		}
		for _, n := range c.partition.GetNodes() {
			if allocation := n.GetAllocation(key); allocation != nil {
				c.sendRelease(allocation.GetApplicationID(), key, si.TerminationType_STOPPED_BY_RM, errMended.Error())
				// Its application may not have known of it.
				n.RemoveAllocation(key)
			}
		}
	})
}

// MendNode is MendPod for a node. Its pods count again when it comes back.
func (c *Core) MendNode(name string) {
	c.loop.Post(func() {
		c.epoch++
		c.removeNode(name)
		if c.partition.GetNode(name) != nil {
			c.changeNode(&si.NodeInfo{NodeID: name, Action: si.NodeInfo_DECOMISSION})
		}
	})
}
