package cache

import (
	"cmp"
	"iter"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// This file has what a PodGroup's status is written from, including the pods that have finished.

// SetFinished takes in a pod that has succeeded or failed.
func (c *Cache) SetFinished(pod *v1.Pod) {
	key := workload.GroupOf(pod)
	if key.Name == "" || !c.ours(pod) {
		return
	}
	group := c.podGroup(key)
	if group.startedBefore(pod) {
		return
	}
	_, known := group.failed[pod.UID]
	if pod.Status.Phase == v1.PodSucceeded {
		group.succeeded[pod.UID] = pod
	} else {
		group.failed[pod.UID] = pod
	}
	c.changes.groups = true
	if root, _ := c.rootOf(group); root != nil && root.gang != nil {
		// One that the other watch still shows is counted when it goes.
		if pod.Status.Phase == v1.PodFailed && !known && c.pods[pod.UID] == nil {
			root.gang.members().lost++
		}
		c.changedGangs.add(root.gang)
	}
}

// startedBefore reports whether a pod ran in an earlier group of the same name.
func (group *PodGroup) startedBefore(pod *v1.Pod) bool {
	return group.Spec != nil && pod.Status.StartTime.Before(new(group.Spec.Object.GetCreationTimestamp()))
}

// RemoveFinished takes in that such a pod is deleted.
func (c *Cache) RemoveFinished(pod *v1.Pod) {
	if group := c.groups[workload.GroupOf(pod)]; group != nil {
		delete(group.succeeded, pod.UID)
		delete(group.failed, pod.UID)
		c.changes.groups = true
		c.dropGroupIfUnused(group)
	}
}

// PodGroups returns the groups that exist and are ours, in no order.
func (c *Cache) PodGroups() iter.Seq[*PodGroup] {
	answersToVolcano := slices.Contains(c.opts.SchedulerNames, workload.VolcanoScheduler)
	return func(yield func(*PodGroup) bool) {
		for _, group := range c.groups {
			ours := len(group.pods)+len(group.succeeded)+len(group.failed) > 0 || (answersToVolcano && group.key.Kind == workload.VolcanoGroup)
			if group.Spec != nil && ours && !yield(group) {
				return
			}
		}
	}
}

// Progress returns how far a group's pods have come.
func (c *Cache) Progress(group *PodGroup) workload.Progress {
	progress := workload.Progress{Succeeded: len(group.succeeded), Failed: len(group.failed)}
	var explaining *Pod // The group's message is that of one waiting pod.
	for uid, p := range group.pods {
		switch {
		case p.State == Failed || group.succeeded[uid] != nil || group.failed[uid] != nil || (p.Ask != nil && p.Placeholder):
		case p.State == Running && p.Object.Status.Phase == v1.PodRunning:
			progress.Placed, progress.Running = progress.Placed+1, progress.Running+1
		case p.State == Running:
			progress.Placed++
		default:
			progress.Waiting++
			if p.Cause.Message != "" && (explaining == nil || explainsBetter(p, explaining)) {
				explaining = p
			}
		}
	}
	if explaining != nil {
		progress.Message, progress.Error = explaining.Cause.Message, explaining.Cause.Kind == CauseError
		progress.LacksPods = explaining.Gang != nil && explaining.Gang.lacksPods
	}
	if err := cmp.Or(group.Spec.Unusable, c.checkQuotas(group, nil)); err != nil && progress.Placed == 0 {
		progress.Message, progress.PastQuota = err.Error(), true
	}
	return progress
}

// explainsBetter prefers a pod that knows what the gang lacks to one that only waits for it.
func explainsBetter(p, other *Pod) bool {
	if (p.Cause.Kind == CauseGang) != (other.Cause.Kind == CauseGang) {
		return other.Cause.Kind == CauseGang
	}
	return ByAge(p, other) < 0
}
