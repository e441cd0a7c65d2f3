// Package audit finds what has drifted apart along the way from the API server
// through the informers and the caches to core. It must take nothing for drift
// that is only in flight or slow, and it changes no state itself: it names what
// is to be mended.
//
// It is not for import from outside Bridle.
package audit

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Kind says which account was wrong. It is the label of the metric.
type Kind string

// The kinds.
const (
	// Informer differs from the API server.
	Informer Kind = "informer"
	// Framework is kube-scheduler's cache, which differs from the informers.
	Framework Kind = "framework"
	// Cache differs from the informers.
	Cache Kind = "cache"
	// Core differs from the cache.
	Core Kind = "core"
)

// Kinds returns all kinds.
func Kinds() []Kind { return []Kind{Informer, Framework, Cache, Core} }

// minAge outlasts the one event that an informer's handler may be holding back.
const minAge = 5 * time.Second

// Difference is one pod or node about which two accounts disagree.
type Difference struct {
	Kind Kind
	// One of Pod and Node is set.
	Pod  types.UID
	Node string
	// Detail gives both accounts. It changes whenever the object moves on, so one
	// that is caught in flight twice makes two Differences.
	Detail string
}

// Suspects remembers since when each Difference has lasted. The zero value is ready.
type Suspects struct{ since map[Difference]time.Time }

// Confirm takes all Differences of a round, and returns those that have lasted
// through two rounds or more. It forgets these, since they are to be mended.
func (s *Suspects) Confirm(found []Difference, now time.Time) []Difference {
	next, confirmed := map[Difference]time.Time{}, map[Difference]struct{}{}
	for _, d := range found {
		switch since, known := s.since[d]; {
		case !known:
			next[d] = now
		case now.Sub(since) < minAge:
			next[d] = since
		default:
			confirmed[d] = struct{}{}
		}
	}
	s.since = next
	return slices.Collect(maps.Keys(confirmed))
}
