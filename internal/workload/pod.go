package workload

import (
	"slices"
	"strconv"

	sicommon "github.com/apache/yunikorn-scheduler-interface/lib/go/common"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Finished reports whether a pod holds no room any more. A pod that is only
// terminating still does.
func Finished(pod *v1.Pod) bool {
	return pod.Status.Phase == v1.PodSucceeded || pod.Status.Phase == v1.PodFailed
}

func priorityOf(pod *v1.Pod) int32 {
	return ptr.Deref(pod.Spec.Priority, 0)
}

func ownedByKind(pod *v1.Pod, kind string) bool {
	return slices.ContainsFunc(pod.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.Kind == kind })
}

// AllocationTags returns the tags by which core shows a pod.
func AllocationTags(pod *v1.Pod) map[string]string {
	tags := make(map[string]string, len(pod.Labels)+4)
	tags[tagPodNamespace] = namespaceOf(pod)
	tags[tagPodName] = pod.Name
	tags[sicommon.CreationTime] = strconv.FormatInt(pod.CreationTimestamp.Unix(), 10)
	for key, value := range pod.Labels {
		tags[tagLabelPrefix+key] = value
	}
	return tags
}
