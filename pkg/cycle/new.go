package cycle

import (
	"context"
	"time"

	"go.uber.org/zap"
	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/informers"
	"k8s.io/utils/clock"

	"github.com/bridle-scheduler/bridle/internal/config"
	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/internal/metrics"
	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/core"
	"github.com/bridle-scheduler/bridle/pkg/pipeline"
	"github.com/bridle-scheduler/bridle/pkg/placement"
	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
	"github.com/bridle-scheduler/bridle/pkg/preempt"
	"github.com/bridle-scheduler/bridle/pkg/waiting"
)

const suffixLength = 10

// Options are what a Cycle is built from. But for Dump, its functions must not block.
type Options struct {
	Host      *predicates.Host
	Clock     clock.PassiveClock
	Log       *zap.Logger
	Metrics   *metrics.Metrics
	Penalties *waiting.Penalties
	// Config is the configuration at the start. Later ones come through [Cycle.Reconfigure].
	Config *config.Config
	// The back-off after a second failure, and the most that it doubles to.
	InitialBackoff, MaxBackoff time.Duration
	// Post runs a function on the goroutine that owns the Cycle.
	Post func(func())
	// Write queues a write to the API server.
	Write func(kube.Write)
	// Congested reports whether the API server is behind.
	Congested func() bool
	// BuildInfo and Dump are for core's REST API.
	BuildInfo map[string]string
	Dump      func() (string, error)
	// Without is for tests.
	Without ShortCuts
}

// ShortCuts are the ways in which work is saved.
type ShortCuts = placement.ShortCuts

// Cycle joins the parts that schedule.
type Cycle struct {
	Options
	cache     *cache.Cache
	core      *core.Core
	waiting   *waiting.UnschedulablePods
	planner   *placement.Planner
	preemptor *preempt.Preemptor
	pipeline  *pipeline.Pipeline
	optional

	holdAfter time.Duration
	// open is set from recovery until Pause.
	open bool
	// version changes with anything that a report could show.
	version uint64
	// freed has the nodes that have gained room since no unit last wanted a turn.
	freed freedLog
	paces paces
	lines lines
	// reservers are the plugins that a rollback gives something back to.
	reservers []string
	// checkMaximaAt is when a queue may next have to be brought down to its maximum.
	checkMaximaAt time.Time
	// reclaimAt is no later than when the next borrower is due.
	reclaimAt time.Time
	// observer is nil until [Cycle.Observe].
	observer func([]*cache.Pod)
	// evictions are the latest, oldest first.
	evictions []Eviction
}

// UseInformers asks for those that a Cycle reads beside the plugins'. Call it before they start.
func UseInformers(factory informers.SharedInformerFactory) {
	factory.Core().V1().Namespaces().Informer()
	factory.Scheduling().V1().PriorityClasses().Informer()
	factory.Policy().V1().PodDisruptionBudgets().Informer()
	factory.Storage().V1().StorageClasses().Informer()
}

// New starts core, and returns a Cycle that schedules nothing before [Cycle.Watch].
// When ctx ends, nothing more is written.
func New(ctx context.Context, opts Options) (_ *Cycle, err error) {
	c := &Cycle{Options: opts, holdAfter: holdAfter, lines: newLines()}
	c.served, c.hyperNodes = map[workload.GroupKind]kube.Served{}, map[string]*workload.HyperNode{}
	current := func() *config.Config { return c.Config }
	c.pipeline = pipeline.New(ctx, pipeline.Options{
		Host: c.Host, Post: c.Post, Observe: c.Metrics.ObserveStep, Bound: c.bound, RolledBack: c.rolledBack,
		Slow: func(uid types.UID, step cache.Step) { c.Post(func() { c.cache.Slow(uid, step) }) },
	})
	c.cache = cache.New(c.cacheOptions())
	c.waiting, err = waiting.New(ctx, waiting.Options{
		Host: c.Host, Clock: c.Clock, InitialBackoff: c.InitialBackoff, MaxBackoff: c.MaxBackoff,
	})
	if err != nil {
		return nil, err
	}
	c.core, err = core.Start(core.Options{
		Config: c.Config, BuildInfo: c.BuildInfo, Cache: c.cache, Clock: c.Clock, Log: c.Log,
		Post: c.Post, Record: func(e kube.Event) { c.Write(e) }, Dump: c.Dump,
	})
	if err != nil {
		return nil, err
	}
	c.planner = placement.New(ctx, placement.Options{
		Cache: c.cache, Core: c.core, Host: c.Host, Clock: c.Clock, Config: current, Penalized: c.Penalties.Current, Retry: c.reconsiderPod,
		Without: c.Without,
	})
	c.preemptor = preempt.New(preempt.Options{
		Cache: c.cache, Core: c.core, Planner: c.planner, Budgets: preempt.NewBudgets(c.Host.Informers()), Clock: c.Clock, Config: current,
	})
	c.Host.Framework().SetPodActivator(activator{c})
	for _, plugin := range c.Host.Framework().ListPlugins().Reserve.Enabled {
		c.reservers = append(c.reservers, plugin.Name)
	}
	return c, nil
}

func (c *Cycle) cacheOptions() cache.Options {
	cfg, factory := c.Config, c.Host.Informers()
	namespaces, classes := factory.Core().V1().Namespaces().Lister(), factory.Scheduling().V1().PriorityClasses().Lister()
	return cache.Options{
		Clock:          c.Clock,
		SchedulerNames: cfg.SchedulerNames,
		Workload:       workload.Options{UniqueAppIDs: cfg.UniqueAppIDs, DisableGangs: cfg.DisableGangScheduling},
		Placeholder: workload.PlaceholderOptions{
			SchedulerName: cfg.SchedulerNames[0],
			Image:         cfg.Placeholder.Image,
			RunAsUser:     cfg.Placeholder.RunAsUser,
			RunAsGroup:    cfg.Placeholder.RunAsGroup,
			FSGroup:       cfg.Placeholder.FSGroup,
		},
		NameSuffix: func() string { return rand.String(suffixLength) },
		// A lister fails only on a name that it does not have.
		Namespace:     func(name string) *v1.Namespace { found, _ := namespaces.Get(name); return found },
		PriorityClass: func(name string) *schedulingv1.PriorityClass { found, _ := classes.Get(name); return found },
		Write:         c.Write,
		Cancel:        c.pipeline.Cancel,
		Nominator:     c.Host,
	}
}

// Cache returns the record, for reports and the audit.
func (c *Cycle) Cache() *cache.Cache { return c.cache }

// Core returns the adapter, for the same and for its REST API.
func (c *Cycle) Core() *core.Core { return c.core }

// Version changes whenever a report may have.
func (c *Cycle) Version() uint64 { return c.version }

// Observe has a report told of the pods that have changed, as soon as core has been. It must change nothing.
func (c *Cycle) Observe(changed func([]*cache.Pod)) { c.observer = changed }

// Pause ends the giving of turns. Events are still taken in.
func (c *Cycle) Pause() { c.open = false }

// Drain settles the attempts that are under way after a Pause, and reports whether it
// has settled all. Any goroutine but the Cycle's may call it.
func (c *Cycle) Drain(ctx context.Context) bool { return c.pipeline.Drain(ctx) }

// Reconfigure puts a new configuration in force, unless core refuses it.
func (c *Cycle) Reconfigure(next *config.Config) error {
	c.Settle()
	if err := c.core.Reconfigure(next); err != nil {
		return err
	}
	c.Config = next
	c.planner.NodesChanged()
	c.ReconsiderAll()
	return nil
}

// ReconsiderAll gives every waiting unit a fresh turn.
func (c *Cycle) ReconsiderAll() {
	c.dissolveLines()
	c.waiting.ReconsiderAll()
	c.changed()
}
