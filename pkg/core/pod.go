package core

import (
	"slices"

	"github.com/apache/yunikorn-core/pkg/events"
	coremetrics "github.com/apache/yunikorn-core/pkg/metrics"
	"github.com/apache/yunikorn-core/pkg/scheduler/objects"
	schedulerevents "github.com/apache/yunikorn-core/pkg/scheduler/objects/events"
	sicommon "github.com/apache/yunikorn-scheduler-interface/lib/go/common"
	"github.com/apache/yunikorn-scheduler-interface/lib/go/si"
	"go.uber.org/zap"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// maxLogEntries bounds the causes that core keeps for one ask.
const maxLogEntries = 8

// allocation is what core has been told of a pod: an ask, or an allocation if it has a node.
//
// A pod becomes an ask only once it says why it waits. Core walks through all
// of an application's asks whenever one is allocated, and most pods never wait.
type allocation struct {
	pod *cache.Pod
	// app is nil for a pod that counts on its node alone.
	app    *application
	object *objects.Allocation
	node   string
	size   workload.Resources
	// logged is the last cause in its allocation log, of which there are entries.
	logged  string
	entries int
}

// nodeOf returns the node on which core should count a pod, if any.
func nodeOf(p *cache.Pod) string {
	if p.Node == nil || p.Node.Object == nil {
		return ""
	}
	return p.Node.Name
}

// isAsk leaves out a pod that a PreEnqueue plugin holds, which is no demand on its queue.
func isAsk(p *cache.Pod) bool { return p.State == cache.Pending && p.Cause.Kind != cache.CauseGate }

// releaseStale releases a pod that is no longer where core has it.
func (c *Core) releaseStale(p *cache.Pod) {
	a := c.allocations[p.Object.UID]
	if a == nil || a.pod != p {
		return
	}
	switch node := nodeOf(p); {
	case a.node == "" && (node != "" || isAsk(p)):
	case a.node != "" && a.node == node && (a.app != nil || a.size.Equal(p.Size)):
	case a.node != "" && p.State == cache.Pending:
		c.release(a, si.TerminationType_SCHEDULING_FAILED_ON_RM, p.LastFailure)
	default:
		c.release(a, si.TerminationType_STOPPED_BY_RM, "the pod is gone")
	}
}

func (c *Core) release(a *allocation, why si.TerminationType, message string) {
	request := &si.AllocationRelease{PartitionName: c.partition.Name, AllocationKey: string(a.pod.Key), TerminationType: why, Message: message}
	if app := a.app; app != nil {
		request.ApplicationID = app.id
		c.beforeRelease(app, a.pod)
		defer c.afterRelease(app, a)
	}
	if a.object.IsPreempted() && why == si.TerminationType_STOPPED_BY_RM {
		request.TerminationType = si.TerminationType_PREEMPTED_BY_SCHEDULER
	}
	delete(c.allocations, a.pod.Key)
	removeAllocation(c.partition, request)
	if a.app == nil {
		c.resortNode(a.node)
	} else if a.node != "" {
		coremetrics.GetSchedulerMetrics().AddReleasedContainers(1)
	}
}

// setPod gives core a pod's ask or allocation, or brings it up to date.
func (c *Core) setPod(p *cache.Pod) {
	a, node := c.allocations[p.Object.UID], nodeOf(p)
	switch {
	case node != "" && (a == nil || a.node == ""):
		a = c.allocate(p, node)
	case node == "" && !isAsk(p):
		return
	case a == nil && p.Cause.Message != "" && !p.Leaving():
		a = c.ask(p)
	case a != nil && !a.size.Equal(p.Size):
		c.resize(a)
	}
	if a == nil || a.app == nil {
		return
	}
	c.setPreempted(a, p.Preempted())
	if node == "" && p.Cause.Message != a.logged && a.entries < maxLogEntries {
		c.logCause(a)
	}
	a.app.showGang()
}

func (c *Core) ask(p *cache.Pod) *allocation {
	app := c.application(p.App)
	if c.enter(app) != nil {
		return nil
	}
	return c.send(p, app, "")
}

func (c *Core) allocate(p *cache.Pod, node string) *allocation {
	if p.Foreign() {
		return c.send(p, nil, node)
	}
	app := c.application(p.App)
	if err := c.force(app); err != nil {
		c.opts.Log.Error("Core refused a running pod, so it counts on its node alone", zap.Stringer("pod", p), zap.Error(err))
		return c.send(p, nil, node)
	}
	if p.Placeholder {
		// Core would start a gang timer of its own, which panics on a pod outside the task groups.
		app.run()
	}
	coremetrics.GetSchedulerMetrics().AddAllocatedContainers(1)
	return c.send(p, app, node)
}

// send gives core a pod as it is now. It returns nil if core refuses.
func (c *Core) send(p *cache.Pod, app *application, node string) *allocation {
	object := objects.NewAllocationFromSI(c.message(p, app, node))
	if _, _, err := c.partition.UpdateAllocation(object); err != nil {
		coremetrics.GetSchedulerMetrics().AddRejectedContainers(1)
		c.opts.Log.Error("Core refused a pod", zap.Stringer("pod", p), zap.Error(err))
		return nil
	}
	a := c.allocations[p.Key]
	if a == nil {
		a = &allocation{pod: p, app: app, object: object}
		c.allocations[p.Key] = a
		if app != nil {
			app.inCore++
		}
	}
	a.node, a.size = node, p.Size
	if app == nil {
		c.resortNode(node)
	} else if node != "" {
		c.usageChanged(app)
	}
	return a
}

func (c *Core) resize(a *allocation) {
	before := a.size
	if a.node != "" && a.pod.Placeholder {
		return // Core would book the difference to the wrong total.
	}
	// Core would later take the new size off a total of preempted pods that holds the old one.
	c.setPreempted(a, false)
	if c.send(a.pod, a.app, a.node) == nil || a.node == "" {
		return
	}
	c.resortNode(a.node)
	c.relax(a.app)
	for q := range a.app.queue.Path() {
		if slices.ContainsFunc(q.Used().Above(q.Max), func(name string) bool { return a.size[name] > before[name] }) {
			if c.effects.Overdrawn == nil {
				c.effects.Overdrawn = map[*cache.Pod]*Queue{}
			}
			c.effects.Overdrawn[a.pod] = q
		}
	}
}

// setPreempted marks or spares a pod, and keeps its queue's total in step.
func (c *Core) setPreempted(a *allocation, preempted bool) {
	switch queue := a.app.queue.object; {
	case a.object.IsPreempted() == preempted:
	case !preempted:
		a.object.MarkUnPreempted()
		queue.DecPreemptingResource(a.object.GetAllocatedResource())
	case a.object.MarkPreempted() == nil:
		queue.IncPreemptingResource(a.object.GetAllocatedResource())
	}
}

// logCause shows why a pod waits in the places where YuniKorn's users look for it.
func (c *Core) logCause(a *allocation) {
	cause, queue := a.pod.Cause, a.app.queue
	a.logged, a.entries = cause.Message, a.entries+1
	a.object.LogAllocationFailure(cause.Message, true)
	if room := queue.Headroom(); cause.Kind == cache.CauseQuota && a.size.Above(room) != nil {
		schedulerevents.NewAskEvents(events.GetEventSystem()).SendRequestExceedsQueueHeadroom(string(a.pod.Key), a.app.id, toCore(room), toCore(a.size), queue.Name)
	}
}

func (c *Core) message(p *cache.Pod, app *application, node string) *si.Allocation {
	message := &si.Allocation{
		AllocationKey:    string(p.Key),
		PartitionName:    c.partition.Name,
		NodeID:           node,
		ResourcePerAlloc: toSI(p.Size),
		Priority:         p.Priority,
	}
	if app == nil {
		message.AllocationTags = workload.ForeignTags(p.Object)
		return message
	}
	message.ApplicationID, message.Originator = app.id, p.App.Originator(p)
	message.TaskGroupName, message.Placeholder = p.TaskGroup, p.Placeholder
	message.PreemptionPolicy = &si.PreemptionPolicy{AllowPreemptSelf: p.Preemptible, AllowPreemptOther: p.MayPreempt}
	if message.AllocationTags = workload.AllocationTags(p.Object); p.RequiredNode != "" {
		message.AllocationTags[sicommon.DomainYuniKorn+sicommon.KeyRequiredNode] = p.RequiredNode
	}
	return message
}
