// Package gpu is a simulated DRA driver. It describes its devices, and reports
// on those that must be attached before a pod may bind. It must not allocate:
// that is the scheduler's job.
package gpu

import (
	"fmt"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Driver is the driver's name, and that of the class of all its devices.
const Driver = "gpu.example.com"

// Attach says what becomes of a device with binding conditions once it is allocated.
type Attach string

// The outcomes of attaching.
const (
	// AttachReady meets the binding condition.
	AttachReady Attach = "ready"
	// AttachFailed withdraws the device and sets the failure condition.
	AttachFailed Attach = "failed"
	// AttachNever reports nothing.
	AttachNever Attach = "never"
)

// AnnotationAttach on a claim overrides the Attach of its devices.
const AnnotationAttach = "sandbox.bridle/attach"

const (
	attributeAttach   = "attach"
	conditionAttached = Driver + "/attached"
	conditionFailed   = Driver + "/attach-failed"
)

// Class returns a class of the driver's devices for which all CEL expressions hold.
func Class(name string, expressions ...string) *resourceapi.DeviceClass {
	return &resourceapi.DeviceClass{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: resourceapi.DeviceClassSpec{
			Selectors: Selectors(append([]string{fmt.Sprintf("device.driver == %q", Driver)}, expressions...)...),
		},
	}
}

// Selectors wraps CEL expressions.
func Selectors(expressions ...string) []resourceapi.DeviceSelector {
	var selectors []resourceapi.DeviceSelector
	for _, expression := range expressions {
		selectors = append(selectors, resourceapi.DeviceSelector{CEL: &resourceapi.CELDeviceSelector{Expression: expression}})
	}
	return selectors
}

// Slice returns a node's pool of devices, gpu-0 and up.
func Slice(node string, count int) *resourceapi.ResourceSlice {
	slice := &resourceapi.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{Name: node},
		Spec: resourceapi.ResourceSliceSpec{
			Driver:   Driver,
			NodeName: &node,
			Pool:     resourceapi.ResourcePool{Name: node, ResourceSliceCount: 1},
		},
	}
	for i := range count {
		slice.Spec.Devices = append(slice.Spec.Devices, resourceapi.Device{
			Name: fmt.Sprintf("gpu-%d", i),
			Attributes: map[resourceapi.QualifiedName]resourceapi.DeviceAttribute{
				"index": {IntValue: new(int64(i))},
				"model": {StringValue: new("standard")},
			},
			Capacity: map[resourceapi.QualifiedName]resourceapi.DeviceCapacity{"memory": {Value: resource.MustParse("80Gi")}},
		})
	}
	return slice
}

// RequireAttach gives a device of a Slice binding conditions.
func RequireAttach(device *resourceapi.Device, outcome Attach) {
	device.Attributes[attributeAttach] = resourceapi.DeviceAttribute{StringValue: new(string(outcome))}
	device.BindingConditions = []string{conditionAttached}
	device.BindingFailureConditions = []string{conditionFailed}
}
