package core

import (
	"slices"
	"strings"
	"sync"

	"github.com/apache/yunikorn-core/pkg/scheduler/ugm"
	"github.com/apache/yunikorn-core/pkg/webservice/dao"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// Limit names the limits of one queue, user or group.
type Limit struct {
	Queue       *Queue
	User, Group string
}

// Refusal is what keeps an application from being given more.
type Refusal struct {
	// Limits are those that may have to be relaxed.
	Limits []Limit
	// Maximum is the lowest queue whose maximum refuses, if nothing else does.
	Maximum *Queue
	// Holds are those whose applications are to have the last places under a maxapplications.
	Holds []*cache.Hold
}

// Withheld returns what is kept for others of a limit, which has its Queue.
type Withheld func(Limit) workload.Resources

// Refuses returns nil if the limits let an application, which core has accepted, have some more.
// Unless it has started, it also needs a place under each maxapplications.
func (c *Core) Refuses(record *cache.Application, more workload.Resources, started bool, withheld Withheld) *Refusal {
	app := c.apps[record]
	users, user, leaf := ugm.GetUserManager(), app.object.GetUser(), app.queue
	started = started || app.object.IsRunning()
	if !started && !canRunApp(leaf.object, app.id) {
		return &Refusal{Limits: leaf.applicationLimits()}
	}
	room := fromCore(users.Headroom(leaf.Name, app.id, user))
	if (!started && !users.CanRunApp(leaf.Name, app.id, user)) || (room != nil && (exceeds(more, room, nil, nil) || app.exceedsOwners(more, withheld))) {
		return &Refusal{Limits: app.owners()}
	}
	for q := range leaf.Path() {
		if q.Max != nil && exceeds(more, q.Max, q.Used(), withheld(Limit{Queue: q})) {
			return &Refusal{Limits: []Limit{{Queue: q}}, Maximum: q}
		}
	}
	return nil
}

// exceedsOwners is for what is withheld under the limits of the application's user and group. Core's headroom does not tell them apart.
func (app *application) exceedsOwners(more workload.Resources, withheld Withheld) bool {
	for _, limit := range app.owners() {
		byQueue := sync.OnceValue(func() map[string]*dao.ResourceUsageDAOInfo { return usageByQueue(limit) })
		for limit.Queue = app.queue; limit.Queue != nil; limit.Queue = limit.Queue.Parent {
			kept := withheld(limit)
			if kept.IsZero() {
				continue
			}
			if usage := byQueue()[limit.Queue.Name]; usage != nil && exceeds(more, usage.MaxResources, usage.ResourceUsage, kept) {
				return true
			}
		}
	}
	return false
}

// CountsTowards reports whether an application's pods count towards a limit, which has its Queue.
func (c *Core) CountsTowards(record *cache.Application, limit Limit) bool {
	app := c.apps[record]
	if app == nil || !limit.Queue.Contains(app.queue) {
		return false
	}
	limit.Queue = nil
	return limit == Limit{} || (app.object != nil && slices.Contains(app.owners(), limit))
}

// applicationLimits returns those of the queues at or above this one that have a maxapplications, the lowest first.
func (q *Queue) applicationLimits() (limits []Limit) {
	for ; q != nil; q = q.Parent {
		if q.object.GetMaxApps() > 0 {
			limits = append(limits, Limit{Queue: q})
		}
	}
	return limits
}

// RefusesBeside returns nil unless an application would take the place under a maxapplications that a holder
// needs in order to start. Only a hold that is firm keeps a place under the limit of its user or group.
func (c *Core) RefusesBeside(record *cache.Application, holds []*cache.Hold, applies func(*cache.Hold) bool) *Refusal {
	app := c.apps[record]
	if len(holds) == 0 || app.object.IsRunning() {
		return nil
	}
	refusal, owners := &Refusal{Limits: app.queue.applicationLimits()}, app.owners()
	for _, h := range holds {
		other := c.apps[h.Unit.App]
		if other == app || other == nil || other.object == nil {
			continue
		}
		shares := slices.ContainsFunc(refusal.Limits, func(l Limit) bool { return l.Queue.Contains(other.queue) }) ||
			(h.Firm() && slices.ContainsFunc(other.owners(), func(l Limit) bool { return slices.Contains(owners, l) }))
		if shares && !other.object.IsRunning() && applies(h) {
			refusal.Holds = append(refusal.Holds, h)
		}
	}
	if refusal.Holds == nil {
		return nil
	}
	s := c.NewQuotaSimulation()
	if !slices.ContainsFunc(s.bindingOn(app), func(key limitKey) bool { return s.copyOf(key).started != nil }) {
		return nil
	}
	for _, h := range refusal.Holds {
		s.Charge(h.Unit.App, nil)
	}
	if s.Charge(record, nil) == nil {
		return nil
	}
	refusal.Limits = append(refusal.Limits, owners...)
	return refusal
}

// exceeds follows core: a limit that is overdrawn stops only what asks for that resource.
func exceeds(more, most, used, withheld workload.Resources) bool {
	for name, limit := range most {
		if more[name] > max(0, limit-used[name]-max(0, withheld[name])) {
			return true
		}
	}
	return false
}

// owners returns the application's user, and the one group that core charges, if any.
func (app *application) owners() []Limit {
	user := app.object.GetUser().User
	limits := []Limit{{User: user}}
	if tracker := ugm.GetUserManager().GetUserTracker(user); tracker != nil {
		if group := groupOf(tracker, app.id); group != "" {
			limits = append(limits, Limit{Group: group})
		}
	}
	return limits
}

// LimitsOf returns all limits that an application counts towards.
func (c *Core) LimitsOf(record *cache.Application) []Limit {
	app := c.apps[record]
	if app == nil || app.object == nil {
		return nil
	}
	return app.limits()
}

func (app *application) limits() []Limit {
	// Core forgets the group when the application's last pod goes, so all that it could have been are named.
	user := app.object.GetUser()
	limits := []Limit{{User: user.User}, {Group: "*"}}
	for _, group := range user.Groups {
		limits = append(limits, Limit{Group: group})
	}
	for q := app.queue; q != nil; q = q.Parent {
		limits = append(limits, Limit{Queue: q})
	}
	return limits
}

func (c *Core) relax(app *application) {
	c.effects.Relaxed = append(c.effects.Relaxed, app.limits()...)
}

// Peers are applications that are under the same limits, and whose order among each other stays as it is.
type Peers struct {
	queue *Queue
	user  string
	// Started applications are past maxapplications.
	Started bool
	// App is set if it has no peers, since its queue sorts by usage and it has some.
	App *cache.Application
}

// PeersOf returns those of an application that core has accepted.
func (c *Core) PeersOf(record *cache.Application) Peers {
	app := c.apps[record]
	user := app.object.GetUser()
	peers := Peers{queue: app.queue, user: user.User + "\n" + strings.Join(user.Groups, "\n"), Started: app.object.IsRunning()}
	if peers.Started && !app.queue.fifo {
		peers.App = record
	}
	return peers
}
