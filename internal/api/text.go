package api

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
)

// Text spells amounts for people, devices first, as in "8 nvidia.com/gpu, 4 cpu, 16Gi memory".
func Text(amounts v1.ResourceList) string {
	var parts []string
	for _, name := range slices.SortedFunc(maps.Keys(amounts), func(a, b v1.ResourceName) int { return CompareResources(string(a), string(b)) }) {
		amount := amounts[name]
		parts = append(parts, amount.String()+" "+ShortName(string(name)))
	}
	return strings.Join(parts, ", ")
}

func (l *Limit) String() string {
	switch {
	case l.User != "":
		return fmt.Sprintf("the limit of user %s in queue %s", l.User, l.Queue)
	case l.Group != "":
		return fmt.Sprintf("the limit of group %s in queue %s", l.Group, l.Queue)
	default:
		return "the maximum of queue " + l.Queue
	}
}
