package shim

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/bridle-scheduler/bridle/internal/buildinfo"
	"github.com/bridle-scheduler/bridle/internal/config"
	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/core"
	"github.com/bridle-scheduler/bridle/pkg/dispatcher"
	"github.com/bridle-scheduler/bridle/pkg/pipeline"
	"github.com/bridle-scheduler/bridle/pkg/placement"
	"github.com/bridle-scheduler/bridle/pkg/waiting"
)

const (
	// Together these stay within a pod's usual grace period of 30 seconds.
	drainTimeout, flushTimeout = 20 * time.Second, 5 * time.Second
	suffixLength               = 10
)

// leader is the replica that schedules.
type leader struct {
	*replica
	// ctx ends when nothing may be written any more.
	ctx context.Context

	// dispatcher owns cache.
	dispatcher *dispatcher.Loop
	cache      *cache.Cache
	counted    waitingCount

	core     *core.Core
	lot      *waiting.Lot
	pipeline *pipeline.Pipeline
	writer   *kube.Writer
	// reservers are the plugins that a rollback gives something back to.
	reservers []string
	// ran are the gangs' originators that had finished at the start.
	ran sets.Set[types.UID]
}

// lead schedules until stop ends, and then settles the binds in flight. If ctx
// ends, it returns at once.
func (r *replica) lead(ctx, stop context.Context) error {
	// Without an election of its own, kube-scheduler's loop goes by ours.
	if kubeScheduler := r.opts.kubeScheduler; kubeScheduler != nil && !kubeScheduler.Elects() {
		if err := r.awaitKubeScheduler(ctx, stop); err != nil {
			return err
		}
	}
	l, err := r.newLeader(ctx)
	if err != nil {
		return err
	}
	go l.dispatcher.Run(ctx, l.tick)
	go l.lot.Run()
	go l.writer.Run(ctx)
	go l.recorder.Run(ctx)

	scheduling, pause := context.WithCancel(ctx)
	defer context.AfterFunc(stop, pause)()
	paused := make(chan struct{})
	go func() {
		defer close(paused)
		l.core.Run(scheduling, placement.New(ctx, placement.Options{
			Core: l.core, Host: l.host, Lot: l.lot, Penalties: l.penalties, Budgets: l.budgets, Pipeline: l.pipeline,
			Config: l.settings.current, Congested: l.limiter.Congested,
		}))
	}()
	if err := l.watch(scheduling); err != nil {
		pause()
		return err
	}
	l.startAudit()

	<-scheduling.Done()
	l.log.Info("Stopping")
	l.drain(paused)
	return nil
}

func (r *replica) newLeader(ctx context.Context) (l *leader, err error) {
	cfg := r.settings.current()
	l = &leader{replica: r, ctx: ctx, dispatcher: dispatcher.New(), cache: cache.New(cacheOptions(cfg))}
	l.writer = kube.NewWriter(kube.WriterOptions{
		Client: r.client, Recorder: r.recorder, Log: r.loggers.Named("shim.client"), Pod: r.host.Pod, Post: l.post,
	})
	l.pipeline = pipeline.New(ctx, pipeline.Options{Host: r.host, Post: l.attemptEnded, Observe: r.metrics.ObserveStep})
	l.lot, err = waiting.New(ctx, waiting.Options{
		Host: r.host, Post: l.post, Pause: l.pauseCore, InitialBackoff: r.backoff.initial, MaxBackoff: r.backoff.max,
	})
	if err != nil {
		return nil, err
	}
	r.host.Framework().SetPodActivator(l.lot)
	for _, plugin := range r.host.Framework().ListPlugins().Reserve.Enabled {
		l.reservers = append(l.reservers, plugin.Name)
	}
	return l, r.settings.handOver(func(cfg *config.Config) (reconfigure, error) {
		l.core, err = core.Start(core.Options{
			Config: cfg, BuildInfo: buildinfo.ForCore(), Log: r.loggers.Named("shim.rmcallback"), Post: l.post, Record: r.recorder.Record, Dump: l.dump,
		})
		return func(next *config.Config) error { return l.core.Reconfigure(ctx, next) }, err
	})
}

func cacheOptions(cfg *config.Config) cache.Options {
	return cache.Options{
		Clock:          clock.RealClock{},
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
	}
}

// open starts core's scheduling once all that was found at the start has reached
// it, through the cache and the parking lot. So the oldest pods have no head start.
func (l *leader) open() {
	l.dispatcher.Post(func() {
		l.lot.Then(func() {
			l.dispatcher.Post(func() {
				l.core.Open(func() {
					l.status.lead(l.core.REST())
					l.log.Info("Scheduling")
				})
			})
		})
	})
}

// pauseCore resumes by way of the dispatcher, as the asks go.
func (l *leader) pauseCore() (resume func()) {
	resumeCore := l.core.Pause()
	return func() { l.dispatcher.Post(resumeCore) }
}

// stalled returns how long the slowest loop has been stuck.
func (l *leader) stalled() time.Duration {
	return max(l.dispatcher.Stalled(), l.core.Stalled(), l.lot.Stalled())
}

func (l *leader) drain(paused <-chan struct{}) {
	ctx, cancel := context.WithTimeout(l.ctx, drainTimeout)
	defer cancel()
	select {
	case <-paused:
		l.pipeline.Drain(ctx)
	case <-ctx.Done():
	}
	ctx, cancel = context.WithTimeout(l.ctx, flushTimeout)
	defer cancel()
	// The last binds have their events once the dispatcher has got this far.
	if _, err := dispatcher.Query(ctx, l.dispatcher, func() bool { return true }); err == nil {
		l.recorder.Flush(ctx)
	}
}
