package kube

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"path"
	"sync"
	"time"
)

// redialInterval replaces an informer's back-off, which outlasts an outage by up to 30 seconds.
const redialInterval = 500 * time.Millisecond

// watchBuffer is how much of a watch is read at a time. The decoder asks for one object after another,
// and HTTP/2 would answer every few of them with a write of its own.
const watchBuffer = 32 << 10

// An informer resumes a watch that merely ends, but lists again after an error.
var errRelist = errors.New("the watch has fallen behind the API server")

// watches are those that are open.
type watches struct {
	mu   sync.Mutex
	open map[*watch]struct{}
}

// watch is the body of the reply to one.
type watch struct {
	body     io.Closer
	buffered *bufio.Reader
	all      *watches
	resource string
	ctx      context.Context
	cancel   context.CancelCauseFunc
}

// Relist makes the informers of a resource, such as "pods", list it again. It
// reports whether any of them was watching.
func (ws *watches) Relist(resource string) bool {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	found := false
	for w := range ws.open {
		if w.resource == resource {
			w.cancel(errRelist)
			found = true
		}
	}
	return found
}

// dial opens a watch, however long the API server is out of reach.
func (ws *watches) dial(next http.RoundTripper, request *http.Request) (*http.Response, error) {
	w := &watch{all: ws, resource: path.Base(request.URL.Path)}
	w.ctx, w.cancel = context.WithCancelCause(request.Context())
	request = request.WithContext(w.ctx)
	response, err := next.RoundTrip(request)
	for err != nil {
		if Sleep(w.ctx, redialInterval); w.ctx.Err() != nil {
			return nil, err
		}
		response, err = next.RoundTrip(request)
	}
	w.body, w.buffered = response.Body, bufio.NewReaderSize(response.Body, watchBuffer)
	response.Body = w
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.open[w] = struct{}{}
	return response, nil
}

func (w *watch) Read(buffer []byte) (int, error) {
	n, err := w.buffered.Read(buffer)
	if err != nil && errors.Is(context.Cause(w.ctx), errRelist) {
		err = errRelist
	}
	return n, err
}

func (w *watch) Close() error {
	defer w.cancel(nil)
	w.all.mu.Lock()
	delete(w.all.open, w)
	w.all.mu.Unlock()
	return w.body.Close()
}
