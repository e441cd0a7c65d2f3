package devices

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/structured"
	"pgregory.net/rapid"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

func draw(t *rapid.T, pattern string) string {
	return rapid.StringMatching(pattern).Draw(t, pattern)
}

func anyRequests(t *rapid.T) requests {
	one := rapid.Custom(func(t *rapid.T) resourcev1.DeviceRequest {
		r := exactly(draw(t, "gpu|big|fpga"), rapid.Int64Range(0, 3).Draw(t, "count"))
		if models := draw(t, "|b|sf"); models != "" {
			r = only(models, r)
		}
		return r
	})
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) resourcev1.DeviceRequest {
		if alternatives := rapid.SliceOfN(one, 1, 3).Draw(t, "alternatives"); len(alternatives) > 1 {
			return firstOf(alternatives...)
		}
		return one.Draw(t, "request")
	}), 1, 3).Draw(t, "requests")
}

type classList []*resourcev1.DeviceClass

func (list classList) List() ([]*resourcev1.DeviceClass, error) { return list, nil }

func (list classList) Get(name string) (*resourcev1.DeviceClass, error) {
	return list[slices.IndexFunc(list, func(c *resourcev1.DeviceClass) bool { return c.Name == name })], nil
}

// The upstream allocator fills a node with random claims. What it hands out is
// priced here by the devices' names alone.
func TestNoRequestTakesMoreThanItCanBeChargedFor(t *testing.T) {
	prices := map[byte]workload.Resources{'b': amounts("big=1 gpu=1 ext=1"), 's': amounts("gpu=1 ext=1"), 'f': amounts("fpga=1")}
	prober := NewProber(nil)
	rapid.Check(t, func(t *rapid.T) {
		g := NewWithT(t)
		models, remote := draw(t, "[bsf]{3,9}"), makeSlice("remote", "", draw(t, "[bsf]{0,2}"))
		l := newCluster(models, draw(t, "[bsf]{0,4}"))
		l.SetSlice(remote)
		state, free := nothingAllocated(), l.Node("n0")

		for i := range 4 {
			name := fmt.Sprint("p", i)
			claim, pod := makeClaim(name, anyRequests(t)...), makePod(name, name)
			allocator, err := structured.NewAllocator(t.Context(), prober.features, state, classList(standardClasses()),
				[]*resourcev1.ResourceSlice{makeSlice("n0", "n0", models), remote}, prober.programs)
			g.Expect(err).NotTo(HaveOccurred())
			results, err := allocator.Allocate(t.Context(), makeNode("n0", 0), []*resourcev1.ResourceClaim{claim})
			g.Expect(err).NotTo(HaveOccurred())
			if len(results) == 0 {
				continue
			}
			var taken workload.Resources
			for _, result := range results[0].Devices.Results {
				taken = taken.Add(prices[result.Device[0]])
				state.AllocatedDevices.Insert(structured.MakeDeviceID(driver, result.Pool, result.Device))
			}

			l.SetClaim(claim)
			l.SetPod(pod, false)
			charge := l.Pod(pod.UID)
			g.Expect(taken.FitsIn(free)).To(BeTrue(), "core must see room for %s in %s", taken, free)
			g.Expect(charge.Candidates).To(ContainElement(Satisfy(func(ask workload.Resources) bool {
				return charge.Covers(ask, taken) && (ask.Equal(taken) || len(charge.Candidates) > maxOutcomes && ask.FitsIn(l.Node("n0")))
			})), "took %s", taken)

			claim = claim.DeepCopy()
			claim.Status.Allocation = &results[0]
			l.SetClaim(claim)
			l.SetPod(bound(pod, "n0", 1), false)
			g.Expect(charged(l, pod.UID)).To(Equal(brief(taken)))
			free = free.Sub(taken)
		}
	})
}

// history feeds a ledger, and keeps the last word on each object for a restart.
type history struct {
	live    *Ledger
	objects map[string]func(*Ledger)
	// reported holds the answers as one knows them who asks only about Changes.
	reported map[string]string
}

func (h *history) change(t *rapid.T, key string, set, remove func(*Ledger)) {
	if rapid.IntRange(0, 3).Draw(t, "action") < 3 {
		h.objects[key] = set
		set(h.live)
		return
	}
	delete(h.objects, key)
	delete(h.reported, key)
	remove(h.live)
}

func (h *history) class(t *rapid.T) {
	class := makeClass(draw(t, "gpu|big|fpga"), rapid.SampledFrom([]string{modelIn("bs"), modelIn("b"), modelIn("f"), "(", "device.capacity['x'].y.sign() > 0"}).Draw(t, "selector"))
	if rapid.Bool().Draw(t, "extended") {
		class.Spec.ExtendedResourceName = new(gpuName)
	}
	h.change(t, "class "+class.Name, func(l *Ledger) { l.SetClass(class) }, func(l *Ledger) { l.RemoveClass(class.Name) })
}

func (h *history) slice(t *rapid.T) {
	s := makeSlice(draw(t, "s[0-2]"), draw(t, "|n[01]"), draw(t, "[bsf]{0,3}"))
	s.Spec.Pool.Name, s.Spec.Pool.Generation = draw(t, "pool[01]"), rapid.Int64Range(0, 1).Draw(t, "generation")
	if s.Spec.NodeName == nil && rapid.Bool().Draw(t, "selector") {
		s.Spec.AllNodes, s.Spec.NodeSelector = nil, inRack("n0")
	}
	h.change(t, "slice "+s.Name, func(l *Ledger) { l.SetSlice(s) }, func(l *Ledger) { l.RemoveSlice(s.Name) })
}

func (h *history) node(t *rapid.T) {
	node := makeNode(draw(t, "n[01]"), rapid.Int64Range(0, 2).Draw(t, "plugged"))
	node.Labels["rack"] = draw(t, "n[01]")
	h.change(t, "node "+node.Name, func(l *Ledger) { l.SetNode(node) }, func(l *Ledger) { l.RemoveNode(node.Name) })
}

func (h *history) claim(t *rapid.T) {
	claim := makeClaim(draw(t, "c[01]"), anyRequests(t)...)
	claim.UID = types.UID(claim.Spec.String()) // A spec cannot change.
	if rapid.Bool().Draw(t, "allocated") {
		claim = allocated(claim, "r0", draw(t, "pool[01]"), draw(t, "[bsf][01]"))
	}
	h.change(t, "claim "+claim.Name, func(l *Ledger) { l.SetClaim(claim) }, func(l *Ledger) { l.RemoveClaim("ns", claim.Name) })
}

func (h *history) pod(t *rapid.T) {
	pod := makePod(draw(t, "p[0-2]"), strings.Fields(draw(t, "(c[01] ){0,2}"))...)
	pod = requesting(pod, gpus(rapid.Int64Range(0, 1).Draw(t, "gpus")))
	foreign, assumedOn := rapid.Bool().Draw(t, "foreign"), draw(t, "|n0")
	if rapid.Bool().Draw(t, "bound") {
		pod = bound(pod, "n0", rapid.Int64Range(0, 2).Draw(t, "second"))
	}
	h.change(t, "pod "+pod.Name, func(l *Ledger) {
		l.SetPod(pod, foreign)
		l.Assume(pod.UID, assumedOn, amounts("gpu=1"))
	}, func(l *Ledger) { l.RemovePod(pod.UID) })
}

func answer(l *Ledger, key string) string {
	switch kind, name, _ := strings.Cut(key, " "); kind {
	case "node":
		return brief(l.Node(name))
	case "pod":
		charge := l.Pod(types.UID(name))
		return brief(charge.Candidates...) + brief(charge.allocated) + charge.Problem
	default:
		return ""
	}
}

func (h *history) compareWithARestart(t *rapid.T) {
	nodes, pods := h.live.Changes()
	for _, name := range nodes {
		h.reported["node "+name] = answer(h.live, "node "+name)
	}
	for _, uid := range pods {
		h.reported["pod "+string(uid)] = answer(h.live, "pod "+string(uid))
	}
	fresh, keys := NewLedger(), slices.Sorted(maps.Keys(h.objects))
	fresh.programs = h.live.programs
	for _, key := range rapid.Permutation(keys).Draw(t, "order") {
		h.objects[key](fresh)
	}
	for _, key := range keys {
		NewWithT(t).Expect(h.reported[key]).To(Equal(answer(fresh, key)), key)
	}
}

func TestChangesLeadToWhatARestartFinds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := &history{live: NewLedger(), objects: map[string]func(*Ledger){}, reported: map[string]string{}}
		changes := []func(*rapid.T){h.class, h.slice, h.node, h.claim, h.pod}
		t.Repeat(map[string]func(*rapid.T){
			"": h.compareWithARestart,
			"batch": func(t *rapid.T) {
				for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(changes)-1), 1, 3).Draw(t, "kinds") {
					changes[i](t)
				}
			},
		})

		l := h.live
		for key := range h.objects {
			_, name, _ := strings.Cut(key, " ")
			l.RemoveClass(name)
			l.RemoveSlice(name)
			l.RemoveNode(name)
			l.RemoveClaim("ns", name)
			l.RemovePod(types.UID(name))
		}
		l.Changes()
		empty := NewLedger()
		empty.programs = l.programs
		NewWithT(t).Expect(l).To(Equal(empty), "something is left behind")
	})
}
