package predicates

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	configv1 "k8s.io/kube-scheduler/config/v1"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/validation"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

const emptyConfig = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration"

// ProfileOptions are what the ConfigMaps and Bridle itself add to the user's profile.
type ProfileOptions struct {
	Name string
	// Gate is set in plugin mode. Ours is then the profile that enables this plugin, and keeps its name.
	Gate              string
	VolumeBindTimeout time.Duration
	// First are plugins that run before all others.
	First []string
	// Last are plugins that are enabled unless the user says otherwise.
	Last []schedulerconfig.Plugin
}

// LoadConfig reads a KubeSchedulerConfiguration, which may be empty, and fits
// our profile, which it puts first, to a scheduler in which core chooses, orders and preempts.
func LoadConfig(file []byte, opts ProfileOptions) (*schedulerconfig.KubeSchedulerConfiguration, error) {
	file = bytes.TrimPrefix(file, []byte("\ufeff"))
	if len(bytes.TrimSpace(file)) == 0 {
		file = []byte(emptyConfig)
	}
	// The defaulted form no longer shows what the user asked for.
	written, defaulted := &configv1.KubeSchedulerConfiguration{}, &schedulerconfig.KubeSchedulerConfiguration{}
	object, kind, err := scheme.Codecs.UniversalDecoder().Decode(file, nil, defaulted)
	if err != nil {
		return nil, err
	}
	if object != defaulted {
		return nil, fmt.Errorf("%s is not a KubeSchedulerConfiguration", kind.Kind)
	}
	if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(file, nil, written); err != nil {
		return nil, err
	}
	defaulted.APIVersion = kind.GroupVersion().String()
	ours, err := findProfile(defaulted, opts)
	if err != nil {
		return nil, err
	}
	var asked userProfile
	if len(written.Profiles) > 0 {
		asked = userProfile(written.Profiles[ours])
	}
	if err := refuseUnsupported(written, asked); err != nil {
		return nil, err
	}
	profiles := defaulted.Profiles
	profiles[0], profiles[ours] = profiles[ours], profiles[0]
	fitProfile(&profiles[0], asked, opts)
	if err := validation.ValidateKubeSchedulerConfiguration(defaulted); err != nil {
		return nil, err
	}
	return defaulted, nil
}

// findProfile returns the index of ours.
func findProfile(cfg *schedulerconfig.KubeSchedulerConfiguration, opts ProfileOptions) (int, error) {
	if opts.Gate == "" {
		if len(cfg.Profiles) > 1 {
			return 0, errors.New("profiles: only one is supported; it serves all of service.schedulerNames")
		}
		cfg.Profiles[0].SchedulerName = opts.Name
		return 0, nil
	}
	has := func(plugins []schedulerconfig.Plugin, names ...string) bool {
		return slices.ContainsFunc(plugins, func(p schedulerconfig.Plugin) bool { return slices.Contains(names, p.Name) })
	}
	gated := func(p schedulerconfig.KubeSchedulerProfile) bool { return has(p.Plugins.MultiPoint.Enabled, opts.Gate) }
	ours := slices.IndexFunc(cfg.Profiles, gated)
	if ours < 0 || slices.ContainsFunc(cfg.Profiles[ours+1:], gated) {
		return 0, fmt.Errorf("profiles: exactly one must enable %s under multiPoint", opts.Gate)
	}
	if plugins := cfg.Profiles[ours].Plugins; has(plugins.MultiPoint.Enabled, names.DefaultPreemption) && !has(plugins.PostFilter.Disabled, names.DefaultPreemption, "*") {
		return 0, fmt.Errorf("profile %s leaves DefaultPreemption on beside %s: disable it, or it would evict pods behind core's back",
			cfg.Profiles[ours].SchedulerName, opts.Gate)
	}
	return ours, nil
}

// userProfile is a profile as its user wrote it.
type userProfile configv1.KubeSchedulerProfile

func (w userProfile) plugins() configv1.Plugins {
	if w.Plugins == nil {
		return configv1.Plugins{}
	}
	return *w.Plugins
}

func (w userProfile) args(plugin string) []byte {
	for _, c := range w.PluginConfig {
		if c.Name == plugin {
			return c.Args.Raw
		}
	}
	return nil
}

func lists(name string, sets ...[]configv1.Plugin) bool {
	return slices.ContainsFunc(slices.Concat(sets...), func(p configv1.Plugin) bool { return p.Name == name })
}

func refuseUnsupported(written *configv1.KubeSchedulerConfiguration, asked userProfile) error {
	var refusals []error
	if len(written.Extenders) > 0 {
		refusals = append(refusals, errors.New("extenders are not supported: core chooses the node"))
	}
	plugins := asked.plugins()
	if lists(names.DefaultPreemption, plugins.MultiPoint.Enabled, plugins.PostFilter.Enabled, plugins.PreEnqueue.Enabled) {
		refusals = append(refusals, errors.New("plugin DefaultPreemption is not supported: it would evict pods behind core's back"))
	}
	for _, plugin := range plugins.QueueSort.Enabled {
		if plugin.Name != names.PrioritySort {
			refusals = append(refusals, refuseQueueSort(plugin.Name))
		}
	}
	return errors.Join(refusals...)
}

func refuseQueueSort(plugin string) error {
	return fmt.Errorf("queueSort plugin %s is not supported: core's queues order the pods", plugin)
}

func fitProfile(profile *schedulerconfig.KubeSchedulerProfile, asked userProfile, opts ProfileOptions) {
	plugins, wanted := profile.Plugins, asked.plugins()
	scores := func(name string) bool { return lists(name, wanted.MultiPoint.Enabled, wanted.Score.Enabled) }

	// Core's node order stands in for the resource scorers, which would make every pod pay for scoring.
	plugins.MultiPoint.Enabled = slices.DeleteFunc(plugins.MultiPoint.Enabled, func(p schedulerconfig.Plugin) bool {
		optional := p.Name == names.NodeResourcesBalancedAllocation || p.Name == names.ImageLocality
		return p.Name == names.DefaultPreemption || (optional && !scores(p.Name))
	})
	if fit := names.NodeResourcesFit; !scores(fit) && !bytes.Contains(asked.args(fit), []byte("scoringStrategy")) {
		plugins.PreScore.Disabled = append(plugins.PreScore.Disabled, schedulerconfig.Plugin{Name: fit})
		plugins.Score.Disabled = append(plugins.Score.Disabled, schedulerconfig.Plugin{Name: fit})
	}
	for _, name := range opts.First {
		plugins.MultiPoint.Enabled = slices.Insert(plugins.MultiPoint.Enabled, 0, schedulerconfig.Plugin{Name: name})
	}
	for _, plugin := range opts.Last {
		if !lists(plugin.Name, wanted.MultiPoint.Enabled, wanted.MultiPoint.Disabled) {
			plugins.MultiPoint.Enabled = append(plugins.MultiPoint.Enabled, plugin)
		}
	}

	for _, c := range profile.PluginConfig {
		switch args := c.Args.(type) {
		case *schedulerconfig.VolumeBindingArgs:
			if !bytes.Contains(asked.args(c.Name), []byte("bindTimeoutSeconds")) {
				args.BindTimeoutSeconds = int64(opts.VolumeBindTimeout / time.Second)
			}
		case *schedulerconfig.PodTopologySpreadArgs:
			// The built-in constraints are nobody's preference.
			args.DefaultingType = schedulerconfig.ListDefaulting
		}
	}
}
