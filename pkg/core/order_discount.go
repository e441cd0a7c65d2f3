package core

import (
	"cmp"

	"github.com/apache/yunikorn-core/pkg/common/resources"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// BeforeWithout is [Core.Before], as if the queue of each unit used that much less.
func (c *Core) BeforeWithout(a, b *cache.Unit, aLess, bLess workload.Resources) bool {
	x, y := c.turnOf(a), c.turnOf(b)
	if x.urgent || y.urgent || x.app.queue == y.app.queue {
		return compareTurns(&x, &y) < 0
	}
	parent := x.app.queue.CommonAncestor(y.app.queue)
	one, onePriority := x.below(parent)
	other, otherPriority := y.below(parent)
	return cmp.Or(parent.weigh(cmp.Compare(otherPriority, onePriority), cmp.Compare(one.shareWithout(aLess), other.shareWithout(bLess))), byArrival(&x, &y)) < 0
}

func (q *Queue) shareWithout(less workload.Resources) float64 {
	if q.readUsage(); less.IsZero() {
		return q.share
	}
	// A queue's hold is compared with every unit that wants its nodes.
	if !less.Equal(q.discount) {
		q.discount = less
		q.discountedShare = fairShare(resources.Sub(q.object.GetAllocatedResource(), toCore(less)), q.guaranteed, q.object.GetFairMaxResource())
	}
	return q.discountedShare
}
