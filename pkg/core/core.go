// Package core embeds the YuniKorn core and is the only sender to it. Core's
// quirks end here.
//
// Core is run from one goroutine, the loop: it applies the cache's effects, runs
// one scheduling cycle, settles what the cycle has started, and repeats. So no
// request can race an allocation. Unless it says otherwise, a method may only
// be called on the loop, which is where a [Decider] is called.
//
// Core keeps process-wide state, so a process starts one Core, once.
//
// It is not for import from outside Bridle.
package core

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/yunikorn-core/pkg/common"
	"github.com/apache/yunikorn-core/pkg/events"
	"github.com/apache/yunikorn-core/pkg/handler"
	"github.com/apache/yunikorn-core/pkg/plugins"
	"github.com/apache/yunikorn-core/pkg/rmproxy/rmevent"
	"github.com/apache/yunikorn-core/pkg/scheduler"
	"github.com/apache/yunikorn-core/pkg/scheduler/objects"
	"github.com/apache/yunikorn-scheduler-interface/lib/go/si"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/config"
	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/dispatcher"
)

const (
	// tick is the period for what only time can start: reservations, preemption, clean-up.
	tick = time.Second
	// With many pods waiting, the period grows to restPerCycle times a cycle, up to maxTick.
	restPerCycle, maxTick = 100, 5 * time.Second
	// congestionPause is how long the loop waits at a time for the API server or the parking lot.
	congestionPause = 2 * time.Millisecond
	maxPause        = 250 * time.Millisecond
	// forever stands in for core's timers that would act beside the loop.
	forever = 100 * 365 * 24 * time.Hour
)

// Decider knows what core cannot: whether a pod really fits a node.
type Decider interface {
	// Fits returns nil if the pod may go on the node now.
	Fits(pod *Pod, node string) error
	// MaySwap returns nil if the pod may take the room of its gang's placeholder on the node.
	MaySwap(pod *Pod, node string) error
	// MayReserve reports whether the node is worth closing to others until the pod fits.
	MayReserve(pod *Pod, node string) bool
	// CouldUse reports whether the pod selects the node and tolerates its taints. It is cheap.
	CouldUse(pod *Pod, node string) bool
	// Victims returns the fewest candidates whose going lets the pod fit the node.
	Victims(pod *Pod, node string, candidates []*Pod) ([]*Pod, bool)
	// Affordable returns those of the pods that may all be preempted, preferring the first.
	Affordable(victims []*Pod) []*Pod
	// Evicting announces pods that are being preempted.
	Evicting(victims []*Pod)
	// Allocated starts a pod on its way to the node. The decision is visible once it returns.
	Allocated(pod *Pod, node string)
	// Cancel ends what Allocated has started, if it is still under way.
	Cancel(uid types.UID, cause error)
	// NodeOpened announces a node that is new to core, or has more to offer than before.
	NodeOpened(node string)
	// Congested reports whether more allocations would only queue up.
	Congested() bool
	// Review runs between cycles, and returns how soon it wants to run again.
	// Idle is set if the last cycle found nothing to do.
	Review(idle bool) time.Duration
}

// Options are what a Core needs. Its functions must not block.
type Options struct {
	Config    *config.Config
	BuildInfo map[string]string
	Log       *zap.Logger
	// Post receives what the cache must know.
	Post func(cache.Event)
	// Record receives core's own events about pods and nodes.
	Record func(cache.Record)
	// Dump returns the shim's part of the state dump, as a JSON object. It may block.
	Dump func() (string, error)
}

// Core is a running YuniKorn core.
type Core struct {
	opts      Options
	loop      *dispatcher.Loop
	decider   Decider
	scheduler *scheduler.Scheduler
	cluster   *scheduler.ClusterContext
	partition *scheduler.PartitionContext
	rest      http.Handler

	nodes   map[string]*node
	pods    map[types.UID]*Pod
	foreign map[types.UID]*workload.Foreign
	// occupied is what foreign pods take of the nodes that core knows.
	occupied workload.Resources
	apps     map[string]*application
	// waiting are the applications with pods that are pending or withdrawn.
	waiting map[*application]struct{}
	// reserving are the gangs that are still collecting placeholders.
	reserving  map[*application]struct{}
	preemptors map[*Pod]*preemption
	history    appHistory
	spotlight  spotlight
	// backlogs are the lines with pods that core has yet to hear of.
	lines    map[lineKey]*line
	backlogs map[*line]struct{}
	// refused are the pods that a predicate has refused in this cycle.
	refused, napping map[*Pod]struct{}
	napEnds          time.Time
	// contested are the reserved nodes on which room has been freed since the last cycle.
	contested map[string]struct{}
	// displaced are the pods whose reservation has gone to one ahead of them, by node.
	displaced map[string]*Pod
	// overstated are the applications whose highest priority is, for this cycle.
	overstated []*application
	holdSerial int

	open bool
	// idle is set if the last cycle decided nothing.
	idle     bool
	pending  int
	epoch    uint64
	lastTick time.Time
	pauses   atomic.Int32
	pausedAt time.Time
	// rejection is the answer to the request just sent, if that was a no.
	rejection string

	// mu guards what core's own goroutines write.
	mu       sync.Mutex
	releases [][]*si.AllocationRelease
	plans    map[*Pod]map[string][]*Pod
}

// Start starts core's services and registers with it. Nothing is scheduled before Open.
func Start(opts Options) (*Core, error) {
	c := &Core{
		opts:       opts,
		loop:       dispatcher.New(),
		scheduler:  scheduler.NewScheduler(),
		nodes:      map[string]*node{},
		pods:       map[types.UID]*Pod{},
		foreign:    map[types.UID]*workload.Foreign{},
		apps:       map[string]*application{},
		waiting:    map[*application]struct{}{},
		reserving:  map[*application]struct{}{},
		preemptors: map[*Pod]*preemption{},
		spotlight:  spotlight{asking: map[*objects.Queue]*askers{}},
		refused:    map[*Pod]struct{}{},
		napping:    map[*Pod]struct{}{},
		contested:  map[string]struct{}{},
		displaced:  map[string]*Pod{},
		lines:      map[lineKey]*line{},
		backlogs:   map[*line]struct{}{},
		plans:      map[*Pod]map[string][]*Pod{},
	}
	c.cluster = c.scheduler.GetClusterContext()
	dropInboxes(c.scheduler)
	objects.SetCompletingTimeout(forever)
	events.GetEventSystem().StartService()
	c.scheduler.StartService(handler.EventHandlers{SchedulerEventHandler: c.scheduler, RMProxyEventHandler: callback{c}}, true)

	result := make(chan *rmevent.Result)
	c.scheduler.HandleEvent(&rmevent.RMRegistrationEvent{Channel: result, Registration: &si.RegisterResourceManagerRequest{
		RmID:        opts.Config.ClusterID,
		Version:     opts.BuildInfo["buildVersion"],
		PolicyGroup: opts.Config.PolicyGroup,
		BuildInfo:   opts.BuildInfo,
		Config:      opts.Config.Queues,
		ExtraConfig: opts.Config.Extra,
	}})
	if r := <-result; !r.Succeeded {
		return nil, fmt.Errorf("core refused the configuration: %s", r.Reason)
	}
	plugins.RegisterSchedulerPlugin(callback{c})
	c.partition = c.cluster.GetPartition(common.GetNormalizedPartitionName("", opts.Config.ClusterID))
	if c.partition == nil {
		return nil, errors.New(`the queue file has no partition "default"`)
	}
	c.rest = c.spotlight.whole(startREST(c.cluster))
	return c, nil
}

// Run is the loop. It returns when ctx ends.
func (c *Core) Run(ctx context.Context, decider Decider) {
	c.decider = decider
	c.loop.Run(ctx, c.step)
}

// REST returns core's REST API. Any goroutine may call it.
func (c *Core) REST() http.Handler { return c.rest }

// Open starts scheduling, and calls opened, once all that was sent before is in
// core. Any goroutine may call it.
func (c *Core) Open(opened func()) {
	c.loop.Post(func() {
		c.open = true
		opened()
	})
}

// Pause keeps core from scheduling until all that is sent before resume is in
// core, or for maxPause. Any goroutine may call either.
func (c *Core) Pause() (resume func()) {
	c.pauses.Add(1)
	return func() { c.loop.Post(func() { c.pauses.Add(-1) }) }
}

// paused lets a cycle through now and then, however the pauses overlap.
func (c *Core) paused(now time.Time) bool {
	if c.pauses.Load() > 0 && c.pausedAt.IsZero() {
		c.pausedAt = now
	} else if c.pauses.Load() == 0 || now.Sub(c.pausedAt) >= maxPause {
		c.pausedAt = time.Time{}
	}
	return !c.pausedAt.IsZero()
}

// Wake makes core look at its pending asks again. Any goroutine may call it.
func (c *Core) Wake() { c.loop.Wake() }

// Stalled returns how long the loop has been stuck. Any goroutine may call it.
func (c *Core) Stalled() time.Duration { return c.loop.Stalled() }

// Epoch changes whenever anything in core does.
func (c *Core) Epoch() uint64 { return c.epoch }

// Reconfigure hands core a new configuration, and waits for its answer. Any
// goroutine but the loop may call it.
func (c *Core) Reconfigure(ctx context.Context, next *config.Config) error {
	r, err := dispatcher.Query(ctx, c.loop, func() *rmevent.Result {
		c.epoch++
		result := make(chan *rmevent.Result)
		c.scheduler.HandleEvent(&rmevent.RMConfigUpdateEvent{
			RmID: next.ClusterID, PolicyGroup: next.PolicyGroup, Config: next.Queues, ExtraConfig: next.Extra, Channel: result,
		})
		return <-result
	})
	if err == nil && !r.Succeeded {
		return fmt.Errorf("core refused the configuration: %s", r.Reason)
	}
	return err
}

// Apply queues effects, between which no cycle runs. Any goroutine may call it.
func (c *Core) Apply(effects ...cache.CoreEffect) {
	if len(effects) == 0 {
		return
	}
	c.loop.Post(func() {
		c.epoch++
		for _, effect := range effects {
			c.loop.Progress()
			c.apply(effect)
		}
	})
}

func (c *Core) apply(effect cache.CoreEffect) {
	switch e := effect.(type) {
	case cache.SetNode:
		c.setNode(e)
	case cache.RemoveNode:
		c.removeNode(e.Name)
	case cache.SetForeign:
		c.setForeign(e.Foreign)
	case cache.Ask:
		c.ask(e.Request)
	case cache.Place:
		c.place(e.Request, e.Node)
	case cache.Resize:
		c.resize(e)
	case cache.Rollback:
		c.rollback(e)
	case cache.Release:
		c.release(e)
	case cache.AdmitGang:
		c.admitGang(e.Application)
	case cache.EndReservation:
		c.endReservation(e)
	case cache.EndApplication:
		c.endApplication(e)
	}
}

func (c *Core) step() time.Duration {
	if !c.open {
		return dispatcher.Never
	}
	now := time.Now()
	if now.Sub(c.lastTick) >= tick {
		c.lastTick = now
		c.housekeep(now)
	}
	if c.paused(now) || (c.pending > 0 && c.decider.Congested()) {
		return congestionPause
	}
	if now.After(c.napEnds) {
		c.rouse("")
	}
	c.feed(now, c.idle && c.pending > 0)
	c.idle = !c.cycle(now)
	took := time.Since(now)
	c.nap(now, took)
	busy := !c.idle || len(c.backlogs) > 0
	pause := c.decider.Review(!busy)
	if busy {
		return 0
	}
	return min(pause, max(tick, min(took*restPerCycle, maxTick)))
}

// cycle lets core make one decision, and reports whether it did.
func (c *Core) cycle(now time.Time) bool {
	decided := false
	if c.pending > 0 {
		c.takeTurns(now)
		c.handOverReservations()
		// Core does not count a reservation as activity, but it ends the cycle all the same.
		reservations := reservationCount(c.partition)
		c.spotlight.narrowed(func() { decided = schedule(c.cluster) })
		decided = decided || reservationCount(c.partition) != reservations
		c.restorePriorities()
	}
	if c.settle(now) || decided {
		c.epoch++
		return true
	}
	return false
}

func (c *Core) housekeep(now time.Time) {
	if c.partition.IsQuotaPreemptionEnabled() {
		enforceMaxima(c.partition.GetQueue(rootQueue))
	}
	c.retryPreemptors(now)
	c.retireApplications(now)
}

// enforceMaxima is core's quota preemption, which core would run beside the loop.
func enforceMaxima(queue *objects.Queue) {
	if quotaPreemptionDue(queue) {
		preemptForQuota(objects.NewQuotaPreemptor(queue))
		setQuotaPreemptionRunning(queue, false)
		return
	}
	for _, child := range queue.GetCopyOfChildren() {
		enforceMaxima(child)
	}
}
