package workload

import (
	"errors"
	"fmt"
	"regexp"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

// HyperNodes is the resource in which Volcano describes the network.
func HyperNodes() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "topology.volcano.sh", Version: "v1alpha1", Resource: "hypernodes"}
}

// HyperNode is a domain of the network: some nodes, and some HyperNodes of lower tiers.
type HyperNode struct {
	Name, TierName  string
	Tier            int
	Reference       v1.ObjectReference
	Nodes, Children Selector
	// Problem names the members that cannot be read, and are left out.
	Problem error

	labels labels.Set
}

// Selector picks objects by name, by a pattern for the name, or by labels.
type Selector struct {
	names    sets.Set[string]
	patterns []*regexp.Regexp
	labels   []labels.Selector
}

type hyperNodeSpec struct {
	Tier     int    `json:"tier"`
	TierName string `json:"tierName"`
	Members  []struct {
		Type     string         `json:"type"`
		Selector memberSelector `json:"selector"`
	} `json:"members"`
}

type memberSelector struct {
	Exact *struct {
		Name string `json:"name"`
	} `json:"exactMatch"`
	Regex *struct {
		Pattern string `json:"pattern"`
	} `json:"regexMatch"`
	Labels *metav1.LabelSelector `json:"labelMatch"`
}

// NewHyperNode reads one.
func NewHyperNode(object *unstructured.Unstructured) *HyperNode {
	spec, err := decodeField[hyperNodeSpec](object, "spec")
	h := &HyperNode{
		Name: object.GetName(), Tier: spec.Tier, TierName: spec.TierName, Reference: referenceTo(object), Problem: err, labels: object.GetLabels(),
		Nodes: Selector{names: sets.New[string]()}, Children: Selector{names: sets.New[string]()},
	}
	for i, member := range spec.Members {
		selector := &h.Nodes
		if member.Type == "HyperNode" {
			selector = &h.Children
		}
		if err := selector.add(member.Selector); err != nil && h.Problem == nil {
			h.Problem = fmt.Errorf("member %d is left out: %s", i+1, Cut(err.Error(), 2*maxQuoted))
		}
	}
	return h
}

func (s *Selector) add(member memberSelector) error {
	switch {
	case member.Exact != nil:
		s.names.Insert(member.Exact.Name)
	case member.Regex != nil:
		pattern, err := regexp.Compile(member.Regex.Pattern)
		if err != nil {
			return err
		}
		s.patterns = append(s.patterns, pattern)
	case member.Labels != nil:
		selector, err := metav1.LabelSelectorAsSelector(member.Labels)
		if err != nil {
			return err
		}
		s.labels = append(s.labels, selector)
	default:
		return errors.New("it has no selector")
	}
	return nil
}

// Matches reports whether the selector picks an object.
func (s *Selector) Matches(name string, own labels.Set) bool {
	for _, pattern := range s.patterns {
		if pattern.MatchString(name) {
			return true
		}
	}
	for _, selector := range s.labels {
		if selector.Matches(own) {
			return true
		}
	}
	return s.names.Has(name)
}

// Holds reports whether another HyperNode is a member. Only one of a lower tier can be, which rules
// out cycles; the error is for a member that is named all the same.
func (h *HyperNode) Holds(other *HyperNode) (bool, error) {
	if other.Tier < h.Tier {
		return h.Children.Matches(other.Name, other.labels), nil
	}
	if h.Children.names.Has(other.Name) {
		return false, fmt.Errorf("member %s is left out: its tier is not below %d, so it could make a cycle", quote(other.Name), h.Tier)
	}
	return false, nil
}
