package kubelet

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAdmit(t *testing.T) {
	const gpu = "example.com/gpu"
	node := &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "n1", Labels: map[string]string{"pool": "a"}},
		Spec:       v1.NodeSpec{Taints: []v1.Taint{{Key: "busy", Effect: v1.TaintEffectNoSchedule}}},
		Status: v1.NodeStatus{Allocatable: v1.ResourceList{
			v1.ResourceCPU: resource.MustParse("2"), v1.ResourcePods: resource.MustParse("3"), gpu: resource.MustParse("0"),
		}},
	}
	pod := func(name v1.ResourceName, quantity string, changes ...func(*v1.Pod)) *v1.Pod {
		pod := &v1.Pod{Spec: v1.PodSpec{Containers: []v1.Container{{
			Resources: v1.ResourceRequirements{Requests: v1.ResourceList{name: resource.MustParse(quantity)}},
		}}}}
		for _, change := range changes {
			change(pod)
		}
		return pod
	}
	hostPort := func(pod *v1.Pod) { pod.Spec.Containers[0].Ports = []v1.ContainerPort{{HostPort: 80}} }
	otherPool := func(pod *v1.Pod) { pod.Spec.NodeSelector = map[string]string{"pool": "b"} }
	backedByClaim := func(pod *v1.Pod) {
		pod.Status.ExtendedResourceClaimStatus = &v1.PodExtendedResourceClaimStatus{
			RequestMappings: []v1.ContainerExtendedResourceRequest{{ResourceName: gpu}},
		}
	}
	empty := pod("cpu", "0")

	tests := map[string]struct {
		pod        *v1.Pod
		neighbours []*v1.Pod
		want       string
	}{
		"exact fit":                     {pod("cpu", "1"), []*v1.Pod{pod("cpu", "1")}, ""},
		"one millicore too many":        {pod("cpu", "1001m"), []*v1.Pod{pod("cpu", "1")}, "OutOfcpu"},
		"no request on a shrunken node": {empty, []*v1.Pod{pod("cpu", "3")}, ""},
		"too many pods":                 {empty, []*v1.Pod{empty, empty, empty}, "OutOfpods"},
		"resource of the cluster's":     {pod("example.com/licence", "1"), nil, ""},
		"resource that has run out":     {pod(gpu, "1"), nil, "OutOf" + gpu},
		"resource that a claim brings":  {pod(gpu, "1", backedByClaim), nil, ""},
		"wrong node":                    {pod("cpu", "0", otherPool), nil, "NodeAffinity"},
		"taken host port":               {pod("cpu", "0", hostPort), []*v1.Pod{pod("cpu", "0", hostPort)}, "NodePorts"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			got := ""
			if rejection := admit(test.pod, node, test.neighbours); rejection != nil {
				got = rejection.Reason
			}
			if got != test.want {
				t.Errorf("got reason %q, want %q", got, test.want)
			}
		})
	}
}
