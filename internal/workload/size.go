package workload

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// NodeResources returns what a node offers to pods, up to MaxNodeAmount.
func NodeResources(node *v1.Node) Resources {
	return FromList(node.Status.Allocatable).AtMost(MaxNodeAmount)
}

// PodResources returns the room that a pod takes on its node: its requests,
// with init containers, sidecars, pod-level requests, overhead and any resize
// under way, and one of ResourcePods. No amount is above MaxPodAmount.
func PodResources(pod *v1.Pod) Resources {
	// The helper would add the overhead into the pod's own pod-level requests.
	requests := resourcehelper.PodRequests(withHeldRequests(pod), resourcehelper.PodResourcesOptions{ExcludeOverhead: true})
	size := FromList(requests).Add(FromList(pod.Spec.Overhead)).AtMost(MaxPodAmount)
	size[ResourcePods] = 1
	return size
}

// withHeldRequests returns a pod that requests what it and its containers hold.
// YuniKorn weighs spec against status for each container, where Kubernetes
// weighs their sums, so the helper's own reading of the status is not used.
func withHeldRequests(pod *v1.Pod) *v1.Pod {
	if len(pod.Status.ContainerStatuses) == 0 && len(pod.Status.InitContainerStatuses) == 0 && pod.Spec.Resources == nil {
		return pod
	}
	// Kubelets before 1.33 report through the deprecated field.
	infeasible := pod.Status.Resize == v1.PodResizeStatusInfeasible || resourcehelper.IsPodResizeInfeasible(pod)
	held := *pod
	held.Spec.Containers = heldContainers(pod.Spec.Containers, pod.Status.ContainerStatuses, infeasible)
	held.Spec.InitContainers = heldContainers(pod.Spec.InitContainers, pod.Status.InitContainerStatuses, infeasible)
	if pod.Spec.Resources != nil {
		held.Spec.Resources = &v1.ResourceRequirements{Requests: heldAtPodLevel(pod, infeasible)}
	}
	return &held
}

// heldAtPodLevel covers the resources that the spec requests at pod level. For
// the others, the pod's status only repeats the sum of its containers.
func heldAtPodLevel(pod *v1.Pod, infeasible bool) v1.ResourceList {
	reported := pod.Status.AllocatedResources
	if pod.Status.Resources != nil {
		reported = larger(reported, pod.Status.Resources.Requests)
	}
	held := maps.Clone(pod.Spec.Resources.Requests)
	for name, requested := range held {
		if quantity, found := reported[name]; found && (infeasible || quantity.Cmp(requested) > 0) {
			held[name] = quantity
		}
	}
	return held
}

func heldContainers(containers []v1.Container, statuses []v1.ContainerStatus, infeasible bool) []v1.Container {
	held := slices.Clone(containers)
	for i := range held {
		for j := range statuses {
			if statuses[j].Name == held[i].Name {
				held[i].Resources.Requests = heldRequests(held[i].Resources.Requests, &statuses[j], infeasible)
				break
			}
		}
	}
	return held
}

func heldRequests(spec v1.ResourceList, status *v1.ContainerStatus, infeasible bool) v1.ResourceList {
	switch {
	case status.Resources == nil:
		return larger(spec, status.AllocatedResources)
	case infeasible:
		return status.Resources.Requests
	default:
		return larger(larger(spec, status.AllocatedResources), status.Resources.Requests)
	}
}

// larger returns the larger quantity of each resource. It copies only during a resize.
func larger(a, b v1.ResourceList) v1.ResourceList {
	var result v1.ResourceList
	for name, quantity := range b {
		if quantity.Cmp(a[name]) <= 0 {
			continue
		}
		if result == nil {
			result = make(v1.ResourceList, len(a))
			maps.Copy(result, a)
		}
		result[name] = quantity
	}
	if result == nil {
		return a
	}
	return result
}
