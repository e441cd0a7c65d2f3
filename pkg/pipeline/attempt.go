package pipeline

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
)

// slowAfter is when a pod that waits for a plugin begins to say so.
const slowAfter = 2 * time.Second

// attempt is one pod's way to one node. Its Pod is a copy that names the node.
type attempt struct {
	*Pipeline
	Allocation
	ctx    context.Context
	cancel context.CancelCauseFunc
	began  time.Time

	// gang is nil for a pod that starts alone, and index is the pod's place in it.
	gang  *barrier
	index int

	state             fwk.CycleState
	assumed, reserved bool
	// permitted is closed once the Permit plugins have been called.
	permitted chan struct{}
	binding   atomic.Bool
	// outage is set if the API server did not answer.
	outage bool
}

func (p *Pipeline) newAttempt(allocation Allocation, gang *barrier, index int) *attempt {
	pod := *allocation.Pod
	pod.Spec.NodeName = allocation.Node
	allocation.Pod = &pod
	a := &attempt{Pipeline: p, Allocation: allocation, began: time.Now(), gang: gang, index: index, permitted: make(chan struct{})}
	parent := p.ctx
	if gang != nil {
		parent = gang.ctx
	}
	a.ctx, a.cancel = context.WithCancelCause(parent)
	return a
}

// decide runs the steps that every later decision must see.
func (a *attempt) decide() *cache.Failure {
	if a.Follows {
		return a.run(cache.StepAssume, a.assume)
	}
	if failure := a.filter(); failure != nil {
		return failure
	}
	if failure := a.run(cache.StepAssume, a.assume); failure != nil {
		return failure
	}
	return a.run(cache.StepReserve, a.reserve)
}

// finish runs the steps that may take long, and reports the outcome.
func (a *attempt) finish(failure *cache.Failure) {
	defer a.cancel(nil)
	defer a.gang.leave()
	if failure == nil && a.Follows {
		failure = a.follow()
	}
	if failure == nil {
		failure = a.run(cache.StepPermit, a.permit)
	}
	if failure == nil {
		failure = a.run(cache.StepPreBind, a.preBind)
	}
	if a.gang != nil {
		failure = a.awaitGang(failure)
	}
	if failure == nil {
		failure = a.run(cache.StepBind, a.bind)
	}
	if failure != nil {
		a.rollBack(failure)
		return
	}
	a.remove(a)
	a.opts.Bound(a.Pod.UID, a.Node)
	a.regardless(func(ctx context.Context) { a.framework.RunPostBindPlugins(ctx, a.state, a.Pod, a.Node) })
	a.activatePods()
}

// rollBack is where every failure ends. The cycle then releases the allocation and asks again.
func (a *attempt) rollBack(failure *cache.Failure) {
	if a.Pipeline.ctx.Err() != nil {
		return // Another scheduler may own the pod by now.
	}
	if a.reserved {
		a.regardless(func(ctx context.Context) {
			a.framework.RunReservePluginsUnreserve(kube.StartUnreserve(ctx), a.state, a.Pod, a.Node)
		})
	}
	if a.assumed {
		a.opts.Host.Forget(a.Pod)
	}
	a.remove(a)
	a.opts.RolledBack(a.Pod.UID, *failure)
}

func (a *attempt) filter() *cache.Failure {
	var status *fwk.Status
	if a.state, status = a.Filter(); !status.IsSuccess() {
		return a.failure(cache.StepFilter, status)
	}
	return nil
}

func (a *attempt) run(step cache.Step, plugins func() *fwk.Status) *cache.Failure {
	start := time.Now()
	status := predicates.Recovering(a.log, plugins)
	a.opts.Observe(string(step), time.Since(start), status.IsSuccess())
	if status.IsSuccess() {
		return nil
	}
	return a.failure(step, status)
}

// regardless runs plugins that must run even though the attempt was cancelled, and may sit out an outage.
func (a *attempt) regardless(plugins func(context.Context)) {
	predicates.Recovering(a.log, func() *fwk.Status {
		plugins(a.Pipeline.ctx)
		return nil
	})
}

func (a *attempt) assume() *fwk.Status {
	err := a.opts.Host.Assume(a.Pod)
	a.assumed = err == nil
	return fwk.AsStatus(err)
}

func (a *attempt) reserve() *fwk.Status {
	a.reserved = true
	if state, ok := a.state.(*framework.CycleState); ok {
		state.SetRecordPluginMetrics(true)
	}
	return a.framework.RunReservePluginsReserve(a.ctx, a.state, a.Pod, a.Node)
}

func (a *attempt) permit() *fwk.Status {
	if !a.hasPermit {
		return nil
	}
	timeouts, status := a.framework.RunPermitPlugins(a.ctx, a.state, a.Pod, a.Node)
	if status.IsWait() {
		a.framework.AddWaitingPod(a.Pod, timeouts)
	}
	close(a.permitted)
	a.activatePods()
	if !status.IsWait() {
		return status
	}
	defer a.announceIfSlow(cache.StepPermit).Stop()
	// The wait does not watch its context.
	defer context.AfterFunc(a.ctx, func() { a.framework.RejectWaitingPod(a.Pod.UID) })()
	return a.framework.WaitOnPermit(a.ctx, a.Pod)
}

func (a *attempt) preBind() *fwk.Status {
	status := a.framework.RunPreBindPreFlights(a.ctx, a.state, a.Pod, a.Node)
	if status.IsSkip() {
		return nil
	} else if !status.IsSuccess() {
		return status
	}
	// On the framework's workers, a panic could not be recovered.
	a.state.SetParallelPreBindPlugins(nil)
	defer a.announceIfSlow(cache.StepPreBind).Stop()
	return a.framework.RunPreBindPlugins(a.ctx, a.state, a.Pod, a.Node)
}

func (a *attempt) bind() *fwk.Status {
	a.binding.Store(true)
	if a.ctx.Err() != nil {
		return fwk.AsStatus(context.Cause(a.ctx))
	}
	ctx, requests := kube.StartBind(a.ctx, cmp.Or(a.opts.Host.Pod(a.Pod.UID), a.Pod))
	status := predicates.Recovering(a.log, func() *fwk.Status {
		return a.framework.RunBindPlugins(ctx, a.state, a.Pod, a.Node)
	})
	if status.IsSuccess() || a.boundAfterAll(requests.Unanswered() || unanswered(status)) {
		return nil
	}
	return status
}

func (a *attempt) announceIfSlow(step cache.Step) *time.Timer {
	return time.AfterFunc(slowAfter, func() { a.opts.Slow(a.Pod.UID, step) })
}

// activatePods wakes the pods that a plugin has asked for through the CycleState.
func (a *attempt) activatePods() {
	data, err := a.state.Read(framework.PodsToActivateKey)
	pods, ok := data.(*framework.PodsToActivate)
	if err != nil || !ok {
		return
	}
	pods.Lock()
	defer pods.Unlock()
	if len(pods.Map) > 0 {
		a.framework.Activate(a.log, pods.Map)
		clear(pods.Map)
	}
}
