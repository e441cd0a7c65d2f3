package workload

import (
	sicommon "github.com/apache/yunikorn-scheduler-interface/lib/go/common"
	v1 "k8s.io/api/core/v1"
)

// NewForeign reads a pod of another scheduler. It takes room on its node, and belongs to no application.
func NewForeign(pod *v1.Pod) *Ask {
	foreign := &Ask{
		Key:       pod.UID,
		Namespace: namespaceOf(pod),
		Name:      pod.Name,
		Resources: PodResources(pod),
		Priority:  priorityOf(pod),
		Created:   pod.CreationTimestamp.Time,
		Tags:      allocationTags(pod),
	}
	foreign.Tags[sicommon.Foreign] = sicommon.AllocTypeDefault
	if ownedByKind(pod, "Node") {
		foreign.Tags[sicommon.Foreign] = sicommon.AllocTypeStatic
	}
	return foreign
}

// TiedToNode reports whether a pod is a static one or a DaemonSet's, which never ends by itself.
func TiedToNode(pod *v1.Pod) bool {
	return ownedByKind(pod, "Node") || ownedByKind(pod, "DaemonSet")
}
