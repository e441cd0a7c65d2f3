package core

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// Waiting returns the pods that are pending or withdrawn, in about the order in
// which core would place them. Each comes with the cause of its wait if that
// lies in core, and else with one that has no Kind. A pod is charged as if those
// before it were placed, so that no more pods blame the cluster than their
// quota would let run.
func (c *Core) Waiting() iter.Seq2[*Pod, cache.Cause] {
	return func(yield func(*Pod, cache.Cause) bool) {
		books := newBooks()
		for _, app := range slices.SortedFunc(maps.Keys(c.waiting), byAge) {
			account := books.open(app)
			app.starvedIn = ""
			for _, p := range slices.SortedFunc(maps.Keys(app.waiting), byUrgency) {
				if p.swap == nil && !yield(p, c.causeOf(p, account)) {
					return
				}
			}
		}
	}
}

func byAge(a, b *application) int {
	if order := a.Created.Compare(b.Created); order != 0 {
		return order
	}
	return cmp.Compare(a.ID, b.ID)
}

func byUrgency(a, b *Pod) int {
	if order := cmp.Or(cmp.Compare(b.Priority, a.Priority), a.Created.Compare(b.Created)); order != 0 {
		return order
	}
	return cmp.Compare(a.Name, b.Name)
}

// WithinQuota reports whether a pending pod, taken alone, passes no limit.
func (c *Core) WithinQuota(p *Pod) bool {
	return p.HasSlots() || newBooks().open(p.app).charge(p).Kind == ""
}

func (c *Core) causeOf(p *Pod, account *account) cache.Cause {
	if account == nil || p.HasSlots() {
		return cache.Cause{}
	}
	cause := account.charge(p)
	p.app.starvedIn = account.starvedIn
	if preemption := c.preemptors[p]; preemption != nil && preemption.node != "" {
		return cache.AwaitingVictims(preemption.node)
	}
	return cause
}

// account is one application's way through the limits that apply to it.
type account struct {
	app    *application
	limits []*limit
	// held is set if the application may not start at all.
	held cache.Cause
	// starvedIn is the queue whose maximum has last refused a charge.
	starvedIn string
}

// open returns nil for an application that is not in core.
func (b books) open(app *application) *account {
	if app.object == nil {
		return nil
	}
	a := &account{app: app, limits: b.limitsOf(app)}
	if app.object.IsNew() || app.object.IsAccepted() {
		a.start()
	}
	return a
}

// start takes a place under each maxapplications limit.
func (a *account) start() {
	needed := slices.DeleteFunc(slices.Clone(a.limits), func(l *limit) bool { return l.started == nil || l.started.Has(a.app.ID) })
	for _, l := range needed {
		if l.apps <= 0 {
			a.held = l.reached("maxapplications", "limit")
			return
		}
	}
	for _, l := range needed {
		l.apps--
	}
}

// charge books a pod, or returns the limit that it would pass.
func (a *account) charge(p *Pod) cache.Cause {
	if a.held.Kind != "" {
		return a.held
	}
	for _, l := range a.limits {
		if names := p.Size.Above(l.headroom); names != nil {
			a.starvedIn = l.queue
			return l.reached(strings.Join(names, " and "), "maximum")
		}
	}
	for _, l := range a.limits {
		deduct(l.headroom, p.Size)
	}
	return cache.Cause{}
}

// reached words a wait. A queue's own limits go by the given noun.
func (l *limit) reached(what, noun string) cache.Cause {
	if what != l.lastReached {
		l.lastReached = what
		l.message = fmt.Sprintf("Waiting for quota: queue %s is at its %s %s", l.queue, what, noun)
		if l.owner != "" {
			l.message = fmt.Sprintf("Waiting for quota: %s is at its %s limit in queue %s", l.owner, what, l.queue)
		}
	}
	return cache.Cause{Kind: cache.CauseQuota, Message: l.message}
}
