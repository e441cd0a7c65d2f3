package audit

import (
	"context"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// listedPerRound is what a Watch lists on average: a larger list is followed by rounds without.
	listedPerRound = 5000
	// A new leader looks at its informers every pollInterval, and at the API server every listInterval.
	pollInterval, listInterval = 20 * time.Millisecond, 500 * time.Millisecond
	// catchUpPatience is how long it waits for an informer that makes no progress.
	catchUpPatience = 3 * time.Second
)

// Versions holds the resourceVersion of each object.
type Versions map[types.UID]uint64

// Watch compares one informer with the API server. It is not safe for concurrent use.
type Watch struct {
	// Resource is the plural name, such as "pods".
	Resource string
	// List returns what the API server has, and the version of the list.
	List func(context.Context) (Versions, uint64, error)
	// Seen returns what the informer has.
	Seen func() Versions
	// Relist makes the informer list again, and reports whether it was watching.
	Relist func() bool

	lags map[types.UID]lag
	// rest counts the rounds that may yet pass without a list.
	rest int
	// progress changes whenever the informer takes something in, as it last did at movedAt.
	progress progress
	movedAt  time.Time
}

// lag is a change to an object that the informer has yet to show.
type lag struct {
	version uint64
	deleted bool
	since   time.Time
}

type progress struct {
	newest uint64
	count  int
}

// Check is one round. It makes the informer list again if it has missed changes
// or has been stuck, either for patience, and returns the number of those changes.
func (w *Watch) Check(ctx context.Context, now time.Time, patience time.Duration) (int, error) {
	if w.rest > 0 {
		if w.look(now); len(w.lags) == 0 {
			w.rest--
			return 0, nil
		}
	}
	if err := w.compare(ctx, now, true); err != nil {
		// What an outage has delayed gets its time anew.
		w.lags = nil
		return 0, err
	}
	return w.mend(now, patience), nil
}

// CatchUp returns once the informer shows all that had happened before the call, or ctx ends.
func (w *Watch) CatchUp(ctx context.Context) error {
	var listedAt time.Time
	first := true
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		now := time.Now()
		if !first {
			w.look(now)
		}
		// Only another list can tell an object that is yet to show from one that has come and gone.
		if (first || len(w.lags) > 0) && now.Sub(listedAt) >= listInterval {
			if w.compare(ctx, now, first) == nil {
				first = false
				w.mend(now, catchUpPatience)
			}
			listedAt = time.Now()
		}
		return !first && len(w.lags) == 0, nil
	})
}

// look drops the lags that the informer has made up.
func (w *Watch) look(now time.Time) Versions {
	seen := w.Seen()
	current := progress{count: len(seen)}
	for _, version := range seen {
		current.newest = max(current.newest, version)
	}
	if current != w.progress {
		w.progress, w.movedAt = current, now
	}
	maps.DeleteFunc(w.lags, func(uid types.UID, l lag) bool {
		version, present := seen[uid]
		return (l.deleted && !present) || (!l.deleted && version >= l.version)
	})
	return seen
}

// compare keeps the lags that a list bears out, and with adopt adds those that it shows.
func (w *Watch) compare(ctx context.Context, now time.Time, adopt bool) error {
	live, listVersion, err := w.List(ctx)
	if err != nil {
		return err
	}
	seen := w.look(now)
	lags := map[types.UID]lag{}
	note := func(uid types.UID, l lag) {
		if old, known := w.lags[uid]; known {
			lags[uid] = old
		} else if adopt {
			lags[uid] = l
		}
	}
	for uid, version := range live {
		if seen[uid] < version {
			note(uid, lag{version: version, since: now})
		}
	}
	for uid, version := range seen {
		if _, exists := live[uid]; !exists && version <= listVersion {
			note(uid, lag{version: listVersion, deleted: true, since: now})
		}
	}
	w.lags, w.rest = lags, len(live)/listedPerRound
	return nil
}

// mend leaves alone an informer that is on its way to the changes, however slowly.
func (w *Watch) mend(now time.Time, patience time.Duration) int {
	stuck, missed := now.Sub(w.movedAt) >= patience, 0
	for _, l := range w.lags {
		if now.Sub(l.since) >= patience && (stuck || w.progress.newest > l.version) {
			missed++
		}
	}
	if missed == 0 {
		return 0
	}
	for uid, l := range w.lags {
		l.since = now
		w.lags[uid] = l
	}
	// One that is not watching is about to list anyway.
	if !w.Relist() {
		return 0
	}
	return missed
}
