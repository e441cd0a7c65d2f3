package kube

import (
	"context"
	"time"
)

// Sleep pauses between two requests, and returns false if ctx ended first. It is for loops that
// work out each pause from the last answer, which the loops of package wait do not suit.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
