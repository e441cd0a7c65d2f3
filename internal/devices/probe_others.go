package devices

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/structured"
)

// This file has a Probe's questions about pods that have no devices yet, and are to get theirs first.

// Chooses reports whether a claim has yet to be allocated, and may refuse some devices of its classes.
func Chooses(claim *resourcev1.ResourceClaim) bool {
	return claim.Status.Allocation == nil && (len(claim.Spec.Devices.Constraints) > 0 ||
		slices.ContainsFunc(singleRequests(claim), func(r resourcev1.ExactDeviceRequest) bool { return len(r.Selectors) > 0 }))
}

// singleRequests returns a request for one device for each that a claim may make.
func singleRequests(claim *resourcev1.ResourceClaim) (all []resourcev1.ExactDeviceRequest) {
	add := func(class string, selectors []resourcev1.DeviceSelector, tolerations []resourcev1.DeviceToleration, capacity *resourcev1.CapacityRequirements) {
		single := *exactRequest(0, class, 1).Exactly
		single.Selectors, single.Tolerations, single.Capacity = selectors, tolerations, capacity
		all = append(all, single)
	}
	for _, request := range claim.Spec.Devices.Requests {
		if r := request.Exactly; r != nil {
			add(r.DeviceClassName, r.Selectors, r.Tolerations, r.Capacity)
		}
		for _, r := range request.FirstAvailable {
			add(r.DeviceClassName, r.Selectors, r.Tolerations, r.Capacity)
		}
	}
	return all
}

// Competes reports whether the pod might be given a free device that some others would get on a node once
// the pods in gone have left. Nothing tells the allocator which to pick. In doubt it reports true.
func (p *Probe) Competes(ctx context.Context, node *v1.Node, others, gone []*v1.Pod) bool {
	theirs, err := p.For(others...)
	if err != nil {
		return true
	}
	reachable := p.inventory.slicesFor(node.Name)
	claims, _ := theirs.wanted(node)
	results, fits, _ := p.allocate(ctx, node, claims, reachable, p.inventory.stateOf(reachable, theirs.freedBy(gone)))
	needed, partitioned := onlyDevicesOf(results, reachable)
	own, _ := p.wanted(node)
	if !fits || partitioned {
		return len(own) > 0
	}
	for _, claim := range own {
		for _, single := range singleRequests(claim) {
			one := []*resourcev1.ResourceClaim{claimFor("single", resourcev1.DeviceRequest{Name: "single", Exactly: &single})}
			if _, fits, err := p.allocate(ctx, node, one, needed, p.inventory.stateOf(needed, nil)); fits || err != nil {
				return true
			}
		}
	}
	return false
}

// onlyDevicesOf cuts some slices down to the devices of some allocations. Partitioned is set if one of them overlaps with others.
func onlyDevicesOf(results []resourcev1.AllocationResult, all []*resourcev1.ResourceSlice) (cut []*resourcev1.ResourceSlice, partitioned bool) {
	ids := sets.New[structured.DeviceID]()
	for _, result := range results {
		for _, r := range result.Devices.Results {
			ids.Insert(structured.MakeDeviceID(r.Driver, r.Pool, r.Device))
		}
	}
	for _, s := range all {
		only := *s
		only.Spec.Devices = slices.DeleteFunc(slices.Clone(s.Spec.Devices), func(d resourcev1.Device) bool {
			return !ids.Has(structured.MakeDeviceID(s.Spec.Driver, s.Spec.Pool.Name, d.Name))
		})
		partitioned = partitioned || slices.ContainsFunc(only.Spec.Devices, func(d resourcev1.Device) bool { return len(d.ConsumesCounters) > 0 })
		cut = append(cut, &only)
	}
	return cut, partitioned
}

// Reaches reports whether a node could use the devices that another pod would get, on its own node, for the claims that the two share.
func (p *Probe) Reaches(ctx context.Context, node *v1.Node, other *v1.Pod, otherNode *v1.Node) (bool, error) {
	keys, _ := claimsOf(other) // A claim without a name is not shared.
	shared := slices.DeleteFunc(slices.Clone(p.claims), func(claim *resourcev1.ResourceClaim) bool {
		return claim.Status.Allocation != nil || !slices.Contains(keys, types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name})
	})
	if len(shared) == 0 {
		return true, nil
	}
	results, fits, err := p.allocate(ctx, otherNode, shared, p.inventory.slicesFor(otherNode.Name), nothingAllocated())
	for i := 0; fits && i < len(results); i++ {
		fits, err = p.reaches(node, &results[i])
	}
	return fits, err
}
