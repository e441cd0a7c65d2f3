package kube

import (
	"bytes"
	"context"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	resourceclient "k8s.io/client-go/kubernetes/typed/resource/v1"
)

type unreserveKey struct{}

// StartUnreserve returns the context for the Unreserve plugins, in which the client of [WithBindPreconditions] does not
// send the patch by which DynamicResources drops a reservation. That patch names no version, so if it landed late it
// would drop the reservation of the pod's next attempt. Bridle's own plugin has dropped this one before, by an update.
func StartUnreserve(ctx context.Context) context.Context {
	return context.WithValue(ctx, unreserveKey{}, true)
}

func (c bindingClient) ResourceV1() resourceclient.ResourceV1Interface {
	return unreservingResources{c.Interface.ResourceV1()}
}

type unreservingResources struct {
	resourceclient.ResourceV1Interface
}

func (c unreservingResources) ResourceClaims(namespace string) resourceclient.ResourceClaimInterface {
	return unreservingClaims{c.ResourceV1Interface.ResourceClaims(namespace)}
}

type unreservingClaims struct {
	resourceclient.ResourceClaimInterface
}

func (c unreservingClaims) Patch(
	ctx context.Context, name string, kind types.PatchType, patch []byte, opts metav1.PatchOptions, subresources ...string,
) (*resourcev1.ResourceClaim, error) {
	if ctx.Value(unreserveKey{}) != nil && bytes.Contains(patch, []byte(`"reservedFor": [ {"$patch": "delete"`)) {
		return &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: name}}, nil
	}
	return c.ResourceClaimInterface.Patch(ctx, name, kind, patch, opts, subresources...)
}
