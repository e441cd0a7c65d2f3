package shim

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/pkg/cycle"
	"github.com/bridle-scheduler/bridle/pkg/plugin/claims"
	"github.com/bridle-scheduler/bridle/pkg/plugin/loadaware"
	"github.com/bridle-scheduler/bridle/pkg/plugin/numa"
	"github.com/bridle-scheduler/bridle/pkg/plugin/pluginmode"
	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
	"github.com/bridle-scheduler/bridle/pkg/shim/internal/audit"
)

// buildHost builds the framework, and all else that needs an informer.
func (r *replica) buildHost(life context.Context, limited *rest.Config) error {
	profiles, err := r.loadProfiles()
	if err != nil {
		return err
	}
	r.backoff.initial = time.Duration(profiles.PodInitialBackoffSeconds) * time.Second
	r.backoff.max = time.Duration(profiles.PodMaxBackoffSeconds) * time.Second

	load := func() loadaware.Settings { return r.settings.current().Load }
	opts := predicates.Options{
		Client:     r.client,
		RESTConfig: limited,
		Recorder:   r.recorder,
		Config:     profiles,
		Plugins: frameworkruntime.Registry{
			claims.Name:         claims.New,
			claims.RollbackName: claims.NewRollback,
			loadaware.Name:      loadaware.Factory(load, r.base, prometheus.DefaultRegisterer),
			numa.Name:           numa.Factory(func(kinds ...kube.OptionalKind) { r.pluginKinds = append(r.pluginKinds, kinds...) }),
		},
		UserPlugins:    r.opts.plugins,
		PreBindTimeout: r.settings.current().VolumeBindTimeout,
	}
	if kubeScheduler := r.opts.kubeScheduler; kubeScheduler != nil {
		opts.Plugins[pluginmode.Name] = pluginmode.New
		if opts.OtherProfiles, err = kubeScheduler.Configure(life, profiles); err != nil {
			return err
		}
	}
	if r.host, err = predicates.New(life, opts); err != nil {
		return err
	}
	cycle.UseInformers(r.host.Informers())
	lister, err := metadata.NewForConfig(limited)
	if err != nil {
		return err
	}
	r.watches = audit.Watches(lister, r.host.Informers(), r.limiter.Relist)
	return r.settings.watchResources(life, r.host.Informers(), r.recorder)
}

// followPluginKinds returns once each kind that a plugin reads is listed or found
// missing. If starting ends first, the plugins get the objects when they come.
func (r *replica) followPluginKinds(life, starting context.Context) {
	listed := make(chan struct{})
	go func() {
		defer close(listed)
		r.kinds.Follow(life, r.pluginKinds...)
	}()
	select {
	case <-listed:
	case <-starting.Done():
	}
}

// loadProfiles reads --config.
func (r *replica) loadProfiles() (profiles *schedulerconfig.KubeSchedulerConfiguration, err error) {
	cfg := r.settings.current()
	opts := predicates.ProfileOptions{
		Name:              profileName,
		VolumeBindTimeout: cfg.VolumeBindTimeout,
		First:             []string{claims.Name},
		Last:              []schedulerconfig.Plugin{{Name: claims.RollbackName}, {Name: loadaware.Name, Weight: 1}, {Name: numa.Name}},
	}
	var text []byte
	name := r.opts.configFile
	if r.opts.kubeScheduler != nil {
		opts.Gate = pluginmode.Name
		name, text = r.opts.kubeScheduler.Config()
	} else if name != "" {
		if text, err = os.ReadFile(name); err != nil {
			return nil, fmt.Errorf("--config: %w", err)
		}
	}
	if profiles, err = predicates.LoadConfig(text, opts); err != nil {
		return nil, fmt.Errorf("--config %s: %w", name, err)
	}
	if r.opts.kubeScheduler == nil || name == "" {
		return profiles, nil
	}
	// Otherwise some pods would have two schedulers, or none.
	for i, profile := range profiles.Profiles {
		if listed := slices.Contains(cfg.SchedulerNames, profile.SchedulerName); listed != (i == 0) {
			return nil, fmt.Errorf("--config %s: profile %s must enable %s if, and only if, service.schedulerNames lists it", name, profile.SchedulerName, pluginmode.Name)
		}
	}
	return profiles, nil
}
