package cache

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// maxGroupDepth ends the climb through composites that name each other. The API allows four levels.
const maxGroupDepth = 8

// PodGroup is a group that exists, or that a pod or another group names.
type PodGroup struct {
	// Spec is nil unless it exists.
	Spec *workload.PodGroup

	key workload.GroupKey
	// pods are ours that name it, whatever their state, until they are in succeeded or failed.
	pods              map[types.UID]*Pod
	succeeded, failed map[types.UID]*v1.Pod
	children          map[workload.GroupKey]*PodGroup
	// gang is that of all pods at or below it, if it is the highest group that ties them together.
	gang *Gang
}

// SetPodGroup takes in a new or changed group.
func (c *Cache) SetPodGroup(spec *workload.PodGroup) { c.replaceSpec(c.podGroup(spec.GroupKey), spec) }

// RemovePodGroup takes in that a group is gone. Those of its pods that wait go on waiting until it is back.
func (c *Cache) RemovePodGroup(key workload.GroupKey) { c.replaceSpec(c.podGroup(key), nil) }

// SetGroupKind takes in why the groups of a kind cannot be read, or with nil that they can.
func (c *Cache) SetGroupKind(kind workload.GroupKind, problem error) {
	c.unreadable[kind] = problem
	for _, group := range c.groups {
		if group.key.Kind == kind && group.Spec == nil {
			c.regroup(group)
		}
	}
}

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
		if pod.Status.Phase == v1.PodFailed && !known {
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

// SetQuota takes in a new or changed ResourceQuota, or with no limits one that is deleted.
func (c *Cache) SetQuota(quota workload.Quota) {
	quotas := c.quotas[quota.Namespace]
	at := slices.IndexFunc(quotas, func(other workload.Quota) bool { return other.Name == quota.Name })
	if (at < 0 && len(quota.Hard) == 0) || (at >= 0 && equality.Semantic.DeepEqual(quotas[at].Hard, quota.Hard)) {
		return
	} else if at >= 0 {
		quotas = slices.Delete(quotas, at, at+1)
	}
	if len(quota.Hard) > 0 {
		quotas = append(quotas, quota)
	}
	if c.quotas[quota.Namespace] = quotas; len(quotas) == 0 {
		delete(c.quotas, quota.Namespace)
	}
	c.changes.groups = true
	for _, g := range c.gangsInOrder(func(g *Gang) bool { return g.app.Namespace == quota.Namespace }) {
		c.changedGangs.add(g)
	}
}

func (c *Cache) podGroup(key workload.GroupKey) *PodGroup {
	if c.groups[key] == nil {
		c.groups[key] = &PodGroup{
			key: key, pods: map[types.UID]*Pod{}, children: map[workload.GroupKey]*PodGroup{},
			succeeded: map[types.UID]*v1.Pod{}, failed: map[types.UID]*v1.Pod{},
		}
	}
	return c.groups[key]
}

func (c *Cache) dropGroupIfUnused(group *PodGroup) {
	if group.Spec == nil && group.gang == nil && len(group.pods)+len(group.succeeded)+len(group.failed)+len(group.children) == 0 {
		delete(c.groups, group.key)
	}
}

func (c *Cache) parentOf(group *PodGroup) *PodGroup {
	if group.Spec == nil || group.Spec.Parent.Name == "" {
		return nil
	}
	return c.podGroup(group.Spec.Parent)
}

func (c *Cache) replaceSpec(group *PodGroup, spec *workload.PodGroup) {
	c.changes.groups = true
	if old := group.Spec; old != nil && spec != nil && equality.Semantic.DeepEqual(old.Object.Object["spec"], spec.Object.Object["spec"]) {
		group.Spec = spec
		return
	}
	c.outdateGangsAbove(group)
	if parent := c.parentOf(group); parent != nil {
		delete(parent.children, group.key)
		c.dropGroupIfUnused(parent)
	}
	group.Spec = spec
	for _, finished := range []map[types.UID]*v1.Pod{group.succeeded, group.failed} {
		maps.DeleteFunc(finished, func(_ types.UID, pod *v1.Pod) bool { return group.startedBefore(pod) })
	}
	if parent := c.parentOf(group); parent != nil {
		parent.children[group.key] = group
	}
	c.regroup(group)
	c.dropGroupIfUnused(group)
}

// path returns a group and the composites above it.
func (c *Cache) path(group *PodGroup) (path []*PodGroup) {
	for ; group != nil && len(path) < maxGroupDepth; group = c.parentOf(group) {
		path = append(path, group)
	}
	return path
}

// below returns a group and all groups under it.
func (group *PodGroup) below() []*PodGroup {
	all := []*PodGroup{group}
	for i := 0; i < len(all); i++ {
		for _, child := range all[i].children {
			if child != group {
				all = append(all, child)
			}
		}
	}
	return all
}

func (c *Cache) outdateGangsAbove(group *PodGroup) {
	for _, above := range c.path(group) {
		if g := above.gang; g != nil {
			g.definition = nil
			c.changedGangs.add(g)
		}
	}
}

// regroup puts the pods at and below a group that has changed in the gang that is theirs now.
func (c *Cache) regroup(changed *PodGroup) {
	c.outdateGangsAbove(changed)
	var pods []*Pod
	for _, group := range changed.below() {
		c.outdateGangsAbove(group)
		pods = slices.AppendSeq(pods, maps.Values(group.pods))
	}
	slices.SortFunc(pods, ByAge)
	for _, p := range pods {
		switch {
		case p.State == Gated:
			c.join(p)
		case p.State != Failed && p.App.Gang == nil:
			c.changeGang(p)
		}
	}
}

// rootOf returns the highest group that ties a group's pods together, or nil if none does.
// With an error they must wait, and the result is the group itself.
func (c *Cache) rootOf(group *PodGroup) (root *PodGroup, err error) {
	path := c.path(group)
	for _, above := range path {
		switch problem := c.unreadable[above.key.Kind]; {
		case above.Spec == nil && problem != nil:
			return group, fmt.Errorf("%s cannot be read: %w", above.key, problem)
		case above.Spec == nil:
			return group, fmt.Errorf("%s does not exist", above.key)
		case above.Spec.Unusable != nil:
			return group, above.Spec.Unusable
		case above.Spec.Binds():
			root = above
		}
	}
	if len(path) == maxGroupDepth {
		return group, errors.New("its composite groups name each other, or are nested too deeply")
	}
	return root, nil
}

// nameGroup notes which group a pod names, or for nil that it has gone.
func (c *Cache) nameGroup(p *Pod, object *v1.Pod) {
	var key workload.GroupKey
	if object != nil && !c.opts.Workload.DisableGangs {
		key = workload.GroupOf(object)
	}
	if old := p.podGroup; old != nil && old.key != key {
		p.podGroup = nil
		delete(old.pods, p.Object.UID)
		c.dropGroupIfUnused(old)
	}
	if key.Name != "" {
		p.podGroup = c.podGroup(key)
		p.podGroup.pods[object.UID] = p
	}
}

// applicationOf returns the id of a member's application: that of its gang, the one that it names, or the group's name.
func (c *Cache) applicationOf(p *Pod) (id string, byGroup bool) {
	root, _ := c.rootOf(p.podGroup)
	if root != nil && root.gang != nil {
		return root.gang.app.ID, true
	}
	return cmp.Or(root, p.podGroup).key.Name, workload.LeavesApplicationOpen(p.Object)
}

// applyPriority gives an ask the priority of the highest of its groups that names a class.
func (c *Cache) applyPriority(p *Pod, ask *workload.Ask) {
	for _, group := range c.path(p.podGroup) {
		spec := group.Spec
		if spec == nil {
			return
		}
		ask.MayPreempt = ask.MayPreempt && !spec.NeverPreempts
		if spec.PriorityClass == "" {
			continue
		}
		if class := c.opts.PriorityClass(spec.PriorityClass); class != nil {
			ask.Priority, ask.Preemptible = class.Value, workload.Preemptible(p.Object, class)
			ask.MayPreempt = ask.MayPreempt && (class.PreemptionPolicy == nil || *class.PreemptionPolicy != v1.PreemptNever)
		}
		if spec.Priority != nil {
			ask.Priority = *spec.Priority
		}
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
	var speaker *Pod
	for uid, p := range group.pods {
		switch {
		case p.State == Failed || group.succeeded[uid] != nil || group.failed[uid] != nil || (p.Ask != nil && p.Placeholder):
		case p.State == Running && p.Object.Status.Phase == v1.PodRunning:
			progress.Placed, progress.Running = progress.Placed+1, progress.Running+1
		case p.State == Running:
			progress.Placed++
		default:
			progress.Waiting++
			if p.Cause.Message != "" && (speaker == nil || speaksFirst(p, speaker)) {
				speaker = p
			}
		}
	}
	if speaker != nil {
		progress.Message, progress.Error = speaker.Cause.Message, speaker.Cause.Kind == CauseError
		progress.LacksPods = speaker.Gang != nil && speaker.Gang.lacksPods
	}
	if err := cmp.Or(group.Spec.Unusable, c.checkQuotas(group, nil)); err != nil && progress.Placed == 0 {
		progress.Message, progress.PastQuota = err.Error(), true
	}
	return progress
}

// speaksFirst prefers a pod that knows what the gang lacks to one that only waits for it.
func speaksFirst(p, other *Pod) bool {
	if (p.Cause.Kind == CauseGang) != (other.Cause.Kind == CauseGang) {
		return other.Cause.Kind == CauseGang
	}
	return ByAge(p, other) < 0
}

func (c *Cache) checkQuotas(group *PodGroup, pods []*v1.Pod) error {
	for _, quota := range c.quotas[group.key.Namespace] {
		if err := group.Spec.CheckQuota(quota, pods); err != nil {
			return err
		}
	}
	return nil
}
