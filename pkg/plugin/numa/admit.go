package numa

import (
	"cmp"
	"slices"
)

// This file has the kubelet's rules. Where they leave a choice, it returns a state for each outcome.

// maxStates bounds the states that are kept apart.
const maxStates = 128

// distinct drops the repeats among some states. If too many are left, their lower bound stands for them.
func distinct(states []state) []state {
	slices.SortFunc(states, slices.Compare)
	if states = slices.CompactFunc(states, slices.Equal); len(states) <= maxStates {
		return states
	}
	least := slices.Clone(states[0])
	for _, s := range states {
		for i := range least {
			least[i] = min(least[i], s[i])
		}
	}
	return []state{least}
}

// admission is a node while the containers of one pod are being admitted.
type admission struct {
	// reusable is what the pod's init containers have taken, and no later container has.
	free, reusable state
}

// admit returns what may be free once a pod has been admitted, or nil if the kubelet may refuse it.
func (r *report) admit(free state, d *demand) []state {
	containers := d.containers
	if r.podScope {
		containers = []container{{amounts: d.peak}}
	}
	outcomes := []admission{{free, make(state, len(free))}}
	for _, c := range containers {
		need := r.request(c.amounts)
		if need.isZero() {
			continue
		}
		var next []admission
		for _, a := range outcomes {
			set := r.choose(a, need)
			if set == 0 {
				return nil
			}
			next = append(next, r.allocate(a, set, need, c.ends)...)
		}
		outcomes = next
	}
	states := make([]state, len(outcomes))
	for i, a := range outcomes {
		states[i] = a.free
	}
	return states
}

// width returns the fewest zones that could hold a request on an empty node. The CPUs, the
// memory and each kind of device have a width of their own, and agreed is set if they are equal.
func (r *report) width(need request) (widest int, agreed bool) {
	var widths []int
	for i, amount := range need {
		if amount > 0 && !isMemory(r.resources[i]) {
			widths = append(widths, fewestZones(r.of(r.capacity, i), amount))
		}
	}
	if memory := r.memoryWidth(need); memory > 0 {
		widths = append(widths, memory)
	}
	return slices.Max(widths), slices.Min(widths) == slices.Max(widths)
}

// memoryWidth is one width for memory and huge pages. Unlike the others, it leaves out what is reserved.
func (r *report) memoryWidth(need request) (width int) {
	for i, amount := range need {
		if amount > 0 && isMemory(r.resources[i]) {
			width = max(width, fewestZones(r.of(r.allocatable, i), amount))
		}
	}
	return width
}

func fewestZones(sizes []int64, amount int64) int {
	if amount <= slices.Max(sizes) {
		return 1
	}
	largestFirst := slices.SortedFunc(slices.Values(sizes), func(a, b int64) int { return cmp.Compare(b, a) })
	for i, size := range largestFirst {
		if amount -= size; amount <= 0 {
			return i + 1
		}
	}
	return len(sizes)
}

// choose returns the zones that the kubelet gives a request, or none.
func (r *report) choose(a admission, need request) zoneSet {
	width, agreed := r.width(need)
	if !agreed || (r.singleZone && width > 1) {
		return 0
	}
	room := combine(a.free, +1, a.reusable)
	spansMemory := r.memoryWidth(need) > 1
	for set := range r.zoneSets(width) {
		if r.holds(set, room, need) && r.coversReusable(set, a.reusable, need) && (!spansMemory || !r.memoryInUse(set, room)) {
			return set
		}
	}
	return 0
}

// coversReusable is the rule that a container goes where the CPUs and devices of the init containers are.
func (r *report) coversReusable(set zoneSet, reusable state, need request) bool {
	for i, amount := range need {
		if amount > 0 && !isMemory(r.resources[i]) && (r.allZones()&^set).sum(r.of(reusable, i)) > 0 {
			return false
		}
	}
	return true
}

// memoryInUse matters because memory that spans several zones shares them with no other pod's.
func (r *report) memoryInUse(set zoneSet, free state) bool {
	for i, name := range r.resources {
		if isMemory(name) && set.sum(r.of(free, i)) < set.sum(r.of(r.allocatable, i)) {
			return true
		}
	}
	return false
}

func (r *report) closeMemory(set zoneSet, free state) {
	for i, name := range r.resources {
		for _, z := range set.members() {
			if isMemory(name) {
				r.of(free, i)[z] = 0
			}
		}
	}
}

// allocate takes what is reusable first, and the rest from what is free.
func (r *report) allocate(a admission, set zoneSet, need request, ends bool) (outcomes []admission) {
	rest, reusable := slices.Clone(need), slices.Clone(a.reusable)
	for i := range rest {
		for _, z := range set.members() {
			reused := min(rest[i], r.of(reusable, i)[z])
			rest[i] -= reused
			r.of(reusable, i)[z] -= reused
		}
	}
	for _, free := range r.shift(a.free, -1, set, a.free, rest) {
		if r.memoryWidth(need) > 1 {
			r.closeMemory(set, free)
		}
		if ends {
			reusable = combine(a.reusable, +1, combine(a.free, -1, free))
		}
		outcomes = append(outcomes, admission{free, reusable})
	}
	return outcomes
}

// shift adds a request to what is free in some zones, or takes it off, by no more in each zone than room has.
func (r *report) shift(free state, sign int64, set zoneSet, room state, need request) []state {
	states := []state{slices.Clone(free)}
	for i, amount := range need {
		if amount == 0 {
			continue
		}
		var next []state
		for _, way := range splits(set, r.of(room, i), amount, isDevice(r.resources[i])) {
			for _, s := range states {
				s = slices.Clone(s)
				for z, part := range way {
					r.of(s, i)[z] += sign * part
				}
				next = append(next, s)
			}
		}
		states = distinct(next)
	}
	return states
}
