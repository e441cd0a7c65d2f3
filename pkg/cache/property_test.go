package cache

import (
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

const (
	hardApp, softApp = "hard", "soft"
	gangTimeout      = 24 * time.Hour
	// recoveryTime covers every back-off, and is far from a gang's timeout.
	recoveryTime = time.Minute
)

// member returns a pod of a gang of one head and two workers, the application's name being its style.
func member(name, app, group string) fixture.PodBuilder {
	style := map[string]string{hardApp: "Hard", softApp: "Soft"}[app]
	return fixture.Pod(name).App(app).CPU("1").
		Gang(fixture.Group("head", 1, "cpu", "1"), fixture.Group("workers", 2, "cpu", "1")).
		Member(group).GangPolicy(style, gangTimeout)
}

// TestAnyOrder plays random scripts. A failure prints the shortest one that rapid finds.
func TestAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &script{world: newWorld(t, "n1"), sabotaged: sets.New[string]()}
		play := func(offer func() []move) func(*rapid.T) {
			return func(t *rapid.T) {
				moves := offer()
				if len(moves) == 0 {
					t.Skip("nothing of the kind can happen")
				}
				rapid.SampledFrom(moves).Draw(t, "move").do()
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"arrival": play(s.arrivals),
			"change":  play(s.changes),
			"cluster": play(s.clusterChanges),
			"fault":   play(func() []move { return slices.Concat(s.apiFaults(), s.coreFaults()) }),
			"step":    play(s.progress),
			"steps":   s.steps,
			"settle":  func(*rapid.T) { s.settle() },
		})
		s.end()
	})
}

// script is a world with users in it.
type script struct {
	*world
	// sabotaged are the applications that a user has taken a placeholder from.
	sabotaged sets.Set[string]
}

// steps makes some progress, and so stops in the middle of things.
func (s *script) steps(t *rapid.T) {
	lastFirst := rapid.Bool().Draw(t, "last first")
	for range rapid.IntRange(1, 60).Draw(t, "count") {
		moves := s.progress()
		if lastFirst {
			slices.Reverse(moves)
		}
		if len(moves) > 0 {
			t.Log(moves[0])
			moves[0].do()
		}
	}
}

func (s *script) arrivals() []move {
	name := "p" + s.nextSerial()
	var moves []move
	offer := func(what string, pod fixture.PodBuilder) {
		moves = append(moves, newMove(func() { s.create(pod.Pod) }, "create %s, %s", name, what))
	}
	for _, app := range []string{hardApp, softApp} {
		offer("the head of "+app, member(name, app, "head"))
		offer("a worker of "+app, member(name, app, "workers"))
		offer("a worker of "+app+" that is too large", member(name, app, "workers").CPU("2"))
		offer("a gated worker of "+app, member(name, app, "workers").Gate("example.com/gate"))
		offer("in no group of "+app, member(name, app, "misspelt"))
		offer("a worker of "+app+" that names its node", member(name, app, "workers").On("n1"))
	}
	offer("a plain pod", fixture.Pod(name).CPU("1"))
	offer("a foreign pod", fixture.Pod(name).CPU("1").Scheduler("other").On("n1"))
	return moves
}

func (s *script) changes() []move {
	var moves []move
	for _, pod := range s.pods(unfinished) {
		offer := func(what string, do func()) { moves = append(moves, newMove(do, "%s %s", pod.Name, what)) }
		offer("is deleted", func() {
			if !isReal(pod) {
				s.sabotaged.Insert(appOf(pod))
			}
			s.delete(pod.UID)
		})
		switch {
		case isGated(pod):
			offer("loses its gate", func() { s.update(pod.UID, ungate) })
		case isUnbound(pod):
			offer("is bound by a late request", func() { s.bind(pod.UID, "n1") })
		case isReal(pod):
			offer("succeeds", func() { s.finish(pod.UID, v1.PodSucceeded) })
			offer("is resized", func() {
				s.update(pod.UID, func(pod *v1.Pod) { pod.Spec.Containers[0].Resources.Requests = fixture.Resources("cpu", "3") })
			})
		default:
			offer("is evicted", func() { s.evict(pod.UID) })
			offer("is failed by its kubelet", func() { s.finish(pod.UID, v1.PodFailed) })
		}
	}
	return moves
}

func ungate(pod *v1.Pod) { pod.Spec.SchedulingGates = nil }

func (s *script) clusterChanges() []move {
	var moves []move
	for _, d := range []time.Duration{time.Second, idleTimeout, gangTimeout + time.Hour} {
		moves = append(moves, newMove(func() { s.clock.SetTime(s.clock.Now().Add(d)) }, "%s pass", d))
	}
	for _, node := range []string{"n1", "n2"} {
		if s.api.nodes.Has(node) {
			moves = append(moves, newMove(func() { s.removeNode(node) }, "remove node %s", node))
		} else {
			moves = append(moves, newMove(func() { s.addNode(node) }, "add node %s", node))
		}
	}
	return append(moves, newMove(s.restart, "restart the scheduler"))
}

// end stops the faults, and expects that nothing was lost.
func (s *script) end() {
	s.addNode("n1")
	for _, pod := range s.pods(isGated) {
		s.update(pod.UID, ungate)
	}
	s.wait(recoveryTime)
	for _, pod := range s.pods(unfinished, isUnbound) {
		if !s.sabotaged.Has(appOf(pod)) {
			s.t.Fatalf("%s still waits, %s after the last fault: %+v", pod.Name, recoveryTime, s.cache.tasks[pod.UID].cause)
		}
	}

	s.wait(2 * gangTimeout)
	for _, pod := range s.pods(unfinished) {
		if isUnbound(pod) || workload.IsPlaceholder(pod) {
			s.t.Fatalf("%s has outlasted its gang's timeout: %+v", pod.Name, s.cache.tasks[pod.UID].cause)
		}
	}
	s.checkAgreement()

	for _, pod := range s.pods() {
		s.delete(pod.UID)
	}
	s.settle()
	s.checkEmpty()
}
