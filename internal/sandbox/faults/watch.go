package faults

import (
	"bytes"
	"context"
	"io"
	"math"
	"net/http"
	"time"
)

// DelayWatches keeps every event of a resource back for d, on open watches and new ones.
func (p *Proxy) DelayWatches(resource string, d time.Duration) *Rule {
	return p.add(&Rule{match: Requests("watch", resource), lag: d})
}

// StallWatches keeps the events of a resource back until the rule is released.
func (p *Proxy) StallWatches(resource string) *Rule {
	return p.DelayWatches(resource, math.MaxInt64)
}

// BreakWatches ends the open watches of a resource, and drops the events that
// were kept back. It returns how many there were. An informer resumes where it was.
func (p *Proxy) BreakWatches(resource string) int {
	watches := p.watchesOf(resource)
	for _, w := range watches {
		w.cancel()
	}
	return len(watches)
}

// ExpireWatches breaks the watches of a resource and refuses to resume them, as
// after a compaction. An informer lists again, and never sees the dropped events.
func (p *Proxy) ExpireWatches(resource string) int {
	if open := len(p.watchesOf(resource)); open > 0 {
		resumed := Requests("watch", resource).Where(func(r Request) bool { return r.resumes })
		p.Inject(resumed.Times(open), Refuse(http.StatusGone))
	}
	return p.BreakWatches(resource)
}

func (p *Proxy) watchesOf(resource string) []*watch {
	p.mu.Lock()
	defer p.mu.Unlock()
	var watches []*watch
	for w := range p.watches {
		if resource == "" || w.request.Resource == resource {
			watches = append(watches, w)
		}
	}
	return watches
}

// watch is the body of a reply to a watch. It passes bytes on as they came, so
// it works for any encoding.
type watch struct {
	proxy    *Proxy
	request  Request
	upstream io.ReadCloser
	ctx      context.Context
	cancel   context.CancelFunc
	chunks   chan chunk
	unread   []byte
}

type chunk struct {
	data    []byte
	arrived time.Time
}

func (p *Proxy) newWatch(ctx context.Context, request Request, upstream io.ReadCloser) *watch {
	// A backlog past this waits in the API server, which ends a watch that is too slow.
	const backlog = 4096
	w := &watch{proxy: p, request: request, upstream: upstream, chunks: make(chan chunk, backlog)}
	w.ctx, w.cancel = context.WithCancel(ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watches[w] = struct{}{}
	go w.receive()
	return w
}

// receive reads ahead, so that a delay shifts the events and does not add up.
func (w *watch) receive() {
	defer close(w.chunks)
	buffer := make([]byte, 32<<10)
	for {
		n, err := w.upstream.Read(buffer)
		if n > 0 {
			select {
			case w.chunks <- chunk{bytes.Clone(buffer[:n]), time.Now()}:
			case <-w.ctx.Done():
				return
			}
		}
		if err != nil {
			return
		}
	}
}

func (w *watch) Read(buffer []byte) (int, error) {
	if len(w.unread) == 0 {
		select {
		case next, open := <-w.chunks:
			if !open || !w.waitUntilDue(next) {
				return 0, io.EOF
			}
			w.unread = next.data
		case <-w.ctx.Done():
			return 0, io.EOF
		}
	}
	n := copy(buffer, w.unread)
	w.unread = w.unread[n:]
	return n, nil
}

// waitUntilDue returns false if the watch ended first.
func (w *watch) waitUntilDue(c chunk) bool {
	for _, rule := range w.lagRules() {
		if rule.wait(w.ctx, time.After(rule.lag-time.Since(c.arrived))) != nil {
			break
		}
	}
	return w.ctx.Err() == nil
}

func (w *watch) lagRules() []*Rule {
	w.proxy.mu.Lock()
	defer w.proxy.mu.Unlock()
	var rules []*Rule
	for _, rule := range w.proxy.rules {
		if rule.lag > 0 && rule.match.selects(w.request) {
			rules = append(rules, rule)
		}
	}
	return rules
}

func (w *watch) Close() error {
	w.cancel()
	w.proxy.mu.Lock()
	delete(w.proxy.watches, w)
	w.proxy.mu.Unlock()
	return w.upstream.Close()
}
