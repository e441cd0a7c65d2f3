package cycle_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "write the outcomes into the scenarios") //nolint:gochecknoglobals // Flags must exist before the tests start.

func TestScenarios(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatal("no scenarios: ", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			script, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			got := play(t, string(script))
			if got.broken != nil {
				t.Fatalf("%s\n\n%s", got.broken, got.transcript)
			}
			if *update {
				if err := os.WriteFile(path, []byte(got.transcript), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(string(script), got.transcript); diff != "" {
				t.Errorf("the outcome has changed (-want +got):\n%s", diff)
			}
		})
	}
}
