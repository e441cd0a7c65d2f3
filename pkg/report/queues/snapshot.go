package queues

import (
	"maps"
	"strings"
	"time"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/core"
	"github.com/bridle-scheduler/bridle/pkg/report/usage"
)

// Queue is a queue at one moment. Unless a field says otherwise, it includes the queues below.
type Queue struct {
	core.QueueState
	Borrowed workload.Resources
	// Waiting is what the pods without a node ask for, and Held the free room that is kept for them.
	Waiting, Held            workload.Resources
	RunningJobs, WaitingJobs int
	// WaitingSince is when the oldest waiting pod was created, or zero.
	WaitingSince time.Time
	// Seconds is what the queue's own pods have had under this leader.
	Seconds usage.Seconds
}

// Snapshot returns all queues, each before those below it. It forgets those that core has removed.
func (t *Tally) Snapshot() []Queue {
	now := t.now()
	for p := range t.unplaced {
		if t.cycle.Core().QueueOf(p.App) != nil {
			t.update(p, now)
		}
	}
	t.noteOffered()
	tree, held := t.cycle.Core().Tree(), t.idleRoom()
	all, byPath := make([]Queue, len(tree)), make(map[string]*Queue, len(tree))
	for i, state := range tree {
		q := &all[i]
		*q, byPath[state.Path] = Queue{QueueState: state, Held: held[state.Path]}, q
		q.Used = known(q.Used, t.offered)
		if own := t.queues[q.Path]; own != nil {
			q.Waiting, q.Seconds = known(own.asked, t.offered), known(own.used.Until(now), t.offered)
			for name, amount := range own.asked {
				// A cluster that scales from zero may not have had a node with it yet.
				if q.Guaranteed[name] > 0 || q.Max[name] > 0 {
					q.Waiting[name] = amount
				}
			}
			q.RunningJobs, q.WaitingJobs = len(own.running), len(own.waiting)
			for second := range own.created {
				q.waitsSince(time.Unix(second, 0))
			}
		}
	}
	for i := len(all) - 1; i > 0; i-- {
		byPath[parentOf(all[i].Path)].include(&all[i])
	}
	noteBorrowed(all)
	maps.DeleteFunc(t.queues, func(path string, own *totals) bool {
		gone := byPath[path] == nil && own.pods == 0
		if gone {
			t.cycle.Metrics.ForgetQueue(path)
		}
		return gone
	})
	return all
}

func (q *Queue) include(child *Queue) {
	q.RunningJobs, q.WaitingJobs = q.RunningJobs+child.RunningJobs, q.WaitingJobs+child.WaitingJobs
	if child.WaitingJobs > 0 {
		q.Waiting = q.Waiting.Add(child.Waiting)
		q.waitsSince(child.WaitingSince)
	}
	if len(child.Held) > 0 {
		q.Held = q.Held.Add(child.Held)
	}
}

func (q *Queue) waitsSince(created time.Time) {
	if q.WaitingSince.IsZero() || created.Before(q.WaitingSince) {
		q.WaitingSince = created
	}
}

// idleRoom returns, by queue, the part of the held room that no pod has. On each node the older hold has it first.
func (t *Tally) idleRoom() map[string]workload.Resources {
	idle, seen := map[string]workload.Resources{}, map[*cache.Node]bool{}
	for _, h := range t.cycle.Cache().Holds() {
		for _, place := range h.Places {
			if seen[place.Node] {
				continue
			}
			seen[place.Node] = true
			free := place.Node.Free.Max(nil)
			for _, held := range place.Node.Held {
				if queue := t.cycle.Core().QueueOf(held.Hold.Unit.App); queue != nil {
					part := held.Size.Min(free)
					idle[queue.Name], free = idle[queue.Name].Add(part), free.Sub(part)
				}
			}
		}
	}
	return idle
}

// noteBorrowed sets what each queue has above its guarantee. Of a resource that only a sibling's guarantee names, it is guaranteed none.
func noteBorrowed(all []Queue) {
	promised := map[string]workload.Resources{}
	for _, q := range all {
		if len(q.Guaranteed) > 0 {
			promised[parentOf(q.Path)] = promised[parentOf(q.Path)].Add(q.Guaranteed)
		}
	}
	for i, q := range all {
		for name := range promised[parentOf(q.Path)] {
			if above := q.Used[name] - q.Guaranteed[name]; above > 0 {
				all[i].Borrowed = all[i].Borrowed.Add(workload.Resources{name: above})
			}
		}
	}
}

// parentOf returns the empty string for the root.
func parentOf(path string) string { return path[:max(strings.LastIndex(path, "."), 0)] }

// Owed returns what the queue waits for within its guarantee.
func (q *Queue) Owed() workload.Resources {
	return q.Guaranteed.Sub(q.Used).Max(nil).Min(q.Waiting)
}
