package core

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/apache/yunikorn-core/pkg/common"
	"github.com/apache/yunikorn-core/pkg/common/resources"
	"github.com/apache/yunikorn-core/pkg/rmproxy/rmevent"
	"github.com/apache/yunikorn-core/pkg/scheduler/objects"
	"github.com/apache/yunikorn-core/pkg/scheduler/ugm"
	sicommon "github.com/apache/yunikorn-scheduler-interface/lib/go/common"
	"github.com/apache/yunikorn-scheduler-interface/lib/go/si"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

const (
	// rejectionGrace lets a queue that is created together with its pods arrive.
	rejectionGrace = 2 * time.Second
	// rejectionMemory spares core the same question from each pod of an application.
	rejectionMemory = 500 * time.Millisecond
)

var errRecoveryQueue = errors.New("queue " + common.RecoveryQueueFull + " is only for pods that already run")

// Rejection is core's reason for not taking an application.
type Rejection struct {
	Reason string
	// Final is set when there is no point in asking again.
	Final bool
}

// application is added to core when its first pod needs that, and again whenever
// it has run empty: one that core revives from Completing skips maxapplications.
type application struct {
	*cache.Application
	// id is its own, unless an application of another namespace had that first.
	id string
	// object is core's, and nil while the application is not in core.
	object *objects.Application
	// queue is nil until core has first accepted it.
	queue *Queue
	// inCore counts its asks and allocations, and spent is set once it has run empty.
	inCore int
	spent  bool
	// recovered is set if it ran before the scheduler started.
	recovered bool

	rejection              string
	firstRejected, retryAt time.Time
	endedAt                time.Time

	turns appTurns
}

func (c *Core) application(record *cache.Application) *application {
	if app := c.apps[record]; app != nil {
		return app
	}
	app := &application{Application: record, id: record.ID}
	for other := c.ids[app.id]; other != nil; other = c.ids[app.id] {
		if other.endedAt.IsZero() {
			app.id += "@" + record.Namespace
		} else {
			c.retire(other)
		}
	}
	c.apps[record], c.ids[app.id] = app, app
	return app
}

// Recovered notes that the applications in core now were found running. Their
// further pods may start even if no queue would take them any more.
func (c *Core) Recovered() {
	for _, app := range c.apps {
		app.recovered = true
	}
}

// enter makes sure that an application is in core and may be given room.
func (c *Core) enter(app *application) *Rejection {
	if c.ready(app) {
		if !app.recovered && common.IsRecoveryQueue(app.queue.Name) {
			// A pod that named its own node has started it, past the placement rules.
			return &Rejection{Reason: errRecoveryQueue.Error()}
		}
		return nil
	}
	now, accepted := c.opts.Clock.Now(), app.queue != nil
	if !now.Before(app.retryAt) {
		// A gang is checked against its queue's maximum and sort policy only when it is new.
		err := c.addApplication(app, app.request(!accepted), false)
		if err == nil {
			return nil
		}
		app.rejection, app.retryAt = err.Error(), now.Add(rejectionMemory)
		if app.firstRejected.IsZero() {
			app.firstRejected = now
		}
	}
	return &Rejection{Reason: app.rejection, Final: !accepted && now.Sub(app.firstRejected) >= rejectionGrace}
}

// force gets the application of a running pod into core, whatever has happened
// to its queue. It gives up what core objects to, one thing at a time.
func (c *Core) force(app *application) (err error) {
	if c.ready(app) {
		return nil
	}
	for _, concede := range []func(*si.AddApplicationRequest){
		func(*si.AddApplicationRequest) {},
		func(r *si.AddApplicationRequest) { r.QueueName = "" },
		func(r *si.AddApplicationRequest) {
			r.QueueName, r.Ugi, r.Tags = "", &si.UserGroupInformation{User: workload.DefaultUser}, map[string]string{}
		},
	} {
		request := app.request(false)
		concede(request)
		if err = c.addApplication(app, request, true); err == nil {
			break
		}
	}
	return err
}

// ready reports whether an application can take pods as it is. It removes a spent one.
func (c *Core) ready(app *application) bool {
	if app.object != nil && app.spent {
		c.removeApplication(app)
	}
	return app.object != nil
}

func (app *application) request(withGang bool) *si.AddApplicationRequest {
	request := &si.AddApplicationRequest{
		ApplicationID:       app.id,
		QueueName:           app.Queue,
		Ugi:                 &si.UserGroupInformation{User: app.User, Groups: slices.Clone(app.Groups)},
		Tags:                maps.Clone(app.Tags),
		GangSchedulingStyle: objects.Soft,
	}
	if withGang && app.Gang != nil {
		request.PlaceholderAsk = toSI(app.Application.Application.Gang.Total())
	}
	return request
}

func (c *Core) addApplication(app *application, request *si.AddApplicationRequest, forced bool) error {
	if app.queue != nil && c.partition.GetQueue(app.queue.Name) != nil {
		// Its queue has had these, and may have had newer ones from a later application.
		delete(request.Tags, sicommon.AppTagNamespaceResourceQuota)
		delete(request.Tags, sicommon.AppTagNamespaceResourceGuaranteed)
		delete(request.Tags, sicommon.AppTagNamespaceResourceMaxApps)
	}
	request.PartitionName, request.Tags[sicommon.AppTagCreateForce] = c.partition.Name, strconv.FormatBool(forced)
	updateApplications(c.cluster, &rmevent.RMUpdateApplicationEvent{Request: &si.ApplicationRequest{
		RmID: c.opts.Config.ClusterID, New: []*si.AddApplicationRequest{request},
	}})
	if err := c.answer(); err != nil {
		c.rememberRejected(app.id)
		return err
	}
	object := c.partition.GetApplication(app.id)
	if !forced && common.IsRecoveryQueue(object.GetQueuePath()) {
		c.sendRemoval(app.id) // Core lets a pod name that queue, which has no limits.
		return errRecoveryQueue
	}
	queue := c.queueAt(object.GetQueuePath())
	if queue == nil {
		// Core sweeps empty queues away on a goroutine of its own, and has just taken this one.
		c.sendRemoval(app.id)
		return c.addApplication(app, request, forced)
	}
	// Core would file a finished application from another goroutine, and by its id.
	object.SetTerminatedCallback(nil)
	app.object, app.queue, app.spent = object, queue, false
	c.joinQueue(queue)
	return nil
}

func (c *Core) removeApplication(app *application) {
	app.untrack()
	c.sendRemoval(app.id)
	app.object = nil
	c.leaveQueue(app.queue)
}

func (c *Core) sendRemoval(id string) {
	updateApplications(c.cluster, &rmevent.RMUpdateApplicationEvent{Request: &si.ApplicationRequest{
		RmID:   c.opts.Config.ClusterID,
		Remove: []*si.RemoveApplicationRequest{{ApplicationID: id, PartitionName: c.partition.Name}},
	}})
}

// beforeRelease keeps an application from completing because a pod leaves core.
func (c *Core) beforeRelease(app *application, leaving *cache.Pod) {
	if app.Failure != "" {
		app.fail()
		return
	}
	if app.inCore > 1 {
		return
	}
	for _, p := range app.Pending {
		if p != leaving && isAsk(p) && c.allocations[p.Key] == nil {
			c.send(p, app, "")
			return
		}
	}
}

func (c *Core) afterRelease(app *application, released *allocation) {
	app.inCore--
	app.spent = app.inCore == 0
	if !app.spent && app.object.IsCompleting() {
		// Only placeholders are left. Core has taken the application off its user's and group's lists.
		app.run()
		ugm.GetUserManager().IncreaseTrackedResource(app.queue.Name, app.id, resources.NewResource(), app.object.GetUser())
	}
	if released.node != "" || app.spent {
		c.usageChanged(app)
		c.relax(app)
	}
	if app.spent {
		// If its last pod was an ask, core would go on counting it towards its user's maxapplications.
		app.untrack()
	}
	app.showGang()
}

// run moves an application to Running, which cannot fail from New, Accepted or Completing.
func (app *application) run() {
	app.object.Lock()
	defer app.object.Unlock()
	if app.object.IsNew() {
		_ = app.object.HandleApplicationEvent(objects.RunApplication)
	}
	_ = app.object.HandleApplicationEvent(objects.RunApplication)
}

// fail moves an application to Failing, unless it has got that far.
func (app *application) fail() {
	if !app.object.IsFailing() && !app.object.IsFailed() {
		_ = app.object.FailApplication(app.Failure) // One that is Completing completes instead.
	}
}

func (app *application) usage() *resources.Resource {
	return resources.Add(app.object.GetAllocatedResource(), app.object.GetPlaceholderResource())
}

// untrack takes an application off the books of its user and group.
func (app *application) untrack() {
	if app.object == nil {
		return
	}
	// The question makes core set up the trackers, without which it logs an error.
	users, user := ugm.GetUserManager(), app.object.GetUser()
	users.CanRunApp(app.queue.Name, app.id, user)
	users.DecreaseTrackedResource(app.queue.Name, app.id, app.usage(), user, true)
}

// track undoes untrack.
func (app *application) track() {
	if app.object != nil && app.object.IsRunning() {
		ugm.GetUserManager().IncreaseTrackedResource(app.queue.Name, app.id, app.usage(), app.object.GetUser())
	}
}

// showGang shows a gang's progress as core would show that of its placeholders.
func (app *application) showGang() {
	if app.Gang == nil || app.object == nil {
		return
	}
	data := make(map[string]*objects.PlaceholderData, len(app.Gang.Groups))
	for _, group := range app.Gang.Groups {
		entry := &objects.PlaceholderData{TaskGroupName: group.Name, Count: int64(group.MinMember), MinResource: toCore(group.Resources), Replaced: int64(group.Started)}
		if app.Gang.TimedOut {
			entry.TimedOut = entry.Count - entry.Replaced
		}
		data[group.Name] = entry
	}
	setPlaceholderData(app.object, data)
}
