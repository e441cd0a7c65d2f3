// Package numa keeps a pod off the nodes whose kubelet would refuse it with a
// TopologyAffinityError. It reads the reports that exporters write about the NUMA
// zones of nodes, and corrects each for the pods that have come and gone since.
//
// It is not for import. It may use only what any plugin can, and writes nothing.
package numa

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/pkg/plugin/store"
)

// Name is the plugin's name in a scheduler profile.
const Name = "NUMA"

const (
	stateKey fwk.StateKey = "PreFilter" + Name

	reasonNoRoom     = "node(s) had no NUMA zone with room for the pod"
	reasonTooLarge   = "node(s) had NUMA zones that cannot align the pod"
	reasonUnreadable = "node(s) had a NUMA report that cannot be read"
)

type plugin struct {
	records   *records
	residents *store.Store[[]resident]
	now       func() time.Time
}

var (
	_ fwk.PreFilterPlugin     = (*plugin)(nil)
	_ fwk.PreFilterExtensions = (*plugin)(nil)
	_ fwk.FilterPlugin        = (*plugin)(nil)
	_ fwk.ReservePlugin       = (*plugin)(nil)
	_ fwk.EnqueueExtensions   = (*plugin)(nil)
)

// Factory returns the plugin's factory, which passes the kinds of report to follow.
// The caller must have listed them before the first pod is scheduled.
func Factory(follow func(...kube.OptionalKind)) func(context.Context, runtime.Object, fwk.Handle) (fwk.Plugin, error) {
	return func(ctx context.Context, _ runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
		log, pods := klog.FromContext(ctx), handle.SharedInformerFactory().Core().V1().Pods().Informer()
		p := newPlugin(time.Now, func(refused map[string]*v1.Pod) { handle.Activate(log, refused) })
		// A cluster without reports pays for neither the handler nor the timer.
		start := sync.OnceFunc(func() {
			if _, err := pods.AddEventHandler(kube.Follow(func(*v1.Pod) {}, p.records.podEnded)); err != nil {
				log.Error(err, "Pods that end give their NUMA zones back only with the next report")
			}
			// No event tells that a report has had its time to take a pod in.
			go wait.Until(p.records.wake, reportDelay/2, ctx.Done())
		})
		follow(nodeResourceTopology().feed(log, p.records, start), numatopology().feed(log, p.records, start))
		return p, nil
	}
}

func newPlugin(now func() time.Time, activate func(map[string]*v1.Pod)) *plugin {
	return &plugin{now: now, records: newRecords(activate), residents: store.New(nil, appendResident)}
}

func (*plugin) Name() string { return Name }

// attempt is the cycle state of a pod that asks for something that a kubelet may align.
type attempt struct {
	demand *demand
	// removed are the pods that a what-if takes for gone, on any node.
	removed []resident
}

func (a *attempt) Clone() fwk.StateData { return &attempt{a.demand, slices.Clone(a.removed)} }

func readAttempt(state fwk.CycleState) (*attempt, *fwk.Status) {
	data, err := state.Read(stateKey)
	if a, ok := data.(*attempt); ok {
		return a, nil
	}
	return nil, fwk.AsStatus(fmt.Errorf("reading %s from the cycle state: %w", stateKey, err))
}

func (p *plugin) PreFilter(_ context.Context, state fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if !p.records.empty() {
		if d := demandOf(pod); d != nil {
			state.Write(stateKey, &attempt{demand: d})
			return nil, nil
		}
	}
	return nil, fwk.NewStatus(fwk.Skip)
}

func (p *plugin) PreFilterExtensions() fwk.PreFilterExtensions { return p }

// RemovePod notes a pod that the store will no longer show, but that the report may still contain.
func (p *plugin) RemovePod(_ context.Context, state fwk.CycleState, _ *v1.Pod, removed fwk.PodInfo, node fwk.NodeInfo) *fwk.Status {
	a, status := readAttempt(state)
	if status == nil && p.records.has(node.Node().Name) {
		a.removed = appendResident(a.removed, removed.GetPod())
	}
	return status
}

// AddPod has nothing to do, because a pod that the store shows counts as present.
func (*plugin) AddPod(context.Context, fwk.CycleState, *v1.Pod, fwk.PodInfo, fwk.NodeInfo) *fwk.Status {
	return nil
}

func (p *plugin) Filter(_ context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	a, status := readAttempt(state)
	if status != nil {
		return status
	}
	name := node.Node().Name
	return p.records.judge(name, pod, func(r *record) *fwk.Status {
		if r.unreadable {
			return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, reasonUnreadable)
		}
		if r.request(a.demand.peak).isZero() {
			return nil
		}
		removed := slices.DeleteFunc(slices.Clone(a.removed), func(other resident) bool { return other.node != name })
		states, unbound := r.estimate(p.residents.Get(node), removed, p.now())
		if _, always := r.admitInAnyOrder(states, append(unbound, a.demand)); always {
			return nil
		}
		if r.admit(r.allocatable, a.demand) == nil {
			return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, reasonTooLarge)
		}
		return fwk.NewStatus(fwk.Unschedulable, reasonNoRoom)
	})
}

// Reserve notes that the pod is newer than its node's report.
func (p *plugin) Reserve(_ context.Context, state fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	if _, err := state.Read(stateKey); err == nil {
		p.records.reserve(node, pod.UID)
	}
	return nil
}

func (p *plugin) Unreserve(_ context.Context, _ fwk.CycleState, pod *v1.Pod, node string) {
	p.records.unreserve(node, pod.UID)
}

// EventsToRegister names a bind too, since it fixes the order in which a kubelet sees its pods.
// The reports are not named: an informer for a kind that is missing would block the start-up.
func (p *plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{
		{Event: fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.Add | fwk.Delete}, QueueingHintFn: p.afterPodChange},
		{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add}},
	}, nil
}

func (p *plugin) afterPodChange(_ klog.Logger, _ *v1.Pod, before, after any) (fwk.QueueingHint, error) {
	changed, _ := after.(*v1.Pod)
	if changed == nil {
		changed, _ = before.(*v1.Pod)
	}
	if changed != nil && (!p.records.has(changed.Spec.NodeName) || demandOf(changed) == nil) {
		return fwk.QueueSkip, nil
	}
	return fwk.Queue, nil
}
