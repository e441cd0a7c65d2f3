// Package waiting keeps units out of core's order while a turn would be in vain:
// during a back-off, while a PreEnqueue plugin says no, and until the room, the
// limit or the event that they wait for comes. It also keeps the penalties of
// nodes on which pods fail. It has no goroutine, and decides nothing about room.
//
// It is not for import from outside Bridle.
package waiting

import (
	"context"
	"time"

	"github.com/google/btree"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/core"
	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
)

const (
	// maxWait is the safety net for a hint that a plugin lacks, as in kube-scheduler.
	maxWait = 5 * time.Minute
	// A unit that a hint wakes in vain rests twice as long each time, between these bounds.
	minRest, maxRest = 10 * time.Millisecond, 2 * time.Second
	// restPerCost keeps a unit with a slow search to a tenth of the scheduler's time.
	restPerCost = 10
	// reviewAfter is the least time between two turns that a unit gets only because something has changed.
	reviewAfter = time.Second
	treeDegree  = 8
)

// Options are what UnschedulablePods needs.
type Options struct {
	Host  *predicates.Host
	Clock clock.PassiveClock
	// The back-off after a second failure, and the most that it doubles to.
	InitialBackoff, MaxBackoff time.Duration
}

// Until lists what a unit waits for, beside what its diagnosis names. Any one wakes it.
type Until struct {
	// Room is room that is freed on a node that it could use.
	Room   bool
	Limits []core.Limit
	// Holds and Pods are those whose end it waits for.
	Holds []*cache.Hold
	Pods  []*cache.Pod
	// Change is any pod that starts, ends or begins to end. Cost is how long its last turn took.
	Change bool
	Cost   time.Duration
	At     time.Time
}

// By adds a time at which the unit wakes at the latest. The zero time adds nothing.
func (u *Until) By(at time.Time) { u.At = cache.Earlier(u.At, at) }

// UnschedulablePods is the units that wait.
type UnschedulablePods struct {
	ctx   context.Context
	log   klog.Logger
	opts  Options
	hints []hint

	units    map[*cache.Unit]*entry
	byPlugin index[string]
	byLimit  index[core.Limit]
	byHold   index[*cache.Hold]
	byPod    index[*cache.Pod]
	// diagnosed wait for a node to change, forRoom for room too, and forChange for anything.
	diagnosed, forRoom, forChange sets.Set[*entry]
	timers                        *btree.BTreeG[*entry]
	serial                        uint64
	woken                         []*entry
	offered                       []*cache.Unit
}

// entry is one wait of a unit.
type entry struct {
	unit *cache.Unit
	Until
	serial    uint64
	diagnosis *cache.Diagnosis
	plugins   []string
	// rested is the earliest that a hint may wake it, and reviewAt the same for a Change.
	rested, reviewAt time.Time
	// retryAt is when it starts afresh: through PreEnqueue, and with a new search of all nodes.
	retryAt time.Time
	// timer is the time under which timers has it.
	timer time.Time
	// offered is set while it is in line for a turn only because room was freed, and goes on waiting for all else.
	awake, offered bool
}

type index[K comparable] map[K]sets.Set[*entry]

func (i index[K]) add(keys []K, e *entry) {
	for _, key := range keys {
		if i[key] == nil {
			i[key] = sets.New[*entry]()
		}
		i[key].Insert(e)
	}
}

func (i index[K]) remove(keys []K, e *entry) {
	for _, key := range keys {
		if delete(i[key], e); len(i[key]) == 0 {
			delete(i, key)
		}
	}
}

// New returns an empty set. Plugins are called with ctx.
func New(ctx context.Context, opts Options) (*UnschedulablePods, error) {
	w := &UnschedulablePods{
		ctx: ctx, log: klog.FromContext(ctx), opts: opts, units: map[*cache.Unit]*entry{},
		byPlugin: index[string]{}, byLimit: index[core.Limit]{}, byHold: index[*cache.Hold]{}, byPod: index[*cache.Pod]{},
		diagnosed: sets.New[*entry](), forRoom: sets.New[*entry](), forChange: sets.New[*entry](),
		timers: btree.NewG(treeDegree, func(a, b *entry) bool {
			return a.timer.Before(b.timer) || (a.timer.Equal(b.timer) && a.serial < b.serial)
		}),
	}
	return w, w.collectHints()
}

// Admit takes a unit that is new or has changed. It gets a turn after its back-off, if PreEnqueue agrees.
func (w *UnschedulablePods) Admit(u *cache.Unit) {
	e := &entry{unit: u, retryAt: w.opts.Clock.Now()}
	// The first failure is retried at once, since the pod goes to another node.
	if u.Failures >= 2 {
		e.retryAt = u.FailedAt.Add(w.backoff(u.Failures))
	}
	w.add(e)
}

// Retry has a unit start afresh after a back-off.
func (w *UnschedulablePods) Retry(u *cache.Unit) {
	u.Verdict.Refusals++
	w.add(&entry{unit: u, retryAt: w.opts.Clock.Now().Add(w.backoff(u.Verdict.Refusals + 1))})
}

// Wait takes a unit that has had its turn.
func (w *UnschedulablePods) Wait(u *cache.Unit, until Until) {
	now, d := w.opts.Clock.Now(), u.Verdict.Diagnosis
	e := &entry{unit: u, Until: until, diagnosis: d, reviewAt: now.Add(max(reviewAfter, until.Cost*restPerCost))}
	switch {
	case d == nil:
		e.retryAt = now.Add(maxWait)
	case d.Cause.Kind == cache.CauseError:
		e.Until, e.diagnosis = Until{}, nil
		e.retryAt = now.Add(min(max(d.Cost*restPerCost, w.backoff(u.Verdict.Refusals+1)), maxWait))
	default:
		e.plugins, e.retryAt, e.rested = d.Plugins, d.At.Add(maxWait), w.rest(u, d.At, d.Cost)
	}
	w.add(e)
}

// rest costs a unit its turn, so it is only for one that has been woken in vain.
func (w *UnschedulablePods) rest(u *cache.Unit, since time.Time, cost time.Duration) time.Time {
	if u.Verdict.Refusals < 2 {
		return time.Time{}
	}
	return since.Add(max(min(cost*restPerCost, maxWait), doubled(minRest, u.Verdict.Refusals-1, maxRest)))
}

func (w *UnschedulablePods) backoff(failures int) time.Duration {
	if failures < 2 {
		return 0
	}
	return doubled(w.opts.InitialBackoff, failures-2, w.opts.MaxBackoff)
}

func doubled(base time.Duration, times int, limit time.Duration) time.Duration {
	for ; times > 0 && base < limit; times-- {
		base *= 2
	}
	return min(base, limit)
}

func (w *UnschedulablePods) add(e *entry) {
	w.Remove(e.unit)
	w.serial++
	e.serial, w.units[e.unit] = w.serial, e
	w.byPlugin.add(e.plugins, e)
	if e.diagnosis != nil {
		w.diagnosed.Insert(e)
	}
	if at := cache.Earlier(e.At, e.retryAt); !at.After(w.opts.Clock.Now()) {
		e.awake, w.woken = true, append(w.woken, e)
		return
	}
	w.byLimit.add(e.Limits, e)
	w.byHold.add(e.Holds, e)
	w.byPod.add(e.Pods, e)
	if e.Room && e.diagnosis != nil {
		w.forRoom.Insert(e)
	}
	if e.Change {
		w.forChange.Insert(e)
	}
	w.setTimer(e)
}

func (w *UnschedulablePods) setTimer(e *entry) {
	if !e.timer.IsZero() {
		w.timers.Delete(e)
	}
	e.timer = cache.Earlier(e.At, e.retryAt)
	w.timers.ReplaceOrInsert(e)
}

// Remove forgets a unit. One that has been woken is kept until its turn comes, so
// that a hint or a change to a node can still outdate its diagnosis.
func (w *UnschedulablePods) Remove(u *cache.Unit) {
	if e := w.units[u]; e != nil {
		w.unregister(e)
		w.byPlugin.remove(e.plugins, e)
		delete(w.diagnosed, e)
		delete(w.units, u)
	}
}

func (w *UnschedulablePods) unregister(e *entry) {
	if e.awake {
		return
	}
	w.byLimit.remove(e.Limits, e)
	w.byHold.remove(e.Holds, e)
	w.byPod.remove(e.Pods, e)
	delete(w.forRoom, e)
	delete(w.forChange, e)
	w.timers.Delete(e)
}

func (w *UnschedulablePods) wake(e *entry) {
	if !e.awake {
		w.unregister(e)
		e.awake, w.woken = true, append(w.woken, e)
	}
}

// Woken returns the units that should have a turn now. Those that PreEnqueue has refused go on waiting.
func (w *UnschedulablePods) Woken() (units, refused []*cache.Unit) {
	now := w.opts.Clock.Now()
	for e, ok := w.timers.Min(); ok && !e.timer.After(now); e, ok = w.timers.Min() {
		w.wake(e)
	}
	woken := w.woken
	w.woken = nil
	for _, e := range woken {
		if w.units[e.unit] != e {
			continue
		}
		if !e.retryAt.After(now) {
			if e.unit.Verdict.Outdate(); !w.preEnqueue(e.unit) {
				refused = append(refused, e.unit)
				continue
			}
		}
		units = append(units, e.unit)
	}
	return units, refused
}

// NextTimer returns when Woken must be called even if nothing happens, or the zero time.
func (w *UnschedulablePods) NextTimer() time.Time {
	if len(w.woken) > 0 {
		return w.opts.Clock.Now()
	}
	if e, ok := w.timers.Min(); ok {
		return e.timer
	}
	return time.Time{}
}
