package workload

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Quorum is how many of a set of pods must start together. It says nothing of their sizes.
type Quorum struct {
	Name string
	Pods int
	// Splits must all be met too.
	Splits []Split
	// DisruptAll makes a preemption take all of its pods or none.
	DisruptAll bool
	Topology   Topology
}

// Least returns the fewest pods that could meet the quorum.
func (q *Quorum) Least() int {
	least := q.Pods
	for _, split := range q.Splits {
		var sizes []int
		for _, part := range split.Parts {
			sizes = append(sizes, max(1, part.Least()))
		}
		slices.Sort(sizes)
		sum := 0
		for _, size := range sizes[:min(len(sizes), max(0, split.Min))] {
			sum += size
		}
		if split.Each != nil {
			sum = split.Min * max(1, split.Each.Pods)
		}
		least = max(least, sum)
	}
	return least
}

// HasTopology reports whether the quorum, or any part of it, asks for a domain.
func (q *Quorum) HasTopology() bool {
	return q != nil && (q.Topology != Topology{} || slices.ContainsFunc(q.Splits, func(split Split) bool {
		return split.Each.HasTopology() || slices.ContainsFunc(slices.Collect(maps.Values(split.Parts)), (*Quorum).HasTopology)
	}))
}

// Split divides the pods of a Quorum into parts, each of which starts whole.
type Split struct {
	// Noun is what a part is called.
	Noun string
	// Min is how many parts must be whole at the start. The others follow one by one.
	Min int
	// PartOf names the part of a pod. Parts has the quorum for each name, unless Each is that of all.
	PartOf func(*v1.Pod) string
	Parts  map[string]*Quorum
	Each   *Quorum
}

// Part returns the name and the quorum of a pod's part, or nil if it is in none.
func (s *Split) Part(pod *v1.Pod) (string, *Quorum) {
	name := s.PartOf(pod)
	if name != "" && s.Each != nil {
		return name, s.Each
	}
	return name, s.Parts[name]
}

const (
	// ReserveGroup is the task group of the placeholders that keep the rest of a group's minResources.
	ReserveGroup = "reserve"
	// maxReservePods bounds those placeholders.
	maxReservePods = 500
	// A reserve is not cut finer than this for the sake of a small first pod.
	minReserveCPU, minReserveMemory = 1000, 4 << 30
)

// Reserve returns placeholders for what a gang's MinResources has beyond some members, or nil. Nothing
// gives the size of the pods to come, so each gets one share of the devices, or about the first pod's size.
func (g *Gang) Reserve(members, first Resources) *TaskGroup {
	rest := g.MinResources.Sub(members)
	pods := rest[ResourcePods]
	maps.DeleteFunc(rest, func(name string, amount int64) bool { return amount <= 0 || name == ResourcePods })
	if len(rest) == 0 {
		return nil
	}
	if pods <= 0 {
		pods = reservePods(rest, first)
	}
	size := Resources{ResourcePods: 1}
	pods = min(pods, maxReservePods)
	for name, amount := range rest {
		if amount >= pods {
			size[name] = amount / pods
		}
	}
	return &TaskGroup{Name: ReserveGroup, MinMember: int32(pods), Resources: size}
}

func reservePods(rest, first Resources) (pods int64) {
	for name, amount := range rest {
		if each := first[name]; IsDevice(name) && each > 0 && amount%each == 0 {
			pods = max(pods, amount/each)
		} else if IsDevice(name) {
			pods = max(pods, amount)
		}
	}
	if pods > 0 {
		return pods
	}
	memory := string(v1.ResourceMemory)
	shares := func(name string, least int64) int64 { return (rest[name]-1)/max(first[name], least) + 1 }
	if rest[ResourceCPU] > 0 {
		return shares(ResourceCPU, minReserveCPU)
	}
	return max(1, shares(memory, minReserveMemory))
}

// Follow lets a reserve go where a group's first pod may, and to nodes that are tainted for the devices
// that it holds. With sameNodes it goes nowhere else.
func (g *TaskGroup) Follow(first *v1.Pod, group GroupKey, sameNodes bool) {
	g.Annotations = map[string]string{annotationReserveOf: string(group.Kind) + "/" + group.Name}
	g.Tolerations = slices.Clone(first.Spec.Tolerations)
	for _, name := range slices.Sorted(maps.Keys(g.Resources)) {
		if IsDevice(name) {
			g.Tolerations = append(g.Tolerations, v1.Toleration{Key: name, Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoSchedule})
		}
	}
	if sameNodes {
		g.NodeSelector = first.Spec.NodeSelector
		g.Affinity = &v1.Affinity{NodeAffinity: ptr.Deref(first.Spec.Affinity, v1.Affinity{}).NodeAffinity}
	}
}
