package numa

import (
	"testing"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
)

func TestReadingReports(t *testing.T) {
	const (
		strict = "attributes: [{name: topologyManagerPolicy, value: restricted}]\n"
		zones  = `zones:
- {name: node-10, type: Node, resources: [{name: cpu, capacity: 4, allocatable: "4", available: "1"}]}
- {name: socket-0, type: Socket}
- {name: node-3, type: Node}
- {name: node-2, type: Node, resources: [{name: cpu, capacity: "4", allocatable: 3, available: 9}, {name: memory, capacity: 1Gi, allocatable: 0, available: 0}]}`
		policies = "policies: {CPUManagerPolicy: static, TopologyManagerPolicy: restricted}"
		details  = `cpuDetail: {"0": {}, "1": {numa: 1}, "2": {core: 1}, "3": {numa: 1, core: 1}}`
	)
	cpu := []v1.ResourceName{v1.ResourceCPU}
	withAvailable := func(amount string) string {
		return strict + "zones: [{name: node-0, type: Node, resources: [{name: cpu, capacity: 1, allocatable: 1, available: " + amount + "}]}]"
	}
	nrt, volcano := nodeResourceTopology(), numatopology()
	for name, test := range map[string]struct {
		format format
		text   string
		want   *report
		fault  string
	}{
		"attributes": {nrt, strict + zones,
			&report{zones: 2, resources: cpu, capacity: state{4, 4}, allocatable: state{3, 4}, available: state{3, 1}}, ""},
		"the deprecated list": {nrt, "topologyPolicies: [SingleNUMANodePodLevel]\n" + zones,
			&report{singleZone: true, podScope: true, zones: 2, resources: cpu, capacity: state{4, 4}, allocatable: state{3, 4}, available: state{3, 1}}, ""},
		"no policy":         {nrt, "zones: broken", nil, ""},
		"no zones":          {nrt, strict + "zones: []", nil, "no NUMA zone"},
		"a nameless zone":   {nrt, strict + "zones: [{type: Node}]", nil, "not named node-N"},
		"a word":            {nrt, withAvailable("many"), nil, "not an amount"},
		"a negative amount": {nrt, withAvailable("-1"), nil, "not an amount"},
		"a huge exponent":   {nrt, withAvailable(`"1e-999999999"`), nil, "not an amount"},
		"Volcano's": {volcano, "spec: {" + policies + ", " + details + `, resReserved: {cpu: 500m}, numares: {cpu: {allocatable: "0-1,2"}}}`,
			&report{zones: 2, resources: cpu, capacity: state{2, 2}, allocatable: state{1, 2}, available: state{1, 1}}, ""},
		"no static CPU manager": {volcano, "spec: {policies: {TopologyManagerPolicy: restricted}}", nil, ""},
		"a bad list of CPUs":    {volcano, "spec: {" + policies + `, numares: {cpu: {allocatable: "3-1"}}}`, nil, "not a range"},
	} {
		t.Run(name, func(t *testing.T) {
			g, object := NewWithT(t), &unstructured.Unstructured{}
			g.Expect(yaml.Unmarshal([]byte(test.text), &object.Object)).To(Succeed())
			got, err := test.format.read(object)
			if test.fault != "" {
				g.Expect(err).To(MatchError(ContainSubstring(test.fault)))
				return
			}
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(got).To(Equal(test.want))
		})
	}
}

func TestANodeResourceTopologyGoesBeforeVolcanosReport(t *testing.T) {
	m := newMachine(t, twoZones(policySingleZone, ""))
	m.write(numatopology(), fixture.Numatopology(nodeName, policySingleZone, 2, 4, "0,4"))
	m.Expect(m.fits("cpu=2")).To(BeTrue())
	m.plugin.records.set(formatNodeResourceTopology, nodeName, nil)
	m.Expect(m.fits("cpu=2")).To(BeFalse())
}
