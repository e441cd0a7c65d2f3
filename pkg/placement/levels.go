package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// level is one division of the nodes into domains. A node need not be in any.
type level struct {
	// name is what a domain is called, such as "rack", and absent says that there is none.
	name, absent string
	of           map[*cache.Node]*Domain
}

// Domain is the nodes of one rack, one block or the like.
type Domain struct {
	name  string
	nodes []*cache.Node
}

func (l *level) add(domains map[string]*Domain, key, name string, n *cache.Node) {
	if domains[key] == nil {
		domains[key] = &Domain{name: name}
	}
	domains[key].nodes, l.of[n] = append(domains[key].nodes, n), domains[key]
}

// SetHyperNodes replaces the tree of HyperNodes, and returns what is wrong with any of them.
func (pl *Planner) SetHyperNodes(all []*workload.HyperNode) map[*workload.HyperNode]error {
	slices.SortFunc(all, func(a, b *workload.HyperNode) int {
		return cmp.Or(cmp.Compare(a.Tier, b.Tier), cmp.Compare(a.Name, b.Name))
	})
	pl.hyperNodes, pl.parents = all, map[*workload.HyperNode]*workload.HyperNode{}
	pl.NodesChanged()
	problems := map[*workload.HyperNode]error{}
	for _, parent := range all {
		problems[parent] = parent.Problem
		for _, child := range all {
			holds, err := parent.Holds(child)
			if problems[parent] = cmp.Or(problems[parent], err); holds && pl.parents[child] == nil {
				pl.parents[child] = parent
			}
		}
	}
	maps.DeleteFunc(problems, func(_ *workload.HyperNode, err error) bool { return err == nil })
	return problems
}

// level returns nil for the zero Level. Two that mean the same are one.
func (pl *Planner) level(asked workload.Level) *level {
	if asked == (workload.Level{}) {
		return nil
	}
	if asked.HyperNodes {
		asked = pl.existingTier(asked)
	}
	if pl.levels[asked] == nil {
		l := &level{of: map[*cache.Node]*Domain{}}
		nodes := slices.SortedFunc(pl.Cache.Nodes(), func(a, b *cache.Node) int { return cmp.Compare(a.Name, b.Name) })
		if pl.levels[asked] = l; asked.HyperNodes {
			pl.divideByTier(l, asked, nodes)
		} else {
			pl.divideByLabel(l, asked.Label, nodes)
		}
	}
	return pl.levels[asked]
}

// divideByLabel tells apart racks of one name in two blocks.
func (pl *Planner) divideByLabel(l *level, label string, nodes []*cache.Node) {
	l.name, l.absent = label[strings.LastIndex(label, "/")+1:], fmt.Sprintf("no node has the label %q", label)
	configured := pl.Config().TopologyLevels
	wider, domains := configured[:max(0, slices.Index(configured, label))], map[string]*Domain{}
	for _, n := range nodes {
		if value, has := n.Object.Labels[label]; has {
			key := value
			for _, above := range wider {
				key += "/" + n.Object.Labels[above]
			}
			l.add(domains, key, value, n)
		}
	}
}

// existingTier returns the highest tier that a level allows and some HyperNode has. If there is none, it changes nothing.
func (pl *Planner) existingTier(asked workload.Level) workload.Level {
	for i, h := range slices.Backward(pl.hyperNodes) {
		if asked.TierName != "" && h.TierName == asked.TierName || asked.TierName == "" && (h.Tier <= asked.Tier || asked.Tier == 0 && i == 0) {
			return workload.Level{HyperNodes: true, Tier: h.Tier}
		}
	}
	return asked
}

func (pl *Planner) divideByTier(l *level, asked workload.Level, nodes []*cache.Node) {
	l.name, l.absent = fmt.Sprint("HyperNode of tier ", asked.Tier), fmt.Sprintf("no node is in a HyperNode of tier %d or below", max(1, asked.Tier))
	if asked.TierName != "" {
		l.absent = fmt.Sprintf("no HyperNode has the tierName %q", asked.TierName)
		return
	}
	domains := map[string]*Domain{}
	for _, n := range nodes {
		at := slices.IndexFunc(pl.hyperNodes, func(h *workload.HyperNode) bool {
			return h.Tier <= asked.Tier && h.Nodes.Matches(n.Name, n.Object.Labels)
		})
		if at < 0 {
			continue
		}
		top := pl.hyperNodes[at]
		for parent := pl.parents[top]; parent != nil && parent.Tier <= asked.Tier; parent = pl.parents[top] {
			top = parent
		}
		l.add(domains, top.Name, top.Name, n)
	}
}

// hierarchy returns the levels among which those of a request are, the widest first.
func (pl *Planner) hierarchy(asked workload.PodTopology) []*level {
	var levels []*level
	add := func(all ...workload.Level) {
		for _, one := range all {
			if l := pl.level(one); l != nil && !slices.Contains(levels, l) {
				levels = append(levels, l)
			}
		}
	}
	configured := pl.Config().TopologyLevels
	if asked.Required.HyperNodes || asked.Preferred.HyperNodes {
		configured = nil
		for _, h := range slices.Backward(pl.hyperNodes) {
			add(workload.Level{HyperNodes: true, Tier: h.Tier})
		}
	}
	// Nothing says where any other label belongs, but that it is around the pods that ask for it,
	// and that a preferred one is within the required one.
	required := slices.Index(configured, asked.Required.Label)
	for _, label := range configured[:required+1] {
		add(workload.Level{Label: label})
	}
	for _, own := range []workload.Level{asked.Required, asked.Preferred} {
		if !slices.Contains(configured, own.Label) {
			add(own)
		}
	}
	for _, label := range configured[required+1:] {
		add(workload.Level{Label: label})
	}
	add(asked.Slices.Required, asked.Slices.Preferred)
	for _, inner := range asked.Inner {
		add(workload.Level{Label: inner.Label})
	}
	return levels
}
