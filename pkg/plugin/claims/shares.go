package claims

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
)

// HoldsShare reports whether a bound pod has a share of some device's capacity.
func HoldsShare(handle fwk.Handle, pod *v1.Pod) bool {
	claims := predicates.Claims(handle, pod)
	if status := pod.Status.ExtendedResourceClaimStatus; status != nil {
		if claim, err := handle.SharedDRAManager().ResourceClaims().Get(pod.Namespace, status.ResourceClaimName); err == nil {
			claims = append(claims, claim)
		}
	}
	return slices.ContainsFunc(claims, func(claim *resourcev1.ResourceClaim) bool {
		allocation := claim.Status.Allocation
		return allocation != nil && slices.ContainsFunc(allocation.Devices.Results, func(r resourcev1.DeviceRequestAllocationResult) bool {
			return r.ShareID != nil
		})
	})
}
