// Package pluginmode is plugin mode: stock kube-scheduler, in which the profile that
// enables YuniKornPlugin takes its decisions from core. That profile's own
// plugins, cache and snapshot do the rest, by the same pipeline as in the
// standalone scheduler, so this package holds no rule of scheduling.
//
// It is not for import from outside Bridle.
package pluginmode

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"
)

// Name is the plugin's name, as in Apache's plugin mode.
const Name = "YuniKornPlugin"

// plugin keeps its profile's pods from kube-scheduler's own loop, which would
// place them without an allocation.
type plugin struct{}

// New is the plugin's factory.
func New(context.Context, runtime.Object, fwk.Handle) (fwk.Plugin, error) { return plugin{}, nil }

func (plugin) Name() string { return Name }

type forCoreKey struct{}

// ForCore marks the context in which pods are on their way to core.
func ForCore(ctx context.Context) context.Context {
	return context.WithValue(ctx, forCoreKey{}, true)
}

func (plugin) PreEnqueue(ctx context.Context, _ *v1.Pod) *fwk.Status {
	if ctx.Value(forCoreKey{}) == nil {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "the YuniKorn core places this pod")
	}
	return nil
}

// EventsToRegister returns none, since no event opens the gate.
func (plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) { return nil, nil }
