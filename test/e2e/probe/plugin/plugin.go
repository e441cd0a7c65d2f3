// Package plugin is an ordinary kube-scheduler plugin that reports each call to
// a spec and does as it is told. It must decide nothing itself.
package plugin

import (
	"context"
	"crypto/rand"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/bridle-scheduler/bridle/test/e2e/probe/protocol"
)

type probe struct {
	url    string
	handle fwk.Handle
}

var _ interface {
	fwk.PreEnqueuePlugin
	fwk.PreFilterPlugin
	fwk.FilterPlugin
	fwk.PostFilterPlugin
	fwk.PreScorePlugin
	fwk.ScorePlugin
	fwk.ReservePlugin
	fwk.PermitPlugin
	fwk.PreBindPlugin
	fwk.BindPlugin
	fwk.PostBindPlugin
} = probe{}

// New is the plugin's factory.
func New(_ context.Context, configuration runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	var args protocol.Args
	if err := frameworkruntime.DecodeInto(configuration, &args); err != nil {
		return nil, err
	}
	return probe{args.URL, handle}, nil
}

// cycle marks a CycleState.
type cycle string

func (c cycle) Clone() fwk.StateData { return c }

func (probe) Name() string                                 { return protocol.PluginName }
func (probe) PreFilterExtensions() fwk.PreFilterExtensions { return nil }
func (probe) ScoreExtensions() fwk.ScoreExtensions         { return nil }

func (p probe) PreEnqueue(ctx context.Context, pod *v1.Pod) *fwk.Status {
	return p.call(ctx, protocol.PreEnqueue, nil, pod, "")
}

func (p probe) PreFilter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	state.Write(protocol.PluginName, cycle(rand.Text()))
	return nil, p.call(ctx, protocol.PreFilter, state, pod, "")
}

func (p probe) Filter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	return p.call(ctx, protocol.Filter, state, pod, node.Node().Name)
}

func (p probe) PostFilter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, _ fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	return nil, passAs(fwk.Unschedulable, p.call(ctx, protocol.PostFilter, state, pod, ""))
}

func (p probe) PreScore(ctx context.Context, state fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) *fwk.Status {
	return p.call(ctx, protocol.PreScore, state, pod, "")
}

func (p probe) Score(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	a, err := p.ask(ctx, protocol.Score, state, pod, node.Node().Name)
	if err != nil {
		return 0, fwk.AsStatus(err)
	}
	return a.Score, a.await(ctx)
}

func (p probe) Reserve(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	return p.call(ctx, protocol.Reserve, state, pod, node)
}

func (p probe) Unreserve(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node string) {
	p.call(ctx, protocol.Unreserve, state, pod, node)
}

func (p probe) Permit(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node string) (*fwk.Status, time.Duration) {
	a, err := p.ask(ctx, protocol.Permit, state, pod, node)
	if err != nil {
		return fwk.AsStatus(err), 0
	}
	if a.Outcome != protocol.Wait {
		return a.await(ctx), 0
	}
	go p.allowAfter(context.WithoutCancel(ctx), a, pod)
	return fwk.NewStatus(fwk.Wait), a.Timeout
}

// allowAfter looks for the waiting pod more than once, because the scheduler
// lists it only after Permit has returned.
func (p probe) allowAfter(ctx context.Context, a *answer, pod *v1.Pod) {
	ctx, cancel := context.WithTimeout(ctx, a.Timeout)
	defer cancel()
	for a.await(ctx); ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		if waiting := p.handle.GetWaitingPod(pod.UID); waiting != nil {
			waiting.Allow(protocol.PluginName)
			return
		}
	}
}

func (probe) PreBindPreFlight(context.Context, fwk.CycleState, *v1.Pod, string) (*fwk.PreBindPreFlightResult, *fwk.Status) {
	return &fwk.PreBindPreFlightResult{}, nil
}

func (p probe) PreBind(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	return p.call(ctx, protocol.PreBind, state, pod, node)
}

func (p probe) Bind(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	return passAs(fwk.Skip, p.call(ctx, protocol.Bind, state, pod, node))
}

func (p probe) PostBind(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node string) {
	p.call(ctx, protocol.PostBind, state, pod, node)
}

// passAs is for the steps at which success would claim work that was not done.
func passAs(code fwk.Code, status *fwk.Status) *fwk.Status {
	if status.IsSuccess() {
		return fwk.NewStatus(code)
	}
	return status
}
