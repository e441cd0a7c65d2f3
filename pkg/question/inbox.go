package question

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

const (
	// lifetime is how long a question is kept for an asker that has not deleted it.
	lifetime = time.Minute
	// maxPerAsker is how many questions one user may have at a time, and maxSwept how many old ones go at a time.
	maxPerAsker, maxSwept = 50, 20
)

// inbox knows the questions that exist. Askers take turns, so one with many delays another by one answer.
type inbox struct {
	mu sync.Mutex
	// byAsker has each user's questions by name, and turns the users, the next first.
	byAsker map[string]map[string]*entry
	turns   []string
	arrived chan struct{}
}

type entry struct {
	name  string
	seen  time.Time
	taken bool
}

func newInbox() *inbox {
	return &inbox{byAsker: map[string]map[string]*entry{}, arrived: make(chan struct{}, 1)}
}

// trim leaves what the inbox reads, so that a flood of large questions takes little memory.
func trim(q *unstructured.Unstructured) {
	answered := isAnswered(q)
	if workload.Trim(q, "spec.asker.username"); answered {
		q.Object["status"] = map[string]any{}
	}
}

func askerOf(q *unstructured.Unstructured) string {
	user, _, _ := unstructured.NestedString(q.Object, "spec", "asker", "username")
	return user
}

func isAnswered(q *unstructured.Unstructured) bool { return q.Object["status"] != nil }

func (in *inbox) set(q *unstructured.Unstructured) {
	in.mu.Lock()
	defer in.mu.Unlock()
	user, name := askerOf(q), q.GetName()
	own := in.byAsker[user]
	if own == nil {
		own = map[string]*entry{}
		in.byAsker[user], in.turns = own, append(in.turns, user)
	}
	if own[name] == nil {
		own[name] = &entry{name: name, seen: time.Now(), taken: isAnswered(q)}
	}
	in.wake()
}

func (in *inbox) wake() {
	select {
	case in.arrived <- struct{}{}:
	default:
	}
}

func (in *inbox) remove(q *unstructured.Unstructured) {
	in.mu.Lock()
	defer in.mu.Unlock()
	user := askerOf(q)
	defer in.wake() // Its asker may be within the limit again.
	if delete(in.byAsker[user], q.GetName()); len(in.byAsker[user]) == 0 {
		delete(in.byAsker, user)
		in.turns = slices.DeleteFunc(in.turns, func(other string) bool { return other == user })
	}
}

// next waits for a question that has not been taken yet. It reports false once ctx has ended.
func (in *inbox) next(ctx context.Context) (name string, ok bool) {
	for ctx.Err() == nil {
		if e := in.take(); e != nil {
			return e.name, true
		}
		select {
		case <-in.arrived:
		case <-ctx.Done():
		}
	}
	return "", false
}

func (in *inbox) take() *entry {
	in.mu.Lock()
	defer in.mu.Unlock()
	for turn, user := range in.turns {
		if len(in.byAsker[user]) > maxPerAsker {
			continue
		}
		var oldest *entry
		for _, e := range in.byAsker[user] {
			if !e.taken && (oldest == nil || e.seen.Before(oldest.seen)) {
				oldest = e
			}
		}
		if oldest != nil {
			oldest.taken, in.turns = true, append(slices.Delete(in.turns, turn, turn+1), user)
			return oldest
		}
	}
	return nil
}

// rubbish returns some of the questions whose time is up, and the users who have too many.
func (in *inbox) rubbish() (expired, flooders []string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for user, own := range in.byAsker {
		if len(own) > maxPerAsker {
			flooders = append(flooders, user)
			continue
		}
		for _, e := range own {
			if len(expired) < maxSwept && time.Since(e.seen) >= lifetime {
				expired = append(expired, e.name)
			}
		}
	}
	return expired, flooders
}
