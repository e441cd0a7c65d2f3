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

func (l *Ledger) settlePod(uid types.UID) {
	p := l.pods[uid]
	if p == nil {
		return
	}
	bill := l.bill(p)
	var charge Charge
	if p.node() == "" {
		charge = l.pendingCharge(bill)
	} else if amount := l.placedCharge(p, bill); !amount.IsZero() {
		charge.Candidates = []workload.Resources{amount}
	}
	p.estimated = len(bill.open) > 0
	if !charge.Equal(p.charge) {
		p.charge = charge
		l.changedPods.Insert(uid)
	}
}

// A bill sorts a pod's requests into those whose price is known, and the rest.
type bill struct {
	known workload.Resources
	open  []demand
	// incomplete is set if the ledger has not seen all of the pod's claims.
	incomplete bool
	problem    error
}

func (l *Ledger) bill(p *pod) bill {
	b := bill{problem: p.unnamed, incomplete: p.unnamed != nil}
	for _, key := range p.claims {
		switch claim := l.claims[key]; {
		case claim == nil:
			b.incomplete = true
			b.problem = cmp.Or(b.problem, fmt.Errorf("resource claim %s does not exist", key.Name))
		case claim.Status.Allocation == nil:
			// Every user is charged: any of them may be the one to take the devices.
			b.open = append(b.open, demandsOf(claim)...)
		default:
			if payer, paid := l.payers[key]; !paid || payer == p.uid {
				b.known = b.known.Add(l.classes.priceAllocation(claim, claim.Status.Allocation, l.priceOf))
			}
			b.problem = cmp.Or(b.problem, checkRoom(claim, p.uid))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.extended)) {
		switch c := l.classes.providing(name); {
		case c == nil:
		case p.boundTo != "":
			// Bound with no claim for it, so a device plugin provides it.
			b.known = b.known.Add(c.unit.Scale(p.extended[name]))
		default:
			b.open = append(b.open, demand{{class: c.Name, count: p.extended[name], resource: name}})
		}
	}
	return b
}

// checkRoom finds what the DRA plugin would only learn from a failed write.
func checkRoom(claim *resourcev1.ResourceClaim, uid types.UID) error {
	if HasRoomFor(claim, uid) {
		return nil
	}
	return fmt.Errorf("resource claim %s is reserved for %d pods, the most that its reservedFor list holds",
		claim.Name, resourcev1.ResourceClaimReservedForMaxSize)
}

func (l *Ledger) pendingCharge(b bill) Charge {
	charge := Charge{allocated: b.known}
	if len(b.open) > 0 {
		charge.Candidates = l.candidates(b.open)
		if !b.known.IsZero() {
			charge.Candidates = slices.Clone(charge.Candidates)
			for i, candidate := range charge.Candidates {
				charge.Candidates[i] = candidate.Add(b.known)
			}
		}
	} else if !b.known.IsZero() {
		charge.Candidates = []workload.Resources{b.known}
	}

	for _, d := range b.open {
		for _, o := range d {
			// A broken class must not keep a pod from a device plugin.
			if o.resource == "" {
				b.problem = cmp.Or(b.problem, l.fault(o.class))
			}
		}
	}
	if b.problem != nil {
		charge.Problem = b.problem.Error()
	}
	return charge
}

// placedCharge keeps to what the pod asked for until all its claims are seen allocated.
func (l *Ledger) placedCharge(p *pod, b bill) workload.Resources {
	switch {
	case len(b.open) == 0 && !b.incomplete:
		return b.known
	case p.assumedOn != "":
		return b.known.Max(p.asked)
	default:
		return b.known.Add(l.classes.nominal(b.open))
	}
}
