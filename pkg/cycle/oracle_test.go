package cycle_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
)

// The promises.
const (
	limits        = "Limits"
	whole         = "Whole"
	inTurn        = "In turn"
	noStarvation  = "No starvation"
	cheapHolds    = "Holds are cheap"
	holdsGiveWay  = "Holds give way"
	backfill      = "Backfill"
	neverInVain   = "Never in vain"
	onlyOwed      = "Only what is owed"
	onlyBorrowed  = "Only what is borrowed"
	leastHarm     = "Least harm"
	wholeVictims  = "Whole victims"
	itSettles     = "It settles"
	noSpinning    = "The loop comes to rest"
	truthfulCause = "A pod says why it waits"
)

const (
	holdAfter, overstay = 2 * time.Second, 15 * time.Second
	// reaction is how long the scheduler may take to notice that something has become due. It
	// looks again at most once a second at a unit for which nothing has been freed.
	// The pods' conditions follow within reportDelay.
	reaction, reportDelay = 1250 * time.Millisecond, 100 * time.Millisecond
)

type violation struct{ rule, detail string }

func (v *violation) String() string { return v.rule + ": " + v.detail }

// oracle holds the scheduler to its promises. It reads only objects, events and
// the configuration, and shares no code with the scheduler.
type oracle struct {
	// countsApps is set once a queue has a maxapplications, of which the oracle knows nothing.
	countsApps bool
	*cluster
	settings  map[string]string
	partition *fixture.QueueFile

	apps map[string]*application
	// foundAtStart is the last arrival before the present scheduler started.
	foundAtStart int
	holds        holdHistory
	preemptions  preemptionHistory
	// overdue has what is wrong with the cluster at rest, and since when.
	overdue map[violation]time.Time

	broken  *violation
	figures figures
}

type application struct {
	created time.Time
	arrival int
	// dissolved is set once its gang has timed out, and its pods go one by one.
	dissolved   bool
	dissolvedAt time.Time
	// seenRunning is set once the scheduler has heard that its gang is bound. Only then do the pods beyond the minimum have turns.
	seenRunning bool
	// reserved is set from when a placeholder has a node until the last one's member has had time to take its room.
	reserved bool
}

// figures count what the oracle has judged.
type figures struct {
	starts, heldBack, gaveWay, preemptions int
	// borrowed counts the starts that only a time limit has allowed, and reclaimed the evictions for one.
	borrowed, reclaimed int
	// quorums counts the starts in PodGroups, tied the pods held to a domain, and preferred the gangs held to a preference.
	quorums, tied, preferred int
	// compared counts the preemptions that were held against every other set of victims, for pods and for gangs.
	compared, leastHarmful [2]int
}

func newOracle(c *cluster, settings map[string]string, partition *fixture.QueueFile) *oracle {
	return &oracle{cluster: c, settings: settings, partition: partition, apps: map[string]*application{}}
}

func (o *oracle) fail(rule, format string, args ...any) {
	if o.broken == nil {
		o.broken = &violation{rule, fmt.Sprintf(format, args...)}
	}
}

// started is for a new scheduler, which knows only what the API shows.
func (o *oracle) started() {
	before, claims := o.apps, o.preemptions.claims
	o.foundAtStart, o.apps, o.overdue = o.version, map[string]*application{}, nil
	o.holds, o.preemptions = newHoldHistory(), newPreemptionHistory()
	o.stepping()
	for id, app := range o.apps {
		// Only a pod that has been through the timeout shows it.
		if old := before[id]; old != nil && old.dissolved && app.created.Before(old.dissolvedAt) {
			app.dissolved, app.dissolvedAt = true, old.dissolvedAt
		}
	}
	for _, u := range o.viewBefore(decision{}).claimants(nil) {
		if c := claims[u.key]; c != nil {
			o.preemptions.claims[u.key] = &claim{awaited: o.viewBefore(decision{}).ending(), disturbed: c.disturbed}
		}
	}
}

// stepping comes before the scheduler takes in what has changed.
func (o *oracle) stepping() {
	o.noteApplications()
	for id, app := range o.apps {
		app.seenRunning = slices.ContainsFunc(o.pods, func(p *pod) bool { return p.app == id && p.node != "" })
	}
}

// noteApplications has each live from its first pod to its last.
func (o *oracle) noteApplications() {
	alive := map[string]bool{}
	for _, p := range o.pods {
		if alive[p.app] = true; o.apps[p.app] == nil {
			o.apps[p.app] = &application{created: p.created, arrival: p.arrival}
		}
		if p.placeholder && p.node != "" {
			o.apps[p.app].reserved = true
		}
	}
	maps.DeleteFunc(o.apps, func(id string, _ *application) bool { return !alive[id] })
}

// disturbed is for a command of the script, which may be new work or may undo a plan.
func (o *oracle) disturbed(command string) {
	o.holds.changedAt, o.holds.plans = time.Now(), nil
	clear(o.preemptions.evictions)
	for _, c := range o.preemptions.claims {
		c.disturbed = c.disturbed || command == "queue" || command == "set" || command == "delete" || command == "foreign" ||
			command == "podgroup" || command == "ungroup" || command == "change"
	}
}

func (o *oracle) event(p *pod, reason, message string) {
	switch reason {
	case "GangSchedulingFailed":
		o.apps[p.app].dissolved, o.apps[p.app].dissolvedAt = true, time.Now()
	case "HoldGaveWay":
		o.viewBefore(decision{}).gaveWay(message)
	}
}

// decided judges one turn.
func (o *oracle) decided(d decision) {
	if len(d.bound)+len(d.evicted) == 0 {
		return
	}
	o.noteApplications()
	v := o.viewBefore(d)
	v.noteChanges()
	for _, u := range v.units {
		if v.isEntitled(u) {
			v.preemptions.entitled[u.key] = time.Now()
		}
	}
	if len(d.evicted) > 0 {
		v.checkEvictions(d.evicted)
	}
	if len(d.bound) > 0 {
		o.figures.starts++
		v.checkLimits(d.bound)
		v.checkWhole(d.bound)
		v.checkDomains(d.bound)
		at := slices.IndexFunc(v.units, func(u *unit) bool { return slices.Contains(u.pods, d.bound[0]) })
		if at >= 0 && v.small() && !v.hasFaults() {
			v.checkTurn(v.units[at])
			v.checkPreference(v.units[at])
			v.checkHolds(v.units[at], d.bound)
		}
		if at >= 0 {
			v.noteStart(v.units[at])
		}
	}
	o.holds.changedAt = time.Now()
}

// hasFaults reports whether a pod may wait for a reason that the oracle does not see. That is a limit on applications, a rack that
// another has to itself, or room that the API does not show, while a pod fails or is slow to bind, or waits with a reserve.
func (v *view) hasFaults() bool {
	isExclusive := func(p *pod) bool {
		affinity := p.object.Spec.Affinity
		return affinity != nil && affinity.PodAffinity != nil && affinity.PodAntiAffinity != nil
	}
	return v.countsApps || slices.ContainsFunc(v.running, isExclusive) || slices.ContainsFunc(v.units, func(u *unit) bool {
		return slices.ContainsFunc(u.pods, func(p *pod) bool { return p.object.Annotations[annotationFaulty] != "" || p.hasReserve() })
	})
}

func (v *view) checkLimits(bound []*pod) {
	after := *v
	for _, p := range bound {
		u := &unit{first: p, total: p.size, priority: p.priority}
		at := slices.IndexFunc(v.nodes, func(n *node) bool { return n.object.Name == p.node })
		switch {
		case !after.roomFor(u, nil)[at].takes(p.shape):
			v.fail(limits, "%s does not fit node %s", p.name, p.node)
		case !after.withinMaxima(u, nil, nil):
			v.fail(limits, "%s passes the maximum of a queue", p.name)
		case !after.withinOwnersLimits(u, nil):
			v.fail(limits, "%s passes the limit of its user or group", p.name)
		}
		after.running = append(slices.Clip(after.running), p)
	}
}

func (v *view) checkWhole(bound []*pod) {
	first := bound[0]
	if first.podGroup != nil {
		v.checkQuorum(bound)
		return
	}
	if len(first.taskGroups) == 0 || v.apps[first.app].dissolved ||
		slices.ContainsFunc(v.running, func(p *pod) bool { return p.app == first.app && !v.leaving[p] }) {
		return
	}
	if !slices.ContainsFunc(v.pods, func(p *pod) bool { return p.app == first.app && !p.placeholder }) {
		return // The gang has run, and its placeholders outlive its last pod for a while.
	}
	if v.apps[first.app].reserved && !slices.ContainsFunc(bound, func(p *pod) bool { return p.placeholder }) {
		return // The gang started with the placeholders that these members replace.
	}
	count := map[string]int{}
	for _, p := range v.pods {
		if p.app == first.app && (slices.Contains(bound, p) || p.bindRefused) {
			count[p.taskGroup]++
		}
	}
	for _, g := range first.taskGroups {
		if count[g.Name] < g.MinMember {
			v.fail(whole, "the gang of %s has started with %d of the %d members of %s", first.app, count[g.Name], g.MinMember, g.Name)
		}
	}
}

// checkTurn looks for a unit that should have had the room first.
func (v *view) checkTurn(started *unit) {
	if v.hasRight(started) {
		return
	}
	for _, u := range v.units {
		if v.before(u, started) && v.mustStart(u) && !v.keptOut(u, true) && v.displaces(started, u) {
			rule := inTurn
			if u.urgent {
				rule = whole
			}
			v.fail(rule, "%s has started before %s, which could have used the room", started.key, u.key)
		}
	}
}

// displaces reports whether the start of one unit, on the nodes that it has got, leaves too little for another.
func (v *view) displaces(started, u *unit) bool {
	after := *v
	after.running = append(slices.Clip(v.running), started.pods...)
	return !after.mustStart(u) || after.keptOut(u, true)
}

// hasRight reports whether a unit may have won its room earlier, by preemption or through placeholders.
func (v *view) hasRight(u *unit) bool {
	return !u.plain || u.first.pinned != "" || v.preemptions.claims[u.key] != nil || u.first.object.Status.NominatedNodeName != "" || v.mayHaveClaimed(u)
}

// atRest judges a cluster in which the scheduler has nothing left to do.
func (o *oracle) atRest() {
	for _, app := range o.apps {
		app.reserved = false
	}
	o.noteApplications()
	v := o.viewBefore(decision{})
	v.noteChanges()
	overdue := map[violation]time.Time{}
	if v.small() && !v.hasFaults() {
		for _, u := range v.units {
			for _, fault := range []*violation{v.checkIdleRoom(u), v.checkCause(u), v.checkClaim(u), v.checkOwed(u)} {
				if fault != nil {
					overdue[*fault] = earliest(time.Now(), o.overdue[*fault])
				}
			}
		}
	}
	for _, fault := range append(v.checkGroupsAtRest(), v.checkBorrowers()...) {
		overdue[fault] = earliest(time.Now(), o.overdue[fault])
	}
	for fault, since := range overdue {
		if time.Since(since) > reaction && o.broken == nil {
			o.broken = &fault
		}
	}
	o.overdue = overdue
}

// checkIdleRoom finds a unit that could start, and that no hold explains.
func (v *view) checkIdleRoom(u *unit) *violation {
	switch {
	case !v.mustStart(u) || v.keptOut(u, true):
		return nil
	case v.keptOut(u, false):
		return &violation{holdsGiveWay, u.key + " is kept out by a hold that has gained nothing for too long"}
	case strings.Contains(u.first.condition(v1.PodScheduled).Message, "held for"):
		return &violation{cheapHolds, u.key + " is kept out by more than anyone may hold"}
	default:
		return &violation{inTurn, u.key + " waits although it fits"}
	}
}

// checkCause finds a pod that says nothing, or names a holder that waits no longer.
func (v *view) checkCause(u *unit) *violation {
	message := u.first.condition(v1.PodScheduled).Message
	if message == "" && u.plain {
		return &violation{truthfulCause, u.key + " says nothing"}
	}
	for _, rest := range strings.Split(message, "held for ")[1:] {
		if !slices.ContainsFunc(v.units, func(h *unit) bool { return strings.HasPrefix(rest, h.key) }) {
			return &violation{truthfulCause, u.key + " names a holder that does not wait: " + message}
		}
	}
	return nil
}
