package shim

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/pkg/dispatcher"
	"github.com/bridle-scheduler/bridle/pkg/shim/internal/audit"
)

// An informer may lag for this fraction of service.stallTimeout.
const lagsPerStall = 4

// startAudit starts the leader's checks on itself: that its loop moves, from
// recovery on, and that the API server, the caches and core agree.
func (l *leader) startAudit() {
	cfg := l.settings.current()
	l.status.supervise(l.loop.Stalled, cfg.StallTimeout)
	var suspects audit.Suspects
	for _, check := range []func(){func() { l.auditAccounts(&suspects, time.Now()) }, func() { l.auditInformers(cfg.StallTimeout) }} {
		go func() {
			// Recovery has just read everything, so the first round waits too.
			if kube.Sleep(l.ctx, cfg.AuditInterval) {
				wait.Until(check, cfg.AuditInterval, l.ctx.Done())
			}
		}()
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
func (l *leader) differences() ([]audit.Difference, error) {
	accounts := audit.Accounts{Host: l.host.View(), Keeps: l.cycle.Cache().Keeps}
	err := dispatcher.Do(l.ctx, l.loop, func() {
		l.cycle.Settle()
		accounts.Cache, accounts.Core = l.cycle.Cache().View(), l.cycle.Core().View()
	})
	if err != nil {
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
	drifts := suspects.Confirm(found, now)
	// If the leader ends meanwhile, there is nothing left to mend.
	_ = dispatcher.Do(l.ctx, l.loop, func() {
		for _, drift := range drifts {
			l.countDrift(drift.Kind, zap.String("pod", string(drift.Pod)), zap.String("node", drift.Node), zap.String("difference", drift.Detail))
			if l.cycle.Settle(); drift.Pod != "" {
				l.mendPod(drift.Kind, drift.Pod)
			} else {
				l.mendNode(drift.Kind, drift.Node)
			}
		}
		// A sum is checked against the allocations, so those must be right first.
		if l.cycle.Settle(); len(found) > len(drifts) && slices.ContainsFunc(found, func(d audit.Difference) bool { return d.Kind == audit.Core }) {
			return
		}
		sums := l.cycle.Core().MendSums()
		for _, name := range sums {
			l.countDrift(audit.Core, zap.String("sum", name))
		}
		if len(drifts)+len(sums) > 0 {
			l.cycle.ReconsiderAll()
		}
	})
}

func (l *leader) countDrift(kind audit.Kind, fields ...zap.Field) {
	l.log.Warn("Drift: mending a record", append(fields, zap.String("in", string(kind)))...)
	l.metrics.Drift.WithLabelValues(string(kind)).Inc()
}

func (l *leader) mendPod(kind audit.Kind, uid types.UID) {
	switch record := l.cycle.Cache(); kind {
	case audit.Framework:
		l.host.MendPod(uid)
	case audit.Cache:
		if p := record.Pod(uid); p != nil {
			record.RemovePod(p.Object)
			l.cycle.Settle()
		}
		if pod := l.host.Pod(uid); pod != nil {
			record.SetPod(pod)
		}
	case audit.Core:
		l.cycle.Core().MendPod(uid)
	}
}

func (l *leader) mendNode(kind audit.Kind, name string) {
	switch kind {
	case audit.Framework:
		l.host.MendNode(name)
	case audit.Cache:
		if node := l.host.Node(name); node != nil {
			l.cycle.SetNode(node)
		} else {
			l.cycle.Cache().RemoveNode(name)
		}
	case audit.Core:
		l.cycle.Core().MendNode(name)
	}
}
