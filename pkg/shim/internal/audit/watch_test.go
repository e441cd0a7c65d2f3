package audit

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const patience = 30 * time.Second

// world is an API server at version 100, and an informer.
type world struct {
	live, seen     Versions
	down, dialling bool
	lists, relists int
}

func (w *world) watch() *Watch {
	return &Watch{
		List: func(context.Context) (Versions, uint64, error) {
			if w.lists++; w.down {
				return nil, 0, errors.New("no route")
			}
			return maps.Clone(w.live), 100, nil
		},
		Seen: func() Versions { return maps.Clone(w.seen) },
		Relist: func() bool {
			w.relists++
			return !w.dialling
		},
	}
}

func TestCheck(t *testing.T) {
	for name, test := range map[string]struct {
		world
		// between runs after each round.
		between func(w *world, round int)
		missed  int
	}{
		"in step":              {world: world{live: Versions{"a": 5}, seen: Versions{"a": 5}}},
		"ahead of the list":    {world: world{live: Versions{"a": 5}, seen: Versions{"a": 101, "b": 102}}},
		"stuck":                {world: world{live: Versions{"a": 6, "new": 7}, seen: Versions{"a": 5, "gone": 4}}, missed: 3},
		"stuck, in an outage":  {world: world{live: Versions{"a": 6}, seen: Versions{"a": 5}, down: true}},
		"stuck, not connected": {world: world{live: Versions{"a": 6}, seen: Versions{"a": 5}, dialling: true}},
		"slow": {
			world:   world{live: Versions{"a": 90, "b": 91}, seen: Versions{"a": 5}},
			between: func(w *world, _ int) { w.seen["a"]++ },
		},
		"always a step behind": {
			world:   world{live: Versions{"a": 6, "b": 50}, seen: Versions{"a": 5, "b": 50}},
			between: func(w *world, _ int) { w.seen["a"]++; w.live["a"]++ },
		},
		"busy, with a deletion lost": {
			world:   world{live: Versions{"a": 100}, seen: Versions{"a": 100, "gone": 4}},
			between: func(w *world, _ int) { w.seen["a"]++ },
			missed:  1,
		},
		"with objects that come and go between rounds": {
			world:   world{live: Versions{"first": 6}, seen: Versions{}},
			between: func(w *world, round int) { w.live = Versions{types.UID(strconv.Itoa(round)): 7} },
		},
	} {
		t.Run(name, func(t *testing.T) {
			watch, now, missed := test.watch(), time.Now(), 0
			for round := range 4 {
				found, _ := watch.Check(t.Context(), now.Add(time.Duration(round)*patience/3), patience)
				if missed += found; test.between != nil {
					test.between(&test.world, round)
				}
			}
			if missed != test.missed || (test.relists > 0) != (missed > 0 || test.dialling) {
				t.Errorf("%d changes missed and %d relists, want %d missed", missed, test.relists, test.missed)
			}
		})
	}
}

func TestALargeClusterIsListedLessOften(t *testing.T) {
	w := &world{live: Versions{}}
	for i := range 50_000 {
		w.live[types.UID(strconv.Itoa(i))] = 1
	}
	w.seen = w.live
	watch := w.watch()
	for range 12 {
		if missed, err := watch.Check(t.Context(), time.Now(), patience); missed > 0 || err != nil {
			t.Fatal(missed, err)
		}
	}
	if w.lists != 2 {
		t.Errorf("%d lists in 12 rounds, want 2", w.lists)
	}
}

func TestCatchUpWaitsOnlyForWhatCameBefore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{live: Versions{"bound": 6, "brief": 7}, seen: Versions{"bound": 5}}
		watch := w.watch()
		watch.Relist = func() bool {
			w.seen, w.live = Versions{"bound": 6}, Versions{"bound": 6, "later": 9}
			return true
		}
		ctx, cancel := context.WithTimeout(t.Context(), 2*catchUpPatience)
		defer cancel()
		if err := watch.CatchUp(ctx); err != nil || w.seen["bound"] != 6 {
			t.Errorf("CatchUp returned %v with the informer at %v", err, w.seen)
		}
	})
}
