package placement

import (
	"iter"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// This file counts the room that a Trial's unit has on a node, beside running pods, holds and nominations.

// unclaimed returns how much of a resource no pod takes on a node.
func (t *Trial) unclaimed(n *cache.Node, name string) int64 {
	if change := t.nodes[n]; change != nil {
		return n.Free[name] + change.gained[name]
	}
	return n.Free[name]
}

// free is unclaimed less what is held, or nominated, for others.
func (t *Trial) free(n *cache.Node, name string) int64 {
	free := t.unclaimed(n, name) - t.held(n, name)
	for _, p := range n.Nominated {
		if t.yieldsTo(p, n) {
			free -= p.Size[name]
		}
	}
	return free
}

// yieldsTo reports whether the room of a nominated pod counts as taken. It also does if it counts
// for a unit that has won room on the node, which would otherwise be left with none.
func (t *Trial) yieldsTo(nominated *cache.Pod, n *cache.Node) bool {
	return nominated.Priority >= t.Unit.Priority || slices.ContainsFunc(n.Held, func(held *cache.HeldRoom) bool {
		return held.Hold.Firm() && t.keptOutBy(held.Hold) && nominated.Priority >= held.Hold.Unit.Priority
	})
}

// held returns what others' holds need of a node's free room, since it will not come from the pods that make way for them.
func (t *Trial) held(n *cache.Node, name string) int64 {
	// A unit that has won room here must not wait because a later hold counts on a pod that was ending anyway.
	won := t.Unit.Hold.Firm() && slices.ContainsFunc(n.Held, func(held *cache.HeldRoom) bool { return held.Hold == t.Unit.Hold })
	// Several holds may count on one pod, whose room they can have only once.
	var each, together int64
	var counted []*cache.Pod
	for _, held := range n.Held {
		if !t.keptOutBy(held.Hold) {
			continue
		}
		needs, vacating := held.Size[name], held.Vacating
		if together += needs; won {
			vacating = held.Hold.Awaited
		}
		for _, p := range vacating {
			if p.Node != n || !p.Leaving() || t.IsGone(p) {
				continue
			}
			if needs -= p.Size[name]; !slices.Contains(counted, p) {
				together, counted = together-p.Size[name], append(counted, p)
			}
		}
		each += max(0, needs)
	}
	return max(each, together)
}

func (t *Trial) keptOutBy(h *cache.Hold) bool {
	applies, known := t.applies[h]
	if !known {
		if t.applies == nil {
			t.applies = map[*cache.Hold]bool{}
		}
		applies = t.Request.KeptOutBy(h)
		t.applies[h] = applies
	}
	return applies
}

// amount is one resource of a size. A search reads these for every node, and a slice is much faster than a map.
type amount struct {
	name  string
	value int64
}

func amounts(size workload.Resources) []amount {
	list := make([]amount, 0, len(size))
	for _, name := range slices.Sorted(maps.Keys(size)) {
		if size[name] > 0 {
			list = append(list, amount{name, size[name]})
		}
	}
	return list
}

// hasRoom reports whether a node has a size free, and notes the holds without which it would.
func (t *Trial) hasRoom(n *cache.Node, size []amount) bool {
	return t.hasUnclaimed(n, size) && t.isUnheld(n, size)
}

// isUnheld is hasRoom for a node that has the size unclaimed.
func (t *Trial) isUnheld(n *cache.Node, size []amount) bool {
	if len(n.Held)+len(n.Nominated) == 0 || !slices.ContainsFunc(size, func(a amount) bool { return a.value > t.free(n, a.name) }) {
		return true
	}
	t.noteHolds(n)
	return false
}

func (t *Trial) hasUnclaimed(n *cache.Node, size []amount) bool {
	for _, a := range size {
		if a.value > t.unclaimed(n, a.name) {
			return false
		}
	}
	return true
}

func (t *Trial) noteHolds(n *cache.Node) {
	for _, held := range n.Held {
		if t.keptOutBy(held.Hold) {
			t.noteHold(held.Hold)
		}
	}
}

func (t *Trial) noteHold(h *cache.Hold) {
	if !slices.Contains(t.Plan.KeptOutBy, h) {
		t.Plan.KeptOutBy = append(t.Plan.KeptOutBy, h)
	}
}

// WithRoom returns those of some nodes that have a size free.
func (t *Trial) WithRoom(nodes []*cache.Node, size workload.Resources) iter.Seq[*cache.Node] {
	list := amounts(size)
	return filtered(slices.Values(nodes), func(n *cache.Node) bool { return t.hasRoom(n, list) })
}

// Short returns how much more of a resource a node would need to have free for an amount.
func (t *Trial) Short(n *cache.Node, name string, needed int64) int64 {
	if needed <= 0 {
		return 0
	}
	return max(0, needed-t.free(n, name))
}

// Lacks returns how much more a node would need to have free for a size.
func (t *Trial) Lacks(n *cache.Node, size workload.Resources) workload.Resources {
	var lacks workload.Resources
	for name, needed := range size {
		if short := t.Short(n, name, needed); short > 0 {
			if lacks == nil {
				lacks = workload.Resources{}
			}
			lacks[name] = short
		}
	}
	return lacks
}

// nominated returns the pods that may come to a node before the unit does.
func (t *Trial) nominated(n *cache.Node) (pods []*v1.Pod) {
	for _, held := range n.Held {
		if t.keptOutBy(held.Hold) {
			for _, p := range held.Pods {
				pods = append(pods, p.Object)
			}
		}
	}
	for _, p := range n.Nominated {
		if t.yieldsTo(p, n) {
			pods = append(pods, p.Object)
		}
	}
	return pods
}
