package placement

import (
	"cmp"
	"iter"
	"slices"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/plugin/loadaware"
)

// scoring is what a pod's nodes are ranked by.
type scoring int

const (
	unscored scoring = iota
	// byPreferences is for a pod about which only its own preferences and the taints have a say.
	byPreferences
	byLoadAlone
	byAllPlugins
)

// failureRank orders nodes by what has failed there: nothing, other pods, or this
// pod, the more recently the worse.
func (m *Try) failureRank(n *cache.Node) int {
	if at := slices.Index(m.Avoid, n.Name); at >= 0 {
		return 2 + at
	}
	m.trial.planner.refresh()
	if _, penalized := m.trial.planner.penalized[n.Name]; penalized {
		return 1
	}
	return 0
}

// choose returns the best node that fits, or nil. It looks no further than it must.
func (m *Try) choose(size workload.Resources, how packing) *cache.Node {
	var fitting []*cache.Node
	var by scoring
	best := 2 + len(m.Avoid)
	candidates, ranked := m.candidates(amounts(size), how), false
	if how == byPolicy && m.trial.planner.scoresLoad() && !m.trial.planner.Without.BestFirst {
		candidates, ranked = m.bestLoadFirst(slices.Collect(candidates))
	}
	for n := range candidates {
		rank := m.failureRank(n)
		if rank > best || !m.passes(n, size, nil) {
			if m.filters().Verdict() != nil {
				return nil
			}
			continue
		}
		if len(fitting) == 0 && how == byPolicy && !ranked {
			by = m.scoring()
		}
		if rank < best {
			best, fitting = rank, nil
		}
		fitting = append(fitting, n)
		if rank == 0 && by == byPreferences && m.plugins.Unbeatable(n.Name) {
			return n
		}
		if rank == 0 && (by == unscored || len(fitting) >= m.plugins.SampleSize()) {
			break
		}
	}
	return m.topScore(fitting, by)
}

// bestLoadFirst orders nodes by their load score and reports true, if no other plugin has a say. Only
// the best then needs to pass the filters, which cost much more than that score does.
func (m *Try) bestLoadFirst(nodes []*cache.Node) (_ iter.Seq[*cache.Node], ranked bool) {
	if len(nodes) < 2 || m.filters().Verdict() != nil || m.scoring() == unscored {
		return slices.Values(nodes), false
	}
	score := m.plugins.ScoreByAlone(loadaware.Name, nodes[0].Name, m.scoring() == byLoadAlone)
	if score == nil {
		return slices.Values(nodes), false
	}
	scored := make([]rankedNode, len(nodes))
	for i, n := range nodes {
		scored[i] = rankedNode{n, [2]int64{-score(n.Name)}}
	}
	return byRank(scored), true
}

func (pl *Planner) scoresLoad() bool {
	return pl.Config().Load.Source != loadaware.SourceNone && pl.Host.Scorers().Has(loadaware.Name)
}

// candidates returns the nodes that have room and that the member could use.
func (m *Try) candidates(size []amount, how packing) iter.Seq[*cache.Node] {
	t := m.trial
	suits := func(n *cache.Node) bool { return t.hasUnclaimed(n, size) && m.CouldUse(n) && t.isUnheld(n, size) }
	switch {
	case how == inScope:
		return filtered(slices.Values(m.scope), suits)
	case how != byPolicy:
		return t.byFit(size, how, suits)
	case t.planner.Config().SortsNodes || len(t.planner.deviceNames()) == 0:
		return t.byNodeSortPolicy(suits)
	case slices.ContainsFunc(size, func(a amount) bool { return workload.IsDevice(a.name) }):
		return filtered(t.fewestDevicesFirst(size), suits)
	default:
		return t.sparingDevices(t.byNodeSortPolicy(suits), size)
	}
}

func filtered(nodes iter.Seq[*cache.Node], keep func(*cache.Node) bool) iter.Seq[*cache.Node] {
	return func(yield func(*cache.Node) bool) {
		for n := range nodes {
			if keep(n) && !yield(n) {
				return
			}
		}
	}
}

func (t *Trial) byFit(size []amount, how packing, suits func(*cache.Node) bool) iter.Seq[*cache.Node] {
	nodes := slices.DeleteFunc(slices.Clone(t.Nodes()), func(n *cache.Node) bool { return !suits(n) })
	left := map[*cache.Node]float64{}
	for _, n := range nodes {
		for _, a := range size {
			if how == bestFit && a.name != workload.ResourcePods {
				left[n] += float64(t.free(n, a.name)) / float64(a.value)
			}
		}
	}
	slices.SortFunc(nodes, func(a, b *cache.Node) int { return cmp.Or(cmp.Compare(left[a], left[b]), cmp.Compare(a.Name, b.Name)) })
	return slices.Values(nodes)
}

func (t *Trial) byNodeSortPolicy(suits func(*cache.Node) bool) iter.Seq[*cache.Node] {
	if len(t.Unit.Members) == 1 {
		return filtered(t.inCoreOrder(), suits)
	}
	// Core's order does not move during a trial. So members go round the nodes
	// where it would spread them, and stay on one where it would pack them.
	return func(yield func(*cache.Node) bool) {
		nodes, start, step := t.Nodes(), t.next, 1
		if t.planner.Core.Packs() {
			step = 0
		}
		for i := range nodes {
			if at := (start + i) % len(nodes); suits(nodes[at]) && !yield(nodes[at]) {
				t.next = at + step
				return
			}
		}
		t.next += step
	}
}

func (m *Try) scoring() scoring {
	cfg, scorers := m.trial.planner.Config(), m.trial.planner.Host.Scorers()
	byLoad := m.trial.planner.scoresLoad()
	byOthers := len(scorers) > 1 || (len(scorers) == 1 && !scorers.Has(loadaware.Name))
	switch {
	case m.RequiredNode != "" || m.trial.whatIf:
		return unscored
	case !cfg.Preferences && byLoad:
		return byLoadAlone
	case !cfg.Preferences:
		return unscored
	case byLoad || byOthers:
		return byAllPlugins
	case m.plugins.HasPreference():
		return byPreferences
	default:
		return unscored
	}
}

// topScore returns the first of the nodes that has the top score.
func (m *Try) topScore(fitting []*cache.Node, by scoring) *cache.Node {
	if len(fitting) == 0 {
		return nil
	}
	if by == unscored {
		return fitting[0]
	}
	var only []string
	if by == byLoadAlone {
		only = []string{loadaware.Name}
	}
	nodeNames := make([]string, len(fitting))
	for i, n := range fitting {
		nodeNames[i] = n.Name
	}
	if at := slices.IndexFunc(nodeNames, m.plugins.Best(nodeNames, only...).Has); at >= 0 {
		return fitting[at]
	}
	m.trial.failure = m.plugins.Verdict()
	return nil
}
