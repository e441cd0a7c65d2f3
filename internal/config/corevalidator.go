package config

import (
	"errors"
	"fmt"
	"math"
	"sort"

	"github.com/apache/yunikorn-core/pkg/common/configs"
	"go.yaml.in/yaml/v3"

	"github.com/bridle-scheduler/bridle/internal/config/forcore"
)

// validateWithCore runs core's validator on the text that core will get. Its
// errors name no line and often no queue, so we search for the shortest start of
// the file that has the same error, and return the part that ends it.
func validateWithCore(at place, file *queueFile) (culprit place, err error) {
	var decoded configs.SchedulerConfig
	if err := yaml.Unmarshal([]byte(file.compact()), &decoded); err != nil {
		return at, fmt.Errorf("uses YAML that core cannot read: %w", err)
	}
	whole := excerpt{room: math.MaxInt, last: at}
	if err = whole.validate(at, file, decoded); err == nil {
		return at, nil
	}
	shortest := whole
	sort.Search(math.MaxInt-whole.room, func(parts int) bool {
		start := excerpt{room: parts, last: at}
		if found := start.validate(at, file, decoded); found == nil || found.Error() != err.Error() {
			return false
		}
		shortest = start
		return true
	})
	if rule := shortest.lastRule; rule != nil {
		if leaf, path := shortest.lastPartition.leafAsParent(rule); leaf != nil {
			return at.on(leaf.Name.line).about("queue " + path), errors.New(`needs "parent: true", because a placement rule has it as the parent of other queues`)
		}
	}
	return shortest.last, errors.New(forcore.Original(err.Error()))
}

// excerpt copies the first parts of a queue file: partitions, queues, limits,
// policies and rules, each after the parts that it depends on. Its methods take
// each part twice: in our type, for its line, and in core's.
type excerpt struct {
	room int
	last place
	// lastRule is set if the last part is a placement rule, of lastPartition.
	lastRule      *placementRule
	lastPartition *partition
}

func (e *excerpt) take(at place) bool {
	if e.room == 0 {
		return false
	}
	e.room, e.last, e.lastRule = e.room-1, at, nil
	return true
}

// validate leaves decoded as it is, though core's validator changes what it is given.
func (e *excerpt) validate(at place, file *queueFile, decoded configs.SchedulerConfig) error {
	var start configs.SchedulerConfig
	for i := range file.Partitions {
		if p := &file.Partitions[i]; e.take(p.place(at)) {
			start.Partitions = append(start.Partitions, e.partition(p.place(at), p, decoded.Partitions[i]))
		}
	}
	return configs.Validate(&start)
}

func (e *excerpt) partition(at place, p *partition, decoded configs.PartitionConfig) configs.PartitionConfig {
	decoded.Queues = e.queues(at, p.parentOfTopQueues(), p.Queues, decoded.Queues)
	decoded.Limits = decoded.Limits[:e.limits(at, p.Limits)]
	if !e.take(at.on(p.NodeSortPolicy.Type.line).about("nodesortpolicy")) {
		decoded.NodeSortPolicy = configs.NodeSortingPolicy{}
	}
	rules := 0
	for ; rules < len(p.PlacementRules) && e.take(at.on(p.PlacementRules[rules].Name.line)); rules++ {
		e.lastRule, e.lastPartition = &p.PlacementRules[rules], p
	}
	decoded.PlacementRules = decoded.PlacementRules[:rules]
	return decoded
}

func (e *excerpt) queues(owner place, parent string, queues []queue, decoded []configs.QueueConfig) []configs.QueueConfig {
	// Core tells a missing list from an empty one; this keeps the difference.
	taken := decoded[:0:0]
	for i, copied := range decoded {
		q := &queues[i]
		at := q.place(owner, parent)
		if !e.take(at) {
			break
		}
		copied.Limits = copied.Limits[:e.limits(at, q.Limits)]
		copied.Queues = e.queues(at, q.path(parent), q.Queues, copied.Queues)
		taken = append(taken, copied)
	}
	return taken
}

// limits returns how many of them there is room for.
func (e *excerpt) limits(owner place, limits []limit) (taken int) {
	for taken < len(limits) && e.take(owner.on(limits[taken].line())) {
		taken++
	}
	return taken
}
