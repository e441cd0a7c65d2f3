// Package claims is two small plugins beside kube-scheduler's DynamicResources and
// VolumeBinding. One does what they leave undone after a failed attempt, and one
// names the claim where they would not. Neither allocates or binds anything.
//
// It is not for import from outside Bridle.
package claims

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/component-helpers/storage/volume"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/bridle-scheduler/bridle/internal/devices"
	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
)

// Name is the plugin's name. It must come before VolumeBinding, to give the better reason.
const Name = "BridleClaims"

type plugin struct {
	handle  fwk.Handle
	volumes corelisters.PersistentVolumeClaimLister
}

// New is the plugin's factory.
func New(_ context.Context, _ runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	return &plugin{handle: handle, volumes: handle.SharedInformerFactory().Core().V1().PersistentVolumeClaims().Lister()}, nil
}

func (*plugin) Name() string { return Name }

func (*plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{
		{Event: fwk.ClusterEvent{Resource: fwk.PersistentVolumeClaim, ActionType: fwk.Add | fwk.Update}},
		{Event: fwk.ClusterEvent{Resource: fwk.ResourceClaim, ActionType: fwk.Add | fwk.Update}},
		{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add}},
	}, nil
}

// pin is a volume that an earlier attempt has ordered for one node.
type pin struct{ claim, node string }

func (p pin) Clone() fwk.StateData { return p }

// PreFilter refuses a pod whose claims can go nowhere.
func (p *plugin) PreFilter(_ context.Context, state fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	for _, claim := range predicates.Claims(p.handle, pod) {
		// DynamicResources would let the pod through, and fail its PreBind for ever.
		if !devices.HasRoomFor(claim, pod.UID) {
			return nil, refusal("resourceclaim %q cannot be shared by more pods: its reservedFor list is full", claim.Name)
		}
	}
	pinned, found := p.pinOf(pod)
	if !found {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	if _, err := p.handle.SnapshotSharedLister().NodeInfos().Get(pinned.node); err != nil {
		return nil, refusal("persistentvolumeclaim %q is being provisioned for node %s, which is gone", pinned.claim, pinned.node)
	}
	state.Write(Name, pinned)
	return nil, nil
}

func (*plugin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

func (p *plugin) pinOf(pod *v1.Pod) (pin, bool) {
	for i := range pod.Spec.Volumes {
		var name string
		switch v := &pod.Spec.Volumes[i]; {
		case v.PersistentVolumeClaim != nil:
			name = v.PersistentVolumeClaim.ClaimName
		case v.Ephemeral != nil:
			name = ephemeral.VolumeClaimName(pod, v)
		default:
			continue
		}
		claim, err := p.volumes.PersistentVolumeClaims(pod.Namespace).Get(name)
		if err == nil && claim.Spec.VolumeName == "" && claim.Annotations[volume.AnnSelectedNode] != "" {
			return pin{name, claim.Annotations[volume.AnnSelectedNode]}, true
		}
	}
	return pin{}, false
}

// Filter refuses the nodes that VolumeBinding would, with a reason that names the claim.
func (*plugin) Filter(_ context.Context, state fwk.CycleState, _ *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	data, err := state.Read(Name)
	if pinned, ok := data.(pin); ok && pinned.node != node.Node().Name {
		return refusal("node(s) were not %s, for which persistentvolumeclaim %q is being provisioned", pinned.node, pinned.claim)
	}
	return fwk.AsStatus(err)
}

func refusal(format string, args ...any) *fwk.Status {
	return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, fmt.Sprintf(format, args...))
}
