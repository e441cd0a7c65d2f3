package impact

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/api"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

// only returns the amounts, zeros included, of the resources that names has.
func only(amounts, names workload.Resources) workload.Resources {
	chosen := workload.Resources{}
	for name := range names {
		chosen[name] = amounts[name]
	}
	return chosen
}

// above returns the amounts that are greater than the other's.
func above(amounts, other workload.Resources) workload.Resources {
	return only(amounts, amounts.Sub(other).Max(nil))
}

// amounts lists resources as Kubernetes writes them, devices first.
func amounts(r workload.Resources) string {
	list := r.List()
	var items []string
	for _, name := range slices.SortedFunc(maps.Keys(list), func(a, b v1.ResourceName) int { return api.CompareResources(string(a), string(b)) }) {
		quantity := list[name]
		items = append(items, api.ShortName(string(name))+"="+quantity.String())
	}
	return strings.Join(items, " ")
}

// String says what a queue has to lose.
func (u usage) String() string {
	jobs := fmt.Sprintf("%d running and %d waiting job(s)", u.running, u.waiting)
	if u.used.IsZero() {
		return jobs
	}
	return jobs + ", and uses " + amounts(u.used)
}
