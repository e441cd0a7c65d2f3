package cache

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// job lives for as long as a Job has a deadline or pods.
type job struct {
	workload.Job
	pods sets.Set[*Pod]
}

// SetJob takes in a new or changed Job. One that is deleted is one without a deadline.
func (c *Cache) SetJob(next workload.Job) {
	j := c.job(next.UID)
	if !j.Deadline.Equal(next.Deadline) {
		j.Job = next
		for _, p := range slices.SortedFunc(maps.Keys(j.pods), ByAge) {
			c.retime(p)
			c.changes.retimed.add(p)
		}
	}
	c.dropIfIdle(j)
}

func (c *Cache) job(uid types.UID) *job {
	if c.jobs[uid] == nil {
		c.jobs[uid] = &job{Job: workload.Job{UID: uid}, pods: sets.New[*Pod]()}
	}
	return c.jobs[uid]
}

func (c *Cache) dropIfIdle(j *job) {
	if j.Deadline.IsZero() && len(j.pods) == 0 {
		delete(c.jobs, j.UID)
	}
}

// joinJob moves a pod to a Job, or to none if uid is empty. A pod may be adopted or orphaned at any time.
func (c *Cache) joinJob(p *Pod, uid types.UID) {
	if old := p.job; old != nil && old.UID != uid {
		p.job = nil
		old.pods.Delete(p)
		c.dropIfIdle(old)
	}
	if p.job == nil && uid != "" {
		p.job = c.job(uid)
		p.job.pods.Insert(p)
	}
}

// readTimeLimit takes in what a pod's object says of its end.
func (c *Cache) readTimeLimit(p *Pod) {
	limit, _ := workload.TimeLimit(p.Object)
	end := p.LatestEnd
	c.joinJob(p, workload.JobOf(p.Object))
	if c.retime(p); limit != p.timeLimit || !end.Equal(p.LatestEnd) {
		p.timeLimit = limit
		c.changes.retimed.add(p)
	}
}

func (p *Pod) jobDeadline() time.Time {
	if p.job == nil {
		return time.Time{}
	}
	return p.job.Deadline
}

// deadlineFrom returns when Kubernetes tells a pod that starts at some time to stop, or the zero time.
func (p *Pod) deadlineFrom(start time.Time) time.Time {
	if limit, set := workload.TimeLimit(p.Object); set {
		return Earlier(start.Add(limit), p.jobDeadline())
	}
	return p.jobDeadline()
}

// deadline is deadlineFrom for a pod that has a node.
func (p *Pod) deadline() time.Time { return p.deadlineFrom(p.StartedAt()) }

func (p *Pod) afterGrace(stop time.Time) time.Time {
	if stop.IsZero() {
		return stop
	}
	return stop.Add(workload.GracePeriod(p.Object))
}

// LatestEnd returns when all members will have gone if the unit starts now. It is zero unless each has a time limit that has not run out.
func (u *Unit) LatestEnd(now time.Time) (end time.Time) {
	for _, m := range u.Members {
		deadline := m.deadlineFrom(now)
		if m.Placeholder || !deadline.After(now) {
			return time.Time{}
		}
		if own := m.afterGrace(deadline); own.After(end) {
			end = own
		}
	}
	return end
}

// EndsNoLaterThan reports whether the pod could borrow any room that another could, whenever the two started.
func (p *Pod) EndsNoLaterThan(other *Pod) bool {
	own, limited := workload.TimeLimit(p.Object)
	theirs, otherLimited := workload.TimeLimit(other.Object)
	if !otherLimited && other.jobDeadline().IsZero() {
		return true
	}
	return p.jobDeadline().Equal(other.jobDeadline()) && (!otherLimited || (limited && own <= theirs)) &&
		workload.GracePeriod(p.Object) <= workload.GracePeriod(other.Object)
}

// retime brings a pod's LatestEnd, and the lists that go by it, up to date.
func (c *Cache) retime(p *Pod) {
	if c.untime(p); p.Node == nil {
		return
	}
	end := p.afterGrace(p.deadline())
	if p.Loan != nil {
		end = c.endOfLoan(p, end)
		c.borrowers.Insert(p)
	}
	if !end.IsZero() {
		c.limited.Insert(p)
	}
	if deletion := p.Object.DeletionTimestamp; deletion != nil {
		end = Earlier(end, deletion.Time)
	}
	if p.LatestEnd = end; !end.IsZero() {
		at, _ := slices.BinarySearchFunc(p.Node.Timed, p, ByLatestEnd)
		p.Node.Timed = slices.Insert(p.Node.Timed, at, p)
		c.timed.Insert(p)
	}
}

// untime must be called before a pod leaves its node.
func (c *Cache) untime(p *Pod) {
	if c.borrowers.Delete(p); !p.LatestEnd.IsZero() {
		p.Node.Timed = slices.DeleteFunc(p.Node.Timed, func(other *Pod) bool { return other == p })
		p.LatestEnd = time.Time{}
		c.timed.Delete(p)
		c.limited.Delete(p)
	}
}

// ByLatestEnd orders pods that have one, the soonest first.
func ByLatestEnd(a, b *Pod) int {
	return cmp.Or(a.LatestEnd.Compare(b.LatestEnd), cmp.Compare(a.Arrival, b.Arrival))
}

// Timed returns the pods that have a LatestEnd, in no order.
func (c *Cache) Timed() iter.Seq[*Pod] { return maps.Keys(c.timed) }

// AnyTimeLimit reports whether any pod that has a node has a time limit.
func (c *Cache) AnyTimeLimit() bool { return len(c.limited) > 0 }

// FreedBy returns when some pods, in the order of their LatestEnd, will have freed an amount of a resource.
// It is zero if they never do. Nobody counts on a pod that has outstayed its end.
func FreedBy(pods []*Pod, name string, amount int64, now time.Time) time.Time {
	if amount <= 0 {
		return now
	}
	for _, p := range pods {
		if now.Sub(p.LatestEnd) >= Overstay {
			continue
		}
		if amount -= p.Size[name]; amount <= 0 {
			return p.LatestEnd
		}
	}
	return time.Time{}
}

// Earlier returns the earlier of two times, of which the zero time means never.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}

// Later returns the later of two such times.
func Later(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return a
	}
	return b
}
