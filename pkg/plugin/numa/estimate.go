package numa

import (
	"cmp"
	"slices"
	"time"
)

// A report says how much of each zone is in use, but not by whom, and it lags behind
// the node. This file works out what may be free now. Where a pod's zone cannot be
// known, it keeps a state for each zone that the pod may have.

// reportDelay is the time in which an exporter is taken to have seen a pod. One that finds
// nothing changed writes nothing, as when a pod has taken the place of an equal one.
const reportDelay = 2 * time.Minute

// standing says how likely a report is to contain a pod. The most likely come first.
type standing int

const (
	older standing = iota
	ended
	// sameSecond pods were bound in the second in which the report was written.
	sameSecond
	newer
)

// entry is a bound pod that is held against a report.
type entry struct {
	resident
	standing standing
	gone     bool
}

// corrections are what a report has to be changed by.
type corrections struct {
	// returned is what it contains of pods that have gone.
	returned []request
	// missing is what it lacks of pods whose zones are not known.
	missing []request
	// replayed are the pods that it lacks, and whose admission can be played again on it.
	replayed []*demand
	// unexplained is the use in it that belongs to no known pod.
	unexplained request
	// spansMemory is set if a pod that stays has memory from several zones.
	spansMemory bool
}

// estimate returns the states that the node may be in once its kubelet has seen all
// bound pods, and the demands of the pods that are not bound yet.
func (r *record) estimate(present, removed []resident, now time.Time) (states []state, unbound []*demand) {
	for _, p := range present {
		if p.boundAt.IsZero() && !r.request(p.peak).isZero() {
			unbound = append(unbound, p.demand)
		}
	}
	c := r.correct(r.entries(present, removed, now), len(removed) == 0 && r.hasAllReserved(present))
	states = r.giveBack(c.returned)
	states = r.takeAnywhere(states, c.missing, c.unexplained)
	if replayed, _ := r.admitInAnyOrder(states, c.replayed); len(replayed) > 0 {
		states = replayed
	} else {
		for _, d := range c.replayed {
			states = r.takeAnywhere(states, append(r.parts(d), r.surplus(d)), c.unexplained)
		}
	}
	if c.spansMemory {
		states = r.withoutSharedMemory(states)
	}
	return states, unbound
}

// hasAllReserved is false from when the scheduler has seen a pod end until the record has too.
func (r *record) hasAllReserved(present []resident) bool {
	count := 0
	for _, p := range present {
		if _, found := r.reserved[p.uid]; found {
			count++
		}
	}
	return count == len(r.reserved)
}

// entries returns the bound pods, in the order of their standing.
func (r *record) entries(present, removed []resident, now time.Time) (entries []entry) {
	for i, p := range slices.Concat(present, removed, r.ended) {
		e := entry{resident: p, standing: r.standingOf(p, now), gone: i >= len(present)}
		if i >= len(present)+len(removed) {
			e.standing = ended
		}
		if !p.boundAt.IsZero() && (!e.gone || !slices.ContainsFunc(entries, func(known entry) bool { return known.uid == p.uid })) {
			entries = append(entries, e)
		}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.standing, b.standing), a.boundAt.Compare(b.boundAt), cmp.Compare(a.uid, b.uid))
	})
	return entries
}

func (r *record) standingOf(p resident, now time.Time) standing {
	switch _, reserved := r.reserved[p.uid]; {
	case now.Sub(p.boundAt) >= reportDelay:
		return older
	case reserved || p.boundAt.After(r.written):
		return newer
	case p.boundAt.Equal(r.written):
		return sameSecond
	default:
		return older
	}
}

// correct takes a pod to be in the report as far as the report has use that no likelier pod
// explains. Use that no pod explains stays, since the exporter knows the node better.
func (r *record) correct(entries []entry, mayReplay bool) (c corrections) {
	unexplained := r.totals(r.used(r.available))
	hold := func(e entry, part request) {
		reported, missing := make(request, len(part)), slices.Clone(part)
		for i, amount := range part {
			if e.standing != newer && amount <= unexplained[i] {
				reported[i], missing[i], unexplained[i] = amount, 0, unexplained[i]-amount
			}
		}
		if e.gone {
			c.returned = append(c.returned, reported)
		} else {
			c.missing, c.spansMemory = append(c.missing, missing), c.spansMemory || r.memoryWidth(part) > 1
		}
	}
	var held []entry
	for _, e := range entries {
		if mayReplay && e.standing == newer && r.reserved[e.uid] {
			c.replayed = append(c.replayed, e.demand)
			continue
		}
		held = append(held, e)
		for _, part := range r.parts(e.demand) {
			hold(e, part)
		}
	}
	// These come last, because exporters mostly do not see them.
	for _, e := range held {
		hold(e, r.surplus(e.demand))
	}
	c.unexplained = unexplained
	return c
}

// parts returns what a running pod has, in the parts that are each aligned by themselves.
func (r *report) parts(d *demand) (parts []request) {
	if r.podScope {
		return []request{r.request(d.running)}
	}
	for _, c := range d.containers {
		if !c.ends {
			parts = append(parts, r.request(c.amounts))
		}
	}
	return parts
}

// surplus returns what init containers had beyond that, which the kubelet keeps for as long as the pod lives.
func (r *report) surplus(d *demand) request {
	surplus := r.request(d.peak)
	for i, amount := range r.request(d.running) {
		surplus[i] -= amount
	}
	return surplus
}

// giveBack returns what may be free once some of the report's use has ended.
func (r *report) giveBack(parts []request) []state {
	free := slices.Clone(r.available)
	for i, used := range r.totals(r.used(free)) {
		for _, part := range parts {
			used -= part[i]
		}
		// If all use of a resource ends, it does not matter who had which zone.
		if used == 0 {
			copy(r.of(free, i), r.of(r.allocatable, i))
			for _, part := range parts {
				part[i] = 0
			}
		}
	}
	states := []state{free}
	for _, part := range slices.DeleteFunc(parts, request.isZero) {
		if next := r.shiftAnywhere(states, +1, part, r.used); next != nil {
			states = next
		}
	}
	return states
}

// takeAnywhere charges parts whose zones are not known. Unexplained use may be that of a
// pod which ended before a restart, so a part may also be in a zone that seems too full for it.
func (r *report) takeAnywhere(states []state, parts []request, unexplained request) []state {
	roomIn := func(free state) state {
		room := slices.Clone(free)
		for at := range room {
			room[at] = min(r.allocatable[at], room[at]+unexplained[at/r.zones])
		}
		return room
	}
	// Parts of several zones go last, since their worst case leaves no room for those that follow.
	parts = slices.DeleteFunc(parts, request.isZero)
	slices.SortStableFunc(parts, func(a, b request) int {
		one, _ := r.width(a)
		other, _ := r.width(b)
		return cmp.Compare(one, other)
	})
	for _, part := range parts {
		next := r.shiftAnywhere(states, -1, part, roomIn)
		if next == nil {
			// The states are lower bounds, so the part may be in a zone that has no room in any of them.
			next = r.shiftAnywhere(states, -1, part, func(state) state { return r.allocatable })
		}
		if next != nil {
			states = next
		}
	}
	for _, free := range states {
		for at := range free {
			free[at] = max(0, free[at])
		}
	}
	return states
}

// shiftAnywhere frees or takes a part in every set of zones that has room for it. It returns nil if none has.
func (r *report) shiftAnywhere(states []state, sign int64, part request, roomIn func(free state) state) (next []state) {
	width, _ := r.width(part)
	for _, free := range states {
		room := roomIn(free)
		for set := range r.zoneSets(width) {
			if !r.holds(set, room, part) {
				continue
			}
			next = append(next, r.shift(free, sign, set, room, part)...)
			if sign < 0 && width > 1 {
				// Pods that have ended since may have had any share of these zones, so nothing is sure to be left.
				next = append(next, r.shift(free, sign, set, room, r.allIn(set, room, part))...)
			}
		}
	}
	return distinct(next)
}

// allIn returns all that some zones have of the resources in a part.
func (r *report) allIn(set zoneSet, room state, part request) request {
	all := make(request, len(part))
	for i, amount := range part {
		if amount > 0 {
			all[i] = set.sum(r.of(room, i))
		}
	}
	return all
}

// withoutSharedMemory closes the memory of each zone that may belong to a pod whose memory spans several.
func (r *report) withoutSharedMemory(states []state) []state {
	for _, free := range states {
		for set := range r.zoneSets(1) {
			if r.memoryInUse(set, free) {
				r.closeMemory(set, free)
			}
		}
	}
	return states
}
