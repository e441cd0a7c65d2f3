package devices

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// A model is the devices of one resource on the nodes with one value of a label, and
// is the resource "RESOURCE@LABEL=VALUE" to core. For each such resource and label, a
// node offers exactly one model, and a pod asks for one at a time. So counting alone keeps
// a pod off the nodes that it has not paid for, in every plan, hold and preemption.

// otherModels is the value for the nodes that have none of the named values. No label can have it.
const otherModels = "(other)"

// ModelLabel is a node label that divides the devices of a resource into models.
type ModelLabel struct{ Resource, Label string }

// Model returns the name of the resource for one value of the label.
func (m ModelLabel) Model(value string) string { return m.Resource + "@" + m.Label + "=" + value }

// ParseModel reports false for a resource name that is not a model's.
func ParseModel(name string) (m ModelLabel, value string, ok bool) {
	resource, selector, _ := strings.Cut(name, "@")
	label, value, ok := strings.Cut(selector, "=")
	return ModelLabel{resource, label}, value, ok && label != "" && workload.IsDevice(resource)
}

// WithoutModels returns a size as it is on any node.
func WithoutModels(size workload.Resources) workload.Resources {
	plain := maps.Clone(size)
	maps.DeleteFunc(plain, func(name string, _ int64) bool { return strings.Contains(name, "@") })
	return plain
}

// SetModels takes the resource names that the queues use, and counts the models among them from now on.
func (l *Ledger) SetModels(names []string) {
	models := map[ModelLabel][]string{}
	for _, name := range slices.Sorted(slices.Values(names)) {
		if m, value, ok := ParseModel(name); ok {
			models[m] = append(models[m], value)
		}
	}
	if !maps.EqualFunc(models, l.models, slices.Equal) {
		l.models = models
		l.markAllStale()
	}
}

// modelsOn returns the models that the devices in a size are on a node.
func (l *Ledger) modelsOn(node *v1.Node, size workload.Resources) (models workload.Resources) {
	for m, named := range l.models {
		if node == nil || size[m.Resource] <= 0 {
			continue
		}
		value, labelled := node.Labels[m.Label]
		if !labelled || !slices.Contains(named, value) {
			value = otherModels
		}
		models = models.Add(workload.Resources{m.Model(value): size[m.Resource]})
	}
	return models
}

func (l *Ledger) hasModels(size workload.Resources) bool {
	for m := range l.models {
		if size[m.Resource] > 0 {
			return true
		}
	}
	return false
}

// recomputeModels follows a change to a node's labels or devices.
func (l *Ledger) recomputeModels(name string) {
	if len(l.models) == 0 && len(l.modelsOfNode) == 0 {
		return
	}
	var offered workload.Resources
	node, before := l.nodes[name], l.modelsOfNode[name]
	if node != nil {
		offered = l.modelsOn(node, extendedResources(node.Status.Allocatable).Add(l.profileOfNode[name].offered()))
	}
	if delete(l.modelsOfNode, name); offered != nil {
		l.modelsOfNode[name] = offered
	}
	// Any label may change which pods select the node.
	l.stale.estimates = l.stale.estimates || before != nil || offered != nil
	if node != nil && !offered.Equal(before) {
		l.changedNodes.Insert(name)
	}
}

// SizeOn returns a size with the models that its devices are on a node.
func (l *Ledger) SizeOn(node string, size workload.Resources) workload.Resources {
	if !l.hasModels(size) {
		return size
	}
	return WithoutModels(size).Add(l.modelsOn(l.nodes[node], size))
}

// Sizes returns a size once for each mix of models on the nodes that a pod selects, the most wanted first.
func (l *Ledger) Sizes(pod *v1.Pod, size workload.Resources) []workload.Resources {
	l.recompute()
	return l.sizes(pod, size)
}

func (l *Ledger) sizes(pod *v1.Pod, size workload.Resources) []workload.Resources {
	if !l.hasModels(size) {
		return []workload.Resources{size}
	}
	size = WithoutModels(size)
	var affinity *v1.NodeAffinity
	if pod.Spec.Affinity != nil {
		affinity = pod.Spec.Affinity.NodeAffinity
	}
	key := fmt.Sprintf("%s %q %v", size, pod.Spec.NodeSelector, affinity)
	if list, found := l.candidateCache[key]; found {
		return list
	}
	required, preference := nodeaffinity.GetRequiredNodeAffinity(pod), preferenceOf(affinity)
	found := outcomes{}
	for name, offered := range l.modelsOfNode {
		node := l.nodes[name]
		models := l.modelsOn(node, size)
		lacksOne := slices.ContainsFunc(slices.Collect(maps.Keys(models)), func(model string) bool { return offered[model] == 0 })
		if selected, _ := required.Match(node); selected && !lacksOne { // A bad selector selects nothing.
			// A named model goes before the others, unless the pod prefers those.
			found.add(outcome{size.Add(models), int64(strings.Count(models.String(), otherModels)) - preference(node)*alternativeRank})
		}
	}
	var list []workload.Resources
	for _, o := range found.sorted() {
		list = append(list, o.charge)
	}
	if list == nil {
		list = []workload.Resources{size}
	}
	l.remember(key, list)
	return list
}

// preferenceOf returns a node's score by a pod's preferred node affinity.
func preferenceOf(affinity *v1.NodeAffinity) func(*v1.Node) int64 {
	terms, err := nodeaffinity.NewPreferredSchedulingTerms(cmp.Or(affinity, &v1.NodeAffinity{}).PreferredDuringSchedulingIgnoredDuringExecution)
	if err != nil {
		return func(*v1.Node) int64 { return 0 }
	}
	return terms.Score
}

// chargeModels adds the models to a pod's charge. It reports whether the pod has any.
func (l *Ledger) chargeModels(p *pod, charge *Charge) (charged bool) {
	if len(l.models) == 0 {
		return false
	}
	candidates := charge.Candidates
	if len(candidates) == 0 {
		candidates = []workload.Resources{nil}
	}
	var all []workload.Resources
	for _, candidate := range candidates {
		// An extended resource that no class provides is in no candidate yet.
		size := candidate.Max(p.extended)
		if charged = charged || l.hasModels(size); p.node() != "" {
			all = append(all, l.SizeOn(p.node(), size))
		} else {
			all = append(all, l.sizes(p.object, size)...)
		}
	}
	if charged {
		charge.Candidates = all
	}
	return charged
}
