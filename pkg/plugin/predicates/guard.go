package predicates

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
)

const (
	// choosingTimeout bounds a call during which every other pod waits.
	choosingTimeout = 5 * time.Second
	// bindingTimeout bounds a call during which only its own pod does.
	bindingTimeout = 30 * time.Second
	// returnGrace is how long a plugin has to return after its context has ended.
	returnGrace = time.Second
)

type guardOptions struct {
	snapshot       sync.Locker
	preBindTimeout time.Duration
}

// guard stands between the framework and a user's plugin. It turns a panic or a
// hang into an error for the one pod, also on the framework's own goroutines.
type guard struct {
	plugin fwk.Plugin
	guardOptions
}

// guarded wraps a plugin's factory. A guard has the methods of every extension
// point, so the factory closes those in the profile that the plugin lacks. The
// framework reads the profile only after it has called all factories.
func guarded(name string, factory frameworkruntime.PluginFactory, ours schedulerconfig.KubeSchedulerProfile, opts guardOptions) frameworkruntime.PluginFactory {
	return func(ctx context.Context, args runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
		plugin, err := factory(ctx, args, handle)
		if err != nil || handle.ProfileName() != ours.SchedulerName {
			return plugin, err
		}
		profile := ours.Plugins
		self := schedulerconfig.Plugin{Name: name}
		isSelf := func(p schedulerconfig.Plugin) bool { return p.Name == name }
		if is[fwk.QueueSortPlugin](plugin) && slices.ContainsFunc(profile.MultiPoint.Enabled, isSelf) &&
			!slices.ContainsFunc(profile.QueueSort.Disabled, isSelf) {
			return nil, refuseQueueSort(name)
		}
		for _, point := range []struct {
			name string
			set  *schedulerconfig.PluginSet
			has  bool
		}{
			{"preEnqueue", &profile.PreEnqueue, is[fwk.PreEnqueuePlugin](plugin)},
			{"preFilter", &profile.PreFilter, is[fwk.PreFilterPlugin](plugin)},
			{"filter", &profile.Filter, is[fwk.FilterPlugin](plugin)},
			{"postFilter", &profile.PostFilter, is[fwk.PostFilterPlugin](plugin)},
			{"preScore", &profile.PreScore, is[fwk.PreScorePlugin](plugin)},
			{"score", &profile.Score, is[fwk.ScorePlugin](plugin)},
			{"reserve", &profile.Reserve, is[fwk.ReservePlugin](plugin)},
			{"permit", &profile.Permit, is[fwk.PermitPlugin](plugin)},
			{"preBind", &profile.PreBind, is[fwk.PreBindPlugin](plugin)},
			{"bind", &profile.Bind, is[fwk.BindPlugin](plugin)},
			{"postBind", &profile.PostBind, is[fwk.PostBindPlugin](plugin)},
		} {
			switch {
			case point.has:
			case slices.ContainsFunc(point.set.Enabled, isSelf):
				return nil, fmt.Errorf("plugin %s does not extend %s", name, point.name)
			default:
				point.set.Disabled = append(point.set.Disabled, self)
			}
		}
		return &guard{plugin, opts}, nil
	}
}

func is[T any](plugin fwk.Plugin) bool {
	_, ok := plugin.(T)
	return ok
}

func (g *guard) Name() string { return g.plugin.Name() }

func (g *guard) Close() error {
	if closer, ok := g.plugin.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

// callFor runs a plugin's method on a goroutine of its own, which it abandons if it does not return.
func callFor[T any](ctx context.Context, timeout time.Duration, method func(context.Context) (T, *fwk.Status)) (T, *fwk.Status) {
	type answer struct {
		value  T
		status *fwk.Status
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	answered := make(chan answer, 1)
	go func() {
		var a answer
		a.status = Recovering(klog.FromContext(ctx), func() (status *fwk.Status) {
			a.value, status = method(ctx)
			return status
		})
		answered <- a
	}()
	select {
	case a := <-answered:
		return a.value, a.status
	case <-ctx.Done():
	}
	select {
	case a := <-answered:
		return a.value, a.status
	case <-time.After(returnGrace):
		var none T
		return none, fwk.AsStatus(fmt.Errorf("the plugin did not return: %w", context.Cause(ctx)))
	}
}

func call(ctx context.Context, timeout time.Duration, method func(context.Context) *fwk.Status) *fwk.Status {
	_, status := callFor(ctx, timeout, func(ctx context.Context) (struct{}, *fwk.Status) { return struct{}{}, method(ctx) })
	return status
}

// callLogging is for the methods that cannot fail.
func (g *guard) callLogging(ctx context.Context, step string, method func(context.Context)) {
	status := call(ctx, bindingTimeout, func(ctx context.Context) *fwk.Status {
		method(ctx)
		return nil
	})
	if !status.IsSuccess() {
		klog.FromContext(ctx).Error(status.AsError(), "A plugin failed", "plugin", g.Name(), "step", step)
	}
}
