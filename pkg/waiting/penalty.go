package waiting

import (
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	"github.com/bridle-scheduler/bridle/pkg/cache"
)

const (
	// strikesForPenalty is how many pods must fail on a node and then bind elsewhere.
	strikesForPenalty = 3
	// outageAfter is how long nothing but failures, on several nodes, counts as an outage.
	outageAfter = 500 * time.Millisecond
	// maxRemembered bounds the failed pods, and the nodes, that are kept in mind.
	maxRemembered = 10_000
)

// Penalties finds the nodes that are at fault when pods fail. A failure counts
// against a node only once the same pod has bound elsewhere, so a pod that fails
// everywhere blames nobody. It is safe for concurrent use.
type Penalties struct {
	clock clock.PassiveClock

	mu sync.Mutex
	// failures holds a map[string]failure, by node, for each pod.
	failures *lru.Cache
	// suspects holds a *suspect for each node whose last attempt failed.
	suspects *lru.Cache
	streak   *streak
	// outageEnded is when the first bind after the last outage was reported.
	outageEnded time.Time
	until       map[string]time.Time
}

// streak is a run of failures with no bind between them.
type streak struct {
	firstNode string
	began     time.Time
	spread    bool
	outage    bool
}

type suspect struct{ strikes int }

type failure struct {
	suspect *suspect
	streak  *streak
}

// NewPenalties returns Penalties under which no node suffers yet.
func NewPenalties(c clock.PassiveClock) *Penalties {
	return &Penalties{clock: c, failures: lru.New(maxRemembered), suspects: lru.New(maxRemembered), until: map[string]time.Time{}}
}

func lookUp[V any](c *lru.Cache, key lru.Key) (value V) {
	if found, ok := c.Get(key); ok {
		value, _ = found.(V)
	}
	return value
}

// Failed notes a failed attempt.
func (p *Penalties) Failed(uid types.UID, f cache.Failure) {
	if f.Cancelled || f.Step == cache.StepFilter || f.Step == cache.StepAssume {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	node := lookUp[*suspect](p.suspects, f.Node)
	if node == nil {
		node = &suspect{}
		p.suspects.Add(f.Node, node)
	}
	byNode := lookUp[map[string]failure](p.failures, uid)
	if byNode == nil {
		byNode = map[string]failure{}
		p.failures.Add(uid, byNode)
	}
	byNode[f.Node] = failure{node, p.streakOf(f)}
}

func (p *Penalties) streakOf(f cache.Failure) *streak {
	// A rollback takes longer than a bind, so an outage's last failures are reported after its end.
	if f.Began.Before(p.outageEnded) {
		return &streak{outage: true}
	}
	now := p.clock.Now()
	if p.streak == nil {
		p.streak = &streak{firstNode: f.Node, began: now}
	}
	s := p.streak
	s.spread = s.spread || f.Node != s.firstNode
	s.outage = s.outage || f.Outage || (s.spread && now.Sub(s.began) > outageAfter)
	return s
}

// Bound notes a bind, and returns the nodes that it has earned a penalty of the given length.
func (p *Penalties) Bound(uid types.UID, node string, length time.Duration) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.clock.Now()
	if p.streak != nil && p.streak.outage {
		p.outageEnded = now
	}
	p.streak = nil
	p.suspects.Remove(node)
	byNode := lookUp[map[string]failure](p.failures, uid)
	p.failures.Remove(uid)
	// A pod that binds after an outage, or where it has failed before, was helped by time and not by another node.
	for name, f := range byNode {
		if f.streak.outage || name == node {
			return nil
		}
	}

	var penalized []string
	for name, f := range byNode {
		// A node that has bound a pod since is another suspect, or none.
		if lookUp[*suspect](p.suspects, name) != f.suspect || p.until[name].After(now) {
			continue
		}
		if f.suspect.strikes++; f.suspect.strikes >= strikesForPenalty && length > 0 {
			p.suspects.Remove(name)
			p.until[name] = now.Add(length)
			penalized = append(penalized, name)
		}
	}
	return penalized
}

// Current returns the nodes under a penalty and when each ends, or nil.
func (p *Penalties) Current() map[string]time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.until) == 0 {
		return nil
	}
	now := p.clock.Now()
	maps.DeleteFunc(p.until, func(_ string, until time.Time) bool { return !until.After(now) })
	return maps.Clone(p.until)
}
