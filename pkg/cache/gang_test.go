package cache

import (
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

func (w *world) expectPods(want int, what string, tests ...func(*v1.Pod) bool) {
	w.t.Helper()
	if got := len(w.pods(tests...)); got != want {
		w.t.Fatalf("%d %s, want %d", got, what, want)
	}
}

func (w *world) expectPlaceholders(want int) {
	w.t.Helper()
	w.expectPods(want, "placeholders", workload.IsPlaceholder, unfinished)
}

func emitted[E Effect](w *world) []E {
	var found []E
	for _, effect := range w.effects {
		if e, ok := effect.(E); ok {
			found = append(found, e)
		}
	}
	return found
}

// runningHead returns a world in which a gang's head runs beside its workers' two placeholders.
func runningHead(t *testing.T) *world {
	w := newWorld(t, "n1")
	w.create(member("head", hardApp, "head").Pod)
	w.settle()
	w.expectPods(1, "running pods", isReal, isBound)
	w.expectPlaceholders(2)
	return w
}

func TestPlaceholdersOutliveTheLastPodOnlyBriefly(t *testing.T) {
	w := runningHead(t)
	w.finish("head", v1.PodSucceeded)
	w.wait(idleTimeout - time.Second)
	w.expectPlaceholders(2)
	w.wait(time.Second)
	w.expectPlaceholders(0)
}

func TestRoomIsHeldForAMemberUntilTheTimeout(t *testing.T) {
	for wait, want := range map[time.Duration]bool{gangTimeout - time.Second: true, gangTimeout: false} {
		w := runningHead(t)
		w.wait(wait)
		w.create(member("worker", hardApp, "workers").Pod)
		for len(w.attempts) == 0 {
			w.progress()[0].do()
		}
		w.endAttempt("worker", false)
		w.settle()
		if got := emitted[Rollback](w); len(got) != 1 || got[0].Hold != want {
			t.Errorf("after %s: %+v, want one with Hold %t", wait, got, want)
		}
	}
}

func TestALostPlaceholderIsMadeAgainAtOnceAfterAnEarlierSetback(t *testing.T) {
	w := runningHead(t)
	w.finish(w.pods(workload.IsPlaceholder)[0].UID, v1.PodFailed)
	w.settle()
	w.expectPlaceholders(1)
	w.wait(time.Second)
	w.expectPlaceholders(2)

	w.evict(w.pods(workload.IsPlaceholder)[0].UID)
	w.settle()
	w.expectPlaceholders(2)
}

func TestAGangThatCannotCreatePlaceholdersSaysSoAndEnds(t *testing.T) {
	for name, test := range map[string]struct {
		refused bool
		lasts   time.Duration
	}{
		"refused": {true, 3 * time.Second},
		"failing": {false, gangTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "n1")
			w.api.createError = &PlaceholderAnswered{Err: errCreate, Refused: test.refused}
			w.create(member("hard", hardApp, "head").Pod)
			w.create(member("soft", softApp, "head").Pod)
			w.wait(time.Second)
			w.clock.SetTime(w.clock.Now().Add(test.lasts - 2*time.Second))
			w.settle()
			w.expectPods(2, "waiting pods", unfinished, isUnbound)

			w.wait(maxRetryDelay)
			w.expectPods(1, "running pods", isBound)
			if got := emitted[FailPod](w); len(got) != 1 || got[0].UID != "hard" || !strings.Contains(got[0].Message, errCreate.Error()) {
				t.Errorf("failed %+v, want the Hard gang's pod, with the cause", got)
			}
		})
	}
}

func TestAPlaceholderThatTheWatchNeverShowsIsAskedForAgain(t *testing.T) {
	w := newWorld(t, "n1")
	w.create(member("head", hardApp, "head").Pod)
	for len(w.writes) == 0 {
		w.progress()[0].do()
	}
	w.answer(w.takeWrite(0).(CreatePlaceholder), nil, false)
	w.settle()
	w.expectPods(0, "running pods", isReal, isBound)
	w.wait(unseenTimeout)
	w.expectPods(1, "running pods", isReal, isBound)
}

func TestASlowWatchRepeatsNoRequestWhileItShowsProgress(t *testing.T) {
	w := newWorld(t, "n1")
	w.create(member("head", hardApp, "head").Pod)
	for len(w.writes) == 0 {
		w.progress()[0].do()
	}
	for len(w.writes) > 0 {
		w.write(w.takeWrite(0))
	}
	late := w.api.podWatch
	w.api.podWatch = nil
	for _, event := range late {
		w.wait(unseenTimeout - time.Second)
		w.handle(event)
	}
	if got := len(emitted[CreatePlaceholder](w)); got != 3 {
		t.Errorf("%d requests for 3 placeholders", got)
	}
}

func TestARequestThatLandsAfterTheSwapLeavesNoPlaceholder(t *testing.T) {
	w := runningHead(t)
	w.write(emitted[CreatePlaceholder](w)[0])
	w.settle()
	w.expectPlaceholders(2)
}

func TestAGangWhosePlaceholdersAreDeletedSaysSoAndTimesOut(t *testing.T) {
	w := newWorld(t)
	w.create(member("head", hardApp, "head").Pod)
	w.wait(2 * gangTimeout)
	w.expectPlaceholders(3)
	for _, pod := range w.pods(workload.IsPlaceholder) {
		w.delete(pod.UID)
	}
	w.settle()
	w.expectPlaceholders(0)
	if cause := w.cache.tasks["head"].cause; !strings.Contains(cause.Message, "was deleted") {
		t.Errorf("the head waits with %q, which does not name the deletion", cause.Message)
	}
	w.wait(gangTimeout)
	w.expectPods(1, "failed pods", isFailed)
}

func TestAGangThatLosesItsOriginatorDuringARestartStillReserves(t *testing.T) {
	w := newWorld(t)
	w.create(member("head", hardApp, "head").Pod)
	w.create(member("worker", hardApp, "workers").Pod)
	w.settle()
	w.delete("head")
	w.restart()
	w.settle()
	w.expectPlaceholders(3)
	w.addNode("n1")
	w.settle()
	w.expectPods(1, "running pods", isReal, isBound)
}

func TestAPodThatNamesItsNodeDoesNotStrandTheNextRun(t *testing.T) {
	w := runningHead(t)
	w.delete("head")
	w.remove(w.api.pods["head"])
	w.create(member("next", hardApp, "head").Pod)
	w.create(member("pinned", hardApp, "workers").On("n1").Pod)
	w.settle()
	w.expectPods(2, "running pods", isReal, isBound)
}
