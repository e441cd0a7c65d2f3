package core

import (
	"time"

	"github.com/apache/yunikorn-core/pkg/scheduler/objects"
	"github.com/apache/yunikorn-core/pkg/scheduler/ugm"
	"go.uber.org/zap"

	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// Core keeps every finished application for three days, and sorts the idle
// ones in each cycle. These bounds keep both from growing with the workload.
const (
	// lingerTime is how long an application without pods shows as Completing, as in core.
	lingerTime   = 30 * time.Second
	maxLingering = 200
	// maxHistory is how many completed, failed and rejected applications the REST API lists.
	maxHistory = 1000
)

// appHistory is the applications that have ended, oldest first.
type appHistory struct {
	lingering []*application
	finished  []*objects.Application
	// expired counts those that core has yet to sweep away.
	expired int
}

func (c *Core) endApplication(e cache.EndApplication) {
	app := c.apps[e.Application.ID]
	if app == nil || app.Application != e.Application {
		return
	}
	c.endReservation(cache.EndReservation{Application: e.Application, Expired: true})
	if e.Failure != "" && app.accepted && c.enter(app) == nil {
		// The first call leads to Failing.
		for range 2 {
			if err := app.object.FailApplication(e.Failure); err != nil {
				c.opts.Log.Error("Core did not fail an application", zap.String("application", app.ID), zap.Error(err))
			}
		}
	}
	if app.object == nil || !app.object.IsCompleting() {
		c.retire(app)
		return
	}
	app.endedAt = time.Now()
	c.history.lingering = append(c.history.lingering, app)
	c.retireApplications(app.endedAt)
}

func (c *Core) retireApplications(now time.Time) {
	h := &c.history
	for len(h.lingering) > maxLingering || (len(h.lingering) > 0 && now.Sub(h.lingering[0].endedAt) >= lingerTime) {
		if app := h.lingering[0]; c.apps[app.ID] == app {
			c.retire(app)
		}
		h.lingering[0] = nil
		h.lingering = h.lingering[1:]
	}
}

// retire takes an application without pods out of its queue.
func (c *Core) retire(app *application) {
	delete(c.apps, app.ID)
	if app.object == nil {
		return
	}
	if app.object.IsCompleting() {
		// One that never had an allocation is still on its user's list, and this takes it off.
		if tracker := ugm.GetUserManager().GetUserTracker(app.User); tracker != nil && isTracked(tracker, app.ID) {
			app.object.RemoveAllAllocations()
		} else {
			app.object.Lock()
			_ = app.object.HandleApplicationEvent(objects.CompleteApplication) // Completing leads to Completed.
			app.object.Unlock()
		}
	}
	if !app.object.IsCompleted() && !app.object.IsFailed() {
		c.sendRemoval(app.ID)
		return
	}
	moveTerminatedApp(c.partition, app.ID)
	queuesByApp(c.partition).RemoveAppQueueMapping(app.ID)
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
