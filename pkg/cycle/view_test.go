package cycle_test

import (
	"cmp"
	"iter"
	"slices"
	"time"
)

// This file is the oracle's picture of the cluster at one moment. It tries
// every placement where the planner searches, so it is only for small units.

// maxMembers is the largest unit whose placements are tried, and maxNodes the largest cluster.
const maxMembers, maxNodes = 6, 8

// unit is a pod, or what a gang lacks of its minimum.
type unit struct {
	// key is the pod's name or the gang's application, as messages have them.
	key   string
	first *pod
	pods  []*pod
	// members are the largest first, and include those that do not exist yet.
	members  []shape
	total    size
	priority int64
	// urgent is set for the rest of a gang that has started.
	urgent bool
	// plain is set if all members exist, and neither a placeholder nor a planted fault has a part in its start.
	plain bool
}

type view struct {
	*oracle
	// running are the pods that have a node, and leaving those of them that are being deleted.
	running []*pod
	leaving map[*pod]bool
	units   []*unit
	// nominated are the pods for which another scheduler makes room.
	nominated []*pod
	excuses   []excuse
}

// viewBefore returns the cluster as it was before a decision.
func (o *oracle) viewBefore(d decision) *view {
	v := &view{oracle: o, leaving: map[*pod]bool{}}
	var apps []string
	gangs := map[string][]*pod{}
	for _, p := range o.pods {
		placed := p.node != "" && !slices.Contains(d.bound, p)
		switch {
		case placed:
			v.running, v.leaving[p] = append(v.running, p), p.deleted() && !slices.Contains(d.evicted, p)
		case p.deleted():
			continue
		case p.gated && p.podGroup == nil:
			v.keepWaiting([]*pod{p}, "cannot honour")
		case p.queue == nil:
			v.nominated = append(v.nominated, p)
		case len(p.taskGroups) == 0 || o.apps[p.app].dissolved:
			v.addUnit("pod "+p.object.Namespace+"/"+p.name, []*pod{p}, nil)
			continue
		}
		if len(p.taskGroups) > 0 && !o.apps[p.app].dissolved {
			if gangs[p.app] == nil {
				apps = append(apps, p.app)
			}
			gangs[p.app] = append(gangs[p.app], p)
		}
	}
	for _, app := range apps {
		if gangs[app][0].podGroup != nil {
			v.addQuorum(gangs[app])
		} else {
			v.addGang(gangs[app])
		}
	}
	v.tieUnits()
	return v
}

func (v *view) addUnit(key string, pods []*pod, missing []shape) *unit {
	u := &unit{key: key, first: pods[0], pods: pods, members: missing, priority: pods[0].priority, plain: missing == nil}
	for _, p := range pods {
		u.members, u.priority = append(u.members, p.shape), min(u.priority, p.priority)
		u.plain = u.plain && !p.placeholder && p.object.Annotations[annotationFaulty] == ""
	}
	for _, m := range u.members {
		u.total = u.total.plus(m.size)
	}
	slices.SortStableFunc(u.members, func(a, b shape) int {
		return cmp.Or(cmp.Compare(b.size[gpu], a.size[gpu]), cmp.Compare(b.size[cpu], a.size[cpu]), cmp.Compare(b.size[memory], a.size[memory]))
	})
	v.units = append(v.units, u)
	return u
}

func (v *view) addGang(pods []*pod) {
	var members, placeholders, others []*pod
	var missing []shape
	var started bool
	filled, reserved := map[string]int{}, map[string]int{}
	for _, p := range pods {
		leaving, placed := v.leaving[p]
		started = started || (placed && !leaving)
		switch {
		case leaving:
		case p.placeholder && !placed:
			placeholders = append(placeholders, p)
			fallthrough
		case p.placeholder:
			reserved[p.taskGroup]++
		case placed:
			filled[p.taskGroup]++
		}
	}
	for _, p := range pods {
		if _, placed := v.leaving[p]; placed || p.placeholder {
			continue
		}
		if filled[p.taskGroup] < p.minimum() {
			members, filled[p.taskGroup] = append(members, p), filled[p.taskGroup]+1
		} else {
			others = append(others, p)
		}
	}
	for _, g := range pods[0].taskGroups {
		if lacking := g.MinMember - filled[g.Name] - reserved[g.Name]; lacking > 0 && !started {
			missing = append(missing, slices.Repeat([]shape{{size: sizeOf(g.MinResource), pool: g.NodeSelector[poolKey], exclusive: g.Labels[stemKey]}}, lacking)...)
		}
	}
	if members = append(members, placeholders...); len(members) > 0 {
		u := v.addUnit("the gang of application "+pods[0].app, members, missing)
		u.urgent, u.plain = started, u.plain && !v.apps[pods[0].app].reserved
	}
	for _, p := range others {
		if started && v.apps[p.app].seenRunning {
			v.addUnit("pod "+p.object.Namespace+"/"+p.name, []*pod{p}, nil)
		}
	}
}

// minimum returns that of the pod's task group.
func (p *pod) minimum() int {
	for _, g := range p.taskGroups {
		if g.Name == p.taskGroup {
			return g.MinMember
		}
	}
	return 0
}

func (v *view) unit(key string) *unit {
	if at := slices.IndexFunc(v.units, func(u *unit) bool { return u.key == key }); at >= 0 {
		return v.units[at]
	}
	return nil
}

// small reports whether trying all placements would end soon.
func (v *view) small() bool {
	return len(v.nodes) <= maxNodes && !slices.ContainsFunc(v.units, func(u *unit) bool { return len(u.members) > maxMembers })
}

// ending returns the pods that are being deleted, and have not outstayed their grace period.
func (v *view) ending() []*pod {
	return slices.DeleteFunc(slices.Clone(v.running), func(p *pod) bool { return !v.leaving[p] || p.stuck() })
}

func (p *pod) stuck() bool {
	return p.deleted() && time.Since(p.object.DeletionTimestamp.Time) >= overstay
}

// usage adds up the running pods for which counts holds, but for those that are gone.
func (v *view) usage(gone []*pod, counts func(*pod) bool) (total size) {
	for _, p := range v.running {
		if counts(p) && !slices.Contains(gone, p) {
			total = total.plus(p.size)
		}
	}
	return total
}

func (v *view) queueUsage(q *queue, gone []*pod) size {
	return v.usage(gone, func(p *pod) bool { return q.contains(p.queue) })
}

// withinMaxima counts the totals of some other units as used.
func (v *view) withinMaxima(u *unit, gone []*pod, others []*unit) bool {
	for q := u.first.queue; q != nil; q = q.parent {
		if q.max != nil && !q.max.admits(v.queueUsage(q, gone).plus(totalUnder(q, others)), u.total) {
			return false
		}
	}
	return true
}

func totalUnder(q *queue, units []*unit) (total size) {
	for _, u := range units {
		if q.contains(u.first.queue) {
			total = total.plus(u.total)
		}
	}
	return total
}

// withinOwnersLimits is for those of the unit's user and group.
func (v *view) withinOwnersLimits(u *unit, others []*unit) bool {
	owner := u.first
	for q := owner.queue; q != nil; q = q.parent {
		within := func(limit bound, same func(*pod) bool) bool {
			if limit == nil {
				return true
			}
			used := v.usage(nil, func(p *pod) bool { return q.contains(p.queue) && same(p) })
			return limit.admits(used.plus(totalUnder(q, slices.DeleteFunc(slices.Clone(others), func(u *unit) bool { return !same(u.first) }))), u.total)
		}
		if !within(q.users[owner.user], func(p *pod) bool { return p.user == owner.user }) ||
			!within(q.groups[owner.group], func(p *pod) bool { return p.group == owner.group }) {
			return false
		}
	}
	return true
}

// space is what is free on one node, and whom its pods exclude.
type space struct {
	node      *node
	free      size
	exclusive []string
}

func (s space) takes(m shape) bool {
	return m.size.fitsIn(s.free) && m.suits(s.node) && (m.exclusive == "" || !slices.Contains(s.exclusive, m.exclusive))
}

func (s space) with(m shape) space {
	if s.free = s.free.minus(m.size); m.exclusive != "" {
		s.exclusive = append(slices.Clip(s.exclusive), m.exclusive)
	}
	return s
}

// room has a space for each node. A placement has the index of one for each member.
type (
	room      []space
	placement []int
)

// roomFor returns what a unit finds once some pods have gone.
func (v *view) roomFor(u *unit, gone []*pod) room {
	r := make(room, len(v.nodes))
	for i, n := range v.nodes {
		r[i] = space{node: n, free: n.capacity}
		for _, p := range v.running {
			if p.node == n.object.Name && !slices.Contains(gone, p) {
				r[i] = r[i].with(p.shape)
			}
		}
		for _, p := range v.nominated {
			if p.object.Status.NominatedNodeName == n.object.Name && p.priority >= u.priority {
				r[i] = r[i].with(p.shape)
			}
		}
	}
	return r
}

func (r room) with(members []shape, on placement) room {
	r = slices.Clone(r)
	for i, m := range members {
		r[on[i]] = r[on[i]].with(m)
	}
	return r
}

// placements yields each way to fit the members, once. The caller must not keep one.
func (r room) placements(members []shape) iter.Seq[placement] {
	return func(yield func(placement) bool) {
		left, on := slices.Clone(r), make(placement, len(members))
		var place func(i int) bool
		place = func(i int) bool {
			if i == len(members) {
				return yield(on)
			}
			for at, before := range left {
				if !before.takes(members[i]) || !r.keepsTies(members, on[:i], at) || (i > 0 && members[i] == members[i-1] && at < on[i-1]) {
					continue
				}
				on[i], left[at] = at, before.with(members[i])
				more := place(i + 1)
				if left[at] = before; !more {
					return false
				}
			}
			return true
		}
		place(0)
	}
}

func (r room) canFit(members []shape) bool {
	for range r.placements(members) {
		return true
	}
	return false
}

// mustFit reports whether placing the largest first will do, which is all that is promised of members of different sizes.
func (r room) mustFit(members []shape) bool {
	if slices.ContainsFunc(members, func(m shape) bool { return m.ties != [2]tie{} }) {
		return r.mustFitTied(members)
	}
	r = slices.Clone(r)
	for _, m := range members {
		at := slices.IndexFunc(r, func(s space) bool { return s.takes(m) })
		if at < 0 {
			return false
		}
		r[at] = r[at].with(m)
	}
	return true
}

// mustStart reports whether nothing but another unit's right keeps a unit waiting.
func (v *view) mustStart(u *unit) bool {
	return u.plain && v.roomFor(u, nil).mustFit(u.members) && v.withinMaxima(u, nil, nil) && v.withinOwnersLimits(u, nil)
}

// before reports whether one unit is certain to be ahead of another in YuniKorn's order.
func (v *view) before(a, b *unit) bool {
	one, other := a.first, b.first
	byArrival := v.byAge(a, b)
	switch {
	case a.urgent != b.urgent:
		return a.urgent
	case a.urgent:
		return byArrival < 0
	case one.app == other.app:
		return cmp.Or(cmp.Compare(b.priority, a.priority), byArrival) < 0
	case one.queue == other.queue:
		x, y := v.apps[one.app], v.apps[other.app]
		return cmp.Or(cmp.Compare(b.priority, a.priority), x.created.Compare(y.created), v.byArrival(x.arrival, y.arrival)) < 0
	}
	ours, theirs := branches(one.queue, other.queue)
	top := ours[len(ours)-1]
	if order := cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(v.share(top), v.share(theirs[len(theirs)-1]))); order != 0 {
		return order < 0
	}
	// Between equal queues the arrival of their first units decides, so a unit is as late as any that is before it there.
	return !slices.ContainsFunc(v.units, func(u *unit) bool {
		return top.contains(u.first.queue) && v.byAge(u, b) >= 0 && (u == a || !v.before(a, u))
	})
}

func (v *view) byAge(a, b *unit) int {
	return cmp.Or(a.first.created.Compare(b.first.created), v.byArrival(a.first.arrival, b.first.arrival))
}

// byArrival knows no order of pods that a scheduler has found at its start, of which the API shows only the second.
func (o *oracle) byArrival(a, b int) int {
	if max(a, b) <= o.foundAtStart {
		return 0
	}
	return cmp.Compare(a, b)
}

// share is the largest part that a queue uses of its guarantee, or else of the nearest maximum, or else of the cluster.
func (v *view) share(q *queue) (share float64) {
	for r, used := range v.queueUsage(q, nil) {
		whole, named := q.guaranteed[r]
		for at := q; !named && at != nil; at = at.parent {
			whole, named = at.max[r]
		}
		for _, n := range v.nodes {
			if !named {
				whole += n.capacity[r]
			}
		}
		if whole > 0 {
			share = max(share, float64(used)/float64(whole))
		}
	}
	return share
}
