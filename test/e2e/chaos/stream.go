package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

// maxLateness is how long after the first member of a late gang the others may come, if it is not bound before.
const maxLateness = 8 * time.Second

// job is pods that are deleted together, once all have been bound at the same time for a moment.
// Like a Job's controller, it makes a pod again that has been preempted or deleted.
type job struct {
	kind
	way               way
	name              string
	template          fixture.PodBuilder
	runTime, lateness time.Duration
	// changed is signalled when one of its pods is bound or begins to leave.
	changed chan struct{}
	// made are the names of all its pods so far.
	made []string
}

// stream keeps a window of pods in the cluster. Only a bind or a fault moves it on.
type stream struct {
	cluster  *harness.Cluster
	observer *observer
	room     *semaphore.Weighted
	made     atomic.Int64
	// busy counts the jobs, and the goroutine that makes them, which owns random, kinds and ways.
	busy        atomic.Int64
	random      *rand.Rand
	kinds, ways Tally
	// ending is held for reading while a job is deleted.
	ending sync.RWMutex
}

func newStream(cluster *harness.Cluster, o *observer, seed uint64) *stream {
	return &stream{cluster: cluster, observer: o, room: semaphore.NewWeighted(window), random: rand.New(rand.NewPCG(seed, 1)), kinds: Tally{}, ways: Tally{}}
}

func (s *stream) count() int { return int(s.made.Load()) }

func (s *stream) idle() bool { return s.busy.Load() == 0 }

// pause keeps all jobs from ending, so that only preemption frees room.
func (s *stream) pause() (resume func()) {
	s.ending.Lock()
	return s.ending.Unlock
}

// start makes jobs until there have been so many pods.
func (s *stream) start(until int) {
	ctx := s.observer.ctx
	s.spawn(func() error {
		for s.count() < until {
			k := pick(s.random, kinds(), func(k kind) int { return k.weight })
			name, size := fmt.Sprint(k.name, "-", s.count()), int64(k.size())
			j := &job{
				kind: k, name: name, changed: make(chan struct{}, 1),
				runTime: time.Duration(s.random.Int64N(int64(k.maxRunTime))), lateness: time.Duration(s.random.Int64N(int64(maxLateness))),
			}
			// The ways take turns, so that even a short run has all of them.
			ways := k.ways()
			j.way = ways[s.ways.Total()%len(ways)]
			j.template = j.pod(s.count())
			if err := s.room.Acquire(ctx, size); err != nil {
				return err
			}
			if s.kinds[k.name] += k.size(); k.gang {
				s.ways[j.way.name]++
			}
			s.spawn(func() error {
				defer s.room.Release(size)
				return s.run(ctx, j)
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

func (s *stream) run(ctx context.Context, j *job) error {
	volumes := s.observer.client.CoreV1().PersistentVolumeClaims(s.cluster.Namespace)
	if j.volume {
		if _, err := volumes.Create(ctx, fixture.PVC(j.name, storageClass).PersistentVolumeClaim, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	group := j.podGroup()
	if group != nil {
		if err := s.cluster.Sandbox.Create(ctx, s.cluster.Namespace, group); err != nil {
			return err
		}
	}
	if err := s.keepRunning(ctx, j); err != nil {
		return err
	}
	s.ending.RLock()
	defer s.ending.RUnlock()
	s.observer.end(j)
	for _, name := range j.made {
		if err := s.deletePod(ctx, name); err != nil {
			return err
		}
	}
	if group != nil {
		return s.cluster.Sandbox.Delete(ctx, s.cluster.Namespace, group)
	}
	if !j.volume {
		return nil
	}
	return volumes.Delete(ctx, j.name, metav1.DeleteOptions{})
}

// keepRunning makes the pods that a job lacks, until it has had its run time.
func (s *stream) keepRunning(ctx context.Context, j *job) error {
	wanted := j.size()
	var rest, done <-chan time.Time
	if j.late {
		wanted, rest = 1, time.After(j.lateness)
	}
	for {
		present, bound := s.observer.progress(j)
		if bound > 0 {
			wanted = j.size()
		}
		for range wanted - present {
			if err := s.createPod(ctx, j); err != nil {
				return err
			}
		}
		if bound < j.size() {
			done = nil
		} else if done == nil {
			done = time.After(j.runTime)
		}
		select {
		case <-j.changed:
		case <-rest:
			wanted = j.size()
		case <-done:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *stream) createPod(ctx context.Context, j *job) error {
	pod := j.template.DeepCopy()
	pod.Name = fmt.Sprint(j.name, "-", len(j.made))
	j.made = append(j.made, pod.Name)
	s.observer.expect(j, pod.Name)
	_, err := s.observer.client.CoreV1().Pods(s.cluster.Namespace).Create(ctx, pod, metav1.CreateOptions{})
	return err
}

func (s *stream) deletePod(ctx context.Context, name string) error {
	err := s.observer.client.CoreV1().Pods(s.cluster.Namespace).Delete(ctx, name, *metav1.NewDeleteOptions(0))
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
