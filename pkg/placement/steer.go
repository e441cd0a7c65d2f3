package placement

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/pkg/core"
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
		by := pl.scoring(t)
		if t.pod.RequiredNode != "" || (distrust == 0 && by == unscored) {
			return false
		}
		t.choice = pl.choose(t, by)
	}
	return distrust > t.choice.distrust || (len(t.choice.best) > 0 && !t.choice.best.Has(node))
}

// scoring is what a pod's nodes are ranked by.
type scoring int

const (
	unscored scoring = iota
	// byPreferences is for a pod about which only its own wishes and the taints have a say.
	byPreferences
	byLoadAlone
	byAllPlugins
)

func (pl *Placer) scoring(t *try) scoring {
	cfg, scorers := pl.Config(), pl.Host.Scorers()
	byLoad := scorers.Has(loadaware.Name) && cfg.Load.Source != loadaware.SourceNone
	byOthers := len(scorers) > 1 || (len(scorers) == 1 && !scorers.Has(loadaware.Name))
	switch {
	case !cfg.Preferences && byLoad:
		return byLoadAlone
	case !cfg.Preferences:
		return unscored
	case byLoad || byOthers:
		return byAllPlugins
	case t.HasPreference():
		return byPreferences
	default:
		return unscored
	}
}

// choose goes through core's offers, and no further than it must.
func (pl *Placer) choose(t *try, by scoring) *choice {
	// If nothing fits, no node is passed over, and the filters say why.
	c := &choice{distrust: 2 + len(t.pod.Avoid)}
	var fitting []string
	enough := t.SampleSize()
	for node := range pl.Core.Offers(t.pod) {
		distrust := pl.distrust(t.pod, node)
		if distrust > c.distrust || !t.fits(node).IsSuccess() {
			continue
		}
		if distrust < c.distrust {
			c.distrust, fitting = distrust, nil
		}
		fitting = append(fitting, node)
		if distrust == 0 && by == byPreferences && t.Unbeatable(node) {
			c.best = sets.New(node)
			return c
		}
		if distrust == 0 && (by == unscored || len(fitting) >= enough) {
			break
		}
	}
	switch {
	case by == unscored || len(fitting) == 0:
	case by == byLoadAlone:
		c.best = t.Best(fitting, loadaware.Name)
	default:
		c.best = t.Best(fitting)
	}
	return c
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
		t.choice = pl.choose(t, unscored)
	}
	return t.choice.distrust < distrust
}
