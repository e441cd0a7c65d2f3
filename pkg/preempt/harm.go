package preempt

import (
	"cmp"
	"math"

	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// harm is what a set of victims costs. Its fields are compared in their order.
type harm struct {
	// protected counts the pods that ask not to be preempted, and budgets those beyond what a disruption budget allows.
	protected, budgets int
	// priority is the highest.
	priority int64
	// gangs counts those that fall below their minimum.
	gangs, pods int
	// The sums of the pods' priorities, and of their creation times and arrivals, of which later is better.
	priorities, created, arrived int64
}

func harmOf(p *cache.Pod) harm {
	h := harm{priority: int64(p.Priority), pods: 1, priorities: int64(p.Priority), created: p.Created.Unix(), arrived: int64(p.Arrival)}
	if !p.Preemptible {
		h.protected = 1
	}
	return h
}

func (h harm) plus(o harm) harm {
	return harm{
		h.protected + o.protected, h.budgets + o.budgets, max(h.priority, o.priority),
		h.gangs + o.gangs, h.pods + o.pods, h.priorities + o.priorities, h.created + o.created, h.arrived + o.arrived,
	}
}

// compareGrowing compares the part of two harms that no further victim can lessen.
func (h harm) compareGrowing(o harm) int {
	return cmp.Or(cmp.Compare(h.protected, o.protected), cmp.Compare(h.budgets, o.budgets),
		cmp.Compare(h.priority, o.priority), cmp.Compare(h.gangs, o.gangs), cmp.Compare(h.pods, o.pods))
}

func (h harm) compare(o harm) int {
	return cmp.Or(h.compareGrowing(o), cmp.Compare(h.priorities, o.priorities), cmp.Compare(o.created, h.created), cmp.Compare(o.arrived, h.arrived))
}

// selection is the victims so far. They are added and taken back as on a stack.
type selection struct {
	victims []*victim
	// harms has the harm of each prefix of victims, the empty one included.
	harms   []harm
	chosen  map[*victim]bool
	gangs   *cache.Census
	budgets map[*budget]int32
}

func newSelection() selection {
	return selection{harms: []harm{{priority: math.MinInt64}}, chosen: map[*victim]bool{}, gangs: cache.NewCensus(), budgets: map[*budget]int32{}}
}

func (s *selection) harm() harm { return s.harms[len(s.victims)] }

func (s *selection) push(v *victim) {
	total := s.harm().plus(v.own)
	gang := v.pods[0].Gang
	wasWhole := v.pods[0].Group != nil && s.gangs.Whole(gang)
	for _, p := range v.pods {
		s.gangs.Take(p)
	}
	if wasWhole && !s.gangs.Whole(gang) {
		total.gangs++
	}
	for _, charge := range v.budgets {
		if s.budgets[charge.budget] += charge.cost; charge.forbidden || (charge.cost > 0 && s.budgets[charge.budget] > charge.budget.allowed) {
			total.budgets++
		}
	}
	s.victims, s.harms, s.chosen[v] = append(s.victims, v), append(s.harms, total), true
}

func (s *selection) pop() {
	last := len(s.victims) - 1
	v := s.victims[last]
	for _, p := range v.pods {
		s.gangs.PutBack(p)
	}
	for _, charge := range v.budgets {
		s.budgets[charge.budget] -= charge.cost
	}
	s.victims, s.harms = s.victims[:last], s.harms[:last+1]
	delete(s.chosen, v)
}

func (s *selection) popTo(count int) {
	for len(s.victims) > count {
		s.pop()
	}
}
