package numa

import (
	"cmp"
	"iter"
	"math/bits"
	"slices"
)

// zoneSet has a bit for each zone of a report.
type zoneSet uint

func (r *report) allZones() zoneSet { return 1<<r.zones - 1 }

// zoneSets returns the sets of one width, in the order in which a kubelet prefers them.
func (r *report) zoneSets(width int) iter.Seq[zoneSet] {
	return func(yield func(zoneSet) bool) {
		for set := zoneSet(1)<<width - 1; set <= r.allZones() && yield(set); {
			// The next number with as many bits has the top bit of the lowest run one higher, and the rest of that run at the bottom.
			carried := set + set&-set
			set = carried | (1<<(width-bits.OnesCount(uint(carried))) - 1)
		}
	}
}

func (set zoneSet) members() (zones []int) {
	for ; set != 0; set &= set - 1 {
		zones = append(zones, bits.TrailingZeros(uint(set)))
	}
	return zones
}

func (set zoneSet) sum(byZone []int64) (total int64) {
	for ; set != 0; set &= set - 1 {
		total += byZone[bits.TrailingZeros(uint(set))]
	}
	return total
}

// holds reports whether some zones together have all that is needed.
func (r *report) holds(set zoneSet, room state, need request) bool {
	for i, amount := range need {
		if set.sum(r.of(room, i)) < amount {
			return false
		}
	}
	return true
}

// splits returns the ways, by zone, in which an amount may be divided among zones that have room for it.
// A kubelet fills one zone after another with CPUs and memory. A device plugin may spread its devices instead.
func splits(set zoneSet, room []int64, amount int64, spreads bool) (ways [][]int64) {
	zones := set.members()
	for first := range zones {
		way, left := make([]int64, len(room)), amount
		for i := range zones {
			z := zones[(first+i)%len(zones)]
			way[z] = min(left, room[z])
			left -= way[z]
		}
		ways = append(ways, way)
	}
	if !spreads || len(zones) == 1 {
		return ways
	}
	// What is left over is shared evenly, beginning with the zone that can keep least of it.
	slices.SortFunc(zones, func(a, b int) int { return cmp.Compare(room[a], room[b]) })
	even, spare := make([]int64, len(room)), set.sum(room)-amount
	for i, z := range zones {
		kept := min(room[z], spare/int64(len(zones)-i))
		even[z], spare = room[z]-kept, spare-kept
	}
	return append(ways, even)
}
