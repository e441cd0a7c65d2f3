package cycle_test

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
)

// This file reads API objects as a user would, without any of the scheduler's code.

const (
	yunikorn = "yunikorn.apache.org/"
	gpuName  = "nvidia.com/gpu"
	poolKey  = "pool"
	// stemKey labels the pods of one line of a script, for budgets and anti-affinity to select.
	stemKey = "stem"
)

// The resources.
const (
	cpu = iota
	memory
	gpu
	podCount
	resourceCount
)

// size has CPUs in thousandths.
type size [resourceCount]int64

// bound is a maximum or a guarantee, which names only some resources.
type bound map[int]int64

func sizeOf(list v1.ResourceList) size {
	gpus := list[gpuName]
	return size{list.Cpu().MilliValue(), list.Memory().Value(), gpus.Value(), max(1, list.Pods().Value())}
}

func (s size) plus(o size) size {
	for r := range s {
		s[r] += o[r]
	}
	return s
}

func (s size) minus(o size) size {
	for r := range s {
		s[r] -= o[r]
	}
	return s
}

func (s size) fitsIn(room size) bool {
	for r := range s {
		if s[r] > max(0, room[r]) {
			return false
		}
	}
	return true
}

// admits reports whether some usage may grow. A bound that is overdrawn stops only what asks for that resource.
func (b bound) admits(used, more size) bool {
	for r, most := range b {
		if more[r] > 0 && used[r]+more[r] > most {
			return false
		}
	}
	return true
}

type node struct {
	object   *v1.Node
	capacity size
}

// queue is an entry of the queue file.
type queue struct {
	path            string
	parent          *queue
	max, guaranteed bound
	// users and groups have the limits, by name.
	users, groups map[string]bound
	properties    map[string]string
	config        fixture.QueueBuilder
}

func (q *queue) contains(other *queue) bool {
	for other != nil && other != q {
		other = other.parent
	}
	return other == q
}

func (q *queue) inherited(key string) string {
	if q == nil {
		return ""
	}
	return cmp.Or(q.properties[key], q.parent.inherited(key))
}

// branches returns the queues from each of two up to where they meet, which is left out.
func branches(a, b *queue) (ours, theirs []*queue) {
	for ; !a.contains(b); a = a.parent {
		ours = append(ours, a)
	}
	for ; b != a; b = b.parent {
		theirs = append(theirs, b)
	}
	return ours, theirs
}

// shape is what decides where a pod can run.
type shape struct {
	size size
	// pool and pinned are empty unless it selects a pool, or a DaemonSet has made it for a node.
	pool, pinned string
	// exclusive is not empty if no two pods that have the same may share a node.
	exclusive string
	// slice is counted from 1, and zero for a pod that is in none. Only the members of a unit have ties.
	slice int
	ties  [2]tie
}

func (s shape) suits(n *node) bool {
	return len(n.object.Spec.Taints) == 0 && (s.pool == "" || s.pool == n.object.Labels[poolKey]) && (s.pinned == "" || s.pinned == n.object.Name) &&
		s.ties[0].allows(n) && s.ties[1].allows(n)
}

// pod is an unfinished pod.
type pod struct {
	object *v1.Pod
	shape
	// name is the one in transcripts, which for a placeholder is not the object's.
	name string
	// queue is nil for another scheduler's pod.
	queue                   *queue
	app, user, group        string
	priority                int64
	protected, neverEvicts  bool
	taskGroup               string
	taskGroups              []fixture.TaskGroup
	placeholder, disruptAll bool
	created                 time.Time
	arrival                 int
	node                    string
	// bindRefused is set once the API server has refused to bind it, and preBindRefused if a plugin has since it last preempted.
	bindRefused, preBindRefused bool
	// evictedWith is the message of its last eviction, which its condition loses if it cannot be deleted.
	evictedWith string
	// promised is the deadline that it had when it was bound.
	promised time.Time
	podGroup *podGroup
	locality locality
	// gated is set while the scheduler cannot take it in, and admitted is when that ended.
	gated    bool
	admitted time.Time
	behaviour
}

func readPod(object *v1.Pod, queues map[string]*queue) *pod {
	spec, annotations := &object.Spec, object.Annotations
	p := &pod{
		object: object, name: object.Name, node: spec.NodeName, created: object.CreationTimestamp.Time, priority: int64(*spec.Priority),
		shape:     shape{size: sizeOf(spec.Containers[0].Resources.Requests), pool: spec.NodeSelector[poolKey]},
		queue:     queues[object.Labels[yunikorn+"queue"]],
		app:       object.Namespace + "/" + object.Labels[yunikorn+"app-id"],
		protected: annotations[yunikorn+"allow-preemption"] == "false", neverEvicts: spec.PreemptionPolicy != nil,
		taskGroup: annotations[yunikorn+"task-group-name"], disruptAll: strings.Contains(annotations[yunikorn+"schedulingPolicyParameters"], "disruptionMode=All"),
	}
	if text := annotations[yunikorn+"task-groups"]; text != "" {
		must(json.Unmarshal([]byte(text), &p.taskGroups))
		p.taskGroups = slices.DeleteFunc(p.taskGroups, func(g fixture.TaskGroup) bool { return g.MinMember == 0 })
	}
	if !slices.ContainsFunc(p.taskGroups, func(g fixture.TaskGroup) bool { return g.Name == p.taskGroup }) {
		p.taskGroup = ""
	}
	if text := annotations[yunikorn+"user.info"]; text != "" {
		var info struct {
			User   string
			Groups []string
		}
		must(json.Unmarshal([]byte(text), &info))
		p.user, p.group = info.User, strings.Join(info.Groups, "")
	}
	switch affinity := spec.Affinity; {
	case len(spec.Containers[0].Ports) > 0:
		p.exclusive = "the host port"
	case affinity != nil && affinity.PodAntiAffinity != nil:
		p.exclusive = object.Labels[stemKey]
	case affinity != nil && affinity.NodeAffinity != nil:
		p.pinned = affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchFields[0].Values[0]
	}
	return p
}

func (p *pod) deleted() bool { return p.object.DeletionTimestamp != nil }

func (p *pod) condition(kind v1.PodConditionType) v1.PodCondition {
	for _, c := range p.object.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return v1.PodCondition{}
}

func (p *pod) ready() bool { return p.condition(v1.PodReady).Status == v1.ConditionTrue }

// must is for errors that only a wrong script or a fault in the test itself can cause.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
