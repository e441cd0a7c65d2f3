package cache

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

// maxUnschedulable bounds the placeholders of a gang that does not fit, which only an autoscaler has use for.
const maxUnschedulable = 500

// Prepare readies a gang for a plan that it cannot start on yet. It orders the
// missing placeholders, deletes those that make way, and keeps the room meanwhile.
// Allowed reports whether the limits let it start once placeholders of some size have gone.
func (c *Cache) Prepare(u *Unit, places []Place, allowed func(freed workload.Resources) bool) {
	h := &Hold{Unit: u, Kind: Keeping, Places: places, Deadline: c.after(u.Gang.timeout())}
	if u.Hold != nil {
		h.Victims = u.Hold.Victims
	}
	defer c.SetHold(h)
	c.StartTimer(u.Gang)
	if u.CompleteBy.After(c.now()) && (u.HasMissing() || slices.ContainsFunc(places, Place.missesSlot)) {
		h.Provisional = true // The members that are yet to be created may not fit, or need no placeholder.
		return
	}
	h.Awaited = slices.Clone(u.Replaced)
	if u.Gang.hasQuorum() && u.Gang.phase == phaseRunning {
		h.Awaited = c.makeWay(u, places, allowed)
	}
	for _, place := range places {
		if place.Slot != nil {
			place.Member.replaced = true
			h.Awaited = append(h.Awaited, place.Slot)
		}
	}
	for _, p := range h.Awaited {
		c.discard(p)
	}
	if u.HasMissing() {
		c.Order(u)
	}
}

// missesSlot reports whether a member needs room of its own, although a placeholder was there for it.
func (p Place) missesSlot() bool { return p.Slot != nil && p.Slot.Node != p.Node }

// Order has placeholders made for all missing members of a gang that has a plan.
func (c *Cache) Order(u *Unit) { c.want(u.Gang, math.MaxInt) }

// ShowShortfall is for a gang for which the nodes have no room. It has placeholders made for
// autoscalers to see, and deletes those that a gang which has not started was found with.
func (c *Cache) ShowShortfall(u *Unit) {
	g := u.Gang
	if u.HasMissing() {
		c.want(g, maxUnschedulable)
	}
	if g.phase == phaseWaiting {
		for _, group := range g.Groups {
			for _, p := range slices.Concat(u.Slots[group], u.Replaced) {
				c.discard(p)
			}
		}
	}
}

func (c *Cache) placeholderSize(group *Group) workload.Resources {
	return c.ledger.GroupSize(group.Resources.Max(group.enlarged))
}

// newPlaceholder returns the pod for one missing member of a group.
func (c *Cache) newPlaceholder(group *Group, name string) *v1.Pod {
	g, opts, definition := group.gang, c.opts.Placeholder, *group.TaskGroup
	if owner := g.Pods[g.owner.UID]; owner != nil {
		opts.SchedulerName = owner.Object.Spec.SchedulerName
	}
	definition.Resources = group.Resources.Max(group.enlarged)
	return workload.NewPlaceholder(name, g.app.Application, &definition, g.owner, opts)
}

// standIn returns a placeholder that exists only in plans.
func (c *Cache) standIn(group *Group) *Member {
	size := c.placeholderSize(group)
	if group.standIn != nil && group.standIn.Size.Equal(size) &&
		slices.EqualFunc(group.standIn.Sizes, c.ledger.Sizes(group.standIn.Object, size), workload.Resources.Equal) {
		return group.standIn
	}
	app := group.gang.app
	object := c.newPlaceholder(group, workload.PlaceholderName(app.ID, group.Name, ""))
	object.UID = types.UID(object.Namespace + "/" + object.Name)
	p := &Pod{Object: object, App: app, Gang: group.gang, Group: group, State: Missing, Size: size, Arrival: app.Arrival, since: c.now()}
	if first := group.gang.oldestRealPod(); first != nil {
		object.CreationTimestamp, p.since = first.Object.CreationTimestamp, first.since
		object.Spec.Priority, object.Spec.PreemptionPolicy = first.Object.Spec.Priority, first.Object.Spec.PreemptionPolicy
	}
	p.Ask, _ = workload.NewAsk(object, nil, c.opts.Workload) // The definition has had its warnings.
	group.standIn = &Member{Pod: p, Sizes: c.ledger.Sizes(object, size)}
	return group.standIn
}

func (c *Cache) placeholderJoined(p *Pod) {
	g := p.Gang
	p.Size = c.ledger.SizeOn(p.Object.Spec.NodeName, c.ledger.GroupSize(p.Resources))
	if g != nil {
		g.placeholders++
	}
	if p.Group == nil || g.phase > phaseRunning {
		c.discard(p)
		return
	}
	p.Group.placeholders[p.Key] = p
	if g.requests[p.Name] != nil {
		// A device class is not in a placeholder's spec.
		p.Size = p.Size.Max(g.requests[p.Name].size)
		c.fulfil(g, p.Name)
	}
}

func (c *Cache) placeholderBound(p *Pod, expected bool) {
	if p.Node.Object == nil {
		c.discard(p)
	} else if expected {
		c.tellGang(p.Gang, v1.EventTypeNormal, "PlaceholderAllocated", fmt.Sprintf("Placeholder %s is bound to node %s", p.Name, p.Node.Name))
	}
}

// discard deletes a placeholder. It keeps its room until it has gone.
func (c *Cache) discard(p *Pod) {
	if !p.Leaving() {
		c.setLeavesBy(p, c.now().Add(Overstay))
		c.setLeaving(p, true)
		c.opts.Write(kube.DeletePod{Pod: p.Object})
	}
}

func (c *Cache) dropPlaceholders(g *Gang) {
	c.cancelOrders(g)
	for _, group := range g.Groups {
		for _, p := range inOrder(group.placeholders) {
			c.discard(p)
		}
	}
	if g.keptRoom() != nil {
		c.Release(g.Unit)
	}
}

// placeholderLost tells a placeholder that its user has deleted, which is not made again, from one that is.
func (c *Cache) placeholderLost(p *Pod) {
	g := p.Gang
	_, originator := workload.Originator(p.Object)
	owner := g.Pods[originator]
	collected := originator != "" && (owner == nil || owner.Object.DeletionTimestamp != nil)
	disrupted := p.eviction != "" || slices.ContainsFunc(p.Object.Status.Conditions, func(condition v1.PodCondition) bool {
		return condition.Type == v1.DisruptionTarget && condition.Status == v1.ConditionTrue
	})
	switch {
	case p.eviction == "" && p.Object.DeletionTimestamp == nil:
		// Its kubelet may have failed it, and may fail the next one too.
		c.opts.Write(kube.DeletePod{Pod: p.Object})
		c.backOff(g)
	case collected || disrupted || g.hasQuorum():
	case g.phase == phaseRunning:
		p.Group.Required = max(0, p.Group.Required-1)
	default:
		// Unless the member itself comes, the gang can only time out.
		g.loss = cmp.Or(g.loss, fmt.Sprintf("placeholder %s was deleted, and is not made again", p.Name))
		c.StartTimer(g)
	}
}
