package cache

import (
	"flag"
	"testing"
)

// TestMain sets the property test's defaults, which flags override. -rapid.seed=0 picks a new seed.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "400", "rapid.steps": "50"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}
