package loadaware

import (
	"maps"
	"math"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/bridle-scheduler/bridle/pkg/plugin/store"
)

const (
	// maxAge is how long a measurement counts.
	maxAge = 3 * time.Minute
	// maxUtilization keeps scores within int64.
	maxUtilization = 1e6
)

// measurement is a node's average use between from and to. A memory of zero
// was not measured.
type measurement struct {
	usage
	from, to time.Time
}

func (m measurement) freshAt(now time.Time) bool {
	return now.Sub(m.to) <= maxAge
}

// measurements are keyed by a node's name or by one of its addresses.
type measurements map[string]measurement

func (ms measurements) of(node *v1.Node) (measurement, bool) {
	m, found := ms[node.Name]
	for i := 0; !found && i < len(node.Status.Addresses); i++ {
		m, found = ms[node.Status.Addresses[i].Address]
	}
	return m, found
}

// loads joins the measurements with the pods that they do not contain yet.
type loads struct {
	measured atomic.Pointer[measurements]
	nodes    *store.Store[nodeLoad]
}

type nodeLoad struct {
	measured  measurement
	predicted usage
}

func newLoads() *loads {
	l := &loads{}
	l.measured.Store(&measurements{})
	l.nodes = store.New(
		func(node *v1.Node) nodeLoad {
			m, _ := l.measured.Load().of(node)
			return nodeLoad{measured: m}
		},
		func(load nodeLoad, pod *v1.Pod) nodeLoad {
			if !load.measured.to.IsZero() && !runningSince(pod, load.measured.from) {
				load.predicted = load.predicted.plus(predict(pod))
			}
			return load
		})
	return l
}

// record takes in a reply. A node that it lacks keeps its last measurement.
// Only one goroutine may call it.
func (l *loads) record(reply measurements, now time.Time) {
	next := maps.Clone(*l.measured.Load())
	for node, m := range reply {
		// A clock that runs ahead must not keep a measurement fresh.
		if m.to.After(now) {
			m.to = now
		}
		if !m.to.Before(next[node].to) {
			next[node] = m
		}
	}
	maps.DeleteFunc(next, func(_ string, m measurement) bool { return !m.freshAt(now) })
	l.measured.Store(&next)
	l.nodes.Invalidate()
}

// utilization is in fractions of what a node has allocatable.
type utilization struct {
	cpu, memory float64
}

// with returns the load that a node would have with one more pod.
func (l *loads) with(pod demand, node fwk.NodeInfo, now time.Time) utilization {
	used := amounts(node.GetNonZeroRequested()).plus(pod.requested)
	if load := l.nodes.Get(node); load.measured.freshAt(now) {
		total := load.measured.plus(load.predicted).plus(pod.predicted)
		used.cpu = total.cpu
		if load.measured.memory > 0 {
			used.memory = total.memory
		}
	}
	size := amounts(node.GetAllocatable())
	return utilization{cpu: min(used.cpu/size.cpu, maxUtilization), memory: min(used.memory/size.memory, maxUtilization)}
}

func amounts(r fwk.Resource) usage {
	return usage{cpu: float64(r.GetMilliCPU()), memory: float64(r.GetMemory())}
}

// milli gives whole millicores, so that sums are exact and a load that just meets the target is within it.
func milli(cores float64) float64 {
	return math.Round(cores * 1000)
}
