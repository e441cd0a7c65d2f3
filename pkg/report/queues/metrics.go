package queues

import (
	"maps"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// Collector serves the last snapshot, so a scrape never waits for the loop, and a queue's series go with the queue.
type Collector struct {
	resources, jobs, oldest, seconds *prometheus.Desc
	snapshot                         atomic.Pointer[[]Queue]
}

// NewCollector returns a Collector without queues.
func NewCollector() *Collector {
	c := &Collector{
		resources: prometheus.NewDesc("queue_resources", "Amounts of a queue and those below it, in CPUs, bytes or pieces.",
			[]string{"queue", "resource", "state"}, nil),
		jobs: prometheus.NewDesc("queue_jobs", "Jobs in a queue and those below it.", []string{"queue", "state"}, nil),
		oldest: prometheus.NewDesc("queue_oldest_waiting_seconds", "Age of the oldest waiting pod in a leaf queue, or 0.",
			[]string{"queue"}, nil),
		seconds: prometheus.NewDesc("queue_resource_seconds_total", "What a queue's own pods have had, as amounts times seconds.",
			[]string{"queue", "resource"}, nil),
	}
	c.Show(nil)
	return c
}

// Show replaces the snapshot.
func (c *Collector) Show(snapshot []Queue) { c.snapshot.Store(&snapshot) }

// Describe implements prometheus.Collector.
func (c *Collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{c.resources, c.jobs, c.oldest, c.seconds} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	for _, q := range *c.snapshot.Load() {
		for state, amounts := range map[string]workload.Resources{
			"max": q.Max, "guaranteed": q.Guaranteed, "used": withZeros(q.Used, q.Max, q.Guaranteed),
			"borrowed": q.Borrowed, "waiting": q.Waiting, "owed": q.Owed(), "held": q.Held,
		} {
			for name, amount := range amounts {
				name, amount := workload.InKubernetes(name, float64(amount))
				gauge(c.resources, amount, q.Path, name, state)
			}
		}
		gauge(c.jobs, float64(q.RunningJobs), q.Path, "running")
		gauge(c.jobs, float64(q.WaitingJobs), q.Path, "waiting")
		if q.Leaf {
			gauge(c.oldest, age(q.WaitingSince).Seconds(), q.Path)
		}
		for name, seconds := range q.Seconds {
			name, seconds := workload.InKubernetes(name, seconds)
			out <- prometheus.MustNewConstMetric(c.seconds, prometheus.CounterValue, seconds, q.Path, name)
		}
	}
}

// withZeros gives each limit a series of usage to be compared with.
func withZeros(used workload.Resources, limits ...workload.Resources) workload.Resources {
	all := workload.Resources{}
	for _, limit := range limits {
		for name := range limit {
			all[name] = 0
		}
	}
	maps.Copy(all, used)
	return all
}

func age(since time.Time) time.Duration {
	if since.IsZero() {
		return 0
	}
	return max(time.Since(since), 0)
}
