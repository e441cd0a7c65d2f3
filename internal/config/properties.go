package config

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/apache/yunikorn-core/pkg/common/configs"
	"k8s.io/apimachinery/pkg/util/sets"
)

// PreemptionWithinQueue is the queue property that lets a pod preempt pods of
// lower priority in its own queue. Core stores it and does not act on it.
const PreemptionWithinQueue = "preemption.withinqueue"

// The values of PreemptionWithinQueue. Core is given them in lower case.
const (
	WithinQueueLowerPriority = "lowerpriority"
	WithinQueueDisabled      = "disabled"
)

// property is one row of the table of queue properties.
type property struct {
	fallback string
	set      setter
}

func knownProperties() map[string]property {
	delay := duration(new(time.Duration), time.Nanosecond)
	return map[string]property{
		configs.ApplicationSortPolicy:                    {"fifo", anyCase(sortPolicy)},
		configs.ApplicationSortPriority:                  {"enabled", anyCase(oneOf("enabled", "disabled"))},
		configs.ApplicationUnschedulableAsksBackoff:      {"0", integer(new(int64), 0, math.MaxInt64)},
		configs.ApplicationUnschedulableAsksBackoffDelay: {configs.DefaultAskBackOffDelay.String(), delay},
		configs.PriorityPolicy:                           {"default", anyCase(oneOf("default", "fence"))},
		configs.PriorityOffset:                           {"0", integer(new(int64), math.MinInt32, math.MaxInt32)},
		configs.PreemptionPolicy:                         {"default", anyCase(oneOf("default", "fence", "disabled"))},
		configs.PreemptionDelay:                          {configs.DefaultPreemptionDelay.String(), delay},
		configs.QuotaPreemptionDelay:                     {"0s", duration(new(time.Duration), 0)},
		PreemptionWithinQueue:                            {WithinQueueDisabled, anyCase(oneOf(WithinQueueLowerPriority, WithinQueueDisabled))},
	}
}

func sortPolicy(name string) (string, error) {
	// Core has retired this policy, and sorts by fifo in its place.
	if name == "stateaware" {
		return "fifo", nil
	}
	return oneOf("fifo", "fair")(name)
}

func (n *normalizer) queueProperties(owner place, given map[string]text) {
	if len(given) == 0 {
		return
	}
	known := knownProperties()
	for _, name := range slices.Sorted(maps.Keys(given)) {
		written, meant := given[name], strings.ToLower(strings.TrimSpace(name))
		at := owner.on(written.line)
		p, isKnown := known[meant]
		if !isKnown {
			n.fault(at, "unknown property %.80q; the nearest known property is %s", name, nearest{name, slices.Sorted(maps.Keys(known))})
			continue
		}
		if _, both := given[meant]; both && name != meant {
			n.fault(at, "%.80q and %s are the same property; give one of them", name, meant)
			continue
		}
		if value := strings.TrimSpace(written.value); value != "" {
			normal, err := p.set(value)
			if err != nil {
				n.fault(at, "%s %.80q: %v", meant, written.value, err)
				continue
			}
			written.value = normal
		}
		delete(given, name)
		given[meant] = written
	}
}

// queueProperty names a property that a queue sets.
type queueProperty struct{ path, name string }

// resetDroppedProperties makes a reload undo the properties that it removes.
// Core acts only on those that a queue has or inherits, and would keep the
// effect of a removed one until a restart. The root therefore gets its default.
func resetDroppedProperties(p *partition, before, after sets.Set[queueProperty]) {
	known := knownProperties()
	for dropped := range before.Difference(after) {
		property, isKnown := known[dropped.name]
		if !isKnown {
			continue
		}
		if p.root() == nil {
			p.Queues = []queue{{Name: text{value: configs.RootQueue}, Queues: p.Queues}}
		}
		root := p.root()
		if root.Properties == nil {
			root.Properties = map[string]text{}
		}
		if _, isSet := root.Properties[dropped.name]; !isSet {
			root.Properties[dropped.name] = text{value: property.fallback}
		}
	}
}
