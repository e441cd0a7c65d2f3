package cache

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

// kubeletDelay is how long a kubelet is given, beyond the grace period, to show that it has ended a pod at its time limit.
const kubeletDelay = 5 * time.Second

// Lend makes the members of a unit that is about to start borrowers of held room, which they must have left by some time.
func (c *Cache) Lend(u *Unit, until time.Time) {
	for _, m := range u.Members {
		m.Loan = &workload.Loan{Until: until, JobDeadline: m.jobDeadline()}
	}
}

// Forgive lets a borrower stay for as long as any other pod.
func (c *Cache) Forgive(p *Pod) {
	p.Loan = nil
	c.retime(p)
	c.changes.retimed.add(p)
	c.storeLoan(p)
}

func (c *Cache) storeLoan(p *Pod) { c.opts.Write(kube.SetLoan{Pod: p.Object, Loan: p.Loan}) }

// Borrowers returns the pods that have a node and a Loan, oldest first.
func (c *Cache) Borrowers() []*Pod { return slices.SortedFunc(maps.Keys(c.borrowers), ByAge) }

// AnyBorrowers reports whether there are any.
func (c *Cache) AnyBorrowers() bool { return len(c.borrowers) > 0 }

// StartedAt returns when a pod that has a node was given it, or was taken on by its kubelet.
func (p *Pod) StartedAt() time.Time { return cmp.Or(workload.StartOf(p.Object), p.placedAt) }

// DueAt returns when a borrower is evicted if it is still there. Where the loan has time for that, Kubernetes
// gets to end the pod first, since a pod that fails at its limit keeps its logs and says why it has failed.
func (p *Pod) DueAt() time.Time {
	grace, deadline, promised := workload.GracePeriod(p.Object), p.deadline(), p.Loan.JobDeadline
	due := p.Loan.Until.Add(-grace)
	switch {
	case !Earlier(promised, deadline).Equal(deadline):
		due = Earlier(due, promised)
	case !deadline.IsZero():
		due = Earlier(due, deadline.Add(grace+kubeletDelay))
	}
	if p.UndeletableUntil.After(due) {
		return p.UndeletableUntil
	}
	return due
}

// endOfLoan returns the LatestEnd of a borrower for which Kubernetes has some end, or none.
func (c *Cache) endOfLoan(p *Pod, end time.Time) time.Time {
	due := p.DueAt()
	switch {
	case !p.UndeletableUntil.IsZero():
		return end
	case due.Before(c.now()):
		return p.afterGrace(c.now())
	default:
		return Earlier(end, p.afterGrace(due))
	}
}
