package shim

import (
	"fmt"
	"time"

	"go.uber.org/zap"
	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/dispatcher"
)

// The waiting pods are counted for the metric in a hundredth of the dispatcher's time, within these bounds.
const (
	restPerCount               = 100
	minCountRest, maxCountRest = 250 * time.Millisecond, 5 * time.Second
)

// post hands an event to the cache. Any goroutine may call it.
func (l *leader) post(event cache.Event) {
	l.dispatcher.Post(func() { l.handle(event) })
}

// handle gives each effect to its package, none of which makes it wait.
func (l *leader) handle(event cache.Event) {
	l.counted.stale = true
	// A charge that moves from one pod to another must not be free for a moment.
	var forCore []cache.CoreEffect
	for _, effect := range l.cache.Handle(event) {
		switch e := effect.(type) {
		case cache.CoreEffect:
			forCore = append(forCore, e)
		case cache.APIEffect:
			l.writer.Apply(e)
		case cache.Park:
			l.lot.Park(e)
		case cache.Unpark:
			l.lot.Unpark(e.UID)
		}
	}
	l.core.Apply(forCore...)
}

type waitingCount struct {
	stale bool
	due   time.Time
}

// tick runs on the dispatcher after each batch of events.
func (l *leader) tick() time.Duration {
	if next, ok := l.cache.NextTick(); ok && !next.After(time.Now()) {
		l.handle(cache.Tick{})
	}
	pause := dispatcher.Never
	if next, ok := l.cache.NextTick(); ok {
		pause = time.Until(next)
	}
	if !l.counted.stale {
		return pause
	}
	if wait := time.Until(l.counted.due); wait > 0 {
		return min(pause, wait)
	}
	start := time.Now()
	for kind, count := range l.cache.Waiting() {
		l.metrics.PodsWaiting.WithLabelValues(string(kind)).Set(float64(count))
	}
	l.counted = waitingCount{due: start.Add(min(max(time.Since(start)*restPerCount, minCountRest), maxCountRest))}
	return pause
}

// attemptEnded is post for the pipeline, whose outcomes concern more than the cache.
func (l *leader) attemptEnded(event cache.Event) {
	switch e := event.(type) {
	case cache.Bound:
		l.metrics.PodsBound.Inc()
		length := l.settings.current().NodePenalty
		for _, node := range l.penalties.Bound(e.UID, e.Node, length) {
			l.announcePenalty(node, length)
		}
	case cache.RolledBack:
		l.log.Info("Rolled back", zap.String("pod", string(e.UID)), zap.Stringer("failure", e.Failure))
		l.metrics.Rollbacks.WithLabelValues(string(e.Failure.Step), e.Failure.Plugin).Inc()
		l.penalties.Failed(e.UID, e.Failure)
		// No cluster event tells of what Unreserve has given back.
		l.lot.WakeRefusedBy(l.reservers...)
	}
	l.post(event)
}

func (l *leader) announcePenalty(name string, length time.Duration) {
	l.metrics.NodePenalties.Inc()
	l.log.Warn("Avoiding a node on which pods fail", zap.String("node", name), zap.Duration("for", length))
	if node := l.host.Node(name); node != nil {
		l.recorder.Record(cache.Record{
			About: cache.NodeReference(node), Type: v1.EventTypeWarning, Reason: "NodePenalized", Action: "Scheduling",
			Message: fmt.Sprintf("Pods failed on this node and then bound elsewhere. For %s it has a penalty, and gets only pods that fit no other.", length),
		})
	}
}
