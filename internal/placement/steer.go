package placement

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/internal/core"
	"github.com/bridle-scheduler/bridle/pkg/plugin/loadaware"
)

// Core takes the first node that passes, so a pod is steered by refusing all but
// the best. The best are picked from the very nodes that core will offer and that
// pass the filters. So steering never leaves a pod pending, or has it preempt.

// choice is the nodes that a pod may take.
type choice struct {
	// distrust is the least that a fitting node has.
	distrust int
	// best is empty if any node with no more distrust will do.
	best sets.Set[string]
}

// distrust ranks a node by what has failed there: nothing, other pods, or this
// pod, the more recently the worse.
func (pl *Placer) distrust(p *core.Pod, node string) int {
	if at := slices.Index(p.Avoid, node); at >= 0 {
		return 2 + at
	}
	if _, penalized := pl.penalized[node]; penalized {
		return 1
	}
	return 0
}

// passesOver reports whether a better node than this one is to be had.
func (pl *Placer) passesOver(t *try, node string) bool {
	distrust := pl.distrust(t.pod, node)
	if t.choice == nil {
		scores, only := pl.scoring(t)
		if t.pod.RequiredNode != "" || (distrust == 0 && !scores) {
			return false
		}
		t.choice = pl.choose(t, scores, only)
	}
	return distrust > t.choice.distrust || (len(t.choice.best) > 0 && !t.choice.best.Has(node))
}

// scoring reports whether a pod is scored, and by which plugins if not by all.
func (pl *Placer) scoring(t *try) (scores bool, only []string) {
	cfg, scorers := pl.Config(), pl.Host.Scorers()
	byLoad := scorers.Has(loadaware.Name) && cfg.Load.Source != loadaware.SourceNone
	if !cfg.Preferences {
		return byLoad, []string{loadaware.Name}
	}
	byOthers := len(scorers) > 1 || (len(scorers) == 1 && !scorers.Has(loadaware.Name))
	return byLoad || byOthers || t.HasPreference(), nil
}

func (pl *Placer) choose(t *try, scores bool, only []string) *choice {
	tiers := map[int][]string{}
	for node := range pl.Core.Nodes() {
		if pl.Core.Room(t.pod, node) == core.Open {
			distrust := pl.distrust(t.pod, node)
			tiers[distrust] = append(tiers[distrust], node)
		}
	}
	fits := func(node string) bool { return t.fits(node).IsSuccess() }
	for _, distrust := range slices.Sorted(maps.Keys(tiers)) {
		if !slices.ContainsFunc(tiers[distrust], fits) {
			continue
		}
		c := &choice{distrust: distrust}
		if scores {
			c.best = t.Best(slices.DeleteFunc(tiers[distrust], func(node string) bool { return !fits(node) }), only...)
		}
		return c
	}
	// Nothing fits, and the filters say why.
	return &choice{distrust: 2 + len(t.pod.Avoid)}
}

// hasBetterSwap reports whether a member could go somewhere less distrusted: to
// another placeholder, or to a free node, for which core gives one up as well.
func (pl *Placer) hasBetterSwap(t *try, node string) bool {
	distrust := pl.distrust(t.pod, node)
	for other := range slotNodes(t.pod) {
		if pl.distrust(t.pod, other) < distrust && t.swap(other).IsSuccess() {
			return true
		}
	}
	if t.choice == nil {
		t.choice = pl.choose(t, false, nil)
	}
	return t.choice.distrust < distrust
}
