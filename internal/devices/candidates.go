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
	// maxOutcomes bounds the outcomes listed for one shape, and maxSteps the
	// work to list them. Past either, one upper bound stands for the rest.
	maxOutcomes = 32
	maxSteps    = 4096
	// maxMemos bounds the number of distinct requests remembered.
	maxMemos = 1024
)

// An outcome is a price that some demands may come to. A lower rank is more wanted.
type outcome struct {
	price workload.Resources
	rank  int64
}

// outcomes is a set, by price.
type outcomes map[string]outcome

func (os outcomes) add(o outcome) {
	key := o.price.String()
	if known, found := os[key]; !found || o.rank < known.rank {
		os[key] = o
	}
}

// sorted puts the most wanted first, and among those the cheapest.
func (os outcomes) sorted() []outcome {
	keys := slices.SortedFunc(maps.Keys(os), func(a, b string) int {
		return cmp.Or(cmp.Compare(os[a].rank, os[b].rank), cmp.Compare(total(os[a].price), total(os[b].price)), cmp.Compare(a, b))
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

// candidates lists the prices that demands may come to on any node. Where no
// node could meet them, it gives what they ask for first, so that the pod waits
// for the right resource.
func (l *Ledger) candidates(demands []demand) []workload.Resources {
	key := fmt.Sprint(demands)
	if list, found := l.memos[key]; found {
		return list
	}
	all := outcomes{}
	for _, sh := range l.shapes {
		for _, o := range sh.outcomes(demands) {
			all.add(o)
		}
	}
	var list []workload.Resources
	for _, o := range all.sorted() {
		list = append(list, o.price)
	}
	if list == nil {
		list = []workload.Resources{l.classes.nominal(demands)}
	}
	if len(l.memos) >= maxMemos {
		clear(l.memos)
	}
	l.memos[key] = list
	return list
}

func (cs classes) nominal(demands []demand) workload.Resources {
	var sum workload.Resources
	for _, d := range demands {
		sum = sum.Add(cs.unit(d[0].class).Scale(max(d[0].count, 1)))
	}
	return sum
}

// outcomes lists the prices that demands may come to on a node of this shape.
// Whatever the allocator picks there, one of them is no less.
func (sh *shape) outcomes(demands []demand) []outcome {
	bound, possible := sh.bound(demands)
	if !possible {
		return nil
	}
	sums, complete, steps := []outcome{{}}, true, 0
	for _, d := range demands {
		ways, all := d.outcomes(sh)
		if steps += len(sums) * len(ways); steps > maxSteps {
			sums, complete = nil, false
			break
		}
		next := outcomes{}
		for _, sum := range sums {
			for _, way := range ways {
				if price := sum.price.Add(way.price); price.FitsIn(sh.capacity) {
					next.add(outcome{price, sum.rank + way.rank})
				}
			}
		}
		complete = complete && all && len(next) <= maxOutcomes
		sums = next.sorted()[:min(len(next), maxOutcomes)]
	}
	if !complete {
		sums = append(sums, outcome{price: bound, rank: lastRank})
	}
	return sums
}

// Ranks: an earlier alternative outranks any way to meet a later one.
const (
	alternativeRank = 1 << 20
	lastRank        = 1 << 60
)

// outcomes lists the ways to meet one demand, and reports whether that is all of them.
func (d demand) outcomes(sh *shape) (ways []outcome, complete bool) {
	for i, o := range d {
		lots := o.lots(sh)
		least, most := o.sizes(lots)
		for size := most; size >= least; size-- {
			rank := int64(i)*alternativeRank + most - size
			finished := pick(lots, size, nil, func(price workload.Resources) bool {
				ways = append(ways, outcome{price, rank})
				return len(ways) <= maxOutcomes
			})
			if !finished {
				return ways, false
			}
		}
	}
	return ways, true
}

// sizes returns how many of the devices in lots the option may take. If it
// cannot be met, most is below least.
func (o option) sizes(lots []lot) (least, most int64) {
	available := countOf(lots)
	switch {
	case o.count > 0:
		return o.count, min(o.count, available)
	case o.filtered:
		return 1, min(available, resourcev1.AllocationResultsMaxSize)
	default:
		return max(available, 1), available
	}
}

func countOf(lots []lot) (count int64) {
	for _, l := range lots {
		count += l.count
	}
	return count
}

// pick visits the price of each way to take size devices from lots, until visit
// returns false. One request never takes two shares of the same device.
func pick(lots []lot, size int64, taken workload.Resources, visit func(workload.Resources) bool) bool {
	if size == 0 {
		return visit(taken)
	}
	first, rest := lots[0], lots[1:]
	for n := min(size, first.count); n >= max(0, size-countOf(rest)); n-- {
		if !pick(rest, size-n, taken.Add(first.price.Scale(n)), visit) {
			return false
		}
	}
	return true
}

// bound returns no less than demands can take on a node of this shape, and no
// more than the node has. It is false if some demand cannot be met there.
func (sh *shape) bound(demands []demand) (workload.Resources, bool) {
	var sum workload.Resources
	for _, d := range demands {
		var worst workload.Resources
		for _, o := range d {
			lots := o.lots(sh)
			if least, most := o.sizes(lots); most >= least {
				var all workload.Resources
				for _, l := range lots {
					all = all.Add(l.price.Scale(l.count))
				}
				worst = worst.Max(capped(all, func(string) int64 { return most }))
			}
		}
		if worst.IsZero() {
			return nil, false
		}
		sum = sum.Add(worst)
	}
	return capped(sum, func(name string) int64 { return sh.capacity[name] }), true
}

func capped(r workload.Resources, limit func(name string) int64) workload.Resources {
	result := make(workload.Resources, len(r))
	for name, amount := range r {
		result[name] = min(amount, limit(name))
	}
	return result
}
