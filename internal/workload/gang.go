package workload

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Gang is the pods of an application or a group that start together or not at all.
type Gang struct {
	// Groups are members of a known size, for which placeholders can stand in. YuniKorn's annotations declare those.
	Groups []TaskGroup
	Policy
	// Quorum is what a PodGroup declares instead. Its members must exist, and it waits however long it takes.
	Quorum *Quorum
	// MinResources is what it needs in all, also for pods that are created only once the first one runs.
	MinResources Resources
	// Unusable is set if the definition cannot be read and the pods must not run without it.
	Unusable error
}

// ParseGang reads the gang that a pod's or a pod template's annotations define.
// It returns nil if they define none, or a Soft one that is malformed.
func ParseGang(annotations map[string]string) (*Gang, []Warning) {
	var w warnings
	groups, err := parseTaskGroups(annotations[AnnotationTaskGroups])
	policy := parsePolicy(annotations[annotationPolicyParameters], &w)
	_, pastLimit := errors.AsType[limitError](err)
	switch {
	case pastLimit || (err != nil && policy.Hard):
		w.addGangf("Annotation %s cannot be used, so the pods wait until it is corrected: %v", AnnotationTaskGroups, err)
		return &Gang{Unusable: fmt.Errorf("annotation %s cannot be used: %w", AnnotationTaskGroups, err)}, w
	case err != nil:
		w.addGangf("Annotation %s is ignored, so the application runs without a gang: %v", AnnotationTaskGroups, err)
	}
	if !slices.ContainsFunc(groups, func(group TaskGroup) bool { return group.MinMember > 0 }) {
		return nil, w
	}
	return &Gang{Groups: groups, Policy: policy}, w
}

// Total returns the size of all placeholders together. A nil Gang has none.
func (g *Gang) Total() Resources {
	if g == nil {
		return nil
	}
	var total Resources
	for i := range g.Groups {
		total = total.Add(g.Groups[i].Resources.Scale(int64(g.Groups[i].MinMember)))
	}
	return total
}

// Group returns the task group of that name, or nil. A nil Gang has none.
func (g *Gang) Group(name string) *TaskGroup {
	if g == nil {
		return nil
	}
	for i := range g.Groups {
		if g.Groups[i].Name == name {
			return &g.Groups[i]
		}
	}
	return nil
}

// Match checks an ask against the gang of its application, which may be nil and
// which only the application's first pod defines. It returns the ask to use: a
// real pod that names an unknown task group is in none. A placeholder stays one.
func (g *Gang) Match(ask *Ask) (*Ask, []Warning) {
	if ask.TaskGroup == "" || (g != nil && g.Unusable != nil) {
		return ask, nil
	}
	var w warnings
	switch group := g.Group(ask.TaskGroup); {
	case group == nil && ask.Placeholder:
		w.addGangf("The application has no task group %s, so this placeholder holds room for nothing", quote(ask.TaskGroup))
	case group == nil:
		w.addGangf("The application has no task group %s, so the pod is scheduled without a placeholder", quote(ask.TaskGroup))
		alone := *ask
		alone.TaskGroup = ""
		return &alone, w
	case !ask.Placeholder && group.MinMember > 0 && !ask.Resources.FitsIn(group.Resources):
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(ask.Resources)), func(name string) bool {
			return ask.Resources[name] <= group.Resources[name]
		})
		w.addGangf("The pod requests more than the minResource of task group %s, so the group is placed at the pod's size: %s",
			quote(group.Name), strings.Join(names, ", "))
	}
	return ask, w
}
