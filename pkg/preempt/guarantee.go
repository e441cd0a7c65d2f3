package preempt

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/core"
)

// entitlement is how far up the tree a unit's guarantees reach.
type entitlement struct {
	// levels has each queue under which the unit may preempt in the other branches,
	// with the resources that the guarantees on its own branch name.
	levels map[*core.Queue]sets.Set[string]
	// refusal says why there are none, and limits are the queues whose usage decides that.
	refusal string
	limits  []core.Limit
}

// entitlement goes up from the unit's queue for as long as each guarantee has room for a total.
func (pr *Preemptor) entitlement(u *cache.Unit, total workload.Resources) entitlement {
	leaf := pr.Core.QueueOf(u.App)
	e := entitlement{refusal: fmt.Sprintf("queue %s has no guarantee of anything that it asks for", leaf.Name)}
	var named sets.Set[string]
	asksForNamed := false
	for q := range leaf.Path() {
		if q.Guaranteed != nil {
			e.limits = append(e.limits, core.Limit{Queue: q})
			asked := maps.Clone(q.Guaranteed)
			maps.DeleteFunc(asked, func(name string, _ int64) bool { return total[name] <= 0 })
			if over := pr.demand(q, u).Add(total).Above(asked); over != nil {
				e.refusal = fmt.Sprintf("queue %s would pass its guarantee of %s", q.Name, strings.Join(over, " and "))
				break
			}
			named, asksForNamed = sets.KeySet(q.Guaranteed).Union(named), asksForNamed || len(asked) > 0
		}
		if asksForNamed {
			if e.levels == nil {
				e.levels = map[*core.Queue]sets.Set[string]{}
			}
			e.levels[q.Parent] = named
		}
	}
	return e
}

// anyEntitlement also looks at each alternative, because a unit's least total lacks the device models between which it can choose.
func (pr *Preemptor) anyEntitlement(u *cache.Unit) entitlement {
	least, count := pr.entitlement(u, u.Least), alternatives(u)
	for alternative := 1; len(least.levels) == 0 && count > 1 && alternative <= count; alternative++ {
		if e := pr.entitlement(u, totalOf(u, alternative)); len(e.levels) > 0 {
			return e
		}
	}
	return least
}

// demand returns what a queue will use once its pods that are ending have gone, and
// its other units that have won their room have started.
func (pr *Preemptor) demand(q *core.Queue, u *cache.Unit) workload.Resources {
	demand := pr.staying(q, pr.Cache.Ending())
	for _, h := range pr.Cache.Holds() {
		if h.Firm() && h.Unit != u && q.Contains(pr.Core.QueueOf(h.Unit.App)) {
			demand.Accumulate(h.Total, +1)
		}
	}
	for _, slots := range u.Slots {
		if len(slots) > 0 {
			return demand.Sub(u.OwnRoom())
		}
	}
	return demand
}

// PassesMaxima reports whether a total would take one of a unit's queues past its maximum, even once the pods that are ending have gone.
func (pr *Preemptor) PassesMaxima(u *cache.Unit, total workload.Resources) bool {
	for q := range pr.Core.QueueOf(u.App).Path() {
		if q.Max != nil && slices.ContainsFunc(pr.demand(q, u).Add(total).Above(q.Max), func(name string) bool { return total[name] > 0 }) {
			return true
		}
	}
	return false
}

// staying returns a queue's usage without some pods, for the caller to keep.
func (pr *Preemptor) staying(q *core.Queue, gone []*cache.Pod) workload.Resources {
	used := q.Used().Add(nil)
	for _, p := range gone {
		if p.App != nil && p.Node.Object != nil && q.Contains(pr.Core.QueueOf(p.App)) {
			used.Accumulate(p.Size, -1)
		}
	}
	return used
}

// lacks is what a unit needs victims for.
type lacks struct {
	resources sets.Set[string]
	// other is set for an obstacle that is no resource, such as a host port.
	other bool
}

func (l lacks) with(more workload.Resources, other bool) lacks {
	return lacks{sets.KeySet(more).Union(l.resources), l.other || other}
}

// beyond reports whether the unit lacks something that its guarantees do not name.
// One device counts under several names, so any one of those will do.
func (l lacks) beyond(named sets.Set[string]) bool {
	names := l.resources.UnsortedList()
	deviceNamed := slices.ContainsFunc(names, func(name string) bool { return workload.IsDevice(name) && named.Has(name) })
	return l.other || slices.ContainsFunc(names, func(name string) bool { return !named.Has(name) && (!deviceNamed || !workload.IsDevice(name)) })
}

// devicesOf reports whether a victim has a device that the unit lacks.
func (l lacks) devicesOf(v *victim) bool {
	for name := range l.resources {
		if workload.IsDevice(name) && v.size[name] > 0 {
			return true
		}
	}
	return false
}

// keepsGuarantees reports whether the queues of the last victim keep what they must, if all the victims go.
func (s *search) keepsGuarantees(victims []*victim, l lacks) bool {
	last := victims[len(victims)-1]
	if s.lifted&byGuarantee != 0 {
		return true
	}
	for _, q := range last.guaranteedIn {
		whole, devices := last.level != nil && l.beyond(s.owed.levels[last.level]), false
		for _, v := range victims {
			if slices.Contains(v.guaranteedIn, q) {
				// A pod that has won its room by preemption must not lose it the same way, or that would never end.
				whole, devices = whole || v.hasPreempted, devices || !l.devicesOf(v)
			}
		}
		for name, guaranteed := range q.Guaranteed {
			if !whole && !l.resources.Has(name) && (!devices || !workload.IsDevice(name)) {
				continue
			}
			var taken int64
			for _, v := range victims {
				if slices.Contains(v.guaranteedIn, q) {
					taken += v.size[name]
				}
			}
			if taken > 0 && s.usage(q)[name]-taken < guaranteed {
				s.met |= byGuarantee
				return false
			}
		}
	}
	return true
}

// usage returns what a queue uses once the pods that are ending anyway have gone.
func (s *search) usage(q *core.Queue) workload.Resources {
	if s.usages[q] == nil {
		s.usages[q] = s.staying(q, s.ending)
	}
	return s.usages[q]
}
