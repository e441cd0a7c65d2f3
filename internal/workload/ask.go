package workload

import (
	"time"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Ask is one pod's request to core.
type Ask struct {
	Key           types.UID
	ApplicationID string
	Namespace     string
	Name          string
	Resources     Resources
	Priority      int32
	// TaskGroup is the one that the pod names; see [Gang.Match].
	TaskGroup   string
	Placeholder bool
	// Preemptible is false for a pod that core should evict only as a last resort.
	Preemptible bool
	// MayPreempt allows core to evict other pods for this one.
	MayPreempt bool
	// RequiredNode is the node that a DaemonSet made the pod for.
	RequiredNode string
	Created      time.Time
	// Topology is nil unless the pod asks for one. It counts only for a pod of a gang.
	Topology *PodTopology
}

// NewAsk reads a pod of this scheduler. The pod's PriorityClass may be nil.
//
// With gangs disabled a real pod is in no task group, but a placeholder left
// from before is still reported as one, so that it can be removed.
func NewAsk(pod *v1.Pod, pc *schedulingv1.PriorityClass, opts Options) (*Ask, []Warning) {
	var w warnings
	idSources().check(pod, "application id", &w)
	queueSources().check(pod, "queue", &w)
	ask := &Ask{
		Key:           pod.UID,
		ApplicationID: ApplicationID(pod, opts),
		Namespace:     namespaceOf(pod),
		Name:          pod.Name,
		Resources:     PodResources(pod),
		Priority:      priorityOf(pod),
		Placeholder:   readPlaceholderMarker(pod, &w),
		Preemptible:   preemptible(pod, pc, &w),
		MayPreempt:    pod.Spec.PreemptionPolicy == nil || *pod.Spec.PreemptionPolicy != v1.PreemptNever,
		RequiredNode:  RequiredNode(pod),
		Created:       pod.CreationTimestamp.Time,
	}
	if topology := readTopology(pod, &w); topology != (PodTopology{}) {
		ask.Topology = new(topology)
	}
	if ask.Placeholder || !opts.DisableGangs {
		ask.TaskGroup = pod.Annotations[AnnotationTaskGroupName]
	}
	if ask.Placeholder {
		ask.Resources = ask.Resources.Max(placeholderDevices(pod, &w))
	}
	return ask, w
}

// Preemptible reports whether a pod of a class is no last resort for preemption.
func Preemptible(pod *v1.Pod, pc *schedulingv1.PriorityClass) bool {
	return preemptible(pod, pc, new(warnings))
}

func preemptible(pod *v1.Pod, pc *schedulingv1.PriorityClass, w *warnings) bool {
	switch text := pod.Annotations[AnnotationAllowPreemption]; text {
	case "true", "false":
		return text == "true"
	case "":
	default:
		w.addf("Annotation %s is ignored: %s is not true or false", AnnotationAllowPreemption, quote(text))
	}
	if pc == nil {
		return true
	}
	text := pc.Annotations[AnnotationAllowPreemption]
	if text != "" && text != "true" && text != "false" {
		w.addf("Annotation %s of PriorityClass %s is ignored: %s is not true or false",
			AnnotationAllowPreemption, quote(pc.Name), quote(text))
	}
	return text != "false"
}

// RequiredNode reads the node affinity by which the DaemonSet controller pins a pod.
func RequiredNode(pod *v1.Pod) string {
	affinity := pod.Spec.Affinity
	if affinity == nil || affinity.NodeAffinity == nil || !ownedByKind(pod, "DaemonSet") {
		return ""
	}
	required := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil {
		return ""
	}
	var node string
	for _, term := range required.NodeSelectorTerms {
		for _, field := range term.MatchFields {
			if field.Key == metav1.ObjectNameField && field.Operator == v1.NodeSelectorOpIn && len(field.Values) > 0 {
				node = field.Values[0]
			}
		}
	}
	return node
}
