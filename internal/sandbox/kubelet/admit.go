package kubelet

import (
	"context"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	corev1helper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"
)

// reasonClaim has no real counterpart: a real kubelet would never start the pod.
const reasonClaim = "ClaimNotReserved"

// admit makes a kubelet's checks of a new pod, and returns nil if it may run.
func admit(pod *v1.Pod, node *v1.Node, neighbours []*v1.Pod) *Rejection {
	if rejection := lacksRoom(pod, node, neighbours); rejection != nil {
		return rejection
	}
	if matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node); !matches {
		return reject(pod, "NodeAffinity", "the node does not match the pod's node affinity or selector")
	}
	evicts := func(taint *v1.Taint) bool { return taint.Effect == v1.TaintEffectNoExecute }
	if taint, found := corev1helper.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations, evicts, true); found {
		return reject(pod, "TaintToleration", "the pod does not tolerate %s", taint.ToString())
	}
	taken := fwk.HostPortInfo{}
	for _, neighbour := range neighbours {
		for _, port := range schedutil.GetHostPorts(neighbour) {
			taken.Add(port.HostIP, string(port.Protocol), port.HostPort)
		}
	}
	for _, port := range schedutil.GetHostPorts(pod) {
		if taken.CheckConflict(port.HostIP, string(port.Protocol), port.HostPort) {
			return reject(pod, "NodePorts", "host port %d is taken", port.HostPort)
		}
	}
	return nil
}

func lacksRoom(pod *v1.Pod, node *v1.Node, neighbours []*v1.Pod) *Rejection {
	wanted := requests(pod)
	used := v1.ResourceList{}
	for _, neighbour := range neighbours {
		for name, quantity := range requests(neighbour) {
			quantity.Add(used[name])
			used[name] = quantity
		}
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		want, have, capacity := wanted[name], used[name], node.Status.Allocatable[name]
		if _, offered := node.Status.Allocatable[name]; !offered && v1helper.IsExtendedResourceName(name) {
			continue // A kubelet takes it for a resource of the cluster's.
		}
		total := want.DeepCopy()
		total.Add(have)
		if !want.IsZero() && total.Cmp(capacity) > 0 {
			return reject(pod, "OutOf"+string(name), "the node has too little %s: requested %s, used %s, capacity %s", name, &want, &have, &capacity)
		}
	}
	return nil
}

// requests returns what a pod takes of its node's allocatable.
func requests(pod *v1.Pod) v1.ResourceList {
	list := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	list[v1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	if backed := pod.Status.ExtendedResourceClaimStatus; backed != nil {
		for _, mapping := range backed.RequestMappings {
			delete(list, v1.ResourceName(mapping.ResourceName))
		}
	}
	return list
}

func sameSize(a, b *v1.Pod) bool {
	return equality.Semantic.DeepEqual(requests(a), requests(b))
}

// checkClaims asks the API server, as a kubelet does before it prepares devices.
func (k *Kubelets) checkClaims(ctx context.Context, pod *v1.Pod, node *v1.Node) (*Rejection, error) {
	names, err := ClaimNames(pod)
	if err != nil {
		return reject(pod, reasonClaim, "%v", err), nil
	}
	for _, name := range names {
		claim, err := k.client.ResourceV1().ResourceClaims(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			return reject(pod, reasonClaim, "claim %s does not exist", name), nil
		case err != nil:
			return nil, err
		case claim.Status.Allocation == nil || !resourceclaim.IsReservedForPod(pod, claim, false):
			return reject(pod, reasonClaim, "claim %s is not reserved for the pod", name), nil
		}
		if selector := claim.Status.Allocation.NodeSelector; selector != nil {
			if matches, _ := corev1helper.MatchNodeSelectorTerms(node, selector); !matches {
				return reject(pod, reasonClaim, "the devices of claim %s are on another node", name), nil
			}
		}
	}
	return nil, nil
}

// ClaimNames returns the claims without which a pod cannot start.
func ClaimNames(pod *v1.Pod) ([]string, error) {
	var names []string
	for i := range pod.Spec.ResourceClaims {
		name, _, err := resourceclaim.Name(pod, &pod.Spec.ResourceClaims[i])
		if err != nil {
			return nil, err
		}
		if name != nil {
			names = append(names, *name)
		}
	}
	if backed := pod.Status.ExtendedResourceClaimStatus; backed != nil {
		names = append(names, backed.ResourceClaimName)
	}
	return names, nil
}
