package cycle_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/cycle"
	"github.com/bridle-scheduler/bridle/pkg/report"
	"github.com/bridle-scheduler/bridle/pkg/report/queues"
)

const exactTotals = "A queue's totals are those of its pods"

// recount holds the running totals of the queues to a walk over all pods.
type recount struct {
	cycle *cycle.Cycle
	tally *queues.Tally
	// seconds is the CPU time that bound pods have had until at, and rate the CPU that they had then.
	seconds, rate float64
	at            time.Time
	// counted is the same time as the queues tell it, of which shown has the part of each that still exists.
	counted float64
	shown   map[string]float64
}

func (r *recount) start(c *cycle.Cycle) {
	r.cycle = c
	r.tally, _ = queues.Start(c)
}

// check comes whenever the loop has come to rest.
func (r *recount) check(o *oracle) {
	if r.tally == nil {
		return
	}
	pods := slices.Collect(r.cycle.Cache().Unbound())
	pods = slices.DeleteFunc(pods, func(p *cache.Pod) bool { return p.State != cache.Pending || p.Cause.Kind == cache.CauseGate })
	r.seconds, r.rate, r.at = r.seconds+r.rate*time.Since(r.at).Seconds(), 0, time.Now()
	var idle int64
	for n := range r.cycle.Cache().Nodes() {
		var held int64
		for _, room := range n.Held {
			held += room.Size[workload.ResourceCPU]
		}
		idle += min(held, max(n.Free[workload.ResourceCPU], 0))
		for _, p := range n.Pods {
			if pods = append(pods, p); p.App != nil && p.State == cache.Running {
				r.rate += float64(p.Size[workload.ResourceCPU])
			}
		}
	}
	before := r.shown
	r.shown = map[string]float64{}
	snapshot := r.tally.Snapshot()
	if got := snapshot[0].Held[workload.ResourceCPU]; got != idle {
		o.fail(exactTotals, "%d millicores show as held and idle, want %d", got, idle)
	}
	for _, q := range snapshot {
		var asked workload.Resources
		running, waiting := sets.New[string](), sets.New[string]()
		for _, p := range pods {
			if queue := r.cycle.Core().QueueOf(p.App); queue == nil || !strings.HasPrefix(queue.Name+".", q.Path+".") {
				continue
			} else if job := fmt.Sprint(queue.Name, report.JobOf(p)); p.Node != nil {
				running.Insert(job)
			} else {
				waiting.Insert(job)
				asked = asked.Add(p.Size)
			}
		}
		if cpu := workload.ResourceCPU; q.RunningJobs != len(running) || q.WaitingJobs != len(waiting) || (q.Waiting[cpu] != asked[cpu] && len(r.cycle.Core().Capacity()) > 0) {
			o.fail(exactTotals, "%s shows %d running jobs, and %d that wait for %s; want %d, %d and %s", q.Path, q.RunningJobs, q.WaitingJobs, q.Waiting, len(running), len(waiting), asked)
		}
		r.shown[q.Path] = q.Seconds[workload.ResourceCPU]
		r.counted += r.shown[q.Path] - before[q.Path]
	}
	if math.Abs(r.counted-r.seconds) > 1e-6*r.seconds {
		o.fail(exactTotals, "the queues have had %g millicore seconds, want %g", r.counted, r.seconds)
	}
}

func TestTheSeriesOfARemovedQueueGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSimulation()
		defer time.Sleep(2 * time.Second) // As in play.
		s.execute("node n cpu=1")
		s.execute("pod p cpu=1 queue=old")
		s.execute("run 1s")
		defer s.scheduler.stop()
		m, path := s.scheduler.cycle.Metrics, "root.old"
		m.Victims.WithLabelValues("guarantee", path, "root.other").Inc()
		m.Victims.WithLabelValues("guarantee", "root.other", path).Inc()
		series := func() int { return testutil.CollectAndCount(m.QueueWait) + testutil.CollectAndCount(m.Victims) }
		before := series()
		s.execute("delete p")
		s.execute("run 1s")
		delete(s.queues, path)
		s.reload = true
		s.execute("run 1m")
		if gone := before - series(); gone != 3 || s.oracle.broken != nil {
			t.Errorf("%d series have gone with %s, want 3; broken: %v", gone, path, s.oracle.broken)
		}
	})
}
