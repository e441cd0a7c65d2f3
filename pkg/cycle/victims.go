package cycle

import (
	"slices"
	"time"

	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/placement"
)

// awaitsVictims reports whether the unit has preempted, and may still count on what that frees.
func (t *turn) awaitsVictims() bool {
	u, h := t.unit, t.unit.Hold
	if h == nil || h.Kind != cache.Preempting {
		return false
	}
	valid := h.Version == u.Version && !slices.ContainsFunc(h.Places, func(p cache.Place) bool { return !placement.CouldUse(u, p.Node.Object) })
	var due time.Time
	for _, p := range h.Awaited {
		switch {
		case p.Node == nil:
		case !p.LeavesBy.After(t.began):
			valid, t.verdict.Stuck = false, append(t.verdict.Stuck, p)
		case due.IsZero() || p.LeavesBy.Before(due):
			due = p.LeavesBy
		}
	}
	if !valid {
		return false
	}
	if t.hasLostQuota(h) || (!due.IsZero() && t.hasLostRoom(h)) {
		if !t.began.Before(h.ReplanAt) {
			return false
		}
		t.until.By(h.ReplanAt) // A new search may find the same plan, and must not be repeated at once.
	}
	if due.IsZero() {
		// The victims have gone, but their devices and volumes may be let go of later.
		if h.Deadline.IsZero() {
			h.Deadline = t.began.Add(cache.Overstay)
		}
		if due = h.Deadline; !due.After(t.began) && len(h.Victims) > 0 && t.lacking(h) == 0 {
			t.verdict.Fruitless++ // It has its room. Something that no hold keeps is in its way, and may be again.
		}
	}
	if !due.After(t.began) {
		return false
	}
	t.diagnose()
	t.until.Room, t.until.Change = true, true
	t.until.By(due)
	return true
}

// hasLostQuota reports whether a limit will refuse a preemptor even once the pods that it waits for have gone, as after a reload.
func (t *turn) hasLostQuota(h *cache.Hold) bool {
	if t.refusal == nil {
		return false
	}
	if t.refusal.Maximum == nil {
		return t.refuses(h.Total) != nil
	}
	return t.preemptor.PassesMaxima(t.unit, h.Total)
}

// hasLostRoom reports whether what a preemptor waits for will not be enough, since a node has shrunk or
// left its rack, or another pod has grown or come.
func (t *turn) hasLostRoom(h *cache.Hold) bool {
	request := t.request
	request.Gone = slices.Clone(h.Awaited)
	for _, place := range h.Places {
		if place.Slot != nil {
			request.Gone = append(request.Gone, place.Slot)
		}
	}
	if t.planner.Lacking(request, h.Places) > 0 || t.planner.HasNewObstacle(request, h) {
		return true
	}
	request.Allows, request.KeptOutBy = nil, func(*cache.Hold) bool { return false }
	return t.rediagnosed && t.unit.HasTopology() && t.planner.Plan(request).Places == nil
}
