package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/yunikorn-core/pkg/common/configs"
	"github.com/apache/yunikorn-core/pkg/scheduler/placement/types"
)

// rule matters most at start-up, where one bad rule makes core drop all rules.
func (n *normalizer) rule(owner place, rule *placementRule) {
	at := owner.on(rule.Name.line).about(fmt.Sprintf("placement rule %.80q", rule.Name.value))
	known := []string{types.Provided, types.User, types.Tag, types.Fixed}
	name, value := strings.ToLower(rule.Name.value), strings.ToLower(rule.Value.value)
	if !n.asCoreReads {
		rule.Name.value, rule.Value.value = name, value
	}
	switch {
	case !slices.Contains(known, name):
		n.refuse(at, "unknown rule; the nearest known rule is %s", nearest{name, known})
	case value == "" && (name == types.Tag || name == types.Fixed):
		n.refuse(at, "needs a value")
	case name == types.Fixed && strings.HasPrefix(value, configs.RootQueue) && rule.Parent != nil:
		n.refuse(at, "cannot have both a parent rule and a value that starts with root")
	case name == types.Fixed:
		n.fixedQueue(at, &rule.Value)
	}

	rule.Filter.Type.value = strings.ToLower(rule.Filter.Type.value)
	for _, names := range [][]text{rule.Filter.Users, rule.Filter.Groups} {
		for _, name := range names {
			switch {
			case len(names) == 1 && configs.SpecialRegExp.MatchString(name.value):
			case strings.ContainsAny(name.value, "*^"):
				n.fault(at.on(name.line), "%.80q is no name, and a filter's list is an expression only if it has one item", name.value)
			default:
				n.oneName(at, name)
			}
		}
	}
	if rule.Parent != nil {
		n.rule(at, rule.Parent)
	}
}

func (n *normalizer) fixedQueue(at place, path *text) {
	parts := strings.Split(strings.ToLower(path.value), configs.DOT)
	for _, part := range parts {
		if err := configs.IsQueueNameValid(part); err != nil {
			n.refuse(at.on(path.line), "%.80q: %v", path.value, err)
			return
		}
	}
	// Core takes a name such as "rootless" for a whole path, and panics on it.
	if !n.asCoreReads && parts[0] != configs.RootQueue && strings.HasPrefix(parts[0], configs.RootQueue) {
		path.value = configs.RootQueue + configs.DOT + path.value
	}
}

// leafAsParent returns the leaf queue, and its path, that a chain of rules would
// make queues under. Core's validator says of such a queue that it is not a leaf.
func (p *partition) leafAsParent(rule *placementRule) (leaf *queue, path string) {
	if rule.Parent == nil {
		return nil, ""
	}
	for rule.Parent != nil {
		rule = rule.Parent
	}
	if rule.Name.value != types.Fixed {
		return nil, ""
	}
	path = strings.TrimPrefix(rule.Value.value, configs.RootQueue+configs.DOT)
	queues := p.Queues
	if root := p.root(); root != nil {
		queues = root.Queues
	}
	for name := range strings.SplitSeq(path, configs.DOT) {
		i := slices.IndexFunc(queues, func(q queue) bool { return q.Name.value == name })
		if i < 0 {
			return nil, ""
		}
		leaf, queues = &queues[i], queues[i].Queues
	}
	if leaf.Parent.value {
		return nil, ""
	}
	return leaf, configs.RootQueue + configs.DOT + path
}
