package config

import (
	"slices"
	"strings"

	"github.com/apache/yunikorn-core/pkg/common/configs"
)

const queueFileSuffix = ".yaml"

func (c *Config) queueKey() string {
	return c.PolicyGroup + queueFileSuffix
}

// readQueues sets Queues. running is the configuration in force, nil at start-up.
func (c *Config) readQueues(r *report, running *Config) {
	at, before := place{key: c.queueKey()}, len(r.refusal)
	written := c.given[at.key]
	c.readQueueFile(r, at, written, running)
	if len(r.refusal) > before {
		blameStrayText(r, before, at, written)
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
	if c.rootMaxApplications != running.rootMaxApplications {
		r.warn(at, "maxapplications of root needs a restart to become %d; it stays %d", c.rootMaxApplications, running.rootMaxApplications)
		c.rootMaxApplications = running.rootMaxApplications
	}
}

// readQueueFile takes the file through four steps: decode it, give it its plain
// meaning, spell that for core, and have core's validator check the result.
func (c *Config) readQueueFile(r *report, at place, written string, running *Config) {
	before := len(r.refusal)
	c.partitions = []string{configs.DefaultPartition}
	documents, ok := parseYAML(r, at, written)
	if !ok || len(documents) == 0 {
		return
	}
	if len(documents) > 1 {
		r.fault(documents[1], "a second YAML document is not read; merge it into the first")
	}
	at.line = documents[0].line
	file := decodeQueueFile(r, at, written)
	if file == nil {
		return
	}
	n := normalizer{report: r}
	if n.file(at, file); len(r.refusal) > before {
		return
	}
	c.SortsNodes = slices.ContainsFunc(file.Partitions, func(p partition) bool {
		return strings.EqualFold(p.Name.value, configs.DefaultPartition) && (p.NodeSortPolicy.Type.value != "" || len(p.NodeSortPolicy.ResourceWeights) > 0)
	})
	spellForCore(file)
	if culprit, err := validateWithCore(at, file); err != nil {
		// A file may be valid only as core misreads it, such as one with more
		// cpu in a queue than vcore in its parent. A stored one must still start.
		n = normalizer{report: new(report), asCoreReads: true}
		file = decodeQueueFile(r, at, written)
		n.file(at, file)
		spellForCore(file)
		if _, stillErr := validateWithCore(at, file); stillErr != nil {
			r.refuse(culprit, "%.500s", err)
			return
		}
		r.fault(culprit, "%.500s", err)
	}

	c.partitions = nil
	for i := range file.Partitions {
		p := &file.Partitions[i]
		c.partitions = append(c.partitions, p.Name.value)
		if root := p.root(); root != nil && p.Name.value == configs.DefaultPartition {
			c.rootMaxApplications = root.MaxApplications.value
		}
		if running != nil {
			resetDroppedProperties(p, running.properties, n.properties)
		}
	}
	slices.Sort(c.partitions)
	// Core has one resolver for all partitions: the first one's.
	c.userResolver = file.Partitions[0].UserGroupResolver.Type.value
	c.Queues, c.resources, c.properties = file.compact(), n.resources, n.properties
}
