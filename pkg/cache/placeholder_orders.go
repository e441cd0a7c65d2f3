package cache

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

const (
	// maxRequests bounds the placeholders that one gang has on order, and so
	// those that are created in vain if it ends meanwhile.
	maxRequests = 500
	// maxRefusals is how often a placeholder is refused before its gang is given up.
	maxRefusals = 3
	// maxRetryDelay caps a gang's back-off, which starts at one second.
	maxRetryDelay = 8 * time.Second
	// unseenTimeout is how long the watch may go without showing a created placeholder.
	unseenTimeout = 30 * time.Second
)

// placeholderOrders is a gang's dealings with the API server about new placeholders.
type placeholderOrders struct {
	// wanted is how many placeholders the gang may have.
	wanted int
	// requests are the placeholders that were asked for and not seen yet, by name.
	requests map[string]*placeholderRequest
	// setbacks counts the failures in a row to get or keep a placeholder.
	setbacks int
	// trouble is why placeholders cannot be created, and loss names one that a user has deleted.
	trouble, loss string
	// unseenAt ends the wait for the watch to show new placeholders.
	unseenAt time.Time
}

type placeholderRequest struct {
	group *Group
	size  workload.Resources
	// answered is set while no call to the API server is under way.
	answered bool
	refusals int
}

// obstacle returns what keeps a gang from getting its placeholders, if anything does.
func (g *Gang) obstacle() string { return cmp.Or(g.loss, g.trouble) }

// awaitsOrders reports whether the gang's unit can stay as it is while its placeholders arrive.
// Forming and planning it again for each would take time with the square of its size.
func (g *Gang) awaitsOrders() bool {
	return len(g.requests) > 0 && g.obstacle() == "" && g.Unit.Waiting() && g.gatherAt.IsZero() &&
		!slices.ContainsFunc(g.Unit.Pods(), func(p *Pod) bool { return p.State != Pending || p.Leaving() })
}

func (c *Cache) want(g *Gang, placeholders int) {
	if g.wanted == 0 {
		c.tellGang(g, v1.EventTypeNormal, "CreatingPlaceholders", "Creating the placeholders of "+g.Name())
	}
	g.wanted = placeholders
	c.orderPlaceholders(g)
}

// orderPlaceholders asks for those that a gang lacks and wants.
func (c *Cache) orderPlaceholders(g *Gang) {
	if !g.retryAt.IsZero() || !g.gatherAt.IsZero() || g.loss != "" {
		return
	}
	for _, group := range g.Groups {
		for group.requested < group.missing && g.placeholders+len(g.requests) < g.wanted && len(g.requests) < maxRequests && g.findOwner() {
			name := workload.PlaceholderName(g.app.ID, group.Name, c.opts.NameSuffix())
			g.requests[name] = &placeholderRequest{group: group, size: c.placeholderSize(group)}
			group.requested++
			c.create(g, name)
		}
	}
}

// findOwner makes sure that new placeholders belong to a pod that stays.
func (g *Gang) findOwner() bool {
	if owner := g.Pods[g.owner.UID]; owner != nil && !owner.Placeholder && !owner.Leaving() {
		return true
	}
	heir := g.oldestRealPod()
	if heir != nil {
		g.owner, g.ownerDeleted = workload.OwnerOf(heir.Object), false
	}
	return heir != nil
}

func (c *Cache) create(g *Gang, name string) {
	request := g.requests[name]
	request.answered = false
	c.opts.Write(kube.CreatePod{Pod: c.newPlaceholder(request.group, name), Answered: func(err error, refused bool) {
		if g.requests[name] != request {
			return
		}
		request.answered = true
		if err != nil {
			c.createFailed(g, request, err, refused)
		} else if g.unseenAt.IsZero() {
			g.unseenAt = c.after(unseenTimeout)
		}
	}})
}

func (c *Cache) createFailed(g *Gang, request *placeholderRequest, err error, refused bool) {
	trouble := "a placeholder cannot be created: " + err.Error()
	if g.trouble == "" {
		c.tellGang(g, v1.EventTypeWarning, "PlaceholderCreateFailed", fmt.Sprintf("In task group %q %s", request.group.Name, trouble))
		c.changedGangs.add(g)
	}
	g.trouble = trouble
	c.StartTimer(g)
	c.backOff(g)
	if refused {
		request.refusals++
	}
	if request.refusals >= maxRefusals && g.phase == phaseWaiting {
		c.giveUp(g, fmt.Sprintf("The gang of %s cannot be reserved", g.Name()))
	}
}

// backOff sets the retry timer. Setbacks that come together count as one.
func (c *Cache) backOff(g *Gang) {
	if g.retryAt.IsZero() {
		g.retryAt = c.after(min(time.Second<<min(g.setbacks, 8), maxRetryDelay))
		g.setbacks++
	}
}

// repeatOrders repeats the requests that came to nothing. A placeholder keeps
// its name, so a request that did take effect makes no second one.
func (c *Cache) repeatOrders(g *Gang) {
	for _, name := range slices.Sorted(maps.Keys(g.requests)) {
		if g.requests[name].answered {
			c.create(g, name)
		}
	}
}

// fulfil ends the request for a placeholder that the watch has shown.
func (c *Cache) fulfil(g *Gang, name string) {
	g.requests[name].group.missing--
	c.endRequest(g, name)
	if len(g.requests) > 0 {
		g.unseenAt = c.after(unseenTimeout)
	}
}

func (c *Cache) endRequest(g *Gang, name string) {
	g.requests[name].group.requested--
	delete(g.requests, name)
	if len(g.requests) > 0 {
		return
	}
	g.unseenAt = time.Time{}
	if g.trouble != "" {
		g.setbacks, g.retryAt, g.trouble = 0, time.Time{}, ""
	}
}

// dropSpareOrders forgets the requests for members that have come meanwhile. A placeholder
// that is created all the same is deleted when it shows.
func (c *Cache) dropSpareOrders(g *Gang) {
	for _, name := range slices.Sorted(maps.Keys(g.requests)) {
		if group := g.requests[name].group; group.requested > group.missing {
			c.endRequest(g, name)
		}
	}
}

func (c *Cache) cancelOrders(g *Gang) {
	g.wanted = 0
	for _, group := range g.Groups {
		group.missing = 0
	}
	c.dropSpareOrders(g)
}
