package cache

import "container/list"

// Line is equal pods that wait, in the order of their turns. None of them could start, hold or
// preempt where the one before it cannot, so only the first takes turns.
type Line struct {
	// Verdict is that of the first one's last turn.
	Verdict Verdict
	units   list.List
}

// Append puts a unit that is in no line at the end.
func (l *Line) Append(u *Unit) { u.Line, u.inLine = l, l.units.PushBack(u) }

// Remove takes one of its units out.
func (l *Line) Remove(u *Unit) {
	l.units.Remove(u.inLine)
	u.Line, u.inLine = nil, nil
}

// First returns nil if the line is empty.
func (l *Line) First() *Unit { return unitAt(l.units.Front()) }

// Last returns nil if the line is empty.
func (l *Line) Last() *Unit { return unitAt(l.units.Back()) }

func unitAt(e *list.Element) *Unit {
	if e == nil {
		return nil
	}
	return e.Value.(*Unit)
}

// Follows reports whether the unit waits behind an equal one, and takes no turns.
func (u *Unit) Follows() bool { return u.Line != nil && u.Line.First() != u }

// Why returns the verdict that says why the unit waits: its own, or that of its line.
func (u *Unit) Why() *Verdict {
	if u.Follows() {
		return &u.Line.Verdict
	}
	return &u.Verdict
}
