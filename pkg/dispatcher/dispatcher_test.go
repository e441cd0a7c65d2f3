package dispatcher

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func rest() time.Time { return time.Time{} }

func TestWorkRunsInOrderWithAStepAfterEachBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []string
		note := func(name string) func() { return func() { got = append(got, name) } }
		loop := New()
		loop.Post(func() { loop.Post(note("from the loop")) })
		loop.Post(note("first"))
		loop.Post(note("second"))
		go loop.Run(t.Context(), func() time.Time { note("step")(); return rest() })
		synctest.Wait()
		if want := []string{"first", "second", "step", "from the loop", "step"}; !slices.Equal(got, want) {
			t.Errorf("ran %q, want %q", got, want)
		}
	})
}

func TestABusyLoopBlocksNoProducerAndDropsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const producers, each = 4, 5000
		loop, busy := New(), make(chan struct{})
		loop.Post(func() { <-busy })
		go loop.Run(t.Context(), rest)
		synctest.Wait()

		var got [producers][]int
		var posting sync.WaitGroup
		for p := range producers {
			posting.Go(func() {
				for i := range each {
					loop.Post(func() { got[p] = append(got[p], i) })
				}
			})
		}
		posting.Wait()
		close(busy)
		synctest.Wait()
		for p, ran := range got {
			if len(ran) != each || !slices.IsSorted(ran) {
				t.Errorf("producer %d: %d of %d ran, in order: %t", p, len(ran), each, slices.IsSorted(ran))
			}
		}
	})
}

func TestAStepRunsWhenItAsksToAndWhenWoken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loop, start := New(), time.Now()
		next := []time.Time{start, start.Add(time.Second), rest(), rest()}
		var got []time.Duration
		go loop.Run(t.Context(), func() time.Time {
			got = append(got, time.Since(start))
			return next[len(got)-1]
		})
		time.Sleep(time.Hour)
		loop.Post(func() {})
		synctest.Wait()
		if want := []time.Duration{0, 0, time.Second, time.Hour}; !slices.Equal(got, want) {
			t.Errorf("stepped at %v, want %v", got, want)
		}
	})
}

func TestAQuerySeesEarlierWorkOrGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loop, state := New(), 0
		read := func() int { return state }
		ended, cancel := context.WithCancelCause(t.Context())
		cause := errors.New("stopping")
		cancel(cause)
		if _, err := Query(ended, loop, read); !errors.Is(err, cause) {
			t.Errorf("an abandoned query gave %v, want %v", err, cause)
		}

		go loop.Run(t.Context(), rest)
		loop.Post(func() { state = 7 })
		if got, err := Query(t.Context(), loop, read); got != 7 || err != nil {
			t.Errorf("got %d, %v, want 7", got, err)
		}
	})
}

func TestOnlyWorkWithoutProgressIsAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loop, busy := New(), make(chan struct{})
		var got []time.Duration
		lookAfter := func(d time.Duration) {
			time.Sleep(d)
			got = append(got, loop.Stalled())
		}
		go loop.Run(t.Context(), rest)
		lookAfter(time.Hour)
		loop.Post(func() { <-busy })
		lookAfter(time.Minute)
		loop.progress()
		lookAfter(time.Second)
		close(busy)
		lookAfter(time.Hour)
		if want := []time.Duration{0, time.Minute, time.Second, 0}; !slices.Equal(got, want) {
			t.Errorf("stalled for %v, want %v", got, want)
		}
	})
}
