package cli

import (
	"fmt"
	"maps"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/bridle-scheduler/bridle/internal/api"
)

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprint(n, " ", noun, "s")
}

func since(now, then time.Time) string { return duration.HumanDuration(max(0, now.Sub(then))) }

// until is empty for a time that is not known.
func until(now time.Time, then *metav1.Time) string {
	switch {
	case then == nil:
		return ""
	case !then.After(now):
		return "now"
	default:
		return "in " + duration.HumanDuration(then.Sub(now))
	}
}

// amountsText keeps a column narrow unless it is to show all: it has only the devices, or else only CPU and memory.
func amountsText(amounts v1.ResourceList, all bool) string {
	main := func(keep func(string) bool) v1.ResourceList {
		kept := maps.Clone(amounts)
		maps.DeleteFunc(kept, func(name v1.ResourceName, _ resource.Quantity) bool { return !all && !keep(string(name)) })
		return kept
	}
	if devices := main(api.IsDevice); len(devices) > 0 {
		return api.Text(devices)
	}
	return api.Text(main(api.IsMain))
}

// placesText names nodes, as in "node-1 (2 pods), node-2".
func placesText(places api.Some[api.Placement]) string {
	var nodes []string
	for _, place := range places.Items {
		if place.Pods > 1 {
			place.Node += " (" + count(place.Pods, "pod") + ")"
		}
		nodes = append(nodes, place.Node)
	}
	if more := places.Total - len(nodes); more > 0 {
		return fmt.Sprintf("%s and %s", strings.Join(nodes, ", "), count(more, "more node"))
	}
	return strings.Join(nodes, ", ")
}

// qualified takes an empty name for one that the user may not know.
func qualified(namespace, name string) string {
	if name == "" {
		return "(another namespace)"
	}
	return namespace + "/" + name
}
