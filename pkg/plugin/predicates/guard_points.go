package predicates

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// The guard's side of each extension point. None is called unless the plugin has it.

func (g *guard) PreEnqueue(ctx context.Context, pod *v1.Pod) *fwk.Status {
	return call(ctx, choosingTimeout, func(ctx context.Context) *fwk.Status {
		return g.plugin.(fwk.PreEnqueuePlugin).PreEnqueue(ctx, pod)
	})
}

// EventsToRegister gives a plugin without hints every event, as kube-scheduler does.
func (g *guard) EventsToRegister(ctx context.Context) ([]fwk.ClusterEventWithHint, error) {
	extension, ok := g.plugin.(fwk.EnqueueExtensions)
	if !ok {
		return framework.UnrollWildCardResource(), nil
	}
	registered, err := extension.EventsToRegister(ctx)
	events := make([]fwk.ClusterEventWithHint, len(registered))
	for i, event := range registered {
		events[i].Event = event.Event
		if event.QueueingHintFn == nil {
			continue
		}
		events[i].QueueingHintFn = func(log klog.Logger, pod *v1.Pod, before, after any) (fwk.QueueingHint, error) {
			hint, status := callFor(ctx, choosingTimeout, func(context.Context) (fwk.QueueingHint, *fwk.Status) {
				hint, err := event.QueueingHintFn(log, pod, before, after)
				return hint, fwk.AsStatus(err)
			})
			return hint, status.AsError()
		}
	}
	return events, err
}

func (g *guard) PreFilter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	return callFor(ctx, choosingTimeout, func(ctx context.Context) (*fwk.PreFilterResult, *fwk.Status) {
		return g.plugin.(fwk.PreFilterPlugin).PreFilter(ctx, state, pod, nodes)
	})
}

func (g *guard) PreFilterExtensions() fwk.PreFilterExtensions {
	if g.plugin.(fwk.PreFilterPlugin).PreFilterExtensions() == nil {
		return nil
	}
	return g
}

func (g *guard) AddPod(ctx context.Context, state fwk.CycleState, pod *v1.Pod, other fwk.PodInfo, node fwk.NodeInfo) *fwk.Status {
	return call(ctx, choosingTimeout, func(ctx context.Context) *fwk.Status {
		return g.plugin.(fwk.PreFilterPlugin).PreFilterExtensions().AddPod(ctx, state, pod, other, node)
	})
}

func (g *guard) RemovePod(ctx context.Context, state fwk.CycleState, pod *v1.Pod, other fwk.PodInfo, node fwk.NodeInfo) *fwk.Status {
	return call(ctx, choosingTimeout, func(ctx context.Context) *fwk.Status {
		return g.plugin.(fwk.PreFilterPlugin).PreFilterExtensions().RemovePod(ctx, state, pod, other, node)
	})
}

func (g *guard) Filter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	return call(ctx, choosingTimeout, func(ctx context.Context) *fwk.Status {
		return g.plugin.(fwk.FilterPlugin).Filter(ctx, state, pod, node)
	})
}

// PostFilter holds the snapshot still, since kube-scheduler lets a plugin read it here.
func (g *guard) PostFilter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	g.snapshot.Lock()
	defer g.snapshot.Unlock()
	return callFor(ctx, choosingTimeout, func(ctx context.Context) (*fwk.PostFilterResult, *fwk.Status) {
		return g.plugin.(fwk.PostFilterPlugin).PostFilter(ctx, state, pod, statuses)
	})
}

func (g *guard) PreScore(ctx context.Context, state fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) *fwk.Status {
	return call(ctx, choosingTimeout, func(ctx context.Context) *fwk.Status {
		return g.plugin.(fwk.PreScorePlugin).PreScore(ctx, state, pod, nodes)
	})
}

func (g *guard) Score(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	return callFor(ctx, choosingTimeout, func(ctx context.Context) (int64, *fwk.Status) {
		return g.plugin.(fwk.ScorePlugin).Score(ctx, state, pod, node)
	})
}

func (g *guard) ScoreExtensions() fwk.ScoreExtensions {
	if g.plugin.(fwk.ScorePlugin).ScoreExtensions() == nil {
		return nil
	}
	return g
}

func (g *guard) NormalizeScore(ctx context.Context, state fwk.CycleState, pod *v1.Pod, scores fwk.NodeScoreList) *fwk.Status {
	return call(ctx, choosingTimeout, func(ctx context.Context) *fwk.Status {
		return g.plugin.(fwk.ScorePlugin).ScoreExtensions().NormalizeScore(ctx, state, pod, scores)
	})
}

func (g *guard) Reserve(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	return call(ctx, choosingTimeout, func(ctx context.Context) *fwk.Status {
		return g.plugin.(fwk.ReservePlugin).Reserve(ctx, state, pod, node)
	})
}

func (g *guard) Unreserve(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node string) {
	g.callLogging(ctx, "Unreserve", func(ctx context.Context) {
		g.plugin.(fwk.ReservePlugin).Unreserve(ctx, state, pod, node)
	})
}

func (g *guard) Permit(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node string) (*fwk.Status, time.Duration) {
	wait, status := callFor(ctx, bindingTimeout, func(ctx context.Context) (time.Duration, *fwk.Status) {
		status, wait := g.plugin.(fwk.PermitPlugin).Permit(ctx, state, pod, node)
		return wait, status
	})
	return status, wait
}

func (g *guard) PreBindPreFlight(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node string) (*fwk.PreBindPreFlightResult, *fwk.Status) {
	return callFor(ctx, bindingTimeout, func(ctx context.Context) (*fwk.PreBindPreFlightResult, *fwk.Status) {
		return g.plugin.(fwk.PreBindPlugin).PreBindPreFlight(ctx, state, pod, node)
	})
}

func (g *guard) PreBind(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	return call(ctx, g.preBindTimeout, func(ctx context.Context) *fwk.Status {
		return g.plugin.(fwk.PreBindPlugin).PreBind(ctx, state, pod, node)
	})
}

func (g *guard) Bind(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	return call(ctx, bindingTimeout, func(ctx context.Context) *fwk.Status {
		return g.plugin.(fwk.BindPlugin).Bind(ctx, state, pod, node)
	})
}

func (g *guard) PostBind(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node string) {
	g.callLogging(ctx, "PostBind", func(ctx context.Context) {
		g.plugin.(fwk.PostBindPlugin).PostBind(ctx, state, pod, node)
	})
}
