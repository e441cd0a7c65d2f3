package claims

import (
	"context"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
)

const retryInterval, watchInterval = 250 * time.Millisecond, 10 * time.Millisecond

// RollbackName is the name of the plugin that frees claims. It must come after
// DynamicResources, to Unreserve before it: that plugin keeps other pods off the
// devices only until then, and a write that seemed to fail may have taken them.
const RollbackName = "BridleClaimRollback"

type rollback struct {
	handle fwk.Handle
	pods   corelisters.PodLister
}

// NewRollback is that plugin's factory.
func NewRollback(_ context.Context, _ runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	return &rollback{handle, handle.SharedInformerFactory().Core().V1().Pods().Lister()}, nil
}

func (*rollback) Name() string { return RollbackName }

// EventsToRegister returns none, since the plugin refuses no pod.
func (*rollback) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return nil, nil
}

// Unreserve frees the devices of a pod that did not bind. DynamicResources leaves
// them allocated, which ties the pod to the node on which it has just failed and
// keeps them from other pods. It also tries only once to drop the reservation.
func (p *rollback) Unreserve(ctx context.Context, _ fwk.CycleState, pod *v1.Pod, _ string) {
	for _, claim := range append(predicates.Claims(p.handle, pod), p.generated(ctx, pod)...) {
		var latest *resourcev1.ResourceClaim
		var last error
		err := wait.PollUntilContextCancel(ctx, retryInterval, true, func(ctx context.Context) (bool, error) {
			latest, last = p.free(ctx, claim, pod)
			hopeless := apierrors.IsForbidden(last) || apierrors.IsInvalid(last)
			return last == nil || hopeless, nil
		})
		if err != nil || last != nil {
			klog.FromContext(ctx).Error(last, "A claim stays allocated after a rollback", "claim", klog.KObj(claim), "pod", klog.KObj(pod))
		} else if latest != nil {
			p.awaitSeen(ctx, latest)
		}
	}
}

// generated returns the claims that DynamicResources has made for a pod's extended resources.
func (p *rollback) generated(ctx context.Context, pod *v1.Pod) (claims []*resourcev1.ResourceClaim) {
	classes := p.handle.SharedDRAManager().DeviceClassResolver()
	requests := slices.Collect(maps.Keys(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})))
	if !slices.ContainsFunc(requests, func(name v1.ResourceName) bool { return classes.GetDeviceClass(name) != nil }) {
		return nil
	}
	// The watch may not have shown them yet. This fails only when the scheduler ends.
	_ = wait.PollUntilContextCancel(ctx, retryInterval, true, func(ctx context.Context) (bool, error) {
		list, err := p.handle.ClientSet().ResourceV1().ResourceClaims(pod.Namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return apierrors.IsForbidden(err), nil
		}
		for i := range list.Items {
			if claim := &list.Items[i]; metav1.IsControlledBy(claim, pod) && metav1.HasAnnotation(claim.ObjectMeta, resourcev1.ExtendedResourceClaimAnnotation) {
				claims = append(claims, claim)
			}
		}
		return true, nil
	})
	return claims
}

// awaitSeen keeps later attempts from an older state of the claim. Finding its
// pod in reservedFor there, DynamicResources would bind it without any device.
func (p *rollback) awaitSeen(ctx context.Context, latest *resourcev1.ResourceClaim) {
	// This fails only if the claim has gone, or the scheduler ends.
	_ = wait.PollUntilContextCancel(ctx, watchInterval, true, func(context.Context) (bool, error) {
		seen, err := p.handle.SharedDRAManager().ResourceClaims().Get(latest.Namespace, latest.Name)
		if err != nil {
			return false, err
		}
		order, err := resourceversion.CompareResourceVersion(seen.ResourceVersion, latest.ResourceVersion)
		return order >= 0, err
	})
}

// free returns the claim as it leaves it, or nil if the pod will not use it again.
func (p *rollback) free(ctx context.Context, known *resourcev1.ResourceClaim, pod *v1.Pod) (*resourcev1.ResourceClaim, error) {
	if seen, err := p.pods.Pods(pod.Namespace).Get(pod.Name); err == nil && seen.UID == pod.UID && seen.Spec.NodeName != "" {
		return nil, nil
	}
	client := p.handle.ClientSet().ResourceV1().ResourceClaims(known.Namespace)
	claim, err := client.Get(ctx, known.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) || (err == nil && claim.UID != known.UID):
		return nil, nil
	case err != nil:
		return nil, err
	case AwaitsAllocation(claim):
		return RevokeAllocation(ctx, p.handle.ClientSet(), claim)
	case claim.Status.Allocation == nil:
		return claim, nil
	}
	consumers := len(claim.Status.ReservedFor)
	claim.Status.ReservedFor = slices.DeleteFunc(claim.Status.ReservedFor, func(c resourcev1.ResourceClaimConsumerReference) bool {
		return c.UID == pod.UID
	})
	if len(claim.Status.ReservedFor) == 0 && !p.wantedByOthers(claim, pod) {
		claim.Status.Allocation, claim.Status.Devices = nil, nil
	} else if len(claim.Status.ReservedFor) == consumers {
		return claim, nil
	}
	return client.UpdateStatus(ctx, claim, metav1.UpdateOptions{})
}

// AwaitsAllocation reports whether a write that allocates a claim may be on its way.
// DynamicResources makes that write right after it has added its finalizer.
func AwaitsAllocation(claim *resourcev1.ResourceClaim) bool {
	return claim.Status.Allocation == nil && slices.Contains(claim.Finalizers, resourcev1.Finalizer)
}

// RevokeAllocation makes such a write conflict, by removing the finalizer.
func RevokeAllocation(ctx context.Context, client kubernetes.Interface, claim *resourcev1.ResourceClaim) (*resourcev1.ResourceClaim, error) {
	claim = claim.DeepCopy()
	claim.Finalizers = slices.DeleteFunc(claim.Finalizers, func(name string) bool { return name == resourcev1.Finalizer })
	return client.ResourceV1().ResourceClaims(claim.Namespace).Update(ctx, claim, metav1.UpdateOptions{})
}

// wantedByOthers reports whether another pod is about to use the claim's
// allocation. One whose own attempts fail is not: two such pods would hold it for good.
func (p *rollback) wantedByOthers(claim *resourcev1.ResourceClaim, pod *v1.Pod) bool {
	if metav1.IsControlledBy(claim, pod) {
		return false
	}
	pods, err := p.pods.Pods(claim.Namespace).List(labels.Everything())
	return err != nil || slices.ContainsFunc(pods, func(other *v1.Pod) bool {
		uses := slices.ContainsFunc(other.Spec.ResourceClaims, func(c v1.PodResourceClaim) bool {
			return c.ResourceClaimName != nil && *c.ResourceClaimName == claim.Name
		})
		failing := slices.ContainsFunc(other.Status.Conditions, func(c v1.PodCondition) bool {
			return c.Type == v1.PodScheduled && c.Reason == v1.PodReasonSchedulerError
		})
		return uses && other.UID != pod.UID && !failing
	})
}
