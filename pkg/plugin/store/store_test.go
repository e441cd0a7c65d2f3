package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
	st "k8s.io/kubernetes/pkg/scheduler/testing"
	"pgregory.net/rapid"
)

func newPod(name, node string, weight int32) *v1.Pod {
	return st.MakePod().Name(name).UID(name).Node(node).Priority(weight).Obj()
}

func newNode(name string, pods ...*v1.Pod) *framework.NodeInfo {
	info := framework.NewNodeInfo(pods...)
	info.SetNode(st.MakeNode().Name(name).Obj())
	return info
}

func addWeight(sum int32, pod *v1.Pod) int32 { return sum + *pod.Spec.Priority }

// cluster drives kube-scheduler's cache, and keeps a plain list beside it.
type cluster struct {
	ctx      context.Context
	log      klog.Logger
	cache    cache.Cache
	snapshot *cache.Snapshot
	store    *Store[int32]

	factor  int32 // what the fold reads besides its arguments
	nodes   map[string]*v1.Node
	pods    map[string]*v1.Pod
	assumed map[string]bool
}

func (c *cluster) restart(t *rapid.T) {
	c.cache, c.snapshot = cache.New(c.ctx, nil, false, false), cache.NewEmptySnapshot()
	c.store = New(nil, func(sum int32, pod *v1.Pod) int32 { return sum + c.factor*addWeight(0, pod) })
	maps.DeleteFunc(c.pods, func(name string, _ *v1.Pod) bool { return c.assumed[name] })
	clear(c.assumed)
	for _, node := range c.nodes {
		c.cache.AddNode(c.log, node)
	}
	for _, pod := range c.pods {
		NewWithT(t).Expect(c.cache.AddPod(c.log, pod)).To(Succeed())
	}
}

func (c *cluster) changeNode(t *rapid.T) {
	name := rapid.StringMatching("n[0-2]").Draw(t, "node")
	if node := c.nodes[name]; node != nil {
		NewWithT(t).Expect(c.cache.RemoveNode(c.log, node)).To(Succeed())
		delete(c.nodes, name)
		return
	}
	c.nodes[name] = st.MakeNode().Name(name).Obj()
	c.cache.AddNode(c.log, c.nodes[name])
}

// advancePod takes a pod one step: assume, bind, update.
func (c *cluster) advancePod(t *rapid.T) {
	name, weight := rapid.StringMatching("p[0-7]").Draw(t, "pod"), rapid.Int32Range(1, 1000).Draw(t, "weight")
	var err error
	switch old := c.pods[name]; {
	case old == nil:
		c.pods[name], c.assumed[name] = newPod(name, rapid.StringMatching("n[0-2]").Draw(t, "node"), weight), true
		err = c.cache.AssumePod(c.log, c.pods[name])
	case c.assumed[name]:
		c.pods[name], c.assumed[name] = newPod(name, old.Spec.NodeName, weight), false
		err = c.cache.AddPod(c.log, c.pods[name])
	default:
		c.pods[name] = newPod(name, old.Spec.NodeName, weight)
		err = c.cache.UpdatePod(c.log, old, c.pods[name])
	}
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
}

func (c *cluster) dropPod(t *rapid.T) {
	if len(c.pods) == 0 {
		t.Skip("no pod")
	}
	name := rapid.SampledFrom(slices.Sorted(maps.Keys(c.pods))).Draw(t, "pod")
	drop := c.cache.RemovePod
	if c.assumed[name] {
		drop = c.cache.ForgetPod
	}
	NewWithT(t).Expect(drop(c.log, c.pods[name])).To(Succeed())
	delete(c.pods, name)
	delete(c.assumed, name)
}

func (c *cluster) check(t *rapid.T) {
	g := NewWithT(t)
	g.Expect(c.cache.UpdateSnapshot(c.log, c.snapshot)).To(Succeed())
	for _, name := range slices.Sorted(maps.Keys(c.nodes)) {
		var want int32
		for _, pod := range c.pods {
			if pod.Spec.NodeName == name {
				want += c.factor * *pod.Spec.Priority
			}
		}
		node, err := c.snapshot.Get(name)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(c.store.Get(node)).To(Equal(want), "node %s", name)
		if rapid.Bool().Draw(t, "what if") {
			c.checkWhatIf(g, node, want)
		}
	}
}

func (c *cluster) checkWhatIf(g Gomega, node fwk.NodeInfo, all int32) {
	whatIf, left := node.Snapshot(), all
	for _, victim := range node.GetPods() {
		g.Expect(whatIf.RemovePod(c.log, victim.GetPod())).To(Succeed())
		left -= c.factor * *victim.GetPod().Spec.Priority
		g.Expect(c.store.Get(whatIf)).To(Equal(left))
		g.Expect(c.store.Get(node)).To(Equal(all))
	}
}

func TestStateEqualsACountFromScratch(t *testing.T) {
	metrics.Register()
	rapid.Check(t, func(t *rapid.T) {
		c := &cluster{
			ctx: t.Context(), log: klog.Background(), factor: 1,
			nodes: map[string]*v1.Node{}, pods: map[string]*v1.Pod{}, assumed: map[string]bool{},
		}
		c.restart(t)
		t.Repeat(map[string]func(*rapid.T){
			"":           c.check,
			"node":       c.changeNode,
			"advance":    c.advancePod,
			"advance 2":  func(t *rapid.T) { c.advancePod(t); c.advancePod(t) },
			"drop":       c.dropPod,
			"restart":    c.restart,
			"invalidate": func(*rapid.T) { c.factor++; c.store.Invalidate() },
		})
	})
}

func TestAnUnchangedNodeIsFoldedOnce(t *testing.T) {
	g := NewWithT(t)
	folds := 0
	s := New(func(*v1.Node) int32 { folds++; return 100 }, addWeight)
	node := newNode("n", newPod("a", "n", 1))

	g.Expect([]int32{s.Get(node), s.Get(node), s.Get(node.Snapshot())}).To(HaveEach(int32(101)))
	g.Expect(folds).To(Equal(1))
	g.Expect(s.Get(framework.NewNodeInfo())).To(BeZero())
}

func TestPodsAssumedInTheSnapshotAloneAreSeen(t *testing.T) {
	g := NewWithT(t)
	s := New(nil, addWeight)
	snapshot := cache.NewSnapshot(nil, []*v1.Node{st.MakeNode().Name("n").Obj()})
	node, err := snapshot.Get("n")
	g.Expect(err).NotTo(HaveOccurred())

	for weight := range int32(3) {
		pod, err := framework.NewPodInfo(newPod(fmt.Sprint("p", weight), "n", weight))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(snapshot.AssumePod(pod)).To(Succeed())
		g.Expect(s.Get(node)).To(Equal(weight))
		g.Expect(snapshot.ForgetPod(klog.Background(), pod.Pod)).To(Succeed())
	}
}

func TestAnInvalidationDuringAFoldIsNotLost(t *testing.T) {
	var s *Store[int32]
	input := int32(1)
	s = New(func(*v1.Node) int32 {
		seen := input
		if seen == 1 {
			input = 2
			s.Invalidate()
		}
		return seen
	}, addWeight)
	node := newNode("n")

	NewWithT(t).Expect([]int32{s.Get(node), s.Get(node)}).To(Equal([]int32{1, 2}))
}

func TestParallelWhatIfsDoNotMix(t *testing.T) {
	s := New(nil, addWeight)
	node := newNode("n", newPod("a", "n", 1000))
	var wrong atomic.Int32
	var group sync.WaitGroup
	for weight := range int32(8) {
		whatIf := node.SnapshotConcrete()
		whatIf.AddPod(newPod("b", "n", weight))
		group.Go(func() {
			for range 2000 {
				if s.Get(whatIf) != 1000+weight || s.Get(node) != 1000 {
					wrong.Add(1)
				}
			}
		})
	}
	group.Wait()
	NewWithT(t).Expect(wrong.Load()).To(BeZero())
}

func TestNodesThatAreGoneAreForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(nil, addWeight)
		stays := newNode("stays")
		for i := range 1000 {
			s.Get(stays)
			s.Get(newNode(fmt.Sprint("short-lived-", i)))
			time.Sleep(keepFor / 10)
		}
		NewWithT(t).Expect(s.results).To(HaveKey("stays"))
		NewWithT(t).Expect(len(s.results)).To(BeNumerically("<=", 21))
	})
}
