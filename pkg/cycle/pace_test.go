package cycle

import (
	"testing"
	"time"
)

func TestAPaceSpreadsWorkOnceItsCreditIsUsed(t *testing.T) {
	var p pace
	now, cost := time.Unix(0, 0), 50*time.Millisecond
	for i, want := range []time.Duration{0, 0, 0, 5 * time.Second, 10 * time.Second} {
		if got := p.reserve(now, cost).Sub(now); got != want {
			t.Errorf("piece %d waits for %s, want %s", i, got, want)
		}
	}
	if now = now.Add(time.Minute); !p.reserve(now, cost).Equal(now) {
		t.Error("work is still put off after a rest")
	}
}
