package placement

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// maxComparedDomains bounds the domains in which a hold is planned to see which has least to wait for.
const maxComparedDomains = 4

// PlanHold finds the places on which a unit would fit once running pods have ended, and
// has least to wait for. It counts on none of the pods in staying, and returns nil if there are none.
func (pl *Planner) PlanHold(request Request, staying []*cache.Pod) []cache.Place {
	if !request.FreeBy.IsZero() {
		return pl.planSoonest(request)
	}
	// The members that run are likely to wait for the others, so their room is the last resort.
	if running := request.Unit.RunningMembers(); len(running) > 0 {
		if places := pl.planNearest(request, append(running, staying...)); places != nil {
			return places
		}
	}
	return pl.planNearest(request, staying)
}

func (pl *Planner) planNearest(request Request, staying []*cache.Pod) (best []cache.Place) {
	request.Gone = pl.Cache.Ending()
	domains := pl.Domains(request)
	// The domain that is held already goes first, so that what has drained there is given up only for a better one.
	if at := slices.IndexFunc(domains, func(d *Domain) bool {
		return d != nil && len(request.Preferred) > 0 && slices.Contains(d.nodes, request.Preferred[0].Node)
	}); at > 0 {
		domains = slices.Concat(domains[at:at+1], domains[:at], domains[at+1:])
	}
	compared := 0
	for _, request.Domain = range domains {
		places := pl.planHold(request, staying)
		if places == nil {
			continue
		}
		if best == nil || pl.WaitFor(request, places) < pl.WaitFor(request, best) {
			best = places
		}
		if compared++; compared == maxComparedDomains {
			break
		}
	}
	return best
}

// WaitFor measures what some places lack, beside the holds of others.
func (pl *Planner) WaitFor(request Request, places []cache.Place) (wait float64) {
	t := pl.newTrial(request)
	for _, place := range places {
		wait += t.wait(place.Node, amounts(place.Size)) + waitForEnds(t.stillAvoided(place))
		change := t.change(place.Node)
		change.gained = change.gained.Sub(place.Size)
	}
	return wait
}

func (pl *Planner) planHold(request Request, staying []*cache.Pod) []cache.Place {
	run := func(s strategy) *Trial { return pl.drainFor(request, staying, s) }
	return pl.placeAll(request.Unit, byPolicy, run, run).Places
}

// drainFor places members until one finds no node. If that is for the domain of its slice, it starts again without that.
func (pl *Planner) drainFor(request Request, staying []*cache.Pod, s strategy) *Trial {
	for rejected, tried := (rejections{}), 1; ; tried++ {
		t := pl.NewTrial(request)
		t.staying, t.rejected, t.banned = sets.New(staying...), rejected, s.banned
		if t.drain(s); t.complete() || tried == maxDomains || !t.rejectDomainOf(s.members[len(t.Places)]) {
			return t
		}
	}
}

// Lacking measures what a unit still waits for on some places. It is zero if all their room is free.
func (pl *Planner) Lacking(request Request, places []cache.Place) (lacking float64) {
	t := pl.newTrial(request)
	for _, place := range places {
		lacking += float64(len(t.stillAvoided(place)))
		for _, a := range amounts(place.Size) {
			lacking += min(max(float64(a.value-t.unclaimed(place.Node, a.name))/float64(a.value), 0), 1)
		}
		change := t.change(place.Node)
		change.gained = change.gained.Sub(place.Size)
	}
	return lacking
}

// InTheWay returns the pods that have what a hold lacks on its nodes, or that it avoids, oldest first.
func (pl *Planner) InTheWay(h *cache.Hold) []*cache.Pod {
	var all []*cache.Pod
	short := slices.DeleteFunc(slices.Clone(h.Avoided), func(p *cache.Pod) bool { return p.Node == nil })
	wanted := map[*cache.Node]workload.Resources{}
	for _, place := range h.Places {
		wanted[place.Node] = wanted[place.Node].Add(place.Size)
	}
	for n, size := range wanted {
		lacking := size.Above(n.Free)
		for _, p := range n.Pods {
			if p.Permanent() {
				continue
			}
			if all = append(all, p); slices.ContainsFunc(lacking, func(name string) bool { return p.Size[name] > 0 }) {
				short = append(short, p)
			}
		}
	}
	if len(short) == 0 {
		short = all // Room is not what it lacks.
	}
	slices.SortFunc(short, cache.ByAge)
	return slices.Compact(short)
}
