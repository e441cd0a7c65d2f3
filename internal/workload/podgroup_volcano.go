package workload

import (
	"cmp"
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

// VolcanoScheduler is the name to which Bridle must answer before a Volcano group without pods is its own.
const VolcanoScheduler = "volcano"

// volcanoSpec has the fields of Volcano's PodGroup. Those of the coscheduling plugin's are among them.
type volcanoSpec struct {
	MinMember         int              `json:"minMember"`
	MinTaskMember     map[string]int   `json:"minTaskMember"`
	Queue             string           `json:"queue"`
	PriorityClassName string           `json:"priorityClassName"`
	NetworkTopology   *networkTopology `json:"networkTopology"`
	SubGroupPolicy    []subGroupPolicy `json:"subGroupPolicy"`
}

type networkTopology struct {
	Mode               string `json:"mode"`
	HighestTierAllowed int    `json:"highestTierAllowed"`
	HighestTierName    string `json:"highestTierName"`
}

type subGroupPolicy struct {
	Name            string                `json:"name"`
	LabelSelector   *metav1.LabelSelector `json:"labelSelector"`
	MatchLabelKeys  []string              `json:"matchLabelKeys"`
	SubGroupSize    int                   `json:"subGroupSize"`
	MinSubGroups    int                   `json:"minSubGroups"`
	NetworkTopology *networkTopology      `json:"networkTopology"`
}

func (g *PodGroup) readVolcano() error {
	spec, err := decodeField[volcanoSpec](g.Object, "spec")
	if err != nil {
		return err
	}
	if count := len(spec.MinTaskMember) + len(spec.SubGroupPolicy); count > MaxTaskGroups {
		return fmt.Errorf("it has %d tasks and subgroup policies, and the limit is %d", count, MaxTaskGroups)
	}
	g.Queue, g.PriorityClass = spec.Queue, spec.PriorityClassName
	g.Quorum.Pods, g.Quorum.Topology = max(0, spec.MinMember), spec.NetworkTopology.topology()

	tasks, sum := Split{Noun: "task", Parts: map[string]*Quorum{}, PartOf: volcanoTask}, 0
	for name, members := range spec.MinTaskMember {
		if members > 0 {
			tasks.Parts[name], tasks.Min, sum = &Quorum{Name: name, Pods: members}, tasks.Min+1, sum+members
		}
	}
	// Like Volcano, it ignores the tasks if they need more than minMember.
	if sum > 0 && sum <= spec.MinMember {
		g.Quorum.Splits = append(g.Quorum.Splits, tasks)
	}
	for _, policy := range spec.SubGroupPolicy {
		split, err := policy.split()
		if err != nil {
			return fmt.Errorf("subGroupPolicy %s: %w", quote(policy.Name), err)
		}
		g.Quorum.Splits = append(g.Quorum.Splits, split)
	}
	return g.readMinResources()
}

func volcanoTask(pod *v1.Pod) string {
	return cmp.Or(pod.Annotations[keyVolcanoTask], pod.Labels[keyVolcanoTask])
}

func (policy subGroupPolicy) split() (Split, error) {
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(policy.LabelSelector, &metav1.LabelSelector{}))
	return Split{
		Noun: "subgroup", Min: policy.MinSubGroups,
		Each: &Quorum{Pods: policy.SubGroupSize, Topology: policy.NetworkTopology.topology()},
		PartOf: func(pod *v1.Pod) string {
			if !selector.Matches(labels.Set(pod.Labels)) {
				return ""
			}
			name := cmp.Or(policy.Name, "subgroup")
			for _, key := range policy.MatchLabelKeys {
				value, has := pod.Labels[key]
				if !has {
					return ""
				}
				name += "/" + value
			}
			return name
		},
	}, err
}

// topology prefers the lowest tier in either mode, as Volcano does.
func (t *networkTopology) topology() Topology {
	switch {
	case t == nil:
		return Topology{}
	case strings.EqualFold(t.Mode, "soft"):
		return Topology{Preferred: Level{HyperNodes: true}}
	default:
		return Topology{Preferred: Level{HyperNodes: true}, Required: Level{HyperNodes: true, Tier: t.HighestTierAllowed, TierName: t.HighestTierName}}
	}
}

// readMinResources takes the names that Volcano's controllers borrow from ResourceQuotas too.
func (g *PodGroup) readMinResources() error {
	written, _, err := unstructured.NestedFieldNoCopy(g.Object.Object, "spec", "minResources")
	amounts, _ := written.(map[string]any)
	requests := map[string]string{}
	for name, amount := range amounts {
		switch {
		case name == "count/pods":
			requests[ResourcePods] = fmt.Sprint(amount)
		case !strings.HasPrefix(name, "limits.") && !strings.HasPrefix(name, "count/") && !strings.HasPrefix(name, v1.ResourceAttachableVolumesPrefix):
			requests[strings.TrimPrefix(name, v1.DefaultResourceRequestsPrefix)] = fmt.Sprint(amount)
		}
	}
	if err == nil {
		g.quotaUse, err = parseListUpTo(requests, maxAmount)
	}
	if err != nil {
		return fmt.Errorf("minResources: %w", err)
	}
	g.MinResources = FromList(g.quotaUse)
	return nil
}

// volcanoStatus is written whole. A count of zero must be spelled out, or the patch would keep the old one.
type volcanoStatus struct {
	Phase      string             `json:"phase"`
	Conditions []volcanoCondition `json:"conditions"`
	Running    int                `json:"running"`
	Succeeded  int                `json:"succeeded"`
	Failed     int                `json:"failed"`
}

const reasonNotEnoughTasks = "NotEnoughTasks"

type volcanoCondition struct {
	Type               string             `json:"type"`
	Status             v1.ConditionStatus `json:"status"`
	TransitionID       string             `json:"transitionID"`
	LastTransitionTime metav1.Time        `json:"lastTransitionTime"`
	Reason             string             `json:"reason"`
	Message            string             `json:"message,omitempty"`
}

// ShowsPods reports whether a Volcano group's status was written by a scheduler that had pods of it.
func (g *PodGroup) ShowsPods() bool {
	stored, _ := decodeField[volcanoStatus](g.Object, "status")
	switch stored.Phase {
	case "":
		return false
	case "Pending":
		return len(stored.Conditions) > 0 && stored.Conditions[0].Reason == reasonNotEnoughTasks
	case "Inqueue":
		return len(stored.Conditions)+stored.Running+stored.Succeeded+stored.Failed > 0
	}
	return true
}

// volcanoStatus returns nil if the stored one is right. Operators make no pods for a group that
// is Pending, so only one that its namespace could never hold has that phase.
func (g *PodGroup) volcanoStatus(progress Progress, now metav1.Time) *volcanoStatus {
	stored, _ := decodeField[volcanoStatus](g.Object, "status") // What cannot be read is written anew.
	status := volcanoStatus{Phase: "Inqueue", Running: progress.Running, Succeeded: progress.Succeeded, Failed: progress.Failed}
	condition := volcanoCondition{Type: "Unschedulable", Status: v1.ConditionTrue, Reason: "NotEnoughResources", Message: progress.Message}
	if progress.LacksPods {
		condition.Reason = reasonNotEnoughTasks
	}
	quorum := progress.Placed+progress.Succeeded+progress.Failed >= max(1, g.Quorum.Pods)
	switch {
	case quorum && progress.Placed+progress.Waiting == 0, stored.Phase == "Completed" && progress.Placed+progress.Waiting == 0:
		status.Phase, condition.Type = "Completed", ""
	case quorum && progress.Placed > 0:
		status.Phase, condition = "Running", volcanoCondition{Type: "Scheduled", Status: v1.ConditionTrue, Reason: "The gang has its minimum"}
	case progress.Running > 0 && progress.Message != "":
		status.Phase = "Unknown"
	case progress.PastQuota:
		status.Phase = "Pending"
	case progress.Message == "" && progress.Waiting > 0:
		condition.Type = "" // Its turn is near, and what was said last stays.
	case progress.Message == "":
		condition.Type, stored.Conditions = "", nil
	}

	status.Conditions = stored.Conditions
	known := condition.Type == ""
	if !known {
		if len(stored.Conditions) == 1 {
			old := stored.Conditions[0]
			known = old.Type == condition.Type && old.Reason == condition.Reason && old.Message == condition.Message
		}
		condition.LastTransitionTime, condition.TransitionID = now, g.Object.GetResourceVersion()
		if !known {
			status.Conditions = []volcanoCondition{condition}
		}
	}
	if known && status.Phase == stored.Phase && status.Running == stored.Running && status.Succeeded == stored.Succeeded && status.Failed == stored.Failed {
		return nil
	}
	return &status
}
