package devices

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

const (
	// maxOutcomes bounds the outcomes listed for one profile, and maxSteps the
	// work to list them. Past either limit, one upper bound replaces the
	// outcomes that are not listed.
	maxOutcomes = 32
	maxSteps    = 4096
	// maxCachedRequests bounds the number of distinct requests remembered.
	maxCachedRequests = 1024
)

// An outcome is one charge that a list of requests could lead to, depending on
// the devices that the allocator picks. The pod prefers a lower rank.
type outcome struct {
	charge workload.Resources
	rank   int64
}

// outcomes holds the best-ranked outcome for each distinct charge.
type outcomes map[string]outcome

func (os outcomes) add(o outcome) {
	key := o.charge.String()
	if known, found := os[key]; !found || o.rank < known.rank {
		os[key] = o
	}
}

// sorted orders the outcomes by rank, and those of one rank by the size of their charge.
func (os outcomes) sorted() []outcome {
	keys := slices.SortedFunc(maps.Keys(os), func(a, b string) int {
		return cmp.Or(cmp.Compare(os[a].rank, os[b].rank), cmp.Compare(total(os[a].charge), total(os[b].charge)), cmp.Compare(a, b))
	})
	list := make([]outcome, len(keys))
	for i, key := range keys {
		list[i] = os[key]
	}
	return list
}

func total(r workload.Resources) (sum float64) {
	for _, amount := range r {
		sum += float64(amount)
	}
	return sum
}

// candidates lists the charges that requests may come to on any node. Where no
// node could meet them, it gives what they ask for first, so that the pod waits
// for the right resource.
func (l *Ledger) candidates(requests []deviceRequest) []workload.Resources {
	key := fmt.Sprint(requests)
	if list, found := l.candidateCache[key]; found {
		return list
	}
	all := outcomes{}
	for _, profile := range l.profiles {
		for _, o := range profile.outcomes(requests) {
			all.add(o)
		}
	}
	var list []workload.Resources
	for _, o := range all.sorted() {
		list = append(list, o.charge)
	}
	if list == nil {
		list = []workload.Resources{l.classes.requestedCharge(requests)}
	}
	l.remember(key, list)
	return list
}

func (l *Ledger) remember(key string, list []workload.Resources) {
	if len(l.candidateCache) >= maxCachedRequests {
		clear(l.candidateCache)
	}
	l.candidateCache[key] = list
}

func (cs classes) requestedCharge(requests []deviceRequest) workload.Resources {
	var sum workload.Resources
	for _, request := range requests {
		sum = sum.Add(cs.unit(request[0].class).Scale(max(request[0].count, 1)))
	}
	return sum
}

// outcomes lists the charges that requests may come to on a node of this profile.
// Whatever the allocator picks there, at least one of them covers it.
func (profile *nodeProfile) outcomes(requests []deviceRequest) []outcome {
	bound, possible := profile.bound(requests)
	if !possible {
		return nil
	}
	sums, complete, steps := []outcome{{}}, true, 0
	for _, request := range requests {
		ways, all := request.outcomes(profile)
		if steps += len(sums) * len(ways); steps > maxSteps {
			sums, complete = nil, false
			break
		}
		next := outcomes{}
		for _, sum := range sums {
			for _, way := range ways {
				if charge := sum.charge.Add(way.charge); charge.FitsIn(profile.capacity) {
					next.add(outcome{charge, sum.rank + way.rank})
				}
			}
		}
		complete = complete && all && len(next) <= maxOutcomes
		sums = next.sorted()[:min(len(next), maxOutcomes)]
	}
	if !complete {
		sums = append(sums, outcome{charge: bound, rank: lastRank})
	}
	return sums
}

// These keep every way to meet an earlier alternative ahead of any way to meet a later one.
const (
	alternativeRank = 1 << 20
	lastRank        = 1 << 60
)

// outcomes lists the ways to meet one request, and reports whether that is all of them.
func (request deviceRequest) outcomes(profile *nodeProfile) (ways []outcome, complete bool) {
	for i, alt := range request {
		groups := alt.groups(profile)
		least, most := alt.sizes(groups)
		for size := most; size >= least; size-- {
			rank := int64(i)*alternativeRank + most - size
			finished := pick(groups, size, nil, func(charge workload.Resources) bool {
				ways = append(ways, outcome{charge, rank})
				return len(ways) <= maxOutcomes
			})
			if !finished {
				return ways, false
			}
		}
	}
	return ways, true
}

// sizes returns how many of the devices in groups the alternative may take. If it
// cannot be met, most is below least.
func (alt alternative) sizes(groups []deviceGroup) (least, most int64) {
	available := countOf(groups)
	switch {
	case alt.count > 0:
		return alt.count, min(alt.count, available)
	case alt.filtered:
		return 1, min(available, resourcev1.AllocationResultsMaxSize)
	default:
		return max(available, 1), available
	}
}

func countOf(groups []deviceGroup) (count int64) {
	for _, group := range groups {
		count += group.count
	}
	return count
}

// pick visits the charge of each way to take size devices from groups, until visit
// returns false. One request never takes two shares of the same device.
func pick(groups []deviceGroup, size int64, taken workload.Resources, visit func(workload.Resources) bool) bool {
	if size == 0 {
		return visit(taken)
	}
	first, rest := groups[0], groups[1:]
	for n := min(size, first.count); n >= max(0, size-countOf(rest)); n-- {
		if !pick(rest, size-n, taken.Add(first.charge.Scale(n)), visit) {
			return false
		}
	}
	return true
}

// bound returns an upper bound for what the requests can take on a node of this
// profile, capped at what the node has. It returns false if some request cannot
// be met there.
func (profile *nodeProfile) bound(requests []deviceRequest) (workload.Resources, bool) {
	var sum workload.Resources
	for _, request := range requests {
		var worst workload.Resources
		for _, alt := range request {
			groups := alt.groups(profile)
			if least, most := alt.sizes(groups); most >= least {
				var all workload.Resources
				for _, group := range groups {
					all = all.Add(group.charge.Scale(group.count))
				}
				worst = worst.Max(capped(all, func(string) int64 { return most }))
			}
		}
		if worst.IsZero() {
			return nil, false
		}
		sum = sum.Add(worst)
	}
	return capped(sum, func(name string) int64 { return profile.capacity[name] }), true
}

func capped(r workload.Resources, limit func(name string) int64) workload.Resources {
	result := make(workload.Resources, len(r))
	for name, amount := range r {
		result[name] = min(amount, limit(name))
	}
	return result
}
