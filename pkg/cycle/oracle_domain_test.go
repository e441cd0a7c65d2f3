package cycle_test

import (
	"cmp"
	"slices"
)

const inDomain = "A gang keeps to its domain"

// tie holds the members of a unit that have the same to one domain. The zero value holds none.
type tie struct {
	// level is a node label, and domain its value on the nodes of the pods that have one already, if any have.
	level, domain string
	slice         int
}

func (t tie) allows(n *node) bool {
	value := n.object.Labels[t.level]
	return t.level == "" || (value != "" && value == cmp.Or(t.domain, value))
}

// tiesOf returns those of a gang's member in some slice: to the whole gang, and to that slice.
func (v *view) tiesOf(member *pod, slice int) (ties [2]tie) {
	ties[0].level = member.locality.required
	if slice > 0 {
		ties[1] = tie{level: member.locality.sliceLevel, slice: slice}
	}
	for i, t := range ties {
		for _, p := range v.running {
			if t.level != "" && p.app == member.app && !v.leaving[p] && (t.slice == 0 || t.slice == p.slice) {
				ties[i].domain = v.node(p.node).object.Labels[t.level]
			}
		}
	}
	return ties
}

func (v *view) tieUnits() {
	for _, u := range v.units {
		for i := range u.members {
			u.members[i].ties = v.tiesOf(u.first, u.members[i].slice)
		}
	}
}

// keepsTies reports whether the member after those of a placement may take a space.
func (r room) keepsTies(members []shape, on placement, at int) bool {
	for k, t := range members[len(on)].ties {
		for i, earlier := range on {
			if t.level != "" && members[i].ties[k] == t && r[earlier].node.object.Labels[t.level] != r[at].node.object.Labels[t.level] {
				return false
			}
		}
	}
	return true
}

func areEqual(members []shape) bool {
	return !slices.ContainsFunc(members, func(m shape) bool {
		m.ties, m.slice = members[0].ties, members[0].slice
		return m != members[0]
	})
}

// mustFitTied is mustFit for members that have ties. Equal ones wait only if no domain fits. Of
// others, it is promised that each domain is tried with the largest first.
func (r room) mustFitTied(members []shape) bool {
	if areEqual(members) {
		return r.canFit(members)
	}
	whole, untied := members[0].ties[0], slices.Clone(members)
	for i := range untied {
		if untied[i].ties = [2]tie{}; members[i].ties[1].level != "" {
			return false
		}
	}
	return slices.ContainsFunc(r, func(s space) bool {
		one := tie{level: whole.level, domain: s.node.object.Labels[whole.level]}
		return whole.allows(s.node) && slices.DeleteFunc(slices.Clone(r), func(s space) bool { return !one.allows(s.node) }).mustFit(untied)
	})
}

// checkDomains holds each pod that is bound to the required domains of those before it.
func (v *view) checkDomains(bound []*pod) {
	after := *v
	for _, p := range bound {
		for _, t := range after.tiesOf(p, p.slice) {
			if !t.allows(v.node(p.node)) {
				v.fail(inDomain, "%s is on %s, which is not in its %s %s", p.name, p.node, t.level, t.domain)
			}
			if t.level != "" {
				v.figures.tied++
			}
		}
		after.running = append(slices.Clip(after.running), p)
	}
}

// checkPreference finds a new gang of equal members that is spread, although a domain of the level that it prefers had room.
func (v *view) checkPreference(u *unit) {
	l := u.first.locality
	if l.preferred == "" || l.sliceSize > 0 || !u.plain || !areEqual(u.members) || len(v.holders(u, false)) > 0 ||
		slices.ContainsFunc(v.running, func(p *pod) bool { return p.app == u.first.app }) {
		return
	}
	near, got := slices.Clone(u.members), tie{level: l.preferred, domain: v.node(u.first.node).object.Labels[l.preferred]}
	for i := range near {
		near[i].ties[1] = tie{level: l.preferred}
	}
	if !v.roomFor(u, nil).canFit(near) {
		return
	}
	if v.figures.preferred++; slices.ContainsFunc(u.pods, func(p *pod) bool { return p.node != "" && !got.allows(v.node(p.node)) }) {
		v.fail(inDomain, "%s is spread, although one %s had room for it", u.key, l.preferred)
	}
}
