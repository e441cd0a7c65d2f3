package core

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/apache/yunikorn-core/pkg/common/configs"
	"github.com/apache/yunikorn-core/pkg/common/resources"
	"github.com/apache/yunikorn-core/pkg/scheduler/objects"
	"github.com/apache/yunikorn-core/pkg/scheduler/policies"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

const rootQueue = "root"

// Queue is a copy of what core says about a queue that has applications, or is above one that has.
// Core would lock and clone for each question, and the cycle asks many.
type Queue struct {
	// Name is the whole path.
	Name   string
	Parent *Queue
	// Max and Guaranteed are nil if they are not set. Max is the least of its own and those above
	// it, but for the root's, which is the size of the cluster and no quota.
	Max, Guaranteed workload.Resources
	// PreemptionDelay is how long a unit waits before it preempts, and
	// QuotaDelay how long the queue may stay above its maximum, or zero for ever.
	PreemptionDelay, QuotaDelay time.Duration

	object *objects.Queue
	depth  int
	// apps counts the applications in core at or below it.
	apps int

	properties       map[string]string
	guaranteed       *resources.Resource
	fifo, byPriority bool
	priorityFence    bool
	priorityOffset   int32
	preemption       policies.PreemptionPolicy

	// used and share are up to date while known is set.
	known bool
	used  workload.Resources
	share float64
	// discountedShare is its share without discount, which is nil if that is unknown.
	discount        workload.Resources
	discountedShare float64

	turns queueTurns
}

// QueueOf returns the queue of an application, or nil if core has never accepted it.
func (c *Core) QueueOf(record *cache.Application) *Queue {
	if app := c.apps[record]; app != nil {
		return app.queue
	}
	return nil
}

// Queues returns the queues that have applications, parents before their children.
func (c *Core) Queues() []*Queue {
	return slices.SortedFunc(maps.Values(c.queues), func(a, b *Queue) int { return cmp.Compare(a.Name, b.Name) })
}

// Path returns the queue and those above it, but for the root.
func (q *Queue) Path() iter.Seq[*Queue] {
	return func(yield func(*Queue) bool) {
		for at := q; at.Parent != nil && yield(at); {
			at = at.Parent
		}
	}
}

// Contains reports whether another queue, which may be nil, is this one or below it.
func (q *Queue) Contains(other *Queue) bool {
	for other != nil && other.depth > q.depth {
		other = other.Parent
	}
	return other == q
}

// CommonAncestor returns the lowest queue that contains both.
func (q *Queue) CommonAncestor(other *Queue) *Queue {
	for !q.Contains(other) {
		q = q.Parent
	}
	return q
}

// Property returns a property of the queue, or of the nearest above it that has it.
func (q *Queue) Property(key string) string {
	for ; q != nil; q = q.Parent {
		if value, ok := q.properties[key]; ok {
			return value
		}
	}
	return ""
}

// Used returns what the queue's pods are charged.
func (q *Queue) Used() workload.Resources {
	q.readUsage()
	return q.used
}

// Headroom returns what is left of the resources that the queue's maximum names.
func (q *Queue) Headroom() workload.Resources {
	room := maps.Clone(q.Max)
	for name := range room {
		room[name] -= q.Used()[name]
	}
	return room
}

// SourceOfMax returns the queue, at or above this one, from which it has its maximum of some resources.
func (q *Queue) SourceOfMax(of workload.Resources) *Queue {
	for name := range of {
		if most, named := q.Parent.Max[name]; !named || most != q.Max[name] {
			return q
		}
	}
	if q.Parent.Max == nil {
		return q
	}
	return q.Parent.SourceOfMax(of)
}

func (q *Queue) readUsage() {
	if !q.known {
		allocated := q.object.GetAllocatedResource()
		q.known, q.used, q.share = true, fromCore(allocated), fairShare(allocated, q.guaranteed, q.object.GetFairMaxResource())
	}
}

// shareWithout returns the share that the queue would have if it used that much less.
func (q *Queue) shareWithout(less workload.Resources) float64 {
	if q.readUsage(); len(less) == 0 {
		return q.share
	}
	// A queue's hold is compared with every unit that wants its nodes.
	if !maps.Equal(less, q.discount) {
		q.discount = less
		q.discountedShare = fairShare(resources.Sub(q.object.GetAllocatedResource(), toCore(less)), q.guaranteed, q.object.GetFairMaxResource())
	}
	return q.discountedShare
}

func (q *Queue) usageChanged() { q.known, q.turns.known, q.discount = false, false, nil }

func (q *Queue) readSettings() {
	object := q.object
	q.guaranteed = object.GetGuaranteedResource()
	q.Max, q.Guaranteed = fromCore(object.GetMaxQueueSet()), fromCore(q.guaranteed)
	q.properties, q.preemption, q.PreemptionDelay = object.GetProperties(), object.GetPreemptionPolicy(), object.GetPreemptionDelay()
	q.fifo, q.byPriority = object.SupportTaskGroup(), object.IsPrioritySortEnabled()
	policy, offset := object.GetPriorityPolicyAndOffset()
	q.priorityFence, q.priorityOffset = policy == policies.FencePriorityPolicy, offset
	if q.QuotaDelay = 0; object.IsManaged() {
		q.QuotaDelay, _ = time.ParseDuration(q.properties[configs.QuotaPreemptionDelay]) // One that is not set is zero.
	}
	q.usageChanged()
}

func (c *Core) newQueue(object *objects.Queue, parent *Queue) *Queue {
	q := &Queue{Name: object.QueuePath, Parent: parent, object: object}
	if parent != nil {
		q.depth = parent.depth + 1
	}
	q.readSettings()
	c.queues[object] = q
	return q
}

// queueAt returns nil if core has no queue of that path.
func (c *Core) queueAt(path string) *Queue {
	q := c.root
	for _, name := range strings.Split(path, configs.DOT)[1:] {
		object := q.object.GetChildQueue(name)
		if object == nil {
			return nil
		}
		if child := c.queues[object]; child != nil {
			q = child
		} else {
			q = c.newQueue(object, q)
		}
	}
	return q
}

// joinQueue counts a new application, whose namespace may have given the queue new limits.
func (c *Core) joinQueue(leaf *Queue) {
	for q := range leaf.Path() {
		q.apps++
	}
	object := leaf.object
	if object.IsManaged() {
		return
	}
	if !maps.Equal(fromCore(object.GetMaxQueueSet()), leaf.Max) || !maps.Equal(fromCore(object.GetGuaranteedResource()), leaf.Guaranteed) {
		c.reorder(leaf.readSettings)
	}
	if leaf.Max != nil || leaf.Guaranteed != nil || object.GetMaxApps() > 0 {
		c.effects.Relaxed = append(c.effects.Relaxed, Limit{Queue: leaf})
	}
}

func (c *Core) leaveQueue(leaf *Queue) {
	for q := range leaf.Path() {
		if q.apps--; q.apps == 0 {
			delete(c.queues, q.object)
		}
	}
}
