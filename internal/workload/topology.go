package workload

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	fwk "k8s.io/kube-scheduler/framework"
)

// Level is one way to divide the nodes into domains, such as racks. The zero value is none.
type Level struct {
	// Label makes a domain of the nodes that share one value of it.
	Label string
	// HyperNodes makes one of each HyperNode of a Tier, or of the tier with a TierName. With neither, it is the lowest.
	HyperNodes bool
	Tier       int
	TierName   string
}

// Topology is how near to each other some pods want to be.
type Topology struct {
	// They share a domain of the Required level, and one of the Preferred level or the nearest above it that has room.
	Required, Preferred Level
}

// PodTopology is what a pod's own annotations or affinity ask for. The pods of a gang that ask for the same are one set.
type PodTopology struct {
	Topology
	// Set keeps apart pods that ask for the same.
	Set string
	// ByAffinity is set if it only restates the pod's affinity, and so says nothing about pods without that.
	ByAffinity bool
	// Each SliceSize pods of consecutive rank also want Slices.
	SliceSize int
	Slices    Topology
	// Inner are slices of those slices, the wider first. One without a Size is none.
	Inner [maxSliceLayers - 1]Slice
}

// maxSliceLayers is Kueue's limit.
const maxSliceLayers = 3

// Slice is one layer of Kueue's nested slices.
type Slice struct {
	Label string `json:"topology"`
	Size  int    `json:"size"`
}

const kueue, kai = "kueue.x-k8s.io/", "kai.scheduler/"

func readTopology(pod *v1.Pod, w *warnings) PodTopology {
	return cmp.Or(annotatedTopology(pod, w), exclusiveTopology(pod))
}

// exclusiveTopology reads the affinity of pods that take one domain for themselves: they must be with their
// like, and away from others, by the same label. The filters enforce that, but cannot choose the domain.
func exclusiveTopology(pod *v1.Pod) PodTopology {
	for _, term := range fwk.GetPodAffinityTerms(pod.Spec.Affinity) {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		sameKey := func(other v1.PodAffinityTerm) bool { return other.TopologyKey == term.TopologyKey }
		if err == nil && selector.Matches(labels.Set(pod.Labels)) && slices.ContainsFunc(fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity), sameKey) {
			return PodTopology{Topology: Topology{Required: Level{Label: term.TopologyKey}}, Set: canonical(selector), ByAffinity: true}
		}
	}
	return PodTopology{}
}

// canonical spells a selector so that matchLabels reads like an expression with one value.
func canonical(selector labels.Selector) string {
	requirements, _ := selector.Requirements()
	texts := make([]string, len(requirements))
	for i, r := range requirements {
		if value, exact := selector.RequiresExactMatch(r.Key()); exact {
			texts[i] = r.Key() + "=" + value
		} else {
			texts[i] = r.String()
		}
	}
	return strings.Join(texts, ",")
}

// IsExclusive reports whether a pod's affinity takes one domain for it and its like.
func IsExclusive(pod *v1.Pod) bool { return exclusiveTopology(pod).ByAffinity }

// annotatedTopology reads Kueue's and KAI's annotations. It ignores a pod that Kueue has admitted, whose node selector has its domain.
func annotatedTopology(pod *v1.Pod, w *warnings) (t PodTopology) {
	if len(pod.Annotations) == 0 || pod.Annotations[kueue+"workload"] != "" {
		return t
	}
	level := func(keys ...string) Level {
		for _, key := range keys {
			if label := pod.Annotations[key]; label != "" {
				if len(validation.IsQualifiedName(label)) > 0 {
					w.addGangf("Annotation %s: %s is no label that a node could have", key, quote(label))
				}
				return Level{Label: label}
			}
		}
		return Level{}
	}
	t.Required = level(kueue+"podset-required-topology", kai+"topology-required-placement")
	t.Preferred = level(kueue+"podset-preferred-topology", kai+"topology-preferred-placement")
	t.Slices.Required = level(kueue+"podset-slice-required-topology", kai+"segment-topology-required-placement")
	t.Slices.Preferred = level(kai + "segment-topology-preferred-placement")
	if t.Slices != (Topology{}) {
		size := cmp.Or(pod.Annotations[kueue+"podset-slice-size"], pod.Annotations[kai+"segment-size"])
		if t.SliceSize, _ = strconv.Atoi(size); t.SliceSize < 1 {
			w.addGangf("The size of a slice, %s, is not a count of pods, so all pods are one slice", quote(size))
			t.SliceSize = MaxGangMembers
		}
	}
	if text := pod.Annotations[kueue+"podset-slice-required-topology-constraints"]; text != "" {
		var layers []Slice
		isBad := func(s Slice) bool { return s.Label == "" || s.Size < 1 }
		if json.Unmarshal([]byte(text), &layers) != nil || len(layers) == 0 || len(layers) > maxSliceLayers || slices.ContainsFunc(layers, isBad) {
			w.addGangf("The nested slices are ignored: %s is not a list of 1 to %d objects with a topology and a size", quote(text), maxSliceLayers)
		} else {
			t.SliceSize, t.Slices = layers[0].Size, Topology{Required: Level{Label: layers[0].Label}}
			copy(t.Inner[:], layers[1:])
		}
	}
	if t != (PodTopology{}) {
		t.Set = cmp.Or(pod.Annotations[kueue+"podset-group-name"], pod.Labels[kueue+"podset"])
	}
	return t
}

// Rank is a pod's place in its job.
type Rank struct {
	// Job is the index of its Job in a JobSet, and Pod its own index there, or -1.
	Job, Pod int
}

// RankOf reads the labels in which operators number their pods.
func RankOf(pod *v1.Pod) Rank {
	index := func(keys ...string) int {
		for _, key := range keys {
			if index, err := strconv.ParseUint(cmp.Or(pod.Labels[key], pod.Annotations[key]), 10, 24); err == nil {
				return int(index)
			}
		}
		return -1
	}
	return Rank{Job: max(0, index("jobset.sigs.k8s.io/job-index")), Pod: index(
		"batch.kubernetes.io/job-completion-index", "training.kubeflow.org/replica-index", "leaderworkerset.sigs.k8s.io/worker-index",
		"apps.kubernetes.io/pod-index", kueue+"pod-group-pod-index", "volcano.sh/task-index")}
}
