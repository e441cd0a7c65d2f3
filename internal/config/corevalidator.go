package config

import (
	"fmt"
	"math"
	"sort"

	"github.com/apache/yunikorn-core/pkg/common/configs"
)

// validateWithCore runs core's validator. Its errors name no line and often no
// queue, so we search for the shortest start of the file that has the same
// error, and name the part that ends it.
func validateWithCore(r *report, root place, file configs.SchedulerConfig) {
	whole := excerpt{room: math.MaxInt}
	fault := whole.validate(root, file)
	if fault == nil {
		return
	}
	culprit := whole.last
	sort.Search(math.MaxInt-whole.room, func(parts int) bool {
		start := excerpt{room: parts, last: root}
		err := start.validate(root, file)
		if err == nil || err.Error() != fault.Error() {
			return false
		}
		culprit = start.last
		return true
	})
	r.refuse(culprit, "%.500s", fault)
}

// excerpt copies the first parts of a queue file: partitions, queues, limits,
// policies and rules, each after the parts that it depends on.
type excerpt struct {
	room int
	last place
}

func (e *excerpt) take(at place) bool {
	if e.room == 0 {
		return false
	}
	e.room, e.last = e.room-1, at
	return true
}

// validate leaves file as it is, though core's validator changes what it is given.
func (e *excerpt) validate(root place, file configs.SchedulerConfig) error {
	var start configs.SchedulerConfig
	for partition, at := range located(file.Partitions, root.field("partitions")) {
		at = at.about(fmt.Sprintf("partition %.80q", partitionName(partition)))
		if e.take(at) {
			start.Partitions = append(start.Partitions, e.partition(at, partition))
		}
	}
	return configs.Validate(&start)
}

func (e *excerpt) partition(at place, p configs.PartitionConfig) configs.PartitionConfig {
	p.Queues = e.queues(at, parentOfTopQueues(p), p.Queues)
	p.Limits = takeItems(e, at.field("limits"), p.Limits)
	if !e.take(at.field("nodesortpolicy").about("nodesortpolicy")) {
		p.NodeSortPolicy = configs.NodeSortingPolicy{}
	}
	p.PlacementRules = takeItems(e, at.field("placementrules"), p.PlacementRules)
	return p
}

func (e *excerpt) queues(owner place, parent string, queues []configs.QueueConfig) []configs.QueueConfig {
	// Core tells a missing list from an empty one; this keeps the difference.
	taken := queues[:0:0]
	for queue, at := range located(queues, owner.field("queues")) {
		path := queuePath(parent, queue)
		if at = at.about("queue " + path); !e.take(at) {
			break
		}
		queue.Limits = takeItems(e, at.field("limits"), queue.Limits)
		queue.Queues = e.queues(at, path, queue.Queues)
		taken = append(taken, queue)
	}
	return taken
}

func takeItems[T configs.Limit | configs.PlacementRule](e *excerpt, sequence place, items []T) []T {
	count := 0
	for _, at := range located(items, sequence) {
		if !e.take(at) {
			break
		}
		count++
	}
	return items[:count]
}
