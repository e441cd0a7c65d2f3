package core

import (
	"iter"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/apache/yunikorn-scheduler-interface/lib/go/si"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// gangState is what core's side knows of an application's gang.
type gangState struct {
	// slots are the placeholders that have a node, by task group.
	slots map[string]map[*Pod]struct{}
	// reserved is set once the gang needs no more room.
	reserved bool
	// progressed is when it last got a placeholder.
	progressed time.Time
	// starvedIn is the queue whose maximum holds its next placeholder.
	starvedIn string
	// yieldsTo is the gang that must finish before this one may start.
	yieldsTo *application
}

func (c *Core) admitGang(definition *workload.Application) {
	app := c.application(definition)
	rejection := c.enter(app)
	if rejection == nil {
		c.reserving[app] = struct{}{}
	}
	c.opts.Post(cache.GangAnswered{Application: definition, Rejection: rejection})
}

func (c *Core) endReservation(e cache.EndReservation) {
	app := c.application(e.Application)
	app.reserved = true
	c.yield(app, nil)
	delete(c.reserving, app)
	if !e.Expired {
		return
	}
	for _, group := range app.slots {
		for slot := range group {
			if slot.hold {
				c.forget(slot, si.TerminationType_TIMEOUT)
			}
		}
	}
}

func (app *application) addSlot(p *Pod) {
	if !p.Placeholder {
		return
	}
	if app.slots == nil {
		app.slots = map[string]map[*Pod]struct{}{}
	}
	if app.slots[p.TaskGroup] == nil {
		app.slots[p.TaskGroup] = map[*Pod]struct{}{}
	}
	app.slots[p.TaskGroup][p] = struct{}{}
	app.progressed = time.Now()
}

// HasSlots reports whether the pod is a member whose group has placeholders on
// nodes. Core then places it by a swap, or not at all.
func (p *Pod) HasSlots() bool {
	return !p.Placeholder && len(p.app.slots[p.TaskGroup]) > 0
}

// Slots returns the placeholders that a member could replace, by node.
func (p *Pod) Slots() iter.Seq2[string, *Pod] {
	return func(yield func(string, *Pod) bool) {
		if p.Placeholder {
			return
		}
		for slot := range p.app.slots[p.TaskGroup] {
			free := !slot.object.IsReleased() && !slot.object.IsPreempted() && p.Size.FitsIn(slot.Size)
			if free && !yield(slot.node, slot) {
				return
			}
		}
	}
}

// retirePlaceholder prepares core for a placeholder's release, and returns the type to send.
func (c *Core) retirePlaceholder(p *Pod, allocated bool, why si.TerminationType) si.TerminationType {
	if !allocated {
		// Core counts every ask as a placeholder to come, and holds members back for it.
		data := p.app.object.GetAllPlaceholderData()
		p.app.object.Lock()
		defer p.app.object.Unlock()
		for _, group := range data {
			if group.TaskGroupName == p.TaskGroup {
				group.Count--
			}
		}
		return si.TerminationType_STOPPED_BY_RM
	}
	p.app.revive()
	p.app.relinkGroup()
	delete(p.app.slots[p.TaskGroup], p)
	if member := p.swap; member != nil {
		member.swap, p.swap = nil, nil
		return si.TerminationType_PLACEHOLDER_REPLACED
	}
	return why
}

// abortSwap parts a member from the placeholder that was making way for it.
func (c *Core) abortSwap(member *Pod) {
	placeholder := member.swap
	member.swap, placeholder.swap = nil, nil
	member.object.ClearRelease()
	placeholder.object.ClearRelease()
	if target := member.object.GetNodeID(); target != placeholder.node {
		c.nodes[target].object.RemoveAllocation(string(member.Key))
	}
}

// placeholderReleased takes core's word that a placeholder is replaced, or too small to be.
func (c *Core) placeholderReleased(p *Pod) {
	if member := p.object.GetRelease(); member != nil {
		p.swap = c.pods[types.UID(member.GetAllocationKey())]
		p.swap.swap = p
	}
	if p.hold {
		c.forget(p, si.TerminationType_TIMEOUT)
		return
	}
	// The release is confirmed when the pod has gone.
	c.opts.Post(cache.PlaceholderReleased{UID: p.Key, Replaced: p.swap != nil})
}

// hold keeps the room of a rolled-back member with a placeholder that only core sees.
func (c *Core) hold(member *Pod, nodeName string) {
	c.holdSerial++
	ask := *member.Ask
	ask.Key = types.UID("hold-" + strconv.Itoa(c.holdSerial) + "-" + string(member.Key))
	ask.Placeholder = true
	slot := c.track(cache.Request{Ask: &ask, Application: member.Application, Size: member.Size})
	slot.hold, member.owed = true, true
	c.moveTo(slot, nodeName)
	c.count(slot)
	member.app.revive()
}

// repay gives up the room that was held for a member that no longer needs it.
// Any member may take any slot of its group, so any hold will do.
func (c *Core) repay(member *Pod) {
	if !member.owed {
		return
	}
	member.owed = false
	for _, slot := range slices.Collect(maps.Keys(member.app.slots[member.TaskGroup])) {
		if slot.hold {
			c.forget(slot, si.TerminationType_TIMEOUT)
			return
		}
	}
}

// dropSpareHolds gives up held room that no member waits for. That happens when
// a rolled-back member takes another slot, which the cache then fills again.
func (c *Core) dropSpareHolds(member *Pod) {
	if member.Placeholder {
		return
	}
	var holds []*Pod
	for slot := range member.app.slots[member.TaskGroup] {
		if slot.hold && slot.swap == nil {
			holds = append(holds, slot)
		}
	}
	if len(holds) == 0 {
		return
	}
	for _, p := range c.pods {
		if p.app == member.app && p.TaskGroup == member.TaskGroup && !p.Placeholder && p.node == "" {
			return
		}
	}
	// Core is in the middle of a call.
	c.loop.Post(func() {
		for _, hold := range holds {
			if hold.object != nil && hold.swap == nil {
				c.forget(hold, si.TerminationType_TIMEOUT)
			}
		}
	})
}
