package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/tools/reference"
	"k8s.io/klog/v2"
	"k8s.io/utils/lru"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

const (
	reportingController = "yunikorn"
	maxNote             = 1024
	maxNamePrefix       = 200
	// eventsInFlight is high enough for requests to share system calls, which halves their cost.
	eventsInFlight = 32
	// An event waits until no pod has needed the API server for quietTime, but no longer than maxYield.
	quietTime, maxYield = 25 * time.Millisecond, 50 * time.Millisecond
	// maxBehind is how long events wait for a steady stream of binds that leaves the API server time for both.
	maxBehind = 15 * time.Second
	// failurePause slows the writes down while the API server refuses events.
	failurePause = time.Second
	// maxRetryAfter keeps one absurd answer from ending all events.
	maxRetryAfter = time.Minute
	// maxSeries bounds the warnings that are remembered, so that a repeat only raises a count.
	maxSeries = 4096
)

// RecorderOptions are what a Recorder needs.
type RecorderOptions struct {
	Client  kubernetes.Interface
	Limiter *Limiter
	// Instance names this replica.
	Instance string
	// Dropped is called for each event that is given up.
	Dropped func()
}

// Recorder writes events behind the binds. Client-go's starts a goroutine for
// each event and drops them unseen, which a burst of pods cannot afford.
type Recorder struct {
	opts    RecorderOptions
	backlog *backlog
	series  *lru.Cache
	serial  atomic.Int64

	mu sync.Mutex
	// notBefore is until when the API server has asked to be left alone.
	notBefore time.Time
}

// series is a warning that has been written, and how often it has happened.
type series struct {
	name  string
	count atomic.Int32
}

// NewRecorder returns a Recorder that queues events at once, and writes them in Run.
func NewRecorder(opts RecorderOptions) *Recorder {
	r := &Recorder{opts: opts, backlog: newBacklog(opts.Dropped), series: lru.New(maxSeries)}
	r.serial.Store(time.Now().UnixNano())
	return r
}

// Record queues an event.
func (r *Recorder) Record(e Event) {
	e.Message = workload.Cut(e.Message, maxNote)
	r.backlog.add(&event{Event: e, at: time.Now(), serial: r.serial.Add(1)})
}

// Eventf is Record for plugins.
func (r *Recorder) Eventf(regarding, _ runtime.Object, eventType, reason, action, note string, args ...any) {
	if about, err := reference.GetReference(scheme.Scheme, regarding); err == nil {
		r.Record(Event{About: *about, Type: eventType, Reason: reason, Action: action, Message: fmt.Sprintf(note, args...)})
	}
}

// WithLogger returns r, which logs nothing.
func (r *Recorder) WithLogger(klog.Logger) events.EventRecorderLogger { return r }

// Run writes events until ctx ends.
func (r *Recorder) Run(ctx context.Context) {
	ctx = inBackground(ctx)
	var writes errgroup.Group
	writes.SetLimit(eventsInFlight)
	for e := r.backlog.next(ctx); e != nil; e = r.backlog.next(ctx) {
		r.yield(ctx, e)
		writes.Go(func() error {
			for pause := r.pause(); pause > 0 && ctx.Err() == nil; pause = r.pause() {
				Sleep(ctx, pause)
			}
			err := r.write(ctx, e)
			if passing(err) {
				r.noteRetryAfter(err)
				Sleep(ctx, failurePause)
			}
			r.backlog.done(e, err)
			return nil
		})
	}
	_ = writes.Wait() // The backlog has had the errors.
}

// noteRetryAfter pauses all events, not only the one that was refused: the next would fare no better.
func (r *Recorder) noteRetryAfter(err error) {
	seconds, _ := apierrors.SuggestsClientDelay(err)
	until := time.Now().Add(time.Duration(min(seconds, int(maxRetryAfter.Seconds()))) * time.Second)
	r.mu.Lock()
	defer r.mu.Unlock()
	if until.After(r.notBefore) {
		r.notBefore = until
	}
}

func (r *Recorder) pause() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Until(r.notBefore)
}

// Flush waits until no event that matters is left, or ctx ends.
func (r *Recorder) Flush(ctx context.Context) {
	for r.backlog.matters() && ctx.Err() == nil {
		Sleep(ctx, quietTime)
	}
}

// yield lets binds go first, that of the event's own pod among them.
func (r *Recorder) yield(ctx context.Context, e *event) {
	if young := quietTime - time.Since(e.at); young > 0 {
		Sleep(ctx, young)
	}
	if r.backlog.behind() > maxBehind && !r.opts.Limiter.busy() {
		return
	}
	for start := time.Now(); !r.opts.Limiter.quiet(quietTime) && time.Since(start) < maxYield && ctx.Err() == nil; {
		Sleep(ctx, quietTime)
	}
}

func (r *Recorder) write(ctx context.Context, e *event) error {
	namespace := cmp.Or(e.About.Namespace, metav1.NamespaceDefault)
	client := r.opts.Client.EventsV1().RESTClient()
	send := func(request *rest.Request) error {
		return request.Namespace(namespace).Resource("events").MaxRetries(0).Do(ctx).Error()
	}
	if known, repeated := r.series.Get(e.Event); repeated {
		s := known.(*series)
		patch, err := json.Marshal(map[string]eventsv1.EventSeries{"series": {Count: s.count.Add(1), LastObservedTime: metav1.NewMicroTime(e.at)}})
		if err == nil {
			err = send(client.Patch(types.MergePatchType).Name(s.name).Body(patch))
		}
		if !apierrors.IsNotFound(err) {
			return err
		}
	}
	name := fmt.Sprintf("%s.%x", strings.TrimRight(e.About.Name[:min(len(e.About.Name), maxNamePrefix)], ".-"), e.serial)
	err := send(client.Post().Body(&eventsv1.Event{
		ObjectMeta:          metav1.ObjectMeta{Namespace: namespace, Name: name},
		EventTime:           metav1.NewMicroTime(e.at),
		ReportingController: reportingController,
		ReportingInstance:   r.opts.Instance,
		Regarding:           e.About,
		Type:                e.Type,
		Reason:              e.Reason,
		Action:              e.Action,
		Note:                e.Message,
	}))
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	if e.Type == v1.EventTypeWarning {
		s := &series{name: name}
		s.count.Store(1)
		r.series.Add(e.Event, s)
	}
	return nil
}
