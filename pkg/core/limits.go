package core

import (
	"strconv"

	"github.com/apache/yunikorn-core/pkg/scheduler/objects"
	"github.com/apache/yunikorn-core/pkg/scheduler/ugm"
	"github.com/apache/yunikorn-core/pkg/webservice/dao"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// limit is a copy of what a queue, or a user or group in a queue, has left.
type limit struct {
	// owner is empty for the queue's own limit.
	owner, queue string
	headroom     workload.Resources
	// apps is how many more applications may start, and started those that core
	// already counts. It is nil if there is no maxapplications.
	apps    int
	started sets.Set[string]

	lastReached, message string
}

// books are the limits, each read from core when it is first needed.
type books struct {
	queues map[*objects.Queue]*limit
	// owners holds the limits of users and groups, by queue.
	owners map[string]map[string]*limit
}

func newBooks() books {
	return books{queues: map[*objects.Queue]*limit{}, owners: map[string]map[string]*limit{}}
}

// limitsOf returns the limits on an application, those of the outermost queue first.
func (b books) limitsOf(app *application) []*limit {
	var limits []*limit
	paths := []string{rootQueue}
	for _, queue := range app.queues {
		if b.queues[queue] == nil {
			b.queues[queue] = queueLimit(queue)
		}
		limits, paths = append(limits, b.queues[queue]), append(paths, queue.QueuePath)
	}
	add := func(owner string, usage func() *dao.ResourceUsageDAOInfo) {
		if b.owners[owner] == nil {
			b.owners[owner] = map[string]*limit{}
			collectLimits(owner, usage(), b.owners[owner])
		}
		for _, path := range paths {
			if l := b.owners[owner][path]; l != nil {
				limits = append(limits, l)
			}
		}
	}

	// The question makes core set up the user's trackers, and pick the one group that is charged.
	manager, user := ugm.GetUserManager(), app.object.GetUser()
	manager.CanRunApp(paths[len(paths)-1], app.ID, user)
	tracker := manager.GetUserTracker(user.User)
	add("user "+strconv.Quote(user.User), func() *dao.ResourceUsageDAOInfo { return tracker.GetResourceUsageDAOInfo().Queues })
	name := groupOf(tracker, app.ID)
	if group := manager.GetGroupTracker(name); group != nil {
		add("group "+strconv.Quote(name), func() *dao.ResourceUsageDAOInfo { return group.GetResourceUsageDAOInfo().Queues })
	}
	return limits
}

// quotaLeft leaves out the root's maximum, which is the size of the cluster and no quota.
func quotaLeft(queue *objects.Queue) workload.Resources {
	room := fromCore(queue.GetMaxQueueSet())
	deduct(room, fromCore(queue.GetAllocatedResource()))
	return room
}

func queueLimit(queue *objects.Queue) *limit {
	l := &limit{queue: queue.QueuePath, headroom: quotaLeft(queue)}
	if queue.GetMaxApps() > 0 {
		info := queue.GetPartitionQueueDAOInfo(false)
		l.started = sets.New(info.AllocatingAcceptedApps...)
		l.apps = int(info.MaxRunningApps) - int(info.RunningApps) - len(l.started)
	}
	return l
}

func collectLimits(owner string, usage *dao.ResourceUsageDAOInfo, into map[string]*limit) {
	l := &limit{owner: owner, queue: usage.QueuePath}
	if most := workload.Resources(usage.MaxResources); !most.IsZero() {
		l.headroom = most
		deduct(l.headroom, usage.ResourceUsage)
	}
	if usage.MaxApplications > 0 {
		l.started = sets.New(usage.RunningApplications...)
		l.apps = int(usage.MaxApplications) - len(l.started)
	}
	if l.headroom != nil || l.started != nil {
		into[usage.QueuePath] = l
	}
	for _, child := range usage.Children {
		collectLimits(owner, child, into)
	}
}
