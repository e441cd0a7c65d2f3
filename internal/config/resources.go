package config

import (
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/apache/yunikorn-core/pkg/common/resources"
	sicommon "github.com/apache/yunikorn-scheduler-interface/lib/go/common"
	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/config/forcore"
)

// maxGuaranteed keeps every sum of guarantees well within int64.
const maxGuaranteed = 1 << 62

// ResourceNames returns the resources that the queue file names, in no order.
func (c *Config) ResourceNames() []string { return slices.Collect(maps.Keys(c.resources)) }

// UnofferedResources warns of each resource that the queue file names and that
// is not among offered, which holds the names that Kubernetes uses. A limit on
// such a resource limits nothing. While nothing is offered, nothing can be told.
func (c *Config) UnofferedResources(offered []string) []Warning {
	if len(offered) == 0 {
		return nil
	}
	known := make([]string, len(offered))
	for i, name := range offered {
		known[i] = resourceName(name)
	}
	slices.Sort(known)
	var r report
	for _, name := range slices.Sorted(maps.Keys(c.resources)) {
		if !slices.Contains(known, name) {
			r.warn(c.resources[name], "no node offers the resource %.80q; the nearest offered resource is %s", name, nearest{name, known})
		}
	}
	return r.warnings
}

// resourceName returns core's name for a resource as people write it.
func resourceName(written string) string {
	written = strings.TrimSpace(written)
	switch lower := strings.ToLower(written); lower {
	case "cpu", "cpus", "vcore", "vcores":
		return sicommon.CPU
	case "mem", "memory":
		return sicommon.Memory
	case string(v1.ResourcePods), string(v1.ResourceEphemeralStorage):
		return lower
	}
	return written
}

// renameResource gives one entry of a mapping the name meant.
func renameResource[T string | float64](n *normalizer, at place, values map[string]scalar[T], name, meant string) {
	switch other, both := values[meant]; {
	case !utf8.ValidString(name):
		// Core makes the name a metric's label, and would panic.
		n.refuse(at, "the resource name %.80q is not text", name)
	case meant == "" || strings.ContainsFunc(meant, func(c rune) bool { return c == ' ' || !unicode.IsPrint(c) }):
		n.fault(at, "%.80q is not a resource name", name)
	case name == meant:
	case both && other.value != values[name].value:
		n.fault(at, "%.80q and %.80q are the same resource; give one of them", name, meant)
		delete(values, name)
	default:
		values[meant] = values[name]
		delete(values, name)
	}
	if _, found := n.resources[meant]; !found {
		n.resources[meant] = at
	}
}

func (n *normalizer) queueResources(at place, given *queueResources) {
	n.quantities(at, given.Guaranteed)
	n.maximum(at, given.Max)
}

func (n *normalizer) maximum(at place, given quantities) {
	n.quantities(at, given)
	if !n.asCoreReads && given.allZero() && forcore.Closes(maps.Keys(given)) {
		given[string(v1.ResourcePods)] = text{value: "0"}
	}
}

func (n *normalizer) quantities(owner place, given quantities) {
	const advice = "%.80q of %.80q: %v; write a whole number with an optional suffix, such as 8Gi, or 500m for vcore"
	for _, name := range slices.Sorted(maps.Keys(given)) {
		quantity, meant := given[name], resourceName(name)
		at := owner.on(quantity.line)
		_, errAsWritten := parseQuantity(name, quantity.value)
		switch _, err := parseQuantity(meant, quantity.value); {
		case err != nil && errAsWritten != nil:
			n.refuse(at, advice, quantity.value, name, err)
		case err != nil:
			n.fault(at, advice, quantity.value, name, err)
		case !n.asCoreReads || errAsWritten != nil:
			given[name] = text{strings.Join(strings.Fields(quantity.value), ""), quantity.line}
			renameResource(n, at, given, name, meant)
		}
	}
}

func (n *normalizer) addGuarantee(at place, given quantities) {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		amount, _ := parseQuantity(name, given[name].value) // A bad one has been refused.
		before := n.guaranteed[name]
		if n.guaranteed[name] += float64(amount); before <= maxGuaranteed && n.guaranteed[name] > maxGuaranteed {
			n.fault(at.on(given[name].line), "the guarantees of %.80q add up to more than 4Ei", name)
		}
	}
}

func parseQuantity(name, quantity string) (resources.Quantity, error) {
	if name == sicommon.CPU {
		return resources.ParseVCore(quantity)
	}
	return resources.ParseQuantity(quantity)
}

func (q quantities) allZero() bool {
	for name, quantity := range q {
		if amount, err := parseQuantity(name, quantity.value); err != nil || amount != 0 {
			return false
		}
	}
	return len(q) > 0
}
