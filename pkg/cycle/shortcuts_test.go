package cycle_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bridle-scheduler/bridle/pkg/cycle"
)

func TestShortCutsChangeNoDecision(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds/3; seed++ {
		// A new scheduler orders the pods of one second by their last write, and short cuts do change when a condition is reworded.
		lines := slices.DeleteFunc(randomScript(uint64(seed)), func(line string) bool { return line == "restart" })
		// After a failure in PreBind, goroutines race to roll their members back, so two plays differ even with the same short cuts.
		script := strings.ReplaceAll(strings.Join(lines, "\n"), " failprebind=1", "")
		if seed%4 == 0 {
			script = "set load.source=metrics-server\n" + script
		}
		want := decisions(play(t, script))
		for _, without := range []cycle.ShortCuts{{SharedVerdicts: true}, {FreedNodes: true}, {BestFirst: true}} {
			if diff := cmp.Diff(want, decisions(playWithout(t, without, script))); diff != "" {
				t.Errorf("seed %d has another outcome without %+v (-with +without):\n%s", seed, without, diff)
			}
		}
	}
}

func TestEventsGiveNoTurnsToABacklogOfEqualPods(t *testing.T) {
	turns := func(backlog int) int {
		got := play(t, fmt.Sprintf("node n cpu=4500m\npod small count=%d cpu=1 runs=3s\npod large count=%[1]d cpu=4 runs=3s\nrun 7s", backlog))
		if got.broken != nil {
			t.Fatal(got.broken)
		}
		return got.turns
	}
	// A pod has one turn when it arrives, and one when its application starts.
	if few, many := turns(20), turns(70); many-few > 2*2*50 {
		t.Errorf("100 more waiting pods have cost %d more turns", many-few)
	}
}

// decisions is a transcript without the words of the pods that wait, whose counts are of the moment when they were written.
func decisions(o outcome) []string {
	return slices.DeleteFunc(strings.Split(o.transcript, "\n"), func(line string) bool {
		return strings.HasPrefix(line, "waiting ") || strings.HasPrefix(line, "running ") || line == "no change"
	})
}
