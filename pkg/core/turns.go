package core

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/apache/yunikorn-core/pkg/scheduler/objects"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// momentum is how long after its last placeholder a gang is taken to be about to get the next.
const momentum = time.Second

// partWay is a gang that has some of its placeholders.
type partWay struct {
	*application
	lacks workload.Resources
}

// takeTurns keeps gangs from each taking half of what one of them needs. A gang
// that has nothing yet waits while another is collecting placeholders, and for
// longer if there is not enough for both.
func (c *Core) takeTurns(now time.Time) {
	var started []partWay
	var unstarted []*application
	var moving *application
	for app := range c.reserving {
		if !app.started() {
			unstarted = append(unstarted, app)
			continue
		}
		c.yield(app, nil)
		if !app.complete() {
			started = append(started, partWay{application: app})
			if now.Sub(app.progressed) < momentum {
				moving = app
			}
		}
	}
	if moving != nil || len(started) == 0 || len(unstarted) == 0 {
		for _, app := range unstarted {
			c.yield(app, moving)
		}
		return
	}
	started = slices.DeleteFunc(started, partWay.stuck)
	for i := range started {
		started[i].lacks = started[i].remainder()
	}
	for _, app := range unstarted {
		c.yield(app, c.rival(app, started))
	}
}

func (app *application) started() bool {
	for _, group := range app.slots {
		if len(group) > 0 {
			return true
		}
	}
	return false
}

func (app *application) complete() bool {
	return !slices.ContainsFunc(app.Gang.Groups, func(group workload.TaskGroup) bool {
		return len(app.slots[group.Name]) < int(group.MinMember)
	})
}

func (app *application) remainder() workload.Resources {
	var lacks workload.Resources
	for _, group := range app.Gang.Groups {
		lacks = lacks.Add(group.Resources.Scale(max(0, int64(group.MinMember)-int64(len(app.slots[group.Name])))))
	}
	return lacks
}

// stuck reports whether the gang waits for something other than room. One that
// has no placeholder waiting is only slow to create them.
func (g partWay) stuck() bool {
	for p := range g.waiting {
		if p.Pending() {
			return false
		}
	}
	return len(g.waiting) > 0
}

// rival returns a started gang that would be left short if app started too.
func (c *Core) rival(app *application, started []partWay) *application {
	if app.object == nil {
		return nil
	}
	total, path := app.Gang.Total(), app.object.GetQueuePath()
	owed := app.guaranteed(total)
	for _, queue := range append([]*objects.Queue{c.partition.GetQueue(rootQueue)}, app.queues...) {
		room := headroom(queue)
		if queue.QueuePath == rootQueue {
			deduct(room, c.occupied)
		}
		for _, other := range started {
			// A gang at the maximum of a queue competes only with those under that queue.
			if !slices.Contains(other.queues, queue) && queue.QueuePath != rootQueue || !within(path, other.starvedIn) {
				continue
			}
			if owed && !slices.Equal(other.queues, app.queues) && !other.guaranteed(other.lacks) {
				continue
			}
			deduct(room, other.lacks)
			if slices.ContainsFunc(total.Above(room), func(name string) bool { return other.lacks[name] > 0 }) {
				return other.application
			}
		}
	}
	return nil
}

// guaranteed reports whether a gang fits in what is left of its queue's guarantee.
// It may then preempt, and need not wait for another queue's gang.
func (app *application) guaranteed(total workload.Resources) bool {
	queue := app.object.GetQueue()
	left := fromCore(queue.GetGuaranteedResource())
	deduct(left, fromCore(queue.GetAllocatedResource()))
	named := slices.ContainsFunc(slices.Collect(maps.Keys(left)), func(name string) bool { return total[name] > 0 })
	return named && total.Above(left) == nil
}

// within reports whether path is the queue ancestor or below it. Every path is within "".
func within(path, ancestor string) bool {
	return ancestor == "" || path == ancestor || strings.HasPrefix(path, ancestor+".")
}

// yield makes core pass over the application until it is called with nil.
func (c *Core) yield(app, rival *application) {
	changed := (rival == nil) != (app.yieldsTo == nil)
	app.yieldsTo = rival
	switch {
	case !changed || app.object == nil:
	case rival == nil:
		app.object.SetBackoffDeadline(time.Time{})
	default:
		app.object.SetBackoffDeadline(time.Now().Add(forever))
		// Core serves a reservation whatever the deadline, and keeps the rival off its node.
		for p := range app.waiting {
			if p.Pending() && !c.Preempting(p) {
				c.Unreserve(p)
			}
		}
	}
}

// YieldsTo returns the id of the application whose gang goes before this pod's, if any.
func (p *Pod) YieldsTo() string {
	if p.app.yieldsTo == nil {
		return ""
	}
	return p.app.yieldsTo.ID
}

// headroom returns what is left of a queue's maximum, and nil if it has none.
func headroom(queue *objects.Queue) workload.Resources {
	room := fromCore(queue.GetMaxResource())
	if room != nil {
		deduct(room, fromCore(queue.GetAllocatedResource()))
	}
	return room
}
