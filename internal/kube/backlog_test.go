package kube

import (
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestABacklogThatIsRefusedShrinksAndCountsWhatItDrops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const warnings = 3 * maxWhileRefused
		dropped := 0
		b := newBacklog(func() { dropped++ })
		b.add(&event{})
		for range warnings {
			b.add(&event{Event: Event{Type: v1.EventTypeWarning}})
		}
		refuseOne := func() { b.done(b.take(), apierrors.NewTooManyRequests("busy", 1)) }

		if refuseOne(); dropped > 0 || len(b.important) != warnings {
			t.Fatalf("after one refusal %d events are dropped, and %d warnings kept", dropped, len(b.important))
		}
		time.Sleep(refusedAfter + time.Second)
		if refuseOne(); len(b.important) != maxWhileRefused || dropped != warnings-maxWhileRefused {
			t.Errorf("after lasting refusals %d events are dropped, and %d warnings kept", dropped, len(b.important))
		}
		if b.matters() {
			t.Error("a shutdown would wait for events that are refused")
		}
	})
}
