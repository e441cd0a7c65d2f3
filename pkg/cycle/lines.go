package cycle

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/core"
	"github.com/bridle-scheduler/bridle/pkg/placement"
	"github.com/bridle-scheduler/bridle/pkg/waiting"
)

// Most of a backlog is copies of a few pods. They wait in lines of which only the first has
// turns, so what an event costs grows with the kinds of pods that wait, and not with their number.

// maxLinesTried bounds the lines of its kind at whose ends a pod looks for its place.
const maxLinesTried = 64

// likeness is what the pods of one line have in common.
type likeness struct {
	core.Peers
	placement.Shape
	mayPreempt bool
}

type lines struct {
	byLikeness map[likeness][]*cache.Line
	kinds      map[*cache.Line]*lineKind
	// unstarted has the units in lines whose application has yet to start, which will change their likeness.
	unstarted map[*cache.Application]sets.Set[*cache.Unit]
}

type lineKind struct {
	likeness
	// seenIn is the last pod that was found to have this shape.
	seenIn *v1.Pod
}

func newLines() lines {
	return lines{map[likeness][]*cache.Line{}, map[*cache.Line]*lineKind{}, map[*cache.Application]sets.Set[*cache.Unit]{}}
}

// likeness reports false for a unit that is like no other, by what it is or by what has happened to it.
func (t *turn) likeness() (_ likeness, ok bool) {
	u, v := t.unit, t.verdict
	if t.Without.SharedVerdicts || u.Gang != nil || u.Hold.Firm() || u.Failures+v.GaveWay+v.Fruitless+len(v.Stuck) > 0 {
		return likeness{}, false
	}
	like := likeness{Peers: t.core.PeersOf(u.App), mayPreempt: u.First.MayPreempt}
	if v.Displaced {
		like.App = u.App
	}
	if kind := t.lines.kinds[u.Line]; kind != nil && kind.seenIn == u.First.Object {
		like.Shape = kind.Shape
		return like, true
	}
	like.Shape, ok = t.planner.ShapeOf(u)
	return like, ok
}

// joinsLine puts the unit behind an equal one that waits, if there is one.
func (t *turn) joinsLine() bool {
	u := t.unit
	if u.Line != nil || u.Hold != nil || len(t.lines.kinds) == 0 {
		return false
	}
	like, ok := t.likeness()
	if !ok {
		return false
	}
	equal := t.lines.byLikeness[like]
	for _, line := range equal[max(0, len(equal)-maxLinesTried):] {
		if t.outranks(line.Last(), u) {
			t.lines.append(line, u)
			*t.verdict = cache.Verdict{Displaced: t.verdict.Displaced}
			return true
		}
	}
	return false
}

// outranks reports whether one of two equal units has every right that the other has, and has it first.
func (c *Cycle) outranks(a, b *cache.Unit) bool {
	return !a.Since.After(b.Since) && cache.ByAge(a.First, b.First) < 0 && c.core.Before(a, b) && a.First.EndsNoLaterThan(b.First)
}

// leadLine lets a unit that goes on waiting speak for those like it, if its verdict holds for them.
func (t *turn) leadLine() {
	u := t.unit
	like, ok := t.likeness()
	ok = ok && t.planner.HoldsForShape(t.plan, t.verdict.Diagnosis)
	if u.Line != nil && (!ok || t.lines.kinds[u.Line].likeness != like) {
		t.leaveLine(u)
	}
	if !ok {
		return
	}
	if u.Line == nil {
		line := &cache.Line{}
		t.lines.kinds[line], t.lines.byLikeness[like] = &lineKind{likeness: like}, append(t.lines.byLikeness[like], line)
		t.lines.append(line, u)
	}
	t.lines.kinds[u.Line].seenIn, u.Line.Verdict = u.First.Object, *t.verdict
	u.Line.Verdict.KeptOutBy = slices.Clone(t.verdict.KeptOutBy)
}

func (l *lines) append(line *cache.Line, u *cache.Unit) {
	if line.Append(u); !l.kinds[line].Started {
		if l.unstarted[u.App] == nil {
			l.unstarted[u.App] = sets.New[*cache.Unit]()
		}
		l.unstarted[u.App].Insert(u)
	}
}

// leaveLine takes a unit out of its line, if it has one. If it was the first, the next has a turn.
func (c *Cycle) leaveLine(u *cache.Unit) {
	line, wasFirst := u.Line, !u.Follows()
	if line == nil {
		return
	}
	line.Remove(u)
	if c.lines.unstarted[u.App].Delete(u).Len() == 0 {
		delete(c.lines.unstarted, u.App)
	}
	switch next := line.First(); {
	case next == nil:
		c.lines.drop(line)
	case wasFirst:
		v := line.Verdict
		next.Verdict.Limited, next.Verdict.HeldUnder, next.Verdict.NoPreemption = v.Limited, v.HeldUnder, v.NoPreemption
		if v.Diagnosis == u.Verdict.Diagnosis {
			next.Verdict.Diagnosis, next.Verdict.KeptOutBy, next.Verdict.Searched = v.Diagnosis, slices.Clone(v.KeptOutBy), v.Searched && u.Verdict.Searched
			next.Verdict.FreedSeen = v.FreedSeen
		}
		c.waiting.Wait(next, waiting.Until{At: c.Clock.Now()})
	}
}

func (l *lines) drop(line *cache.Line) {
	like := l.kinds[line].likeness
	delete(l.kinds, line)
	if l.byLikeness[like] = slices.DeleteFunc(l.byLikeness[like], func(other *cache.Line) bool { return other == line }); len(l.byLikeness[like]) == 0 {
		delete(l.byLikeness, like)
	}
}

// separate is for a unit that may no longer be like the rest of its line. It gets a turn of its own.
func (c *Cycle) separate(u *cache.Unit) {
	follows := u.Follows()
	if c.leaveLine(u); follows {
		c.waiting.Admit(u)
	}
}

// separateStarted is for a pod that has a node, whose application may have had none before.
func (c *Cycle) separateStarted(p *cache.Pod) {
	for u := range c.lines.unstarted[p.App] {
		c.separate(u)
	}
}

// dissolveLines is for a change to the order of turns.
func (c *Cycle) dissolveLines() {
	for line := range c.lines.kinds {
		for line.Last() != nil {
			c.separate(line.Last())
		}
	}
}
