package preempt

import (
	"iter"
	"math"
	"math/bits"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/core"
	"github.com/bridle-scheduler/bridle/pkg/placement"
)

// Working out a node's victims costs much more than a glance at its pods, which rules out most nodes.

// coarseToFine returns the indexes below a count, each pass filling the gaps of the last. Neighbouring
// nodes have pods of like age, so this finds a good option early, and most nodes then cannot beat it.
func coarseToFine(count int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for stride := 1 << bits.Len(uint(count)); stride > 0; stride /= 2 {
			for i := stride - 1; i < count; i += 2 * stride {
				if !yield(i) {
					return
				}
			}
		}
	}
}

// cannotBeat reports whether a node lacks a resource of which its pods can spare too
// little, or none without more harm than an option does. The option may be nil.
func (s *search) cannotBeat(t *placement.Trial, n *cache.Node, size workload.Resources, resources []string, best *option) bool {
	for _, name := range resources {
		short := t.Short(n, name, size[name])
		if short == 0 {
			continue
		}
		cheaper := best == nil
		for _, p := range n.Pods {
			if frees := p.Size[name]; frees > 0 && p.App != nil && !p.Leaving() && frees <= s.borrowed(p.App, name) {
				short -= frees
				cheaper = cheaper || s.harm().plus(harmOf(p)).compare(s.harm().plus(best.adds)) <= 0
			}
		}
		if short > 0 || !cheaper {
			return true
		}
	}
	return false
}

type queueResource struct {
	queue *core.Queue
	name  string
}

// borrowed returns no less than what an application's queue may lose of a resource that the unit lacks.
func (s *search) borrowed(app *cache.Application, name string) int64 {
	key := queueResource{s.Core.QueueOf(app), name}
	if key.queue == nil || s.rule == DaemonSet || s.lifted&byGuarantee != 0 {
		return math.MaxInt64
	}
	most, known := s.spareIn[key]
	if !known {
		most = math.MaxInt64
		for _, q := range guaranteedBelow(key.queue, s.queue.CommonAncestor(key.queue)) {
			if guaranteed, named := q.Guaranteed[name]; named {
				most = min(most, s.usage(q)[name]-guaranteed)
			}
		}
		s.spareIn[key] = most
	}
	return most
}
