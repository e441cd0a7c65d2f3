// Package chaos runs a stream of pods through built schedulers while it injects
// faults, and checks that no pod, device or quota is lost, and no gang is left
// half started. The seed fixes the pods and the odds and order of the faults,
// but not how they interleave.
package chaos

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

const (
	// Each round ends with a calm in which all must settle. A restart would hide a lost pod.
	minRounds, maxRoundPods = 3, 2000
	// patience is how long the stream may stand still. It outlasts an informer's longest back-off.
	patience = 2 * time.Minute
)

// Options describe one run.
type Options struct {
	Seed uint64
	Pods int
	// Replicas is 1 for a program that elects no leader.
	Replicas int
	// Launch is given to every scheduler that is started.
	Launch []harness.Option
}

// Report is what a run has done.
type Report struct {
	// Pods counts by kind the pods of the jobs, without those made again, and Faults those injected.
	Pods, Faults Tally
	// Gangs counts them by the way in which they were declared.
	Gangs Tally
	// Peaks has the greatest share, in percent, of each kind of limit that was in use.
	Peaks Tally
	// Outcomes counts what the scheduler has done beside binding the jobs' pods.
	Outcomes Tally
	// Backlog is the median number of pods that waited when one was bound.
	Backlog int
}

// The keys of [Report.Outcomes].
const (
	Preempted    = "pods preempted"
	Placeholders = "placeholders bound"
)

// Tally counts by name.
type Tally map[string]int

// Total is the sum of the counts.
func (t Tally) Total() (total int) {
	for _, count := range t {
		total += count
	}
	return total
}

func (t Tally) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(t)) {
		parts = append(parts, fmt.Sprint(name, " ", t[name]))
	}
	return strings.Join(parts, ", ")
}

// run is used by the spec's goroutine alone.
type run struct {
	Options
	cluster  *harness.Cluster
	random   *rand.Rand
	observer *observer
	stream   *stream
	replicas []*replica
	// nodes has the name of the node that now fills each place.
	nodes  []string
	serial int
	faults Tally
}

// Run makes one run in the current spec, which it fails if anything is lost.
func Run(cluster *harness.Cluster, opts Options) Report {
	r := &run{Options: opts, cluster: cluster, random: rand.New(rand.NewPCG(opts.Seed, 0)), faults: Tally{}}
	r.observer = observe(cluster)
	r.stream = newStream(cluster, r.observer, opts.Seed)
	r.furnish()
	r.startReplicas()
	rounds := max(minRounds, (opts.Pods+maxRoundPods-1)/maxRoundPods)
	for round := range rounds {
		ginkgo.By(fmt.Sprintf("round %d of %d", round+1, rounds))
		r.storm(round, opts.Pods*(round+1)/rounds)
		r.calm()
	}
	report := r.observer.report()
	report.Pods, report.Gangs, report.Faults = r.stream.kinds, r.stream.ways, r.faults
	return report
}

func (r *run) furnish() {
	r.cluster.InstallKinds("podgroups.scheduling.volcano.sh", "podgroups.scheduling.x-k8s.io")
	r.cluster.Configure("queues.yaml", queues().String(), "service.nodePenalty", "3s", "service.auditInterval", "3s", "log.core.level", "WARN")
	r.cluster.Create(fixture.GPUClass(), fixture.Claim(claimTemplate).GPUs(1).Template(), fixture.StorageClass(storageClass).Zonal(), fixture.PriorityClass(urgentClass, 1000))
	r.nodes = make([]string, nodeCount)
	for place := range r.nodes {
		r.addNode(place)
	}
}

// addNode keeps a place's zone, so that no volume is left without nodes.
func (r *run) addNode(place int) {
	r.serial++
	name := fmt.Sprint("node-", r.serial)
	r.nodes[place] = name
	r.cluster.Create(fixture.Node(name).CPU(fmt.Sprint(nodeMilliCPU, "m")).Zone(fmt.Sprint("zone-", place%zones)), fixture.GPUs(name, nodeGPUs))
}

// storm injects faults until the stream has made so many pods in all.
func (r *run) storm(round, until int) {
	rules := r.injectRequestFaults()
	from := r.stream.count()
	// Early, so that most of the round runs on state that is not rebuilt afterwards.
	deposeAt := from + (until-from)/4
	r.stream.start(until)
	for next, deposed := from, false; next < until; {
		next = min(until, next+1+r.random.IntN(2*podsPerUpset))
		r.await(func() bool { return r.stream.count() >= next })
		if !deposed && next >= deposeAt {
			deposed = true
			r.depose(round)
		}
		r.upset()
	}
	r.cluster.Heal()
	for _, rule := range rules {
		r.faults[rule.name] += rule.Hits()
	}
}

// calm checks the accounts with the cluster full, and again once it has drained.
func (r *run) calm() {
	r.refuseEvents()
	resume := r.stream.pause()
	func() {
		defer resume()
		r.leader()
		gomega.Eventually(r.observer.halfStartedGangs).Should(gomega.BeEmpty(), "a gang that has begun needs no pod to end")
		r.cluster.ExpectConsistent()
	}()
	r.await(r.stream.idle)
	gomega.Eventually(r.cluster.Pods()).WithTimeout(patience).Should(gomega.BeEmpty(), "no placeholder should outlive its gang")
	leader := r.leader()
	r.cluster.ExpectConsistent()
	gomega.Eventually(leader.Usage("root", "pods")).Should(gomega.BeZero())
	expectNoDrift(leader)
}

// await fails at the first broken invariant, or if the stream stands still.
func (r *run) await(done func() bool) {
	ticker := time.NewTicker(20 * time.Millisecond)
	defer ticker.Stop()
	for ended, since := -1, time.Now(); ; <-ticker.C {
		gomega.Expect(r.observer.violations()).To(gomega.BeEmpty())
		if done() {
			return
		}
		r.replaceEnded()
		if now := r.observer.endedJobs(); now != ended {
			ended, since = now, time.Now()
		}
		if time.Since(since) > patience {
			ginkgo.Fail(fmt.Sprintf("no job has ended for %s, and these pods wait: %v", patience, r.observer.waiting()))
		}
	}
}

// pick returns one of the choices, each as likely as its weight says.
func pick[T any](random *rand.Rand, choices []T, weight func(T) int) T {
	var chosen T
	total := 0
	for _, choice := range choices {
		if total += weight(choice); random.IntN(total) < weight(choice) {
			chosen = choice
		}
	}
	return chosen
}
