package core

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/apache/yunikorn-core/pkg/scheduler/objects"
	. "github.com/onsi/gomega"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

const randomTrees = 60

// Every application runs a pod of a random size, so no two shares are equal. No queue has a maximum.
func TestTurnsComeInTheOrderOfCoresOwnWalk(t *testing.T) {
	for seed := range uint64(randomTrees) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			g, random := NewWithT(t), rand.New(rand.NewPCG(seed, 0))
			size := func() string { return fmt.Sprint(1000+random.IntN(90_000), "m") }
			queues, leaves := randomTree(random, map[string][]string{
				"priority.offset": {"-2", "1", "3"}, "priority.policy": {"fence"},
				"application.sort.policy": {"fair", "fifo"}, "application.sort.priority": {"disabled", "enabled"},
			}, func(q fixture.QueueBuilder) fixture.QueueBuilder {
				if random.IntN(2) == 0 {
					return q.Guaranteed("vcore", size())
				}
				return q
			})
			r := start(t, queues)
			var apps []func() fixture.PodBuilder
			for i := range 2 * len(leaves) {
				queue := leaves[random.IntN(len(leaves))]
				apps = append(apps, func() fixture.PodBuilder { return fixture.Pod("").App(fmt.Sprint("app-", i)).Queue(queue).CPU(size()) })
				r.add(apps[i]().On(onlyNode), 0)
			}
			for range 3 * len(apps) {
				g.Expect(r.Enqueue(r.add(apps[random.IntN(len(apps))](), random.IntN(4)).Unit)).To(BeNil())
			}

			nodes := func() objects.NodeIterator { return r.partition.GetFullNodeIterator() }
			for turn := range 3 * len(apps) {
				ours, cores := r.Next(), r.root.object.TryAllocate(nodes, nodes, r.partition.GetNode, false)
				g.Expect(cores).NotTo(BeNil())
				g.Expect(ours.First.Name).To(Equal(cores.Request.GetAllocationKey()), "turn %d of\n%s", turn, queues)
				r.usageChanged(r.apps[ours.App])
			}
			g.Expect(r.Next()).To(BeNil())
		})
	}
}

// Core's sorter moves the queues but not their maxima, so what it makes of this depends on the order of a map.
func TestEachQueueIsMeasuredAgainstItsOwnMaximum(t *testing.T) {
	r := start(t, fixture.Queues(fixture.Queue("small").Max("vcore", "10"), fixture.Queue("medium").Max("vcore", "100"), fixture.Queue("large").Max("vcore", "1000")))
	for _, q := range []struct{ name, used string }{{"small", "5"}, {"medium", "30"}, {"large", "100"}} {
		r.add(fixture.Pod("").Queue("root."+q.name).CPU(q.used).On(onlyNode), 0)
		NewWithT(t).Expect(r.Enqueue(r.add(fixture.Pod(q.name).Queue("root."+q.name).CPU("1"), 0).Unit)).To(BeNil())
	}
	NewWithT(t).Expect(r.turns()).To(HaveExactElements("large", "medium", "small"))
}

func TestArrivalBreaksCoresTies(t *testing.T) {
	g, r := NewWithT(t), start(t, fixture.Queues(fixture.Queue("a"), fixture.Queue("b"), fixture.Queue("c")))
	var units []*cache.Unit
	for _, name := range []string{"b", "c", "a"} {
		units = append(units, r.add(fixture.Pod(name).Queue("root."+name).CPU("1"), 0).Unit)
	}
	for _, at := range []int{2, 0, 1} {
		g.Expect(r.Enqueue(units[at])).To(BeNil())
	}
	g.Expect(r.Before(units[0], units[1])).To(BeTrue())
	g.Expect(r.Before(units[2], units[1])).To(BeFalse())
	g.Expect(r.turns()).To(HaveExactElements("b", "c", "a"))
}

func (r *running) turns() (names []string) {
	for u := r.Next(); u != nil; u = r.Next() {
		names = append(names, u.First.Name)
	}
	return names
}
