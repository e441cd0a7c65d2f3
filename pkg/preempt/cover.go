package preempt

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// maxSteps bounds the search among the victims of one node or queue. It tries the most
// promising first, so past this it has a good set, but not always the best.
const maxSteps = 1000

// candidate is a victim with what it would free where the unit needs it.
type candidate struct {
	*victim
	frees workload.Resources
	// alone is its harm if it were the next victim, and covers the part of the need that it frees.
	alone  harm
	covers float64
}

// cover is a branch-and-bound search for the least harmful victims that free some resources.
type cover struct {
	*search
	candidates []candidate
	lacking    lacks
	// need is what is left to free of each of names, and rest[i] what the candidates from i on could free.
	names []string
	need  []int64
	rest  [][]int64
	// base is how many victims were selected before, and steps how many more may be tried.
	base, steps int
	best        []*victim
	bestHarm    harm
}

// take adds a victim to the selection, unless a guarantee or a budget forbids that.
func (s *search) take(v *victim, l lacks) bool {
	before := s.harm().budgets
	s.push(v)
	if s.keepsGuarantees(s.selection.victims, l) && s.allows(byBudget, !s.strictBudgets || s.harm().budgets == before) {
		return true
	}
	s.pop()
	return false
}

// leastHarmful returns the victims to add to the selection in order to free an amount.
func (s *search) leastHarmful(candidates []candidate, need workload.Resources, l lacks) ([]*victim, bool) {
	if len(need) == 0 {
		return nil, true
	}
	c := &cover{search: s, lacking: l, names: slices.Sorted(maps.Keys(need)), base: len(s.selection.victims)}
	c.candidates = s.rank(candidates, need, l)
	c.steps, c.rest = maxSteps+len(c.candidates), make([][]int64, len(c.candidates)+1)
	c.rest[len(c.candidates)] = make([]int64, len(c.names))
	for i, candidate := range slices.Backward(c.candidates) {
		c.rest[i] = slices.Clone(c.rest[i+1])
		for j, name := range c.names {
			c.rest[i][j] += candidate.frees[name]
		}
	}
	for _, name := range c.names {
		c.need = append(c.need, need[name])
	}
	c.extend(0)
	return c.best, c.best != nil
}

// rank returns the candidates that may go and help with a need, if there is one, the most expendable first.
func (s *search) rank(candidates []candidate, need workload.Resources, l lacks) []candidate {
	var ranked []candidate
	for _, c := range candidates {
		for name, amount := range need {
			c.covers += min(1, float64(c.frees[name])/float64(amount))
		}
		if (c.covers > 0 || need == nil) && s.take(c.victim, l) {
			c.alone = s.harm()
			s.pop()
			ranked = append(ranked, c)
		}
	}
	slices.SortFunc(ranked, func(a, b candidate) int {
		return cmp.Or(a.alone.compareGrowing(b.alone), cmp.Compare(a.own.priority, b.own.priority),
			cmp.Compare(math.Round(b.covers*1e6), math.Round(a.covers*1e6)), a.own.compare(b.own))
	})
	return ranked
}

// extend tries each candidate from one on as the next victim.
func (c *cover) extend(from int) {
	if !slices.ContainsFunc(c.need, func(amount int64) bool { return amount > 0 }) {
		if c.best == nil || c.harm().compare(c.bestHarm) < 0 {
			c.best, c.bestHarm = slices.Clone(c.selection.victims[c.base:]), c.harm()
		}
		return
	}
	var tried []*candidate
	for i := from; i < len(c.candidates) && c.steps > 0 && c.reachable(i); i++ {
		next := &c.candidates[i]
		// An equal victim that is younger has had its turn here.
		if !c.helps(next) || slices.ContainsFunc(tried, func(t *candidate) bool { return t.like(next.victim, c.gangs) && t.frees.Equal(next.frees) }) {
			continue
		}
		if tried, c.steps = append(tried, next), c.steps-1; !c.take(next.victim, c.lacking) {
			continue
		}
		if c.best == nil || c.harm().compareGrowing(c.bestHarm) <= 0 {
			c.free(next, +1)
			c.extend(i + 1)
			c.free(next, -1)
		}
		c.pop()
	}
}

func (c *cover) reachable(from int) bool {
	for j, amount := range c.need {
		if amount > c.rest[from][j] {
			return false
		}
	}
	return true
}

func (c *cover) helps(candidate *candidate) bool {
	for j, name := range c.names {
		if c.need[j] > 0 && candidate.frees[name] > 0 {
			return true
		}
	}
	return false
}

func (c *cover) free(candidate *candidate, sign int64) {
	for j, name := range c.names {
		c.need[j] -= sign * candidate.frees[name]
	}
}
