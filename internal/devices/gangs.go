package devices

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// GroupSize returns the size of a task group's member with the resources added
// that its devices are sure to count under as well. Core gives a member its
// placeholder's room only if the placeholder is no smaller in any resource.
func (l *Ledger) GroupSize(size workload.Resources) workload.Resources {
	units := map[string]workload.Resources{}
	for name := range size {
		if c := l.classes.providing(name); c != nil {
			units[name] = l.leastCharge(alternative{class: c.Name, resource: name})
		}
	}
	// Narrow classes come first, because a device that is counted under one of
	// them also counts under the wider classes.
	names := slices.SortedFunc(maps.Keys(units), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(units[b]), len(units[a])), cmp.Compare(a, b))
	})
	var held workload.Resources
	for _, name := range names {
		held = held.Add(units[name].Scale(max(0, size[name]-held[name])))
	}
	return size.Max(held)
}

// leastCharge returns the resources that every device for the alternative counts under.
func (l *Ledger) leastCharge(alt alternative) workload.Resources {
	l.recompute()
	var common workload.Resources
	for _, profile := range l.profiles {
		for _, one := range alt.groups(profile) {
			if common == nil {
				common = one.charge
			}
			common = capped(common, func(name string) int64 { return one.charge[name] })
		}
	}
	return common.Max(l.classes.unit(alt.class))
}

// SharedClaims are the claims of the members of a gang that have been charged so far.
type SharedClaims sets.Set[types.NamespacedName]

// Member returns the charge of a waiting pod that starts together with others.
// It leaves out the claims that they pay for, and reports whether there are any.
func (l *Ledger) Member(uid types.UID, paid SharedClaims) (charge Charge, shares bool) {
	p := l.pods[uid]
	if p == nil {
		return Charge{}, false
	}
	l.recompute()
	rest := *p
	rest.claims = slices.DeleteFunc(slices.Clone(p.claims), sets.Set[types.NamespacedName](paid).Has)
	sets.Set[types.NamespacedName](paid).Insert(p.claims...)
	if len(rest.claims) == len(p.claims) {
		return p.charge, false
	}
	charge = l.pendingCharge(l.podRequests(&rest))
	l.chargeModels(p, &charge)
	return charge, true
}
