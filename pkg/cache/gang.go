package cache

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// A gang's way through the cache:
//
//  1. Each new pod joins its gang (joinGang), which marks the gang as changed.
//  2. Settle calls advanceGang, which makes the transitions that are due.
//  3. formUnit picks the waiting pods that the minimum needs, and makes them the gang's Unit.
//  4. The cycle plans the Unit. It calls Assume to start it, or Prepare if placeholders must first come or go.
//  5. The pipeline answers for each member with Bound (boundInGang) or RolledBack (rolledBackInGang).
//
// YuniKorn's task groups give the size of each member, so placeholders can stand in for those that do not
// exist yet. A PodGroup gives only a count, its quorum, so the gang waits for its pods: see gang_quorum.go.

// gatherTime is how long after one member the next is expected, before a placeholder stands in for it.
const gatherTime = time.Second

// phase is where a gang is in its life.
//
//	waiting ◄─► running      when its first pod is bound, and back if it loses all
//	  │  │        │
//	  │  └────────┼─► over   Soft, at the timeout: its pods go one by one
//	  └───────────┴─► closed Hard, at the timeout; or no real pod is left
type phase int

const (
	phaseWaiting phase = iota
	phaseRunning
	phaseOver
	phaseClosed
)

// Gang is the progress of an application's task groups, or of a PodGroup's quorum.
type Gang struct {
	workload.Policy
	*PodSet
	Groups []*Group
	// Unit is the pods that it lacks of its minimum.
	Unit *Unit
	// TimedOut is set once its timeout has passed.
	TimedOut bool

	app   *Application
	phase phase
	// placeholders counts those that exist, and binding the pods in the pipeline.
	placeholders, binding int
	// unwinding is set from the first rollback of an attempt that fails whole to the last.
	unwinding bool
	losses
	// ownerDeleted is set if the originator took the placeholders with it.
	ownerDeleted bool
	// hasTopology is set once any of its pods wants to be near others.
	hasTopology bool
	// allAlone and anyAlone tell whether all, or any, of its waiting pods are units by themselves.
	// With arrived, the pods that have begun to wait since formUnit last ran, they spare a large gang a look at every pod.
	allAlone, anyAlone bool
	arrived            []*Pod
	// placed counts the members and placeholders that had a node at the last Settle.
	placed int

	quorumState
	placeholderOrders

	// The timers are zero unless they run. The timeout counts from timerStart.
	timerStart, timeoutAt time.Time
	// gatherAt ends the wait for further members to be created.
	gatherAt time.Time
	// retryAt ends the back-off after a placeholder has failed.
	retryAt time.Time
	// idleAt is when placeholders go that have no real pod beside them.
	idleAt time.Time
}

// Group is a task group of a Gang, and not a [PodGroup]. The gang of a PodGroup has two: its members and its reserve.
type Group struct {
	*workload.TaskGroup
	// Required is how many members the gang needs. It falls below MinMember when places are given up.
	Required int
	// Filled counts the members and placeholders that have a node and are not leaving.
	Filled int
	// Started counts the members that were ever bound, up to MinMember.
	Started int

	gang *Gang
	// members is the part of Filled that is no placeholder.
	members      int
	placeholders map[types.UID]*Pod
	// lost counts the members that had a node and went. Their owner makes them again, so no placeholder does.
	lost int
	// missing is how many more placeholders it needs, and requested how many of those are on order.
	missing, requested int
	// enlarged is nil unless a member has turned out larger than minResource.
	enlarged workload.Resources
	// standIn is what is planned for a member that is missing.
	standIn *Member
}

func newGang(app *Application) *Gang {
	definition := app.Application.Gang
	g := &Gang{Policy: definition.Policy, PodSet: app.PodSet, app: app}
	g.Unit, g.requests = &Unit{App: app, Gang: g}, map[string]*placeholderRequest{}
	for i := range definition.Groups {
		if group := &definition.Groups[i]; group.MinMember > 0 {
			g.Groups = append(g.Groups, &Group{TaskGroup: group, Required: int(group.MinMember), gang: g, placeholders: map[types.UID]*Pod{}})
		}
	}
	return g
}

// Name says which gang it is, within its namespace.
func (g *Gang) Name() string {
	if g.hasQuorum() {
		return "PodGroup " + g.root.key.Name
	}
	return "application " + g.app.ID
}

// gangsInOrder returns the chosen gangs, so that no decision depends on the order of a map.
func (c *Cache) gangsInOrder(chosen func(*Gang) bool) []*Gang {
	gangs := slices.DeleteFunc(slices.Collect(maps.Keys(c.gangs)), func(g *Gang) bool { return !chosen(g) })
	slices.SortFunc(gangs, func(a, b *Gang) int {
		if a.app != b.app {
			return cmp.Compare(a.app.Arrival, b.app.Arrival)
		}
		return cmp.Compare(a.Name(), b.Name())
	})
	return gangs
}

// wholeWithout reports whether the gang would have all that it needs if each group lost some pods.
func (g *Gang) wholeWithout(taken map[*Group]int) bool {
	return g.phase <= phaseRunning && !slices.ContainsFunc(g.Groups, func(group *Group) bool { return group.Filled-taken[group] < group.Required })
}

// running returns the real pods that have a node and are not leaving it, oldest first.
func (g *Gang) running() []*Pod {
	return slices.DeleteFunc(inOrder(g.Pods), func(p *Pod) bool { return p.Placeholder || p.Node == nil || p.Leaving() })
}

// keptRoom returns the hold on room that the gang has already won, or nil.
func (g *Gang) keptRoom() *Hold {
	if h := g.Unit.Hold; h != nil && h.Kind == Keeping {
		return h
	}
	return nil
}

// makingWay reports whether placeholders were deleted to make way for members that still wait.
// The gang then has their room, even if none of its pods has a node.
func (g *Gang) makingWay() bool {
	h := g.keptRoom()
	return h != nil && len(h.Awaited) > 0 && len(g.Pending) > 0
}

func (g *Gang) namesDevices() bool {
	return slices.ContainsFunc(g.Groups, func(group *Group) bool { return group.standIn != nil && group.standIn.Size.HasDevices() })
}

// count adds a pod, as it is now, to the group's counts, or takes it off.
func (group *Group) count(p *Pod, sign int) {
	if group == nil {
		return
	}
	if p.State == Binding {
		group.gang.binding += sign
	}
	if p.Node != nil && !p.Leaving() {
		group.Filled += sign
		if !p.Placeholder {
			group.members += sign
		}
	}
}

// gangOf returns the gang that a pod belongs in, or nil. Task groups come before a PodGroup.
func (c *Cache) gangOf(p *Pod) *Gang {
	if p.App.Gang != nil || p.podGroup == nil {
		return p.App.Gang
	}
	root, _ := c.rootOf(p.podGroup)
	if root == nil {
		return nil
	}
	if root.gang == nil {
		root.gang = newQuorumGang(root, p)
	}
	return root.gang
}

// changeGang moves a pod whose groups have changed, if it belongs elsewhere now.
func (c *Cache) changeGang(p *Pod) {
	if c.gangOf(p) == p.Gang {
		return
	}
	if old := p.Gang; old != nil {
		c.leaveGang(p)
		p.Group.count(p, -1)
		delete(old.Pending, p.Key)
		c.touch(p)
	}
	c.setUnit(p, nil)
	p.Group, p.essential = nil, false
	c.joinGang(p)
	p.Group.count(p, +1)
	c.move(p, p.State, p.Node)
	if p.Gang != nil && p.State == Running {
		c.boundInGang(p, false)
	} else if p.Gang == nil && p.State == Pending && !p.Placeholder {
		c.waitAlone(p)
	}
}

// joinGang puts a pod in its gang and its task group, if it has them.
func (c *Cache) joinGang(p *Pod) {
	g := c.gangOf(p)
	p.Gang = g
	if g != nil {
		c.gangs[g], g.Pods[p.Key] = struct{}{}, p
		g.hasTopology = g.hasTopology || p.Topology != nil
		p.Group = g.groupOf(p)
	}
	switch {
	case p.Placeholder:
		c.placeholderJoined(p)
	case g != nil:
		g.idleAt = time.Time{}
		if p.Group != nil || (g.gatherAt.IsZero() && g.wanted == 0) {
			g.gatherAt = c.after(gatherTime)
		}
	}
}

// groupOf returns the task group that a pod of the gang counts in, or nil.
func (g *Gang) groupOf(p *Pod) *Group {
	if g.hasQuorum() && !p.Placeholder {
		return g.members()
	}
	for _, group := range g.Groups {
		if group.Name == p.TaskGroup {
			return group
		}
	}
	return nil
}

// boundInGang starts a gang with its first bound pod. Expected is set if the pod is where this
// scheduler's attempt has put it, and not if it was found running or was bound by another.
func (c *Cache) boundInGang(p *Pod, expected bool) {
	g := p.Gang
	if p.Placeholder {
		c.placeholderBound(p, expected)
	} else if p.Group != nil {
		p.Group.Started = min(p.Group.Started+1, int(p.Group.MinMember))
	}
	v := &g.Unit.Verdict
	v.Fruitless = 0
	if expected && p.essential {
		// The unit is used again for members that the gang loses, which have waited for nobody yet.
		v.InTheWay, v.GaveWay, v.Stalled, v.Stuck = nil, 0, false, nil
	}
	if g.phase == phaseWaiting && (expected || !p.Placeholder) {
		g.phase, g.Unit.Verdict = phaseRunning, Verdict{}
		c.StartTimer(g)
		if expected {
			c.tellGang(g, v1.EventTypeNormal, "GangReservationComplete", "All members of the gang have their room")
		}
	}
}

// rolledBackInGang keeps the room of a member whose gang has started, or may have.
func (c *Cache) rolledBackInGang(place Place, failure Failure, preempted bool) {
	p := place.Member.Pod
	g := p.Gang
	g.unwinding = g.unwinding || failure.Step != StepBind
	if p.keepUntil.IsZero() {
		p.keepUntil = c.now().Add(g.timeout())
	}
	started := g.phase == phaseRunning || (g.phase == phaseWaiting && failure.Step == StepBind)
	if !started || preempted || p.Leaving() || place.Node.Object == nil || !p.keepUntil.After(c.now()) {
		return
	}
	if g.keptRoom() == nil {
		c.SetHold(&Hold{Unit: g.Unit, Kind: Keeping, Deadline: p.keepUntil})
		c.wakeBy(p.keepUntil)
	}
	c.addPlace(g.Unit.Hold, place)
	p.replaced = true // It has room of its own, so the placeholders stay for the members that they stand for.
}

func (c *Cache) leaveGang(p *Pod) {
	g := p.Gang
	if p.Group != nil && !p.Leaving() {
		c.loseFromGang(p)
	}
	switch {
	case p.Placeholder:
		g.placeholders--
		if p.Group != nil {
			delete(p.Group.placeholders, p.Key)
		}
	case p.Group != nil && p.State != Running:
		g.gatherAt = c.after(gatherTime)
	}
	if p.Key == g.owner.UID && p.Object.DeletionTimestamp != nil {
		g.ownerDeleted = true
	}
	delete(g.Pods, p.Key)
}

// advanceGang makes every transition that is due, and then forms the gang's unit.
func (c *Cache) advanceGang(g *Gang) {
	if _, lives := c.gangs[g]; !lives {
		return
	}
	g.unwinding = g.unwinding && g.binding > 0
	switch {
	case g.hasQuorum():
		c.advanceQuorum(g)
	case len(g.Pods) == g.placeholders:
		c.idle(g)
	case g.phase == phaseClosed && g.placeholders == 0:
		// It has a real pod only because something else has bound that.
		g.phase = phaseOver
		c.retryGated(g.app.key())
	case g.phase == phaseRunning && g.lostAll():
		c.startOver(g)
	case g.phase == phaseWaiting && g.TimedOut && g.binding == 0:
		c.giveUp(g, fmt.Sprintf("Scheduling has timed out due to insufficient resources: the gang of application %s was not reserved in time", g.app.ID))
	}
	c.checkMinimum(g)
	c.formUnit(g)
	c.noteDomains(g)
	c.orderPlaceholders(g)
	if len(g.Pods) > 0 {
		return
	}
	delete(c.gangs, g)
	if g.hasQuorum() {
		g.root.gang = nil
		c.dropGroupIfUnused(g.root)
	}
}
