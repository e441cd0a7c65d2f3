package workload

import (
	sicommon "github.com/apache/yunikorn-scheduler-interface/lib/go/common"
	v1 "k8s.io/api/core/v1"
)

// NewForeign reads a pod of another scheduler. It takes room on its node, and belongs to no application.
func NewForeign(pod *v1.Pod) *Ask {
	return &Ask{
		Key:       pod.UID,
		Namespace: namespaceOf(pod),
		Name:      pod.Name,
		Resources: PodResources(pod),
		Priority:  priorityOf(pod),
		Created:   pod.CreationTimestamp.Time,
	}
}

// ForeignTags returns the tags of a pod that core counts on its node alone.
func ForeignTags(pod *v1.Pod) map[string]string {
	tags := AllocationTags(pod)
	tags[sicommon.Foreign] = sicommon.AllocTypeDefault
	if ownedByKind(pod, "Node") {
		tags[sicommon.Foreign] = sicommon.AllocTypeStatic
	}
	return tags
}

// TiedToNode reports whether a pod is a static one or a DaemonSet's, which never ends by itself.
func TiedToNode(pod *v1.Pod) bool {
	return ownedByKind(pod, "Node") || ownedByKind(pod, "DaemonSet")
}
