package numa

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The quantity parser would spend hours on a long number or a large exponent.
const maxQuantityLength, maxExponentLength = 32, len("e+99")

func nodeResourceTopology() format {
	kind := schema.GroupResource{Group: "topology.node.k8s.io", Resource: "noderesourcetopologies"}
	return format{
		id:       formatNodeResourceTopology,
		versions: []schema.GroupVersionResource{kind.WithVersion("v1alpha2"), kind.WithVersion("v1alpha1")},
		read:     readNodeResourceTopology,
	}
}

type topologyObject struct {
	Attributes       []struct{ Name, Value string }
	TopologyPolicies []string
	// Zones are read only if the policy makes them matter.
	Zones json.RawMessage
}

type topologyZone struct {
	Name, Type string
	Resources  []struct {
		Name                             v1.ResourceName
		Capacity, Allocatable, Available json.RawMessage
	}
}

func readNodeResourceTopology(object *unstructured.Unstructured) (*report, error) {
	topology, err := decode[topologyObject](object)
	if err != nil {
		return nil, err
	}
	policy, podScope := topology.policy()
	if !refusesPods(policy) {
		return nil, nil
	}
	var listed []topologyZone
	if err := json.Unmarshal(topology.Zones, &listed); err != nil {
		return nil, fmt.Errorf("zones: %w", err)
	}
	zones := map[int]zone{}
	for _, z := range listed {
		if z.Type != "Node" {
			continue
		}
		number, err := strconv.Atoi(strings.TrimPrefix(z.Name, "node-"))
		if err != nil || zones[number] != nil {
			return nil, fmt.Errorf("zone %.80q is not named node-N with a number of its own", z.Name)
		}
		if zones[number], err = z.supplies(); err != nil {
			return nil, fmt.Errorf("zone %s: %w", z.Name, err)
		}
	}
	return newReport(policy, podScope, zones)
}

// policy prefers the attributes to the deprecated list, whose values are such as SingleNUMANodePodLevel.
func (t topologyObject) policy() (policy string, podScope bool) {
	for _, old := range t.TopologyPolicies {
		podScope = strings.HasSuffix(old, "PodLevel")
		if strings.HasPrefix(old, "SingleNUMANode") {
			policy = policySingleZone
		} else if strings.HasPrefix(old, "Restricted") {
			policy = policyRestricted
		}
	}
	for _, attribute := range t.Attributes {
		switch attribute.Name {
		case "topologyManagerPolicy":
			policy = attribute.Value
		case "topologyManagerScope":
			podScope = attribute.Value == "pod"
		}
	}
	return policy, podScope
}

func (z topologyZone) supplies() (zone, error) {
	supplies := zone{}
	for _, r := range z.Resources {
		capacity, errCapacity := parseAmount(string(r.Capacity))
		allocatable, errAllocatable := parseAmount(string(r.Allocatable))
		available, errAvailable := parseAmount(string(r.Available))
		if err := cmp.Or(errCapacity, errAllocatable, errAvailable); err != nil {
			return nil, fmt.Errorf("%.80q: %w", r.Name, err)
		}
		supplies[r.Name] = supply{capacity, allocatable, available}
	}
	return supplies, nil
}

// parseAmount reads a quantity that may be in quotes.
func parseAmount(text string) (int64, error) {
	if text = strings.Trim(text, `"`); text == "" {
		return 0, errors.New("an amount is missing")
	}
	exponent := strings.IndexAny(text, "eE")
	if len(text) <= maxQuantityLength && (exponent < 0 || len(text[exponent:]) <= maxExponentLength) {
		if quantity, err := resource.ParseQuantity(text); err == nil && quantity.Sign() >= 0 {
			return amountOf(quantity), nil
		}
	}
	return 0, fmt.Errorf("%.80q is not an amount", text)
}
