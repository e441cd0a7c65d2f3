package core

import (
	"fmt"
	"math/rand/v2"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// No queue has a guarantee or a maximum, about which core has ideas of its own.
func TestFencesAndPrioritiesAllowTheSameVictimsAsCore(t *testing.T) {
	allowed, spared := 0, 0
	for seed := range uint64(randomTrees) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			queues, leaves := randomTree(random, map[string][]string{
				"priority.offset": {"-2", "1", "3"}, "priority.policy": {"fence"}, "preemption.policy": {"fence", "fence", "disabled"},
			}, func(q fixture.QueueBuilder) fixture.QueueBuilder { return q })
			r := start(t, queues)
			var pods, asks []*cache.Pod
			for _, leaf := range leaves {
				for range 3 {
					pods = append(pods, r.add(fixture.Pod("").Queue(leaf).CPU("1").On(onlyNode), random.IntN(7)-3))
				}
				asks = append(asks, r.add(fixture.Pod("").Queue(leaf).CPU("1"), random.IntN(7)-3))
			}
			for _, ask := range asks {
				var ours, cores []string
				queue := r.QueueOf(ask.App)
				for _, p := range pods {
					if other := r.QueueOf(p.App); other != queue && !other.Shielded() && !queue.FencedFrom(other) && int64(p.Priority) <= queue.HighestVictim(ask.Priority, other) {
						ours = append(ours, p.Name)
					}
				}
				for _, found := range queue.object.FindEligiblePreemptionVictims(queue.Name, r.allocations[ask.Key].object) {
					for _, victim := range found.PotentialVictims {
						cores = append(cores, victim.GetAllocationKey())
					}
				}
				NewWithT(t).Expect(ours).To(ConsistOf(cores), "for priority %d in %s of\n%s", ask.Priority, queue.Name, queues)
				allowed, spared = allowed+len(ours), spared+len(pods)-len(ours)
			}
		})
	}
	if min(allowed, spared) < (allowed+spared)/10 {
		t.Errorf("%d victims were allowed and %d were not, which tests too little of one of the two", allowed, spared)
	}
}
