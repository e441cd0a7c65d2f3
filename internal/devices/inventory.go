package devices

import (
	"fmt"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/structured"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"
)

// gatherAttempts bounds the tries to read the allocated devices, which fails
// whenever a claim changes meanwhile.
const gatherAttempts = 100

// inventory is a fixed copy of the DRA plugin's view, indexed so that a
// question about one node costs only that node's devices.
type inventory struct {
	pools       map[poolID][]*resourcev1.ResourceSlice // of the newest generation
	poolsOfNode index[string, poolID]                  // "" for those that many nodes reach
	allocated   *structured.AllocatedState
	shares      index[structured.DeviceID, structured.SharedDeviceID]
}

func newInventory(dra fwk.SharedDRAManager) (*inventory, error) {
	all, err := dra.ResourceSlices().ListWithDeviceTaintRules()
	if err != nil {
		return nil, fmt.Errorf("listing resource slices: %w", err)
	}
	inv := &inventory{
		pools:       map[poolID][]*resourcev1.ResourceSlice{},
		poolsOfNode: index[string, poolID]{},
		shares:      index[structured.DeviceID, structured.SharedDeviceID]{},
	}
	for _, s := range all {
		inv.add(s)
	}
	for range gatherAttempts {
		if inv.allocated, err = dra.ResourceClaims().GatherAllocatedState(); err == nil {
			break
		}
	}
	if err != nil {
		return nil, fmt.Errorf("reading the allocated devices: %w", err)
	}
	for share := range inv.allocated.AllocatedSharedDeviceIDs {
		inv.shares.add(share.GetDeviceID(), share)
	}
	return inv, nil
}

func (inv *inventory) add(s *resourcev1.ResourceSlice) {
	id := poolOf(s)
	switch known := inv.pools[id]; {
	case known == nil || s.Spec.Pool.Generation > known[0].Spec.Pool.Generation:
		inv.pools[id] = []*resourcev1.ResourceSlice{s}
	case s.Spec.Pool.Generation == known[0].Spec.Pool.Generation:
		inv.pools[id] = append(known, s)
	}
	if s.Spec.NodeName != nil {
		inv.poolsOfNode.add(*s.Spec.NodeName, id)
	} else {
		inv.poolsOfNode.add("", id)
	}
}

// slicesFor returns whole pools, since the allocator ignores an incomplete one.
func (inv *inventory) slicesFor(node string) []*resourcev1.ResourceSlice {
	var found []*resourcev1.ResourceSlice
	for id := range inv.poolsOfNode[node].Union(inv.poolsOfNode[""]) {
		found = append(found, inv.pools[id]...)
	}
	return found
}

// stateOf returns what is allocated of the devices in some slices, leaving out
// the allocations in freed.
func (inv *inventory) stateOf(reachable []*resourcev1.ResourceSlice, freed []*resourcev1.AllocationResult) structured.AllocatedState {
	state := nothingAllocated()
	for _, s := range reachable {
		for i := range s.Spec.Devices {
			id := structured.MakeDeviceID(s.Spec.Driver, s.Spec.Pool.Name, s.Spec.Devices[i].Name)
			if inv.allocated.AllocatedDevices.Has(id) {
				state.AllocatedDevices.Insert(id)
			}
			state.AllocatedSharedDeviceIDs.Insert(inv.shares[id].UnsortedList()...)
			if consumed, found := inv.allocated.AggregatedCapacity[id]; found {
				state.AggregatedCapacity[id] = consumed.Clone()
			}
		}
	}
	for _, allocation := range freed {
		for _, result := range allocation.Devices.Results {
			id := structured.MakeDeviceID(result.Driver, result.Pool, result.Device)
			switch share := structured.MakeSharedDeviceID(id, result.ShareID); {
			case ptr.Deref(result.AdminAccess, false):
			case state.AllocatedSharedDeviceIDs.Has(share):
				state.AllocatedSharedDeviceIDs.Delete(share)
				state.AggregatedCapacity.Remove(structured.NewDeviceConsumedCapacity(id, result.ConsumedCapacity))
			default:
				state.AllocatedDevices.Delete(id)
			}
		}
	}
	return state
}

func nothingAllocated() structured.AllocatedState {
	return structured.AllocatedState{
		AllocatedDevices:         sets.New[structured.DeviceID](),
		AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity:       structured.NewConsumedCapacityCollection(),
	}
}
