package cycle

import (
	"slices"
	"sort"
	"time"

	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/preempt"
)

// supposeFor bounds the time for which turns of supposed pods are begun. Scheduling stands still meanwhile.
const supposeFor = time.Second

// Outcome is what would become of a candidate.
type Outcome struct {
	*cache.Candidate
	// Rejection is why core would not take its application.
	Rejection error
	// Now counts the members that would start at once. Places has theirs, and those of the members that would preempt.
	Now     int
	Places  []cache.Place
	Victims []*cache.Pod
	// LentUntil is set if it would start in room that is held for others.
	LentUntil time.Time
	// Rest has one member more than would start, and a verdict. It is nil if all would, or if none would have a turn.
	Rest *cache.Unit
	// CutShort is set if time has run out, so that more members may start than it says.
	CutShort bool
}

// Suppose works out what would become of objects that do not exist, if each candidate came after the one
// before. The steps are those of a real turn, but no decision follows, and all is as before when it returns.
// An Outcome is valid only while use runs.
func (c *Cycle) Suppose(objects cache.Supposed, use func(*Outcome)) {
	c.Settle()
	s := &supposition{Cycle: c, objects: objects, deadline: c.Clock.Now().Add(supposeFor)}
	c.cache.Suppose(objects, func(candidates []*cache.Candidate) {
		for _, candidate := range candidates {
			o := &Outcome{Candidate: candidate}
			if app := candidate.Pods[0].App; app != nil {
				var undo func()
				if undo, o.Rejection = c.core.Suppose(app); o.Rejection == nil {
					defer undo()
				}
			}
			h := s.decide(o)
			if use(o); h != nil {
				defer c.cache.SupposeHold(h)()
			}
		}
	})
}

type supposition struct {
	*Cycle
	objects  cache.Supposed
	deadline time.Time
}

// decide returns the room that a candidate would take from those after it, or nil.
func (s *supposition) decide(o *Outcome) (h *cache.Hold) {
	if o.Rejection != nil || len(o.Required) == 0 {
		return nil
	}
	if o.Cause = s.waiting.Refusal(o.Required[0]); o.Cause.Kind != "" {
		return nil
	}
	o.Now = s.most(o, 0, func(t *turn) bool {
		var until time.Time
		fits := t.withinLimits() && t.findsNodes()
		if !fits {
			until, fits = t.findsLoan()
		}
		if !fits {
			return false
		}
		o.LentUntil = until
		h = &cache.Hold{Unit: t.unit, Kind: cache.Keeping, Places: t.plan.Places}
		return true
	})
	starting := s.most(o, o.Now, func(t *turn) bool {
		if t.withinLimits() {
			t.findsNodes()
		}
		t.diagnose()
		found := t.findVictims()
		if found == nil {
			o.Rest = t.unit
			return false
		}
		h = &cache.Hold{Unit: t.unit, Kind: cache.Preempting, Places: found.Places, Awaited: found.Awaited, Victims: found.Victims}
		return true
	})
	if starting == o.Size() {
		o.Rest = nil
	}
	if h != nil {
		o.Places, o.Victims = h.Places, h.Victims
	}
	return h
}

// most returns the largest number of members, above some, whose turn succeeds, or else some. The last turn
// that succeeds is of that number, and the last that fails is of the next.
func (s *supposition) most(o *Outcome, some int, succeeds func(*turn) bool) int {
	fails := func(size int) bool {
		if o.CutShort = o.CutShort || s.Clock.Now().After(s.deadline); o.CutShort {
			return true
		}
		t := s.supposeTurn(o.Unit(size))
		defer t.planner.EndTurn()
		return !succeeds(t)
	}
	least, all := max(some+1, len(o.Required)), o.Size()
	switch {
	case least > all || fails(least):
		return some
	case least == all || !fails(all):
		return all
	default:
		return least + sort.Search(all-least-1, func(more int) bool { return fails(least + 1 + more) })
	}
}

// supposeTurn begins a turn on a copy of the Cycle whose planner and preemptor remember nothing.
func (s *supposition) supposeTurn(u *cache.Unit) *turn {
	c, opts := *s.Cycle, s.preemptor.Options
	c.planner = s.planner.Supposing(s.objects.Claims)
	opts.Planner = c.planner
	c.preemptor = preempt.New(opts)
	t := c.newTurn(u)
	if slices.ContainsFunc(u.Members, func(m *cache.Member) bool { return s.objects.Claims[m.Key] != nil }) {
		t.request.Gone = []*cache.Pod{}
	}
	return t
}
