package chaos

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/onsi/gomega"

	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
)

const (
	podsPerUpset = 25
	requestDelay = 300 * time.Millisecond
	// A request that lands late does so within these bounds.
	raceDelay, maxRequestLateness = 5 * time.Millisecond, 2 * time.Second
	// upsetTime is the longest that an upset lasts.
	upsetTime = 1200 * time.Millisecond
)

// rule is a proxy's rule, and the name under which its hits are counted.
type rule struct {
	name string
	*faults.Rule
}

// injectRequestFaults makes some of the schedulers' requests fail, until the proxies are healed.
func (r *run) injectRequestFaults() (rules []rule) {
	// Binds are most of the requests, so the others get better odds.
	others := faults.Requests("", "").Where(func(request faults.Request) bool {
		return request.Verb != "watch" && !slices.Contains([]string{"pods/binding", "events", "leases", "configmaps", ""}, request.Resource)
	})
	writes := others.Where(func(request faults.Request) bool { return request.Verb != "get" && request.Verb != "list" })
	for _, replica := range r.replicas {
		inject := func(name string, match faults.Match, percent int, what ...faults.Fault) {
			dice := rand.New(rand.NewPCG(r.random.Uint64(), 0))
			match = match.Where(func(faults.Request) bool { return dice.IntN(100) < percent })
			rules = append(rules, rule{name, replica.proxy.Inject(match, what...)})
		}
		inject("refused request", faults.Binds(), 2, faults.Refuse(http.StatusForbidden))
		inject("refused request", faults.Binds(), 2, faults.Refuse(http.StatusInternalServerError))
		inject("refused request", others, 2, faults.Refuse(http.StatusTooManyRequests))
		inject("refused request", others, 2, faults.Refuse(http.StatusServiceUnavailable))
		inject("lost reply", faults.Binds(), 3, faults.LoseReply(http.StatusInternalServerError))
		inject("lost reply", others, 4, faults.LoseReply(http.StatusGatewayTimeout))
		inject("lost reply", faults.Requests("update", "leases"), 3, faults.LoseReply(http.StatusGatewayTimeout))
		inject("delayed request", faults.Binds(), 2, faults.Delay(requestDelay))
		inject("delayed request", others, 4, faults.Delay(requestDelay))
		// The first races with its revocation, and the others come after the room has been given away.
		for _, lateness := range []time.Duration{raceDelay, requestDelay, maxRequestLateness} {
			inject("late bind", faults.Binds(), 2, faults.Detach(http.StatusGatewayTimeout), faults.Delay(lateness))
			inject("late write", writes, 1, faults.Detach(http.StatusGatewayTimeout), faults.Delay(lateness))
		}
	}
	return rules
}

// refuseEvents spares the sandbox the larger half of its writes. It counts as no fault.
func (r *run) refuseEvents() {
	for _, replica := range r.replicas {
		replica.proxy.Inject(faults.Requests("", "events"), faults.Refuse(http.StatusForbidden))
	}
}

// upset injects one fault that is not of a single request.
func (r *run) upset() {
	type upset struct {
		name   string
		weight int
		inject func()
	}
	proxy := r.replicas[r.random.IntN(len(r.replicas))].proxy
	watched := []string{"pods", "nodes", "resourceclaims", "persistentvolumeclaims", "podgroups"}[r.random.IntN(5)]
	place, lasts := r.random.IntN(len(r.nodes)), time.Duration(r.random.Int64N(int64(upsetTime)))
	share := r.random.Float64()
	chosen := pick(r.random, []upset{
		{"deleted pod", 40, func() { r.deleteWaitingPod(share) }},
		{"replaced node", 6, func() { r.replaceNode(place) }},
		{"node refusing binds", 8, func() {
			time.AfterFunc(lasts, proxy.Inject(faults.Binds().ToNode(r.nodes[place]), faults.Refuse(http.StatusForbidden)).Release)
		}},
		{"reload", 10, func() { r.reload(share) }},
		{"delayed watch", 12, func() { time.AfterFunc(lasts, proxy.StallWatches(watched).Release) }},
		{"broken watch", 8, func() { proxy.BreakWatches(watched) }},
		{"expired watch", 2, func() { proxy.ExpireWatches(watched) }},
		{"cut connection", 4, func() {
			proxy.Cut()
			time.Sleep(lasts)
			gomega.Expect(proxy.Restore()).To(gomega.Succeed())
		}},
	}, func(u upset) int { return u.weight })
	chosen.inject()
	r.faults[chosen.name]++
}

// deleteWaitingPod takes one that may be anywhere on its way to a node.
func (r *run) deleteWaitingPod(share float64) {
	if waiting := r.observer.waiting(); len(waiting) > 0 {
		name := waiting[int(share*float64(len(waiting)))]
		r.observer.doom(name)
		gomega.Expect(r.stream.deletePod(r.cluster.Context(), name)).To(gomega.Succeed())
	}
}

func (r *run) replaceNode(place int) {
	name := r.nodes[place]
	r.observer.bury(name)
	r.cluster.Delete(fixture.Node(name), fixture.GPUs(name, nodeGPUs))
	r.addNode(place)
}

// reload changes the queue file but none of its limits, or breaks it and mends it.
func (r *run) reload(share float64) {
	policy := "fair"
	switch {
	case share < 0.2:
		r.cluster.Configure("queues.yaml", "partitions: [")
	case share < 0.6:
		policy = "binpacking"
	}
	r.cluster.Configure("queues.yaml", queues().NodeSort(policy).String())
}
