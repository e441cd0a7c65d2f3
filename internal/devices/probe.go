package devices

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// allocationTimeout is the DRA plugin's default limit for one node.
const allocationTimeout = 10 * time.Second

// Prober makes probes from the DRA plugin's own view. It is safe for concurrent use.
type Prober struct {
	dra      fwk.SharedDRAManager
	features structured.Features
	programs *cel.Cache
	// supposed are claims that do not exist, by the pod that would have them.
	supposed map[types.UID][]*resourcev1.ResourceClaim
}

// NewProber takes the framework handle's manager. Feature gates must be final by now.
func NewProber(dra fwk.SharedDRAManager) *Prober {
	features := schedulerFeatures()
	return &Prober{dra: dra, features: dynamicresources.AllocatorFeatures(features), programs: newPrograms(features)}
}

// WithClaims returns a Prober that takes some pods to have further claims.
func (p *Prober) WithClaims(supposed map[types.UID][]*resourcev1.ResourceClaim) *Prober {
	with := *p
	with.supposed = supposed
	return &with
}

// Probe answers questions about one pod, on the devices as they were when it was
// made. Like PreFilter it is costly to make, cheap to ask and soon out of date.
// It is safe for concurrent use, and reserves nothing.
type Probe struct {
	*Prober
	classes   classes
	inventory *inventory

	claims   []*resourcev1.ResourceClaim
	extended workload.Resources
}

// Probe prepares for questions about a pod. It fails if one of the pod's claims
// does not exist.
func (p *Prober) Probe(pod *v1.Pod) (*Probe, error) {
	probe := &Probe{Prober: p, classes: classes{}}
	objects, err := p.dra.DeviceClasses().List()
	if err != nil {
		return nil, fmt.Errorf("listing device classes: %w", err)
	}
	for _, object := range objects {
		probe.classes[object.Name] = newClass(object, p.programs)
	}
	if probe.inventory, err = newInventory(p.dra); err != nil {
		return nil, err
	}
	return probe.For(pod)
}

// For returns a Probe, on the same devices, for pods that need theirs on one node together.
func (p *Probe) For(pods ...*v1.Pod) (*Probe, error) {
	probe := &Probe{Prober: p.Prober, classes: p.classes, inventory: p.inventory}
	seen := sets.New[types.NamespacedName]()
	for _, pod := range pods {
		probe.extended = probe.extended.Add(extendedRequests(pod))
		keys, err := claimsOf(pod)
		if err != nil {
			return nil, err
		}
		for _, key := range slices.DeleteFunc(keys, seen.Has) {
			claim, err := p.claim(key)
			if err != nil {
				return nil, fmt.Errorf("reading resource claim %s: %w", key.Name, err)
			}
			seen.Insert(key)
			probe.claims = append(probe.claims, claim)
		}
		for _, claim := range p.supposed[pod.UID] {
			if !slices.Contains(probe.claims, claim) {
				probe.claims = append(probe.claims, claim)
			}
		}
	}
	return probe, nil
}

// claim returns a claim with its allocation, even one that is not written to the API server yet.
func (p *Prober) claim(key types.NamespacedName) (*resourcev1.ResourceClaim, error) {
	claim, err := p.dra.ResourceClaims().Get(key.Namespace, key.Name)
	if err != nil || claim.Status.Allocation != nil {
		return claim, err
	}
	pending := *claim
	pending.Status.Allocation = p.dra.ResourceClaims().GetPendingAllocation(claim.UID)
	return &pending, nil
}

// Allocate reports whether the pod would get its devices on a node once the
// pods in gone have left, and the charge of those it would newly take. gone may
// name pods that are already deleted, whose claims are freed some time later.
// An error is the pod's own, such as bad CEL, and holds for other nodes too.
func (p *Probe) Allocate(ctx context.Context, node *v1.Node, gone []*v1.Pod) (taken workload.Resources, fits bool, err error) {
	for _, claim := range p.claims {
		if reaches, err := p.reaches(node, claim.Status.Allocation); !reaches {
			return nil, false, err
		}
	}
	wanted, taken := p.wanted(node)
	reachable := p.inventory.slicesFor(node.Name)
	results, fits, err := p.allocate(ctx, node, wanted, reachable, p.inventory.stateOf(reachable, p.freedBy(gone)))
	if !fits {
		return nil, false, err
	}
	for i := range results {
		taken = taken.Add(p.classes.allocationCharge(wanted[i], &results[i], p.deviceCharge))
	}
	return taken, true, nil
}

// reaches reports whether a node can use an allocation, which may be nil.
func (p *Probe) reaches(node *v1.Node, allocation *resourcev1.AllocationResult) (bool, error) {
	if allocation == nil || allocation.NodeSelector == nil {
		return true, nil
	}
	return structured.NodeMatches(p.features, node, "", false, allocation.NodeSelector)
}

// wanted returns the claims to allocate on a node, and the charge of what its device plugins give instead.
func (p *Probe) wanted(node *v1.Node) (claims []*resourcev1.ResourceClaim, fromPlugins workload.Resources) {
	claims = slices.DeleteFunc(slices.Clone(p.claims), func(claim *resourcev1.ResourceClaim) bool { return claim.Status.Allocation != nil })
	var requests []resourcev1.DeviceRequest
	plugins := extendedResources(node.Status.Allocatable)
	for _, name := range slices.Sorted(maps.Keys(p.extended)) {
		switch c := p.classes.providing(name); {
		case c == nil:
		case plugins[name] > 0:
			fromPlugins = fromPlugins.Add(c.unit.Scale(p.extended[name]))
		default:
			requests = append(requests, exactRequest(len(requests), c.Name, p.extended[name]))
		}
	}
	if requests != nil {
		claims = append(claims, claimFor("extended-resources", requests...))
	}
	return claims, fromPlugins
}

// CanHold reports whether a node has, free or not, the devices of each class
// that a placeholder's task group names. Core's count cannot say: it includes
// tainted devices and a device plugin's, which no member's claim could use.
func (p *Probe) CanHold(ctx context.Context, node *v1.Node, group workload.Resources) (bool, error) {
	reachable := p.inventory.slicesFor(node.Name)
	for name, count := range group {
		class, isClass := strings.CutPrefix(name, resourcev1.ResourceDeviceClassPrefix)
		if !isClass || count <= 0 {
			continue
		}
		// A member may spread more devices than one claim holds over several.
		request := exactRequest(0, class, min(count, resourcev1.AllocationResultsMaxSize))
		claims := []*resourcev1.ResourceClaim{claimFor("placeholder", request)}
		if _, fits, err := p.allocate(ctx, node, claims, reachable, nothingAllocated()); !fits {
			return false, err
		}
	}
	return true, nil
}

func (p *Probe) allocate(ctx context.Context, node *v1.Node, claims []*resourcev1.ResourceClaim,
	reachable []*resourcev1.ResourceSlice, state structured.AllocatedState,
) ([]resourcev1.AllocationResult, bool, error) {
	if len(claims) == 0 {
		return nil, true, nil
	}
	ctx, cancel := context.WithTimeout(ctx, allocationTimeout)
	defer cancel()
	allocator, err := structured.NewAllocator(ctx, p.features, state, p.dra.DeviceClasses(), reachable, p.programs)
	if err != nil {
		return nil, false, fmt.Errorf("making a device allocator: %w", err)
	}
	results, err := allocator.Allocate(ctx, node, claims)
	if errors.Is(err, structured.ErrFailedAllocationOnNode) {
		return nil, false, nil
	}
	return results, err == nil && len(results) == len(claims), err
}

// freedBy returns the allocations that nobody would hold once the pods in gone have left.
func (p *Probe) freedBy(gone []*v1.Pod) []*resourcev1.AllocationResult {
	leaving, keys := sets.New[types.UID](), sets.New[types.NamespacedName]()
	for _, pod := range gone {
		leaving.Insert(pod.UID)
		named, _ := claimsOf(pod) // A claim without a name holds nothing.
		keys.Insert(named...)
		if status := pod.Status.ExtendedResourceClaimStatus; status != nil {
			keys.Insert(types.NamespacedName{Namespace: pod.Namespace, Name: status.ResourceClaimName})
		}
	}
	for _, own := range p.claims {
		keys.Delete(types.NamespacedName{Namespace: own.Namespace, Name: own.Name})
	}
	stays := func(user resourcev1.ResourceClaimConsumerReference) bool { return !leaving.Has(user.UID) }

	var freed []*resourcev1.AllocationResult
	for key := range keys {
		claim, err := p.claim(key)
		if err == nil && claim.Status.Allocation != nil && !slices.ContainsFunc(claim.Status.ReservedFor, stays) {
			freed = append(freed, claim.Status.Allocation)
		}
	}
	return freed
}

func (p *Probe) deviceCharge(id poolID, name string) workload.Resources {
	for _, s := range p.inventory.pools[id] {
		for i := range s.Spec.Devices {
			if s.Spec.Devices[i].Name == name {
				return p.classes.charge(p.classes.selecting(id.driver, &s.Spec.Devices[i]))
			}
		}
	}
	return nil
}

func exactRequest(index int, class string, count int64) resourcev1.DeviceRequest {
	return resourcev1.DeviceRequest{
		Name:    fmt.Sprint("request-", index),
		Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: class, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: count},
	}
}

func claimFor(name string, requests ...resourcev1.DeviceRequest) *resourcev1.ResourceClaim {
	return &resourcev1.ResourceClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: requests}},
	}
}
