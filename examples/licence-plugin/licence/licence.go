// Package licence is a scheduler plugin for software that is licensed for a few
// numbered seats on each node. It gives each pod that needs one a seat of its
// own, and writes the number on the pod before the pod starts.
package licence

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"sync"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/bridle-scheduler/bridle/pkg/plugin/store"
)

const (
	// Name is the plugin's name in the scheduler's configuration.
	Name = "Licence"
	// Label, set to "true", marks a pod that needs a seat.
	Label = "example.com/needs-licence"
	// SeatAnnotation holds the pod's seat, counted from 1.
	SeatAnnotation = "example.com/licence-seat"
)

// Args are the plugin's arguments in the scheduler's configuration.
type Args struct {
	SeatsPerNode int `json:"seatsPerNode"`
}

// holders are the pods on a node that need a seat, each with the number in its
// annotation. That is 0, or left over from an earlier try, while a pod is only assumed.
type holders map[types.UID]int

type seat struct {
	node   string
	number int
}

type plugin struct {
	handle  fwk.Handle
	seats   int
	holders *store.Store[holders]

	mu sync.Mutex
	// reserved has a pod's seat from Reserve until the scheduler sees the annotation.
	reserved map[types.UID]seat
}

var (
	_ fwk.PreFilterPlugin   = (*plugin)(nil)
	_ fwk.FilterPlugin      = (*plugin)(nil)
	_ fwk.EnqueueExtensions = (*plugin)(nil)
	_ fwk.ReservePlugin     = (*plugin)(nil)
	_ fwk.PreBindPlugin     = (*plugin)(nil)
)

// New is the plugin's factory.
func New(_ context.Context, configuration runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	args := Args{SeatsPerNode: 1}
	if err := frameworkruntime.DecodeInto(configuration, &args); err != nil {
		return nil, fmt.Errorf("reading the arguments: %w", err)
	}
	if args.SeatsPerNode < 1 {
		return nil, fmt.Errorf("seatsPerNode is %d, but must be at least 1", args.SeatsPerNode)
	}
	return &plugin{
		handle:   handle,
		seats:    args.SeatsPerNode,
		holders:  store.New(func(*v1.Node) holders { return holders{} }, addHolder),
		reserved: map[types.UID]seat{},
	}, nil
}

func addHolder(h holders, pod *v1.Pod) holders {
	if needsSeat(pod) {
		h[pod.UID], _ = strconv.Atoi(pod.Annotations[SeatAnnotation])
	}
	return h
}

func needsSeat(pod *v1.Pod) bool {
	return pod.Labels[Label] == "true"
}

func (*plugin) Name() string { return Name }

// PreFilter spares other pods the Filter.
func (*plugin) PreFilter(_ context.Context, _ fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if !needsSeat(pod) {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	return nil, nil
}

// PreFilterExtensions are not needed: the store follows a what-if by itself.
func (*plugin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

// Filter passes a node that has a seat left.
func (p *plugin) Filter(_ context.Context, _ fwk.CycleState, _ *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	if len(p.holders.Get(node)) >= p.seats {
		return noSeat()
	}
	return nil
}

func noSeat() *fwk.Status {
	return fwk.NewStatus(fwk.Unschedulable, "node(s) had no free licence seat")
}

// EventsToRegister names what may give a refused pod a seat.
func (*plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{
		{Event: fwk.ClusterEvent{Resource: fwk.Pod, ActionType: fwk.Delete | fwk.UpdatePodLabel}},
		{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add}},
	}, nil
}

// Reserve takes the lowest free seat. It holds up all scheduling, so it calls no API.
func (p *plugin) Reserve(_ context.Context, state fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	if !needsSeat(pod) {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.reserved, func(uid types.UID, s seat) bool {
		number, present := p.holdersOf(s.node)[uid]
		return !present || number == s.number
	})

	taken := map[int]bool{}
	for uid, number := range p.holdersOf(node) {
		if s, found := p.reserved[uid]; found {
			number = s.number
		}
		if uid != pod.UID {
			taken[number] = true
		}
	}
	for number := 1; number <= p.seats; number++ {
		if !taken[number] {
			state.Write(Name, seat{node, number})
			p.reserved[pod.UID] = seat{node, number}
			return nil
		}
	}
	return noSeat()
}

func (p *plugin) holdersOf(name string) holders {
	node, err := p.handle.SnapshotSharedLister().NodeInfos().Get(name)
	if err != nil {
		return nil // The node is gone.
	}
	return p.holders.Get(node)
}

// Clone lets a seat pass from Reserve to PreBind in the cycle state.
func (s seat) Clone() fwk.StateData { return s }

func seatIn(state fwk.CycleState) (seat, bool) {
	data, _ := state.Read(Name)
	s, found := data.(seat)
	return s, found
}

// PreBindPreFlight spares other pods the PreBind.
func (*plugin) PreBindPreFlight(_ context.Context, state fwk.CycleState, _ *v1.Pod, _ string) (*fwk.PreBindPreFlightResult, *fwk.Status) {
	if _, found := seatIn(state); !found {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	return &fwk.PreBindPreFlightResult{AllowParallel: true}, nil
}

// PreBind writes the seat on the pod, which is also how it outlives a restart.
func (p *plugin) PreBind(ctx context.Context, state fwk.CycleState, pod *v1.Pod, _ string) *fwk.Status {
	s, found := seatIn(state)
	if !found {
		return nil
	}
	if err := p.annotate(ctx, pod, new(strconv.Itoa(s.number))); err != nil {
		return fwk.AsStatus(fmt.Errorf("writing licence seat %d: %w", s.number, err))
	}
	return nil
}

// Unreserve gives the seat back. It runs after any failure, also if Reserve did not.
func (p *plugin) Unreserve(ctx context.Context, state fwk.CycleState, pod *v1.Pod, _ string) {
	if _, found := seatIn(state); !found {
		return
	}
	// If this fails nothing is lost: only pods on a node hold seats.
	if err := p.annotate(ctx, pod, nil); err != nil && !apierrors.IsNotFound(err) {
		klog.FromContext(ctx).Error(err, "Could not take the licence seat off the pod", "pod", klog.KObj(pod))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.reserved, pod.UID)
}

// annotate sets the seat annotation, or removes it if value is nil. With the
// UID in it, the patch fails on a new pod of the same name.
func (p *plugin) annotate(ctx context.Context, pod *v1.Pod, value *string) error {
	type metadata struct {
		UID         types.UID          `json:"uid"`
		Annotations map[string]*string `json:"annotations"`
	}
	patch, err := json.Marshal(map[string]metadata{"metadata": {pod.UID, map[string]*string{SeatAnnotation: value}}})
	if err != nil {
		return err
	}
	_, err = p.handle.ClientSet().CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}
