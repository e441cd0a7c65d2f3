package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// maxRetimed is the largest holder whose pods all have their condition rewritten whenever its latest start moves.
const maxRetimed = 32

// withHoldTimes adds when the unit's own hold is whole, and what time limit would let it into the hold of another.
func (r *Reporter) withHoldTimes(cause cache.Cause, u *cache.Unit) cache.Cause {
	if h := u.Hold; h != nil && !h.WholeBy.IsZero() {
		what := "room"
		if len(h.Places) == 0 {
			what = "quota"
		}
		cause = withTime(cause, "Time limits free its "+what+" by", h.WholeBy, len(u.Members) <= maxRetimed)
	}
	if until := r.mayBorrowUntil(u); !until.IsZero() {
		cause = withTime(cause, "It may borrow what is held if its time limit and grace period end by", until, false)
	}
	return cause
}

// mayBorrowUntil returns by when a unit would have to end to be let into held room. It is zero if no shorter time limit would help.
func (r *Reporter) mayBorrowUntil(u *cache.Unit) (until time.Time) {
	for _, h := range u.Why().KeptOutBy {
		if r.cycle.Config.Backfill && h.Unit.Hold == h && h.WholeBy.After(until) {
			until = h.WholeBy
		}
	}
	if until.IsZero() || slices.ContainsFunc(u.Members, func(m *cache.Member) bool { return m.Placeholder }) {
		return time.Time{}
	}
	if end := u.LatestEnd(r.clock.Now()); !end.IsZero() && !end.After(until) {
		return time.Time{}
	}
	return until
}

// withTime adds a sentence that ends in a time. Unless it is to be exact, only a move to another
// hour rewrites the condition, since each pod that ends early would do that for a whole backlog.
func withTime(cause cache.Cause, text string, at time.Time, exact bool) cache.Cause {
	sentence := func(at time.Time) string { return " " + text + " " + at.UTC().Format(time.RFC3339) + "." }
	gist := at
	if !exact {
		gist = at.Truncate(time.Hour)
	}
	cause.Gist = cmp.Or(cause.Gist, cause.Message) + sentence(gist)
	cause.Message = strings.TrimSuffix(cause.Message, ".") + "." + sentence(at)
	return cause
}
