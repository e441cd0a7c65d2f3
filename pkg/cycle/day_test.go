package cycle_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

//nolint:gochecknoglobals // Flags must exist before the tests start.
var (
	wholeDay = flag.Bool("day", false, "play a whole day with and without holds and backfill, and print the table")
	daySeed  = flag.Uint64("day-seed", 1, "the seed of that day's jobs")
)

const (
	gpusPerNode = 8
	// leastInUse is the part of the GPUs that must be in use.
	leastInUse = 0.9
)

// day is a stream of GPU jobs that is the same under every policy. It begins with a backlog, and then brings work as fast as the cluster could do it.
type day struct {
	seed          uint64
	nodes, queues int
	// backlog is how long the jobs that wait at the start would keep all GPUs busy.
	length, backlog   time.Duration
	shortest, longest time.Duration
}

type dayJob struct {
	name                 string
	gpus, queue          int
	arrives, runs, limit time.Duration
	// starts is the end of the day for a job that has not started.
	starts time.Duration
}

func jobSizes() (gpus, percent []int) {
	return []int{1, 2, 4, 8, 16, 32, 64}, []int{40, 20, 15, 12, 7, 4, 2}
}

func (d day) jobs() (jobs []*dayJob) {
	var sizes []int
	gpus, percent := jobSizes()
	for i := range gpus {
		sizes = append(sizes, slices.Repeat(gpus[i:i+1], percent[i])...)
	}
	random := rand.New(rand.NewPCG(d.seed, 0))
	for at := -d.backlog; at < d.length; {
		j := &dayJob{name: fmt.Sprint("j", len(jobs)), gpus: sizes[random.IntN(len(sizes))], queue: random.IntN(d.queues), starts: d.length}
		j.runs = time.Duration(float64(d.shortest) * math.Pow(float64(d.longest)/float64(d.shortest), random.Float64())).Round(time.Second)
		j.limit = time.Duration(float64(j.runs) * (1 + random.Float64())).Round(time.Second)
		j.arrives = max(at, 0).Round(time.Second)
		jobs, at = append(jobs, j), at+j.runs*time.Duration(j.gpus)/time.Duration(d.nodes*gpusPerNode)
	}
	return jobs
}

// command makes a job of more than one node a gang of whole nodes.
func (j *dayJob) command() string {
	common := fmt.Sprintf("queue=team%d runs=%s limit=%s grace=30s", j.queue, j.runs, j.limit)
	if j.gpus <= gpusPerNode {
		return fmt.Sprintf("pod %s gpu=%d cpu=%d %s", j.name, j.gpus, 8*j.gpus, common)
	}
	return fmt.Sprintf("gang %s count=%d gpu=%d cpu=64 by=native %s", j.name, j.gpus/gpusPerNode, gpusPerNode, common)
}

type policy struct {
	name            string
	holds, backfill bool
}

// play returns the jobs with the times at which they have started.
func (d day) play(t *testing.T, p policy) []*dayJob {
	jobs := d.jobs()
	synctest.Test(t, func(t *testing.T) {
		s := newSimulation()
		s.unjudged = true
		s.execute(fmt.Sprintf("node n count=%d cpu=96 gpu=%d", d.nodes, gpusPerNode))
		s.execute(fmt.Sprint("set service.backfill=", p.backfill))
		for queue := range d.queues {
			s.execute(fmt.Sprint("queue team", queue))
		}
		if s.prepare(); !p.holds {
			s.scheduler.cycle.HoldNothing()
		}
		defer s.end()
		byStem := map[string]*dayJob{}
		for _, j := range jobs {
			if rest := time.Until(s.origin.Add(j.arrives)); rest > 0 {
				s.run(rest)
			}
			byStem[j.name] = j
			s.execute(j.command())
		}
		s.run(time.Until(s.origin.Add(d.length)))
		if s.oracle.broken != nil {
			t.Error(s.oracle.broken)
		}
		for _, e := range s.log {
			switch stem, _ := splitName(e.name); e.what {
			case "bound":
				byStem[stem].starts = e.at.Sub(s.origin)
			case "evicted":
				t.Errorf("%s keeps to its limit, and was evicted %s", e.name, e.detail)
			}
		}
	})
	return jobs
}

func (d day) inUse(jobs []*dayJob) (part float64) {
	for _, j := range jobs {
		part += float64(j.gpus) * float64(min(j.runs, d.length-j.starts)) / float64(d.length)
	}
	return part / float64(d.nodes*gpusPerNode)
}

// waits returns those of the jobs of one size, the shortest first. A job that has not started has waited until the end of the day.
func waits(jobs []*dayJob, gpus int) (all []time.Duration) {
	for _, j := range jobs {
		if j.gpus == gpus {
			all = append(all, j.starts-j.arrives)
		}
	}
	slices.Sort(all)
	return all
}

// ideal returns the jobs as they would start if work could be poured into the GPUs: none is idle,
// the queues that have work get equal parts, and each does one job after the other.
func (d day) ideal() []*dayJob {
	jobs := d.jobs()
	lines, left := make([][]*dayJob, d.queues), make([]float64, d.queues)
	for _, j := range jobs {
		lines[j.queue] = append(lines[j.queue], j)
	}
	for at := time.Duration(0); at < d.length; at += time.Second {
		var busy []int
		for q := range lines {
			for ; left[q] <= 0 && len(lines[q]) > 0 && lines[q][0].arrives <= at; lines[q] = lines[q][1:] {
				j := lines[q][0]
				j.starts, left[q] = at, left[q]+float64(j.gpus)*j.runs.Seconds()
			}
			if left[q] > 0 {
				busy = append(busy, q)
			}
		}
		for _, q := range busy {
			left[q] -= float64(d.nodes*gpusPerNode) / float64(len(busy))
		}
	}
	return jobs
}

// check holds a day to the target. A size starves if its longest wait passes the ideal one by more than the longest job runs.
func (d day) check(t *testing.T, jobs []*dayJob) {
	if part := d.inUse(jobs); part < leastInUse {
		t.Errorf("%.1f%% of the GPUs were in use, want %.0f%%", 100*part, 100*leastInUse)
	}
	sizes, _ := jobSizes()
	ideal := d.ideal()
	for _, gpus := range sizes {
		if all := waits(jobs, gpus); len(all) == 0 {
			t.Errorf("the day has no job of %d GPUs", gpus)
		} else if got, best := slices.Max(all), slices.Max(waits(ideal, gpus)); got > best+d.longest {
			t.Errorf("a job of %d GPUs has waited %s, where none ideally waits more than %s", gpus, got, best)
		}
	}
}

func (d day) row(name string, inUse float64, jobs []*dayJob) string {
	cells := []string{fmt.Sprint(d.queues), name, fmt.Sprintf("%.1f%%", 100*inUse)}
	sizes, _ := jobSizes()
	for _, gpus := range sizes {
		all := waits(jobs, gpus)
		if len(all) == 0 {
			all = []time.Duration{0}
		}
		cells = append(cells, fmt.Sprintf("%.1f / %.1f", all[len(all)/2].Hours(), all[len(all)-1].Hours()))
	}
	return "| " + strings.Join(cells, " | ") + " |"
}

// This is half of the day below at ten times its speed, since virtual time has a cost too.
func TestBackfillKeepsGPUsInUseAndStarvesNoSize(t *testing.T) {
	d := day{seed: *daySeed, nodes: 32, queues: 4, length: 72 * time.Minute, backlog: 18 * time.Minute, shortest: time.Minute, longest: 24 * time.Minute}
	jobs := d.play(t, policy{holds: true, backfill: true})
	t.Log(d.row("Holds and backfill", d.inUse(jobs), jobs))
	d.check(t, jobs)
}

func TestDay(t *testing.T) {
	if !*wholeDay {
		t.Skip("make day runs it")
	}
	fmt.Println("| Queues | Policy | GPUs in use | 1 GPU | 2 | 4 | 8 | 16 | 32 | 64 |\n|---|---|---|---|---|---|---|---|---|---|")
	for _, queues := range []int{1, 4} {
		d := day{seed: *daySeed, nodes: 32, queues: queues, length: 24 * time.Hour, backlog: 3 * time.Hour, shortest: 10 * time.Minute, longest: 4 * time.Hour}
		fmt.Println(d.row("Ideal", 1, d.ideal()))
		for _, p := range []policy{{"No holds", false, false}, {"Holds", true, false}, {"Holds and backfill", true, true}} {
			t.Run(fmt.Sprint(queues, " ", p.name), func(t *testing.T) {
				jobs := d.play(t, p)
				if fmt.Println(d.row(p.name, d.inUse(jobs), jobs)); p.backfill {
					d.check(t, jobs)
				}
			})
		}
	}
}
