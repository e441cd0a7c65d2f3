package cycle_test

import (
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

// decisions is a transcript without the words of the pods that wait, whose counts are of the moment when they were written.
func decisions(o outcome) []string {
	return slices.DeleteFunc(strings.Split(o.transcript, "\n"), func(line string) bool {
		return strings.HasPrefix(line, "waiting ") || strings.HasPrefix(line, "running ") || line == "no change"
	})
}
