package shim

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/bridle-scheduler/bridle/internal/config"
	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/internal/logging"
	"github.com/bridle-scheduler/bridle/internal/metrics"
)

// reconfigure hands a configuration to core, which may refuse it.
type reconfigure func(*config.Config) error

// settings is the configuration in force, which is swapped as one value.
type settings struct {
	namespace string
	loggers   *logging.Loggers
	log       *zap.Logger
	metrics   *metrics.Metrics
	inForce   atomic.Pointer[config.Config]

	// mu orders reloads, and the start of core among them.
	mu sync.Mutex
	// maps holds the two ConfigMaps as last seen, by name, if they exist.
	maps map[string]*v1.ConfigMap
	// core is nil in a standby.
	core reconfigure
	// recheck asks watchResources to compare the queue file with the nodes again.
	recheck chan struct{}
}

func loadSettings(ctx context.Context, client kubernetes.Interface, namespace string, loggers *logging.Loggers, m *metrics.Metrics) (*settings, error) {
	s := &settings{namespace: namespace, loggers: loggers, log: loggers.Named("shim.config"), metrics: m, maps: map[string]*v1.ConfigMap{}, recheck: make(chan struct{}, 1)}
	for _, name := range config.Names() {
		found, err := client.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
		switch {
		case err == nil:
			s.maps[name] = found
		case apierrors.ReasonForError(err) == metav1.StatusReasonUnknown:
			return nil, fmt.Errorf("cannot reach the cluster's API server: %w", err)
		case !apierrors.IsNotFound(err):
			return nil, fmt.Errorf("reading ConfigMap %s/%s: %w", namespace, name, err)
		}
	}
	cfg, warnings, err := config.LoadStored(s.maps[config.DefaultsName], s.maps[config.OverridesName])
	s.logWarnings(warnings)
	if err != nil {
		return nil, fmt.Errorf("the configuration is refused: %w", err)
	}
	s.adopt(cfg)
	return s, nil
}

func (s *settings) current() *config.Config { return s.inForce.Load() }

func (s *settings) adopt(cfg *config.Config) {
	s.inForce.Store(cfg)
	s.loggers.SetLevels(cfg.LogLevels)
	s.recheckResources()
}

func (s *settings) logWarnings(warnings []config.Warning) {
	for _, warning := range warnings {
		s.log.Warn("Fault in the configuration", zap.Stringer("fault", warning))
	}
}

// handOver starts core with the configuration in force, and sends it all later ones.
func (s *settings) handOver(start func(*config.Config) (reconfigure, error)) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.core, err = start(s.current())
	s.recheckResources()
	return err
}

// follow watches the ConfigMaps until life ends. It returns when it has caught up, or starting has ended.
func (s *settings) follow(life, starting context.Context, client kubernetes.Interface, recorder *kube.Recorder) error {
	for _, name := range config.Names() {
		informer := coreinformers.NewFilteredConfigMapInformer(client, s.namespace, 0, nil, func(opts *metav1.ListOptions) {
			opts.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()
		})
		handler, err := informer.AddEventHandler(kube.Follow(
			func(changed *v1.ConfigMap) { s.reload(name, changed, recorder) },
			func(*v1.ConfigMap) { s.reload(name, nil, recorder) },
		))
		if err != nil {
			return err
		}
		go informer.RunWithContext(life)
		if !toolscache.WaitFor(starting, "", handler.HasSyncedChecker()) {
			return fmt.Errorf("the informer for ConfigMap %s did not sync: %w", name, context.Cause(starting))
		}
		if len(informer.GetStore().ListKeys()) == 0 {
			s.reload(name, nil, recorder)
		}
	}
	return nil
}

// reload takes a change to one ConfigMap, which is nil if it is gone.
func (s *settings) reload(name string, changed *v1.ConfigMap, recorder *kube.Recorder) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.maps[name]
	if before == changed || (before != nil && changed != nil && before.ResourceVersion == changed.ResourceVersion) {
		return
	}
	s.maps[name] = changed
	next, warnings, err := s.current().Reload(s.maps[config.DefaultsName], s.maps[config.OverridesName])
	s.logWarnings(warnings)
	for _, warning := range warnings {
		s.record(recorder, name, "ConfigurationWarning", warning.String())
	}
	if next == s.current() && err == nil {
		return // Hot refresh is off.
	}
	if err == nil && s.core != nil {
		err = s.core(next)
	}
	s.metrics.ConfigReloads.WithLabelValues(metrics.Outcome(err == nil)).Inc()
	if err != nil {
		s.metrics.ConfigValid.Set(0)
		s.log.Error("The configuration is refused, and the last good one stays in force", zap.Error(err))
		s.record(recorder, name, "ConfigurationRefused", "The last good configuration stays in force: "+err.Error())
		return
	}
	s.adopt(next)
	s.metrics.ConfigValid.Set(1)
	s.log.Info("Reloaded the configuration")
}

// record writes a Warning event about a ConfigMap, unless this is a standby. The caller holds mu.
func (s *settings) record(recorder *kube.Recorder, name, reason, message string) {
	if s.core == nil {
		return
	}
	about := v1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: s.namespace, Name: name}
	if stored := s.maps[name]; stored != nil {
		about.UID = stored.UID
	}
	recorder.Record(kube.Event{About: about, Type: v1.EventTypeWarning, Reason: reason, Action: "Reload", Message: message})
}
