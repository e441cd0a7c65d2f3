package devices

import (
	"testing"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"
	"k8s.io/dynamic-resource-allocation/resourceslice/tracker"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/util/assumecache"
)

// newProber runs the DRA plugin's own manager on the standard classes and objects.
func newProber(t *testing.T, objects ...runtime.Object) *Prober {
	for _, class := range standardClasses() {
		objects = append(objects, class)
	}
	factory := informers.NewSharedInformerFactory(fake.NewClientset(objects...), 0)
	slices, err := tracker.StartTracker(t.Context(), tracker.Options{SliceInformer: factory.Resource().V1().ResourceSlices()})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	claims := assumecache.NewAssumeCache(klog.Background(), factory.Resource().V1().ResourceClaims().Informer(), "ResourceClaim", "", nil)
	dra := dynamicresources.NewDRAManager(t.Context(), claims, slices, factory)
	handled := claims.AddEventHandler(cache.ResourceEventHandlerFuncs{})
	factory.Start(t.Context().Done())
	t.Cleanup(factory.Shutdown)
	factory.WaitForCacheSync(t.Context().Done())
	cache.WaitForCacheSync(t.Context().Done(), handled.HasSynced)
	return NewProber(dra)
}

// outcomeOf returns what the pod would take, or "no".
func outcomeOf(t *testing.T, prober *Prober, pod *v1.Pod, node *v1.Node, gone ...*v1.Pod) string {
	probe, err := prober.Probe(pod)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	taken, fits, err := probe.Allocate(t.Context(), node, gone)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	if !fits {
		return "no"
	}
	return brief(taken)
}

func TestWhatAPodGetsOnceOthersHaveGone(t *testing.T) {
	one := func(name, class, device string, users ...string) *resourcev1.ResourceClaim {
		return reserved(allocated(makeClaim(name, exactly(class, 1)), "r0", "n", device), users...)
	}
	elsewhere := allocated(makeClaim("elsewhere", exactly("fpga", 1)), "r0", "other", "f0")
	elsewhere.Status.Allocation.NodeSelector = inRack("other")
	prober := newProber(t, makeSlice("n", "n", "bsfn"), makeSlice("other", "other", "fb"), elsewhere,
		one("on-big", "gpu", "b0", "big"), one("on-small", "gpu", "s1", "small"), one("shared", "fpga", "f2", "a", "b"),
		makeClaim("any", exactly("gpu", 1)), makeClaim("picky", only("b", exactly("gpu", 1))), makeClaim("fpga", exactly("fpga", 1)),
		makeClaim("either", firstOf(exactly("big", 1), exactly("nic", 1))))
	big, small := makePod("big", "on-big"), generated(requesting(makePod("small"), gpus(1)), "on-small")
	a, b := makePod("a", "shared"), makePod("b", "shared")

	for name, test := range map[string]struct {
		pod     *v1.Pod
		plugged int64
		gone    []*v1.Pod
		want    string
	}{
		"no devices wanted":        {makePod("p"), 0, nil, ""},
		"nobody goes":              {makePod("p", "any"), 0, nil, "no"},
		"a generated claim goes":   {makePod("p", "any"), 0, []*v1.Pod{small}, "gpu=1 ext=1"},
		"the wrong model goes":     {makePod("p", "picky"), 0, []*v1.Pod{small}, "no"},
		"the right model goes":     {makePod("p", "picky"), 0, []*v1.Pod{big}, "big=1 gpu=1 ext=1"},
		"one of two users goes":    {makePod("p", "fpga"), 0, []*v1.Pod{a}, "no"},
		"both users go":            {makePod("p", "fpga"), 0, []*v1.Pod{a, b}, "fpga=1"},
		"the pod is a third user":  {makePod("p", "fpga", "shared"), 0, []*v1.Pod{a, b}, "no"},
		"allocated on other nodes": {makePod("p", "elsewhere"), 0, nil, "no"},
		"the fallback":             {makePod("p", "either"), 0, nil, "nic=1"},
		"the first choice":         {makePod("p", "either"), 0, []*v1.Pod{big}, "big=1 gpu=1 ext=1"},
		"extended, too few go":     {requesting(makePod("p"), gpus(2)), 0, []*v1.Pod{big}, "no"},
		"extended, enough go":      {requesting(makePod("p"), gpus(2)), 0, []*v1.Pod{big, small}, "big=1 gpu=2 ext=2"},
		"extended, device plugin":  {requesting(makePod("p"), gpus(2)), 2, nil, "gpu=2 ext=2"},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(outcomeOf(t, prober, test.pod, makeNode("n", test.plugged), test.gone...)).To(Equal(test.want))
		})
	}
}

func TestAnAllocationInFlightIsHeldAndCanBeFreed(t *testing.T) {
	g := NewWithT(t)
	first, node := makeClaim("first", exactly("fpga", 1)), makeNode("n", 0)
	prober := newProber(t, makeSlice("n", "n", "f"), first, makeClaim("second", exactly("fpga", 1)))
	g.Expect(prober.dra.ResourceClaims().SignalClaimPendingAllocation(first.UID, allocated(first, "r0", "n", "f0"))).To(Succeed())

	g.Expect(outcomeOf(t, prober, makePod("p", "second"), node)).To(Equal("no"))
	g.Expect(outcomeOf(t, prober, makePod("p", "second"), node, makePod("victim", "first"))).To(Equal("fpga=1"))
}

func TestOnlyAVictimsShareOfADeviceIsFreed(t *testing.T) {
	g := NewWithT(t)
	bandwidth := func(amount string) map[resourcev1.QualifiedName]resource.Quantity {
		return map[resourcev1.QualifiedName]resource.Quantity{"bandwidth": resource.MustParse(amount)}
	}
	share := func(name, amount string) *resourcev1.ResourceClaim {
		claim := reserved(allocated(makeClaim(name, exactly("nic", 1)), "r0", "n", "n0"), name)
		result := &claim.Status.Allocation.Devices.Results[0]
		result.ShareID, result.ConsumedCapacity = new(types.UID(name)), bandwidth(amount)
		return claim
	}
	s, wanted := makeSlice("n", "n", "n"), makeClaim("wanted", exactly("nic", 1))
	s.Spec.Devices[0].AllowMultipleAllocations = new(true)
	s.Spec.Devices[0].Capacity = map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"bandwidth": {Value: resource.MustParse("10")}}
	wanted.Spec.Devices.Requests[0].Exactly.Capacity = &resourcev1.CapacityRequirements{Requests: bandwidth("5")}
	probe, err := newProber(t, s, wanted, share("light", "3"), share("heavy", "7")).Probe(makePod("p", "wanted"))
	g.Expect(err).NotTo(HaveOccurred())

	for _, victim := range []string{"heavy", "light", "light", "heavy"} {
		_, fits, err := probe.Allocate(t.Context(), makeNode("n", 0), []*v1.Pod{makePod(victim, victim)})
		g.Expect(fits, err).To(Equal(victim == "heavy"))
	}
}

func TestAProbeNamesWhatIsWrong(t *testing.T) {
	g := NewWithT(t)
	claim := makeClaim("bad", exactly("fpga", 1))
	claim.Spec.Devices.Requests[0].Exactly.Selectors = selectors(`device.attributes["example.com"].absent`)
	prober := newProber(t, makeSlice("n", "n", "f"), claim)

	g.Expect(prober.Probe(makePod("p", "absent"))).Error().To(MatchError(ContainSubstring("resource claim absent")))
	probe, err := prober.Probe(makePod("p", "bad"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(probe.Allocate(t.Context(), makeNode("n", 0), nil)).Error().To(MatchError(ContainSubstring("CEL runtime error")))
}

func TestAPlaceholderNeedsDevicesThatAClaimCouldHave(t *testing.T) {
	g := NewWithT(t)
	s := makeSlice("n", "n", "bss")
	s.Spec.Devices[2].Taints = []resourcev1.DeviceTaint{{Key: "broken", Effect: resourcev1.DeviceTaintEffectNoSchedule}}
	probe, err := newProber(t, s, allocated(makeClaim("busy", exactly("gpu", 1)), "r0", "n", "b0")).Probe(makePod("placeholder"))
	g.Expect(err).NotTo(HaveOccurred())

	g.Expect(probe.CanHold(t.Context(), makeNode("n", 0), amounts("gpu=2 big=1"))).To(BeTrue())
	g.Expect(probe.CanHold(t.Context(), makeNode("n", 0), amounts("gpu=3"))).To(BeFalse())
	g.Expect(probe.CanHold(t.Context(), makeNode("plugin", 8), amounts("gpu=1"))).To(BeFalse())
	g.Expect(probe.CanHold(t.Context(), makeNode("plugin", 8), amounts("ext=1"))).To(BeTrue())
}
