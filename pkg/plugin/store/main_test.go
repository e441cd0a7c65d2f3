package store

import (
	"cmp"
	"flag"
	"os"
	"testing"
)

// TestMain fixes the seed of the property tests. -rapid.seed=0 picks a new one.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", cmp.Or(os.Getenv("RAPID_SEED"), "1")); err != nil {
		panic(err)
	}
	m.Run()
}
