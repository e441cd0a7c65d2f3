package placement

import (
	"time"

	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// This file plans by the time limits of running pods.

// FreeBy returns when some places will all be free at the latest, beside the holds of others.
// That is now if they are free already, and the zero time if they depend on a pod without a time limit.
func (pl *Planner) FreeBy(request Request, places []cache.Place, now time.Time) time.Time {
	t, by := &Trial{Request: request, planner: pl}, now
	for _, place := range places {
		if by = cache.Later(by, t.freeBy(place.Node, amounts(place.Size), now)); by.IsZero() {
			break
		}
		change := t.change(place.Node)
		change.gained = change.gained.Sub(place.Size)
	}
	return by
}

func (t *Trial) freeBy(n *cache.Node, size []amount, now time.Time) time.Time {
	by := now
	for _, a := range size {
		by = cache.Later(by, cache.FreedBy(n.Timed, a.name, a.value-t.free(n, a.name), now))
	}
	return by
}
