package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bridle-scheduler/bridle/internal/config/forcore"
	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/core"
)

// Waiting units are charged against their limits one after the other, as if they
// were placed. So no more pods ask an autoscaler for nodes than could use them.

// Standings, in the order in which units are charged.
const (
	holding = iota
	possible
	// impossible units fit no node that exists, even an empty one. A new node may suit
	// them or none ever will, so they are charged against none but their like.
	impossible
)

func standing(u *cache.Unit) int {
	switch d := u.Why().Diagnosis; {
	case u.Hold != nil:
		return holding
	case u.Why().Refusal.Kind != "" || u.Why().Hopeless || (d != nil && d.Never):
		return impossible
	default:
		return possible
	}
}

type quotas struct {
	shared *core.QuotaSimulation
	// byNodes has a branch for each kind of node that impossible units ask for.
	byNodes map[string]*core.QuotaSimulation
}

func newQuotas(c *core.Core) *quotas {
	return &quotas{shared: c.NewQuotaSimulation(), byNodes: map[string]*core.QuotaSimulation{}}
}

// causeOf charges a unit. The cause has no Kind if its limits have room for it.
func (q *quotas) causeOf(u *cache.Unit) cache.Cause {
	v, simulation := u.Why(), q.shared
	if v.Refusal.Kind != "" {
		return cache.Cause{}
	}
	if standing(u) == impossible {
		key := wantedNodes(u)
		if q.byNodes[key] == nil {
			q.byNodes[key] = q.shared.Branch()
		}
		simulation = q.byNodes[key]
	}
	excess := simulation.Charge(u.App, chargeOf(u))
	var message string
	if excess != nil {
		message = describe(excess)
	}
	if v.Limited != nil && len(v.KeptOutBy) > 0 && v.HeldUnder != "" {
		// A holder that has won its room comes before one that waits for the same.
		at := slices.IndexFunc(v.KeptOutBy, (*cache.Hold).Firm)
		if at < 0 {
			at = len(v.KeptOutBy) - 1
		}
		message = fmt.Sprintf("what is left under the maximum of queue %s is held for %s", v.HeldUnder, v.KeptOutBy[at].Unit)
	}
	if message == "" {
		return cache.Cause{}
	}
	return cache.Cause{Kind: cache.CauseQuota, Message: "Waiting for quota: " + message}
}

// chargeOf returns what a unit would add to its limits.
func chargeOf(u *cache.Unit) workload.Resources {
	size := u.Least
	if u.Why().Limited != nil {
		size = u.Why().Limited
	}
	if u.Gang != nil {
		size = size.Sub(u.OwnRoom())
	}
	return size
}

func wantedNodes(u *cache.Unit) string {
	spec := &u.First.Object.Spec
	key := fmt.Sprintf("%q %q", spec.NodeSelector, slices.Sorted(maps.Keys(u.Least)))
	if spec.Affinity != nil {
		key += spec.Affinity.NodeAffinity.String()
	}
	// A missing claim is the pod's own, and no node mends it.
	if d := u.Why().Diagnosis; d != nil && len(spec.Volumes)+len(spec.ResourceClaims) > 0 {
		key += strings.Join(d.Plugins, " ")
	}
	return key
}

func describe(e *core.Excess) string {
	what := strings.Join(e.Resources, " and ")
	switch {
	case e.User != "":
		return fmt.Sprintf("user %q is at its %s limit in queue %s", forcore.Original(e.User), cmp.Or(what, "maxapplications"), e.Queue.Name)
	case e.Group != "":
		return fmt.Sprintf("group %q is at its %s limit in queue %s", forcore.Original(e.Group), cmp.Or(what, "maxapplications"), e.Queue.Name)
	case what == "":
		return fmt.Sprintf("queue %s is at its maxapplications limit", e.Queue.Name)
	default:
		return fmt.Sprintf("queue %s is at its %s maximum", e.Queue.Name, what)
	}
}
