package core

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/apache/yunikorn-core/pkg/scheduler/objects"
)

// crowdedQueue is the number of idle applications from which it is worth hiding them.
const crowdedQueue = 100

// spotlight spares core a walk through all of a queue's applications in every
// cycle: for the cycle, a crowded queue lists only those that have pending asks.
type spotlight struct {
	asking map[*objects.Queue]*askers
	// mu is held while a queue's list is incomplete, to keep the REST API from reading it.
	mu sync.RWMutex
}

// askers are the applications of one queue that have pending asks.
type askers struct {
	apps map[string]*objects.Application
	// path is from the root's child down to the queue.
	path []*objects.Queue
}

// follow notes whether an application has pending asks.
func (s *spotlight) follow(app *application) {
	queue := app.queues[len(app.queues)-1]
	a := s.asking[queue]
	if a == nil {
		a = &askers{apps: map[string]*objects.Application{}, path: app.queues}
		s.asking[queue] = a
	}
	if len(app.pendingAt) > 0 {
		a.apps[app.ID] = app.object
	} else if delete(a.apps, app.ID); len(a.apps) == 0 {
		delete(s.asking, queue)
	}
}

// narrowed runs one of core's cycles, in which no application may come or go.
func (s *spotlight) narrowed(cycle func()) {
	var crowded []*objects.Queue
	for queue, asking := range s.asking {
		if countApplications(queue) >= len(asking.apps)+crowdedQueue && !s.mayLoseVictims(queue) {
			crowded = append(crowded, queue)
		}
	}
	if len(crowded) > 0 && s.mu.TryLock() {
		defer s.mu.Unlock()
		for _, queue := range crowded {
			// A copy never runs empty, which would let core sweep the queue away.
			defer swapApplications(queue, swapApplications(queue, maps.Clone(s.asking[queue].apps)))
		}
	}
	cycle()
}

// mayLoseVictims reports whether core may look through a queue for pods to
// preempt. It does that for the asks of other queues that have a guarantee.
func (s *spotlight) mayLoseVictims(queue *objects.Queue) bool {
	for other, asking := range s.asking {
		if other != queue && slices.ContainsFunc(asking.path, func(q *objects.Queue) bool { return q.GetGuaranteedResource() != nil }) {
			return true
		}
	}
	return false
}

// whole serves the requests for a queue's applications while it lists them all.
func (s *spotlight) whole(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if strings.Contains(request.URL.Path, "/queue/") {
			s.mu.RLock()
			defer s.mu.RUnlock()
		}
		next.ServeHTTP(w, request)
	})
}
