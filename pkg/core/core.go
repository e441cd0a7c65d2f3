// Package core is the adapter to the YuniKorn core, and the only sender to it.
// It tells core what the cache has recorded, and reads back whose turn it is and
// what the limits allow. It holds no policy of Bridle's, and core's quirks end here.
//
// Core's own loops do not run, so it reserves no node and preempts no pod. Unless
// it says otherwise, a method may only be called on the scheduler's loop. Core
// keeps process-wide state, so a process runs one Core at a time.
//
// It is not for import from outside Bridle.
package core

import (
	"errors"
	"fmt"
	"time"

	"github.com/apache/yunikorn-core/pkg/common"
	"github.com/apache/yunikorn-core/pkg/handler"
	"github.com/apache/yunikorn-core/pkg/plugins"
	"github.com/apache/yunikorn-core/pkg/rmproxy/rmevent"
	"github.com/apache/yunikorn-core/pkg/scheduler"
	"github.com/apache/yunikorn-core/pkg/scheduler/objects"
	"github.com/apache/yunikorn-core/pkg/scheduler/ugm"
	"github.com/apache/yunikorn-scheduler-interface/lib/go/si"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/bridle-scheduler/bridle/internal/config"
	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// forever stands in for core's timers that would act beside the loop.
const forever = 100 * 365 * 24 * time.Hour

// Options are what a Core needs. But for Dump, its functions must not block.
type Options struct {
	Config    *config.Config
	BuildInfo map[string]string
	Cache     *cache.Cache
	Clock     clock.PassiveClock
	Log       *zap.Logger
	// Post runs a function on the loop.
	Post func(func())
	// Record receives core's own events about pods and nodes.
	Record func(kube.Event)
	// Dump returns the shim's part of the state dump, as a JSON object.
	Dump func() (string, error)
}

// Core is a running YuniKorn core.
type Core struct {
	opts      Options
	scheduler *scheduler.Scheduler
	cluster   *scheduler.ClusterContext
	partition *scheduler.PartitionContext

	allocations map[types.UID]*allocation
	apps        map[*cache.Application]*application
	// ids has the applications by their id in core, those that linger included.
	ids     map[string]*application
	queues  map[*objects.Queue]*Queue
	root    *Queue
	order   order
	history history
	// nodeList is nil if the order of the nodes may have changed.
	nodeList []*cache.Node
	// queueFile is the one in force.
	queueFile string

	effects Effects
	// rejection is the answer to the request just sent, if that was a no.
	rejection string
}

// Effects is what a Sync has meant for the limits.
type Effects struct {
	// Relaxed are the limits under which usage has fallen.
	Relaxed []Limit
	// Overdrawn are running pods that have grown, with the queue whose maximum they now pass.
	Overdrawn map[*cache.Pod]*Queue
}

// Start registers with a new core.
func Start(opts Options) (*Core, error) {
	c := &Core{
		opts:        opts,
		scheduler:   scheduler.NewScheduler(),
		allocations: map[types.UID]*allocation{},
		apps:        map[*cache.Application]*application{},
		ids:         map[string]*application{},
		queues:      map[*objects.Queue]*Queue{},
		order:       newOrder(),
		queueFile:   opts.Config.Queues,
	}
	c.cluster = c.scheduler.GetClusterContext()
	dropInboxes(c.scheduler)
	objects.SetCompletingTimeout(forever)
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
	c.root = c.newQueue(c.partition.GetQueue(rootQueue), nil)
	return c, nil
}

// Stop ends core's goroutines and clears its process-wide state, so that another can start.
func (c *Core) Stop() {
	c.scheduler.Stop()
	users := ugm.GetUserManager()
	users.ClearUserTrackers()
	users.ClearGroupTrackers()
	users.ClearConfigLimits()
}

// Reconfigure hands core a new configuration, which it may refuse.
func (c *Core) Reconfigure(next *config.Config) error {
	if next.Queues != c.queueFile {
		// Core picks the group that an application is charged to only once, by the limits of that time.
		for _, app := range c.apps {
			app.untrack()
			defer app.track()
		}
	}
	result := make(chan *rmevent.Result)
	c.scheduler.HandleEvent(&rmevent.RMConfigUpdateEvent{
		RmID: next.ClusterID, PolicyGroup: next.PolicyGroup, Config: next.Queues, ExtraConfig: next.Extra, Channel: result,
	})
	if r := <-result; !r.Succeeded {
		return fmt.Errorf("core refused the configuration: %s", r.Reason)
	}
	c.queueFile, c.nodeList = next.Queues, nil
	c.reorder(func() {
		for _, q := range c.queues {
			q.readSettings()
		}
	})
	return nil
}

// Sync tells core of the cache's changes. What goes is taken out before what comes
// is put in, so that an application's id is free when its next run needs it.
func (c *Core) Sync(changes cache.Changes) Effects {
	if len(changes.Nodes)+len(changes.Pods) > 0 {
		c.nodeList = nil
	}
	for _, n := range changes.Nodes {
		c.setNode(n.Name)
	}
	for _, p := range changes.Pods {
		c.releaseStale(p)
	}
	for _, app := range changes.Ended {
		c.endApplication(app)
	}
	for _, p := range changes.Pods {
		c.setPod(p)
	}
	for _, n := range changes.Nodes {
		c.removeNodeIfGone(n.Name)
	}
	c.retireLingering()
	effects := c.effects
	c.effects = Effects{}
	return effects
}

// answer returns core's objection to the request just sent.
func (c *Core) answer() error {
	if c.rejection == "" {
		return nil
	}
	err := errors.New(c.rejection)
	c.rejection = ""
	return err
}
