package cycle_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

//nolint:gochecknoglobals // Flags must exist before the tests start.
var (
	seeds     = flag.Int("seeds", 60, "how many random clusters to play")
	shrinks   = flag.Bool("shrink", true, "shrink a cluster that breaks a promise")
	firstSeed = flag.Int("first-seed", 1, "the seed of the first of them")
)

// maxReported is how many failures are shrunk before the test gives up.
const maxReported = 4

func TestPromisesHoldInRandomClusters(t *testing.T) {
	var sum figures
	failures := 0
	for seed := *firstSeed; seed < *firstSeed+*seeds && failures < maxReported; seed++ {
		script := randomScript(uint64(seed))
		got := play(t, strings.Join(script, "\n"))
		if sum.add(got.figures); got.broken != nil && !*shrinks {
			t.Errorf("seed %d breaks %s", seed, got.broken)
		} else if got.broken != nil {
			got, failures = shrink(t, script, got), failures+1
			t.Errorf("seed %d breaks %s\n\n%s", seed, got.broken, got.transcript)
		}
	}
	t.Logf("%d starts, %d of them beside a hold; %d holds gave way; %d preemptions", sum.starts, sum.heldBack, sum.gaveWay, sum.preemptions)
	t.Logf("%d starts in PodGroups; %d pods held to a domain, and %d gangs to a preference", sum.quorums, sum.tied, sum.preferred)
	t.Logf("%d starts in held room; %d borrowers evicted", sum.borrowed, sum.reclaimed)
	for kind, name := range []string{"pods", "gangs"} {
		t.Logf("the victims of %s were the least harmful set in %d of %d exhaustive searches", name, sum.leastHarmful[kind], sum.compared[kind])
	}
	if *seeds >= 50 && !t.Failed() && min(sum.quorums, sum.tied, sum.heldBack, sum.gaveWay, sum.borrowed, sum.reclaimed, sum.compared[0], sum.compared[1]) == 0 {
		t.Error("the random clusters have left a part of the oracle without work")
	}
}

func (f *figures) add(o figures) {
	f.starts, f.heldBack, f.gaveWay, f.preemptions = f.starts+o.starts, f.heldBack+o.heldBack, f.gaveWay+o.gaveWay, f.preemptions+o.preemptions
	f.quorums, f.tied, f.preferred = f.quorums+o.quorums, f.tied+o.tied, f.preferred+o.preferred
	f.borrowed, f.reclaimed = f.borrowed+o.borrowed, f.reclaimed+o.reclaimed
	for kind := range f.compared {
		f.compared[kind] += o.compared[kind]
		f.leastHarmful[kind] += o.leastHarmful[kind]
	}
}

// shrink drops lines and options, and lowers counts, for as long as the same promise is broken.
func shrink(t *testing.T, script []string, failure outcome) outcome {
	try := func(smaller []string) bool {
		got := play(t, strings.Join(smaller, "\n"))
		if got.broken == nil || got.broken.rule != failure.broken.rule {
			return false
		}
		script, failure = smaller, got
		return true
	}
	for before := ""; before != failure.transcript; {
		before = failure.transcript
		for i := len(script) - 1; i >= 0; i-- {
			if !try(slices.Delete(slices.Clone(script), i, i+1)) {
				for slices.ContainsFunc(simpler(script[i]), func(line string) bool { return try(slices.Replace(slices.Clone(script), i, i+1, line)) }) {
					continue
				}
			}
		}
	}
	return failure
}

func simpler(line string) (lines []string) {
	words := strings.Fields(line)
	for i := 2; i < len(words); i++ {
		// The pods of an application must agree on these.
		if strings.HasPrefix(words[i], "app=") || slices.ContainsFunc(words, func(w string) bool { return strings.HasPrefix(w, "app=") }) && !strings.HasPrefix(words[i], "count=") {
			continue
		}
		lines = append(lines, strings.Join(slices.Delete(slices.Clone(words), i, i+1), " "))
		if count, err := strconv.Atoi(strings.TrimPrefix(words[i], "count=")); err == nil && count > 2 {
			lines = append(lines, strings.Join(slices.Replace(slices.Clone(words), i, i+1, fmt.Sprint("count=", count-1)), " "))
		}
	}
	return lines
}

// generator writes the script of a small cluster that is soon full.
type generator struct {
	*rand.Rand
	lines  []string
	leaves []string
	// gpus, pools and racks say whether the cluster has any.
	gpus, pools, racks bool
	// reclaims is set if a borrower fills it with small pods, and the others' guarantees are large.
	reclaims bool
	borrower string
	jobs     int
}

func randomScript(seed uint64) []string {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), borrower: "borrower"}
	g.gpus, g.pools, g.reclaims = g.chance(50), g.chance(35), g.chance(60)
	g.write("set service.holdTimeout=" + g.pick("8s", "20s", "10m", "10m"))
	if g.chance(20) {
		g.write("set service.respectDisruptionBudgets=true")
	}
	if g.chance(25) {
		g.write("set quotapreemption=true")
	}
	if g.chance(25) {
		g.write("set nodesortpolicy=binpacking")
	}
	if g.racks = g.chance(55); g.racks && g.chance(50) {
		g.write("set service.topologyLevels=block,rack")
	}
	for range 2 + g.IntN(3) + percentIf(g.racks, 1) {
		g.node()
	}
	g.queues()
	for round := range 3 + g.IntN(2) {
		for range 1 + g.IntN(3) + 2*max(0, 1-round) {
			g.job(round == 0)
		}
		g.write("run " + g.pick("1s", "3s", "4s", "7s", "12s"))
		g.incident()
	}
	g.write("run 45s")
	if seed%3 == 0 {
		g.limitTimes()
	}
	return g.lines
}

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

// maybe returns one of the choices, or nothing.
func (g *generator) maybe(percent int, choices ...string) string {
	if !g.chance(percent) {
		return ""
	}
	return g.pick(choices...)
}

func (g *generator) write(words ...string) {
	g.lines = append(g.lines, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
}

func percentIf(condition bool, percent int) int {
	if condition {
		return percent
	}
	return 0
}

func (g *generator) node() {
	g.write("node n", g.place(), g.pick("cpu=3", "cpu=4", "cpu=4500m", "cpu=4900m", "cpu=6"), g.maybe(30, "memory=8Gi"),
		g.maybe(percentIf(g.gpus, 75), "gpu=2", "gpu=4"), g.maybe(percentIf(g.pools, 100), "pool=x", "pool=y"))
}

func (g *generator) queues() {
	g.write("queue root preemption.delay=5s")
	guarantees := []string{"cpu:2", "cpu:4", "cpu:6", "cpu:4,memory:8Gi", "memory:8Gi"}
	if g.gpus {
		guarantees = append(guarantees, "gpu:2", "gpu:4", "cpu:4,gpu:2", "cpu:2,gpu:2")
	}
	if g.reclaims {
		guarantees = append(guarantees, "cpu:6", "cpu:6", "cpu:6,gpu:4", "cpu:6,memory:16Gi")
		g.write("queue borrower", g.maybe(40, "guaranteed=cpu:2", "guaranteed=cpu:3,gpu:1", "guaranteed=gpu:2", "guaranteed=memory:4Gi"))
	}
	leaf := func(path, maximum string) {
		g.leaves = append(g.leaves, path)
		guarantee := ""
		if g.chance(60 + percentIf(g.reclaims, 30)) {
			guarantee = "guaranteed=" + g.pick(guarantees...)
		}
		g.write("queue", path, guarantee, maximum, g.maybe(20, "user=ann:cpu:2", "user=ann:cpu:4", "group=lab:cpu:3"), "preemption.delay=5s",
			g.maybe(20, "preemption.withinqueue=lowerpriority"), g.maybe(6, "preemption.policy=fence", "preemption.policy=disabled"))
	}
	// A parent's guarantee and its maximum must cover its children's guarantees.
	switch kind := g.IntN(100); {
	case kind < 25:
		all := guarantees
		g.write("queue p", g.pick("max=cpu:6", "max=cpu:7", "max=cpu:6 guaranteed=cpu:6", "max=cpu:8,gpu:2"), g.maybe(15, "user=ann:cpu:4"))
		guarantees = []string{"cpu:4", "cpu:4,gpu:2"}
		leaf("p.a", "")
		guarantees = []string{"cpu:2", "memory:8Gi"}
		leaf("p.b", "")
		guarantees, g.leaves, g.borrower = all, append(g.leaves, "p.a"), "p.b"
	case kind < 55:
		g.write("queue p", g.pick("", "max=cpu:12", "guaranteed=cpu:12", "max=cpu:12 guaranteed=cpu:12,gpu:8", "max=gpu:8"), g.maybe(10, "preemption.policy=fence"))
		leaf("p.a", g.maybe(20, "max=cpu:6"))
		leaf("p.b", "")
	default:
		leaf("a", g.maybe(40, "max=cpu:6", "max=cpu:7,gpu:4"))
	}
	leaf("c", g.maybe(20, "max=cpu:6"))
	if g.chance(40) {
		leaf("d", "")
	}
}

func (g *generator) size(small bool) string {
	cpus := []string{"cpu=1", "cpu=1", "cpu=1500m", "cpu=2", "cpu=2", "cpu=3", "cpu=4"}
	if small {
		cpus = cpus[:5]
	}
	return strings.Join([]string{
		g.pick(cpus...), g.maybe(25, "memory=2Gi", "memory=6Gi"),
		g.maybe(percentIf(g.gpus, 45), "gpu=1", "gpu=1", "gpu=2"), g.maybe(percentIf(g.pools, 40), "pool=x", "pool=y"),
	}, " ")
}

// job adds an application. Those that come first tend to fill the cluster, and to stay.
func (g *generator) job(first bool) {
	g.jobs++
	name, queue, borrows := fmt.Sprint("j", g.jobs), g.pick(g.leaves...), first && g.reclaims
	if borrows && g.chance(70) {
		queue = g.borrower
	}
	common := strings.Join([]string{
		"queue=" + queue, g.maybe(40-percentIf(first, 20), "priority=1", "priority=2"), g.maybe(40, "user=ann", "user=bob group=lab"),
		g.maybe(55-percentIf(borrows, 40), "runs=3s", "runs=6s", "runs=11s", "runs=25s"), g.maybe(50, "grace=1s", "grace=4s", "grace=10s"),
		g.maybe(50, "remade"), g.maybe(12, "protected"), g.maybe(3, "never"),
	}, " ")
	count, app := "count="+strconv.Itoa(2+g.IntN(2)), "app="+name
	switch kind := g.IntN(100); {
	case kind < 5:
		g.driver(name, common)
	case kind < 11 && g.racks:
		g.slicedGang(name, common)
	case kind < 55:
		g.write("pod", name, "count="+strconv.Itoa(1+g.IntN(4)+percentIf(first, 1)), g.size(borrows), common, g.maybe(6, "apart", "port"), g.maybe(4, "finalizer", "undeletable"))
	case kind < 82:
		g.write("gang", name, count, g.maybe(8, "failbind=1", "failbind=2", "failprebind=1"), g.maybe(20, "min=2"), g.size(g.reclaims), common, g.maybe(10, "apart"),
			g.declaration(g.maybe(10, "timeout=15s", "hard timeout=15s")))
	default:
		head, worker, members := g.size(false), g.size(g.reclaims), strings.Replace(count, "count", "min", 1)
		g.write("group", name+"h", app, head, g.declaration(""))
		g.write("group", name, app, members, worker)
		g.write("pod", name+"h", app, head, common)
		if kind >= 92 {
			g.write("run " + g.pick("2s", "6s"))
		}
		g.write("pod", name, app, count, worker, common)
	}
	if g.chance(15) {
		g.write("budget", name, g.pick("min=1", "min=2"))
	}
}

// incident is something other than new work.
func (g *generator) incident() {
	job := fmt.Sprint("j", 1+g.IntN(g.jobs))
	switch kind := g.IntN(100); {
	case kind < 15:
		g.write("end", job, "count=1")
	case kind < 27:
		g.write("delete", job, "count=1")
	case kind < 33:
		g.write("restart")
	case kind < 37:
		g.node()
	case kind < 41:
		g.write("pod agent cpu=1 priority=2 queue=system daemon=n-1")
	case kind < 45:
		g.write("pod critical cpu=2 priority=1 foreign nominated=n-2")
	case kind < 49:
		g.write("queue c max=cpu:2 preemption.delay=5s quota.preemption.delay=3s")
	case kind >= 70:
		g.groupIncident(job)
	}
}
