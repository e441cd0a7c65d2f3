package cache

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

const schedulerName = "yunikorn"

// reporter is what testing.T and rapid.T have in common.
type reporter interface {
	Helper()
	Fatalf(format string, args ...any)
}

// world is a Cache among models of all that its effects reach. The parts talk
// through queues, and nothing moves until a test lets one of them take a step.
type world struct {
	t     reporter
	clock *clocktesting.FakePassiveClock
	api   apiModel
	process
	serial int

	// entitled are the applications whose real pods have had a right to be asked for.
	entitled sets.Set[string]
	// doomed are the pods that core has preempted or finally rejected.
	doomed sets.Set[types.UID]
	// effects is all that the Cache has emitted.
	effects []Effect
}

// process is what a restart loses.
type process struct {
	cache *Cache
	// inbox is the dispatcher's queue.
	inbox  []Event
	core   coreModel
	parked sets.Set[types.UID]
	// attempts are the pods in the pipeline, with their nodes.
	attempts map[types.UID]string
	writes   []APIEffect
}

func newWorld(t reporter, nodes ...string) *world {
	w := &world{
		t:        t,
		clock:    clocktesting.NewFakePassiveClock(time.Unix(1_000_000, 0)),
		api:      apiModel{pods: map[types.UID]*v1.Pod{}, nodes: sets.New(nodes...), reserved: map[groupKey]int{}},
		entitled: sets.New[string](),
		doomed:   sets.New[types.UID](),
	}
	w.restart()
	return w
}

// restart starts a new scheduler on what the API server holds.
func (w *world) restart() {
	w.process = process{
		cache:    New(Options{Clock: w.clock, SchedulerNames: []string{schedulerName}, NameSuffix: w.nextSerial}),
		core:     newCoreModel(),
		parked:   sets.New[types.UID](),
		attempts: map[types.UID]string{},
	}
	w.cache.opts.Placeholder.SchedulerName = schedulerName
	w.api.podWatch, w.api.nodeWatch = nil, nil
	for _, name := range sets.List(w.api.nodes) {
		w.handle(nodeChanged(name))
	}
	found := Recovered{Ran: sets.New[types.UID]()}
	for _, pod := range w.pods(workload.Finished, isBound) {
		found.Ran.Insert(pod.UID)
	}
	for _, pod := range w.pods(unfinished) {
		found.Pods = append(found.Pods, PodChanged{Pod: pod})
	}
	w.handle(found)
}

func (w *world) nextSerial() string {
	w.serial++
	return strconv.Itoa(w.serial)
}

func (w *world) post(event Event) { w.inbox = append(w.inbox, event) }

func (w *world) handle(event Event) {
	for _, effect := range w.cache.Handle(event) {
		w.effects = append(w.effects, effect)
		w.checkEffect(effect)
		switch e := effect.(type) {
		case Record, SetCondition:
		case CoreEffect:
			w.core.queue = append(w.core.queue, e)
		case APIEffect:
			w.writes = append(w.writes, e)
		case Park:
			w.parked.Insert(e.UID)
		case Unpark:
			w.parked.Delete(e.UID)
		}
	}
	w.checkBooks()
}

// move is one thing that could happen next.
type move struct {
	name string
	do   func()
}

func newMove(do func(), format string, args ...any) move {
	return move{fmt.Sprintf(format, args...), do}
}

// String is the move's line in a script.
func (m move) String() string { return m.name }

// GoString is what rapid prints for a draw.
func (m move) GoString() string { return m.name }

// progress returns the steps that the parts would take if nothing failed.
func (w *world) progress() []move {
	var moves []move
	if len(w.inbox) > 0 {
		moves = append(moves, newMove(func() { w.handle(pop(&w.inbox)) }, "the cache handles %T", w.inbox[0]))
	}
	if next, ok := w.cache.NextTick(); ok && !next.After(w.clock.Now()) {
		moves = append(moves, newMove(func() { w.handle(Tick{}) }, "the cache ticks"))
	}
	for _, uid := range sets.List(w.parked) {
		moves = append(moves, newMove(func() {
			w.parked.Delete(uid)
			w.post(Admitted{uid})
		}, "the lot admits %s", uid))
	}
	return slices.Concat(moves, w.apiProgress(), w.coreProgress())
}

// settle makes progress until there is none to make at this time.
func (w *world) settle() {
	w.t.Helper()
	const maxSteps = 5000
	for range maxSteps {
		moves := w.progress()
		if len(moves) == 0 {
			return
		}
		moves[0].do()
	}
	w.t.Fatalf("still busy after %d steps: %v", maxSteps, w.progress())
}

// wait lets time pass, and settles at each of the Cache's timers.
func (w *world) wait(d time.Duration) {
	w.t.Helper()
	end := w.clock.Now().Add(d)
	for w.settle(); w.clock.Now().Before(end); w.settle() {
		if next, ok := w.cache.NextTick(); ok && next.Before(end) {
			w.clock.SetTime(next)
		} else {
			w.clock.SetTime(end)
		}
	}
}

func pop[T any](queue *[]T) T {
	first := (*queue)[0]
	*queue = (*queue)[1:]
	return first
}

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K {
	return slices.Sorted(maps.Keys(m))
}
