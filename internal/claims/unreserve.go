package claims

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
)

const retryInterval = 250 * time.Millisecond

func (*plugin) Reserve(context.Context, fwk.CycleState, *v1.Pod, string) *fwk.Status { return nil }

// Unreserve frees the devices of a pod that did not bind. DynamicResources leaves
// them allocated, which ties the pod to the node on which it has just failed and
// keeps them from other pods. It also tries only once to drop the reservation.
func (p *plugin) Unreserve(ctx context.Context, state fwk.CycleState, pod *v1.Pod, _ string) {
	for _, claim := range predicates.Claims(p.handle, pod) {
		var last error
		err := wait.PollUntilContextCancel(ctx, retryInterval, true, func(ctx context.Context) (bool, error) {
			last = p.free(ctx, claim, pod, !predicates.MayStillBind(state))
			hopeless := apierrors.IsForbidden(last) || apierrors.IsInvalid(last)
			return last == nil || hopeless, nil
		})
		if err != nil || last != nil {
			klog.FromContext(ctx).Error(last, "A claim stays allocated after a rollback", "claim", klog.KObj(claim), "pod", klog.KObj(pod))
		}
	}
}

func (p *plugin) free(ctx context.Context, known *resourcev1.ResourceClaim, pod *v1.Pod, deallocate bool) error {
	if seen, err := p.pods.Pods(pod.Namespace).Get(pod.Name); err == nil && seen.UID == pod.UID && seen.Spec.NodeName != "" {
		return nil
	}
	client := p.handle.ClientSet().ResourceV1().ResourceClaims(known.Namespace)
	claim, err := client.Get(ctx, known.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || (err == nil && (claim.UID != known.UID || claim.Status.Allocation == nil)) {
		return nil
	} else if err != nil {
		return err
	}
	consumers := len(claim.Status.ReservedFor)
	claim.Status.ReservedFor = slices.DeleteFunc(claim.Status.ReservedFor, func(c resourcev1.ResourceClaimConsumerReference) bool {
		return c.UID == pod.UID
	})
	if deallocate && len(claim.Status.ReservedFor) == 0 && !p.wantedByOthers(claim, pod) {
		claim.Status.Allocation, claim.Status.Devices = nil, nil
	} else if len(claim.Status.ReservedFor) == consumers {
		return nil
	}
	_, err = client.UpdateStatus(ctx, claim, metav1.UpdateOptions{})
	return err
}

// wantedByOthers reports whether another pod is about to use the claim's
// allocation. One whose own attempts fail is not: two such pods would hold it for good.
func (p *plugin) wantedByOthers(claim *resourcev1.ResourceClaim, pod *v1.Pod) bool {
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
