package shim

import (
	"context"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/bridle-scheduler/bridle/internal/config"
	"github.com/bridle-scheduler/bridle/internal/devices"
	"github.com/bridle-scheduler/bridle/internal/kube"
)

// watchResources warns, until life ends, of resources that the queue file names
// and no node offers. It gives each warning once, until its cause has gone.
func (s *settings) watchResources(life context.Context, factory informers.SharedInformerFactory, recorder *kube.Recorder) error {
	for _, informer := range []toolscache.SharedIndexInformer{factory.Core().V1().Nodes().Informer(), factory.Resource().V1().DeviceClasses().Informer()} {
		if _, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { s.recheckResources() },
			DeleteFunc: func(any) { s.recheckResources() },
			UpdateFunc: func(before, after any) {
				if old, isNode := before.(*v1.Node); !isNode || !offersTheSame(s.current(), old, after.(*v1.Node)) {
					s.recheckResources()
				}
			},
		}); err != nil {
			return err
		}
	}
	go func() {
		var given []config.Warning
		for {
			select {
			case <-life.Done():
				return
			case <-s.recheck:
				given = s.warnOfResources(factory, recorder, given)
			}
		}
	}()
	return nil
}

func (s *settings) recheckResources() {
	select {
	case s.recheck <- struct{}{}:
	default:
	}
}

func offersTheSame(cfg *config.Config, a, b *v1.Node) bool {
	anyAmount := func(_, _ resource.Quantity) bool { return true }
	otherModel := func(name string) bool {
		m, _, ok := devices.ParseModel(name)
		return ok && a.Labels[m.Label] != b.Labels[m.Label]
	}
	return maps.EqualFunc(a.Status.Allocatable, b.Status.Allocatable, anyAmount) && (maps.Equal(a.Labels, b.Labels) ||
		cfg.NodeSelector.Matches(labels.Set(a.Labels)) == cfg.NodeSelector.Matches(labels.Set(b.Labels)) && !slices.ContainsFunc(cfg.ResourceNames(), otherModel))
}

// warnOfResources returns the warnings that hold now, and gives those that are new.
func (s *settings) warnOfResources(factory informers.SharedInformerFactory, recorder *kube.Recorder, given []config.Warning) []config.Warning {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Only a leader has core, and by then the informers have listed everything.
	if s.core == nil {
		return nil
	}
	cfg := s.current()
	warnings := cfg.UnofferedResources(offeredResources(factory, cfg))
	for _, warning := range warnings {
		if !slices.ContainsFunc(given, warning.Same) {
			s.logWarnings([]config.Warning{warning})
			s.record(recorder, config.Source(warning.Key, s.maps[config.OverridesName]), "ConfigurationWarning", warning.String())
		}
	}
	return warnings
}

// offeredResources lists the names of the nodes' resources, those that DRA devices
// count under, and the models by each label that the queue file uses.
func offeredResources(factory informers.SharedInformerFactory, cfg *config.Config) []string {
	// A lister reads memory, and cannot fail.
	nodes, _ := factory.Core().V1().Nodes().Lister().List(cfg.NodeSelector)
	classes, _ := factory.Resource().V1().DeviceClasses().Lister().List(labels.Everything())
	if len(nodes) == 0 {
		return nil
	}
	names := sets.New[string]()
	for _, class := range classes {
		names.Insert(resourcev1.ResourceDeviceClassPrefix + class.Name)
		if name := class.Spec.ExtendedResourceName; name != nil {
			names.Insert(*name)
		}
	}
	names.Insert(offeredModels(nodes, names, cfg.ResourceNames())...)
	for _, node := range nodes {
		for name := range node.Status.Allocatable {
			names.Insert(string(name))
		}
	}
	return names.UnsortedList()
}

// offeredModels takes any node to have the devices of a class, since it does not read the slices.
func offeredModels(nodes []*v1.Node, ofClasses sets.Set[string], named []string) (models []string) {
	for _, name := range named {
		m, _, ok := devices.ParseModel(name)
		if !ok {
			continue
		}
		for _, node := range nodes {
			_, plugged := node.Status.Allocatable[v1.ResourceName(m.Resource)]
			if value, labelled := node.Labels[m.Label]; labelled && (plugged || ofClasses.Has(m.Resource)) {
				models = append(models, m.Model(value))
			}
		}
	}
	return models
}
