package cycle_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
)

const (
	// gatherTime is how long a gang expects more pods before those that have succeeded count for it.
	gatherTime = time.Second
	// reserveTime is how long placeholders keep the rest of a group's minResources.
	reserveTime = 5 * time.Minute
)

// addQuorum is addGang for the pods of a PodGroup.
func (v *view) addQuorum(pods []*pod) {
	g, key := pods[0].podGroup, "the gang of PodGroup "+pods[0].app
	var waiting []*pod
	placed := 0
	for _, p := range pods {
		switch leaving, hasNode := v.leaving[p]; {
		case !hasNode:
			waiting = append(waiting, p)
		case !leaving:
			placed++
		}
	}
	if placed == 0 || placed >= g.min {
		g.reached = g.min
	}
	lacking, certain := g.min-placed, true
	if lacking > len(waiting) {
		lacking, certain = lacking-len(g.succeeded), time.Since(g.changedAt) > gatherTime
	}
	switch {
	case len(waiting) == 0:
	case g.deleted:
		v.keepWaiting(waiting, "does not exist")
	case g.reserve > 0:
		v.addDriver(key, waiting)
	case lacking > len(waiting):
		v.keepWaiting(waiting, fmt.Sprintf("%d of %d pods exist", placed+len(waiting)+len(g.succeeded), g.min))
	case lacking > 0:
		if suited := slices.DeleteFunc(slices.Clone(waiting), func(p *pod) bool { return !slices.ContainsFunc(v.nodes, p.suits) }); len(suited) >= lacking {
			waiting = suited
		}
		u := v.addUnit(key, waiting[:lacking], nil)
		u.urgent, u.plain = placed > 0 && g.min <= g.reached && placed+len(g.succeeded) < g.min, u.plain && certain
	case placed == 0 || v.apps[pods[0].app].seenRunning:
		for _, p := range waiting {
			u := v.addUnit("pod ns/"+p.name, []*pod{p}, nil)
			u.plain = u.plain && certain
		}
	}
}

// addDriver adds the least of each unit that a group with minResources may have. How its reserve is cut is not promised.
func (v *view) addDriver(key string, waiting []*pod) {
	u := v.addUnit(key, []*pod{slices.MinFunc(waiting, func(a, b *pod) int { return cmp.Compare(a.size[cpu], b.size[cpu]) })}, nil)
	u.first, u.plain = waiting[0], false
	for _, p := range waiting {
		if !p.placeholder && v.apps[p.app].seenRunning {
			v.addUnit("pod ns/"+p.name, []*pod{p}, nil).plain = false
		}
	}
}

func (p *pod) hasReserve() bool { return p.podGroup != nil && p.podGroup.reserve > 0 }

// pauses reports whether a unit of a PodGroup may come back, and be as patient as it was.
func (v *view) pauses(key string) bool {
	return slices.ContainsFunc(v.pods, func(p *pod) bool {
		return p.podGroup != nil && (key == "the gang of PodGroup "+p.app || key == "pod ns/"+p.name)
	})
}

// excuse is what a pod that is in no unit must say.
type excuse struct {
	pod  *pod
	says string
}

func (v *view) keepWaiting(pods []*pod, says string) {
	for _, p := range pods {
		v.excuses = append(v.excuses, excuse{p, says})
	}
}

// checkQuorum is checkWhole for a PodGroup, of which no pod starts while the others could not make up the minimum.
func (v *view) checkQuorum(bound []*pod) {
	first := bound[0]
	g, members := first.podGroup, int64(len(first.podGroup.succeeded))
	var room int64
	for _, p := range v.pods {
		if leaving, placed := v.leaving[p]; p.podGroup == g && ((placed && !leaving) || slices.Contains(bound, p) || (!placed && p.bindRefused)) {
			if room += p.size[cpu]; !p.placeholder {
				members++
			}
		}
	}
	v.figures.quorums++
	isNew := len(g.succeeded) == 0 && !slices.ContainsFunc(v.running, func(p *pod) bool { return p.podGroup == g && !v.leaving[p] })
	switch {
	case g.deleted:
		v.fail(whole, "%s has started without its PodGroup", first.name)
	case members < int64(g.min) && (isNew || !first.placeholder):
		v.fail(whole, "%s has started, but its PodGroup has only %d of %d members", first.name, members, g.min)
	case isNew && room+int64(len(bound)) < g.reserve: // Each placeholder's share is rounded down.
		v.fail(whole, "%s has started with %dm of the %dm in its minResources", first.name, room, g.reserve)
	}
}

// checkGroupsAtRest finds pods that do not say what their group lacks, and reserves that are too large or too old.
func (v *view) checkGroupsAtRest() (faults []violation) {
	for _, e := range v.excuses {
		if g := e.pod.podGroup; !e.pod.placeholder && (g == nil || time.Since(g.changedAt) > gatherTime) &&
			!strings.Contains(e.pod.condition(v1.PodScheduled).Message, e.says) {
			faults = append(faults, violation{truthfulCause, fmt.Sprintf("%s does not say %q", e.pod.name, e.says)})
		}
	}
	for _, p := range v.running {
		if !p.placeholder || !p.hasReserve() || v.leaving[p] {
			continue
		}
		if time.Since(p.condition(v1.PodScheduled).LastTransitionTime.Time) > reserveTime {
			faults = append(faults, violation{cheapHolds, p.name + " has outlived its reserve's time"})
		}
		if v.usage(nil, func(o *pod) bool { return o.podGroup == p.podGroup && !v.leaving[o] })[cpu] > p.podGroup.reserve {
			faults = append(faults, violation{cheapHolds, p.name + " keeps more than its group's minResources"})
		}
	}
	return faults
}
