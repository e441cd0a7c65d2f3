package claims

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"

	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
)

// Reserve fails an attempt for which DynamicResources has picked a device that is
// taken. That plugin frees a device at the end of any claim that had it, also if
// a relist or a late watch shows that end after the device's next claim.
func (p *rollback) Reserve(_ context.Context, _ fwk.CycleState, pod *v1.Pod, _ string) *fwk.Status {
	for _, claim := range predicates.Claims(p.handle, pod) {
		tracker := p.handle.SharedDRAManager().ResourceClaims()
		pending := tracker.GetPendingAllocation(claim.UID)
		if pending == nil {
			continue
		}
		all, err := tracker.List()
		if err == nil {
			err = checkFree(claim, pending, all)
		}
		if err != nil {
			return fwk.AsStatus(err)
		}
	}
	return nil
}

func checkFree(claim *resourcev1.ResourceClaim, pending *resourcev1.AllocationResult, all []*resourcev1.ResourceClaim) error {
	for _, other := range all {
		if other.Status.Allocation == nil || other.UID == claim.UID {
			continue
		}
		for i := range other.Status.Allocation.Devices.Results {
			taken := &other.Status.Allocation.Devices.Results[i]
			for j := range pending.Devices.Results {
				wanted := &pending.Devices.Results[j]
				if wanted.Pool == taken.Pool && wanted.Device == taken.Device && wanted.Driver == taken.Driver && exclusive(wanted) && exclusive(taken) {
					return fmt.Errorf("device %s/%s/%s is allocated to another claim", taken.Driver, taken.Pool, taken.Device)
				}
			}
		}
	}
	return nil
}

func exclusive(result *resourcev1.DeviceRequestAllocationResult) bool {
	return result.ShareID == nil && !ptr.Deref(result.AdminAccess, false)
}
