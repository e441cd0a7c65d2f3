package core

import (
	"time"

	"github.com/apache/yunikorn-core/pkg/scheduler/objects"

	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// Core keeps every finished application for three days. These bounds keep that from growing with the workload.
const (
	// lingerTime is how long an application without pods shows as Completing, as in core.
	lingerTime   = 30 * time.Second
	maxLingering = 200
	// maxHistory is how many completed, failed and rejected applications the REST API lists.
	maxHistory = 1000
)

// history is the applications that have ended, oldest first.
type history struct {
	lingering []*application
	finished  []*objects.Application
	// expired counts those that core has yet to sweep away.
	expired int
}

func (c *Core) endApplication(record *cache.Application) {
	app := c.apps[record]
	if app == nil {
		return
	}
	delete(c.apps, record)
	app.endedAt = c.opts.Clock.Now()
	if app.object != nil && app.Failure != "" {
		if app.fail(); app.object.IsFailing() {
			_ = app.object.FailApplication(app.Failure) // Failing leads to Failed.
		}
	}
	if app.object == nil || !app.object.IsCompleting() {
		c.retire(app)
		return
	}
	c.history.lingering = append(c.history.lingering, app)
}

// NextSync returns when Sync should be called even if nothing has changed, or the zero time.
func (c *Core) NextSync() time.Time {
	if len(c.history.lingering) == 0 {
		return time.Time{}
	}
	return c.history.lingering[0].endedAt.Add(lingerTime)
}

func (c *Core) retireLingering() {
	h := &c.history
	for len(h.lingering) > maxLingering || (len(h.lingering) > 0 && !c.NextSync().After(c.opts.Clock.Now())) {
		if app := h.lingering[0]; c.ids[app.id] == app {
			c.retire(app)
		}
		h.lingering[0] = nil
		h.lingering = h.lingering[1:]
	}
}

// retire takes an application without pods out of its queue.
func (c *Core) retire(app *application) {
	delete(c.ids, app.id)
	if app.object == nil {
		return
	}
	if app.object.IsCompleting() {
		app.object.Lock()
		_ = app.object.HandleApplicationEvent(objects.CompleteApplication) // Completing leads to Completed.
		app.object.Unlock()
	}
	if !app.object.IsCompleted() && !app.object.IsFailed() {
		c.removeApplication(app)
		return
	}
	app.untrack()
	moveTerminatedApp(c.partition, app.id)
	queuesByApp(c.partition).RemoveAppQueueMapping(app.id)
	c.leaveQueue(app.queue)
	c.remember(app.object)
}

func (c *Core) rememberRejected(id string) {
	for _, rejected := range c.partition.GetRejectedApplications() {
		if rejected.ApplicationID == id {
			c.remember(rejected)
		}
	}
}

func (c *Core) remember(finished *objects.Application) {
	h := &c.history
	h.finished = append(h.finished, finished)
	if len(h.finished) <= maxHistory {
		return
	}
	oldest := h.finished[0]
	h.finished[0] = nil
	h.finished = h.finished[1:]
	oldest.Lock()
	// Every state that an application ends in leads to Expired.
	_ = oldest.HandleApplicationEvent(objects.ExpireApplication)
	oldest.Unlock()
	if h.expired++; h.expired >= maxHistory/10 {
		h.expired = 0
		dropExpiredApps(c.partition)
	}
}
