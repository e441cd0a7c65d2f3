package shim

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/bridle-scheduler/bridle/internal/buildinfo"
	"github.com/bridle-scheduler/bridle/internal/config"
	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/core"
	"github.com/bridle-scheduler/bridle/pkg/cycle"
	"github.com/bridle-scheduler/bridle/pkg/dispatcher"
	"github.com/bridle-scheduler/bridle/pkg/report"
	"github.com/bridle-scheduler/bridle/pkg/report/usage"
)

// Together these stay within a pod's usual grace period of 30 seconds.
const drainTimeout, flushTimeout = 20 * time.Second, 5 * time.Second

// leader is the replica that schedules.
type leader struct {
	*replica
	// ctx ends when nothing may be written any more.
	ctx context.Context

	// loop owns cycle and reporter.
	loop     *dispatcher.Loop
	cycle    *cycle.Cycle
	reporter *report.Reporter
	writer   *kube.Writer
	// usage is nil until the leader has recovered.
	usage atomic.Pointer[usage.Keeper]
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
	go l.writer.Run(ctx)
	go l.recorder.Run(ctx)
	scheduling, pause := context.WithCancel(ctx)
	defer pause()
	defer context.AfterFunc(stop, pause)()
	if err := l.start(scheduling); err != nil {
		return err
	}
	l.startAudit()

	<-scheduling.Done()
	l.log.Info("Stopping")
	l.drain()
	return nil
}

func (r *replica) newLeader(ctx context.Context) (l *leader, err error) {
	l = &leader{replica: r, ctx: ctx, loop: dispatcher.New()}
	l.writer = kube.NewWriter(kube.WriterOptions{
		Client: r.client, Dynamic: r.dynamic, Recorder: r.recorder, Log: r.loggers.Named("shim.client"), Pod: r.host.Pod, Post: l.loop.Post,
	})
	return l, r.settings.handOver(func(cfg *config.Config) (reconfigure, error) {
		l.cycle, err = cycle.New(ctx, cycle.Options{
			Host: r.host, Clock: clock.RealClock{}, Log: r.log, Metrics: r.metrics, Penalties: r.penalties, Config: cfg,
			InitialBackoff: r.backoff.initial, MaxBackoff: r.backoff.max,
			Post: l.loop.Post, Write: l.writer.Apply, Congested: r.limiter.Congested, BuildInfo: buildinfo.ForCore(), Dump: l.dump,
		})
		if err == nil {
			l.cycle.Cache().SetModels(cfg.ResourceNames())
		}
		return l.reconfigure, err
	})
}

// start runs the loop, and feeds it from the informers unless scheduling ends first.
func (l *leader) start(scheduling context.Context) error {
	core.StartEvents()
	rest := l.cycle.Core().StartREST()
	l.reporter = report.New(l.cycle)
	go l.loop.Run(l.ctx, l.cycle.Step, l.reporter.Step)
	l.kinds.Follow(scheduling, l.cycle.OptionalKinds()...)
	return l.cycle.Watch(scheduling, l.finishedOriginators(scheduling), func() {
		l.reportQueues()
		l.status.lead(rest)
		l.log.Info("Scheduling")
		go l.answerQuestions(scheduling)
	})
}

func (l *leader) reconfigure(next *config.Config) error {
	refusal, err := dispatcher.Query(l.ctx, l.loop, func() error {
		refusal := l.cycle.Reconfigure(next)
		if refusal == nil {
			l.cycle.Cache().SetModels(next.ResourceNames())
		}
		return refusal
	})
	if err != nil {
		return err
	}
	return refusal
}

// finishedOriginators tells a gang that has run from one whose originator was
// deleted. The informer shows neither pod. In doubt the gang starts whole again.
func (l *leader) finishedOriginators(ctx context.Context) sets.Set[types.UID] {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	ran, asked := sets.New[types.UID](), sets.New[types.UID]()
	pods, _ := l.host.Informers().Core().V1().Pods().Lister().List(labels.Everything()) // A lister cannot fail.
	for _, pod := range pods {
		name, uid := workload.Originator(pod)
		if uid == "" || asked.Has(uid) || l.host.Pod(uid) != nil || !workload.IsPlaceholder(pod) {
			continue
		}
		asked.Insert(uid)
		originator, err := l.client.CoreV1().Pods(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err == nil && originator.UID == uid && originator.Spec.NodeName != "" {
			ran.Insert(uid)
		}
	}
	return ran
}

func (l *leader) drain() {
	ctx, cancel := context.WithTimeout(l.ctx, drainTimeout)
	defer cancel()
	if dispatcher.Do(ctx, l.loop, l.cycle.Pause) == nil {
		l.settled.Store(l.cycle.Drain(ctx))
	}
	ctx, cancel = context.WithTimeout(l.ctx, flushTimeout)
	defer cancel()
	var storing sync.WaitGroup
	defer storing.Wait()
	if keeper := l.usage.Load(); keeper != nil {
		storing.Go(func() { keeper.Flush(ctx) })
	}
	// The last binds have their events once the loop has got this far.
	if dispatcher.Do(ctx, l.loop, func() {}) == nil {
		l.recorder.Flush(ctx)
	}
}
