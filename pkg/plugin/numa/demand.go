package numa

import (
	"fmt"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	"k8s.io/kubernetes/pkg/apis/core/v1/helper/qos"
)

// maxAmount is far above what any machine has, and keeps all sums within int64.
const maxAmount = 1 << 50

// amounts are in whole CPUs, bytes and devices.
type amounts map[v1.ResourceName]int64

func amountOf(quantity resource.Quantity) int64 {
	if quantity.AsApproximateFloat64() > maxAmount {
		return maxAmount
	}
	return quantity.Value()
}

func isMemory(name v1.ResourceName) bool {
	return name == v1.ResourceMemory || strings.HasPrefix(string(name), v1.ResourceHugePagesPrefix)
}

func isDevice(name v1.ResourceName) bool { return v1helper.IsExtendedResourceName(name) }

// demand is what a kubelet may have to align for one pod.
type demand struct {
	// containers are in the order in which the kubelet admits them.
	containers []container
	// running is the sum of the sidecars and the app containers. peak is the most that the pod needs at any time.
	running, peak amounts
	// key is the same for pods that the kubelet treats alike.
	key string
}

type container struct {
	amounts amounts
	// ends is set for an init container that is no sidecar. Later containers reuse what it had.
	ends bool
}

// demandOf returns nil for a pod that asks for nothing that could be aligned.
func demandOf(pod *v1.Pod) *demand {
	// The CPU and memory managers pass over a pod that has resources at pod level.
	exclusive := qos.GetPodQOS(pod) == v1.PodQOSGuaranteed && !resourcehelper.IsPodLevelResourcesSet(pod)
	var containers []container
	add := func(c *v1.Container, ends bool) {
		if asked := alignable(c, exclusive); asked != nil {
			containers = append(containers, container{asked, ends})
		}
	}
	for i := range pod.Spec.InitContainers {
		c := &pod.Spec.InitContainers[i]
		add(c, !podutil.IsRestartableInitContainer(c))
	}
	for i := range pod.Spec.Containers {
		add(&pod.Spec.Containers[i], false)
	}
	if containers == nil {
		return nil
	}
	d := &demand{containers: containers, running: amounts{}, peak: amounts{}, key: fmt.Sprint(containers)}
	for _, c := range containers {
		for name, amount := range c.amounts {
			d.peak[name] = max(d.peak[name], d.running[name]+amount)
			if !c.ends {
				d.running[name] += amount
			}
		}
	}
	return d
}

// alignable reads the limits, which equal the requests for all that is aligned.
func alignable(c *v1.Container, exclusive bool) (asked amounts) {
	for name, quantity := range c.Resources.Limits {
		wholeCPUs := name == v1.ResourceCPU && quantity.MilliValue()%1000 == 0
		if quantity.Sign() > 0 && (isDevice(name) || (exclusive && (wholeCPUs || isMemory(name)))) {
			if asked == nil {
				asked = amounts{}
			}
			asked[name] = amountOf(quantity)
		}
	}
	return asked
}

// resident is a pod that has a node and a demand.
type resident struct {
	*demand
	uid  types.UID
	node string
	// boundAt is zero for a pod that is only assumed or nominated.
	boundAt time.Time
}

func appendResident(residents []resident, pod *v1.Pod) []resident {
	d := demandOf(pod)
	if d == nil {
		return residents
	}
	return append(residents, resident{demand: d, uid: pod.UID, node: pod.Spec.NodeName, boundAt: boundAt(pod)})
}

func boundAt(pod *v1.Pod) time.Time {
	_, scheduled := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
	switch {
	case scheduled != nil && scheduled.Status == v1.ConditionTrue && !scheduled.LastTransitionTime.IsZero():
		return scheduled.LastTransitionTime.Time
	case pod.Status.Phase == v1.PodRunning:
		return pod.CreationTimestamp.Time
	default:
		return time.Time{}
	}
}
