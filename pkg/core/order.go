package core

import (
	"cmp"
	"math"
	"time"

	"github.com/apache/yunikorn-core/pkg/common/resources"
	"github.com/google/btree"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// This file keeps the units that want a turn in core's order: by the sort policies
// and priorities of core's queues, and by the shares that core computes. Core's own
// walk sorts all queues and applications for each allocation, passes over a unit
// that lacks room without naming it, and breaks ties at random. Here arrival breaks
// them, and order_test.go holds the rest of the order to core's own.

const treeDegree = 8

type order struct {
	turns map[*cache.Unit]*turn
	// urgent are the units that go before all queues.
	urgent *btree.BTreeG[*turn]
	// The trees of all applications share their spare nodes, since most are tiny.
	spare *btree.FreeListG[*turn]
}

// turn is a unit with a copy of what it is sorted by, which must not change while it is in a tree.
type turn struct {
	unit     *cache.Unit
	app      *application
	urgent   bool
	priority int32
	created  time.Time
	arrival  uint64
}

// appTurns are an application's units that want a turn.
type appTurns struct {
	units *btree.BTreeG[*turn]
	// first is the turn under which its queue has it, if any.
	first *turn
	// usage is its allocation as of the last sort. It is kept only in a queue that sorts by it.
	usage *resources.Resource
}

// queueTurns are those at or below a queue.
type queueTurns struct {
	// apps has the first turn of each of its own applications.
	apps *btree.BTreeG[*turn]
	// children are those that have a turn.
	children map[*Queue]struct{}
	count    int
	// first and highest, the priority that the queue shows its parent, are up to date while known is set.
	known   bool
	first   *turn
	highest int64
}

func newOrder() order {
	return order{
		turns:  map[*cache.Unit]*turn{},
		urgent: btree.NewG(treeDegree, func(a, b *turn) bool { return byArrival(a, b) < 0 }),
		spare:  btree.NewFreeListG[*turn](btree.DefaultFreeListSize),
	}
}

func (c *Core) turnOf(u *cache.Unit) turn {
	return turn{unit: u, app: c.application(u.App), urgent: u.Urgent, priority: u.Priority, created: u.First.Created, arrival: u.First.Arrival}
}

// Enqueue puts a unit in line for a turn, unless core rejects its application.
func (c *Core) Enqueue(u *cache.Unit) *Rejection {
	if c.order.turns[u] != nil {
		return nil
	}
	t := c.turnOf(u)
	if rejection := c.enter(t.app); rejection != nil {
		return rejection
	}
	c.insert(&t)
	return nil
}

// Dequeue takes a unit out of line, if it is in it.
func (c *Core) Dequeue(u *cache.Unit) {
	t := c.order.turns[u]
	if t == nil {
		return
	}
	delete(c.order.turns, u)
	if t.urgent {
		c.order.urgent.Delete(t)
		return
	}
	if t.app.turns.units.Delete(t); t.app.turns.units.Len() == 0 {
		t.app.turns.units.Clear(true) // Its last node goes to the next application.
	}
	t.app.resort(-1)
}

// Next takes the unit whose turn it is out of line. It returns nil if there is none.
func (c *Core) Next() *cache.Unit {
	t, ok := c.order.urgent.Min()
	if !ok {
		t = c.root.first()
	}
	if t == nil {
		return nil
	}
	c.Dequeue(t.unit)
	return t.unit
}

// Queued returns how many units are in line.
func (c *Core) Queued() int { return len(c.order.turns) }

// Before reports whether one unit would have its turn before another, as things are now.
// Core must have accepted both applications.
func (c *Core) Before(a, b *cache.Unit) bool { return c.BeforeWithout(a, b, nil, nil) }

// BeforeWithout is [Core.Before], as if the queue of each unit used that much less.
func (c *Core) BeforeWithout(a, b *cache.Unit, aLess, bLess workload.Resources) bool {
	one, other := c.turnOf(a), c.turnOf(b)
	return compareTurns(&one, &other, aLess, bLess) < 0
}

func (c *Core) insert(t *turn) {
	c.order.turns[t.unit] = t
	if t.urgent {
		c.order.urgent.ReplaceOrInsert(t)
		return
	}
	if t.app.turns.units == nil {
		t.app.turns.units = btree.NewWithFreeListG(treeDegree, func(a, b *turn) bool { return byUrgency(a, b) < 0 }, c.order.spare)
	}
	t.app.turns.units.ReplaceOrInsert(t)
	t.app.resort(+1)
}

// reorder takes all units out of line for a change to how they are sorted.
func (c *Core) reorder(change func()) {
	var all []*turn
	for u, t := range c.order.turns {
		all = append(all, t)
		c.Dequeue(u)
	}
	change()
	for _, app := range c.apps {
		if app.object != nil {
			app.resort(0)
		}
	}
	for _, t := range all {
		c.insert(t)
	}
}

func (c *Core) usageChanged(app *application) {
	app.resort(0)
	for q := app.queue; q != nil; q = q.Parent {
		q.usageChanged()
	}
}

// resort moves an application to its place in its queue, after a change by some units or to its usage.
func (app *application) resort(units int) {
	leaf, own := app.queue, &app.turns
	if own.first != nil {
		leaf.turns.apps.Delete(own.first)
	}
	if own.first, own.usage = nil, nil; !leaf.fifo {
		own.usage = app.object.GetAllocatedResource()
	}
	if own.units != nil {
		own.first, _ = own.units.Min()
	}
	if own.first != nil {
		if leaf.turns.apps == nil {
			leaf.turns.apps = btree.NewG(treeDegree, func(a, b *turn) bool { return leaf.compareApps(a, b) < 0 })
		}
		leaf.turns.apps.ReplaceOrInsert(own.first)
	}
	for q := leaf; q != nil; q = q.Parent {
		q.turns.count += units
		q.turns.known = false
		switch parent := q.Parent; {
		case parent == nil:
		case q.turns.count == 0:
			delete(parent.turns.children, q)
		case parent.turns.children == nil:
			parent.turns.children = map[*Queue]struct{}{q: {}}
		default:
			parent.turns.children[q] = struct{}{}
		}
	}
}

func (q *Queue) first() *turn {
	if q.turns.known {
		return q.turns.first
	}
	var first *turn
	highest := int64(math.MinInt32)
	if q.turns.apps != nil {
		// A queue that does not sort by priority still shows its highest.
		q.turns.apps.Ascend(func(t *turn) bool {
			first, highest = cmp.Or(first, t), max(highest, int64(t.priority))
			return !q.byPriority
		})
	}
	var best *Queue
	for child := range q.turns.children {
		t := child.first()
		if best == nil || cmp.Or(q.compareChildren(child.standing(), best.standing()), byArrival(t, first)) < 0 {
			best, first = child, t
		}
		highest = max(highest, child.turns.highest)
	}
	q.turns.known, q.turns.first, q.turns.highest = true, first, clamp(q.raise(highest))
	return first
}

// compareTurns compares two units where their ways up the tree meet.
func compareTurns(a, b *turn, aLess, bLess workload.Resources) int {
	switch {
	case a.urgent != b.urgent && a.urgent:
		return -1
	case a.urgent != b.urgent:
		return +1
	case a.urgent:
		return byArrival(a, b)
	case a.app == b.app:
		return byUrgency(a, b)
	case a.app.queue == b.app.queue:
		return a.app.queue.compareApps(a, b)
	}
	parent := a.app.queue.CommonAncestor(b.app.queue)
	return cmp.Or(parent.compareChildren(a.below(parent, aLess), b.below(parent, bLess)), byArrival(a, b))
}

// standing is what a queue is sorted by among its siblings.
type standing struct {
	priority int64
	share    float64
}

// standing is valid after first.
func (q *Queue) standing() standing { return standing{q.turns.highest, q.shareWithout(nil)} }

func (q *Queue) compareChildren(a, b standing) int {
	return q.weigh(cmp.Compare(b.priority, a.priority), cmp.Compare(a.share, b.share))
}

// below returns the standing, for a unit, of the child of a queue that the unit is under.
func (t *turn) below(parent *Queue, less workload.Resources) standing {
	q, priority := t.app.queue, int64(t.priority)
	for q != parent {
		priority = q.raise(priority)
		if q.Parent == parent {
			break
		}
		q = q.Parent
	}
	return standing{clamp(priority), q.shareWithout(less)}
}

func clamp(priority int64) int64 { return min(max(priority, math.MinInt32), math.MaxInt32) }

// raise returns the priority that a queue shows its parent for one of its own.
func (q *Queue) raise(priority int64) int64 {
	if q.priorityFence {
		priority = 0
	}
	return priority + int64(q.priorityOffset)
}

func (q *Queue) compareApps(a, b *turn) int {
	byPolicy := a.app.Created.Compare(b.app.Created)
	if !q.fifo {
		byPolicy = resources.CompUsageRatio(a.app.turns.usage, b.app.turns.usage, q.guaranteed)
	}
	if order := q.weigh(cmp.Compare(b.priority, a.priority), byPolicy); order != 0 {
		return order
	}
	if q.fifo {
		return cmp.Compare(a.app.Arrival, b.app.Arrival)
	}
	return byArrival(a, b)
}

// weigh puts priority first, unless the queue has turned that off.
func (q *Queue) weigh(byPriority, byPolicy int) int {
	if q.byPriority {
		return cmp.Or(byPriority, byPolicy)
	}
	return cmp.Or(byPolicy, byPriority)
}

func byUrgency(a, b *turn) int { return cmp.Or(cmp.Compare(b.priority, a.priority), byArrival(a, b)) }

func byArrival(a, b *turn) int {
	if order := cmp.Or(a.created.Compare(b.created), cmp.Compare(a.arrival, b.arrival)); order != 0 || a.unit == b.unit {
		return order
	}
	// A gang of missing members alone has the arrival of its first pod, which may be a unit too.
	if a.unit.Gang != nil {
		return -1
	}
	return +1
}
