package cache

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// part is a quorum together with its pods, in the order in which they are to be chosen. A plain
// PodGroup is one part. Tasks, subgroups and the children of a composite are parts below it.
type part struct {
	*workload.Quorum
	name string
	// min is at least one for a part of a split, which counts for nothing without a pod.
	min  int
	pods []*Pod
	// splits has the parts of each of the quorum's splits, and partsOf those that a pod is in.
	splits  [][]*part
	partsOf map[*Pod][]*part
	// split is the index of its parent's split that it is in.
	split int
	// A [Census] counts the pods that are present, and the parts of each split that are whole.
	present    int
	wholeParts []int
}

func divide(quorum *workload.Quorum, pods []*Pod) *part {
	root := &part{Quorum: quorum, min: quorum.Pods, pods: pods}
	root.divide()
	return root
}

func (pt *part) divide() {
	if len(pt.Splits) == 0 {
		return
	}
	pt.splits, pt.partsOf = make([][]*part, len(pt.Splits)), map[*Pod][]*part{}
	for i := range pt.Splits {
		byName := map[string]*part{}
		for _, p := range pt.pods {
			name, quorum := pt.Splits[i].Part(p.Object)
			if quorum == nil {
				continue
			}
			if byName[name] == nil {
				byName[name] = &part{Quorum: quorum, name: cmp.Or(quorum.Name, name), min: max(1, quorum.Pods), split: i}
				pt.splits[i] = append(pt.splits[i], byName[name])
			}
			byName[name].pods, pt.partsOf[p] = append(byName[name].pods, p), append(pt.partsOf[p], byName[name])
		}
		for _, sub := range pt.splits[i] {
			sub.divide()
		}
	}
}

// choice is the waiting pods that are picked to make some parts whole, beside the pods that have had a node.
type choice struct {
	picked []*Pod
	has    map[*Pod]bool
	// whole remembers parts that are, and short those that cannot be made so.
	whole, short map[*part]bool
}

func newChoice() *choice {
	return &choice{has: map[*Pod]bool{}, whole: map[*part]bool{}, short: map[*part]bool{}}
}

// counts reports whether a pod counts towards its quorums: it has had a node, or is picked.
func (ch *choice) counts(p *Pod) bool { return p.State != Pending || ch.has[p] }

// fill picks the pods that make a part whole. If there are too few, it picks none.
func (ch *choice) fill(pt *part) bool {
	if ch.whole[pt] || ch.short[pt] {
		return ch.whole[pt]
	}
	before := len(ch.picked)
	if ch.fillSplits(pt) && ch.fillPods(pt) {
		ch.whole[pt] = true
		return true
	}
	if len(ch.picked) > before {
		for _, p := range ch.picked[before:] {
			delete(ch.has, p)
		}
		ch.picked = ch.picked[:before]
		clear(ch.whole)
	}
	ch.short[pt] = true
	return false
}

func (ch *choice) fillSplits(pt *part) bool {
	for i, parts := range pt.splits {
		lacking := pt.Splits[i].Min
		for _, sub := range parts {
			if lacking > 0 && ch.fill(sub) {
				lacking--
			}
		}
		if lacking > 0 {
			return false
		}
	}
	return true
}

func (ch *choice) fillPods(pt *part) bool {
	lacking := pt.min
	for _, p := range pt.pods {
		if ch.counts(p) {
			lacking--
		}
	}
	for _, p := range pt.pods {
		if lacking <= 0 {
			break
		}
		before := len(ch.picked)
		if !ch.counts(p) && ch.fillPartsOf(pt, p) && !ch.counts(p) {
			ch.picked, ch.has[p] = append(ch.picked, p), true
		}
		lacking -= len(ch.picked) - before
	}
	return lacking <= 0
}

// fillPartsOf makes whole all parts below pt that a pod is in, without which it may not start.
func (ch *choice) fillPartsOf(pt *part, p *Pod) bool {
	return !slices.ContainsFunc(pt.partsOf[p], func(sub *part) bool { return !ch.fill(sub) || !ch.fillPartsOf(sub, p) })
}

// unmet returns the outermost part below pt that a pod is in and that is not whole, or nil.
// Known has the earlier answers for single parts.
func (pt *part) unmet(p *Pod, known map[*part]bool) *part {
	for _, sub := range pt.partsOf[p] {
		met, asked := known[sub]
		if !asked {
			ch := newChoice()
			met = ch.fill(sub) && len(ch.picked) == 0
			known[sub] = met
		}
		if !met {
			return sub
		}
		if inner := sub.unmet(p, known); inner != nil {
			return inner
		}
	}
	return nil
}

// shortage says why a part cannot be made whole.
func (pt *part) shortage() string {
	if len(pt.pods) < pt.min {
		return fmt.Sprintf("%d of %d pods exist", len(pt.pods), pt.min)
	}
	for i, parts := range pt.splits {
		split := pt.Splits[i]
		short := slices.DeleteFunc(slices.Clone(parts), func(sub *part) bool { return newChoice().fill(sub) })
		complete := len(parts) - len(short)
		if complete >= split.Min && (len(short) == 0 || i < len(pt.splits)-1) {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(split.Parts)) {
			if quorum := split.Parts[name]; !slices.ContainsFunc(parts, func(sub *part) bool { return sub.Quorum == quorum }) {
				short = append(short, &part{Quorum: quorum, name: quorum.Name, min: max(1, quorum.Pods)})
			}
		}
		message := fmt.Sprintf("%d of %d %ss have their pods", complete, max(split.Min, complete+1), split.Noun)
		if len(short) > 0 {
			message += fmt.Sprintf("; in %s %q, %s", split.Noun, short[0].name, short[0].shortage())
		}
		return message
	}
	return "too few of its pods are in complete subgroups"
}
