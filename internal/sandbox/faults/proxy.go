// Package faults is a proxy that stands between one client and the API server,
// and refuses, delays or loses what it is told to. It passes the client's own
// credentials on, and must add none.
package faults

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"

	"github.com/bridle-scheduler/bridle/internal/sandbox/process"
)

// Proxy serves HTTPS and HTTP/2 on a loopback port.
type Proxy struct {
	port        *process.Port
	certificate tls.Certificate
	upstream    *http.Transport
	handler     http.Handler
	lifetime    context.Context
	end         context.CancelFunc

	mu       sync.Mutex
	server   *http.Server // nil while the connection is cut
	listener net.Listener
	rules    []*Rule
	watches  map[*watch]struct{}
	orphans  map[chan struct{}]struct{} // each is closed when a detached request ends
}

// Start returns a proxy to the server at target, which it trusts by trust.
func Start(target *url.URL, trust *tls.Config, certificate tls.Certificate) (*Proxy, error) {
	port, err := process.ReservePort()
	if err != nil {
		return nil, err
	}
	p := &Proxy{
		port:        port,
		certificate: certificate,
		upstream:    &http.Transport{TLSClientConfig: trust, ForceAttemptHTTP2: true, DisableCompression: true},
		watches:     map[*watch]struct{}{},
		orphans:     map[chan struct{}]struct{}{},
	}
	p.lifetime, p.end = context.WithCancel(context.Background())
	p.handler = &httputil.ReverseProxy{
		Rewrite:    func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:  sender(p.send),
		BufferPool: &buffers{},
		ErrorLog:   silence(),
	}
	if err := p.Restore(); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// URL is what the client uses in place of the API server's.
func (p *Proxy) URL() string { return "https://" + p.port.Address() }

// Cut drops every connection, and new ones are refused until Restore.
func (p *Proxy) Cut() {
	p.mu.Lock()
	server, listener := p.server, p.listener
	p.server = nil
	p.mu.Unlock()
	if server != nil {
		// The server knows of its listener only once its goroutine has run.
		_ = listener.Close()
		_ = server.Close()
	}
}

// Restore accepts connections again.
func (p *Proxy) Restore() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.server != nil {
		return nil
	}
	listener, err := net.Listen("tcp", p.port.Address())
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler:   p.handler,
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{p.certificate}},
		ErrorLog:  silence(),
	}
	p.server, p.listener = server, listener
	go func() { _ = server.ServeTLS(listener, "", "") }()
	return nil
}

// Heal releases all rules, restores the connection, and waits for the requests
// that were to land late.
func (p *Proxy) Heal() error {
	p.mu.Lock()
	rules, orphans := slices.Clone(p.rules), maps.Clone(p.orphans)
	p.mu.Unlock()
	for _, rule := range rules {
		rule.Release()
	}
	for done := range orphans {
		<-done
	}
	return p.Restore()
}

// Close ends the proxy. What it still holds has no effect.
func (p *Proxy) Close() {
	p.Cut()
	p.end()
	p.upstream.CloseIdleConnections()
	p.port.Release()
}

func (p *Proxy) send(req *http.Request) (*http.Response, error) {
	request, err := describe(req)
	if err != nil {
		return nil, err
	}
	reply, err := p.route(&request)(req)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	request.Status = reply.StatusCode
	p.mu.Unlock()
	if request.Verb == "watch" && reply.StatusCode == http.StatusOK {
		reply.Body = p.newWatch(req.Context(), request, reply.Body)
	}
	return reply, nil
}

// detach sends a request that outlives its client.
func (p *Proxy) detach(req *http.Request, send sender) {
	req = req.Clone(p.lifetime)
	done := make(chan struct{})
	p.mu.Lock()
	defer p.mu.Unlock()
	p.orphans[done] = struct{}{}
	go func() {
		if reply, err := send(req); err == nil {
			_ = reply.Body.Close()
		}
		close(done)
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.orphans, done)
	}()
}

// RoundTrip makes a sender an http.RoundTripper.
func (s sender) RoundTrip(req *http.Request) (*http.Response, error) { return s(req) }

// silence is for net/http's complaints about broken connections, which are the point here.
func silence() *log.Logger { return log.New(io.Discard, "", 0) }

// buffers saves the reverse proxy an allocation of 32 KiB for each request.
type buffers struct{ pool sync.Pool }

type buffer [32 << 10]byte

func (b *buffers) Get() []byte {
	if free, ok := b.pool.Get().(*buffer); ok {
		return free[:]
	}
	return new(buffer)[:]
}

func (b *buffers) Put(used []byte) { b.pool.Put((*buffer)(used)) }
