package cache

import (
	"cmp"
	"errors"
	"fmt"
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
	// pods are this scheduler's pods that name the group. Those that have finished are in succeeded or failed.
	pods              map[types.UID]*Pod
	succeeded, failed map[types.UID]*v1.Pod
	children          map[workload.GroupKey]*PodGroup
	// gang is set only on a root: the highest group that ties the pods at or below it together.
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

// replaceSpec gives a group a new spec, or none. Most updates change only the status, and move no pod.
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

// outdateGangsAbove has the next Settle read the definition of the group's gang again.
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

// rootOf returns the highest group that ties a group's pods together, or nil if none does. If a group
// on the way up is missing or unusable, the pods must wait: it then returns their own group, and why.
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
		case above.Spec.FormsGang():
			root = above
		}
	}
	if len(path) == maxGroupDepth {
		return group, errors.New("its composite groups name each other, or are nested too deeply")
	}
	return root, nil
}

// nameGroup files a pod under the group that its object names. A nil object takes it out of its group.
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

// applicationOf returns the application id that a member's group gives it: that of the gang if there is
// one already, or else the group's name. ByGroup is false if the pod's own id counts instead.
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
