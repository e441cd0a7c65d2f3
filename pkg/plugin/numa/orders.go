package numa

import "slices"

// maxSubsets bounds the work for pods of many different sizes that reach one node together.
const maxSubsets = 1024

// alike counts the pods that have one demand.
type alike struct {
	*demand
	count int
}

// admitInAnyOrder returns the states that admitting all of some pods can lead to, and
// whether they are admitted from every state and in every order. Binds run side by side,
// and a kubelet gives each pod the first zone that fits, so a small pod that overtakes
// a large one can take the only zone that had room for that.
func (r *report) admitInAnyOrder(from []state, pods []*demand) (states []state, always bool) {
	var groups []alike
	for _, d := range pods {
		if at := slices.IndexFunc(groups, func(g alike) bool { return g.key == d.key }); at >= 0 {
			groups[at].count++
		} else {
			groups = append(groups, alike{d, 1})
		}
	}
	// A subset of the pods is a number with one digit for each group, which says how many of it are admitted.
	subsets := 1
	for _, g := range groups {
		if subsets *= g.count + 1; subsets > maxSubsets {
			return nil, false
		}
	}
	reached := make([][]state, subsets)
	reached[0], always = slices.Clone(from), true
	for subset := range reached {
		reached[subset] = distinct(reached[subset])
		digit := 1
		for _, g := range groups {
			if subset/digit%(g.count+1) < g.count {
				for _, free := range reached[subset] {
					after := r.admit(free, g.demand)
					always = always && after != nil
					reached[subset+digit] = append(reached[subset+digit], after...)
				}
			}
			digit *= g.count + 1
		}
	}
	return reached[subsets-1], always
}
