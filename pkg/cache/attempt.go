package cache

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/devices"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

// maxAvoided bounds the failed nodes that a pod remembers.
const maxAvoided = 8

// Assume counts the members of a unit on their nodes. The pipeline answers for
// each with [Cache.Bound] or [Cache.RolledBack].
func (c *Cache) Assume(u *Unit, places []Place) {
	var displaced []*Application
	if u.Hold != nil && len(u.Hold.Victims) > 0 {
		u.Verdict.Fruitless++ // The preemption counts as fruitless until a member is bound.
		for _, victim := range u.Hold.Victims {
			displaced = append(displaced, victim.App)
		}
	}
	c.Release(u)
	for _, place := range places {
		p := place.Member.Pod
		p.essential, p.Displaced = u.Gang != nil, slices.Compact(append(p.Displaced, displaced...))
		p.Size = place.Size
		if !p.Placeholder {
			c.ledger.Assume(p.Key, place.Node.Name, place.Member.devicesIn(place.Size))
		}
		c.move(p, Binding, place.Node)
	}
	if u.Gang != nil {
		c.setMembers(u, nil)
		c.StartTimer(u.Gang)
		u.Gang.wanted = 0
	}
}

// devicesIn returns the part of one of the member's sizes that is for devices.
func (m *Member) devicesIn(size workload.Resources) workload.Resources {
	if len(m.Charge.Candidates) == 0 {
		return nil
	}
	return m.Charge.Candidates[slices.IndexFunc(m.Sizes, size.Equal)]
}

// Slow shows on a pod that a step of its attempt takes long.
func (c *Cache) Slow(uid types.UID, step Step) {
	if p := c.pods[uid]; p != nil && p.State == Binding {
		node := p.Node.Name
		c.Explain(p, Cause{Kind: CauseBinding, Node: node, Message: "Waiting for " + step.awaited() + " on node " + node})
	}
}

// Bound takes in that the pipeline has bound a pod.
func (c *Cache) Bound(uid types.UID) {
	if p := c.pods[uid]; p != nil && p.State == Binding {
		c.bound(p, p.Node.Name)
	}
}

// RolledBack takes in that the pipeline has undone a failed attempt.
func (c *Cache) RolledBack(uid types.UID, failure Failure) {
	p := c.pods[uid]
	if p == nil || p.State != Binding {
		return
	}
	place, preempted := Place{Member: &Member{Pod: p}, Node: p.Node, Size: p.Size}, p.eviction != ""
	if preempted {
		c.stay(p)
	}
	c.move(p, Pending, nil)
	if p.Placeholder {
		p.Size = devices.WithoutModels(p.Size)
	} else {
		c.ledger.Forget(uid)
		c.charge(p)
	}
	c.noteFailure(p, failure)
	if p.Gang == nil {
		c.waitAlone(p)
	} else if p.essential {
		c.rolledBackInGang(place, failure, preempted)
	}
	if p.Gang == nil || !p.essential || p.Gang.keptRoom() == nil {
		p.Loan = nil // Unless its room is kept, the next attempt has other terms.
	}
}

func (c *Cache) noteFailure(p *Pod, failure Failure) {
	message := failure.String()
	p.Failures++
	p.LastFailure, p.failedAt = message, c.now()
	if failure.Step != StepGang {
		avoid := slices.DeleteFunc(p.Avoid, func(node string) bool { return node == failure.Node })
		p.Avoid = append(avoid[max(0, len(avoid)+1-maxAvoided):], failure.Node)
	}
	c.warn(p, "FailedScheduling", string(failure.Step), message)
	legacy := failure.legacyReason()
	c.warn(p, legacy, legacy, message)
	// A pod that fails alike on one node after another has one cause.
	alike := failure
	alike.Node = ""
	c.Explain(p, Cause{Kind: CauseError, Message: message, Gist: alike.String()})
}
