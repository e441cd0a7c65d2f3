package claims

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	corelisters "k8s.io/client-go/listers/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
)

type clientHandle struct {
	fwk.Handle
	client kubernetes.Interface
}

func (h clientHandle) ClientSet() kubernetes.Interface { return h.client }

func TestFreeUndoesOnlyWhatIsSafe(t *testing.T) {
	user := func(name string) fixture.PodBuilder {
		return fixture.Pod(name).In("ns").Claim("gpu").With(func(pod *v1.Pod) { pod.UID = types.UID(name) })
	}
	failing := func(pod *v1.Pod) {
		pod.Status.Conditions = []v1.PodCondition{{Type: v1.PodScheduled, Reason: v1.PodReasonSchedulerError}}
	}
	for name, test := range map[string]struct {
		seen        fixture.PodBuilder
		reservedFor []types.UID

		allocated bool
		consumers int
	}{
		"its only user":          {seen: user("p"), reservedFor: []types.UID{"p"}},
		"a bind that has landed": {seen: user("p").On("n1"), reservedFor: []types.UID{"p"}, allocated: true, consumers: 1},
		"another reservation":    {seen: user("p"), reservedFor: []types.UID{"p", "other"}, allocated: true, consumers: 1},
		"another pod on its way": {seen: user("other"), reservedFor: []types.UID{"p"}, allocated: true},
		"another pod that fails": {seen: user("other").With(failing), reservedFor: []types.UID{"p"}},
	} {
		t.Run(name, func(t *testing.T) {
			claim := fixture.Claim("gpu").ResourceClaim
			claim.Namespace, claim.Status.Allocation = "ns", &resourcev1.AllocationResult{}
			for _, uid := range test.reservedFor {
				claim.Status.ReservedFor = append(claim.Status.ReservedFor, resourcev1.ResourceClaimConsumerReference{UID: uid})
			}
			client := fake.NewClientset(claim)
			pods := toolscache.NewIndexer(toolscache.MetaNamespaceKeyFunc, toolscache.Indexers{toolscache.NamespaceIndex: toolscache.MetaNamespaceIndexFunc})
			if err := pods.Add(test.seen.Pod); err != nil {
				t.Fatal(err)
			}
			p := &rollback{handle: clientHandle{client: client}, pods: corelisters.NewPodLister(pods)}

			if _, err := p.free(t.Context(), claim, user("p").Pod); err != nil {
				t.Fatal(err)
			}
			after, err := client.ResourceV1().ResourceClaims("ns").Get(t.Context(), "gpu", metav1.GetOptions{})
			if err != nil {
				t.Fatal(err)
			}
			if allocated := after.Status.Allocation != nil; allocated != test.allocated || len(after.Status.ReservedFor) != test.consumers {
				t.Errorf("allocated: %t, reserved for %v", allocated, after.Status.ReservedFor)
			}
		})
	}
}

func TestADeviceInAnotherClaimIsNotFree(t *testing.T) {
	claim := func(name string, result resourcev1.DeviceRequestAllocationResult) *resourcev1.ResourceClaim {
		c := fixture.Claim(name).ResourceClaim
		c.UID, c.Status.Allocation = types.UID(name), &resourcev1.AllocationResult{}
		c.Status.Allocation.Devices.Results = []resourcev1.DeviceRequestAllocationResult{result}
		return c
	}
	type result = resourcev1.DeviceRequestAllocationResult
	all := []*resourcev1.ResourceClaim{claim("holder", result{Device: "taken"}), fixture.Claim("unallocated").ResourceClaim}
	for pending, free := range map[*resourcev1.ResourceClaim]bool{
		claim("rival", result{Device: "taken"}):                         false,
		claim("holder", result{Device: "taken"}):                        true,
		claim("other", result{Device: "spare"}):                         true,
		claim("admin", result{Device: "taken", AdminAccess: new(true)}): true,
	} {
		if err := checkFree(pending, pending.Status.Allocation, all); (err == nil) != free {
			t.Errorf("claim %s: %v", pending.Name, err)
		}
	}
}
