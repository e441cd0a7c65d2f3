package harness

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"github.com/bridle-scheduler/bridle/test/e2e/probe/protocol"
)

// Probe steers the plugin of a scheduler started WithProbe, and records its
// calls. With no rule, the plugin changes nothing.
type Probe struct {
	server *httptest.Server

	mu    sync.Mutex
	rules []*ProbeRule
	calls []protocol.Call
}

// ProbeRule is what the plugin does for the calls that a ProbeMatch selects.
type ProbeRule struct {
	match    ProbeMatch
	reply    protocol.Reply
	holds    bool
	released chan struct{}

	hits, cancelled int // guarded by the probe's lock
}

// ProbeMatch selects calls. The method that says what to do makes it a rule,
// and the oldest rule that matches a call applies.
type ProbeMatch struct {
	probe     *Probe
	step      protocol.Step
	pod, node string
	times     int
}

// Probe returns the spec's probe.
func (c *Cluster) Probe() *Probe {
	if c.probe == nil {
		c.probe = &Probe{}
		c.probe.server = httptest.NewServer(http.HandlerFunc(c.probe.serve))
	}
	return c.probe
}

// At selects the calls at a step.
func (p *Probe) At(step protocol.Step) ProbeMatch { return ProbeMatch{probe: p, step: step} }

// For narrows to a pod.
func (m ProbeMatch) For(pod string) ProbeMatch {
	m.pod = pod
	return m
}

// On narrows to a node.
func (m ProbeMatch) On(node string) ProbeMatch {
	m.node = node
	return m
}

// Times narrows to the first n calls.
func (m ProbeMatch) Times(n int) ProbeMatch {
	m.times = n
	return m
}

// Fail returns an error.
func (m ProbeMatch) Fail(message string) *ProbeRule {
	return m.Reply(protocol.Reply{Outcome: protocol.Error, Message: message})
}

// Reject finds the pod unschedulable, for a cause that preemption cannot mend.
func (m ProbeMatch) Reject(message string) *ProbeRule {
	return m.Reply(protocol.Reply{Outcome: protocol.Unresolvable, Message: message})
}

// Panic panics.
func (m ProbeMatch) Panic(message string) *ProbeRule {
	return m.Reply(protocol.Reply{Outcome: protocol.Panic, Message: message})
}

// Score gives a score. Without such a rule the plugin skips scoring.
func (m ProbeMatch) Score(score int64) *ProbeRule { return m.Reply(protocol.Reply{Score: score}) }

// Reply answers at once.
func (m ProbeMatch) Reply(reply protocol.Reply) *ProbeRule { return m.add(reply, false) }

// Hold blocks until the rule is released or the call's context ends.
func (m ProbeMatch) Hold() *ProbeRule { return m.HoldThen(protocol.Reply{}) }

// Hang blocks until the rule is released, and ignores the context.
func (m ProbeMatch) Hang() *ProbeRule { return m.HoldThen(protocol.Reply{Deaf: true}) }

// Wait at Permit makes the pod wait until the rule is released or the timeout passes.
func (m ProbeMatch) Wait(timeout time.Duration) *ProbeRule {
	return m.HoldThen(protocol.Reply{Outcome: protocol.Wait, Timeout: timeout})
}

// HoldThen answers when the rule is released.
func (m ProbeMatch) HoldThen(reply protocol.Reply) *ProbeRule { return m.add(reply, true) }

func (m ProbeMatch) add(reply protocol.Reply, holds bool) *ProbeRule {
	rule := &ProbeRule{match: m, reply: reply, holds: holds, released: make(chan struct{})}
	m.probe.mu.Lock()
	defer m.probe.mu.Unlock()
	m.probe.rules = append(m.probe.rules, rule)
	return rule
}

// Release ends the rule, and lets go the calls that it holds.
func (r *ProbeRule) Release() {
	r.match.probe.release(func(other *ProbeRule) bool { return other == r })
}

// Hits counts the calls that the rule has met.
func (r *ProbeRule) Hits() int {
	r.match.probe.mu.Lock()
	defer r.match.probe.mu.Unlock()
	return r.hits
}

// Cancelled counts the held calls whose context ended.
func (r *ProbeRule) Cancelled() int {
	r.match.probe.mu.Lock()
	defer r.match.probe.mu.Unlock()
	return r.cancelled
}

// Calls returns the calls for a pod in order: those at the given steps, or else all.
func (p *Probe) Calls(pod string, steps ...protocol.Step) []protocol.Call {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.calls), func(call protocol.Call) bool {
		return call.Pod != pod || len(steps) > 0 && !slices.Contains(steps, call.Step)
	})
}

// Steps polls the steps of a pod's calls, but for filtering and scoring, which
// repeat as often as core likes.
func (p *Probe) Steps(pod string) func() []protocol.Step {
	return func() []protocol.Step {
		var steps []protocol.Step
		for _, call := range p.Calls(pod, protocol.PreEnqueue, protocol.Reserve, protocol.Permit,
			protocol.PreBind, protocol.Bind, protocol.PostBind, protocol.Unreserve) {
			steps = append(steps, call.Step)
		}
		return steps
	}
}

func (p *Probe) release(chosen func(*ProbeRule) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, rule := range p.rules {
		if chosen(rule) {
			close(rule.released)
		}
	}
	p.rules = slices.DeleteFunc(p.rules, chosen)
}

func (p *Probe) releaseAll() { p.release(func(*ProbeRule) bool { return true }) }

func (p *Probe) serve(w http.ResponseWriter, request *http.Request) {
	var call protocol.Call
	if err := json.NewDecoder(request.Body).Decode(&call); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	rule := p.record(call)
	if json.NewEncoder(w).Encode(rule.reply) != nil || !rule.holds {
		return
	}
	_ = http.NewResponseController(w).Flush()
	select {
	case <-rule.released:
	case <-request.Context().Done():
		p.mu.Lock()
		defer p.mu.Unlock()
		rule.cancelled++
	}
}

// record returns the rule that applies, which may be an empty one.
func (p *Probe) record(call protocol.Call) *ProbeRule {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls = append(p.calls, call)
	scores := false
	for _, rule := range p.rules {
		m := rule.match
		if m.pod != "" && m.pod != call.Pod || m.times > 0 && rule.hits >= m.times {
			continue
		}
		if m.step == call.Step && (m.node == "" || m.node == call.Node) {
			rule.hits++
			return rule
		}
		scores = scores || m.step == protocol.Score
	}
	if call.Step == protocol.PreScore && !scores {
		return &ProbeRule{reply: protocol.Reply{Outcome: protocol.Skip}}
	}
	return &ProbeRule{}
}
