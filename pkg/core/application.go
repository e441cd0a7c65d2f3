package core

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/yunikorn-core/pkg/common"
	"github.com/apache/yunikorn-core/pkg/scheduler/objects"
	"github.com/apache/yunikorn-core/pkg/scheduler/ugm"
	sicommon "github.com/apache/yunikorn-scheduler-interface/lib/go/common"
	"github.com/apache/yunikorn-scheduler-interface/lib/go/si"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

const (
	rootQueue = "root"
	// rejectionGrace lets a queue that is created together with its pods arrive.
	rejectionGrace = 2 * time.Second
	// rejectionMemory spares core the same question from each pod of an application.
	rejectionMemory = 500 * time.Millisecond
)

var errRecoveryQueue = errors.New("queue " + common.RecoveryQueueFull + " is only for pods that already run")

// application is added to core when its first pod is, and again whenever it has
// run empty: one that core revives from Completing skips maxapplications.
type application struct {
	*workload.Application
	// object is core's, and nil while the application is not in core.
	object *objects.Application
	// queues is the path from the root's child down to its own queue.
	queues []*objects.Queue
	inCore int
	// pendingAt counts the pending asks by priority.
	pendingAt map[int32]int
	// spent is set once it has run empty.
	spent   bool
	waiting map[*Pod]struct{}

	// intruded is set if a pod that named its own node has started it, past the placement rules.
	intruded               bool
	accepted               bool
	rejection              string
	firstRejected, retryAt time.Time
	endedAt                time.Time

	gangState
}

// application returns the record for a definition. An id that is used again
// starts a new application.
func (c *Core) application(definition *workload.Application) *application {
	app := c.apps[definition.ID]
	if app != nil && app.Application == definition {
		return app
	}
	if app != nil {
		c.retire(app)
	}
	app = &application{Application: definition, waiting: map[*Pod]struct{}{}, pendingAt: map[int32]int{}}
	c.apps[app.ID] = app
	return app
}

// enter makes sure that an application is in core and ready for an ask.
func (c *Core) enter(app *application) *cache.Rejection {
	if c.ready(app) {
		if app.intruded && common.IsRecoveryQueue(app.object.GetQueuePath()) {
			return &cache.Rejection{Reason: errRecoveryQueue.Error()}
		}
		return nil
	}
	now := time.Now()
	if now.After(app.retryAt) {
		request, wasAccepted := app.request(!app.reserved), app.accepted
		err := c.addApplication(app, request)
		if err != nil && app.accepted && request.PlaceholderAsk != nil {
			// Its queue has changed, and would no longer admit the gang.
			err = c.addApplication(app, app.request(false))
		}
		if err == nil && common.IsRecoveryQueue(app.object.GetQueuePath()) {
			// Core lets a pod name that queue, which has no limits.
			c.sendRemoval(app.ID)
			app.object, app.accepted, err = nil, wasAccepted, errRecoveryQueue
		}
		if err == nil {
			return nil
		}
		app.rejection, app.retryAt = err.Error(), now.Add(rejectionMemory)
		if app.firstRejected.IsZero() {
			app.firstRejected = now
		}
	}
	return &cache.Rejection{Reason: app.rejection, Final: !app.accepted && now.Sub(app.firstRejected) >= rejectionGrace}
}

// force gets the application of a running pod into core, whatever has happened
// to its queue. It gives up what core objects to, one thing at a time.
func (c *Core) force(app *application, placeholder bool) error {
	if c.ready(app) {
		return nil
	}
	app.intruded = app.intruded || (c.open && !app.accepted)
	var err error
	for _, concede := range []func(*si.AddApplicationRequest){
		func(*si.AddApplicationRequest) {},
		func(r *si.AddApplicationRequest) { r.PlaceholderAsk = nil },
		func(r *si.AddApplicationRequest) { r.PlaceholderAsk, r.QueueName = nil, "" },
		func(r *si.AddApplicationRequest) {
			r.PlaceholderAsk, r.QueueName, r.Ugi = nil, "", &si.UserGroupInformation{User: workload.DefaultUser}
			r.Tags = map[string]string{sicommon.AppTagCreateForce: "true"}
		},
	} {
		request := app.request(placeholder && !app.reserved)
		request.Tags[sicommon.AppTagCreateForce] = "true"
		concede(request)
		if err = c.addApplication(app, request); err == nil {
			return nil
		}
	}
	return err
}

// ready reports whether an application can take pods as it is. It removes a spent one.
func (c *Core) ready(app *application) bool {
	if app.object != nil && app.spent {
		c.sendRemoval(app.ID)
		app.object = nil
	}
	return app.object != nil
}

func (app *application) request(withGang bool) *si.AddApplicationRequest {
	request := &si.AddApplicationRequest{
		ApplicationID:       app.ID,
		QueueName:           app.Queue,
		Ugi:                 &si.UserGroupInformation{User: app.User, Groups: slices.Clone(app.Groups)},
		Tags:                maps.Clone(app.Tags),
		GangSchedulingStyle: objects.Soft,
	}
	request.Tags[sicommon.AppTagCreateForce] = strconv.FormatBool(false)
	if withGang && app.Gang != nil {
		request.PlaceholderAsk = toSI(app.Gang.Total())
		if app.Gang.Hard {
			request.GangSchedulingStyle = objects.Hard
		}
	}
	return request
}

func (c *Core) addApplication(app *application, request *si.AddApplicationRequest) error {
	if n := len(app.queues); n > 0 && c.partition.GetQueue(app.queues[n-1].QueuePath) != nil {
		// Its queue has had these, and may have had newer ones from a later application.
		delete(request.Tags, sicommon.AppTagNamespaceResourceQuota)
		delete(request.Tags, sicommon.AppTagNamespaceResourceGuaranteed)
		delete(request.Tags, sicommon.AppTagNamespaceResourceMaxApps)
	}
	if err := c.sendApplication(request); err != nil {
		c.rememberRejected(app.ID)
		return err
	}
	app.object = c.partition.GetApplication(app.ID)
	// Core would file a finished application from another goroutine, and by its id.
	app.object.SetTerminatedCallback(nil)
	stopGangTimer(app.object)
	app.accepted, app.spent, app.yieldsTo = true, false, nil

	app.queues = nil
	queue := c.partition.GetQueue(rootQueue)
	for _, name := range strings.Split(app.object.GetQueuePath(), ".")[1:] {
		if queue = queue.GetChildQueue(name); queue == nil {
			// Core sweeps empty queues away on a goroutine of its own, and has just taken this one.
			c.sendRemoval(app.ID)
			app.object, app.queues = nil, nil
			return c.addApplication(app, request)
		}
		app.queues = append(app.queues, queue)
	}
	return nil
}

// vacate deals with an application whose last pod may have left core.
func (c *Core) vacate(app *application) {
	if app.inCore > 0 || app.object == nil {
		return
	}
	app.spent = true
	// One that never ran would count towards maxapplications in its parent queues for good.
	for _, queue := range append([]*objects.Queue{c.partition.GetQueue(rootQueue)}, app.queues...) {
		queue.Lock()
		delete(startingApps(queue), app.ID)
		queue.Unlock()
	}
}

// revive takes an application out of Completing, where losing its last placeholder would end it.
func (app *application) revive() {
	if app.object.IsCompleting() {
		app.run()
	}
}

// relinkGroup keeps a placeholder's release from missing its group's usage. Core
// unlinks the group when the last real pod goes, and links it on this question.
func (app *application) relinkGroup() {
	ugm.GetUserManager().CanRunApp(app.object.GetQueuePath(), app.ID, app.object.GetUser())
}

// run moves an application from Accepted or Completing to Running, which cannot fail.
func (app *application) run() {
	app.object.Lock()
	defer app.object.Unlock()
	_ = app.object.HandleApplicationEvent(objects.RunApplication)
}
