// Package store gives a scheduler plugin typed state of its own for each node.
// It is public API.
//
// The state is a fold over the pods that the scheduler sees on the node. So it
// has a pod from the moment it is assumed, loses it on rollback, deletion or
// finish, and is right after a restart and inside a preemption what-if. The
// store must not watch or write anything: all it keeps is the last result.
package store

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

// keepFor is how long at least a result outlives its last use. Nothing tells
// the store that a node is gone, and a dropped result only costs a fold.
const keepFor = 10 * time.Minute

// Store computes and remembers a T for each node. It is safe for concurrent use.
type Store[T any] struct {
	start func(*v1.Node) T
	add   func(T, *v1.Pod) T
	epoch atomic.Uint64

	mu      sync.RWMutex
	results map[string]*result[T]
	swept   time.Time
}

type result[T any] struct {
	version version
	state   T
	used    atomic.Bool
}

// version identifies the input of a fold. Generations come from one counter for
// the whole process, so a what-if never shares one with the node it copied.
type version struct {
	epoch      uint64
	generation int64
	// kube-scheduler's pod-group cycle appends pods without a new generation.
	pods int
	last *v1.Pod
}

// New returns a store whose state for a node is start(node), passed through add
// once for each pod on the node, in no particular order. A nil start stands for
// the zero T. add may change and return its first argument.
//
// Both functions may run on several goroutines at once. If they read anything
// but their arguments, call [Store.Invalidate] whenever that has changed.
func New[T any](start func(node *v1.Node) T, add func(state T, pod *v1.Pod) T) *Store[T] {
	return &Store[T]{start: start, add: add, results: map[string]*result[T]{}, swept: time.Now()}
}

// Get returns the state of a node, which the caller must not change. Pass the
// NodeInfo that the framework passed to the plugin: in a what-if it differs
// from the one in the snapshot.
func (s *Store[T]) Get(node fwk.NodeInfo) T {
	if node.Node() == nil {
		var none T
		return none
	}
	name, current := node.Node().Name, s.versionOf(node)

	s.mu.RLock()
	r := s.results[name]
	s.mu.RUnlock()
	if r != nil && r.version == current {
		r.used.Store(true)
		return r.state
	}

	r = &result[T]{version: current, state: s.fold(node)}
	r.used.Store(true)
	s.remember(name, r)
	return r.state
}

// Invalidate makes every later Get compute afresh.
func (s *Store[T]) Invalidate() {
	s.epoch.Add(1)
}

func (s *Store[T]) versionOf(node fwk.NodeInfo) version {
	pods := node.GetPods()
	v := version{epoch: s.epoch.Load(), generation: node.GetGeneration(), pods: len(pods)}
	if len(pods) > 0 {
		v.last = pods[len(pods)-1].GetPod()
	}
	return v
}

func (s *Store[T]) fold(node fwk.NodeInfo) T {
	var state T
	if s.start != nil {
		state = s.start(node.Node())
	}
	for _, pod := range node.GetPods() {
		state = s.add(state, pod.GetPod())
	}
	return state
}

func (s *Store[T]) remember(name string, r *result[T]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.swept) >= keepFor {
		maps.DeleteFunc(s.results, func(_ string, old *result[T]) bool { return !old.used.Swap(false) })
		s.swept = time.Now()
	}
	s.results[name] = r
}
