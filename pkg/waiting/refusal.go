package waiting

import "github.com/bridle-scheduler/bridle/pkg/cache"

// Refusal returns what would keep a pod from having a turn. It has no Kind if nothing would.
func (w *UnschedulablePods) Refusal(m *cache.Member) cache.Cause {
	cause, _ := w.refusal(m)
	return cause
}
