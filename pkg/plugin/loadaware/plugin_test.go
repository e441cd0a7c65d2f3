package loadaware

import (
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

func TestOrderOfNodes(t *testing.T) {
	for name, test := range map[string]struct {
		mode  string
		loads []float64
		want  string
	}{
		"the fullest within the target": {ModePack, []float64{0, 25, 10}, "n1 > n2 > n0"},
		"just at the target":            {ModePack, []float64{30.01, 30, 29.99}, "n1 > n2 > n0"},
		"past it, the least loaded":     {ModePack, []float64{90, 35, 0, 50}, "n2 > n1 > n3 > n0"},
		"overloaded":                    {ModePack, []float64{300, 120}, "n1 > n0"},
		"ties are left to core":         {ModePack, []float64{20, 20, 5}, "n0 = n1 > n2"},
		"spreading":                     {ModeSpread, []float64{25, 0, 80, 10}, "n1 > n3 > n0 > n2"},
	} {
		t.Run(name, func(t *testing.T) {
			s := packing()
			s.Mode = test.mode
			c := newCluster(t, s, len(test.loads), nil)
			c.measure(time.Now(), test.loads...)
			c.Expect(c.order(makePod("p", "", "1"))).To(Equal(test.want))
		})
	}
}

func TestTheBestOfManyNodesScoresAlone(t *testing.T) {
	loads := make([]float64, 2000)
	for i := range loads {
		loads[i] = float64(i) / 100
	}
	c := newCluster(t, packing(), len(loads), nil)
	c.measure(time.Now(), loads...)
	c.Expect(c.order(makePod("p", "", "1"))).To(HavePrefix("n1999 > "))
}

func TestPredictions(t *testing.T) {
	sidecar := container("", "300m")
	sidecar.RestartPolicy = new(v1.ContainerRestartPolicyAlways)
	type containers = []v1.Container
	for name, test := range map[string]struct {
		spec v1.PodSpec
		want float64
	}{
		"the limit":          {v1.PodSpec{Containers: containers{container("100m", "2")}}, 2000},
		"1.5 requests":       {v1.PodSpec{Containers: containers{container("200m", "")}}, 300},
		"one core":           {v1.PodSpec{Containers: containers{{}, {}}}, 1000},
		"several containers": {v1.PodSpec{Containers: containers{container("", "1"), container("2", ""), {}}}, 4000},
		"only sidecars last": {v1.PodSpec{Containers: containers{container("", "1")}, InitContainers: containers{sidecar, container("", "8")}}, 1300},
		"the pod's limit":    {v1.PodSpec{Containers: containers{container("", "1"), {}}, Resources: new(container("", "3").Resources)}, 3000},
		"overhead":           {v1.PodSpec{Containers: containers{container("", "1")}, Overhead: cpu("250m")}, 1250},
	} {
		NewWithT(t).Expect(predict(&v1.Pod{Spec: test.spec}).cpu).To(Equal(test.want), name)
	}
}

func TestAnAbsurdLimitDoesNotMakeANodeLookIdle(t *testing.T) {
	c := newCluster(t, packing(), 2, nil)
	c.measure(time.Now(), 0, 90)
	c.assume(makePod("huge", "1", "9E"), "n0")
	c.Expect(c.order(makePod("p", "", "1"))).To(Equal("n1 > n0"))
}

func TestWhichPodsArePredicted(t *testing.T) {
	now := time.Now()
	longAgo := now.Add(-time.Hour)
	started := func(restarts int32) *v1.Pod {
		pod := running(makePod("p", "", "1"), longAgo)
		pod.Status.ContainerStatuses = []v1.ContainerStatus{{
			RestartCount: restarts, State: v1.ContainerState{Running: &v1.ContainerStateRunning{StartedAt: metav1.NewTime(now)}},
		}}
		return pod
	}
	for name, test := range map[string]struct {
		pod  *v1.Pod
		want float64
	}{
		"bound, not running":        {makePod("p", "", "1"), 30},
		"started after":             {running(makePod("p", "", "1"), now.Add(time.Second)), 30},
		"started within the window": {running(makePod("p", "", "1"), now.Add(-10*time.Second)), 30},
		"found after a restart":     {running(makePod("p", "", "1"), longAgo), 20},
		"a slow image pull":         {started(0), 30},
		"a crashing container":      {started(5), 20},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, packing(), 1, nil)
			c.measure(now, 20)
			test.pod.Spec.NodeName = "n0"
			c.Expect(c.cache.AddPod(klog.Background(), test.pod)).To(Succeed())
			c.Expect(c.cpuLoad("n0")).To(Equal(test.want))
		})
	}
}

func TestAPredictionLeavesOnRollbackOrOnceMeasured(t *testing.T) {
	c := newCluster(t, packing(), 1, nil)
	start := time.Now().Add(-time.Minute)
	c.measure(start, 20)
	failed := c.assume(makePod("failed", "", "1"), "n0")
	c.assume(running(makePod("runs", "", "500m"), start), "n0")
	c.Expect(c.cpuLoad("n0")).To(Equal(35.0))

	c.Expect(c.cache.ForgetPod(klog.Background(), failed)).To(Succeed())
	c.Expect(c.cpuLoad("n0")).To(Equal(25.0))
	c.measure(time.Now(), 22)
	c.Expect(c.cpuLoad("n0")).To(Equal(22.0))
}

func TestWithoutAFreshMeasurementRequestsDecide(t *testing.T) {
	c := newCluster(t, packing(), 2, nil)
	longAgo := time.Now().Add(-time.Hour)
	c.assume(running(makePod("a", "1", ""), longAgo), "n0")
	c.assume(running(makePod("b", "2", ""), longAgo), "n1")
	pod := makePod("p", "1", "")
	c.Expect(c.order(pod)).To(Equal("n1 > n0"), "never measured")

	c.measure(time.Now().Add(-maxAge-time.Second), 0, 95)
	c.Expect(c.order(pod)).To(Equal("n1 > n0"), "measured too long ago")

	c.measure(time.Now().Add(-maxAge+time.Minute), 0, 95)
	c.measure(time.Now(), 0)
	c.Expect(c.order(pod)).To(Equal("n0 > n1"), "a partial reply keeps the last measurement")
}

func TestAClockThatRunsAheadKeepsNothingFresh(t *testing.T) {
	c := newCluster(t, packing(), 1, nil)
	c.plugin.loads.record(measurements{"n0": {usage: usage{cpu: 5000}, to: time.Now().Add(time.Hour)}}, time.Now().Add(-maxAge-time.Second))
	c.Expect(c.cpuLoad("n0")).To(BeZero())
}

func TestCeilings(t *testing.T) {
	s := packing()
	s.CPUCeiling, s.MemoryCeiling = 80, 50
	c := newCluster(t, s, 3, nil)
	c.measure(time.Now(), 70, 71, 0)
	hungry := makePod("hungry", "", "100m")
	hungry.Spec.Containers[0].Resources.Limits[v1.ResourceMemory] = resource.MustParse("3900M")
	c.assume(hungry, "n2")

	pod := makePod("p", "", "1")
	c.Expect(c.order(pod)).To(Equal("n0"))
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
	c.Expect(c.scores(pod)).To(HaveLen(3))
}

func TestWithNoSourceThePluginIsSkipped(t *testing.T) {
	for _, source := range []string{"", SourceNone} {
		c := newCluster(t, Settings{Source: source, CPUCeiling: 1}, 1, nil)
		state, pod := framework.NewCycleState(), makePod("p", "", "1")
		_, status := c.plugin.PreFilter(c.ctx, state, pod, nil)
		c.Expect(status.IsSkip()).To(BeTrue())
		c.Expect(c.plugin.PreScore(c.ctx, state, pod, nil).IsSkip()).To(BeTrue())
	}
}

// burst places 100 pods of 200m, two percent of a node each, on frozen metrics:
// one node is at 10% and nine are at 20% or above. The plugin sees a pod lag
// placements after its own. It returns what the nodes' loads come to.
func burst(t testing.TB, mode string, lag int) []float64 {
	loads := []float64{10, 20, 20, 20, 20, 20, 20, 20, 20, 20}
	s := packing()
	s.Mode = mode
	c := newCluster(t, s, len(loads), nil)
	c.measure(time.Now(), loads...)

	var placed []*v1.Pod
	for i := range 100 {
		pod := makePod(fmt.Sprint("p", i), "10m", "200m")
		pod.Spec.NodeName = c.scores(pod)[0].Name
		loads[pod.Spec.NodeName[1]-'0'] += 2
		if placed = append(placed, pod); i >= lag {
			c.assume(placed[i-lag], placed[i-lag].Spec.NodeName)
		}
	}
	return loads
}

func TestABurstDoesNotPileUp(t *testing.T) {
	for _, mode := range []string{ModePack, ModeSpread} {
		NewWithT(t).Expect(slices.Max(burst(t, mode, 0))).To(Equal(40.0), mode)
		NewWithT(t).Expect(slices.Max(burst(t, mode, 100))).To(BeNumerically(">", 200), "the burst must be able to pile up")
	}
}

// BenchmarkBurst reports the peak load if pods count once assumed, and if they
// count only once bound, with 10, 25, 50 or all 100 binds in flight.
func BenchmarkBurst(b *testing.B) {
	for _, lag := range []int{0, 10, 25, 50, 100} {
		b.Run(fmt.Sprint("uncounted=", lag), func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(slices.Max(burst(b, ModePack, lag)), "peak-%")
			}
		})
	}
}
