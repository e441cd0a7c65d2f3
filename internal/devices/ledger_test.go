package devices

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

type requests = []resourcev1.DeviceRequest

func TestWhatANodeOffers(t *testing.T) {
	type slices = []*resourcev1.ResourceSlice
	edit := func(s *resourcev1.ResourceSlice, change func(*resourcev1.ResourceSliceSpec)) *resourcev1.ResourceSlice {
		change(&s.Spec)
		return s
	}
	for name, test := range map[string]struct {
		slices  slices
		plugged int64
		want    string
	}{
		"no devices":           {nil, 0, ""},
		"overlapping classes":  {slices{makeSlice("a", "n", "bbsfx")}, 0, "big=2 fpga=1 gpu=3 ext=3"},
		"another node's":       {slices{makeSlice("a", "other", "f")}, 0, ""},
		"a device plugin":      {nil, 4, "gpu=4"},
		"a plugin and a slice": {slices{makeSlice("a", "n", "s")}, 4, "gpu=5 ext=1"},
		"on the network":       {slices{makeSlice("a", "", "ff"), makeSlice("b", "n", "f")}, 0, "fpga=3"},
		"by node selector": {slices{
			edit(makeSlice("a", "", "f"), func(s *resourcev1.ResourceSliceSpec) { s.AllNodes, s.NodeSelector = nil, inRack("n") }),
			edit(makeSlice("b", "", "n"), func(s *resourcev1.ResourceSliceSpec) { s.AllNodes, s.NodeSelector = nil, inRack("other") }),
		}, 0, "fpga=1"},
		"device by device": {slices{edit(makeSlice("a", "", "ffff"), func(s *resourcev1.ResourceSliceSpec) {
			s.AllNodes, s.PerDeviceNodeSelection = nil, new(true)
			s.Devices[0].NodeName, s.Devices[1].NodeName = new("n"), new("other")
			s.Devices[2].AllNodes, s.Devices[3].NodeSelector = new(true), inRack("other")
		})}, 0, "fpga=2"},
		"shareable": {slices{edit(makeSlice("a", "n", "n"), func(s *resourcev1.ResourceSliceSpec) {
			s.Devices[0].AllowMultipleAllocations = new(true)
		})}, 0, "nic=4096"},
		"an old generation": {slices{makeSlice("a", "n", "fff"), edit(makeSlice("b", "n", "n"), func(s *resourcev1.ResourceSliceSpec) {
			s.Pool.Name, s.Pool.Generation = "a", 1
		})}, 0, "nic=1"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newCluster()
			l.SetNode(makeNode("n", test.plugged))
			for _, s := range test.slices {
				l.SetSlice(s)
			}
			NewWithT(t).Expect(brief(l.Node("n"))).To(Equal(test.want))
		})
	}
}

func TestCandidatesOfAPendingPod(t *testing.T) {
	for name, test := range map[string]struct {
		nodes    string
		requests requests
		want     string
	}{
		"exact count":           {"ffff", requests{exactly("fpga", 3)}, "fpga=3"},
		"several requests":      {"ffn", requests{exactly("fpga", 1), exactly("fpga", 1), exactly("nic", 1)}, "fpga=2 nic=1"},
		"extended name":         {"ss", requests{exactly("gpu", 2)}, "gpu=2 ext=2"},
		"narrow class":          {"bs", requests{exactly("big", 1)}, "big=1 gpu=1 ext=1"},
		"wide class":            {"s b", requests{exactly("gpu", 1)}, "gpu=1 ext=1 | big=1 gpu=1 ext=1"},
		"wide class, one model": {"bb", requests{exactly("gpu", 1)}, "big=1 gpu=1 ext=1"},
		"wide class, mixed":     {"bbs", requests{exactly("gpu", 2)}, "big=1 gpu=2 ext=2 | big=2 gpu=2 ext=2"},
		"all":                   {"ffff ff ff n", requests{exactly("fpga", 0)}, "fpga=2 | fpga=4"},
		"all that match":        {"fff", requests{only("f", exactly("fpga", 0))}, "fpga=3 | fpga=2 | fpga=1"},
		"first available":       {"n ff", requests{firstOf(exactly("fpga", 2), exactly("nic", 1))}, "fpga=2 | nic=1"},
		"first is nowhere":      {"n f", requests{firstOf(exactly("fpga", 2), exactly("nic", 1))}, "nic=1"},
		"admin access":          {"fn", requests{admin(exactly("fpga", 0)), exactly("nic", 1)}, "nic=1"},
		"only admin access":     {"f", requests{admin(exactly("fpga", 1))}, ""},
		"no such devices":       {"n", requests{exactly("fpga", 0)}, "fpga=1"},
		"more than exist":       {"f", requests{exactly("fpga", math.MaxInt64), exactly("fpga", 1)}, "fpga=35184372088832"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			l := newCluster(strings.Fields(test.nodes)...)
			l.SetPod(makePod("p", "c"), false)
			l.SetClaim(makeClaim("c", test.requests...))
			g.Expect(charged(l, "p")).To(Equal(test.want))
			g.Expect(l.Pod("p").Problem).To(BeEmpty())
		})
	}
}

func TestARequestWithTooManyOutcomesEndsInABound(t *testing.T) {
	g := NewWithT(t)
	l := newCluster(strings.Repeat("bsfn", 32))
	request := firstOf(exactly("gpu", 1), exactly("fpga", 1), exactly("nic", 1))
	l.SetClaim(makeClaim("c", slices.Repeat(requests{request}, 32)...))
	l.SetPod(makePod("p", "c"), false)

	candidates := l.Pod("p").Candidates
	g.Expect(candidates).To(HaveLen(maxOutcomes + 1))
	g.Expect(brief(candidates[0], candidates[maxOutcomes])).To(Equal("gpu=32 ext=32 | big=32 fpga=32 gpu=32 nic=32 ext=32"))
}

func TestAChargeIsCorrectedToWhatThePodGot(t *testing.T) {
	g := NewWithT(t)
	l := newCluster("bsf")
	claim, pod := makeClaim("c", firstOf(exactly("fpga", 1), exactly("gpu", 1))), makePod("p", "c")
	l.SetClaim(claim)
	l.SetPod(pod, false)
	pending := charged(l, "p")

	l.Assume("p", "n0", amounts("big=1 gpu=1 ext=1"))
	l.Forget("p")
	g.Expect(charged(l, "p")).To(Equal(pending))

	l.Assume("p", "n0", amounts("big=1 gpu=1 ext=1"))
	l.SetPod(bound(pod, "n0", 1), false)
	g.Expect(charged(l, "p")).To(Equal("big=1 gpu=1 ext=1"), "the claim's watch is behind")
	l.SetClaim(allocated(claim, "r0/s1", "n0", "s1"))
	g.Expect(charged(l, "p")).To(Equal("gpu=1 ext=1"))

	l.RemoveSlice("n0")
	l.RemoveClass("gpu")
	g.Expect(charged(l, "p")).To(Equal("gpu=1"), "the device is still held")
}

func TestSeveralClaimsAndTemplates(t *testing.T) {
	g := NewWithT(t)
	l := newCluster("ffnn")
	pod := makePod("p", "held", "held")
	pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, v1.PodResourceClaim{Name: "t", ResourceClaimTemplateName: new("template")})
	l.SetClaim(allocated(makeClaim("held", exactly("fpga", 1)), "r0", "n0", "f0"))
	l.SetPod(pod, false)
	g.Expect(l.Pod("p").Problem).To(ContainSubstring("not created yet"))

	pod.Status.ResourceClaimStatuses = []v1.PodResourceClaimStatus{{Name: "t", ResourceClaimName: new("made")}}
	l.SetPod(pod, false)
	g.Expect(l.Pod("p").Problem).To(Equal("resource claim made does not exist"))

	l.SetClaim(makeClaim("made", exactly("fpga", 1), exactly("nic", 2)))
	g.Expect(charged(l, "p")).To(Equal("fpga=2 nic=2"))
	g.Expect(l.Pod("p").Covers(amounts("fpga=2 nic=2"), amounts("fpga=1 nic=2"))).To(BeTrue())
	g.Expect(l.Pod("p").Covers(amounts("fpga=2 nic=2"), amounts("fpga=2"))).To(BeFalse())
}

func TestASharedClaimIsChargedOnce(t *testing.T) {
	g := NewWithT(t)
	l := newCluster("f")
	all := func() []string { return []string{charged(l, "a"), charged(l, "b"), charged(l, "foreign")} }
	claim := makeClaim("c", exactly("fpga", 1))
	l.SetClaim(claim)
	l.SetPod(makePod("a", "c"), false)
	l.SetPod(makePod("b", "c"), false)
	g.Expect(all()).To(Equal([]string{"fpga=1", "fpga=1", ""}))

	l.Assume("b", "n0", amounts("fpga=1"))
	l.SetClaim(allocated(claim, "r0", "n0", "f0"))
	g.Expect(all()).To(Equal([]string{"", "fpga=1", ""}))

	l.Forget("b")
	g.Expect(all()).To(Equal([]string{"fpga=1", "fpga=1", ""}), "nobody pays after a rollback")

	l.SetPod(bound(makePod("foreign", "c"), "n0", 1), true)
	l.SetPod(bound(makePod("b", "c"), "n0", 2), false)
	l.SetPod(bound(makePod("a", "c"), "n0", 3), false)
	g.Expect(all()).To(Equal([]string{"", "fpga=1", ""}))

	l.Changes()
	finished := bound(makePod("b", "c"), "n0", 2)
	finished.Status.Phase = v1.PodSucceeded
	l.SetPod(finished, false)
	_, changed := l.Changes()
	g.Expect(changed).To(Equal([]types.UID{"a"}))
	g.Expect(all()).To(Equal([]string{"fpga=1", "", ""}))

	l.RemovePod("a")
	g.Expect(all()).To(Equal([]string{"", "", "fpga=1"}))
}

func TestAdminAccessStaysFreeOnceAllocated(t *testing.T) {
	l := newCluster("ff")
	claim := allocated(makeClaim("c", admin(exactly("fpga", 1))), "r0", "n0", "f0")
	claim.Status.Allocation.Devices.Results[0].AdminAccess = new(true)
	l.SetClaim(claim)
	l.SetPod(bound(makePod("p", "c"), "n0", 1), false)
	NewWithT(t).Expect(l.Pod("p")).To(BeZero())
}

func TestExtendedResourcesCostTheSameOnBothKindsOfNode(t *testing.T) {
	g := NewWithT(t)
	l := newCluster("ss")
	l.SetNode(makeNode("plugin", 2))
	l.SetClaim(allocated(makeClaim("made", exactly("gpu", 2)), "r0", "n0", "s0", "s1"))
	for _, pod := range []*v1.Pod{
		requesting(makePod("pending"), gpus(2)),
		requesting(makePod("by class name"), v1.ResourceList{v1.ResourceName(resourceName("gpu")): resource.MustParse("2")}),
		bound(requesting(makePod("on plugin"), gpus(2)), "plugin", 1),
		bound(generated(requesting(makePod("on DRA"), gpus(2)), "made"), "n0", 1),
	} {
		l.SetPod(pod, false)
		g.Expect(charged(l, pod.UID)).To(Equal("gpu=2 ext=2"), pod.Name)
	}

	newer := makeClass("newer", modelIn("x"))
	newer.Spec.ExtendedResourceName, newer.CreationTimestamp = new(gpuName), metav1.NewTime(time.Unix(1, 0))
	l.SetClass(newer)
	g.Expect(charged(l, "pending")).To(Equal("newer=2 ext=2"))
	l.RemoveClass("newer")
	l.RemoveClass("gpu")
	g.Expect(l.Pod("pending")).To(BeZero())
}

func TestProblemsAreNamedAndHarmNoOtherPod(t *testing.T) {
	users := make([]string, resourcev1.ResourceClaimReservedForMaxSize)
	for i := range users {
		users[i] = fmt.Sprint("user", i)
	}
	for want, claim := range map[string]*resourcev1.ResourceClaim{
		"device class absent does not exist":                makeClaim("c", firstOf(exactly("fpga", 1), exactly("absent", 1))),
		"device class garbled: selector 0 does not compile": makeClaim("c", exactly("garbled", 1)),
		"device class failing: selector 0 fails on device":  makeClaim("c", exactly("failing", 1)),
		"resource claim c is reserved for 256 pods":         reserved(allocated(makeClaim("c", exactly("fpga", 1)), "r0", "n0", "f0"), users...),
	} {
		t.Run(want, func(t *testing.T) {
			g := NewWithT(t)
			l := newCluster("ff")
			l.SetClass(makeClass("garbled", "device.("))
			l.SetClass(makeClass("failing", `device.attributes["other.example.com"].absent`))
			l.SetClaim(claim)
			l.SetClaim(makeClaim("good", exactly("fpga", 1)))
			l.SetPod(makePod("p", "c"), false)
			l.SetPod(makePod("other", "good"), false)
			g.Expect(l.Pod("p").Problem).To(HavePrefix(want))
			g.Expect(l.Pod("other")).To(Equal(Charge{Candidates: []workload.Resources{amounts("fpga=1")}}))

			for _, name := range []string{"absent", "garbled", "failing"} {
				l.SetClass(makeClass(name, "true"))
			}
			freed := claim.DeepCopy()
			freed.Status.ReservedFor = nil
			l.Changes()
			l.SetClaim(freed)
			g.Expect(l.Pod("p").Problem).To(BeEmpty())
		})
	}
}

func TestGroupSize(t *testing.T) {
	for _, test := range []struct{ nodes, size, want string }{
		{"bs", "gpu=2", "gpu=2 ext=2"},
		{"bs", "ext=2", "gpu=2 ext=2"},
		{"bb", "gpu=2", "big=2 gpu=2 ext=2"},
		{"bs", "big=1", "big=1 gpu=1 ext=1"},
		{"bs", "big=1 gpu=2 ext=1", "big=1 gpu=2 ext=2"},
		{"", "gpu=1 absent=1", "absent=1 gpu=1 ext=1"},
	} {
		NewWithT(t).Expect(brief(newCluster(test.nodes).GroupSize(amounts(test.size)))).To(Equal(test.want), "%+v", test)
	}
}

func TestAChangeMarksOnlyWhatItBearsOn(t *testing.T) {
	g := NewWithT(t)
	l := newCluster(slices.Repeat([]string{"ff"}, 200)...)
	for i := range 200 {
		name := fmt.Sprint("n", i)
		l.SetClaim(allocated(makeClaim(name, exactly("fpga", 1)), "r0", name, "f0"))
		l.SetPod(bound(makePod(name, name), name, 1), false)
	}
	l.Changes()

	l.SetNode(makeNode("n1", 0))
	l.SetSlice(makeSlice("n2", "n2", "ff"))
	l.SetClass(standardClasses()[0])
	l.SetClaim(reserved(allocated(makeClaim("n3", exactly("fpga", 1)), "r0", "n3", "f0"), "n3"))
	g.Expect(l.stale).To(Equal(NewLedger().stale))

	l.SetSlice(makeSlice("n7", "n7", "fff"))
	l.recomputePool(poolID{driver, "n7"})
	g.Expect(l.stale.nodes.UnsortedList()).To(ConsistOf("n7"))
	g.Expect(l.stale.pods.UnsortedList()).To(ConsistOf(types.UID("n7")))
	nodes, pods := l.Changes()
	g.Expect(nodes).To(Equal([]string{"n7"}))
	g.Expect(pods).To(BeEmpty())
}

func TestAPlainPodCostsNothing(t *testing.T) {
	l := newCluster("f")
	pod := requesting(makePod("p"), v1.ResourceList{v1.ResourceCPU: resource.MustParse("1")})
	allocations := testing.AllocsPerRun(10, func() {
		l.SetPod(pod, false)
		l.Assume(pod.UID, "n0", nil)
		l.Pod(pod.UID)
		l.Changes()
	})
	NewWithT(t).Expect(allocations).To(BeZero())
	NewWithT(t).Expect(l.pods).To(BeEmpty())
}

// BenchmarkPod takes a pod from creation to deletion on 5,000 nodes of 8 devices.
func BenchmarkPod(b *testing.B) {
	l := newCluster(slices.Repeat([]string{"bbbbbbbb", "ssssssss"}, 2500)...)
	claim, pod := makeClaim("c", exactly("gpu", 2)), makePod("p", "c")
	got, placed := allocated(claim, "r0", "n1", "s0", "s1"), bound(pod, "n1", 1)
	steps := []func(){
		func() { l.SetClaim(claim); l.SetPod(pod, false) },
		func() { l.Assume("p", "n1", l.Pod("p").Candidates[0]) },
		func() { l.SetClaim(got) },
		func() { l.SetPod(placed, false) },
		func() { l.RemovePod("p"); l.RemoveClaim("ns", "c") },
	}
	for b.Loop() {
		for _, step := range steps {
			step()
			l.Changes()
		}
	}
}
