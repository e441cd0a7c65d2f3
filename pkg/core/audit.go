package core

import (
	"errors"
	"maps"
	"slices"

	"github.com/apache/yunikorn-core/pkg/common/security"
	"github.com/apache/yunikorn-core/pkg/scheduler/objects"
	"github.com/apache/yunikorn-core/pkg/scheduler/ugm"
	"github.com/apache/yunikorn-scheduler-interface/lib/go/si"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

var errMended = errors.New("the scheduler's records of the pod were at odds")

// View is what core itself holds, read from its own objects.
type View struct {
	Nodes map[string]workload.Resources
	Pods  map[types.UID]PodView
}

// PodView is an ask, which has no Node, or an allocation.
type PodView struct {
	Node string
	Size workload.Resources
}

// View reads core.
func (c *Core) View() View {
	view := View{Nodes: map[string]workload.Resources{}, Pods: map[types.UID]PodView{}}
	for _, n := range c.partition.GetNodes() {
		view.Nodes[n.NodeID] = fromCore(n.GetCapacity())
		for _, allocation := range append(n.GetYunikornAllocations(), n.GetForeignAllocations()...) {
			view.Pods[types.UID(allocation.GetAllocationKey())] = PodView{n.NodeID, fromCore(allocation.GetAllocatedResource())}
		}
	}
	for _, app := range c.partition.GetApplications() {
		for _, ask := range app.GetAllRequests() {
			if !ask.IsAllocated() {
				view.Pods[types.UID(ask.GetAllocationKey())] = PodView{Size: fromCore(ask.GetAllocatedResource())}
			}
		}
	}
	return view
}

// MendPod removes every trace of a pod, also those that only core's own objects have, and tells core of it afresh.
func (c *Core) MendPod(uid types.UID) {
	if a := c.allocations[uid]; a != nil {
		c.release(a, si.TerminationType_STOPPED_BY_RM, errMended.Error())
	}
	key := string(uid)
	release := func(app string) {
		removeAllocation(c.partition, &si.AllocationRelease{ApplicationID: app, AllocationKey: key, TerminationType: si.TerminationType_STOPPED_BY_RM})
	}
	for _, app := range c.partition.GetApplications() {
		if app.GetAllocationAsk(key) != nil {
			release(app.ApplicationID)
		}
	}
	for _, n := range c.partition.GetNodes() {
		if allocation := n.GetAllocation(key); allocation != nil {
			release(allocation.GetApplicationID())
			n.RemoveAllocation(key) // Its application may not have known of it.
		}
	}
	if p := c.opts.Cache.Pod(uid); p != nil {
		c.setPod(p)
	}
}

// MendNode tells core of a node afresh.
func (c *Core) MendNode(name string) {
	var pods []*cache.Pod
	for _, a := range c.allocations {
		if a.node == name {
			pods = append(pods, a.pod)
			c.release(a, si.TerminationType_STOPPED_BY_RM, errMended.Error())
		}
	}
	if c.partition.GetNode(name) != nil {
		c.sendNode(&si.NodeInfo{NodeID: name, Action: si.NodeInfo_DECOMISSION})
	}
	c.setNode(name)
	if n := c.opts.Cache.Node(name); n != nil {
		pods = slices.Collect(maps.Values(n.Pods))
	}
	for _, p := range pods {
		c.setPod(p)
	}
}

// MendSums compares the usage of each queue and user with the sum of its allocations.
// It corrects those that differ, and returns their names.
func (c *Core) MendSums() (mended []string) {
	byQueue, byUser := map[string]workload.Resources{}, map[string]map[*Queue]workload.Resources{}
	byApp := map[*application]workload.Resources{}
	for _, a := range c.allocations {
		if a.app != nil && a.node != "" {
			byApp[a.app] = byApp[a.app].Add(a.size)
		}
	}
	for app, size := range byApp {
		user := app.object.GetUser().User
		if byUser[user] == nil {
			byUser[user] = map[*Queue]workload.Resources{}
		}
		byUser[user][app.queue] = byUser[user][app.queue].Add(size)
		for q := app.queue; q != nil; q = q.Parent {
			byQueue[q.Name] = byQueue[q.Name].Add(size)
		}
	}
	mended = mendQueue(c.root.object, byQueue)
	for _, tracker := range ugm.GetUserManager().GetUserTrackers() {
		if user := tracker.GetResourceUsageDAOInfo().UserName; c.mendUser(user, byUser[user]) {
			mended = append(mended, "user "+user)
		}
	}
	for _, q := range c.queues {
		q.usageChanged()
	}
	return mended
}

// mendQueue goes from the leaves up, since core passes each correction on to the parents.
func mendQueue(queue *objects.Queue, sums map[string]workload.Resources) (mended []string) {
	for _, child := range queue.GetCopyOfChildren() {
		mended = append(mended, mendQueue(child, sums)...)
	}
	if missing := sums[queue.QueuePath].Sub(fromCore(queue.GetAllocatedResource())); !missing.IsZero() {
		queue.IncAllocatedResource(toCore(missing), false)
		mended = append(mended, "queue "+queue.QueuePath)
	}
	return mended
}

func (c *Core) mendUser(user string, sums map[*Queue]workload.Resources) (mended bool) {
	expected := map[string]workload.Resources{}
	for leaf, size := range sums {
		for q := leaf; q != nil; q = q.Parent {
			expected[q.Name] = expected[q.Name].Add(size)
		}
	}
	books := usageByQueue(Limit{User: user})
	// A child's path sorts after its parent's, and each correction reaches the parents too.
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(books))) {
		if books[path] == nil {
			continue
		}
		if excess := workload.Resources(books[path].ResourceUsage).Sub(expected[path]); !excess.IsZero() {
			// An id that no application has is charged to no group.
			ugm.GetUserManager().DecreaseTrackedResource(path, " ", toCore(excess), security.UserGroup{User: user}, false)
			books, mended = usageByQueue(Limit{User: user}), true
		}
	}
	return mended
}
