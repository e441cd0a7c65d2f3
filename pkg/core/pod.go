package core

import (
	"errors"
	"fmt"
	"time"

	"github.com/apache/yunikorn-core/pkg/common/resources"
	"github.com/apache/yunikorn-core/pkg/scheduler/objects"
	"github.com/apache/yunikorn-scheduler-interface/lib/go/si"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

var errPodGone = errors.New("the pod was deleted")

// Pod is one of our pods, from its first ask or its recovery until its release.
type Pod struct {
	cache.Request
	// Examined is the Decider's note of when it last looked for a reason.
	Examined Examination

	app  *application
	size *resources.Resource
	// candidate is the one of its charges that is in Size.
	candidate workload.Resources
	// object is core's, and nil while the pod is not in core.
	object *objects.Allocation
	// node is empty until the pod has one. Core need not know that node.
	node string
	// told is the cause that the cache has last been given.
	told cache.Cause

	// line is set while it is pending in one, and place is its index in the backlog.
	line  *line
	place int

	// swap links a member and the placeholder that is making way for it.
	swap *Pod
	// hold is set on a placeholder that has no pod, and owed on the member that left it.
	hold, owed bool
	// preemptor is the pod for which this one is being evicted.
	preemptor *Pod
	// fruitless counts the attempts that failed after pods were evicted for them.
	fruitless int
	preempted bool
}

// Examination is the last search for the reason why a pod waits.
type Examination struct {
	At    time.Time
	Epoch uint64
	// Cause has no Kind if none was found.
	Cause cache.Cause
}

// Pending reports whether the pod waits in core.
func (p *Pod) Pending() bool { return p.object != nil && p.node == "" && p.swap == nil }

// Tried reports whether core has got as far as a pending pod.
func (p *Pod) Tried() bool { return p.object.IsSchedulingAttempted() }

// track returns the record of a pod, brought up to date with a request.
func (c *Core) track(request cache.Request) *Pod {
	p := c.pods[request.Key]
	if p == nil {
		p = &Pod{app: c.application(request.Application)}
		c.pods[request.Key] = p
	}
	p.set(request)
	return p
}

func (p *Pod) set(request cache.Request) {
	p.Request, p.size, p.candidate = request, toCore(request.Size), nil
	if candidates := request.Charge.Candidates; len(candidates) > 0 {
		p.candidate = candidates[0]
	}
}

// Supposing returns a copy of the pod with another of its charges, for questions only.
func (p *Pod) Supposing(candidate workload.Resources) *Pod {
	other := *p
	other.Size, other.candidate = p.Resources.Max(candidate), candidate
	other.size = toCore(other.Size)
	return &other
}

// Recharge asks for a pending pod with another of its charges, and reports whether that was new.
func (c *Core) Recharge(p *Pod, candidate workload.Resources) bool {
	if candidate.Equal(p.candidate) {
		return false
	}
	c.takeOut(p, si.TerminationType_STOPPED_BY_RM, "asking for other devices")
	*p = *p.Supposing(candidate)
	c.submit(p)
	return true
}

func (c *Core) podsByKey(keys []string) []*Pod {
	pods := make([]*Pod, 0, len(keys))
	for _, key := range keys {
		if p := c.pods[types.UID(key)]; p != nil && p.object != nil {
			pods = append(pods, p)
		}
	}
	return pods
}

func (c *Core) ask(request cache.Request) {
	p := c.track(request)
	p.Examined, p.told = Examination{}, cache.Cause{}
	if !c.enqueue(p) {
		c.submit(p)
	}
}

// submit sends a pod's ask.
func (c *Core) submit(p *Pod) {
	rejection := c.enter(p.app)
	if rejection == nil {
		if err := c.add(p); err != nil {
			rejection = &cache.Rejection{Reason: err.Error()}
		}
	}
	c.setWaiting(p, rejection == nil)
	if rejection != nil {
		c.opts.Post(cache.Rejected{UID: p.Key, Rejection: *rejection})
	}
}

// add puts a pod in its application, which is in core.
func (c *Core) add(p *Pod) error {
	if err := c.sendAllocation(c.message(p)); err != nil {
		return err
	}
	p.object = p.app.object.GetAllocationAsk(string(p.Key))
	p.app.inCore++
	if p.node == "" {
		c.countPending(p, +1)
	} else {
		p.app.addSlot(p)
	}
	return nil
}

// allocated takes core's decision. A pod that was sent with its node is only being echoed.
func (c *Core) allocated(uid types.UID, nodeName string) {
	p := c.pods[uid]
	if p == nil || p.node != "" {
		return
	}
	c.countPending(p, -1)
	c.Unreserve(p) // A swap leaves the member's reservation behind.
	if p.app.inCore >= largeApplication {
		unlist(p) // A recovered allocation is not on that list either.
	}
	c.setWaiting(p, false)
	c.moveTo(p, nodeName)
	p.app.addSlot(p)
	p.owed = false
	c.dropSpareHolds(p)
	if c.preemptors[p] != nil {
		delete(c.preemptors, p)
		c.resumePreemption(p.app)
	}
	if _, reserving := c.reserving[p.app]; reserving && p.app.object.IsAccepted() && p.app.complete() {
		// Core waits for the exact total, which devices or a LimitRange can add to.
		p.app.run()
	}
	c.opts.Post(cache.Allocated{UID: uid, Node: nodeName, Size: p.Size, Devices: p.candidate})
	c.decider.Allocated(p, nodeName)
}

func (c *Core) place(request cache.Request, nodeName string) {
	p := c.track(request)
	if p.node == nodeName {
		return
	}
	c.decider.Cancel(p.Key, fmt.Errorf("the pod is bound to node %s", nodeName))
	c.setWaiting(p, false)
	c.takeOut(p, si.TerminationType_STOPPED_BY_RM, "bound elsewhere")
	c.repay(p)
	c.moveTo(p, nodeName)
	c.count(p)
}

// count tells core of a pod that is on a node, if core knows that node.
func (c *Core) count(p *Pod) {
	if c.nodes[p.node].object == nil {
		return
	}
	err := c.force(p.app, p.Placeholder)
	if err == nil {
		err = c.add(p)
	}
	if err != nil {
		c.opts.Log.Error("Core refused a running pod, so it counts on its node alone",
			zap.String("namespace", p.Namespace), zap.String("name", p.Name), zap.Error(err))
		c.setForeign(&workload.Foreign{Key: p.Key, Node: p.node, Resources: p.Size, Tags: foreignTags()})
	}
}

func (c *Core) resize(e cache.Resize) {
	p := c.pods[e.Key]
	if p == nil || (p.node != "" && !e.Placed) {
		return
	}
	// An ask is sent afresh, since a reservation or a swap may not fit its new size.
	resend := p.object != nil && p.node == ""
	if resend {
		c.takeOut(p, si.TerminationType_STOPPED_BY_RM, "resized")
	}
	p.set(e.Request)
	p.Examined.At = time.Time{}
	switch {
	case resend:
		c.submit(p)
	case p.object == nil:
	case p.object.IsPreempted():
		// Core would take the new size off a total that holds the old one.
		c.setPreempted(p, false)
		c.sendResize(p)
		c.setPreempted(p, true)
	default:
		c.sendResize(p)
	}
}

func (c *Core) sendResize(p *Pod) {
	if err := c.sendAllocation(c.message(p)); err != nil {
		c.opts.Log.Error("Core refused a pod's new size", zap.String("namespace", p.Namespace), zap.String("name", p.Name), zap.Error(err))
	}
	c.roomFreed(p.node)
}

// rollback gives an allocation back. Core drops the ask with it, so the cache asks again.
func (c *Core) rollback(e cache.Rollback) {
	p := c.pods[e.UID]
	if p == nil {
		return
	}
	if p.preempted {
		p.preempted = false
		p.fruitless++
	}
	nodeName, counted := p.node, p.object != nil
	c.moveTo(p, "")
	if !counted {
		return
	}
	c.remove(p, si.TerminationType_SCHEDULING_FAILED_ON_RM, e.Message)
	if e.Hold {
		c.hold(p, nodeName)
	}
	c.vacate(p.app)
}

func (c *Core) release(e cache.Release) {
	c.removeForeign(e.UID)
	p := c.pods[e.UID]
	if p == nil {
		return
	}
	c.decider.Cancel(p.Key, errPodGone)
	why := si.TerminationType_STOPPED_BY_RM
	if e.TimedOut {
		why = si.TerminationType_TIMEOUT
	}
	c.forget(p, why)
	c.repay(p)
}

func (c *Core) forget(p *Pod, why si.TerminationType) {
	c.setWaiting(p, false)
	c.takeOut(p, why, "the pod is gone")
	c.moveTo(p, "")
	delete(c.pods, p.Key)
}

// Withdraw takes the ask of a pod that fits nowhere out of core.
func (c *Core) Withdraw(p *Pod, refusal cache.Refusal) {
	c.epoch++
	c.takeOut(p, si.TerminationType_STOPPED_BY_RM, "the pod fits no node")
	c.setWaiting(p, true)
	// The pod is still charged against its queue's limits, so its application stays.
	c.enter(p.app)
	c.opts.Post(cache.Withdrawn{UID: p.Key, Refusal: refusal})
}

// Explain tells the cache why a pod waits, unless it has been told.
func (c *Core) Explain(p *Pod, cause cache.Cause) {
	if cause.Kind != "" && !cause.Same(p.told) {
		p.told = cause
		c.opts.Post(cache.Waiting{UID: p.Key, Cause: cause})
	}
}

// takeOut removes a pod's ask or allocation from core, if it has one.
func (c *Core) takeOut(p *Pod, why si.TerminationType, message string) {
	if p.backlogged() {
		c.leaveLine(p)
	} else if p.object != nil {
		c.remove(p, why, message)
		c.vacate(p.app)
	}
}

// remove releases a pod with the type that core expects for it.
func (c *Core) remove(p *Pod, why si.TerminationType, message string) {
	nodeName := p.object.GetNodeID()
	allocated := p.object.IsAllocated() && (p.swap == nil || p.Placeholder)
	if !allocated {
		c.countPending(p, -1)
		c.Unreserve(p)
		delete(c.preemptors, p)
	}
	switch {
	case p.Placeholder:
		why = c.retirePlaceholder(p, allocated, why)
	case p.swap != nil:
		c.abortSwap(p)
	}
	if p.object.IsPreempted() {
		why = si.TerminationType_PREEMPTED_BY_SCHEDULER
	}
	c.victimGone(p)
	p.object = nil
	p.app.inCore--
	if allocated {
		c.roomFreed(nodeName)
	}
	c.sendRelease(p.app.ID, string(p.Key), why, message)
	if why == si.TerminationType_TIMEOUT {
		// That type alone leaves the ask behind.
		c.sendRelease(p.app.ID, string(p.Key), si.TerminationType_STOPPED_BY_RM, message)
	}
}

func (c *Core) setWaiting(p *Pod, waiting bool) {
	app := p.app
	if waiting {
		app.waiting[p] = struct{}{}
		c.waiting[app] = struct{}{}
		return
	}
	delete(app.waiting, p)
	if len(app.waiting) == 0 {
		delete(c.waiting, app)
	}
}
