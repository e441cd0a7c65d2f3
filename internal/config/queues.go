package config

import (
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/apache/yunikorn-core/pkg/common/configs"
	"go.yaml.in/yaml/v3"
)

const queueFileSuffix = ".yaml"

// PreemptionWithinQueue is the queue property that lets a pod preempt pods of
// lower priority in its own queue. Core stores it and does not act on it.
const PreemptionWithinQueue = "preemption.withinqueue"

// The values of PreemptionWithinQueue.
const (
	WithinQueueLowerPriority = "lowerpriority"
	WithinQueueDisabled      = "disabled"
)

func (c *Config) queueKey() string {
	return c.PolicyGroup + queueFileSuffix
}

// readQueues sets Queues. running is the configuration in force, nil at start-up.
func (c *Config) readQueues(r *report, running *Config) {
	at := place{key: c.queueKey()}
	documents, ok := parseYAML(r, at, c.given[at.key])
	if !ok {
		return
	}
	c.partitions = []string{configs.DefaultPartition}
	if len(documents) > 1 {
		r.warn(documents[1], "only the first YAML document is read")
	}
	if len(documents) > 0 && !c.readQueueFile(r, documents[0]) {
		return
	}
	if running == nil {
		return
	}

	if !slices.Equal(c.partitions, running.partitions) {
		r.refuse(at, "the partitions cannot change from %.80q to %.80q without a restart", running.partitions, c.partitions)
	}
	if c.userResolver != running.userResolver {
		r.warn(at, "usergroupresolver needs a restart to become %.80q; it stays %.80q", c.userResolver, running.userResolver)
		c.userResolver = running.userResolver
	}
}

func (c *Config) readQueueFile(r *report, root place) bool {
	before := len(r.refusal)
	refused := func() bool { return len(r.refusal) > before }

	var file configs.SchedulerConfig
	mended := checkShape(r, root, reflect.TypeOf(file))
	if refused() {
		return false
	}
	if err := root.node.Decode(&file); err != nil {
		refuseYAML(r, root, err)
		return false
	}
	if checkPartitions(r, root, file.Partitions); refused() {
		return false
	}
	if validateWithCore(r, root, file); refused() {
		return false
	}

	c.partitions = nil
	for _, partition := range file.Partitions {
		c.partitions = append(c.partitions, partitionName(partition))
	}
	slices.Sort(c.partitions)
	// Core has one resolver for all partitions: the first one's.
	c.userResolver = file.Partitions[0].UserGroupResolver.Type

	// Core gets the user's own text wherever it reads that as we did.
	c.Queues = c.given[root.key]
	if mended || !readsStrictly(c.Queues, file) {
		text, err := yaml.Marshal(root.node)
		if c.Queues = string(text); err != nil || !readsStrictly(c.Queues, file) {
			r.refuse(root, "uses YAML that core cannot read")
		}
	}
	return !refused()
}

// readsStrictly reports whether core's way of decoding text gives want.
func readsStrictly(text string, want configs.SchedulerConfig) bool {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	var got configs.SchedulerConfig
	return decoder.Decode(&got) == nil && reflect.DeepEqual(got, want)
}

func partitionName(partition configs.PartitionConfig) string {
	if partition.Name == "" || strings.EqualFold(partition.Name, configs.DefaultPartition) {
		return configs.DefaultPartition
	}
	return partition.Name
}

// checkShape refuses fields and kinds of value that core's type t does not
// have. It mends the spelling of Booleans and counts in place, and reports
// whether it did.
func checkShape(r *report, at place, t reflect.Type) (mended bool) {
	if at.isNull() {
		return false
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch kind := t.Kind(); {
	case kind == reflect.Slice && !at.is(yaml.SequenceNode):
		r.refuse(at, `must be a list, with "- " before each item`)
	case kind == reflect.Slice:
		for _, item := range at.items() {
			mended = checkShape(r, item, t.Elem()) || mended
		}
	case (kind == reflect.Struct || kind == reflect.Map) && !at.is(yaml.MappingNode):
		r.refuse(at, `must be a mapping of "name: value" lines`)
	case kind == reflect.Struct:
		return checkFields(r, at, t)
	case kind == reflect.Bool:
		return mendScalar(r, at, t, boolean(new(bool)))
	case kind == reflect.Uint64:
		return mendScalar(r, at, t, integer(new(int64), 0, math.MaxInt64))
	}
	return mended
}

func checkFields(r *report, at place, t reflect.Type) (mended bool) {
	names := make([]string, t.NumField())
	for i := range names {
		names[i] = strings.ToLower(t.Field(i).Name)
	}
	for _, e := range at.entries() {
		i := slices.Index(names, e.name)
		if i < 0 {
			r.refuse(e.about(""), "unknown field %.80q; the nearest known field is %s", e.name, nearest{e.name, names})
			continue
		}
		mended = checkShape(r, e.about(e.name), t.Field(i).Type) || mended
	}
	return mended
}

// mendScalar rewrites a value in its normal form, if core could not read it as it stands.
func mendScalar(r *report, at place, t reflect.Type, set setter) (mended bool) {
	if at.node.Decode(reflect.New(t).Interface()) == nil {
		return false
	}
	normal, err := set(strings.TrimSpace(at.text()))
	if err != nil {
		r.refuse(at, "%.80q: %v", at.text(), err)
		return false
	}
	at.node.Tag, at.node.Style, at.node.Value = "", 0, normal
	return true
}
