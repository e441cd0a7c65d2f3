package harness

import (
	"testing"

	"github.com/apache/yunikorn-core/pkg/webservice/dao"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
)

// agreeing returns three accounts of one pod on one node.
func agreeing() *audit {
	node, pod := fixture.Node("n1").Node, fixture.Pod("p").CPU("1").On("n1").Pod
	pod.UID = "uid"
	size := func() usage { return usage{"vcore": 1000, "pods": 1} }
	allocations := []*dao.AllocationDAOInfo{{AllocationKey: "uid", ResourcePerAlloc: size()}}
	a := &audit{
		nodes:          map[string]*v1.Node{"n1": node},
		pods:           map[types.UID]*v1.Pod{"uid": pod},
		schedulerNames: []string{"yunikorn"},
		dump: StateDump{
			Applications: []*dao.ApplicationDAOInfo{{QueueName: "root", Allocations: allocations}},
			Queues:       []dao.PartitionQueueDAOInfo{{QueueName: "root", AllocatedResource: size()}},
			Nodes: []*dao.NodesDAOInfo{{Nodes: []*dao.NodeDAOInfo{{
				NodeID: "n1", Capacity: toUsage(node.Status.Allocatable), Allocated: size(), Allocations: allocations,
			}}}},
		},
	}
	a.dump.RMDiagnostics.Cache = CacheDump{
		Nodes: map[string]struct{ Pods []types.UID }{"n1": {Pods: []types.UID{"uid"}}},
		Pods:  map[types.UID]CachedPod{"uid": {Name: "p", State: "Bound", Node: "n1"}},
	}
	return a
}

func TestAuditFindsDisagreement(t *testing.T) {
	coreNode := func(a *audit) *dao.NodeDAOInfo { return a.dump.Nodes[0].Nodes[0] }
	for finding, spoil := range map[string]func(*audit){
		"whose pod is gone":           func(a *audit) { clear(a.pods) },
		"node n1, which is gone":      func(a *audit) { clear(a.nodes) },
		"node n2 is not in core":      func(a *audit) { a.nodes["n2"] = fixture.Node("n2").Node },
		`but it is on "n2"`:           func(a *audit) { a.pods["uid"].Spec.NodeName = "n2" },
		`but it is on ""`:             func(a *audit) { a.pods["uid"].Spec.NodeName = "" },
		"foreign pod p is on n1":      func(a *audit) { a.pods["uid"].Spec.SchedulerName = "other" },
		"pod p requests":              func(a *audit) { a.pods["uid"].Spec.Overhead = fixture.Resources("cpu", "1") },
		"is on n1, but not in core":   func(a *audit) { coreNode(a).Allocations = nil },
		"allocated on n1":             func(a *audit) { coreNode(a).Allocated["gpu"] = 1 },
		"occupied on n1":              func(a *audit) { coreNode(a).Occupied = usage{"vcore": 1} },
		"queue root counts":           func(a *audit) { a.dump.Queues[0].AllocatedResource["vcore"]++ },
		"but the cache has":           func(a *audit) { clear(a.dump.RMDiagnostics.Cache.Pods) },
		"is not on the cache's node ": func(a *audit) { clear(a.dump.RMDiagnostics.Cache.Nodes) },
	} {
		t.Run(finding, func(t *testing.T) {
			g, a := NewWithT(t), agreeing()
			a.agreement()
			g.Expect(a.err()).To(Succeed())
			spoil(a)
			a.agreement()
			g.Expect(a.err()).To(MatchError(ContainSubstring(finding)))
		})
	}
}

func TestAuditFindsUsageLeft(t *testing.T) {
	a := agreeing()
	a.emptiness()
	NewWithT(t).Expect(a.err()).To(MatchError(ContainSubstring("the root queue still holds")))
}

func TestDevicesAreExclusive(t *testing.T) {
	claims := func(results ...resourceapi.DeviceRequestAllocationResult) (all []*resourceapi.ResourceClaim) {
		for i := range results {
			claim := fixture.Claim("c").ResourceClaim
			claim.Status.Allocation = &resourceapi.AllocationResult{Devices: resourceapi.DeviceAllocationResult{Results: results[i : i+1]}}
			all = append(all, claim)
		}
		return all
	}
	device := resourceapi.DeviceRequestAllocationResult{Pool: "n1", Device: "gpu-0"}
	elsewhere, watched := device, device
	elsewhere.Pool, watched.AdminAccess = "n2", new(true)

	g := NewWithT(t)
	g.Expect(DevicesAreExclusive(claims(device, elsewhere, watched))).To(Succeed())
	g.Expect(DevicesAreExclusive(claims(device, device))).To(MatchError(ContainSubstring("n1/gpu-0")))
}
