package numa

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/bridle-scheduler/bridle/internal/sandbox/kubelet"
)

func twoZones(policy, scope string) kubelet.Topology {
	return topology(policy, scope, "cpu=4 gpu=2", "cpu=4 gpu=2")
}

func TestThePluginAndTheKubeletKnowTheRules(t *testing.T) {
	single, wholePod, restricted := twoZones(policySingleZone, "container"), twoZones(policySingleZone, "pod"), twoZones(policyRestricted, "container")
	memory := topology(policyRestricted, "container", "memory=8 hugepages-2Mi=4", "memory=8 hugepages-2Mi=4")
	const fits, noRoom, never = fwk.Success, fwk.Unschedulable, fwk.UnschedulableAndUnresolvable
	for name, test := range map[string]struct {
		topology kubelet.Topology
		running  []string
		pod      string
		want     fwk.Code
	}{
		"a whole zone":                       {single, nil, "cpu=4 gpu=2", fits},
		"more than a zone":                   {single, nil, "cpu=5", never},
		"room in no single zone":             {single, []string{"cpu=3", "cpu=3"}, "cpu=2", noRoom},
		"best effort":                        {twoZones("best-effort", ""), nil, "cpu=5 gpu=3", fits},
		"a fraction of a CPU":                {single, nil, "cpu=5500m", fits},
		"a burstable pod's CPUs":             {single, nil, "burstable cpu=5", fits},
		"a burstable pod's devices":          {single, nil, "burstable gpu=3", never},
		"a device that no zone lists":        {single, nil, "example.com/nic=9", fits},
		"CPUs and devices in other zones":    {single, []string{"cpu=4", "cpu=1 gpu=2"}, "cpu=1 gpu=1", noRoom},
		"containers in their own zones":      {single, nil, "cpu=3; cpu=3", fits},
		"containers that must share a zone":  {wholePod, nil, "cpu=3; cpu=3", never},
		"an init container is reused":        {wholePod, nil, "init cpu=4; cpu=2; cpu=2", fits},
		"a sidecar is not":                   {wholePod, nil, "sidecar cpu=1; cpu=4", never},
		"a sidecar beside an init container": {wholePod, nil, "sidecar cpu=1; init cpu=4; cpu=1", never},
		"an init container picks the zone":   {single, []string{"cpu=3"}, "init cpu=1; cpu=4", noRoom},
		"an init container's surplus stays":  {single, []string{"init cpu=4; cpu=1", "cpu=3"}, "cpu=2", noRoom},
		"two zones where one is too small":   {restricted, nil, "cpu=6 gpu=3", fits},
		"two zones where one would do":       {restricted, []string{"cpu=3", "cpu=3"}, "cpu=2", noRoom},
		"resources of unequal widths":        {restricted, nil, "cpu=6 gpu=1", never},
		"beside a pod of two zones":          {restricted, []string{"cpu=6"}, "cpu=2", fits},
		"memory goes with huge pages":        {memory, nil, "memory=12 hugepages-2Mi=1", fits},
		"wide memory beside narrow":          {memory, []string{"memory=1"}, "memory=9", noRoom},
		"narrow memory beside wide":          {memory, []string{"memory=9"}, "memory=1", noRoom},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, test.topology)
			m.run(test.running...)
			pod := m.pod(test.pod)
			_, admitted := m.topology.Admit(pod, m.allGrants())
			m.Expect(admitted).To(Equal(test.want == fits), "the kubelet")
			_, status := m.filter(pod)
			m.Expect(status.Code()).To(Equal(test.want), "before the report has the running pods")
			m.publish()
			_, status = m.filter(pod)
			m.Expect(status.Code()).To(Equal(test.want), "once it has")
		})
	}
}

func TestNothingIsFilteredWithoutAReportOrADemand(t *testing.T) {
	m := newMachine(t, twoZones(policySingleZone, ""))
	skips := func(containers string) bool {
		_, status := m.plugin.PreFilter(context.Background(), framework.NewCycleState(), m.pod(containers), nil)
		return status.IsSkip()
	}
	m.Expect(skips("cpu=1")).To(BeFalse())
	m.Expect(skips("burstable cpu=1")).To(BeTrue())
	m.topology.Policy = "none"
	m.publish()
	m.Expect(skips("cpu=1")).To(BeTrue())
}

func TestAPodDoesNotRaceOneThatItCouldDisplace(t *testing.T) {
	m := newMachine(t, topology(policySingleZone, "", "cpu=4", "cpu=3"))
	large := m.assume("cpu=4")
	m.Expect(m.fits("cpu=3")).To(BeFalse())
	m.Expect(m.bind(large)).To(BeTrue())
	m.Expect(m.fits("cpu=3")).To(BeTrue())
}

func TestPodsThatTheReportLacksCountAfterARestart(t *testing.T) {
	m := newMachine(t, twoZones(policySingleZone, ""))
	m.run("cpu=3")
	m.publish()
	m.run("cpu=3")
	m.restart()
	m.Expect(m.fits("cpu=2")).To(BeFalse())
	m.Expect(m.fits("cpu=1; cpu=1")).To(BeTrue())
	m.now = m.now.Add(10 * reportDelay)
	m.Expect(m.fits("cpu=2")).To(BeFalse(), "an exporter that has stopped frees nothing")
}

func TestAReportThatNeedsNoUpdateClosesNoNodeForGood(t *testing.T) {
	m := newMachine(t, twoZones(policySingleZone, ""))
	first := m.run("cpu=4")[0]
	m.publish()
	m.end(first)
	m.run("cpu=4")
	m.Expect(m.fits("cpu=4")).To(BeTrue())
	m.restart()
	m.Expect(m.fits("cpu=4")).To(BeFalse(), "the report's use may be another pod's")
	m.now = m.now.Add(reportDelay)
	m.Expect(m.fits("cpu=4")).To(BeTrue())
}

func TestPodsThatGoGiveBackWhatIsSure(t *testing.T) {
	for _, reported := range []bool{false, true} {
		m := newMachine(t, twoZones(policySingleZone, ""))
		pods := m.run("cpu=2", "cpu=2", "cpu=2", "cpu=2")
		if reported {
			m.publish()
		}
		m.Expect(m.fits("cpu=2")).To(BeFalse())
		m.Expect(m.fits("cpu=2", pods[0])).To(BeTrue())
		m.Expect(m.fits("cpu=4", pods[0], pods[2])).To(BeFalse(), "they may be in different zones")
		m.Expect(m.fits("cpu=4", pods[:3]...)).To(BeTrue())

		m.end(pods[0])
		m.end(pods[2])
		m.Expect(m.fits("cpu=2; cpu=2")).To(BeTrue())
		m.Expect(m.fits("cpu=4")).To(BeFalse())
	}
}

func TestAChangeWakesTheRefusedPodsOnce(t *testing.T) {
	m := newMachine(t, twoZones(policySingleZone, ""))
	pods := m.run("cpu=3", "cpu=3")
	m.Expect(m.fits("cpu=2")).To(BeFalse())
	m.publish()
	m.publish()
	m.Expect(m.woken).To(Equal([]string{"p3"}))
	m.Expect(m.fits("cpu=2")).To(BeFalse())
	m.end(pods[0])
	m.Expect(m.woken).To(Equal([]string{"p3", "p4"}))
}

// Pods are assumed, bound in any order and ended, while reports and restarts come at any time.
func TestTheKubeletAdmitsWhateverThePluginPasses(t *testing.T) {
	shapes := []string{
		"cpu=1", "cpu=2", "cpu=3", "cpu=4", "cpu=7", "gpu=1", "cpu=2 gpu=1", "burstable gpu=2", "cpu=8 gpu=3",
		"cpu=1; cpu=2", "init cpu=1; cpu=2", "init cpu=3; cpu=1", "sidecar cpu=1; cpu=2 gpu=1",
	}
	placed := 0
seeds:
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		zones := []string{"cpu=5 gpu=2", "cpu=6 gpu=2", "cpu=4 gpu=1"}[:2+random.IntN(2)]
		m := newMachine(t, topology([]string{policySingleZone, policyRestricted}[seed%2], []string{"container", "pod"}[seed/2%2], zones...))
		var assumed, running []*v1.Pod
		// A restart forgets the pods that have ended since the report. A zone may then have more
		// room than the plugin thinks, and draw a pod or a container that leaves no room for the next.
		hasEnded, forgotten := false, false
		history := []string{fmt.Sprint("seed ", seed)}
		for range 60 {
			switch step := random.IntN(10); {
			case step < 4:
				shape := shapes[random.IntN(len(shapes))]
				if forgotten && (len(assumed) > 0 || strings.Contains(shape, ";")) {
					continue
				}
				if pod := m.assume(shape); pod != nil {
					assumed, history = append(assumed, pod), append(history, "assume "+pod.Name+": "+shape)
				}
			case step < 7 && len(assumed) > 0:
				at := random.IntN(len(assumed))
				pod := assumed[at]
				history = append(history, "bind "+pod.Name)
				if !m.bind(pod) {
					t.Errorf("the kubelet refuses the last pod of: %s", strings.Join(history, ", "))
					continue seeds
				}
				assumed, running, placed = slices.Delete(assumed, at, at+1), append(running, pod), placed+1
			case step == 7 && len(running) > 0 && len(assumed) == 0:
				// A pod that ends during a bind can change the zone that the bound pod gets, which nobody can foresee.
				at := random.IntN(len(running))
				history = append(history, "end "+running[at].Name)
				m.end(running[at])
				running, hasEnded = slices.Delete(running, at, at+1), true
			case step == 8:
				history, hasEnded, forgotten = append(history, "publish"), false, false
				m.publish()
			case step == 9 && len(assumed) == 0:
				history, forgotten = append(history, "restart"), hasEnded
				m.restart()
			}
		}
	}
	NewWithT(t).Expect(placed).To(BeNumerically(">", 1000), "a plugin that refuses everything would pass")
}
