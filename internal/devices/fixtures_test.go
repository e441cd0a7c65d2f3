package devices

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

const (
	driver  = "example.com"
	gpuName = "example.com/gpu"
)

// amounts reads "gpu=2 ext=2", in which ext is gpuName and the rest are classes.
func amounts(text string) workload.Resources {
	r := workload.Resources{}
	for item := range strings.FieldsSeq(text) {
		name, number, _ := strings.Cut(item, "=")
		name = resourceName(name)
		if name == resourceName("ext") {
			name = gpuName
		}
		r[name], _ = strconv.ParseInt(number, 10, 64)
	}
	return r
}

// brief is the inverse of amounts.
func brief(list ...workload.Resources) string {
	texts := make([]string, len(list))
	for i, r := range list {
		texts[i] = strings.NewReplacer(resourcev1.ResourceDeviceClassPrefix, "", gpuName, "ext").Replace(r.String())
	}
	return strings.Join(texts, " | ")
}

func meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(name), ResourceVersion: "1"}
}

func selectors(expression string) []resourcev1.DeviceSelector {
	return []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: expression}}}
}

// modelIn selects devices by their one attribute, a letter.
func modelIn(models string) string {
	return fmt.Sprintf("%q.contains(device.attributes[%q].model)", models, driver)
}

func makeClass(name, expression string) *resourcev1.DeviceClass {
	return &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: resourcev1.DeviceClassSpec{Selectors: selectors(expression)}}
}

// standardClasses overlap: gpu, which provides gpuName, has all of big.
func standardClasses() []*resourcev1.DeviceClass {
	gpu := makeClass("gpu", modelIn("bs"))
	gpu.Spec.ExtendedResourceName = new(gpuName)
	return []*resourcev1.DeviceClass{gpu, makeClass("big", modelIn("b")), makeClass("fpga", modelIn("f")), makeClass("nic", modelIn("n"))}
}

// makeSlice has a device for each letter of models. With no node, all reach it.
// The pool is named after the slice.
func makeSlice(name, node, models string) *resourcev1.ResourceSlice {
	s := &resourcev1.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       resourcev1.ResourceSliceSpec{Driver: driver, Pool: resourcev1.ResourcePool{Name: name, ResourceSliceCount: 1}},
	}
	if node == "" {
		s.Spec.AllNodes = new(true)
	} else {
		s.Spec.NodeName = &node
	}
	for i, model := range models {
		s.Spec.Devices = append(s.Spec.Devices, resourcev1.Device{
			Name:       fmt.Sprintf("%c%d", model, i),
			Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{"model": {StringValue: new(string(model))}},
		})
	}
	return s
}

func inRack(rack string) *v1.NodeSelector {
	return &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{
		MatchExpressions: []v1.NodeSelectorRequirement{{Key: "rack", Operator: v1.NodeSelectorOpIn, Values: []string{rack}}},
	}}}
}

func gpus(count int64) v1.ResourceList {
	return v1.ResourceList{gpuName: *resource.NewQuantity(count, resource.DecimalSI)}
}

// makeNode is in a rack of its own name, and has a device plugin with plugged GPUs.
func makeNode(name string, plugged int64) *v1.Node {
	return &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"rack": name}},
		Status:     v1.NodeStatus{Allocatable: gpus(plugged)},
	}
}

// exactly asks for count devices, or for all if that is 0.
func exactly(class string, count int64) resourcev1.DeviceRequest {
	r := exactRequest(0, class, count)
	if count == 0 {
		r.Exactly.AllocationMode = resourcev1.DeviceAllocationModeAll
	}
	return r
}

func only(models string, r resourcev1.DeviceRequest) resourcev1.DeviceRequest {
	r.Exactly.Selectors = selectors(modelIn(models))
	return r
}

func admin(r resourcev1.DeviceRequest) resourcev1.DeviceRequest {
	r.Exactly.AdminAccess = new(true)
	return r
}

func firstOf(alternatives ...resourcev1.DeviceRequest) (r resourcev1.DeviceRequest) {
	for i, a := range alternatives {
		r.FirstAvailable = append(r.FirstAvailable, resourcev1.DeviceSubRequest{
			Name: fmt.Sprint("s", i), DeviceClassName: a.Exactly.DeviceClassName,
			AllocationMode: a.Exactly.AllocationMode, Count: a.Exactly.Count, Selectors: a.Exactly.Selectors,
		})
	}
	return r
}

func makeClaim(name string, requests ...resourcev1.DeviceRequest) *resourcev1.ResourceClaim {
	claim := claimFor(name, requests...).DeepCopy()
	claim.ObjectMeta = meta(name)
	for i := range requests {
		claim.Spec.Devices.Requests[i].Name = fmt.Sprint("r", i)
	}
	return claim
}

// allocated gives a copy of claim devices from a pool, all for one request.
func allocated(claim *resourcev1.ResourceClaim, request, pool string, devices ...string) *resourcev1.ResourceClaim {
	claim = claim.DeepCopy()
	claim.Status.Allocation = &resourcev1.AllocationResult{}
	for _, device := range devices {
		claim.Status.Allocation.Devices.Results = append(claim.Status.Allocation.Devices.Results,
			resourcev1.DeviceRequestAllocationResult{Request: request, Driver: driver, Pool: pool, Device: device})
	}
	return claim
}

func reserved(claim *resourcev1.ResourceClaim, pods ...string) *resourcev1.ResourceClaim {
	claim = claim.DeepCopy()
	for _, name := range pods {
		claim.Status.ReservedFor = append(claim.Status.ReservedFor, resourcev1.ResourceClaimConsumerReference{Resource: "pods", Name: name, UID: types.UID(name)})
	}
	return claim
}

func makePod(name string, claims ...string) *v1.Pod {
	pod := &v1.Pod{ObjectMeta: meta(name)}
	for i, claim := range claims {
		pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, v1.PodResourceClaim{Name: fmt.Sprint("c", i), ResourceClaimName: &claim})
	}
	return pod
}

func requesting(pod *v1.Pod, requests v1.ResourceList) *v1.Pod {
	pod.Spec.Containers = []v1.Container{{Resources: v1.ResourceRequirements{Requests: requests}}}
	return pod
}

// generated records the claim that the DRA plugin made for the pod's gpuName.
func generated(pod *v1.Pod, claim string) *v1.Pod {
	pod.Status.ExtendedResourceClaimStatus = &v1.PodExtendedResourceClaimStatus{
		ResourceClaimName: claim, RequestMappings: []v1.ContainerExtendedResourceRequest{{ResourceName: gpuName}},
	}
	return pod
}

func bound(pod *v1.Pod, node string, second int64) *v1.Pod {
	pod = pod.DeepCopy()
	pod.Spec.NodeName = node
	pod.Status.Conditions = []v1.PodCondition{{Type: v1.PodScheduled, Status: v1.ConditionTrue, LastTransitionTime: metav1.NewTime(time.Unix(second, 0))}}
	return pod
}

// newCluster has the standard classes, and nodes n0, n1... with the given devices.
func newCluster(nodes ...string) *Ledger {
	l := NewLedger()
	for _, class := range standardClasses() {
		l.SetClass(class)
	}
	for i, models := range nodes {
		name := fmt.Sprint("n", i)
		l.SetNode(makeNode(name, 0))
		l.SetSlice(makeSlice(name, name, models))
	}
	l.Changes()
	return l
}

func charged(l *Ledger, pod types.UID) string {
	return brief(l.Pod(pod).Candidates...)
}
