package config

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/apache/yunikorn-core/pkg/common/configs"
	"k8s.io/apimachinery/pkg/util/sets"
)

// normalizer rewrites a queue file in place, so that core reads it as its author
// meant it. What core would fail on is refused. What core would misread, and
// has no plain meaning, is a fault, and is left as core has always read it.
type normalizer struct {
	*report
	// asCoreReads leaves out the rewrites after which core's validator could
	// refuse a file that it accepts as written.
	asCoreReads bool

	// resources holds where each resource is first named.
	resources map[string]place
	// properties holds the properties that queues set.
	properties sets.Set[queueProperty]
	// guaranteed adds up all guarantees, and inherited the entries of all copied templates.
	guaranteed map[string]float64
	inherited  int
}

func (n *normalizer) file(at place, file *queueFile) {
	n.resources, n.properties, n.guaranteed = map[string]place{}, sets.New[queueProperty](), map[string]float64{}
	file.Checksum = text{}
	hasDefault := false
	for i := range file.Partitions {
		p := &file.Partitions[i]
		if p.Name.value == "" || strings.EqualFold(p.Name.value, configs.DefaultPartition) {
			p.Name.value = configs.DefaultPartition
		}
		at := p.place(at)
		switch {
		case p.Name.value == configs.DefaultPartition:
			hasDefault = true
		case strings.HasPrefix(p.Name.value, "["):
			n.refuse(at, `the name must not start with "["`)
		default:
			n.warn(at, `gets no nodes or pods; they all go to "default"`)
		}
		n.partition(at, p)
	}
	if !hasDefault {
		n.refuse(at, `there is no partition "default", which all nodes and pods go to`)
	}
}

func (n *normalizer) partition(at place, p *partition) {
	if p.Queues == nil {
		n.refuse(at, "has no queues")
	}
	if resolver := p.UserGroupResolver.Type; !slices.Contains([]string{"", "os", "ldap", "test"}, resolver.value) {
		n.fault(at.on(resolver.line), "usergroupresolver %.80q is neither os nor ldap", resolver.value)
	}
	p.NodeSortPolicy.Type.value = strings.ToLower(p.NodeSortPolicy.Type.value)
	weights := p.NodeSortPolicy.ResourceWeights
	for _, name := range slices.Sorted(maps.Keys(weights)) {
		weight := weights[name]
		if math.IsNaN(weight.value) || math.IsInf(weight.value, 0) {
			n.refuse(at.on(weight.line), "the weight of %.80q must be a finite number", name)
		}
		renameResource(n, at.on(weight.line), weights, name, resourceName(name))
	}
	n.limits(at, p.Limits)
	for i := range p.PlacementRules {
		n.rule(at, &p.PlacementRules[i])
	}
	if root := p.root(); root != nil {
		root.Name.value = configs.RootQueue
	}
	for i := range p.Queues {
		n.queue(at, p.parentOfTopQueues(), &p.Queues[i], childTemplate{})
	}
}

// queue takes the path of the queue's parent, and the template that the parent has or inherits.
func (n *normalizer) queue(at place, parent string, q *queue, template childTemplate) {
	if err := configs.IsQueueNameValid(q.Name.value); err != nil {
		n.refuse(at.on(q.Name.line).about(fmt.Sprintf("queue %q", q.path(parent))), "%v", err)
		return
	}
	at = q.place(at, parent)
	if !n.asCoreReads {
		// Core lowers the name of the queue, but not the path that it files the queue's limits under.
		q.Name.value = strings.ToLower(q.Name.value)
		q.Parent.value = q.Parent.value || len(q.Queues) > 0
	}
	n.acl(at, &q.SubmitACL)
	n.acl(at, &q.AdminACL)
	n.queueResources(at, &q.Resources)
	n.addGuarantee(at, q.Resources.Guaranteed)
	if parent != "" && strings.EqualFold(q.Name.value, configs.RootQueue) && len(q.Resources.Max)+len(q.Resources.Guaranteed) > 0 {
		n.fault(at, "only the top queue may be named root; core ignores the resources of any other")
	}
	n.queueProperties(at, q.Properties)
	for name := range q.Properties {
		n.properties.Insert(queueProperty{strings.ToLower(q.path(parent)), name})
	}
	n.limits(at, q.Limits)

	switch own := &q.ChildTemplate; {
	case parent != "" && !q.Parent.value && len(q.Queues) == 0:
		if own.entries() > 0 {
			n.fault(at, `childtemplate needs "parent: true"; without it, no queue is made below this one`)
		}
	case own.entries() > 0:
		n.queueResources(at, &own.Resources)
		n.queueProperties(at, own.Properties)
	default:
		n.inherit(at, own, template)
	}
	for i := range q.Queues {
		n.queue(at, q.path(parent), &q.Queues[i], q.ChildTemplate)
	}
}

// inherit writes out a parent's template. Core passes it down when it makes a
// queue, but clears it on every reload.
func (n *normalizer) inherit(at place, own *childTemplate, template childTemplate) {
	before := n.inherited
	if n.inherited += template.entries(); n.inherited <= maxEntries {
		*own = template
	} else if before <= maxEntries {
		n.fault(at, "inherited templates are past the limit of %d YAML entries", maxEntries)
	}
}

func (n *normalizer) limits(at place, limits []limit) {
	for i := range limits {
		l := &limits[i]
		at := at.on(l.line())
		n.maximum(at, l.MaxResources)
		for _, name := range slices.Concat(l.Users, l.Groups) {
			n.oneName(at, name)
		}
	}
}

// oneName warns of a name that seems meant as a list or a pattern. A
// distinguished name, such as CN=dev,OU=groups, has commas of its own.
func (n *normalizer) oneName(at place, written text) {
	name := written.value
	if name != wildcard && strings.Contains(name, wildcard) || name != strings.TrimSpace(name) ||
		strings.Contains(name, ",") && !strings.Contains(name, "=") {
		n.warn(at.on(written.line), "%.80q is read as one name, exactly as it is written", name)
	}
}

// root returns nil if the file leaves it to core to add the root queue.
func (p *partition) root() *queue {
	if len(p.Queues) == 1 && strings.EqualFold(p.Queues[0].Name.value, configs.RootQueue) {
		return &p.Queues[0]
	}
	return nil
}

func (p *partition) parentOfTopQueues() string {
	if p.root() != nil {
		return ""
	}
	return configs.RootQueue
}

func (p *partition) place(file place) place {
	return file.on(p.Name.line).about(fmt.Sprintf("partition %.80q", p.Name.value))
}

func (q *queue) path(parent string) string {
	return strings.TrimPrefix(fmt.Sprintf("%s.%.80s", parent, q.Name.value), ".")
}

func (q *queue) place(owner place, parent string) place {
	return owner.on(q.Name.line).about("queue " + q.path(parent))
}

// entries is 0 for a template that sets nothing.
func (t *childTemplate) entries() int {
	entries := len(t.Resources.Max) + len(t.Resources.Guaranteed) + int(min(t.MaxApplications.value, 1))
	for _, property := range t.Properties {
		if property.value != "" {
			entries++
		}
	}
	return entries
}

func (l *limit) line() int {
	for _, value := range slices.Concat([]text{l.Limit}, l.Users, l.Groups, slices.Collect(maps.Values(l.MaxResources))) {
		if value.line > 0 {
			return value.line
		}
	}
	return l.MaxApplications.line
}
