package shim

import (
	"context"
	"time"

	"go.uber.org/zap"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/dispatcher"
	"github.com/bridle-scheduler/bridle/pkg/shim/internal/audit"
)

// An informer may lag for this fraction of service.stallTimeout.
const lagsPerStall = 4

// startAudit starts the leader's checks on itself: that its loops move, from
// recovery on, and that the API server, the caches and core agree.
func (l *leader) startAudit() {
	cfg := l.settings.current()
	l.status.supervise(l.stalled, cfg.StallTimeout)
	var suspects audit.Suspects
	go every(l.ctx, cfg.AuditInterval, func() { l.auditAccounts(&suspects, time.Now()) })
	go every(l.ctx, cfg.AuditInterval, func() { l.auditInformers(cfg.StallTimeout) })
}

// every runs work after each pause, until ctx ends.
func every(ctx context.Context, pause time.Duration, work func()) {
	for {
		select {
		case <-time.After(pause):
			work()
		case <-ctx.Done():
			return
		}
	}
}

func (l *leader) auditInformers(stallTimeout time.Duration) {
	ctx, cancel := context.WithTimeout(l.ctx, l.listTimeout())
	defer cancel()
	for _, watch := range l.watches {
		missed, err := watch.Check(ctx, time.Now(), stallTimeout/lagsPerStall)
		if err != nil {
			l.log.Debug("An informer cannot be audited", zap.String("resource", watch.Resource), zap.Error(err))
		} else if missed > 0 {
			l.log.Warn("Drift: an informer has missed changes, and lists again", zap.String("resource", watch.Resource), zap.Int("changes", missed))
			l.metrics.Drift.WithLabelValues(string(audit.Informer)).Add(float64(missed))
		}
	}
}

// differences can fail only because the leader has ended.
func (l *leader) differences() (_ []audit.Difference, err error) {
	accounts := audit.Accounts{Host: l.host.View()}
	if accounts.Cache, err = dispatcher.Query(l.ctx, l.dispatcher, l.cache.Account); err != nil {
		return nil, err
	}
	if accounts.Core, err = l.core.View(l.ctx); err != nil {
		return nil, err
	}
	selector := l.settings.current().NodeSelector
	return accounts.Compare(func(node *v1.Node) bool { return selector.Matches(labels.Set(node.Labels)) }), nil
}

func (l *leader) auditAccounts(suspects *audit.Suspects, now time.Time) {
	found, err := l.differences()
	if err != nil {
		return
	}
	for _, drift := range suspects.Confirm(found, now) {
		l.log.Warn("Drift: mending a record", zap.String("in", string(drift.Kind)),
			zap.String("pod", string(drift.Pod)), zap.String("node", drift.Node), zap.String("difference", drift.Detail))
		l.metrics.Drift.WithLabelValues(string(drift.Kind)).Inc()
		if drift.Pod != "" {
			l.mendPod(drift.Kind, drift.Pod)
		} else {
			l.mendNode(drift.Kind, drift.Node)
		}
	}
}

func (l *leader) mendPod(kind audit.Kind, uid types.UID) {
	switch kind {
	case audit.Framework:
		l.host.MendPod(uid)
	case audit.Cache:
		l.dispatcher.Post(func() {
			l.handle(cache.PodDoubted{UID: uid})
			if pod := l.host.Pod(uid); pod != nil {
				l.handle(watcher{leader: l}.describe(pod))
			}
		})
	case audit.Core:
		// On the dispatcher, no other effect can come between the two.
		l.dispatcher.Post(func() {
			l.core.MendPod(uid)
			l.handle(cache.PodLost{UID: uid})
		})
	}
}

func (l *leader) mendNode(kind audit.Kind, name string) {
	switch kind {
	case audit.Framework:
		l.host.MendNode(name)
	case audit.Cache:
		if node := l.host.Node(name); node != nil {
			watcher{leader: l}.NodeChanged(node)
		} else {
			l.post(cache.NodeRemoved{Name: name})
		}
	case audit.Core:
		l.dispatcher.Post(func() {
			l.core.MendNode(name)
			l.handle(cache.NodeLost{Name: name})
		})
	}
}
