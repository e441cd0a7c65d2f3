package workload

import (
	"errors"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// native136 is the version that Kubernetes 1.36 serves.
const native136 = "v1alpha2"

// nativeSpec has the fields of a native PodGroup and of a CompositePodGroup.
type nativeSpec struct {
	Parent string `json:"parentCompositePodGroupName"`
	Policy struct {
		Basic *struct{} `json:"basic"`
		Gang  *struct {
			MinCount      int `json:"minCount"`
			MinGroupCount int `json:"minGroupCount"`
		} `json:"gang"`
	} `json:"schedulingPolicy"`
	Constraints struct {
		Topology []struct {
			Key string `json:"key"`
		} `json:"topology"`
	} `json:"schedulingConstraints"`
	PriorityClassName string              `json:"priorityClassName"`
	Priority          *int32              `json:"priority"`
	PreemptionPolicy  v1.PreemptionPolicy `json:"preemptionPolicy"`
}

func (g *PodGroup) readNative() error {
	spec, err := decodeField[nativeSpec](g.Object, "spec")
	switch {
	case err != nil:
		return err
	case spec.Policy.Gang != nil:
		g.Quorum.Pods, g.MinGroups = spec.Policy.Gang.MinCount, spec.Policy.Gang.MinGroupCount
	case spec.Policy.Basic == nil:
		return errors.New("its schedulingPolicy is neither basic nor gang")
	}
	if spec.Parent != "" {
		g.Parent = GroupKey{CompositeGroup, g.Namespace, spec.Parent}
	}
	if len(spec.Constraints.Topology) > 0 {
		g.Quorum.Topology.Required = Level{Label: spec.Constraints.Topology[0].Key}
	}
	g.PriorityClass, g.Priority, g.NeverPreempts = spec.PriorityClassName, spec.Priority, spec.PreemptionPolicy == v1.PreemptNever

	// The mode is a word in Kubernetes 1.36, and an object since. Each call fails on the other form.
	word, _, _ := unstructured.NestedString(g.Object.Object, "spec", "disruptionMode")
	_, all, _ := unstructured.NestedMap(g.Object.Object, "spec", "disruptionMode", "all")
	g.Quorum.DisruptAll = all || word == "PodGroup"
	return nil
}

// nativeStatus returns the condition that kube-scheduler would write, or nil. Once true, it stays so.
func (g *PodGroup) nativeStatus(progress Progress, now metav1.Time) *nativeStatus {
	condition := metav1.Condition{Type: "PodGroupInitiallyScheduled", ObservedGeneration: g.Object.GetGeneration(), LastTransitionTime: now}
	if g.Object.GroupVersionKind().Version == native136 {
		condition.Type = "PodGroupScheduled"
	}
	switch {
	case progress.Placed > 0:
		condition.Status, condition.Reason = metav1.ConditionTrue, "Scheduled"
	case progress.Message == "":
		return nil
	case progress.Error:
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, v1.PodReasonSchedulerError, progress.Message
	default:
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, v1.PodReasonUnschedulable, progress.Message
	}
	stored, _ := decodeField[nativeStatus](g.Object, "status") // What cannot be read is written anew.
	for _, old := range stored.Conditions {
		if old.Type != condition.Type {
			continue
		}
		if old.Status == condition.Status {
			condition.LastTransitionTime = old.LastTransitionTime
		}
		if old.Status == metav1.ConditionTrue || old == condition {
			return nil
		}
	}
	return &nativeStatus{Conditions: []metav1.Condition{condition}}
}

type nativeStatus struct {
	Conditions []metav1.Condition `json:"conditions"`
}

// Workloads135 is the resource that only Kubernetes 1.35 serves, and only if its pods can name a Workload.
func Workloads135() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "scheduling.k8s.io", Version: "v1alpha1", Resource: "workloads"}
}

// TrimToWorkloadRef cuts a pod of Kubernetes 1.35 down to the field that no typed client can see.
func TrimToWorkloadRef(pod *unstructured.Unstructured) { Trim(pod, "spec.workloadRef.name") }

// NamedWorkload returns the Workload that such a pod names, if any.
func NamedWorkload(pod *unstructured.Unstructured) string {
	name, _, _ := unstructured.NestedString(pod.Object, "spec", "workloadRef", "name")
	return name
}
