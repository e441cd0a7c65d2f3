package workload

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// Gang is the room that an application reserves before any of its pods start.
type Gang struct {
	Groups []TaskGroup
	// Hard fails the application if the room is not found in time. Otherwise
	// its pods are then scheduled one by one.
	Hard bool
	// Timeout is how long the reservation may take. Zero means core's default.
	Timeout time.Duration
}

// ParseGang reads the gang that a pod's or a pod template's annotations define.
// It returns nil if they define none, or if anything in the task groups is wrong.
func ParseGang(annotations map[string]string) (*Gang, []Warning) {
	var w warnings
	groups, err := parseTaskGroups(annotations[AnnotationTaskGroups])
	if err != nil {
		w.addGangf("Annotation %s is ignored, so the application runs without a gang: %v", AnnotationTaskGroups, err)
	}
	hard, timeout := parsePolicy(annotations[annotationPolicyParameters], &w)
	if len(groups) == 0 {
		return nil, w
	}
	return &Gang{Groups: groups, Hard: hard, Timeout: timeout}, w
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
	if ask.TaskGroup == "" {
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
	case !ask.Placeholder && !ask.Resources.FitsIn(group.Resources):
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(ask.Resources)), func(name string) bool {
			return ask.Resources[name] <= group.Resources[name]
		})
		w.addGangf("The pod requests more than the minResource of task group %s, so it cannot take a placeholder's room: %s",
			quote(group.Name), strings.Join(names, ", "))
	}
	return ask, w
}
