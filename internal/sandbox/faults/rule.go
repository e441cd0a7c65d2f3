package faults

import (
	"net/http"
	"slices"
	"time"
)

// Rule applies faults to the requests that it selects, and records them.
type Rule struct {
	proxy    *Proxy
	match    Match
	faults   []Fault
	released chan struct{}
	// lag is how long the events of the selected watches are kept back.
	lag time.Duration

	seen []*Request // guarded by the proxy's lock
}

// Inject applies the faults, the first nearest to the client, to the matching
// requests until the rule is released. Every rule that matches applies, the
// oldest nearest to the client.
func (p *Proxy) Inject(match Match, faults ...Fault) *Rule {
	return p.add(&Rule{match: match, faults: faults})
}

// Record returns a rule that changes nothing.
func (p *Proxy) Record(match Match) *Rule { return p.Inject(match) }

func (p *Proxy) add(rule *Rule) *Rule {
	rule.proxy, rule.released = p, make(chan struct{})
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rules = append(p.rules, rule)
	return rule
}

// Release ends the rule, and lets go whatever it holds.
func (r *Rule) Release() {
	p := r.proxy
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.rules, r); i >= 0 {
		p.rules = slices.Delete(p.rules, i, i+1)
		close(r.released)
	}
}

// Hits counts the requests that the rule has selected.
func (r *Rule) Hits() int {
	r.proxy.mu.Lock()
	defer r.proxy.mu.Unlock()
	return len(r.seen)
}

// Requests returns them, oldest first.
func (r *Rule) Requests() []Request {
	r.proxy.mu.Lock()
	defer r.proxy.mu.Unlock()
	requests := make([]Request, len(r.seen))
	for i, request := range r.seen {
		requests[i] = *request
	}
	return requests
}

// route records a request, and returns its way through the faults to the API server.
func (p *Proxy) route(request *Request) sender {
	p.mu.Lock()
	defer p.mu.Unlock()
	send := sender(p.upstream.RoundTrip)
	for _, rule := range slices.Backward(p.rules) {
		spent := rule.match.times > 0 && len(rule.seen) >= rule.match.times
		if spent || !rule.match.selects(*request) {
			continue
		}
		rule.seen = append(rule.seen, request)
		for _, fault := range slices.Backward(rule.faults) {
			next := send
			send = func(req *http.Request) (*http.Response, error) { return fault(rule, req, next) }
		}
	}
	return send
}
