package gpu

import (
	"context"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	resourcelisters "k8s.io/client-go/listers/resource/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/bridle-scheduler/bridle/internal/sandbox/reconcile"
)

type attacher struct {
	client kubernetes.Interface
	claims resourcelisters.ResourceClaimLister
}

// Start attaches allocated devices until ctx ends. The caller starts the factory.
func Start(ctx context.Context, client kubernetes.Interface, factory informers.SharedInformerFactory) error {
	claims := factory.Resource().V1().ResourceClaims()
	return reconcile.Watch(ctx, claims.Informer(), attacher{client, claims.Lister()}.sync)
}

// sync reports on one device. The write brings the claim back for the next.
func (a attacher) sync(ctx context.Context, name cache.ObjectName) error {
	claim, err := a.claims.ResourceClaims(name.Namespace).Get(name.Name)
	if err != nil || claim.Status.Allocation == nil {
		return err
	}
	for _, result := range claim.Status.Allocation.Devices.Results {
		if result.Driver != Driver || len(result.BindingConditions) == 0 || reported(claim, result) {
			continue
		}
		slice, index, err := a.find(ctx, result)
		if err != nil {
			return err
		}
		if slice == nil {
			return a.report(ctx, claim, result, conditionFailed, "DeviceGone")
		}
		outcome, overridden := claim.Annotations[AnnotationAttach]
		if !overridden {
			outcome = ptr.Deref(slice.Spec.Devices[index].Attributes[attributeAttach].StringValue, "")
		}
		switch Attach(outcome) {
		case AttachReady:
			return a.report(ctx, claim, result, conditionAttached, "Attached")
		case AttachFailed:
			// While the device is on offer, the allocator would pick it again.
			slice.Spec.Devices = slices.Delete(slice.Spec.Devices, index, index+1)
			if _, err := a.client.ResourceV1().ResourceSlices().Update(ctx, slice, metav1.UpdateOptions{}); err != nil {
				return err
			}
			return a.report(ctx, claim, result, conditionFailed, "DeviceGone")
		case AttachNever:
		}
	}
	return nil
}

func reported(claim *resourceapi.ResourceClaim, result resourceapi.DeviceRequestAllocationResult) bool {
	return slices.ContainsFunc(claim.Status.Devices, func(status resourceapi.AllocatedDeviceStatus) bool {
		return status.Driver == Driver && status.Pool == result.Pool && status.Device == result.Device
	})
}

// find asks the API server, since a cache could lack a slice that the scheduler has seen.
func (a attacher) find(ctx context.Context, result resourceapi.DeviceRequestAllocationResult) (*resourceapi.ResourceSlice, int, error) {
	list, err := a.client.ResourceV1().ResourceSlices().List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector(resourceapi.ResourceSliceSelectorDriver, Driver).String(),
	})
	if err != nil {
		return nil, 0, err
	}
	for _, slice := range list.Items {
		index := slices.IndexFunc(slice.Spec.Devices, func(device resourceapi.Device) bool { return device.Name == result.Device })
		if slice.Spec.Pool.Name == result.Pool && index >= 0 {
			return &slice, index, nil
		}
	}
	return nil, 0, nil
}

func (a attacher) report(ctx context.Context, claim *resourceapi.ResourceClaim, result resourceapi.DeviceRequestAllocationResult, condition, reason string) error {
	claim = claim.DeepCopy()
	claim.Status.Devices = append(claim.Status.Devices, resourceapi.AllocatedDeviceStatus{
		Driver:     Driver,
		Pool:       result.Pool,
		Device:     result.Device,
		ShareID:    (*string)(result.ShareID),
		Conditions: []metav1.Condition{{Type: condition, Status: metav1.ConditionTrue, Reason: reason, LastTransitionTime: metav1.Now()}},
	})
	_, err := a.client.ResourceV1().ResourceClaims(claim.Namespace).UpdateStatus(ctx, claim, metav1.UpdateOptions{})
	return err
}
