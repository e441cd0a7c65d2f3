package chaos

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

// The cluster is smaller than the pods that exist at a time, so every limit is reached.
const (
	nodeCount, zones       = 8, 2
	nodeMilliCPU, nodeGPUs = 4000, 2
	window                 = 160
	gangSize               = 3
	maxRunTime             = 400 * time.Millisecond

	gpuResource   = "deviceclass.resource.kubernetes.io/gpu.example.com"
	claimTemplate = "gpu"
	storageClass  = "disks"
	// kindLight asks for nothing, and so fits wherever its bind lands, and whenever.
	kindLight = "light"
)

// limits returns the queues' maximums. Zero is none.
func limits() map[string]load {
	return map[string]load{"open": {}, "capped": {milliCPU: 8000}, "devices": {gpus: 6}, "gangs": {milliCPU: 9000, gpus: 6}}
}

func queues() fixture.QueueFile {
	var all []fixture.QueueBuilder
	for _, name := range slices.Sorted(maps.Keys(limits())) {
		limit := limits()[name]
		var maximum []string
		if limit.milliCPU > 0 {
			maximum = append(maximum, "vcore", fmt.Sprint(limit.milliCPU, "m"))
		}
		if limit.gpus > 0 {
			maximum = append(maximum, gpuResource, fmt.Sprint(limit.gpus))
		}
		all = append(all, fixture.Queue(name).Max(maximum...))
	}
	return fixture.Queues(all...)
}

// kind is a sort of job.
type kind struct {
	name                 string
	weight               int
	queue, cpu           string
	gang, device, volume bool
}

func kinds() []kind {
	return []kind{
		{name: kindLight, weight: 160, queue: "open"},
		{name: "plain", weight: 50, queue: "open", cpu: "1"},
		{name: "capped", weight: 40, queue: "capped", cpu: "500m"},
		{name: "device", weight: 10, queue: "devices", cpu: "100m", device: true},
		{name: "volume", weight: 5, queue: "open", cpu: "100m", volume: true},
		{name: "gang", weight: 2, queue: "gangs", cpu: "500m", gang: true},
		{name: "device-gang", weight: 1, queue: "gangs", cpu: "500m", gang: true, device: true},
	}
}

// job is pods that are deleted together, once all are bound and have run a moment.
type job struct {
	pods    []*v1.Pod
	volume  *v1.PersistentVolumeClaim
	runTime time.Duration
}

func (k kind) job(serial int) job {
	name, size := fmt.Sprint(k.name, "-", serial), 1
	var j job
	pod := fixture.Pod(name).App(fmt.Sprint(k.name, "-", serial/10)).Queue("root." + k.queue)
	needs := []string{"cpu", k.cpu}
	if k.cpu != "" {
		pod = pod.CPU(k.cpu)
	}
	if k.device {
		pod, needs = pod.ClaimTemplate(claimTemplate), append(needs, gpuResource, "1")
	}
	if k.volume {
		pod, j.volume = pod.Volume(name), fixture.PVC(name, storageClass).PersistentVolumeClaim
	}
	if k.gang {
		pod, size = pod.App(name).Gang(fixture.Group("workers", gangSize, needs...)).GangPolicy("Hard", time.Hour), gangSize
	}
	for i := range size {
		member := pod.DeepCopy()
		member.Name = fmt.Sprint(name, "-", i)
		j.pods = append(j.pods, member)
	}
	return j
}

// stream keeps a window of pods in the cluster. Only a bind or a fault moves it on.
type stream struct {
	cluster  *harness.Cluster
	observer *observer
	room     *semaphore.Weighted
	made     atomic.Int64
	// busy counts the jobs, and the goroutine that makes them, which owns random and kinds.
	busy   atomic.Int64
	random *rand.Rand
	kinds  Tally
	// ending is held for reading while a job is deleted.
	ending sync.RWMutex
}

func newStream(cluster *harness.Cluster, o *observer, seed uint64) *stream {
	return &stream{cluster: cluster, observer: o, room: semaphore.NewWeighted(window), random: rand.New(rand.NewPCG(seed, 1)), kinds: Tally{}}
}

func (s *stream) count() int { return int(s.made.Load()) }

func (s *stream) idle() bool { return s.busy.Load() == 0 }

// pause holds back the deletion of single pods.
func (s *stream) pause() (resume func()) {
	s.ending.Lock()
	return s.ending.Unlock
}

// start makes jobs until there have been so many pods.
func (s *stream) start(until int) {
	ctx, namespace := s.observer.ctx, s.cluster.Namespace
	s.spawn(func() error {
		for s.count() < until {
			k := pick(s.random, kinds(), func(k kind) int { return k.weight })
			j := k.job(s.count())
			j.runTime = time.Duration(s.random.Int64N(int64(maxRunTime)))
			size := int64(len(j.pods))
			if err := s.room.Acquire(ctx, size); err != nil {
				return err
			}
			s.kinds[k.name] += len(j.pods)
			s.spawn(func() error {
				defer s.room.Release(size)
				return s.run(ctx, namespace, j)
			})
			s.made.Add(size)
		}
		return nil
	})
}

func (s *stream) spawn(work func() error) {
	s.busy.Add(1)
	go func() {
		defer s.busy.Add(-1)
		if err := work(); err != nil {
			s.observer.complain(err)
		}
	}()
}

func (s *stream) run(ctx context.Context, namespace string, j job) error {
	settled, err := s.create(ctx, namespace, j)
	if err != nil {
		return err
	}
	for _, pod := range settled {
		select {
		case <-pod:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	time.Sleep(j.runTime)

	// A gang goes even in a pause. One that has lost a member keeps a spare slot, which may be in core alone.
	if len(j.pods) == 1 {
		s.ending.RLock()
		defer s.ending.RUnlock()
	}
	for _, pod := range j.pods {
		if err := s.deletePod(ctx, namespace, pod.Name); err != nil {
			return err
		}
	}
	if j.volume == nil {
		return nil
	}
	return s.observer.client.CoreV1().PersistentVolumeClaims(namespace).Delete(ctx, j.volume.Name, metav1.DeleteOptions{})
}

func (s *stream) create(ctx context.Context, namespace string, j job) (settled []<-chan struct{}, err error) {
	client := s.observer.client.CoreV1()
	if j.volume != nil {
		if _, err := client.PersistentVolumeClaims(namespace).Create(ctx, j.volume, metav1.CreateOptions{}); err != nil {
			return nil, err
		}
	}
	for _, pod := range j.pods {
		settled = append(settled, s.observer.expect(pod.Name))
		if _, err := client.Pods(namespace).Create(ctx, pod, metav1.CreateOptions{}); err != nil {
			return nil, err
		}
	}
	return settled, nil
}

func (s *stream) deletePod(ctx context.Context, namespace, name string) error {
	err := s.observer.client.CoreV1().Pods(namespace).Delete(ctx, name, *metav1.NewDeleteOptions(0))
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
