package report

import (
	"cmp"
	"slices"

	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/core"
)

// sortLine puts the waiting jobs of one queue in the order in which they get room. That is core's order of
// turns, except that a job comes behind the holds that keep it out, however early its turn is.
func (r *Reporter) sortLine(line []*job) {
	c := r.cycle.Core()
	slices.SortFunc(line, func(a, b *job) int {
		first := a.unit.Hold.Firm() // It keeps out all others.
		if first == b.unit.Hold.Firm() {
			first = c.Before(a.unit, b.unit)
		}
		if first {
			return -1
		}
		return +1
	})
	// Holders stay in this order among themselves, since two of them may keep each other out.
	var laterHolders []*job
	for i, j := range slices.Backward(line) {
		if j.place = 2 * i; j.unit.Hold != nil {
			laterHolders = append(laterHolders, j)
		} else if at := slices.IndexFunc(laterHolders, func(h *job) bool { return r.cycle.KeepsOut(h.unit.Hold, j.unit) }); at >= 0 {
			j.place = laterHolders[at].place + 1
		}
	}
	slices.SortStableFunc(line, func(a, b *job) int { return cmp.Compare(a.place, b.place) })
	for i, j := range line {
		j.place = i + 1
	}
}

// leads reports whether one unit of a job stands for it in line, rather than another.
func leads(c *core.Core, u, other *cache.Unit) bool {
	if holds := u.Hold != nil; holds != (other.Hold != nil) {
		return holds
	}
	return c.Before(u, other)
}

// ahead returns the other jobs that are before a unit in its queue. The unit may be supposed, or not the first of its job.
func (r *Reporter) ahead(u *cache.Unit) []*job {
	c, own := r.cycle.Core(), &job{JobKey: JobOf(u.First), unit: u}
	queue := c.QueueOf(u.App)
	line := slices.DeleteFunc(r.jobsOf(func(p *cache.Pod) bool { return c.QueueOf(p.App) == queue }), func(j *job) bool {
		return j.unit == nil || j.unit == u
	})
	line = append(line, own)
	r.sortLine(line)
	return slices.DeleteFunc(line[:own.place-1], func(j *job) bool { return j.JobKey == own.JobKey })
}
