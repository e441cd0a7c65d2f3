package devices

import (
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"
)

// A deviceRequest lists the alternatives that would meet one request of a claim,
// the preferred one first.
type deviceRequest []alternative

// An alternative asks for devices of one class.
type alternative struct {
	class string
	// count is 0 for all devices of the class.
	count int64
	// filtered is set if it accepts only some devices of the class. The ledger does
	// not find out which: that would run users' CEL on the event loop.
	filtered bool
	// resource is set for a request of an extended resource, which a device
	// plugin can meet as well.
	resource string
}

// requestsOf leaves out requests for admin access, which take nothing.
func requestsOf(claim *resourcev1.ResourceClaim) []deviceRequest {
	var requests []deviceRequest
	for _, request := range claim.Spec.Devices.Requests {
		var alternatives deviceRequest
		if r := request.Exactly; r != nil && !ptr.Deref(r.AdminAccess, false) {
			alternatives = append(alternatives, newAlternative(r.DeviceClassName, r.AllocationMode, r.Count, len(r.Selectors) > 0 || r.Capacity != nil))
		}
		for _, r := range request.FirstAvailable {
			alternatives = append(alternatives, newAlternative(r.DeviceClassName, r.AllocationMode, r.Count, len(r.Selectors) > 0 || r.Capacity != nil))
		}
		if len(alternatives) > 0 {
			requests = append(requests, alternatives)
		}
	}
	return requests
}

func newAlternative(class string, mode resourcev1.DeviceAllocationMode, count int64, filtered bool) alternative {
	if mode == resourcev1.DeviceAllocationModeAll {
		return alternative{class: class, filtered: filtered}
	}
	return alternative{class: class, count: max(count, 1)}
}

// groups returns the device groups of a profile that the alternative draws from.
func (alt alternative) groups(profile *nodeProfile) []deviceGroup {
	var groups []deviceGroup
	name := resourceName(alt.class)
	for _, group := range profile.groups {
		switch {
		case group.plugin == "" && group.charge[name] > 0:
			groups = append(groups, group)
		case group.plugin != "" && group.plugin == alt.resource:
			return []deviceGroup{group} // Kubernetes prefers a device plugin to DRA.
		}
	}
	return groups
}
