package devices

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// Charge is what a pod pays for its devices.
type Charge struct {
	// Candidates are the amounts to ask core for, one at a time, the most wanted
	// first. Join one to the pod's size with Max: it includes the extended
	// resources that the pod requests. A pod that has a node has one at most.
	//
	// Where there are several, each is right for some nodes and devices only, so
	// a node may pass only if [Charge.Covers] what a [Probe] finds there.
	Candidates []workload.Resources
	// Problem says why a pod without a node must not be given to core yet.
	Problem string

	// allocated is the part of each candidate that is for claims already allocated.
	allocated workload.Resources
}

// Covers reports whether an ask pays for the pod if it newly takes taken.
func (c Charge) Covers(ask, taken workload.Resources) bool {
	return c.allocated.Add(taken).FitsIn(ask)
}

// Equal reports whether two charges are the same.
func (c Charge) Equal(other Charge) bool {
	return c.Problem == other.Problem && c.allocated.Equal(other.allocated) &&
		slices.EqualFunc(c.Candidates, other.Candidates, workload.Resources.Equal)
}

func (l *Ledger) recomputePod(uid types.UID) {
	p := l.pods[uid]
	if p == nil {
		return
	}
	requests := l.podRequests(p)
	var charge Charge
	if p.node() == "" {
		charge = l.pendingCharge(requests)
	} else if amount := l.placedCharge(p, requests); !amount.IsZero() {
		charge.Candidates = []workload.Resources{amount}
	}
	p.estimated = l.chargeModels(p, &charge) || len(requests.unallocated) > 0
	// A claim may ask for any number of devices.
	charge.Candidates = slices.Clone(charge.Candidates)
	for i, candidate := range charge.Candidates {
		charge.Candidates[i] = candidate.AtMost(workload.MaxPodAmount)
	}
	if !charge.Equal(p.charge) {
		p.charge = charge
		l.changedPods.Insert(uid)
	}
}

// podRequests divides what a pod requests into the part whose charge is known,
// and the requests for which no device has been allocated yet.
type podRequests struct {
	known       workload.Resources
	unallocated []deviceRequest
	// incomplete is set if the ledger has not seen all of the pod's claims.
	incomplete bool
	problem    error
}

func (l *Ledger) podRequests(p *pod) podRequests {
	requests := podRequests{problem: p.unnamedClaim, incomplete: p.unnamedClaim != nil}
	for _, key := range p.claims {
		switch claim := l.claims[key]; {
		case claim == nil:
			requests.incomplete = true
			requests.problem = cmp.Or(requests.problem, fmt.Errorf("resource claim %s does not exist", key.Name))
		case claim.Status.Allocation == nil:
			// Every pod that uses the claim is charged, because any of them may be placed first.
			requests.unallocated = append(requests.unallocated, requestsOf(claim)...)
		default:
			if charged, found := l.chargedPods[key]; !found || charged == p.uid {
				requests.known = requests.known.Add(l.classes.allocationCharge(claim, claim.Status.Allocation, l.deviceCharge))
			}
			requests.problem = cmp.Or(requests.problem, checkReservedFor(claim, p.uid))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.extended)) {
		switch c := l.classes.providing(name); {
		case c == nil:
		case p.boundTo != "":
			// The pod is bound and has no claim for the resource, so a device plugin provides it.
			requests.known = requests.known.Add(c.unit.Scale(p.extended[name]))
		default:
			requests.unallocated = append(requests.unallocated, deviceRequest{{class: c.Name, count: p.extended[name], resource: name}})
		}
	}
	return requests
}

// checkReservedFor fails if the claim's reservedFor list has no room for the pod.
// The DRA plugin would learn that only when its write to the claim fails.
func checkReservedFor(claim *resourcev1.ResourceClaim, uid types.UID) error {
	if HasRoomFor(claim, uid) {
		return nil
	}
	return fmt.Errorf("resource claim %s is reserved for %d pods, the most that its reservedFor list holds",
		claim.Name, resourcev1.ResourceClaimReservedForMaxSize)
}

func (l *Ledger) pendingCharge(requests podRequests) Charge {
	charge := Charge{allocated: requests.known}
	if len(requests.unallocated) > 0 {
		charge.Candidates = l.candidates(requests.unallocated)
		if !requests.known.IsZero() {
			charge.Candidates = slices.Clone(charge.Candidates)
			for i, candidate := range charge.Candidates {
				charge.Candidates[i] = candidate.Add(requests.known)
			}
		}
	} else if !requests.known.IsZero() {
		charge.Candidates = []workload.Resources{requests.known}
	}

	for _, request := range requests.unallocated {
		for _, alt := range request {
			// A faulty class must not hold back a pod that a device plugin could serve.
			if alt.resource == "" {
				requests.problem = cmp.Or(requests.problem, l.classError(alt.class))
			}
		}
	}
	if requests.problem != nil {
		charge.Problem = requests.problem.Error()
	}
	return charge
}

// placedCharge returns the charge of a pod that has a node. Until the ledger has
// seen all of its claims allocated, that is at least what the pod asked core for.
func (l *Ledger) placedCharge(p *pod, requests podRequests) workload.Resources {
	switch {
	case len(requests.unallocated) == 0 && !requests.incomplete:
		return requests.known
	case p.assumedOn != "":
		return requests.known.Max(p.assumedCharge)
	default:
		return requests.known.Add(l.classes.requestedCharge(requests.unallocated))
	}
}
