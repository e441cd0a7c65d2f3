// Package cache holds Bridle's own view of pods, applications, gangs and nodes,
// as state machines: an [Event] goes in, and the [Effect]s that it calls for
// come out. It does no I/O, starts no goroutine and reads time only from the
// clock that it is given, so any order of events can be replayed in a test.
// One goroutine owns a Cache.
//
// It is not for import from outside Bridle.
package cache

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/bridle-scheduler/bridle/internal/devices"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

// Options are fixed for the life of a Cache.
type Options struct {
	Clock clock.PassiveClock
	// SchedulerNames tells our pods from foreign ones.
	SchedulerNames []string
	Workload       workload.Options
	Placeholder    workload.PlaceholderOptions
	// NameSuffix returns the random end of a placeholder's name.
	NameSuffix func() string
}

// Cache is the state. Its first events must be the devices and the nodes, then [Recovered].
type Cache struct {
	opts    Options
	nodes   map[string]*node
	tasks   map[types.UID]*task
	foreign map[types.UID]*foreignPod
	ledger  *devices.Ledger
	apps    map[string]*application
	// gangs are the applications that may have a timer running.
	gangs map[string]*application
	// nextTick is no later than the earliest timer, and zero if none runs.
	nextTick time.Time

	effects []Effect
}

// New returns an empty Cache.
func New(opts Options) *Cache {
	return &Cache{
		opts:    opts,
		nodes:   map[string]*node{},
		tasks:   map[types.UID]*task{},
		foreign: map[types.UID]*foreignPod{},
		ledger:  devices.NewLedger(),
		apps:    map[string]*application{},
		gangs:   map[string]*application{},
	}
}

// Handle applies an event. The effects must be carried out in order.
func (c *Cache) Handle(event Event) []Effect {
	event.apply(c)
	c.recount()
	effects := c.effects
	c.effects = nil
	return effects
}

// NextTick returns when the Cache next needs a [Tick], if it does.
func (c *Cache) NextTick() (time.Time, bool) {
	return c.nextTick, !c.nextTick.IsZero()
}

func (c *Cache) emit(effect Effect) {
	c.effects = append(c.effects, effect)
}

// after returns the deadline for a timer, and asks for a Tick by then.
func (c *Cache) after(delay time.Duration) time.Time {
	deadline := c.opts.Clock.Now().Add(delay)
	c.tickBy(deadline)
	return deadline
}

func (c *Cache) tickBy(deadline time.Time) {
	if !deadline.IsZero() && (c.nextTick.IsZero() || deadline.Before(c.nextTick)) {
		c.nextTick = deadline
	}
}

// fired reports whether a timer has run out, and stops it if so.
func (c *Cache) fired(timer *time.Time) bool {
	if timer.IsZero() || timer.After(c.opts.Clock.Now()) {
		c.tickBy(*timer)
		return false
	}
	*timer = time.Time{}
	return true
}
