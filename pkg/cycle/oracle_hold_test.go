package cycle_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// The API does not show which nodes are held. So the oracle asks whether any
// holds that the promises allow would explain what it sees.

type holdHistory struct {
	// changedAt is the last time at which a hold may have gained something or been made.
	changedAt time.Time
	running   []*pod
	// gaveWay has the units whose holds have given way, by key.
	gaveWay map[string]*gaveWay
	// plans are all that the first of the waiting units, holder, may still be holding.
	holder string
	plans  []placement
}

type gaveWay struct {
	times int
	at    time.Time
	// to are the pods that it must plan around, until one of them ends.
	to []*pod
	// unnamed is set if there were too many to name, and unsure from then on.
	unnamed, unsure bool
}

func newHoldHistory() holdHistory {
	return holdHistory{changedAt: time.Now(), gaveWay: map[string]*gaveWay{}}
}

func (v *view) patience(key string) time.Duration {
	patience, err := time.ParseDuration(cmp.Or(v.settings["service.holdTimeout"], "10m"))
	must(err)
	if g := v.holds.gaveWay[key]; g != nil {
		patience <<= g.times
	}
	return patience
}

func (v *view) gaveWay(message string) {
	v.figures.gaveWay++
	key, _, _ := strings.Cut(strings.TrimPrefix(message, "The room that was held for "), " is given up")
	_, names, _ := strings.Cut(message, "In its way: ")
	names, _, unnamed := strings.Cut(names, " and ")
	u, patience := v.unit(key), v.patience(key)
	if u == nil {
		v.fail(holdsGiveWay, "%s gives way, but does not wait", key)
		return
	}
	if v.mustWait(u) {
		v.fail(backfill, "%s gives way, although time limits free its room", key)
	}
	g := cmp.Or(v.holds.gaveWay[key], &gaveWay{at: v.apps[u.first.app].created})
	if time.Since(g.at) < patience || !strings.Contains(message, fmt.Sprint(" after ", patience, " ")) {
		v.fail(holdsGiveWay, "%s should have been patient for %s: %s", key, patience, message)
	}
	for name := range strings.SplitSeq(names, ", ") {
		if p := v.byName[name[strings.Index(name, "/")+1:]]; p != nil {
			g.to = append(g.to, p)
		}
	}
	g.times, g.at, g.unnamed, g.unsure = g.times+1, time.Now(), g.unnamed || unnamed, g.unsure || unnamed
	v.holds.gaveWay[key], v.holds.changedAt, v.holds.plans = g, time.Now(), nil
}

// noteChanges takes in the pods that have ended.
func (v *view) noteChanges() {
	h := &v.holds
	ended := func(p *pod) bool { return v.byName[p.object.Name] != p }
	if !slices.Equal(h.running, v.running) || len(v.ending()) > 0 {
		h.changedAt = time.Now()
		clear(v.preemptions.fruitless)
	}
	if v.anyTimeLimit() {
		h.changedAt, h.plans = time.Now(), nil // A hold may be waiting for its end, and may move to an earlier one.
	}
	if slices.ContainsFunc(h.running, func(p *pod) bool { return ended(p) && !p.deleted() }) {
		clear(v.preemptions.evictions)
	}
	for _, g := range h.gaveWay {
		if slices.ContainsFunc(g.to, ended) || (g.unnamed && slices.ContainsFunc(h.running, ended)) {
			g.to, g.unnamed = nil, false
		}
	}
	h.running = v.running
	gone := func(key string) bool { return v.unit(key) == nil }
	maps.DeleteFunc(h.gaveWay, func(key string, _ *gaveWay) bool { return gone(key) && !v.pauses(key) })
	maps.DeleteFunc(v.preemptions.claims, func(key string, _ *claim) bool { return gone(key) })
}

// drained returns the room that a holder may count on: all but that of DaemonSets, and of pods that are in its way.
func (v *view) drained(h *unit) room {
	return v.roomFor(&unit{priority: 1 << 40}, slices.DeleteFunc(slices.Clone(v.running), func(p *pod) bool {
		g := v.holds.gaveWay[h.key]
		return p.pinned != "" || (g != nil && slices.Contains(g.to, p) && !v.leaving[p] && (!v.anyTimeLimit() || v.latestEnd(p).IsZero()))
	}))
}

func (u *unit) waited() time.Duration {
	return min(time.Since(u.first.created), time.Since(u.first.admitted))
}

// canEverStart reports whether the maxima and some nodes would take a unit if nothing ran.
func (v *view) canEverStart(u *unit) bool {
	return v.withinMaxima(u, v.running, nil) && v.drained(u).canFit(u.members)
}

// overtakes reports whether a unit is one of the later, no more urgent ones of a holder's queue.
func (v *view) overtakes(u, h *unit) bool {
	return u.first.queue == h.first.queue && u.priority <= h.priority && v.byAge(u, h) >= 0 && !u.urgent
}

// holder is a unit that may be keeping room from another.
type holder struct {
	*unit
	// firm is set if it has won the room. Otherwise it holds nodes only if its maxima would let it start but for borrowers.
	firm, nodes bool
}

// holders returns those that may keep a unit out. If timely is set, a hold that has gained nothing for too long is none.
func (v *view) holders(u *unit, timely bool) (holders []holder) {
	for _, h := range v.units {
		firm := v.preemptions.claims[h.key] != nil || h.first.object.Status.NominatedNodeName != "" || v.mayHaveClaimed(h) ||
			(!h.plain && (h.waited() <= reaction || v.apps[h.first.app].reserved))
		switch {
		case h == u:
		case firm:
			holders = append(holders, holder{h, true, true})
		case h.waited() < holdAfter && !h.urgent, v.before(u, h) && !v.overtakes(u, h) && !v.owes(u) && !v.mayRankHigher(h, u), u.first.pinned != "":
		case timely && time.Since(v.holds.changedAt) > holdAfter+v.patience(h.key)+reaction:
		case v.canEverStart(h) && (v.withinOwnersLimits(h, nil) || len(v.borrowers()) > 0):
			holders = append(holders, holder{h, false, v.withinMaxima(h, v.borrowers(), nil)})
		}
	}
	return holders
}

// sharesNodes reports whether two units could use one node.
func (v *view) sharesNodes(a, b *unit) bool {
	return slices.ContainsFunc(v.nodes, func(n *node) bool {
		could := func(m shape) bool { return space{node: n, free: n.capacity}.takes(m) }
		return slices.ContainsFunc(a.members, could) && slices.ContainsFunc(b.members, could)
	})
}

// keptOut reports whether some holds that the promises allow would keep a unit from starting.
func (v *view) keptOut(u *unit, timely bool) bool {
	holders := v.holders(u, timely)
	var try func(rest, chosen []holder, r room) bool
	try = func(rest, chosen []holder, r room) bool {
		var all, firm []*unit
		for _, h := range chosen {
			if all = append(all, h.unit); h.firm {
				firm = append(firm, h.unit)
			}
		}
		if !r.mustFit(u.members) || !v.withinMaxima(u, nil, all) || !v.withinOwnersLimits(u, firm) {
			return true
		}
		for i, h := range rest {
			alike := func(o holder) bool {
				return !o.firm && !h.firm && o.first.queue == h.first.queue && slices.Equal(o.members, h.members) && len(v.holds.gaveWay) == 0
			}
			rival := func(o holder) bool {
				return !o.firm && !h.firm && o.first.queue == h.first.queue && v.sharesNodes(o.unit, h.unit)
			}
			if slices.ContainsFunc(rest[:i], alike) || slices.ContainsFunc(chosen, rival) {
				continue
			}
			more := append(slices.Clip(chosen), h)
			if (!h.nodes || !v.withinMaxima(h.unit, nil, nil)) && !h.firm && !v.mustLend(u, h, nil) && try(rest[i+1:], more, r) {
				return true
			}
			for on := range v.plansOf(h) {
				if !v.mustLend(u, h, on) && try(rest[i+1:], more, r.with(h.members, on)) {
					return true
				}
			}
		}
		return false
	}
	return try(holders, nil, v.roomFor(u, nil))
}

func (v *view) plansOf(h holder) func(func(placement) bool) {
	switch {
	case h.firm:
		return v.roomFor(&unit{priority: 1 << 40}, v.running).placements(h.members)
	case h.nodes:
		return v.drained(h.unit).placements(h.members)
	default:
		return func(func(placement) bool) {}
	}
}

// mustHold reports whether a unit is certain to have a hold.
func (v *view) mustHold(h *unit) bool {
	if g := v.holds.gaveWay[h.key]; !h.plain || h.waited() < holdAfter+reaction || (g != nil && (g.to != nil || g.unsure)) || v.hasRight(h) || v.owes(h) ||
		!v.withinOwnersLimits(h, v.claimants(h)) || !v.withinMaxima(h, v.running, nil) || !v.drained(h).mustFit(h.members) {
		return false
	}
	return !slices.ContainsFunc(v.units, func(u *unit) bool {
		return u != h && u.first.queue == h.first.queue && (!v.before(h, u) || v.overtakes(h, u)) && v.canEverStart(u)
	}) && !slices.ContainsFunc(v.running, func(p *pod) bool { return p.stuck() })
}

// checkHolds looks for a unit whose held room another has taken.
func (v *view) checkHolds(started *unit, bound []*pod) {
	previous, plans := v.holds.holder, v.holds.plans
	if v.holds.plans = nil; v.hasRight(started) {
		return
	}
	for _, h := range v.units {
		if h == started || !v.before(h, started) && (!v.overtakes(started, h) || v.byAge(started, h) == 0) || !v.mustHold(h) || v.mayRankHigher(started, h) {
			continue
		}
		v.figures.heldBack++
		taken := func(what string) {
			if v.figures.borrowed++; !v.mayBorrow(started, h) {
				v.fail(noStarvation, "%s has taken %s that %s should have held", started.key, what, h.key)
			}
		}
		if !v.withinMaxima(started, nil, []*unit{h}) {
			taken("quota")
		}
		// Until its maxima would let it start, whatever others hold under them, it need hold no node.
		others := slices.DeleteFunc(slices.Clone(v.units), func(u *unit) bool {
			return u == h || (v.before(h, u) && !v.hasRight(u) && !v.overtakes(h, u) && !v.mayRankHigher(u, h))
		})
		if !v.withinMaxima(h, nil, others) {
			continue
		}
		r := v.roomFor(started, nil)
		var left []placement
		for on := range v.drained(h).placements(h.members) {
			if h.key == previous && len(others) == 0 && plans != nil && !slices.ContainsFunc(plans, func(old placement) bool { return r.mayMove(h, old, on) }) {
				continue
			}
			if v.leavesAlone(r.with(h.members, on), bound) {
				left = append(left, slices.Clone(on))
			}
		}
		if len(left) == 0 {
			taken("room")
		}
		if len(others) == 0 {
			v.holds.holder, v.holds.plans = h.key, left
		}
	}
}

// mayMove reports whether a holder could think one plan no worse than another.
func (r room) mayMove(h *unit, from, to placement) bool {
	short := func(on placement) (total size) {
		for i, s := range r.with(h.members, on) {
			for resource, free := range s.free {
				total[resource] += max(0, -free) - max(0, -r[i].free[resource])
			}
		}
		return total
	}
	old, next := short(from), short(to)
	return old == next || !old.fitsIn(next)
}

// leavesAlone reports whether pods fit on the nodes that they have got, in what a hold leaves.
func (v *view) leavesAlone(r room, bound []*pod) bool {
	for _, p := range bound {
		at := slices.IndexFunc(r, func(s space) bool { return s.node.object.Name == p.node })
		if !r[at].takes(p.shape) {
			return false
		}
		r[at] = r[at].with(p.shape)
	}
	return true
}
