package config

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/yunikorn-core/pkg/common/configs"
	"github.com/apache/yunikorn-core/pkg/common/resources"
	"github.com/apache/yunikorn-core/pkg/scheduler/placement/types"
)

// This file checks what core's validator lets through. What core would fail on
// later is refused; what it would silently ignore gets a warning.

func checkPartitions(r *report, root place, partitions []configs.PartitionConfig) {
	root = root.field("partitions")
	hasDefault := false
	for partition, at := range located(partitions, root) {
		name := partitionName(partition)
		at = at.about(fmt.Sprintf("partition %.80q", name))
		switch {
		case name == configs.DefaultPartition:
			hasDefault = true
		case strings.HasPrefix(name, "["):
			r.refuse(at, `the name must not start with "["`)
		default:
			r.warn(at, `gets no nodes or pods; they all go to "default"`)
		}
		checkPartition(r, at, partition)
	}
	if !hasDefault {
		r.refuse(root, `there is no partition "default", which all nodes and pods go to`)
	}
}

func checkPartition(r *report, at place, partition configs.PartitionConfig) {
	if resolver := partition.UserGroupResolver.Type; !slices.Contains([]string{"", "os", "ldap", "test"}, resolver) {
		r.warn(at.field("usergroupresolver"), "usergroupresolver %.80q is neither os nor ldap; ignored", resolver)
	}
	weights := partition.NodeSortPolicy.ResourceWeights
	for name, at := range locatedKeys(weights, at.field("nodesortpolicy").field("resourceweights")) {
		if math.IsNaN(weights[name]) || math.IsInf(weights[name], 0) {
			r.refuse(at, "the weight of %.80q must be a finite number", name)
		}
		checkResourceName(r, at, name)
	}
	checkLimits(r, at, partition.Limits)
	for rule, at := range located(partition.PlacementRules, at.field("placementrules")) {
		checkRule(r, at, rule)
	}

	parent := parentOfTopQueues(partition)
	for queue, at := range located(partition.Queues, at.field("queues")) {
		if parent == "" && queue.Name != configs.RootQueue {
			r.refuse(at.about(""), "the top queue must be spelled %q, not %q", configs.RootQueue, queue.Name)
		}
		checkQueue(r, at, parent, queue)
	}
}

// parentOfTopQueues is "" if the file has a root queue. If not, core adds one.
func parentOfTopQueues(partition configs.PartitionConfig) string {
	if len(partition.Queues) == 1 && strings.EqualFold(partition.Queues[0].Name, configs.RootQueue) {
		return ""
	}
	return configs.RootQueue
}

func queuePath(parent string, queue configs.QueueConfig) string {
	return strings.TrimPrefix(fmt.Sprintf("%s.%.80s", parent, queue.Name), ".")
}

func checkQueue(r *report, at place, parent string, queue configs.QueueConfig) {
	path := queuePath(parent, queue)
	if err := configs.IsQueueNameValid(queue.Name); err != nil {
		r.refuse(at.about(fmt.Sprintf("queue %q", path)), "%v", err)
		return
	}
	at = at.about("queue " + path)
	checkACL(r, at.field("submitacl"), queue.SubmitACL)
	checkACL(r, at.field("adminacl"), queue.AdminACL)
	checkResources(r, at.field("resources"), queue.Resources)
	if parent != "" && strings.EqualFold(queue.Name, configs.RootQueue) && len(queue.Resources.Max)+len(queue.Resources.Guaranteed) > 0 {
		r.warn(at.field("resources"), "core ignores the resources of any queue named root")
	}
	checkProperties(r, at.field("properties"), queue.Properties)
	checkLimits(r, at, queue.Limits)
	if len(queue.Limits) > 0 && path != strings.ToLower(path) {
		r.warn(at.field("limits"), "core applies limits only where the queue's whole path is written in lower case")
	}

	if template := at.field("childtemplate"); parent == "" || queue.Parent || len(queue.Queues) > 0 {
		checkResources(r, template.field("resources"), queue.ChildTemplate.Resources)
		checkProperties(r, template.field("properties"), queue.ChildTemplate.Properties)
	} else if len(template.entries()) > 0 {
		r.warn(template, `childtemplate is ignored without "parent: true"`)
	}
	for child, at := range located(queue.Queues, at.field("queues")) {
		checkQueue(r, at, path, child)
	}
}

func checkLimits(r *report, owner place, limits []configs.Limit) {
	for limit, at := range located(limits, owner.field("limits")) {
		checkQuantities(r, at.field("maxresources"), limit.MaxResources)
	}
}

func checkResources(r *report, at place, given configs.Resources) {
	checkQuantities(r, at.field("guaranteed"), given.Guaranteed)
	checkQuantities(r, at.field("max"), given.Max)
	if most, err := resources.NewResourceFromConf(given.Max); err == nil && len(given.Max) > 0 && resources.IsZero(most) {
		r.warn(at.field("max"), "max has only zeros, which core reads as no limit")
	}
}

func checkQuantities(r *report, at place, quantities map[string]string) {
	for name, at := range locatedKeys(quantities, at) {
		if _, err := resources.NewResourceFromConf(map[string]string{name: quantities[name]}); err != nil {
			r.refuse(at, "%.80q of %.80q: %v; write a whole number with an optional suffix, such as 8Gi, or 500m for vcore", quantities[name], name, err)
		}
		checkResourceName(r, at, name)
	}
}

func checkResourceName(r *report, at place, name string) {
	// Core makes the name a metric's label, and would panic.
	if !utf8.ValidString(name) {
		r.refuse(at, "the resource name %.80q is not text", name)
	}
	for _, alias := range [][2]string{{"cpu", "vcore"}, {"vcores", "vcore"}, {"vcore", "vcore"}, {"mem", "memory"}, {"memory", "memory"}} {
		if spelling, meant := alias[0], alias[1]; strings.EqualFold(name, spelling) && name != meant {
			r.warn(at, "no pod asks for %q; core calls it %s", name, meant)
		}
	}
}

// checkRule matters most at start-up, where one bad rule makes core drop all rules.
func checkRule(r *report, at place, rule configs.PlacementRule) {
	at = at.about(fmt.Sprintf("placement rule %.80q", rule.Name))
	known := []string{types.Provided, types.User, types.Tag, types.Fixed}
	name, value := strings.ToLower(rule.Name), strings.ToLower(rule.Value)
	switch {
	case !slices.Contains(known, name):
		r.refuse(at, "unknown rule; the nearest known rule is %s", nearest{name, known})
	case value == "" && (name == types.Tag || name == types.Fixed):
		r.refuse(at, "needs a value")
	case name == types.Fixed && strings.HasPrefix(value, configs.RootQueue) && rule.Parent != nil:
		r.refuse(at, "cannot have both a parent rule and a value that starts with root")
	case name == types.Fixed:
		for part := range strings.SplitSeq(value, configs.DOT) {
			if err := configs.IsQueueNameValid(part); err != nil {
				r.refuse(at.field("value"), "%.80q: %v", rule.Value, err)
				break
			}
		}
	}
	if filter := rule.Filter.Type; filter != "deny" && strings.EqualFold(filter, "deny") {
		r.warn(at.field("filter").field("type"), "core reads filter type %q as allow; write deny", filter)
	}
	if rule.Parent != nil {
		checkRule(r, at.field("parent"), *rule.Parent)
	}
}

func checkProperties(r *report, at place, properties map[string]string) {
	if len(properties) == 0 {
		return
	}
	delay := duration(new(time.Duration), time.Nanosecond)
	checks := map[string]setter{
		configs.ApplicationSortPolicy:                    oneOf("fifo", "fair"),
		configs.ApplicationSortPriority:                  anyCase(oneOf("enabled", "disabled")),
		configs.ApplicationUnschedulableAsksBackoff:      integer(new(int64), 0, math.MaxInt64),
		configs.ApplicationUnschedulableAsksBackoffDelay: delay,
		configs.PriorityPolicy:                           anyCase(oneOf("default", "fence")),
		configs.PriorityOffset:                           integer(new(int64), math.MinInt32, math.MaxInt32),
		configs.PreemptionPolicy:                         anyCase(oneOf("default", "fence", "disabled")),
		PreemptionWithinQueue:                            anyCase(oneOf(WithinQueueLowerPriority, WithinQueueDisabled)),
		configs.PreemptionDelay:                          delay,
		configs.QuotaPreemptionDelay:                     duration(new(time.Duration), 0),
	}
	known := slices.Sorted(maps.Keys(checks))
	for name, at := range locatedKeys(properties, at) {
		if check, ok := checks[name]; !ok {
			r.warn(at, "unknown property %.80q; the nearest known property is %s", name, nearest{name, known})
		} else if _, err := check(properties[name]); err != nil {
			r.warn(at, "%s %.80q: %v; core uses its default", name, properties[name], err)
		}
	}
}
