package cycle

import "time"

const (
	// restPerCost keeps each kind of paced work to a hundredth of the scheduler's time.
	restPerCost = 100
	// paceCredit is the rest that may be owed before any work is put off. Small clusters never owe that much.
	paceCredit = 10 * time.Second
)

// paces are for the searches that a waiting unit repeats only because something has changed. In a
// full cluster something always has, and hundreds of units would each search all nodes every second.
type paces struct {
	// rewording is a diagnosis that names other holds, replanning a look for better nodes
	// to hold, and retrying a search for victims after one that has found none.
	rewording, replanning, retrying pace
}

// pace hands out the times at which one kind of work may be done.
type pace struct{ restedAt time.Time }

// reserve returns when work of some cost may be done, which is now while there is credit.
func (p *pace) reserve(now time.Time, cost time.Duration) time.Time {
	if p.restedAt.Before(now) {
		p.restedAt = now
	}
	at := p.restedAt.Add(-paceCredit)
	if p.restedAt = p.restedAt.Add(cost * restPerCost); at.Before(now) {
		return now
	}
	return at
}
