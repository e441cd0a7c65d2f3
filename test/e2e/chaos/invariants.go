package chaos

import (
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

// These checks run under the observer's lock, at each change that could break them.

// nodeLag is how long after its deletion a scheduler may still plan on a node.
const nodeLag = 5 * time.Second

func (o *observer) violate(format string, args ...any) {
	o.broken = append(o.broken, fmt.Sprintf(format, args...))
}

// checkLimits is for a pod that has just been bound.
func (o *observer) checkLimits(latest placed) {
	var node, queue load
	for _, p := range o.bound {
		if p.node == latest.node {
			node.add(p.load)
		}
		if p.queue == latest.queue && !o.deadNodes.Has(p.node) {
			queue.add(p.load)
		}
	}
	check := func(kind, name string, used, limit int) {
		if limit == 0 {
			return
		}
		o.peaks[kind] = max(o.peaks[kind], 100*used/limit)
		if used > limit {
			o.violate("pod %s overfills %s: %s is %d of %d", latest.name, name, kind, used, limit)
		}
	}
	share, known := shares()[latest.queue]
	if !known {
		o.violate("pod %s is in the unknown queue %q", latest.name, latest.queue)
	}
	check("node CPU", latest.node, node.milliCPU, nodeMilliCPU)
	check("node GPUs", latest.node, node.gpus, nodeGPUs)
	check("queue CPU", latest.queue, queue.milliCPU, share.max.milliCPU)
	check("queue GPUs", latest.queue, queue.gpus, share.max.gpus)
}

func (o *observer) checkDevices() {
	if err := harness.DevicesAreExclusive(slices.Collect(maps.Values(o.claims))); err != nil {
		o.violate("%v", err)
	}
}

// checkLoss is for a pod that begins to leave while its job runs, and that no fault has deleted.
func (o *observer) checkLoss(pod *v1.Pod, j *job) {
	preempted := slices.ContainsFunc(pod.Status.Conditions, func(c v1.PodCondition) bool {
		return c.Type == v1.DisruptionTarget && c.Status == v1.ConditionTrue && c.Reason == v1.PodReasonPreemptionByScheduler
	})
	switch {
	case o.deadNodes.Has(pod.Spec.NodeName):
	case !preempted:
		o.violate("pod %s was deleted, but not marked as preempted", pod.Name)
	case !shares()[j.queue].borrows():
		o.violate("pod %s was preempted, although queue %s is within its guarantee", pod.Name, j.queue)
	default:
		o.outcomes[Preempted]++
	}
}

// halfStarted returns how many places each gang lacks of which a member is bound. It leaves out those
// that may have lost a place rightly: to a deleted pod or node, or to a preemption before the bind.
func (o *observer) halfStarted() map[*job]int {
	places, started := map[string]int{}, map[string]bool{}
	for _, p := range o.bound {
		places[p.app]++
		started[p.app] = started[p.app] || !p.placeholder
	}
	lacking := map[*job]int{}
	for j, state := range o.jobs {
		intact := !state.hasLost && state.began.After(o.lastBurial.Add(nodeLag)) && !shares()[j.queue].borrows()
		if j.gang && intact && started[j.name] && places[j.name] < j.minimum() {
			lacking[j] = j.minimum() - places[j.name]
		}
	}
	return lacking
}

// checkQuorum is for a member of a PodGroup that has just been bound. No placeholder stands in for the others, so they must have been created.
func (o *observer) checkQuorum(m *member, pod string) {
	if j, state := m.job, o.jobs[m.job]; j.way.apiVersion != "" && state.created < j.minimum() {
		o.violate("pod %s was bound when %d of the %d pods of its %s PodGroup had been created", pod, state.created, j.minimum(), j.way.name)
	}
}

// checkGangs is for a pod that has just been bound. Binds are single requests, so
// a gang is half started for a moment, but nobody may take the room for its rest.
func (o *observer) checkGangs(latest placed) {
	for j, lacking := range o.halfStarted() {
		free, headroom := map[string]int{}, shares()[j.queue].max.milliCPU
		for _, p := range o.bound {
			if !o.deadNodes.Has(p.node) {
				free[p.node] -= p.milliCPU
				if p.queue == j.queue {
					headroom -= p.milliCPU
				}
			}
		}
		room := (nodeCount - len(free)) * (nodeMilliCPU / j.milliCPU)
		for _, taken := range free {
			room += (nodeMilliCPU + taken) / j.milliCPU
		}
		if room = min(room, headroom/j.milliCPU); room < lacking {
			o.violate("after the bind of %s, gang %s is half started: it lacks %d members, and there is room for %d", latest.name, j.name, lacking, room)
		}
	}
}
