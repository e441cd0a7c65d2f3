package impact

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/bridle-scheduler/bridle/pkg/core"
)

// The summed claims must say what core's queues say when they are asked pair by pair.
func TestExposureAgreesWithCore(t *testing.T) {
	outcomes := map[bool]int{}
	for seed := range uint64(120) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			used := gpus{}
			text := file(randomQueues(rand.New(rand.NewPCG(seed, 0)), "root", used))
			cfg := load(t, text)
			running, statuses := run(t, cfg, used)
			c, err := newChange(cfg, cfg, statuses)
			if err != nil {
				t.Fatal(err)
			}
			leaves := slices.DeleteFunc(running.Queues(), func(q *core.Queue) bool { return used[q.Name] == 0 })
			for _, priority := range []int32{-10, -5, samePriority, 5, 10, highestPriority} {
				claims := c.after.claims(int64(priority))
				for _, victim := range leaves {
					want := slices.ContainsFunc(leaves, func(other *core.Queue) bool { return mayTake(other, priority, victim) })
					if got := claims.exposure(c.after.queues[victim.Name]); (got.borrowed[gpu] > 0) != want {
						t.Errorf("at priority %d, %s has the exposure %v, but by core it is exposed: %t\n%s", priority, victim.Name, got, want, text)
					}
					outcomes[want]++
				}
			}
		})
	}
	if min(outcomes[true], outcomes[false]) < 100 {
		t.Errorf("the trees are too much alike: %v", outcomes)
	}
}

func mayTake(claimant *core.Queue, priority int32, victim *core.Queue) bool {
	return claimant != victim && claimant.Guaranteed != nil && victim.Used()[gpu] > victim.Guaranteed[gpu] &&
		!victim.Shielded() && !claimant.FencedFrom(victim) && claimant.HighestVictim(priority, victim) >= 0
}

// randomQueues returns queues of up to three levels, and gives each leaf a usage. Some leaves have a guarantee.
func randomQueues(random *rand.Rand, parent string, used gpus) (queues string) {
	for i := range 2 + random.IntN(2) {
		name := fmt.Sprint("q", i)
		var properties []string
		for _, choices := range [][]string{
			{"preemption.policy: fence", "preemption.policy: disabled", "preemption.policy: default"},
			{"priority.policy: fence"},
			{"priority.offset: -5", "priority.offset: 5", "priority.offset: 10"},
		} {
			if random.IntN(3) == 0 {
				properties = append(properties, choices[random.IntN(len(choices))])
			}
		}
		fields, path := []string{property(strings.Join(properties, ", "))}, parent+"."+name
		if strings.Count(path, ".") < 3 && random.IntN(3) == 0 {
			fields = append(fields, children(randomQueues(random, path, used)))
		} else if used[path] = 1 + random.IntN(3); random.IntN(3) == 0 {
			fields = append(fields, guaranteed(2))
		}
		queues += queueWith(name, fields...)
	}
	return queues
}
