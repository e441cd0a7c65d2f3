package cycle

import (
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/pipeline"
)

// start has core allocate the unit's members, and hands them to the pipeline. A
// gang for which placeholders must first be made or deleted keeps the room instead.
func (t *turn) start() {
	u, places := t.unit, t.plan.Places
	if u.HasMissing() || len(u.Replaced) > 0 || slices.ContainsFunc(places, func(p cache.Place) bool { return p.Slot != nil }) {
		t.cache.Prepare(u, places, func(freed workload.Resources) bool {
			return t.core.Refuses(u.App, u.Least.Sub(freed), true, t.withheld) == nil
		})
		t.awaitPlaceholders()
		return
	}
	allocations := make([]pipeline.Allocation, len(places))
	for i, place := range places {
		m := place.Member
		allocations[i] = pipeline.Allocation{
			Pod: t.planner.PodOf(m), Node: place.Node.Name, Filter: t.planner.Filter(t.plan, place), Follows: place.Follows,
		}
	}
	t.started = true
	t.cache.Assume(u, places)
	t.apply(t.cache.Settle()) // This is where core allocates the members, before any of them can be bound.
	t.pipeline.Start(allocations)
	t.reviewHoldsUnderMaxima()
}

// awaitsPlaceholders reports whether a gang has its room, and waits only for placeholders to come or go.
func (t *turn) awaitsPlaceholders() bool {
	u, h := t.unit, t.unit.Hold
	if h == nil || h.Kind != cache.Keeping || h.Version != u.Version {
		return false
	}
	waits := h.Awaiting() || u.HasMissing()
	if h.Provisional {
		waits = u.CompleteBy.After(t.began)
	}
	if waits {
		t.awaitPlaceholders()
	}
	return waits
}

// awaitPlaceholders lets the unit wait until its hold ends. A placeholder that
// comes or goes changes the unit, which gives it another turn anyway.
func (t *turn) awaitPlaceholders() {
	t.verdict.Outdate()
	t.until.Holds = append(t.until.Holds, t.unit.Hold)
	if t.unit.Hold.Provisional {
		t.until.By(t.unit.CompleteBy)
	}
}

// bound and rolledBack take the pipeline's outcomes, on its goroutines.

func (c *Cycle) bound(uid types.UID, node string) {
	c.Metrics.PodsBound.Inc()
	c.Post(func() {
		length := c.Config.NodePenalty
		for _, penalized := range c.Penalties.Bound(uid, node, length) {
			c.announcePenalty(penalized, length)
		}
		c.cache.Bound(uid)
	})
}

func (c *Cycle) rolledBack(uid types.UID, failure cache.Failure) {
	c.Log.Info("Rolled back", zap.String("pod", string(uid)), zap.Stringer("failure", failure))
	c.Metrics.Rollbacks.WithLabelValues(string(failure.Step), failure.Plugin).Inc()
	c.Post(func() {
		c.Penalties.Failed(uid, failure)
		// No cluster event tells of what Unreserve has given back.
		c.waiting.ReconsiderRefusedBy(c.reservers...)
		c.cache.RolledBack(uid, failure)
	})
}

func (c *Cycle) announcePenalty(name string, length time.Duration) {
	c.Metrics.NodePenalties.Inc()
	c.Log.Warn("Avoiding a node on which pods fail", zap.String("node", name), zap.Duration("for", length))
	if n := c.cache.Node(name); n != nil {
		c.Write(kube.Event{
			About: kube.NodeReference(n.Object), Type: v1.EventTypeWarning, Reason: "NodePenalized", Action: "Scheduling",
			Message: fmt.Sprintf("Pods failed on this node and then bound elsewhere. For %s it has a penalty, and gets only pods that fit no other.", length),
		})
	}
}
