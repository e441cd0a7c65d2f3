package core

import (
	"errors"
	"fmt"
	"strings"

	"github.com/apache/yunikorn-core/pkg/common"
	"github.com/apache/yunikorn-core/pkg/common/configs"
	"github.com/apache/yunikorn-core/pkg/common/resources"
	"github.com/apache/yunikorn-core/pkg/scheduler/objects"

	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// Suppose lets questions be put about an application as if core had accepted it, until undo is called.
// The application is in no queue's list, and leaves no trace but one entry in core's event history.
// One that core has already is left as it is.
func (c *Core) Suppose(record *cache.Application) (undo func(), err error) {
	known := c.apps[record]
	if known != nil && known.object != nil {
		return func() {}, nil
	}
	app := &application{Application: record, id: fmt.Sprint("kubectl bridle fit ", len(c.apps))}
	request := app.request(true)
	request.PartitionName = c.partition.Name
	user, err := resolveUser(c.partition, request.Ugi, false)
	if err != nil {
		return nil, err
	}
	app.object = objects.NewApplication(request, user, callback{c}, c.opts.Config.ClusterID)
	if err := placementRules(c.partition).PlaceApplication(app.object); err != nil {
		return nil, err
	}
	if app.queue, err = c.supposeQueue(app.object.GetQueuePath()); err != nil {
		return nil, err
	}
	leaf := app.queue
	most, guaranteed := leaf.Max, leaf.Guaranteed
	leaf.supposeLimitsOf(app.object)
	app.turns.usage, c.apps[record] = resources.NewResource(), app
	undo = func() {
		app.untrack()
		if c.apps[record] = known; known == nil {
			delete(c.apps, record)
		}
		leaf.Max, leaf.Guaranteed = most, guaranteed
		c.leaveQueue(leaf)
	}
	if err := leaf.checkGang(app.object); err != nil {
		undo()
		return nil, err
	}
	return undo, nil
}

// supposeQueue counts an application in a queue. One that a placement rule would make is made, for
// core to apply its template, and taken off the tree at once, before any rule can find it there.
func (c *Core) supposeQueue(path string) (_ *Queue, err error) {
	if common.IsRecoveryQueue(path) {
		return nil, errRecoveryQueue
	}
	var chain []*objects.Queue
	object, names := c.root.object, strings.Split(strings.ToLower(path), configs.DOT)[1:]
	for i, name := range names {
		child := object.GetChildQueue(name)
		if child == nil {
			if child, err = objects.NewDynamicQueue(name, i == len(names)-1, object, queuesByApp(c.partition)); err != nil {
				return nil, err
			}
			defer child.RemoveQueue()
		}
		object, chain = child, append(chain, child)
	}
	q := c.root
	for _, object := range chain {
		if known := c.queues[object]; known != nil {
			q = known
		} else {
			q = c.newQueue(object, q)
		}
		q.apps++
	}
	return q, nil
}

// supposeLimitsOf gives a queue that is not in the queue file the limits of an application's namespace, as core would.
func (q *Queue) supposeLimitsOf(app *objects.Application) {
	most, guaranteed := app.GetMaxResource(), app.GetGuaranteedResource()
	if q.object.IsManaged() || (most == nil && guaranteed == nil) {
		return
	}
	q.Max, q.Guaranteed = fromCore(resources.ComponentWiseMin(q.Parent.object.GetMaxQueueSet(), most)), fromCore(guaranteed)
}

// checkGang has the checks that core makes when it adds an application with task groups.
func (q *Queue) checkGang(app *objects.Application) error {
	total := fromCore(app.GetPlaceholderAsk())
	switch over := total.Above(q.Max); {
	case total.IsZero():
		return nil
	case !q.fifo:
		return errors.New("queue " + q.Name + " takes no task groups, since it does not sort its applications by fifo")
	case over != nil:
		return fmt.Errorf("its task groups need more %s than the maximum of queue %s", strings.Join(over, " and "), q.Name)
	default:
		return nil
	}
}
