package shim

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/pkg/dispatcher"
	"github.com/bridle-scheduler/bridle/pkg/report/queues"
	"github.com/bridle-scheduler/bridle/pkg/report/usage"
)

const (
	// A snapshot of the queues is followed by a rest of restPerSnapshot times its length, and of snapshotPause at least.
	snapshotPause, restPerSnapshot = time.Second, 100
	// maxSnapshotAge holds while nothing happens: core removes empty queues unannounced, and usage goes on growing.
	maxSnapshotAge = 5 * time.Second
)

// reportQueues starts to keep the Queue objects, the queues' metrics and the totals of usage. It runs on the loop, after recovery.
func (l *leader) reportQueues() {
	tally, recovery := queues.Start(l.cycle)
	reports := kube.NewReports(l.limiter, l.loggers.Named("shim.client"))

	objects, collector := queues.NewObjects(l.dynamic, l.opts.namespace, reports), queues.NewCollector()
	l.metrics.Register(collector)
	go l.kinds.Follow(l.ctx, objects.Kind())
	go objects.Run(l.ctx)
	go l.takeSnapshots(tally, objects.Show, collector.Show)

	keeper := usage.NewKeeper(usage.Options{
		Client: l.client, Dynamic: l.dynamic, Metadata: l.metadata, Reports: reports, Namespace: l.opts.namespace, Recovery: recovery, Ours: l.wouldCount,
		// A caller that has given up would lose what is taken.
		Take: func() ([]usage.Period, error) { return dispatcher.Query(l.ctx, l.loop, tally.TakeUsage) },
		Charge: func(ctx context.Context, pods []usage.Finished) ([]usage.Run, error) {
			return dispatcher.Query(ctx, l.loop, func() []usage.Run { return tally.Charge(pods) })
		},
	})
	l.usage.Store(keeper)
	go wait.UntilWithContext(l.ctx, keeper.Flush, usage.Interval)
}

func (l *leader) takeSnapshots(tally *queues.Tally, shows ...func([]queues.Queue)) {
	var version uint64
	var taken, notBefore time.Time
	wait.UntilWithContext(l.ctx, func(ctx context.Context) {
		snapshot, _ := dispatcher.Query(ctx, l.loop, func() []queues.Queue { // If the leader has ended, there is none.
			start := time.Now()
			if start.Before(notBefore) || (version == l.cycle.Version() && start.Sub(taken) < maxSnapshotAge) {
				return nil
			}
			snapshot := tally.Snapshot()
			version, taken, notBefore = l.cycle.Version(), start, start.Add(min(time.Since(start)*restPerSnapshot, maxSnapshotAge))
			return snapshot
		})
		for _, show := range shows {
			if snapshot != nil {
				show(snapshot)
			}
		}
	}, snapshotPause)
}

// wouldCount reports whether a finished pod was ours. A node that has gone is taken to have been.
func (l *leader) wouldCount(pod *v1.Pod) bool {
	cfg := l.settings.current()
	node, err := l.host.Informers().Core().V1().Nodes().Lister().Get(pod.Spec.NodeName)
	return slices.Contains(cfg.SchedulerNames, pod.Spec.SchedulerName) && (err != nil || cfg.NodeSelector.Matches(labels.Set(node.Labels)))
}
