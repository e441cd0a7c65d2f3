package impact

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/yunikorn-core/pkg/common/configs"
	"github.com/apache/yunikorn-core/pkg/common/resources"

	"github.com/bridle-scheduler/bridle/internal/config/forcore"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

// tree is the queues as they are, or would be, under one queue file. Core's own
// queues cannot serve for that, because making one registers metrics for good.
type tree struct {
	root                        *queue
	queues                      map[string]*queue
	preemption, quotaPreemption bool
}

type queue struct {
	path     string
	parent   *queue
	children []*queue
	// configured is set if the queue file lists it, and draining if an earlier one did. With neither, a placement rule has made it.
	configured, draining bool
	settings
	usage
}

type settings struct {
	isParent        bool
	max, guaranteed workload.Resources

	// properties are those that its children in the file inherit, and template those of the queues that rules make below it.
	properties, template map[string]string

	shielded, preemptionFence bool
	priorityFence             bool
	priorityOffset            int64
	quotaDelay                time.Duration
}

type usage struct {
	used             workload.Resources
	running, waiting int
}

// newTree reads a queue file that package config has accepted. An empty one stands for core's default.
func newTree(file string) (tree, error) {
	parsed, err := configs.ParseAndValidateConfig([]byte(cmp.Or(file, configs.DefaultSchedulerConfig)))
	if err != nil {
		return tree{}, err
	}
	t := tree{queues: map[string]*queue{}}
	for _, partition := range parsed.Partitions {
		if partition.Name == configs.DefaultPartition {
			enabled, quota := partition.Preemption.Enabled, partition.Preemption.QuotaPreemptionEnabled
			t.preemption, t.quotaPreemption = enabled == nil || *enabled, quota != nil && *quota
			t.root = t.configure(nil, partition.Queues[0])
		}
	}
	return t, nil
}

func (t tree) add(parent *queue, path string) *queue {
	q := &queue{path: path, parent: parent}
	if t.queues[path] = q; parent != nil {
		parent.children = append(parent.children, q)
	}
	return q
}

func (t tree) configure(parent *queue, given configs.QueueConfig) *queue {
	path, properties := configs.RootQueue, map[string]string{}
	if parent != nil {
		path = parent.path + configs.DOT + strings.ToLower(given.Name)
		maps.Copy(properties, parent.properties)
	}
	maps.Copy(properties, given.Properties)

	q := t.add(parent, path)
	q.configured, q.isParent = true, given.Parent || len(given.Queues) > 0
	q.max, q.guaranteed = limit(given.Resources.Max), limit(given.Resources.Guaranteed)
	q.template = given.ChildTemplate.Properties
	q.setProperties(properties)
	for _, child := range given.Queues {
		t.configure(q, child)
	}
	return q
}

func (s *settings) setProperties(properties map[string]string) {
	policy := properties[configs.PreemptionPolicy]
	s.shielded, s.preemptionFence = policy == "disabled", policy == "fence"
	s.priorityFence = properties[configs.PriorityPolicy] == "fence"
	// A value that is missing counts as zero.
	s.priorityOffset, _ = strconv.ParseInt(properties[configs.PriorityOffset], 10, 32)
	s.quotaDelay, _ = time.ParseDuration(properties[configs.QuotaPreemptionDelay])

	s.properties = maps.Clone(properties)
	maps.DeleteFunc(s.properties, func(key, value string) bool {
		return key == configs.PriorityPolicy || key == configs.PriorityOffset || (key == configs.PreemptionPolicy && value != "disabled")
	})
}

// limit follows core, which drops a limit that has only zeros.
func limit(given map[string]string) workload.Resources {
	parsed, err := resources.NewResourceFromConf(given)
	if err != nil || !resources.StrictlyGreaterThanZero(parsed) {
		return nil
	}
	amounts := workload.Resources{}
	for name, amount := range parsed.Resources {
		amounts[name] = int64(amount)
	}
	delete(amounts, forcore.ZeroMarker)
	return amounts
}

// inOrder returns the queues by their paths, so parents come before their children.
func (t tree) inOrder() []*queue {
	return slices.SortedFunc(maps.Values(t.queues), func(a, b *queue) int { return cmp.Compare(a.path, b.path) })
}

// inUse reports whether any job runs or waits in the queue.
func (q *queue) inUse() bool { return !q.used.IsZero() || q.running > 0 || q.waiting > 0 }

// String shortens a long path, so that the rest of a warning fits too.
func (q *queue) String() string { return fmt.Sprintf("%.100s", q.path) }
