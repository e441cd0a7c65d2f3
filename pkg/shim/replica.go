package shim

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/bridle-scheduler/bridle/internal/buildinfo"
	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/internal/logging"
	"github.com/bridle-scheduler/bridle/internal/metrics"
	"github.com/bridle-scheduler/bridle/pkg/plugin/pluginmode"
	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
	"github.com/bridle-scheduler/bridle/pkg/shim/internal/audit"
	"github.com/bridle-scheduler/bridle/pkg/waiting"
)

const (
	profileName = "yunikorn"
	// connectTimeout bounds each of the first requests.
	connectTimeout = 20 * time.Second
)

// replica is what every copy of the scheduler runs, whether it leads or not:
// the configuration, the informers and the framework's cache.
type replica struct {
	opts    *options
	loggers *logging.Loggers
	log     *zap.Logger
	metrics *metrics.Metrics
	status  *status

	// base is the connection without the limiter.
	base     *rest.Config
	limiter  *kube.Limiter
	client   kubernetes.Interface
	dynamic  dynamic.Interface
	metadata metadata.Interface
	recorder *kube.Recorder
	kinds    *kube.OptionalKinds
	settings *settings

	host      *predicates.Host
	backoff   struct{ initial, max time.Duration }
	penalties *waiting.Penalties
	watches   []*audit.Watch
	// pluginKinds are those that the enabled plugins read, and that a cluster may lack.
	pluginKinds []kube.OptionalKind
	// settled is set once a leader has stopped with no bind left on its way.
	settled atomic.Bool
}

// run is the life of the process. It begins to end when stop does.
func run(stop context.Context, opts *options, loggers *logging.Loggers) error {
	// The informers and the writers outlive stop, so that binds can be settled.
	life, end := context.WithCancel(pluginmode.ForCore(klog.NewContext(context.WithoutCancel(stop), klog.Background())))
	defer end()
	r := &replica{
		opts:      opts,
		loggers:   loggers,
		log:       loggers.Named("shim"),
		metrics:   metrics.New(prometheus.DefaultRegisterer),
		penalties: waiting.NewPenalties(clock.RealClock{}),
	}
	r.log.Info("Starting", zap.String("version", buildinfo.Version()), zap.String("namespace", opts.namespace))
	for _, kind := range audit.Kinds() {
		r.metrics.Drift.WithLabelValues(string(kind))
	}
	var err error
	if r.status, err = serveStatus(life, opts, r.metrics); err != nil {
		return err
	}
	r.metrics.Watch("nodes_penalized", "Nodes that are avoided because pods failed on them.",
		func() float64 { return float64(len(r.penalties.Current())) })

	if err = r.warmUp(life, stop); err == nil && opts.kubeScheduler != nil && opts.kubeScheduler.Elects() {
		if err = r.awaitKubeScheduler(life, stop); err == nil && !r.settings.current().LeaderElection {
			// kube-scheduler's Lease does not tell how its last holder has ended.
			err = r.takeOver(life, stop, false)
		}
	}
	if stop.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	if r.settings.current().LeaderElection {
		err = r.elect(life, stop, r.lead)
	} else {
		err = r.lead(life, stop)
	}
	// After a failure a plugin may be stuck, and must not keep the process alive.
	if err == nil {
		_ = r.host.Close()
	}
	return err
}

// listTimeout bounds a wait for lists from the API server.
func (r *replica) listTimeout() time.Duration {
	return max(r.settings.current().StallTimeout, connectTimeout)
}

// warmUp reads the configuration and fills the caches.
func (r *replica) warmUp(life, stop context.Context) error {
	if err := r.connect(stop); err != nil {
		return err
	}
	if err := r.status.openREST(r.base, r.opts.anonymousAccess); err != nil {
		return err
	}
	cfg := r.settings.current()
	starting, fail := context.WithCancelCause(stop)
	defer fail(nil)
	starting, cancel := context.WithTimeoutCause(starting, r.listTimeout(), fmt.Errorf("gave up after %s; see service.stallTimeout", r.listTimeout()))
	defer cancel()

	r.limiter = kube.NewLimiter(cfg.QPS, cfg.Burst, fail)
	limited := r.limiter.Config(r.base)
	var err error
	if r.client, err = kubernetes.NewForConfig(limited); err != nil {
		return err
	}
	if r.dynamic, err = dynamic.NewForConfig(limited); err != nil {
		return err
	}
	if r.metadata, err = metadata.NewForConfig(limited); err != nil {
		return err
	}
	if r.kinds, err = kube.NewOptionalKinds(r.base); err != nil {
		return err
	}
	instance, _ := os.Hostname() // It only adorns events.
	r.recorder = kube.NewRecorder(kube.RecorderOptions{
		Client: r.client, Limiter: r.limiter, Instance: profileName + "-" + instance, Dropped: r.metrics.EventsDropped.Inc,
	})
	if err := r.buildHost(life, limited); err != nil {
		return err
	}
	if err := r.host.Sync(starting); err != nil {
		return err
	}
	if err := r.settings.follow(life, starting, r.client, r.recorder); err != nil {
		return err
	}
	r.followPluginKinds(life, starting)
	r.limiter.Started()
	return nil
}

func (r *replica) connect(ctx context.Context) (err error) {
	connect := kube.Connect
	if r.opts.kubeScheduler != nil {
		connect = r.opts.kubeScheduler.Connect
	}
	if r.base, err = connect(program); err != nil {
		return err
	}
	impatient := rest.CopyConfig(r.base)
	impatient.Timeout = connectTimeout
	client, err := kubernetes.NewForConfig(impatient)
	if err != nil {
		return fmt.Errorf("reading the cluster's credentials: %w", err)
	}
	if r.settings, err = loadSettings(ctx, client, r.opts.namespace, r.loggers, r.metrics); err != nil {
		return err
	}
	return predicates.MatchServer(client.Discovery(), r.opts.featureGates)
}
