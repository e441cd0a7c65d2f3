// Package queues shows each queue as an object and in metrics. A [Tally] keeps running totals
// on the scheduler's loop, at a fixed cost for each change of a pod, and all else works on
// its snapshots, off the loop. Nothing here changes a decision, or names a job.
//
// It is not for import from outside Bridle.
package queues

import (
	"maps"
	"time"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/internal/config/forcore"
	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/cycle"
	"github.com/bridle-scheduler/bridle/pkg/report"
	"github.com/bridle-scheduler/bridle/pkg/report/usage"
)

// Tally runs on the cycle's goroutine.
type Tally struct {
	cycle *cycle.Cycle
	meter *usage.Meter

	pods   map[*cache.Pod]entry
	queues map[string]*totals
	// unplaced are the waiting pods whose queue core has yet to choose.
	unplaced sets.Set[*cache.Pod]
	// offered are the resources that some node has had. Tenants can make up any number of others.
	offered sets.Set[string]
}

// entry is how a pod is counted.
type entry struct {
	queue *totals
	phase phase
	size  workload.Resources
	job   report.JobKey
}

type phase int

const (
	waiting phase = iota
	binding
	bound
)

// totals are those of a queue's own pods.
type totals struct {
	path string
	pods int
	// asked is the size of the waiting pods. The others count pods, by the second in which a waiting one was created and by job.
	asked            map[string]int64
	created          counts[int64]
	running, waiting counts[report.JobKey]
	used             usage.Integral
}

// counts has no zeros.
type counts[K comparable] map[K]int64

func (c counts[K]) add(key K, n int64) {
	if c[key] += n; c[key] == 0 {
		delete(c, key)
	}
}

// Start counts the pods of a cycle that has recovered, and follows them from then on.
func Start(c *cycle.Cycle) (*Tally, usage.Recovery) {
	pods := c.Cache().PodCount()
	t := &Tally{
		cycle: c, pods: make(map[*cache.Pod]entry, pods), queues: map[string]*totals{}, unplaced: sets.New[*cache.Pod](), offered: sets.New[string](),
	}
	found := usage.Recovery{At: t.now(), Pods: make(sets.Set[types.UID], pods)}
	t.meter = usage.NewMeter(found.At)
	t.noteOffered()
	for p := range c.Cache().Unbound() {
		found.Pods.Insert(p.Object.UID)
		t.update(p, found.At)
	}
	found.Runs = make([]usage.Run, 0, pods-len(found.Pods))
	for n := range c.Cache().Nodes() {
		for uid, p := range n.Pods {
			found.Pods.Insert(uid)
			if e := t.update(p, found.At); e.phase == bound {
				run := usage.Run{Account: accountOf(p, e.queue), Size: t.offeredOf(p.Size), From: usage.BoundAt(p.Object), To: found.At}
				found.Runs = append(found.Runs, run)
			}
		}
	}
	c.Observe(t.podsChanged)
	return t, found
}

// now leaves out the monotonic clock, since days are cut by the one on the wall.
func (t *Tally) now() time.Time { return t.cycle.Clock.Now().Round(0) }

func (t *Tally) podsChanged(pods []*cache.Pod) {
	now := t.now()
	for _, p := range pods {
		t.update(p, now)
	}
}

// update counts a pod as it is now, and returns how.
func (t *Tally) update(p *cache.Pod, now time.Time) entry {
	before, after := t.pods[p], t.entryOf(p)
	if before.queue == after.queue && before.phase == after.phase && before.job == after.job && before.size.Equal(after.size) {
		return after
	}
	if before.queue != nil {
		t.count(p, before, now, -1)
	}
	if after.queue == nil {
		delete(t.pods, p)
		return after
	}
	t.pods[p] = after
	t.count(p, after, now, +1)
	if before.queue != nil && before.phase != bound && after.phase == bound && !p.Placeholder {
		t.cycle.Metrics.QueueWait.WithLabelValues(after.queue.path).Observe(max(now.Sub(p.Object.CreationTimestamp.Time), 0).Seconds())
	}
	return after
}

// entryOf returns the zero entry for a pod that is no demand on any queue.
func (t *Tally) entryOf(p *cache.Pod) entry {
	t.unplaced.Delete(p)
	e := entry{size: p.Size}
	switch onOurNode := p.Node != nil && p.Node.Object != nil; {
	case p.App == nil:
		return entry{}
	case p.State == cache.Running && onOurNode:
		e.phase = bound
	case p.State == cache.Binding:
		e.phase = binding
	case p.State != cache.Pending || p.Cause.Kind == cache.CauseGate:
		return entry{}
	}
	queue := t.cycle.Core().QueueOf(p.App)
	if queue == nil {
		t.unplaced.Insert(p)
		return entry{}
	}
	if e.queue = t.queues[queue.Name]; e.queue == nil {
		e.queue = &totals{path: queue.Name, asked: map[string]int64{}, created: counts[int64]{}}
		e.queue.running, e.queue.waiting = counts[report.JobKey]{}, counts[report.JobKey]{}
		t.queues[queue.Name] = e.queue
	}
	e.job = report.JobOf(p)
	return e
}

func (t *Tally) count(p *cache.Pod, e entry, now time.Time, sign int64) {
	q := e.queue
	q.pods += int(sign)
	if e.phase == waiting {
		q.waiting.add(e.job, sign)
		q.created.add(p.Object.CreationTimestamp.Unix(), sign)
		for name, amount := range e.size {
			counts[string](q.asked).add(name, sign*amount)
		}
		return
	}
	if q.running.add(e.job, sign); e.phase == bound {
		q.used.Add(now, e.size, sign)
		t.meter.Add(now, accountOf(p, q), e.size, sign)
	}
}

func accountOf(p *cache.Pod, q *totals) usage.Account {
	return usage.Account{Queue: q.path, User: forcore.Original(p.App.User)}
}

// TakeUsage returns what has been used since the last call.
func (t *Tally) TakeUsage() []usage.Period {
	t.noteOffered()
	periods := t.meter.Take(t.now())
	for _, period := range periods {
		for _, seconds := range period.Totals {
			maps.DeleteFunc(seconds, func(name string, _ float64) bool { return !t.offered.Has(name) })
		}
	}
	return periods
}

// Charge returns who would have been charged what for each of some finished pods.
func (t *Tally) Charge(finished []usage.Finished) []usage.Run {
	classes, _ := t.cycle.Host.Informers().Resource().V1().DeviceClasses().Lister().List(labels.Everything()) // A lister cannot fail.
	runs := make([]usage.Run, len(finished))
	for i, pod := range finished {
		app := t.cycle.Cache().ApplicationFor(pod.Pod)
		runs[i] = usage.Run{Account: usage.Account{User: forcore.Original(app.User)}, Size: sizeOf(pod, classes)}
		if queue := t.cycle.Core().QueueOf(app); queue != nil {
			runs[i].Queue = queue.Name
		} else {
			runs[i].Queue = t.cycle.Core().QueueIfRunning(app.Application)
		}
	}
	return runs
}

// sizeOf counts a device in the class that was asked for, and under that class's extended resource name.
func sizeOf(pod usage.Finished, classes []*resourcev1.DeviceClass) workload.Resources {
	requests := workload.PodResources(pod.Pod)
	size := requests.Add(pod.Claimed)
	for _, class := range classes {
		if own, extended := resourcev1.ResourceDeviceClassPrefix+class.Name, class.Spec.ExtendedResourceName; extended != nil {
			size = size.Add(workload.Resources{own: requests[*extended], *extended: requests[own] + pod.Claimed[own]})
		}
	}
	return size
}

func (t *Tally) noteOffered() {
	for name := range t.cycle.Core().Capacity() {
		t.offered.Insert(name)
	}
}

// offeredOf returns the part of a size that nodes offer, which is nearly always all of it.
func (t *Tally) offeredOf(size workload.Resources) workload.Resources {
	for name := range size {
		if !t.offered.Has(name) {
			return known(size, t.offered)
		}
	}
	return size
}

// known returns a copy of some amounts with only the given names.
func known[M ~map[string]V, V any](amounts M, names sets.Set[string]) M {
	kept := maps.Clone(amounts)
	maps.DeleteFunc(kept, func(name string, _ V) bool { return !names.Has(name) })
	return kept
}
