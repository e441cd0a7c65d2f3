package cycle_test

import (
	"cmp"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/bridle-scheduler/bridle/internal/config"
	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/pkg/cycle"
)

const (
	// maxRounds is how often the loop may run at one instant, and maxTurns how many turns a round may have, before it is taken to spin.
	maxRounds, maxTurns = 500, 2000
	// maxSleep lets the oracle look at a cluster in which nothing happens, although something should.
	maxSleep = 2 * time.Second
	// startTime is how long every start takes, however many polls the informers have needed to sync.
	startTime = time.Second
)

// simulation plays one script in virtual time.
type simulation struct {
	*cluster
	api    *api
	oracle *oracle
	// scheduler is nil until a script first needs it, and while it is stopped.
	scheduler *scheduler
	stopped   bool
	without   cycle.ShortCuts
	// unjudged is set for a cluster that is too large for the oracle.
	unjudged bool
	// turns counts those of the present round, and allTurns those of the script.
	turns, allTurns int

	settings  map[string]string
	partition fixture.QueueFile
	// reload is set while the scheduler has an older configuration than the script.
	reload bool
	// gangs has the task groups and the policy of each application.
	gangs map[string]*gangDefinition

	// beforePods, if it is set, hears of the pods of each line before they are created, and returns what to call afterwards.
	beforePods func(template *v1.Pod, count int) func()

	origin time.Time
	// shown is the state that the transcript ends with.
	shown string
}

// outcome is a script with all that it has led to, and the first promise that was broken, if any was.
type outcome struct {
	transcript string
	broken     *violation
	figures    figures
	turns      int
}

func playWithout(t *testing.T, without cycle.ShortCuts, script string) outcome {
	return play(t, script, func(s *simulation) { s.without = without })
}

func play(t *testing.T, script string, setups ...func(*simulation)) (result outcome) {
	synctest.Test(t, func(*testing.T) {
		rand.Seed(1) // The names of placeholders decide the order in which they are created.
		s := newSimulation()
		for _, setup := range setups {
			setup(s)
		}
		var transcript strings.Builder
		defer func() {
			if cause := recover(); cause != nil {
				s.oracle.broken = &violation{"no panic", fmt.Sprintf("%v\n%s", cause, debug.Stack())}
			}
			s.end()
			result = outcome{transcript.String(), s.oracle.broken, s.oracle.figures, s.allTurns}
		}()
		for _, line := range inputOf(script) {
			transcript.WriteString(line + "\n")
			if output := s.execute(line); output != "" {
				transcript.WriteString(outputMarker + "\n" + output + "\n")
			}
			if s.oracle.broken != nil {
				break
			}
		}
	})
	result.transcript = strings.TrimRight(strings.ReplaceAll(result.transcript, "\n\n\n", "\n\n"), "\n") + "\n"
	return result
}

func (s *simulation) end() {
	if s.scheduler != nil {
		s.scheduler.stop()
	}
	time.Sleep(2 * time.Second) // Some of the framework's goroutines notice their end only between two sleeps.
}

func newSimulation() *simulation {
	client := fake.NewSimpleClientset() // NewClientset manages fields, which is slow.
	c := &cluster{tracker: client.Tracker(), queues: map[string]*queue{"root": {path: "root"}}, byName: map[string]*pod{}, finished: map[string]*v1.Pod{}, numbers: map[string]int{}}
	c.declarations, c.jobs = newDeclarations(), map[string]*batchv1.Job{}
	s := &simulation{
		cluster: c, api: &api{Clientset: client, cluster: c, arrived: make(chan struct{}, 1)},
		settings: map[string]string{}, partition: fixture.Queues(), gangs: map[string]*gangDefinition{},
	}
	s.oracle = newOracle(c, s.settings, &s.partition)
	return s
}

func (s *simulation) configuration() *config.Config {
	var tree func(q *queue) fixture.QueueBuilder
	tree = func(q *queue) fixture.QueueBuilder {
		b := q.config
		for _, path := range slices.Sorted(maps.Keys(s.queues)) {
			if child := s.queues[path]; child.parent == q {
				b.Parent, b.Queues = true, append(b.Queues, tree(child).QueueConfig)
			}
		}
		return b
	}
	root := tree(s.queues["root"])
	root.Name, root.SubmitACL = "root", "*"
	s.partition.Queues[0] = root.QueueConfig
	file := fixture.ConfigMap(config.OverridesName, "queues.yaml", s.partition.String())
	maps.Copy(file.Data, s.settings)
	load := config.Load
	if s.scheduler != nil {
		load = s.scheduler.cycle.Config.Reload
	}
	cfg, _, err := load(nil, file)
	must(err)
	return cfg
}

// prepare makes sure that the scheduler runs on the script's configuration, unless the script has stopped it.
func (s *simulation) prepare() {
	switch {
	case s.stopped:
		return
	case s.scheduler == nil:
		ready := time.Now().Add(startTime)
		s.scheduler = startScheduler(s.api, s.configuration(), s.without, s.beforeTurn, s.record)
		time.Sleep(time.Until(ready))
		s.oracle.started()
		s.origin = cmp.Or(s.origin, ready)
	case s.reload:
		must(s.scheduler.cycle.Reconfigure(s.configuration()))
	}
	s.reload = false
}

// record keeps the events that tell of holds, gangs and victims' owners.
func (s *simulation) record(e kube.Event) {
	if e.Reason == "GangScheduling" {
		e.Reason = e.Action
	}
	switch e.Reason {
	case "HoldGaveWay", "GangBelowMinimum", "GangSchedulingFailed", "PreemptionFailed", "PodPreempted":
		name := e.About.Kind + " " + e.About.Name
		if p := s.byName[e.About.Name]; p != nil && !s.unjudged {
			name = p.name
			s.oracle.event(p, e.Reason, e.Message)
		}
		s.log = append(s.log, entry{time.Now(), e.Reason, name, "(" + e.Message + ")"})
	}
}

// beforeTurn reports whether the round must end. It does after a bind or a refused deletion if some
// unit may preempt, since the oracle would judge that by what the scheduler cannot have heard yet.
func (s *simulation) beforeTurn() bool {
	s.allTurns++
	if s.turns++; s.turns > maxTurns {
		s.oracle.fail(noSpinning, "one round of the loop has had %d turns", maxTurns)
		return true
	}
	if s.unjudged {
		return false
	}
	s.api.serve()
	unheard := len(s.decision.bound) > 0 || slices.ContainsFunc(s.decision.evicted, stays)
	s.observe()
	return unheard && s.oracle.mayPreempt()
}

// observe lets the API server catch up, and shows the oracle what the scheduler has decided.
func (s *simulation) observe() {
	if s.api.serve(); !s.unjudged {
		s.oracle.decided(s.decision)
	}
	s.decision = decision{}
}

// settle runs all that takes no time, and returns when more is due.
func (s *simulation) settle() time.Time {
	for range maxRounds {
		next := s.control()
		if s.scheduler == nil {
			return next
		}
		if s.observe(); !s.unjudged {
			s.oracle.stepping()
		}
		version := s.version
		s.turns = 0
		next = earliest(next, s.scheduler.step())
		s.observe()
		if s.oracle.broken != nil {
			return next
		}
		if version == s.version && !s.scheduler.hasWork() && (next.IsZero() || next.After(time.Now())) {
			if !s.unjudged {
				s.oracle.atRest()
			}
			s.scheduler.recount.check(s.oracle)
			return next
		}
	}
	s.oracle.fail(noSpinning, "the loop has run %d times without a pause", maxRounds)
	return time.Time{}
}

func (s *simulation) run(length time.Duration) {
	s.prepare()
	end := time.Now().Add(length)
	for next := s.settle(); time.Now().Before(end) && s.oracle.broken == nil; next = s.settle() {
		select {
		case <-s.api.arrived:
		default:
		}
		if !s.unjudged {
			next = earliest(next, time.Now().Add(maxSleep))
		}
		select {
		case <-s.api.arrived:
		case <-time.After(time.Until(earliest(next, end))):
		}
	}
}
