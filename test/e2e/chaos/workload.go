package chaos

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
)

// The cluster is much smaller than the pods that exist at a time, so a backlog stands and every limit is reached.
const (
	nodeCount, zones       = 8, 2
	nodeMilliCPU, nodeGPUs = 4000, 2
	window                 = 120
	gangSize               = 3

	gpuResource   = "deviceclass.resource.kubernetes.io/gpu.example.com"
	claimTemplate = "gpu"
	storageClass  = "disks"
	urgentClass   = "urgent"
	// preemptionDelay is shorter than the wait for a pod to end by itself.
	preemptionDelay = "50ms"
)

// share is what a queue is promised and allowed. Zero is none.
type share struct{ guaranteed, max load }

// borrows reports whether the queue can go beyond its guarantee. If not, none of its pods may be preempted.
func (s share) borrows() bool { return s.guaranteed != s.max || s.max == load{} }

func shares() map[string]share {
	return map[string]share{
		"open":    {guaranteed: load{milliCPU: 4000}},
		"capped":  {guaranteed: load{milliCPU: 6000}, max: load{milliCPU: 6000}},
		"devices": {guaranteed: load{milliCPU: 1000, gpus: 2}, max: load{gpus: 6}},
		"gangs":   {guaranteed: load{milliCPU: 9000, gpus: 6}, max: load{milliCPU: 9000, gpus: 6}},
	}
}

func (l load) quantities() (pairs []string) {
	if l.milliCPU > 0 {
		pairs = append(pairs, "vcore", fmt.Sprint(l.milliCPU, "m"))
	}
	if l.gpus > 0 {
		pairs = append(pairs, gpuResource, fmt.Sprint(l.gpus))
	}
	return pairs
}

func queues() fixture.QueueFile {
	var all []fixture.QueueBuilder
	for _, name := range slices.Sorted(maps.Keys(shares())) {
		share, properties := shares()[name], []string{"preemption.delay", preemptionDelay}
		if share.borrows() {
			properties = append(properties, "preemption.withinqueue", "lowerpriority")
		}
		all = append(all, fixture.Queue(name).Guaranteed(share.guaranteed.quantities()...).Max(share.max.quantities()...).Properties(properties...))
	}
	return fixture.Queues(all...)
}

// kind is a sort of job.
type kind struct {
	name     string
	weight   int
	queue    string
	milliCPU int
	// maxRunTime bounds how long the job runs once all its pods are bound.
	maxRunTime             time.Duration
	urgent, device, volume bool
	// graceful pods keep their room for a second after they have been evicted.
	graceful bool
	// In a late gang, the first member comes alone.
	gang, late bool
	// A driver is a gang of one, whose PodGroup has the job's size in minResources.
	driver bool
}

func kinds() []kind {
	const short, long = 400 * time.Millisecond, 3 * time.Second
	return []kind{
		{name: "small", weight: 60, queue: "open", milliCPU: 250, maxRunTime: short},
		{name: "plain", weight: 50, queue: "open", milliCPU: 1000, maxRunTime: long},
		{name: "large", weight: 12, queue: "open", milliCPU: 3000, maxRunTime: long, graceful: true},
		{name: "urgent", weight: 10, queue: "open", milliCPU: 2000, maxRunTime: short, urgent: true},
		{name: "capped", weight: 50, queue: "capped", milliCPU: 1000, maxRunTime: short},
		{name: "device", weight: 12, queue: "devices", milliCPU: 250, maxRunTime: long, device: true},
		{name: "volume", weight: 5, queue: "open", milliCPU: 250, maxRunTime: short, volume: true},
		{name: "gang", weight: 4, queue: "gangs", milliCPU: 1000, maxRunTime: short, gang: true},
		{name: "late-gang", weight: 3, queue: "gangs", milliCPU: 1000, maxRunTime: short, gang: true, late: true},
		{name: "driver", weight: 2, queue: "gangs", milliCPU: 1000, maxRunTime: short, gang: true, late: true, driver: true},
		{name: "device-gang", weight: 2, queue: "gangs", milliCPU: 1000, maxRunTime: short, gang: true, device: true, urgent: true},
		{name: "borrowing-gang", weight: 2, queue: "open", milliCPU: 1000, maxRunTime: long, gang: true},
	}
}

func (k kind) size() int {
	if k.gang {
		return gangSize
	}
	return 1
}

// pod returns the template for the pods of a job.
func (j *job) pod(serial int) fixture.PodBuilder {
	k := j.kind
	cpu := fmt.Sprint(k.milliCPU, "m")
	pod, needs := fixture.Pod(j.name).App(fmt.Sprint(k.name, "-", serial/10)).Queue("root."+k.queue).CPU(cpu), []string{"cpu", cpu}
	if k.urgent {
		pod = pod.Priority(urgentClass)
	}
	if k.graceful {
		pod = pod.Grace(1)
	}
	if k.device {
		pod, needs = pod.ClaimTemplate(claimTemplate), append(needs, gpuResource, "1")
	}
	if k.volume {
		pod = pod.Volume(j.name)
	}
	if k.gang {
		pod = j.declare(pod, needs)
	}
	return pod
}
