package usage

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"

	"github.com/bridle-scheduler/bridle/internal/api"
	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

const (
	// Interval is how often the totals are stored while they change.
	Interval = 30 * time.Second
	// maxUnstored is for how long counts that cannot be stored are kept in memory.
	maxUnstored = 7 * day
	// maxSkew is how far the clock of an earlier leader is believed to have been ahead.
	maxSkew = time.Hour
	// flushTimeout keeps a list that is never answered from ending all later flushes.
	flushTimeout = 10 * time.Minute
)

// Options are what a Keeper needs.
type Options struct {
	Client    kubernetes.Interface
	Dynamic   dynamic.Interface
	Metadata  metadata.Interface
	Reports   *kube.Reports
	Namespace string
	Recovery  Recovery
	// Take is [Meter.Take], on the goroutine that owns the Meter.
	Take func() ([]Period, error)
	// Ours reports whether this installation would have counted a pod.
	Ours func(*v1.Pod) bool
	// Charge returns a Run, without its times, for each of some finished pods.
	Charge func(context.Context, []Finished) ([]Run, error)
}

// Keeper stores what a Meter has counted.
type Keeper struct {
	Options
	// busy is a lock that a caller can give up waiting for.
	busy    chan struct{}
	ledgers []*ledger
}

// ledger is the state of one kind. Each can be stored, or fail to be, without the other.
type ledger struct {
	kind  api.UsageKind
	store store
	// book is nil until the stored totals have been read. Until then the counts wait in early, one period for each day.
	book  *book
	early []Period
	// pruned is the day on which old days were last deleted.
	pruned time.Time
}

// NewKeeper returns a Keeper that has read nothing yet.
func NewKeeper(opts Options) *Keeper {
	k := &Keeper{Options: opts, busy: make(chan struct{}, 1)}
	for _, kind := range []api.UsageKind{api.QueueUsage, api.UserUsage} {
		resource := api.Resource(kind.Plural())
		k.ledgers = append(k.ledgers, &ledger{kind: kind, store: store{
			objects: opts.Dynamic.Resource(resource).Namespace(opts.Namespace),
			names:   opts.Metadata.Resource(resource).Namespace(opts.Namespace),
			turn:    opts.Reports.Turn,
		}})
	}
	return k
}

// Flush stores what has been counted so far. What fails is part of the next call. Any goroutine but the loop may call it.
func (k *Keeper) Flush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	select {
	case k.busy <- struct{}{}:
		defer func() { <-k.busy }()
	case <-ctx.Done():
		return
	}
	periods, err := k.Take()
	if err != nil || len(periods) == 0 {
		return
	}
	now := periods[len(periods)-1].To
	gap := &gap{Keeper: k, templates: map[types.NamespacedName]workload.Resources{}}
	for _, l := range k.ledgers {
		l.add(periods, now)
		if err = nil; l.book == nil {
			err = l.open(ctx, gap, now)
		}
		if err == nil {
			err = l.flush(ctx, now)
		}
		k.Reports.Outcome(l.kind.Plural(), err)
	}
	if !slices.ContainsFunc(k.ledgers, func(l *ledger) bool { return l.book == nil }) {
		k.Recovery = Recovery{}
	}
}

func (l *ledger) add(periods []Period, now time.Time) {
	for _, period := range periods {
		if l.book != nil {
			l.book.add(period)
			continue
		}
		if last := len(l.early) - 1; last < 0 || !startOfDay(l.early[last].From).Equal(startOfDay(period.From)) {
			l.early = append(l.early, Period{From: period.From, Totals: map[Account]Seconds{}})
		}
		l.early[len(l.early)-1].extend(period)
	}
	l.early = slices.DeleteFunc(l.early, func(p Period) bool { return now.Sub(p.To) > maxUnstored })
}

// extend adds the period that follows.
func (p *Period) extend(next Period) {
	p.To = next.To
	for account, seconds := range next.Totals {
		if p.Totals[account] == nil {
			p.Totals[account] = Seconds{}
		}
		for name, more := range seconds {
			p.Totals[account][name] += more
		}
	}
}

// open reads the stored totals, and adds the time from their end to now.
func (l *ledger) open(ctx context.Context, gap *gap, now time.Time) error {
	stored, err := l.store.lastDay(ctx, now)
	if err != nil {
		return err
	}
	opened, err := openBook(l.kind, stored)
	if err != nil {
		return err
	}
	missed, err := gap.since(ctx, later(opened.until, firstDayKept(now)))
	if err != nil {
		return err
	}
	for _, period := range slices.Concat(missed, l.early) {
		opened.add(period)
	}
	l.book, l.early = opened, nil
	return nil
}

// flush stops at the first failure, since a stored day says that those before it are complete.
func (l *ledger) flush(ctx context.Context, now time.Time) error {
	for _, p := range l.book.changed() {
		if err := l.store.write(ctx, p.Usage); err != nil {
			l.book.forget(now.Add(-maxUnstored))
			return err
		}
		p.changed = false
	}
	if l.book.forget(now); l.pruned.Equal(startOfDay(now)) {
		return nil
	}
	err := l.store.prune(ctx, firstDayKept(now))
	if err == nil {
		l.pruned = startOfDay(now)
	}
	return err
}

func firstDayKept(now time.Time) time.Time { return startOfDay(now).AddDate(0, 0, 1-api.UsageDays) }
