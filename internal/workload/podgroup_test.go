package workload

import (
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func untyped(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{metadata: {name: g, namespace: ns, resourceVersion: '7'}, kind: PodGroup, "+text+"}"), object); err != nil {
		t.Fatal(err)
	}
	return object
}

func TestNativeGroupOfKubernetes136(t *testing.T) {
	group := NewPodGroup(NativeGroup, untyped(t, "apiVersion: scheduling.k8s.io/v1alpha2, spec: {schedulingPolicy: {gang: {minCount: 4}}, disruptionMode: PodGroup}"))
	expect(t, "the quorum", group.Quorum, Quorum{Name: "g", Pods: 4, DisruptAll: true})
	_, patch := group.StatusPatch(Progress{Placed: 4}, time.Unix(0, 0))
	expect(t, "the patch", string(patch), `{"metadata":{"resourceVersion":"7"},"status":{"conditions":[`+
		`{"type":"PodGroupScheduled","status":"True","lastTransitionTime":"1970-01-01T00:00:00Z","reason":"Scheduled","message":""}]}}`)
}

func TestNativeConditionStaysTrue(t *testing.T) {
	group := NewPodGroup(NativeGroup, untyped(t, "apiVersion: scheduling.k8s.io/v1beta1, spec: {schedulingPolicy: {basic: {}}}, "+
		"status: {conditions: [{type: PodGroupInitiallyScheduled, status: 'True'}]}"))
	if _, patch := group.StatusPatch(Progress{Waiting: 1, Message: "no room"}, time.Now()); patch != nil {
		t.Errorf("it would be patched with %s", patch)
	}
}

func TestGroupsThatCannotBeUsed(t *testing.T) {
	for spec, cause := range map[string]string{
		"minMember: 1000000":                  "limit of 50000",
		"minResources: {memory: 1e999999999}": "out of range",
		"minResources: {cpu: -1}":             "negative",
		"subGroupPolicy: [{name: p, subGroupSize: 1000, minSubGroups: 1000}]":                        "limit of 50000",
		"subGroupPolicy: [{name: p, labelSelector: {matchExpressions: [{key: a, operator: Near}]}}]": `subGroupPolicy "p"`,
	} {
		err := NewPodGroup(VolcanoGroup, untyped(t, "apiVersion: scheduling.volcano.sh/v1beta1, spec: {"+spec+"}")).Unusable
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: the error is %v, and should name %s", spec, err, cause)
		}
	}
}

func TestMinResourcesUnderTheNamesOfAQuota(t *testing.T) {
	group := NewPodGroup(VolcanoGroup, untyped(t, "apiVersion: scheduling.volcano.sh/v1beta1, "+
		"spec: {minResources: {count/pods: 3, cpu: 6, requests.cpu: 6, limits.memory: 1Gi, requests.nvidia.com/gpu: 2}}"))
	expect(t, "the total", group.MinResources, Resources{ResourcePods: 3, ResourceCPU: 6000, "nvidia.com/gpu": 2})
}

func TestReserve(t *testing.T) {
	const gpu = "nvidia.com/gpu"
	for name, c := range map[string]struct {
		total, first, each Resources
		pods               int32
	}{
		"like the first pod":  {Resources{ResourceCPU: 32000, gpu: 32}, Resources{ResourceCPU: 8000, gpu: 8}, Resources{ResourceCPU: 8000, gpu: 8}, 3},
		"one for each device": {Resources{ResourceCPU: 17000, gpu: 4}, Resources{ResourceCPU: 1000}, Resources{ResourceCPU: 4000, gpu: 1}, 4},
		"a tiny driver":       {Resources{ResourceCPU: 4100}, Resources{ResourceCPU: 100}, Resources{ResourceCPU: 1000}, 4},
		"a count of pods":     {Resources{ResourceCPU: 9000, ResourcePods: 3}, Resources{ResourceCPU: 1000, ResourcePods: 1}, Resources{ResourceCPU: 4000}, 2},
		"a huge job":          {Resources{ResourceCPU: 1_001_000}, Resources{ResourceCPU: 1000}, Resources{ResourceCPU: 2000}, 500},
	} {
		want := &TaskGroup{Name: ReserveGroup, MinMember: c.pods, Resources: c.each.Add(Resources{ResourcePods: 1})}
		expect(t, name, (&Gang{MinResources: c.total}).Reserve(c.first, c.first), want)
	}
}

func TestAPodsOwnGroupComesBeforeTheJobControllers(t *testing.T) {
	pod := &v1.Pod{Spec: v1.PodSpec{SchedulingGroup: &v1.PodSchedulingGroup{PodGroupName: new("made")}}}
	pod.Namespace, pod.Labels = "ns", map[string]string{labelCoschedulingGroup: "written"}
	expect(t, "the group", GroupOf(pod), GroupKey{CoschedulingGroup, "ns", "written"})
}
