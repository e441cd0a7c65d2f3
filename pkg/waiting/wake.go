package waiting

import (
	"slices"
	"time"

	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/core"
)

// Wake gives a unit a turn, if it waits for anything but a back-off.
func (w *UnschedulablePods) Wake(u *cache.Unit) {
	if e := w.units[u]; e != nil && e.diagnosis != nil {
		w.wake(e)
	}
}

// Reconsider has a unit start afresh once it has rested, unless it is backing off.
func (w *UnschedulablePods) Reconsider(u *cache.Unit) {
	if e := w.units[u]; e != nil && (e.diagnosis != nil || len(e.plugins)+len(e.Limits)+len(e.Holds) > 0) {
		w.reconsider(e)
	}
}

// ReconsiderAll is for a change to the configuration.
func (w *UnschedulablePods) ReconsiderAll() {
	for u, e := range w.units {
		e.rested = time.Time{}
		w.Reconsider(u)
	}
}

func (w *UnschedulablePods) reconsider(e *entry) {
	e.unit.Verdict.Outdate()
	if now := w.opts.Clock.Now(); e.awake || !e.rested.After(now) {
		e.retryAt = now
		w.wake(e)
		return
	}
	e.retryAt = cache.Earlier(e.retryAt, e.rested)
	w.setTimer(e)
}

// HasRoom reports whether a node has enough free to be worth a turn of a unit.
type HasRoom func(*cache.Unit, *cache.Node) bool

// RoomFreed offers a turn to the units that could use more room on some nodes.
func (w *UnschedulablePods) RoomFreed(nodes []*cache.Node, hasRoom HasRoom) {
	if len(nodes) == 0 {
		return
	}
	for e := range w.forRoom {
		if !e.offered && e.couldUse(nodes, hasRoom) {
			e.offered, w.woken, w.offered = true, append(w.woken, e), append(w.offered, e.unit)
		}
	}
}

// TakeOffered returns the units that have been offered a turn since it was last called.
func (w *UnschedulablePods) TakeOffered() []*cache.Unit {
	offered := w.offered
	w.offered = nil
	return offered
}

// Passes reports whether a unit has no use for its turn, since others have taken the room that it was offered for.
func (w *UnschedulablePods) Passes(u *cache.Unit, freed []*cache.Node, hasRoom HasRoom) bool {
	e := w.units[u]
	if e == nil || e.awake || !e.offered || e.couldUse(freed, hasRoom) {
		return false
	}
	e.offered = false
	return true
}

func (e *entry) couldUse(nodes []*cache.Node, hasRoom HasRoom) bool {
	return slices.ContainsFunc(nodes, func(n *cache.Node) bool { return e.diagnosis.Usable.Has(n) && hasRoom(e.unit, n) })
}

// NodeChanged has the units that a node's change concerns start afresh. They
// keep their turn, however often they have been woken in vain.
func (w *UnschedulablePods) NodeChanged(concerns func(*cache.Unit) bool) (anyConcerned bool) {
	for e := range w.diagnosed {
		if concerns(e.unit) {
			e.rested, anyConcerned = time.Time{}, true
			w.reconsider(e)
		}
	}
	return anyConcerned
}

// Relaxed wakes the units that wait under some limits.
func (w *UnschedulablePods) Relaxed(limits []core.Limit) {
	for _, limit := range limits {
		for e := range w.byLimit[limit] {
			w.wake(e)
		}
	}
}

// HoldEnded wakes the units that have waited for that.
func (w *UnschedulablePods) HoldEnded(h *cache.Hold) {
	for e := range w.byHold[h] {
		w.wake(e)
	}
}

// HoldLends wakes those of them that may now borrow its room.
func (w *UnschedulablePods) HoldLends(h *cache.Hold, mayBorrow func(*cache.Unit) bool) {
	for e := range w.byHold[h] {
		if mayBorrow(e.unit) {
			w.wake(e)
		}
	}
}

// PodsChanged wakes the units that have waited for one of the pods to leave its node, if it has.
func (w *UnschedulablePods) PodsChanged(pods []*cache.Pod) {
	for _, p := range pods {
		for e := range w.byPod[p] {
			if p.Node == nil {
				w.wake(e)
			}
		}
	}
}

// Changed wakes, once they have rested, the units that wait for any change.
func (w *UnschedulablePods) Changed() {
	for e := range w.forChange {
		delete(w.forChange, e)
		e.By(e.reviewAt)
		w.setTimer(e)
	}
}
