package kubelet

import (
	"encoding/json"
	"math/bits"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/apis/core/v1/helper/qos"
)

// AnnotationNUMA is a [Topology] in JSON, and gives a node NUMA zones and a topology manager.
const AnnotationNUMA = "sandbox.bridle/numa"

const (
	reasonTopology = "TopologyAffinityError"
	// maxZones is a kubelet's default limit.
	maxZones = 8
)

// Topology is a node's hardware and the settings of its topology manager. It shares
// no code with the scheduler's plugin, so that it does not share its mistakes either.
type Topology struct {
	// Policy refuses pods if it is single-numa-node or restricted.
	Policy string `json:"policy"`
	// Scope is container unless it is pod.
	Scope string `json:"scope,omitempty"`
	// Zones list what is aligned. CPUs stand for the static CPU manager, and memory for the static memory manager.
	Zones []v1.ResourceList `json:"zones"`
}

// Grant is an amount of a resource that one pod has for itself in one zone.
type Grant struct {
	Resource v1.ResourceName
	Zone     int
	Amount   int64
	// span has a bit for each zone that the container was aligned to.
	span uint
	// reusable is set while only an init container has had it.
	reusable bool
}

// Free returns what some grants leave of a resource in a zone.
func (t Topology) Free(name v1.ResourceName, zone int, grants []Grant) int64 {
	size := t.Zones[zone][name]
	free := size.Value()
	for _, g := range grants {
		if g.Resource == name && g.Zone == zone {
			free -= g.Amount
		}
	}
	return free
}

// Admit returns what a pod gets beside the grants of others, or false if it cannot be aligned.
func (t Topology) Admit(pod *v1.Pod, others []Grant) (own []Grant, admitted bool) {
	if t.Policy != "single-numa-node" && t.Policy != "restricted" {
		return nil, true
	}
	var podSpan uint
	if wanted := t.podWants(pod); t.Scope == "pod" && len(wanted) > 0 {
		if podSpan = t.merge(wanted, others, nil); podSpan == 0 {
			return nil, false
		}
	}
	for i, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		wanted, span := t.wants(pod, c), podSpan
		if len(wanted) > 0 && span == 0 {
			if span = t.merge(wanted, others, own); span == 0 {
				return nil, false
			}
		}
		for name, amount := range wanted {
			own = t.grant(Grant{Resource: name, Amount: amount, span: span, reusable: runsToItsEnd(pod, i)}, others, own)
		}
	}
	return own, true
}

// runsToItsEnd takes an index into the init containers followed by the others.
func runsToItsEnd(pod *v1.Pod, i int) bool {
	return i < len(pod.Spec.InitContainers) && !podutil.IsRestartableInitContainer(&pod.Spec.InitContainers[i])
}

func managedAsMemory(name v1.ResourceName) bool {
	return name == v1.ResourceMemory || strings.HasPrefix(string(name), v1.ResourceHugePagesPrefix)
}

// wants returns what a container gets for itself.
func (t Topology) wants(pod *v1.Pod, c v1.Container) map[v1.ResourceName]int64 {
	pinned := qos.ComputePodQOS(pod) == v1.PodQOSGuaranteed && pod.Spec.Resources == nil
	wanted := map[v1.ResourceName]int64{}
	for name, quantity := range c.Resources.Requests {
		switch {
		case quantity.IsZero() || t.within(1<<len(t.Zones)-1, name, nil) == 0:
		case name == v1.ResourceCPU && (!pinned || quantity.Value()*1000 != quantity.MilliValue()):
		case managedAsMemory(name) && !pinned:
		default:
			wanted[name] = quantity.Value()
		}
	}
	return wanted
}

func (t Topology) podWants(pod *v1.Pod) map[v1.ResourceName]int64 {
	most, lasting := map[v1.ResourceName]int64{}, map[v1.ResourceName]int64{}
	for i, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for name, amount := range t.wants(pod, c) {
			most[name] = max(most[name], lasting[name]+amount)
			if !runsToItsEnd(pod, i) {
				lasting[name] += amount
			}
		}
	}
	return most
}

func (t Topology) within(span uint, name v1.ResourceName, grants []Grant) (free int64) {
	for zone := range t.Zones {
		if span&(1<<zone) != 0 {
			free += t.Free(name, zone, grants)
		}
	}
	return free
}

// merge returns the lowest span that every resource prefers, or zero.
func (t Topology) merge(wanted map[v1.ResourceName]int64, others, own []Grant) uint {
	for span := uint(1); span < 1<<len(t.Zones); span++ {
		agreed := t.Policy == "restricted" || bits.OnesCount(span) == 1
		for name := range wanted {
			agreed = agreed && bits.OnesCount(span) == t.narrowest(name, wanted) && t.offers(span, name, wanted[name], others, own)
		}
		if agreed {
			return span
		}
	}
	return 0
}

// narrowest returns how many zones a resource needs on an empty node. All kinds of memory go together.
func (t Topology) narrowest(name v1.ResourceName, wanted map[v1.ResourceName]int64) int {
	fewest := len(t.Zones)
	for span := uint(1); span < 1<<len(t.Zones); span++ {
		enough := true
		for other, amount := range wanted {
			if other == name || (managedAsMemory(name) && managedAsMemory(other)) {
				enough = enough && t.within(span, other, nil) >= amount
			}
		}
		if enough {
			fewest = min(fewest, bits.OnesCount(span))
		}
	}
	return fewest
}

// offers reports whether a resource's manager would give a hint for a span.
func (t Topology) offers(span uint, name v1.ResourceName, amount int64, others, own []Grant) bool {
	all := slices.Concat(others, own)
	for _, g := range all {
		// A zone gives its memory either by itself or as part of one fixed group.
		if managedAsMemory(name) && managedAsMemory(g.Resource) && g.span&span != 0 && g.span != span {
			return false
		}
	}
	free := t.within(span, name, all)
	for _, g := range own {
		switch {
		case g.Resource != name || !g.reusable || g.Amount == 0:
		case span&(1<<g.Zone) != 0:
			free += g.Amount
		case !managedAsMemory(name):
			return false
		}
	}
	return free >= amount
}

// grant adds to a pod's grants: first from what its init containers have left, then zone by zone.
func (t Topology) grant(wanted Grant, others, own []Grant) []Grant {
	give := func(zone int, most int64) int64 {
		part := wanted
		if part.Zone, part.Amount = zone, min(wanted.Amount, most); part.Amount <= 0 || wanted.span&(1<<zone) == 0 {
			return 0
		}
		wanted.Amount, own = wanted.Amount-part.Amount, append(own, part)
		return part.Amount
	}
	for i, g := range slices.Clone(own) {
		if g.Resource == wanted.Resource && g.reusable {
			reused := give(g.Zone, g.Amount)
			own[i].Amount -= reused
		}
	}
	for zone := range t.Zones {
		give(zone, t.Free(wanted.Resource, zone, slices.Concat(others, own)))
	}
	return own
}

// align gives a pod that has passed the other checks its part of the node's zones.
func (k *Kubelets) align(pod *v1.Pod, node *v1.Node) ([]Grant, *Rejection) {
	text, found := node.Annotations[AnnotationNUMA]
	if !found {
		return nil, nil
	}
	var t Topology
	if err := json.Unmarshal([]byte(text), &t); err != nil || len(t.Zones) > maxZones {
		return nil, reject(pod, reasonTopology, "the node's annotation %s is not a topology of up to %d zones", AnnotationNUMA, maxZones)
	}
	grants, admitted := t.Admit(pod, k.grantsOn(node.Name))
	if !admitted {
		return nil, reject(pod, reasonTopology, "the pod's resources cannot be aligned under the policy %s", t.Policy)
	}
	return grants, nil
}

// Grants returns what the pods of a node have of its zones, which is what an exporter would find.
func (k *Kubelets) Grants(node string) []Grant {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.grantsOn(node)
}

func (k *Kubelets) grantsOn(node string) (grants []Grant) {
	for _, r := range k.residents[node] {
		grants = append(grants, r.grants...)
	}
	return grants
}
