package placement

import (
	"slices"
	"time"

	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// This file plans by the time limits of running pods.

// FreeBy returns when some places will all be free at the latest, beside the holds of others.
// That is now if they are free already, and the zero time if they depend on a pod without a time limit.
func (pl *Planner) FreeBy(request Request, places []cache.Place, now time.Time) time.Time {
	t, by := &Trial{Request: request, planner: pl}, now
	for _, place := range places {
		by = cache.Later(by, endedBy(t.stillAvoided(place), now))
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
		if short := t.Short(n, a.name, a.value); short > 0 {
			by = cache.Later(by, cache.FreedBy(n.Timed, a.name, short+t.promised(n, a.name), now))
		}
	}
	return by
}

// endedBy returns when some pods will all have ended, or the zero time if one has no time limit or has outstayed it.
func endedBy(pods []*cache.Pod, now time.Time) time.Time {
	by := now
	for _, p := range pods {
		if now.Sub(p.LatestEnd) >= cache.Overstay {
			return time.Time{}
		}
		by = cache.Later(by, p.LatestEnd)
	}
	return by
}

// promised returns what others' holds will get from the pods that make way for them, whose end frees that much less.
func (t *Trial) promised(n *cache.Node, name string) (all int64) {
	for _, held := range n.Held {
		if t.keptOutBy(held.Hold) {
			all += held.Size[name]
		}
	}
	return all - t.held(n, name)
}

// copiesFreeBy returns no less than how often a size fits on a node by some time.
func (t *Trial) copiesFreeBy(n *cache.Node, size []amount, by time.Time) int {
	return copies(size, func(name string) int64 {
		room := t.free(n, name)
		for _, p := range n.Timed {
			if !p.LatestEnd.After(by) {
				room += p.Size[name]
			}
		}
		return room
	})
}

// planSoonest is PlanHold for a request that has a FreeBy.
func (pl *Planner) planSoonest(request Request) (best []cache.Place) {
	now, compared := pl.Clock.Now(), 0
	// Most searches are for places that are free sooner than those that are held, and counting shows that there are none.
	t := pl.newTrial(request)
	if t.count(func(n *cache.Node, size []amount) int { return t.copiesFreeBy(n, size, request.FreeBy) }) < len(request.Unit.Members) {
		return nil
	}
	for _, request.Domain = range pl.soonestDomains(request, now) {
		places := pl.planHold(request, nil)
		if places == nil {
			continue
		}
		if best == nil || pl.FreeBy(request, places, now).Before(pl.FreeBy(request, best, now)) {
			best = places
		}
		if compared++; compared == maxComparedDomains {
			break
		}
	}
	return best
}

// soonestDomains orders [Planner.Domains] by when each has room for the unit's most numerous members, by count alone.
func (pl *Planner) soonestDomains(request Request, now time.Time) []*Domain {
	domains := pl.Domains(request)
	if len(domains) < 2 {
		return domains
	}
	t, by := pl.newTrial(request), map[*Domain]time.Time{}
	most := slices.MaxFunc(kinds(t.main.members), func(a, b kind) int { return a.count - b.count })
	for _, d := range domains {
		var times []time.Time
		for _, n := range d.nodes {
			for copies := int64(1); copies <= int64(most.count); copies++ {
				at := t.freeBy(n, amounts(most.Least().Scale(copies)), now)
				if at.IsZero() || at.After(request.FreeBy) {
					break
				}
				times = append(times, at)
			}
		}
		if slices.SortFunc(times, time.Time.Compare); len(times) >= most.count {
			by[d] = times[most.count-1]
		}
	}
	domains = slices.DeleteFunc(domains, func(d *Domain) bool { return by[d].IsZero() })
	slices.SortStableFunc(domains, func(a, b *Domain) int { return by[a].Compare(by[b]) })
	return domains
}

// StillSuit reports whether a unit would still fit the places that it holds, once running pods had ended.
func (pl *Planner) StillSuit(request Request, places []cache.Place) bool {
	d := &drain{Trial: pl.NewTrial(request)}
	defer d.Close()
	return !slices.ContainsFunc(places, func(place cache.Place) bool {
		m := d.Try(place.Member)
		return !m.CouldUse(place.Node) || !d.fitsOnceDrained(m, place.Node, place.Size) || !m.Put(place.Node, place.Size, nil).IsSuccess()
	})
}
