package loadaware

import (
	"cmp"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

const (
	// requestFactor turns a request into a prediction where there is no limit.
	requestFactor = 1.5
	// For a pod that gives no figure. The last two are what kube-scheduler
	// takes such a container to request.
	defaultMilliCPU        = 1000
	defaultMemory          = 200 << 20
	defaultMilliCPURequest = 100
)

// usage is in millicores and bytes. Floats cannot overflow on absurd limits.
type usage struct {
	cpu, memory float64
}

func usageOf(list v1.ResourceList) usage {
	return usage{cpu: milli(list.Cpu().AsApproximateFloat64()), memory: list.Memory().AsApproximateFloat64()}
}

func (u usage) plus(other usage) usage {
	return usage{cpu: u.cpu + other.cpu, memory: u.memory + other.memory}
}

// or fills in the amounts that are zero.
func (u usage) or(other usage) usage {
	return usage{cpu: cmp.Or(u.cpu, other.cpu), memory: cmp.Or(u.memory, other.memory)}
}

// demand is what a pod adds to a node that is measured, and to one that is not.
type demand struct {
	predicted, requested usage
}

func demandOf(pod *v1.Pod) demand {
	requested := usageOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))
	return demand{predicted: predict(pod), requested: requested.or(usage{defaultMilliCPURequest, defaultMemory})}
}

// predict guesses what a pod will use once it runs.
func predict(pod *v1.Pod) usage {
	var sum usage
	for i := range pod.Spec.Containers {
		sum = sum.plus(expected(&pod.Spec.Containers[i].Resources))
	}
	for i := range pod.Spec.InitContainers {
		if c := &pod.Spec.InitContainers[i]; c.RestartPolicy != nil && *c.RestartPolicy == v1.ContainerRestartPolicyAlways {
			sum = sum.plus(expected(&c.Resources))
		}
	}
	if pod.Spec.Resources != nil {
		sum = expected(pod.Spec.Resources).or(sum)
	}
	return sum.or(usage{defaultMilliCPU, defaultMemory}).plus(usageOf(pod.Spec.Overhead))
}

func expected(resources *v1.ResourceRequirements) usage {
	requests := usageOf(resources.Requests)
	return usageOf(resources.Limits).or(usage{cpu: requestFactor * requests.cpu, memory: requestFactor * requests.memory})
}

// runningSince reports whether a pod has run since the given time or longer.
// It reads the pod alone, so the answer is the same after a restart.
func runningSince(pod *v1.Pod, since time.Time) bool {
	if pod.Status.Phase != v1.PodRunning {
		return false
	}
	if cmp.Or(pod.Status.StartTime, &pod.CreationTimestamp).After(since) {
		return false
	}
	for i := range pod.Status.ContainerStatuses {
		// A container that keeps crashing must not keep its pod new for ever.
		c := &pod.Status.ContainerStatuses[i]
		if c.RestartCount == 0 && c.State.Running != nil && c.State.Running.StartedAt.After(since) {
			return false
		}
	}
	return true
}
