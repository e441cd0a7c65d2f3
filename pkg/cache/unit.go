package cache

import (
	"container/list"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/devices"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

// Unit is what takes a turn: one pod, or the pods of a gang that must start
// together. It waits for as long as it has members.
type Unit struct {
	App *Application
	// Gang is nil for a pod that goes alone.
	Gang *Gang
	// Members are in the order in which they start. Those that are missing come last.
	Members []*Member
	// Version changes with the members.
	Version int
	// Least is the members' total, each at its smallest.
	Least workload.Resources
	// Replaced are the gang's placeholders that are deleted to make room for the unit as a whole.
	Replaced []*Pod
	// Slots are the bound placeholders of each task group. A member of the group may take the room of one.
	Slots map[*Group][]*Pod

	// Priority is the lowest of a member, and First is the oldest member.
	Priority int32
	First    *Pod
	// Urgent is set for the rest of a gang that has started, which goes before all else.
	Urgent bool
	// Since is when it began to wait.
	Since time.Time
	// Failures is the most of any member, and FailedAt when the last attempt failed.
	Failures int
	FailedAt time.Time
	// CompleteBy is until when more members are expected to be created.
	CompleteBy time.Time

	Hold *Hold
	// Verdict is the cycle's to write. Reports read [Unit.Why].
	Verdict Verdict
	// Line is nil unless it waits among equal pods.
	Line   *Line
	inLine *list.Element
}

// Member is a pod in a Unit.
type Member struct {
	*Pod
	Charge devices.Charge
	// Sizes are what it may be charged, the most wanted first.
	Sizes []workload.Resources
	// TakesSlot is set if one of the Unit's Slots goes when it starts.
	TakesSlot bool
	// SharesClaim is set if it uses a claim together with an earlier member.
	SharesClaim bool
	// asPlaceholder is set if it takes the place that a placeholder would have had.
	asPlaceholder bool
}

// Planned returns the pod as a node is sought for it.
func (m *Member) Planned() *v1.Pod {
	if m.asPlaceholder {
		return m.Group.Steer(m.Object)
	}
	return m.Object
}

// Place is a node for a member.
type Place struct {
	Member *Member
	Node   *Node
	// Follows is set if it uses a claim that an earlier member will have allocated or provisioned.
	Follows bool
	// Size is one of the member's Sizes.
	Size workload.Resources
	// Slot is the placeholder that makes way for it, if any.
	Slot *Pod
	// Avoided is for a hold that drains. It has the pods on any node that an anti-affinity makes the member
	// wait for, unless an earlier member does.
	Avoided []*Pod
}

// Waiting reports whether the unit wants a turn.
func (u *Unit) Waiting() bool { return len(u.Members) > 0 }

// HasMissing reports whether the unit has members that are neither pods nor placeholders yet.
func (u *Unit) HasMissing() bool {
	return u.Waiting() && u.Members[len(u.Members)-1].State == Missing
}

// TakesSlots reports whether a placeholder has kept room for some member.
func (u *Unit) TakesSlots() bool {
	return len(u.Slots) > 0 && slices.ContainsFunc(u.Members, func(m *Member) bool { return m.TakesSlot })
}

// Pods returns the members that exist.
func (u *Unit) Pods() []*Pod {
	var pods []*Pod
	for _, m := range u.Members {
		if m.State == Missing {
			break
		}
		pods = append(pods, m.Pod)
	}
	return pods
}

// RunningMembers returns the real pods of the unit's gang that have a node and are not leaving it.
func (u *Unit) RunningMembers() []*Pod {
	if u.Gang == nil {
		return nil
	}
	return u.Gang.running()
}

// OwnRoom returns the size of the placeholders that go when the unit starts.
func (u *Unit) OwnRoom() (room workload.Resources) {
	for _, p := range u.Replaced {
		room = room.Add(p.Size)
	}
	// The slots of one group may be of different device models.
	taken := map[*Group]int{}
	for _, m := range u.Members {
		if m.State == Missing {
			break
		}
		if m.TakesSlot {
			room = room.Add(u.Slots[m.Group][taken[m.Group]].Size)
			taken[m.Group]++
		}
	}
	return room
}

// RequiredNode returns the node that a DaemonSet has made the unit's pod for, if it has.
func (u *Unit) RequiredNode() string {
	if u.Gang != nil {
		return ""
	}
	return u.First.RequiredNode
}

func (u *Unit) String() string {
	if u.Gang != nil {
		kind, name, _ := strings.Cut(u.Gang.Name(), " ")
		return "the gang of " + kind + " " + u.App.Namespace + "/" + name
	}
	return "pod " + u.First.String()
}

// setMembers gives a unit new members, or none.
func (c *Cache) setMembers(u *Unit, members []*Member) {
	if len(members) == 0 && !u.Waiting() {
		return
	}
	u.Members, u.Least, u.Failures = members, nil, 0
	c.changeUnit(u)
	if len(members) == 0 {
		return
	}
	u.First, u.Priority, u.Since = members[0].Pod, members[0].Priority, members[0].since
	for i := 0; i < len(members); {
		m, count := members[i], 1
		for i+count < len(members) && members[i+count] == m {
			count++
		}
		if len(members) == 1 {
			u.Least = m.Least() // A backlog has no copy for each of its pods.
		} else {
			u.Least = u.Least.Add(m.Least().Scale(int64(count)))
		}
		if m.State != Missing && !m.Placeholder {
			u.Priority = min(u.Priority, m.Priority)
		}
		if m.Failures > 0 && m.failedAt.After(u.FailedAt) {
			u.FailedAt = m.failedAt
		}
		u.Failures = max(u.Failures, m.Failures)
		i += count
	}
}

// Least returns the least that any of the member's sizes has of each resource.
func (m *Member) Least() workload.Resources {
	least := m.Sizes[0]
	for _, size := range m.Sizes[1:] {
		least = least.Min(size)
	}
	return least
}

func (c *Cache) changeUnit(u *Unit) {
	u.Version++
	c.changes.units.add(u)
}

// waitAlone makes a pod a unit by itself.
func (c *Cache) waitAlone(p *Pod) {
	if p.own == nil {
		p.own = &Unit{App: p.App}
	}
	if p.Gang != nil {
		p.Gang.anyAlone = true
	}
	charge := c.ledger.Pod(p.Key)
	c.setUnit(p, p.own)
	c.setMembers(p.own, []*Member{{Pod: p, Charge: charge, Sizes: sizes(p.Resources, charge)}})
}

// waitsAlone reports whether the pod is a unit by itself.
func (p *Pod) waitsAlone() bool { return p.Unit != nil && p.Unit == p.own }

// setUnit moves a pod to another unit, or to none. A gang's unit follows in Settle.
func (c *Cache) setUnit(p *Pod, u *Unit) {
	if p.waitsAlone() && u != p.own {
		c.Release(p.own)
		c.setMembers(p.own, nil)
	}
	p.Unit = u
}

// changeMember passes a change to a waiting pod's size on to its unit.
func (c *Cache) changeMember(p *Pod) {
	switch {
	case p.Unit == nil:
	case p.Unit != p.own:
		c.touch(p)
	case !p.Unit.Members[0].Charge.Equal(c.ledger.Pod(p.Key)) || !p.Unit.Members[0].Sizes[0].Equal(p.Size):
		c.waitAlone(p)
	}
}

// sameMembers reports whether a gang's unit would be planned as before.
func sameMembers(a, b []*Member) bool {
	return slices.EqualFunc(a, b, func(a, b *Member) bool {
		return a.Pod == b.Pod && a.TakesSlot == b.TakesSlot && a.Charge.Equal(b.Charge) && slices.EqualFunc(a.Sizes, b.Sizes, workload.Resources.Equal)
	})
}
