package core

import (
	"container/heap"
	"maps"
	"slices"
	"time"

	"github.com/apache/yunikorn-core/pkg/scheduler/objects"
)

// Each of core's cycles takes time in proportion to all that is pending. So while
// a queue's pods are being placed, core has only the first few of them. The rest
// follow as soon as it has passed those over, so who goes first does not change.
const (
	window = 32
	// maxHeldBack bounds the wait of a line that core has not got to.
	maxHeldBack = time.Second
)

// line is the pods whose order among themselves is known: those of a first-in,
// first-out queue, or else those of one application.
type line struct {
	key     lineKey
	backlog backlog
	// inCore are those that are pending, and last is the latest of them in order, if that is known.
	inCore map[*Pod]struct{}
	last   *Pod
	fedAt  time.Time
}

type lineKey struct {
	queue *objects.Queue
	app   *application
}

// lineKey is for an application that is in core.
func (app *application) lineKey() lineKey {
	if queue := app.object.GetQueue(); queue.SupportTaskGroup() && queue.IsPrioritySortEnabled() {
		return lineKey{queue: queue}
	}
	return lineKey{app: app}
}

// enqueue puts a pod in line, and reports false for one that core must see at once.
func (c *Core) enqueue(p *Pod) bool {
	if p.TaskGroup != "" || p.RequiredNode != "" || c.enter(p.app) != nil {
		return false
	}
	key := p.app.lineKey()
	l := c.lines[key]
	if l == nil {
		l = &line{key: key, inCore: map[*Pod]struct{}{}}
		c.lines[key] = l
	}
	c.setWaiting(p, false)
	p.line = l
	heap.Push(&l.backlog, p)
	c.backlogs[l] = struct{}{}
	return true
}

// backlogged reports whether a pod has been asked for, and core is yet to hear of it.
func (p *Pod) backlogged() bool { return p.line != nil && p.object == nil }

// leaveLine is for a pod that is pending no more, in core or in the backlog.
func (c *Core) leaveLine(p *Pod) {
	l := p.line
	switch {
	case l == nil:
		return
	case p.backlogged():
		heap.Remove(&l.backlog, p.place)
	default:
		delete(l.inCore, p)
	}
	p.line = nil
	if l.last == p {
		l.last = nil
	}
	if len(l.inCore) == 0 && len(l.backlog) == 0 {
		delete(c.lines, l.key)
	}
}

// feed tops core up from each backlog. After an idle cycle, all in core have been passed over.
func (c *Core) feed(now time.Time, idle bool) {
	for l := range c.backlogs {
		if l.last == nil && len(l.inCore) > 0 {
			l.last = slices.MaxFunc(slices.Collect(maps.Keys(l.inCore)), inLine)
		}
		want := window
		if idle || (l.last != nil && l.last.Tried()) || (len(l.inCore) >= window && now.Sub(l.fedAt) > maxHeldBack) {
			want = max(window, 2*len(l.inCore))
		}
		for len(l.backlog) > 0 && (len(l.inCore) < want || (l.last != nil && goesFirst(l.backlog[0], l.last))) {
			p := heap.Pop(&l.backlog).(*Pod)
			p.line = nil
			if c.submit(p); p.object == nil {
				continue
			}
			p.line, l.fedAt, l.inCore[p] = l, now, struct{}{}
			if l.last == nil || goesFirst(l.last, p) {
				l.last = p
			}
			c.epoch++
		}
		if len(l.backlog) == 0 {
			delete(c.backlogs, l)
		}
		if len(l.inCore) == 0 && len(l.backlog) == 0 && c.lines[l.key] == l {
			delete(c.lines, l.key)
		}
	}
}

// inLine is core's order within a line.
func inLine(a, b *Pod) int {
	if a.Priority == b.Priority && a.app != b.app {
		return byAge(a.app, b.app)
	}
	return byUrgency(a, b)
}

func goesFirst(a, b *Pod) bool { return inLine(a, b) < 0 }

// backlog is a heap.
type backlog []*Pod

func (b backlog) Len() int           { return len(b) }
func (b backlog) Less(i, j int) bool { return goesFirst(b[i], b[j]) }

func (b backlog) Swap(i, j int) {
	b[i], b[j] = b[j], b[i]
	b[i].place, b[j].place = i, j
}

func (b *backlog) Push(pod any) {
	p := pod.(*Pod)
	p.place = len(*b)
	*b = append(*b, p)
}

func (b *backlog) Pop() any {
	last := len(*b) - 1
	p := (*b)[last]
	(*b)[last], *b = nil, (*b)[:last]
	return p
}
