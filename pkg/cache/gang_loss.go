package cache

import (
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/kube"
)

// losses is what a Gang knows of the members that have left it.
type losses struct {
	// finished are the members of task groups that have just ended by themselves. The watch does not show how.
	finished []*v1.Pod
	// broken is set from the loss of such a member, by a failure or a deletion, until the gang has its minimum again.
	broken bool
	// toldShort is set from the event that says it runs below its minimum until it no longer does.
	toldShort bool
}

// loseFromGang notes that a pod which had a place is giving it up.
func (c *Cache) loseFromGang(p *Pod) {
	switch g := p.Gang; {
	case p.Placeholder:
		c.placeholderLost(p)
	case p.State != Running:
	case p.Preempted() || p.Object.DeletionTimestamp != nil:
		p.Group.lost, g.broken = p.Group.lost+1, true
	case !g.hasQuorum():
		p.Group.lost, g.finished = p.Group.lost+1, append(g.finished, p.Object)
	case p.podGroup.failed[p.Key] != nil:
		p.Group.lost++ // The member of a quorum that has merely finished is lost only once it shows as failed.
	}
}

// lostAll reports whether new pods wait, and nothing is left of those that ran.
func (g *Gang) lostAll() bool {
	if len(g.Pending) == 0 || g.makingWay() || slices.ContainsFunc(g.Groups, func(group *Group) bool { return group.Filled > 0 }) {
		return false
	}
	for _, p := range g.Pods {
		if p.Node != nil && !p.Leaving() {
			return false
		}
	}
	return slices.ContainsFunc(g.Groups, func(group *Group) bool { return group.lost > 0 })
}

// startOver makes a gang that is being made again wait its turn, and start whole, like a new one.
func (c *Cache) startOver(g *Gang) {
	g.phase, g.TimedOut, g.toldShort = phaseWaiting, false, false
	g.timerStart, g.timeoutAt = time.Time{}, time.Time{}
	for _, group := range g.Groups {
		group.Required, group.lost = int(group.MinMember), 0
	}
}

// checkMinimum warns once when a running gang has lost members that its minimum needs.
func (c *Cache) checkMinimum(g *Gang) {
	filled, required, lost := 0, 0, 0
	for _, group := range g.Groups {
		filled, required, lost = filled+min(group.Filled, group.Required), required+group.Required, lost+group.lost
	}
	below := g.phase == phaseRunning && lost > 0 && filled > 0 && filled < required
	if g.broken = g.broken && below; below && !g.broken {
		for _, pod := range g.finished {
			c.opts.Write(kube.CheckFailed{Pod: pod, Failed: func() {
				g.broken = true
				c.changedGangs.add(g)
			}})
		}
	}
	short := below && (g.broken || g.hasQuorum())
	if short && !g.toldShort {
		c.tellGang(g, v1.EventTypeWarning, "GangBelowMinimum",
			fmt.Sprintf("The gang of %s is below its minimum: %d of %d members have a node", g.Name(), filled, required))
	}
	g.finished, g.toldShort = nil, short
}
