package devices

import (
	resourcev1 "k8s.io/api/resource/v1"
)

// A demand is one request: the ways to meet it, the most wanted first.
type demand []option

// An option asks for devices of one class.
type option struct {
	class string
	// count is 0 for all devices of the class.
	count int64
	// filtered options accept only some devices of the class. The ledger does
	// not find out which: that would run users' CEL on the event loop.
	filtered bool
	// resource is set if a device plugin for it would do as well.
	resource string
}

// demandsOf leaves out requests for admin access, which take nothing.
func demandsOf(claim *resourcev1.ResourceClaim) []demand {
	var demands []demand
	for _, request := range claim.Spec.Devices.Requests {
		var d demand
		if r := request.Exactly; r != nil && !isTrue(r.AdminAccess) {
			d = append(d, newOption(r.DeviceClassName, r.AllocationMode, r.Count, len(r.Selectors) > 0 || r.Capacity != nil))
		}
		for _, r := range request.FirstAvailable {
			d = append(d, newOption(r.DeviceClassName, r.AllocationMode, r.Count, len(r.Selectors) > 0 || r.Capacity != nil))
		}
		if len(d) > 0 {
			demands = append(demands, d)
		}
	}
	return demands
}

func newOption(class string, mode resourcev1.DeviceAllocationMode, count int64, filtered bool) option {
	if mode == resourcev1.DeviceAllocationModeAll {
		return option{class: class, filtered: filtered}
	}
	return option{class: class, count: max(count, 1)}
}

// lots returns the lots of a shape that the option draws from.
func (o option) lots(sh *shape) []lot {
	var lots []lot
	name := resourceName(o.class)
	for _, l := range sh.lots {
		switch {
		case l.plugin == "" && l.price[name] > 0:
			lots = append(lots, l)
		case l.plugin != "" && l.plugin == o.resource:
			return []lot{l} // A device plugin goes before DRA.
		}
	}
	return lots
}
