package core

import (
	"maps"
	"slices"
	"strings"

	"github.com/apache/yunikorn-core/pkg/common"
	"github.com/apache/yunikorn-core/pkg/common/security"
	"github.com/apache/yunikorn-core/pkg/scheduler/objects"
	sicommon "github.com/apache/yunikorn-scheduler-interface/lib/go/common"
	"github.com/apache/yunikorn-scheduler-interface/lib/go/si"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// QueueState is what core says about a queue at one moment. Unlike a [Queue], it may leave the loop.
type QueueState struct {
	Path, State   string
	Leaf, Dynamic bool
	// Max is the least of its own and those above it. The root's is the size of the cluster.
	Max, Guaranteed, Used workload.Resources
	MaxApplications       uint64
}

// Tree returns all queues, those without applications too, each before those below it.
func (c *Core) Tree() []QueueState {
	tree := appendTree(nil, c.root.object)
	tree[0].Max = c.Capacity()
	return tree
}

// HasQueue reports whether Tree has a queue of exactly that path.
func (c *Core) HasQueue(path string) bool {
	q := c.partition.GetQueue(path)
	return q != nil && q.QueuePath == path
}

func appendTree(tree []QueueState, q *objects.Queue) []QueueState {
	tree = append(tree, QueueState{
		Path: q.QueuePath, State: q.CurrentState(), Leaf: q.IsLeafQueue(), Dynamic: !q.IsManaged(), MaxApplications: q.GetMaxApps(),
		Max: fromCore(q.GetMaxQueueSet()), Guaranteed: fromCore(q.GetGuaranteedResource()), Used: fromCore(q.GetAllocatedResource()),
	})
	children := q.GetCopyOfChildren()
	for _, name := range slices.Sorted(maps.Keys(children)) {
		tree = appendTree(tree, children[name])
	}
	return tree
}

// Capacity returns the size of the cluster.
func (c *Core) Capacity() workload.Resources { return fromCore(c.root.object.GetMaxResource()) }

// QueueIfRunning returns the path of the queue that an application would have if it were found running. It adds neither.
func (c *Core) QueueIfRunning(app *workload.Application) string {
	tags := maps.Clone(app.Tags)
	tags[sicommon.AppTagCreateForce] = "true"
	request := &si.AddApplicationRequest{ApplicationID: app.ID, Tags: tags, GangSchedulingStyle: objects.Soft}
	object := objects.NewApplication(request, security.UserGroup{User: app.User, Groups: app.Groups}, callback{c}, c.opts.Config.ClusterID)
	for _, requested := range []string{app.Queue, ""} {
		if object.SetQueuePath(requested); placementRules(c.partition).PlaceApplication(object) == nil {
			return strings.ToLower(object.GetQueuePath())
		}
	}
	return common.RecoveryQueueFull
}
