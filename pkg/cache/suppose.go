package cache

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/devices"
	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

// This file has pods that do not exist, for the question whether they would fit. A second Cache forms their
// units by the usual rules. It shares the nodes, which it only reads, and the ledger, which is put back.

// Supposed are objects that a user might create.
type Supposed struct {
	// Pods has those of each object together. Each has a UID of its own, and none has a node.
	Pods   [][]*v1.Pod
	Groups []*workload.PodGroup
	// Claims would be made for the pods. A pod's status names each, as if it had been made from a template.
	Claims map[types.UID][]*resourcev1.ResourceClaim
}

// Candidate is a supposed gang, or the other supposed pods of one object.
type Candidate struct {
	Pods []*Pod
	// Required must start together, and each of Spare may follow.
	Required, Spare []*Member
	// Cause is why it would have no turn, if Required is empty.
	Cause Cause
	// Duplicate is set if a gang of its name exists. It is taken for another.
	Duplicate bool

	gang    *Gang
	scratch *Cache
}

// stoppedClock lets the second Cache skip the wait for further members.
type stoppedClock struct{ now time.Time }

func (c *stoppedClock) Now() time.Time                  { return c.now }
func (c *stoppedClock) Since(t time.Time) time.Duration { return c.now.Sub(t) }

// Suppose calls use with what some objects would make up, in their order. The Cache must have settled.
func (c *Cache) Suppose(objects Supposed, use func([]*Candidate)) {
	clock, opts := &stoppedClock{c.now().Add(-gatherTime)}, c.opts
	opts.Clock, opts.Write = clock, func(kube.Write) {}
	scratch := New(opts)
	scratch.nodes, scratch.ledger, scratch.quotas, scratch.unreadable, scratch.arrivals = c.nodes, c.ledger, c.quotas, c.unreadable, c.arrivals

	pods := slices.Concat(objects.Pods...)
	defer func() {
		for _, pod := range pods {
			c.ledger.RemovePod(pod.UID)
			for _, claim := range objects.Claims[pod.UID] {
				c.ledger.RemoveClaim(claim.Namespace, claim.Name)
			}
		}
	}()
	for _, pod := range pods {
		for _, claim := range objects.Claims[pod.UID] {
			c.ledger.SetClaim(claim)
		}
	}
	for _, group := range objects.Groups {
		scratch.SetPodGroup(group)
	}
	for _, pod := range pods {
		c.lend(scratch, pod)
		scratch.SetPod(pod)
	}
	scratch.Settle()
	clock.now = c.now()
	scratch.Settle()
	for _, pod := range pods {
		// To the plugins, which would look for it in vain, a claim without a name is one that is not needed.
		for i := range pod.Status.ResourceClaimStatuses {
			pod.Status.ResourceClaimStatuses[i].ResourceClaimName = nil
		}
	}
	use(c.candidates(scratch, objects.Pods))
}

// lend gives the second Cache the definitions of the groups and the application that a pod would join.
func (c *Cache) lend(scratch *Cache, pod *v1.Pod) {
	for key, depth := workload.GroupOf(pod), 0; key.Name != "" && depth < maxGroupDepth; depth++ {
		group := scratch.podGroup(key)
		if existing := c.groups[key]; group.Spec == nil && existing != nil && existing.Spec != nil {
			scratch.SetPodGroup(existing.Spec)
		}
		if group.Spec == nil {
			break
		}
		key = group.Spec.Parent
	}
	if app := c.apps[c.keyOf(pod)]; app != nil && app.Gang == nil && scratch.apps[app.key()] == nil {
		scratch.apps[app.key()] = &Application{Application: app.Application, PodSet: newPodSet(pod), Arrival: app.Arrival}
	}
}

func (c *Cache) candidates(scratch *Cache, pods [][]*v1.Pod) (all []*Candidate) {
	ofGang := map[*Gang]*Candidate{}
	for _, objects := range pods {
		g := scratch.pods[objects[0].UID].Gang
		candidate := ofGang[g]
		if candidate == nil || g == nil {
			candidate = &Candidate{gang: g, scratch: scratch}
			all, ofGang[g] = append(all, candidate), candidate
		}
		for _, object := range objects {
			p := scratch.pods[object.UID]
			if candidate.Pods = append(candidate.Pods, p); p.App == nil {
				continue
			}
			switch existing := c.apps[p.App.key()]; {
			case existing != nil && existing.Application == p.App.Application:
				p.App = existing // Core knows its queue, its age and whether it runs.
			case existing != nil && g != nil:
				candidate.Duplicate = true
			}
		}
	}
	for _, candidate := range all {
		candidate.lineUp()
	}
	return all
}

func (candidate *Candidate) lineUp() {
	g, first := candidate.gang, candidate.Pods[0]
	switch {
	case g != nil && g.Unit.Waiting():
		g.timerStart = candidate.scratch.now() // A turn would otherwise start its timer.
		candidate.Required = g.Unit.Members
	case first.Unit != nil:
		candidate.gang, candidate.Required = nil, first.Unit.Members
	default:
		candidate.Cause = cmp.Or(first.Cause, Cause{Kind: CauseGate, Message: "Waiting for its namespace"})
		return
	}
	ledger, paid := candidate.scratch.ledger, devices.SharedClaims{}
	for _, m := range candidate.Required {
		ledger.Member(m.Key, paid)
	}
	for _, p := range candidate.Pods {
		if p.Ask != nil && p.Unit != candidate.Required[0].Unit {
			charge, shares := ledger.Member(p.Key, paid)
			candidate.Spare = append(candidate.Spare, &Member{Pod: p, Charge: charge, Sizes: sizes(p.Resources, charge), SharesClaim: shares})
		}
	}
}

// Size returns how many members it has.
func (candidate *Candidate) Size() int { return len(candidate.Required) + len(candidate.Spare) }

// Unit returns a new unit of some of its members, no fewer than are required. It has waited for ever, so no delay applies to it.
func (candidate *Candidate) Unit(size int) *Unit {
	required := candidate.Required
	existing := len((&Unit{Members: required}).Pods())
	u := &Unit{App: candidate.Pods[0].App, Gang: candidate.gang}
	candidate.scratch.setMembers(u, slices.Concat(required[:existing], candidate.Spare[:size-len(required)], required[existing:]))
	u.Since = time.Time{}
	return u
}

// Supposed reports whether a unit is a Candidate's.
func (u *Unit) Supposed() bool { return u.Since.IsZero() }

// SupposeHold takes a supposed unit to have won its room, and its victims to be leaving, until undo is called.
func (c *Cache) SupposeHold(h *Hold) (undo func()) {
	for _, p := range h.Victims {
		p.LeavesBy = c.now().Add(Overstay)
		c.setLeaving(p, true)
	}
	c.SetHold(h)
	return func() {
		unchanged := c.changes
		c.Release(h.Unit)
		c.changes = unchanged
		for _, p := range h.Victims {
			p.LeavesBy = time.Time{}
			c.setLeaving(p, false)
		}
	}
}
