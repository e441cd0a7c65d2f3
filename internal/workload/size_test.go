package workload

import (
	"testing"

	v1 "k8s.io/api/core/v1"
)

func container(name, requests string) v1.Container {
	return v1.Container{Name: name, Resources: v1.ResourceRequirements{Requests: list(requests), Limits: list("cpu=99")}}
}

func sidecar(name, requests string) v1.Container {
	c := container(name, requests)
	c.RestartPolicy = new(v1.ContainerRestartPolicyAlways)
	return c
}

func holding(name, allocated, running string) v1.ContainerStatus {
	status := v1.ContainerStatus{Name: name, AllocatedResources: list(allocated)}
	if running != "" {
		status.Resources = &v1.ResourceRequirements{Requests: list(running)}
	}
	return status
}

func TestPodResources(t *testing.T) {
	type containers = []v1.Container
	type statuses = []v1.ContainerStatus
	pending := func(reason string) []v1.PodCondition {
		return []v1.PodCondition{{Type: v1.PodResizePending, Status: v1.ConditionTrue, Reason: reason}}
	}
	growing := v1.PodSpec{Containers: containers{container("a", "cpu=8")}}
	podLevel := func(requests string) v1.PodSpec {
		return v1.PodSpec{Containers: containers{container("a", "memory=5")}, Resources: &v1.ResourceRequirements{Requests: list(requests)}}
	}
	twoCPUs := &v1.ResourceRequirements{Requests: list("cpu=2 memory=1")}
	small := statuses{holding("a", "cpu=2", "cpu=1")}

	for name, tc := range map[string]struct {
		spec   v1.PodSpec
		status v1.PodStatus
		want   Resources
	}{
		"best effort": {spec: v1.PodSpec{Containers: containers{container("a", "memory=0")}}, want: Resources{}},
		"units": {
			spec: v1.PodSpec{Containers: containers{container("a", "cpu=0.25 memory=1500m nvidia.com/gpu=2 hugepages-2Mi=2Mi")}},
			want: Resources{"vcore": 250, "memory": 2, "nvidia.com/gpu": 2, "hugepages-2Mi": 2 << 20},
		},
		"sidecars run beside the containers": {
			spec: v1.PodSpec{InitContainers: containers{sidecar("s", "cpu=1")}, Containers: containers{container("a", "cpu=2"), container("b", "cpu=4")}},
			want: Resources{"vcore": 7000},
		},
		"an init container runs beside earlier sidecars": {
			spec: v1.PodSpec{
				InitContainers: containers{sidecar("s", "cpu=1"), container("i", "cpu=10 memory=1"), sidecar("t", "cpu=2")},
				Containers:     containers{container("a", "cpu=4 memory=5")},
			},
			want: Resources{"vcore": 11000, "memory": 5},
		},
		"pod-level requests, then overhead": {
			spec: v1.PodSpec{
				Containers: containers{container("a", "cpu=1 memory=5 nvidia.com/gpu=1")},
				Resources:  &v1.ResourceRequirements{Requests: list("memory=1.5Gi nvidia.com/gpu=9")},
				Overhead:   list("cpu=100m memory=1"),
			},
			want: Resources{"vcore": 1100, "memory": 3<<29 + 1, "nvidia.com/gpu": 1},
		},
		"a sum past int64": {
			spec: v1.PodSpec{Containers: containers{container("a", "cpu=1E memory=7Ei"), container("b", "memory=7Ei")}},
			want: Resources{"vcore": 1 << 45, "memory": 1 << 45},
		},
		"resize counts each container at its largest": {
			spec:   v1.PodSpec{Containers: containers{container("a", "cpu=1 memory=9"), container("b", "cpu=4")}},
			status: v1.PodStatus{ContainerStatuses: statuses{holding("b", "cpu=1", "cpu=1"), holding("a", "cpu=2", "cpu=3 memory=1")}},
			want:   Resources{"vcore": 7000, "memory": 9},
		},
		"resize of a sidecar": {
			spec:   v1.PodSpec{InitContainers: containers{sidecar("s", "")}, Containers: containers{container("a", "cpu=1")}},
			status: v1.PodStatus{InitContainerStatuses: statuses{holding("s", "cpu=2", "")}},
			want:   Resources{"vcore": 3000},
		},
		"a pod that shrinks at pod level": {podLevel("cpu=1"), v1.PodStatus{Resources: twoCPUs}, Resources{"vcore": 2000, "memory": 5}},
		"allocated at pod level":          {podLevel("cpu=1"), v1.PodStatus{Resources: twoCPUs, AllocatedResources: list("cpu=3")}, Resources{"vcore": 3000, "memory": 5}},
		"a pod that grows at pod level":   {podLevel("cpu=8"), v1.PodStatus{Resources: twoCPUs}, Resources{"vcore": 8000, "memory": 5}},
		"infeasible at pod level":         {podLevel("cpu=8"), v1.PodStatus{Resources: twoCPUs, Conditions: pending("Infeasible")}, Resources{"vcore": 2000, "memory": 5}},

		"deferred resize":               {growing, v1.PodStatus{ContainerStatuses: small, Conditions: pending("Deferred")}, Resources{"vcore": 8000}},
		"infeasible resize":             {growing, v1.PodStatus{ContainerStatuses: small, Conditions: pending("Infeasible")}, Resources{"vcore": 1000}},
		"infeasible, by an old kubelet": {growing, v1.PodStatus{ContainerStatuses: small, Resize: "Infeasible"}, Resources{"vcore": 1000}},
		"infeasible, with no status resources": {
			growing, v1.PodStatus{ContainerStatuses: statuses{holding("a", "cpu=2", "")}, Conditions: pending("Infeasible")}, Resources{"vcore": 8000},
		},
	} {
		t.Run(name, func(t *testing.T) {
			pod := &v1.Pod{Spec: tc.spec, Status: tc.status}
			before := pod.DeepCopy()
			tc.want["pods"] = 1
			expect(t, "size", PodResources(pod), tc.want)
			expect(t, "pod", pod, before)
		})
	}
}

func TestNodeResources(t *testing.T) {
	node := &v1.Node{Status: v1.NodeStatus{Capacity: list("cpu=8"), Allocatable: list("cpu=7500m memory=1Gi pods=110 nvidia.com/gpu=0")}}
	expect(t, "size", NodeResources(node), Resources{"vcore": 7500, "memory": 1 << 30, "pods": 110, "nvidia.com/gpu": 0})
}

// Kubernetes supports 150,000 pods on 5,000 nodes.
func TestSumsOfAbsurdSizesStayExact(t *testing.T) {
	absurd := "cpu=9E memory=8Ei example.com/widget=9E"
	pod := PodResources(&v1.Pod{Spec: v1.PodSpec{Containers: []v1.Container{container("a", absurd)}, Overhead: list(absurd)}})
	node := NodeResources(&v1.Node{Status: v1.NodeStatus{Allocatable: list(absurd)}})
	for count, size := range map[int64]Resources{150_000: pod, 5_000: node} {
		expect(t, "what is left when all others have gone", size.Scale(count).Sub(size.Scale(count-1)), size)
	}
}
