package kube

import (
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
)

func TestReportsAreBoundedAndWaitBehindBinds(t *testing.T) {
	for name, c := range map[string]struct {
		inFlight, waiting, want int
	}{
		"at rest":           {0, 0, reportBurst + 10*reportsPerSecond},
		"beside a few":      {1, 1, int(10 * time.Second / maxYield)},
		"with no room left": {maxInFlight, 1, int(10 * time.Second / maxReportYield)},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				limiter := NewLimiter(0, 0, nil)
				for range c.inFlight {
					limiter.slots <- struct{}{}
				}
				limiter.waiting.Store(int64(c.waiting))
				reports, got := NewReports(limiter, zap.NewNop()), 0
				for start := time.Now(); time.Since(start) < 10*time.Second; got++ {
					reports.Turn(t.Context())
				}
				if got != c.want {
					t.Errorf("%d requests in 10 s, want %d", got, c.want)
				}
			})
		})
	}
}
