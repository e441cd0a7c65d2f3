package core

import (
	"maps"
	"slices"

	"github.com/apache/yunikorn-core/pkg/scheduler/ugm"
	"github.com/apache/yunikorn-core/pkg/webservice/dao"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// QuotaSimulation charges units against a copy of the limits, as if they were placed.
type QuotaSimulation struct {
	core *Core
	// base is the simulation from which this one has branched, if any.
	base   *QuotaSimulation
	copies map[limitKey]*limitCopy
	// binding has, for each application, those of its limits that limit anything.
	binding map[*application][]limitKey
	// owners has the usage of users and groups by queue, and is shared by all branches.
	owners map[Limit]map[string]*dao.ResourceUsageDAOInfo
}

// Excess is a limit that a charge would pass.
type Excess struct {
	// Limit is of a user or a group in Queue, or of Queue itself.
	Limit
	// Resources is empty if the limit is maxapplications.
	Resources []string
}

// limitKey always has its Queue.
type limitKey = Limit

type limitCopy struct {
	headroom workload.Resources
	// apps is how many more applications may start, and started those that
	// already count. It is nil if there is no maxapplications.
	apps    int
	started sets.Set[string]
}

// NewQuotaSimulation starts from the present usage.
func (c *Core) NewQuotaSimulation() *QuotaSimulation {
	return &QuotaSimulation{core: c, copies: map[limitKey]*limitCopy{}, binding: map[*application][]limitKey{}, owners: map[Limit]map[string]*dao.ResourceUsageDAOInfo{}}
}

// Branch returns a simulation that goes on from this one, which must not be charged any more.
func (s *QuotaSimulation) Branch() *QuotaSimulation {
	return &QuotaSimulation{core: s.core, base: s, copies: map[limitKey]*limitCopy{}, binding: s.binding, owners: s.owners}
}

// Charge books an amount for an application, or returns the first limit that it would pass.
func (s *QuotaSimulation) Charge(record *cache.Application, size workload.Resources) *Excess {
	app := s.core.apps[record]
	if app == nil || app.object == nil {
		return nil
	}
	keys := s.bindingOn(app)
	starts := func(l *limitCopy) bool { return l.started != nil && !app.object.IsRunning() && !l.started.Has(app.id) }
	for _, key := range keys {
		if l := s.copyOf(key); starts(l) && l.apps <= 0 {
			return &Excess{Limit: key}
		}
	}
	for _, key := range keys {
		if names := size.Above(s.copyOf(key).headroom); names != nil {
			return &Excess{Limit: key, Resources: names}
		}
	}
	for _, key := range keys {
		l := s.copyOf(key)
		for name := range l.headroom {
			l.headroom[name] -= max(0, size[name])
		}
		if starts(l) {
			l.apps--
			l.started.Insert(app.id)
		}
	}
	return nil
}

func (s *QuotaSimulation) bindingOn(app *application) []limitKey {
	keys, known := s.binding[app]
	if !known {
		keys = slices.DeleteFunc(s.keysOf(app), func(key limitKey) bool { return s.copyOf(key).headroom == nil && s.copyOf(key).started == nil })
		s.binding[app] = keys
	}
	return keys
}

// Bounds returns what the limit of an [Excess] of resources allows, and how much of that is used.
func (s *QuotaSimulation) Bounds(limit Limit) (most, used workload.Resources) {
	if limit.User == "" && limit.Group == "" {
		return limit.Queue.Max, limit.Queue.Used()
	}
	usage := s.usageOf(Limit{User: limit.User, Group: limit.Group})[limit.Queue.Name]
	return usage.MaxResources, usage.ResourceUsage
}

// keysOf returns the limits on an application: first those of its queues, the outermost first.
func (s *QuotaSimulation) keysOf(app *application) []limitKey {
	// The question makes core set up the user's trackers, and pick the one group that is charged.
	ugm.GetUserManager().CanRunApp(app.queue.Name, app.id, app.object.GetUser())
	path := make([]*Queue, app.queue.depth+1)
	for q := app.queue; q != nil; q = q.Parent {
		path[q.depth] = q
	}
	var keys []limitKey
	for _, owner := range append([]Limit{{}}, app.owners()...) {
		for _, q := range path {
			owner.Queue = q
			keys = append(keys, owner)
		}
	}
	return keys
}

func (s *QuotaSimulation) copyOf(key limitKey) *limitCopy {
	l := s.copies[key]
	if l != nil {
		return l
	}
	switch {
	case s.base != nil:
		base := s.base.copyOf(key)
		l = &limitCopy{headroom: maps.Clone(base.headroom), apps: base.apps, started: maps.Clone(base.started)}
	case key.User == "" && key.Group == "":
		l = copyQueueLimit(key.Queue)
	default:
		l = copyOwnerLimit(s.usageOf(Limit{User: key.User, Group: key.Group})[key.Queue.Name])
	}
	s.copies[key] = l
	return l
}

func copyQueueLimit(q *Queue) *limitCopy {
	l := &limitCopy{headroom: q.Headroom()}
	if q.object.GetMaxApps() > 0 {
		info := q.object.GetPartitionQueueDAOInfo(false)
		l.started, l.apps = sets.New[string](), int(info.MaxRunningApps)-int(info.RunningApps)
	}
	return l
}

func copyOwnerLimit(usage *dao.ResourceUsageDAOInfo) *limitCopy {
	l := &limitCopy{}
	if usage == nil {
		return l
	}
	if most := workload.Resources(usage.MaxResources); !most.IsZero() {
		l.headroom = maps.Clone(most)
		for name := range most {
			l.headroom[name] -= usage.ResourceUsage[name]
		}
	}
	if usage.MaxApplications > 0 {
		l.started = sets.New(usage.RunningApplications...)
		l.apps = int(usage.MaxApplications) - len(l.started)
	}
	return l
}

func (s *QuotaSimulation) usageOf(owner Limit) map[string]*dao.ResourceUsageDAOInfo {
	if s.owners[owner] == nil {
		s.owners[owner] = usageByQueue(owner)
	}
	return s.owners[owner]
}

// usageByQueue returns core's books on a user or a group.
func usageByQueue(owner Limit) map[string]*dao.ResourceUsageDAOInfo {
	byQueue := map[string]*dao.ResourceUsageDAOInfo{}
	var collect func(*dao.ResourceUsageDAOInfo)
	collect = func(usage *dao.ResourceUsageDAOInfo) {
		byQueue[usage.QueuePath] = usage
		for _, child := range usage.Children {
			collect(child)
		}
	}
	if user := ugm.GetUserManager().GetUserTracker(owner.User); user != nil {
		collect(user.GetResourceUsageDAOInfo().Queues)
	} else if group := ugm.GetUserManager().GetGroupTracker(owner.Group); group != nil {
		collect(group.GetResourceUsageDAOInfo().Queues)
	}
	return byQueue
}
