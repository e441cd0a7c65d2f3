package cycle_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
)

const (
	// maxCandidates is the most victims of which every set is tried.
	maxCandidates = 12
	// maxEvictions is how often a pod and its replacements may be evicted while no new work comes and none ends.
	maxEvictions = 4
)

type preemptionHistory struct {
	// claims has the units that wait for their victims, by key.
	claims map[string]*claim
	// entitled has when each unit was last seen with the right to make one.
	entitled map[string]time.Time
	// evictions counts by the first of a line of pods, and displaced has the lines that went for each running pod.
	evictions map[*pod]int
	displaced map[*pod][]*pod
	// fruitless has the units for which no set of victims will do, until the cluster changes.
	fruitless map[string]bool
}

type claim struct {
	victims, awaited []*pod
	// disturbed is set if the script may have spoilt its plan.
	disturbed bool
}

// spoilt reports whether the scheduler may have given the claim up.
func (c *claim) spoilt() bool { return c.disturbed || slices.ContainsFunc(c.awaited, stays) }

func newPreemptionHistory() preemptionHistory {
	return preemptionHistory{map[string]*claim{}, map[string]time.Time{}, map[*pod]int{}, map[*pod][]*pod{}, map[string]bool{}}
}

func (v *view) noteStart(u *unit) {
	if c := v.preemptions.claims[u.key]; c != nil {
		for _, p := range u.pods {
			for _, victim := range c.victims {
				v.preemptions.displaced[p] = append(v.preemptions.displaced[p], victim.first)
			}
		}
	}
	delete(v.preemptions.claims, u.key)
	delete(v.holds.gaveWay, u.key)
}

// claimants returns the other units that are known to have won room.
func (v *view) claimants(but *unit) []*unit {
	return slices.DeleteFunc(slices.Clone(v.units), func(u *unit) bool {
		c := v.preemptions.claims[u.key]
		// A pod of a group with minResources is in several units. An attempt that fails uses up the room that was won.
		isOut := func(p *pod) bool { return p.preBindRefused || (but != nil && slices.Contains(but.pods, p)) }
		return u == but || slices.ContainsFunc(u.pods, isOut) || (c == nil && u.first.object.Status.NominatedNodeName == "") || (c != nil && c.spoilt())
	})
}

// mayHaveClaimed reports whether a unit may have won room without a victim, which it shows only after a moment.
func (v *view) mayHaveClaimed(u *unit) bool {
	return v.isEntitled(u) || time.Since(v.preemptions.entitled[u.key]) <= reportDelay
}

func (v *view) isEntitled(u *unit) bool {
	return u.first.pinned != "" || (v.isDue(u, 0) && (v.preemptsWithin(u) || v.isOwed(u)))
}

// mayPreempt reports whether any unit has waited long enough to, and has a rule on its side.
func (o *oracle) mayPreempt() bool {
	v := o.viewBefore(decision{})
	return slices.ContainsFunc(v.units, v.isEntitled)
}

func (v *view) isOwed(u *unit) bool {
	var branch []*queue
	for q := u.first.queue; q.parent != nil; q = q.parent {
		if branch = append(branch, q); v.owedUnder(u, branch, v.ending(), nil) {
			return true
		}
	}
	return false
}

func (v *view) isDue(u *unit, margin time.Duration) bool {
	delay, err := time.ParseDuration(cmp.Or(u.first.queue.inherited("preemption.delay"), "30s"))
	must(err)
	enabled := v.partition.Preemption.Enabled
	return u.waited() >= delay+margin && !u.first.neverEvicts && (enabled == nil || *enabled)
}

func (v *view) preemptsWithin(u *unit) bool {
	return u.first.queue.inherited("preemption.withinqueue") == "lowerpriority"
}

// owedUnder reports whether the guarantees on a branch name something that a unit asks for, and have room for all of that.
func (v *view) owedUnder(u *unit, branch []*queue, gone []*pod, claimants []*unit) (named bool) {
	for _, q := range branch {
		if !q.guaranteed.admits(v.queueUsage(q, gone).plus(totalUnder(q, claimants)), u.total) {
			return false
		}
		for r := range q.guaranteed {
			named = named || u.total[r] > 0
		}
	}
	return named
}

// forbids returns the promise that keeps a unit from preempting a pod, whatever other victims it has.
func (v *view) forbids(u *unit, p *pod, claimants []*unit) string {
	switch {
	case p.queue == nil || p.pinned != "" || v.leaving[p]:
		return onlyBorrowed
	case u.first.pinned != "":
		return unless(p.priority <= u.priority, onlyBorrowed)
	case p.queue.inherited("preemption.policy") == "disabled":
		return onlyBorrowed
	case p.queue == u.first.queue:
		return unless(v.preemptsWithin(u) && p.priority < u.priority && (p.app != u.first.app || p.taskGroup == ""), onlyOwed)
	case slices.ContainsFunc(u.pods, func(own *pod) bool { return slices.Contains(v.preemptions.displaced[p], own.first) }):
		return itSettles
	}
	ours, _ := branches(u.first.queue, p.queue)
	if !v.owedUnder(u, ours, v.ending(), claimants) {
		return onlyOwed
	}
	fenced := slices.ContainsFunc(ours, func(q *queue) bool { return q.properties["preemption.policy"] == "fence" })
	return unless(!fenced && p.priority <= u.priority, onlyBorrowed)
}

func unless(kept bool, promise string) string {
	if kept {
		return ""
	}
	return promise
}

// attempt is a unit with the others that have won room, and the nodes of those.
type attempt struct {
	*view
	unit      *unit
	ending    []*pod
	claimants []*unit
	// promised is nil if a claimant does not show its nodes yet.
	promised map[*pod]int
}

func (v *view) newAttempt(u *unit) *attempt {
	a := &attempt{view: v, unit: u, ending: v.ending(), claimants: v.claimants(u), promised: map[*pod]int{}}
	for _, other := range a.claimants {
		for _, p := range other.pods {
			at := slices.IndexFunc(v.nodes, func(n *node) bool { return n.object.Name == p.object.Status.NominatedNodeName })
			if at < 0 || !other.plain {
				a.promised = nil
				return a
			}
			a.promised[p] = at
		}
	}
	return a
}

func (a *attempt) room(victims []*pod) room {
	r := a.roomFor(a.unit, slices.Concat(a.ending, victims))
	for p, at := range a.promised {
		r[at] = r[at].with(p.shape)
	}
	return r
}

func (a *attempt) withinLimits(victims []*pod) bool {
	return a.withinMaxima(a.unit, slices.Concat(a.ending, victims), a.claimants) && a.withinOwnersLimits(a.unit, nil)
}

// keepsGuarantees reports whether the victims' queues keep what they must, for some placement of the unit.
// A strict reading also spares the whole guarantee of a queue whose victim has itself preempted, as settling may need.
func (a *attempt) keepsGuarantees(victims []*pod, strict bool) bool {
	before := a.room(nil)
	for on := range a.room(victims).placements(a.unit.members) {
		var lacks [resourceCount + 1]bool
		taken := slices.Clone(before)
		for i, m := range a.unit.members {
			s := taken[on[i]]
			for r, free := range s.free {
				lacks[r] = lacks[r] || m.size[r] > max(0, free)
			}
			lacks[resourceCount] = lacks[resourceCount] || (m.exclusive != "" && slices.Contains(s.exclusive, m.exclusive))
			taken[on[i]] = s.with(m)
		}
		for q := a.unit.first.queue; q != nil; q = q.parent {
			used := a.queueUsage(q, a.ending).plus(totalUnder(q, a.claimants))
			for r, most := range q.max {
				lacks[r] = lacks[r] || (a.unit.total[r] > 0 && used[r]+a.unit.total[r] > most)
			}
		}
		if !slices.ContainsFunc(victims, func(p *pod) bool { return !a.keepsGuaranteesOf(p, victims, lacks, strict) }) {
			return true
		}
	}
	return false
}

// keepsGuaranteesOf takes, after the resources that the unit lacks, whether anything else is in its way.
func (a *attempt) keepsGuaranteesOf(p *pod, victims []*pod, lacks [resourceCount + 1]bool, strict bool) bool {
	if a.unit.first.pinned != "" {
		return true
	}
	ours, theirs := branches(a.unit.first.queue, p.queue)
	all := strict && len(a.preemptions.displaced[p]) > 0
	for r, lacking := range lacks {
		all = all || (lacking && !slices.ContainsFunc(ours, func(q *queue) bool { _, named := q.guaranteed[r]; return named }))
	}
	for _, q := range theirs {
		had, keeps := a.queueUsage(q, a.ending), a.queueUsage(q, slices.Concat(a.ending, victims))
		for r, guaranteed := range q.guaranteed {
			if (all || lacks[r] || r == gpu) && keeps[r] < min(had[r], guaranteed) {
				return false
			}
		}
	}
	return true
}

// harm has the parts of the order of harm, the weightiest first.
type harm [7]int64

func (a *attempt) harm(victims []*pod) harm {
	var protected, budgets, gangs, priorities, age int64
	highest, seen := int64(-1<<40), map[string]bool{}
	for _, p := range victims {
		if p.protected {
			protected++
		}
		highest, priorities, age = max(highest, p.priority), priorities+p.priority, age-p.created.Unix()
		if !seen[p.app] && p.taskGroup != "" && !a.apps[p.app].dissolved && a.isWhole(p, nil) && !a.isWhole(p, victims) {
			seen[p.app], gangs = true, gangs+1
		}
	}
	for _, b := range a.budgets {
		covered := func(p *pod) bool { return p.object.Labels[stemKey] == b.Name && p.ready() && !a.leaving[p] }
		healthy, taken := a.usage(nil, covered)[podCount], a.usage(nil, func(p *pod) bool { return covered(p) && slices.Contains(victims, p) })[podCount]
		budgets += max(0, taken-max(0, healthy-int64(b.Status.DesiredHealthy)))
	}
	return harm{protected, budgets, highest, gangs, int64(len(victims)), priorities, age}
}

func (a *attempt) isWhole(member *pod, gone []*pod) bool {
	for _, g := range member.taskGroups {
		if a.usage(gone, func(p *pod) bool { return p.app == member.app && p.taskGroup == g.Name && !a.leaving[p] })[podCount] < int64(g.MinMember) {
			return false
		}
	}
	return true
}

func (a *attempt) breaksStrictBudget(victims []*pod) bool {
	return a.settings["service.respectDisruptionBudgets"] == "true" && a.harm(victims)[1] > 0
}

// together returns the pods that must go if one does.
func (v *view) together(p *pod) []*pod {
	if !p.disruptAll || p.taskGroup == "" {
		return []*pod{p}
	}
	return slices.DeleteFunc(slices.Clone(v.running), func(o *pod) bool { return o.app != p.app || o.taskGroup == "" || v.leaving[o] })
}

// suffice reports whether the scheduler must see that some victims would do.
func (a *attempt) suffice(victims []*pod) bool {
	return a.room(victims).mustFit(a.unit.members) && a.withinLimits(victims)
}

// best tries every set of victims, and returns the least harmful that would do. It reports false if there are too many.
func (a *attempt) best(may func(*pod) bool) (best []*pod, searched bool) {
	var candidates [][]*pod
	for _, p := range a.running {
		pods := a.together(p)
		if len(pods) > 0 && pods[0] == p && !slices.ContainsFunc(pods, func(p *pod) bool { return !may(p) || a.forbids(a.unit, p, a.claimants) != "" || a.isSpared(p) }) {
			candidates = append(candidates, pods)
		}
	}
	if len(candidates) > maxCandidates {
		return nil, false
	}
	var least harm
	var try func(chosen []*pod, rest [][]*pod)
	try = func(chosen []*pod, rest [][]*pod) {
		h := a.harm(chosen)
		switch {
		case best != nil && slices.Compare(h[:5], least[:5]) > 0, a.breaksStrictBudget(chosen):
		case a.suffice(chosen):
			if (best == nil || slices.Compare(h[:], least[:]) < 0) && a.keepsGuarantees(chosen, true) {
				best, least = append([]*pod{}, chosen...), h
			}
		case a.suffice(slices.Concat(append([][]*pod{chosen}, rest...)...)):
			for i, next := range rest {
				try(slices.Concat(chosen, next), rest[i+1:])
			}
		}
	}
	try(nil, candidates)
	return best, true
}

// isSpared reports whether a pod has been found undeletable, or has preempted the unit's application.
func (a *attempt) isSpared(p *pod) bool {
	return p.condition(v1.DisruptionTarget).Status == v1.ConditionFalse ||
		(p.queue != a.unit.first.queue && slices.ContainsFunc(a.preemptions.displaced[p], func(victim *pod) bool { return victim.app == a.unit.first.app }))
}

// bestByRule looks among borrowers first, since a unit's own queue is the last resort.
func (a *attempt) bestByRule() (best []*pod, searched bool) {
	if best, searched = a.best(func(p *pod) bool { return p.queue != a.unit.first.queue || a.unit.first.pinned != "" }); best != nil || !searched || !a.preemptsWithin(a.unit) {
		return best, searched
	}
	return a.best(func(*pod) bool { return true })
}

func (v *view) checkEvictions(evicted []*pod) {
	byMessage := map[string][]*pod{}
	for _, p := range evicted {
		if v.preemptions.evictions[p.first]++; v.preemptions.evictions[p.first] > maxEvictions {
			v.fail(itSettles, "%s is evicted and made again without end", p.first.name)
		}
		if slices.ContainsFunc(v.together(p), func(o *pod) bool { return !slices.Contains(evicted, o) }) {
			v.fail(wholeVictims, "%s goes without the rest of its gang", p.name)
		}
		message := p.evictedWith
		byMessage[message] = append(byMessage[message], p)
	}
	for message, victims := range byMessage {
		if path, found := strings.CutPrefix(message, "Preempted to enforce the lowered maximum of queue "); found {
			v.checkQuotaPreemption(v.queues[path], victims)
			continue
		}
		if v.checkReclaim(message, victims) {
			continue
		}
		key, _, _ := strings.Cut(strings.TrimPrefix(message, "Preempted by "), " in queue ")
		if strings.HasPrefix(key, "pod ") {
			key, _, _ = strings.Cut(key, " of application ")
		}
		u := v.unit(key)
		if u == nil {
			v.fail(neverInVain, "%s preempts, but does not wait", key)
			return
		}
		if v.figures.preemptions++; v.small() {
			v.newAttempt(u).check(victims)
		}
		c := &claim{victims: victims, awaited: slices.Concat(v.ending(), victims)}
		if old := v.preemptions.claims[key]; old != nil {
			if c.victims = slices.Concat(old.victims, victims); u.plain && !old.spoilt() {
				v.fail(neverInVain, "%s preempts again, although all its victims go", key)
			}
		}
		v.preemptions.claims[key] = c
		for _, p := range u.pods {
			p.preBindRefused = false
		}
	}
	clear(v.preemptions.fruitless)
}

// stays reports whether a victim has failed to go.
func stays(p *pod) bool {
	return p.condition(v1.DisruptionTarget).Status == v1.ConditionFalse || (p.finalizer && p.stuck())
}

func (v *view) checkQuotaPreemption(q *queue, victims []*pod) {
	for _, p := range victims {
		others := slices.DeleteFunc(slices.Clone(victims), func(o *pod) bool { return slices.Contains(v.together(p), o) })
		if !q.contains(p.queue) || q.max.admits(v.queueUsage(q, slices.Concat(v.ending(), others, []*pod{p})), p.size) {
			v.fail(leastHarm, "%s need not go for the maximum of %s", p.name, q.path)
		}
	}
}

func (a *attempt) check(victims []*pod) {
	u, names := a.unit, namesOf(victims)
	if u.first.pinned == "" && !a.isDue(u, 0) && a.preemptions.claims[u.key] == nil {
		a.fail(onlyBorrowed, "%s preempts before its delay has passed, or although it may not", u.key)
	}
	for _, p := range victims {
		if promise := a.forbids(u, p, a.claimants); promise != "" {
			a.fail(promise, "%s may not preempt %s", u.key, p.name)
		}
	}
	if a.breaksStrictBudget(victims) {
		a.fail(leastHarm, "%s breaks a disruption budget with %s", u.key, names)
	}
	// A gang's own placeholders make way for it.
	for _, p := range a.running {
		if p.placeholder && p.app == u.first.app {
			return
		}
	}
	switch {
	case !a.room(victims).canFit(u.members) || !a.withinLimits(victims):
		a.fail(neverInVain, "%s cannot start once %s have gone", u.key, names)
	case !a.exact():
	case !a.keepsGuarantees(victims, false):
		a.fail(onlyBorrowed, "%s takes %s from within a guarantee", u.key, names)
	default:
		a.compare(victims)
	}
}

// exact reports whether the API shows all room that other units have won.
func (a *attempt) exact() bool {
	return a.promised != nil && !a.hasFaults() && !slices.ContainsFunc(a.units, func(u *unit) bool {
		return u != a.unit && !slices.Contains(a.claimants, u) && (!u.plain || a.preemptions.claims[u.key] != nil || (a.mayHaveClaimed(u) && a.newAttempt(u).mayNeedNoVictim()))
	})
}

func (a *attempt) mayNeedNoVictim() bool {
	return a.roomFor(a.unit, a.ending).canFit(a.unit.members) && a.withinMaxima(a.unit, a.ending, nil)
}

// compare fails if a victim could be spared, and counts whether another set would have done less harm.
func (a *attempt) compare(victims []*pod) {
	u := a.unit
	for _, p := range victims {
		if others := slices.DeleteFunc(slices.Clone(victims), func(o *pod) bool { return slices.Contains(a.together(p), o) }); a.suffice(others) {
			a.fail(leastHarm, "%s could spare %s, of %s", u.key, p.name, namesOf(victims))
		}
	}
	best, searched := a.bestByRule()
	if !searched || best == nil {
		return
	}
	kind, got, least := min(len(u.members)-1, 1), a.harm(victims), a.harm(best)
	a.figures.compared[kind]++
	if slices.Compare(got[:], least[:]) <= 0 {
		a.figures.leastHarmful[kind]++
	} else if len(u.members) == 1 && u.first.exclusive == "" && a.withinMaxima(u, a.ending, a.claimants) {
		// For one pod that lacks only room on a node, the scheduler's search is exhaustive too.
		a.fail(leastHarm, "%s preempts %s, although %s would do", u.key, namesOf(victims), namesOf(best))
	}
}

func namesOf(pods []*pod) string {
	var names []string
	for _, p := range pods {
		names = append(names, p.name)
	}
	return fmt.Sprint(names)
}

// checkClaim finds a preemptor that has not got what its victims freed, or that waits for one that will not go.
func (v *view) checkClaim(u *unit) *violation {
	c := v.preemptions.claims[u.key]
	if c != nil && c.disturbed && u.first.object.Status.NominatedNodeName == "" && len(v.ending()) == 0 {
		delete(v.preemptions.claims, u.key)
	}
	if c == nil || c.disturbed || !u.plain {
		return nil
	}
	for _, p := range c.victims {
		if stays(p) && v.byName[p.object.Name] == p && !strings.Contains(u.first.condition(v1.PodScheduled).Message, "/"+p.object.Name) {
			return &violation{itSettles, u.key + " does not name " + p.name + ", which stays"}
		}
	}
	if slices.ContainsFunc(c.awaited, stays) && u.first.object.Status.NominatedNodeName == "" {
		delete(v.preemptions.claims, u.key)
	}
	switch {
	case slices.ContainsFunc(c.awaited, stays):
		return nil
	case u.first.object.Status.NominatedNodeName == "":
		return &violation{neverInVain, u.key + " has victims, but no nominated node"}
	case !slices.ContainsFunc(c.awaited, func(p *pod) bool { return v.byName[p.object.Name] == p }):
		return &violation{neverInVain, u.key + " still waits, although its victims have gone"}
	}
	return nil
}

// checkOwed finds a unit that is owed room, has victims that would do, and leaves them alone.
func (v *view) checkOwed(u *unit) *violation {
	if !u.plain || v.preemptions.fruitless[u.key] || v.preemptions.claims[u.key] != nil || u.first.object.Status.NominatedNodeName != "" ||
		(u.first.pinned == "" && !v.isDue(u, time.Second)) || !v.isEntitled(u) {
		return nil
	}
	a := v.newAttempt(u)
	if !a.exact() || !v.withinOwnersLimits(u, a.claimants) {
		return nil
	}
	// Members of different sizes may fit without a victim, in another order than the largest first.
	if a.room(nil).canFit(u.members) && a.withinLimits(nil) {
		return nil
	}
	// A unit may wait for the ending pods of its own queues, which count against those until they have gone.
	if slices.ContainsFunc(a.ending, func(p *pod) bool {
		for q := u.first.queue; q != nil; q = q.parent {
			if q.contains(p.queue) && (q.guaranteed != nil || q == u.first.queue) {
				return true
			}
		}
		return false
	}) {
		return nil
	}
	if best, _ := a.bestByRule(); len(best) > 0 {
		return &violation{onlyOwed, fmt.Sprintf("%s does not preempt, although %s would do", u.key, namesOf(best))}
	}
	v.preemptions.fruitless[u.key] = true
	return nil
}
