package cycle_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/yunikorn-core/pkg/events"
	coremetrics "github.com/apache/yunikorn-core/pkg/metrics"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/utils/clock"

	"github.com/bridle-scheduler/bridle/internal/config"
	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/internal/logging"
	"github.com/bridle-scheduler/bridle/internal/metrics"
	"github.com/bridle-scheduler/bridle/pkg/cycle"
	"github.com/bridle-scheduler/bridle/pkg/plugin/claims"
	"github.com/bridle-scheduler/bridle/pkg/plugin/loadaware"
	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
	"github.com/bridle-scheduler/bridle/pkg/report"
	"github.com/bridle-scheduler/bridle/pkg/waiting"
)

func TestMain(m *testing.M) {
	// A fake watch panics when its channel is full.
	watch.DefaultChanSize = 2500
	// What core makes on first use must not belong to one test's bubble of virtual time.
	loggers := logging.New(io.Discard)
	loggers.SetLevels(map[string]zapcore.Level{"": zapcore.FatalLevel})
	loggers.Install()
	events.GetEventSystem()
	coremetrics.GetSchedulerMetrics()
	// The same holds for the runtime's handling of signals, which the framework's debugger starts.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGUSR2)
	os.Exit(m.Run())
}

// scheduler is the real cycle, core, framework and writer. The test's own goroutine is their loop.
type scheduler struct {
	cycle    *cycle.Cycle
	reporter *report.Reporter
	recount  recount
	api      *api
	cancel   context.CancelFunc

	mu     sync.Mutex
	posted []func()
}

// startScheduler calls congested between any two decisions, and gives all events to record.
func startScheduler(client *api, cfg *config.Config, without cycle.ShortCuts, congested func() bool, record func(kube.Event)) *scheduler {
	ctx, cancel := context.WithCancel(context.Background())
	s := &scheduler{api: client, cancel: cancel}
	faults := preBindFaults{client}
	profiles, err := predicates.LoadConfig(nil, predicates.ProfileOptions{
		Name: "yunikorn", VolumeBindTimeout: cfg.VolumeBindTimeout,
		First: []string{claims.Name}, Last: []schedulerconfig.Plugin{{Name: claims.RollbackName}, {Name: loadaware.Name}, {Name: faults.Name()}},
	})
	must(err)
	// No plugin asks for a dynamic informer, so nothing is ever sent with the REST configuration.
	host, err := predicates.New(ctx, predicates.Options{
		Client: client, RESTConfig: &rest.Config{}, Config: profiles, Recorder: kube.NewRecorder(kube.RecorderOptions{Dropped: func() {}}),
		Plugins: frameworkruntime.Registry{
			claims.Name: claims.New, claims.RollbackName: claims.NewRollback,
			loadaware.Name: loadaware.Factory(func() loadaware.Settings { return cfg.Load }, &rest.Config{Transport: noMetrics{}}, prometheus.NewRegistry()),
			faults.Name():  func(context.Context, runtime.Object, fwk.Handle) (fwk.Plugin, error) { return faults, nil },
		},
	})
	must(err)
	cycle.UseInformers(host.Informers())
	must(host.Sync(ctx))

	writer := kube.NewWriter(kube.WriterOptions{Client: client, Log: zap.NewNop(), Pod: host.Pod, Post: s.post})
	go writer.Run(ctx)
	s.cycle, err = cycle.New(ctx, cycle.Options{
		Host: host, Clock: clock.RealClock{}, Log: zap.NewNop(), Metrics: metrics.New(prometheus.NewRegistry()),
		Penalties: waiting.NewPenalties(clock.RealClock{}), Config: cfg, InitialBackoff: time.Second, MaxBackoff: 10 * time.Second,
		Post: s.post,
		Write: func(write kube.Write) {
			if event, ok := write.(kube.Event); ok {
				record(event)
			} else {
				writer.Apply(write)
			}
		},
		Congested: congested, Without: without,
	})
	must(err)
	s.reporter = report.New(s.cycle)
	client.cluster.follow(s.cycle.OptionalKinds())
	must(s.cycle.Watch(ctx, nil, func() { s.recount.start(s.cycle) }))
	return s
}

// noMetrics is a cluster without metrics-server, in which a node's load is what its pods request.
type noMetrics struct{}

func (noMetrics) RoundTrip(*http.Request) (*http.Response, error) { return nil, errors.ErrUnsupported }

func (s *scheduler) post(work func()) {
	s.mu.Lock()
	s.posted = append(s.posted, work)
	s.mu.Unlock()
	s.api.wake()
}

// step is one round of the loop. It returns when the scheduler wants the next, or the zero time.
func (s *scheduler) step() time.Time {
	s.mu.Lock()
	batch := s.posted
	s.posted = nil
	s.mu.Unlock()
	for _, work := range batch {
		work()
	}
	return earliest(s.cycle.Step(), s.reporter.Step())
}

func (s *scheduler) hasWork() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.posted) > 0
}

// stop is a crash: nothing is drained.
func (s *scheduler) stop() {
	s.cancel()
	s.cycle.Core().Stop()
	synctest.Wait()
	s.api.mu.Lock()
	defer s.api.mu.Unlock()
	s.api.requests = nil
}
