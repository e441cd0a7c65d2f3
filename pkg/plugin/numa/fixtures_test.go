package numa

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/internal/sandbox/kubelet"
)

const (
	nodeName = "n"
	gpu      = "example.com/gpu"
)

// list reads "cpu=4 gpu=1".
func list(text string) v1.ResourceList {
	return fixture.Resources(strings.Fields(strings.NewReplacer("=", " ", "gpu", gpu).Replace(text))...)
}

func topology(policy, scope string, zones ...string) kubelet.Topology {
	t := kubelet.Topology{Policy: policy, Scope: scope}
	for _, zone := range zones {
		t.Zones = append(t.Zones, list(zone))
	}
	return t
}

// makePod reads containers such as "init cpu=2; sidecar cpu=1; cpu=4 gpu=1". The pod is Guaranteed
// unless a container is "burstable". One that names no CPU gets half of one, which is not aligned.
func makePod(name, containers string) *v1.Pod {
	pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}}
	for text := range strings.SplitSeq(containers, "; ") {
		role, rest, _ := strings.Cut(text, " ")
		if strings.Contains(role, "=") {
			role, rest = "", text
		}
		size := list("cpu=500m memory=1 " + rest)
		c := v1.Container{Resources: v1.ResourceRequirements{Requests: size, Limits: size.DeepCopy()}}
		switch role {
		case "burstable":
			delete(c.Resources.Limits, v1.ResourceMemory)
		case "sidecar":
			c.RestartPolicy = new(v1.ContainerRestartPolicyAlways)
		}
		if role == "init" || role == "sidecar" {
			pod.Spec.InitContainers = append(pod.Spec.InitContainers, c)
		} else {
			pod.Spec.Containers = append(pod.Spec.Containers, c)
		}
	}
	return pod
}

// machine is one node with the sandbox's kubelet, an exporter that writes when it is told to, and the plugin.
type machine struct {
	*WithT
	topology kubelet.Topology
	plugin   *plugin
	now      time.Time
	pods     []*v1.Pod
	made     int
	grants   map[types.UID][]kubelet.Grant
	stored   *unstructured.Unstructured
	woken    []string
}

func newMachine(t *testing.T, topology kubelet.Topology) *machine {
	m := &machine{WithT: NewWithT(t), topology: topology, now: time.Unix(1e9, 0), grants: map[types.UID][]kubelet.Grant{}}
	m.restart()
	m.publish()
	return m
}

func (m *machine) restart() {
	m.plugin = newPlugin(func() time.Time { return m.now }, func(pods map[string]*v1.Pod) {
		for _, pod := range pods {
			m.woken = append(m.woken, pod.Name)
		}
	})
	if m.stored != nil {
		m.write(nodeResourceTopology(), m.stored)
	}
}

func (m *machine) write(f format, object *unstructured.Unstructured) {
	kind := f.feed(klog.Logger{}, m.plugin.records, func() {})
	kind.Trim(object)
	kind.Set(object)
}

func (m *machine) allGrants() (all []kubelet.Grant) {
	for _, grants := range m.grants {
		all = append(all, grants...)
	}
	return all
}

func (m *machine) publish() {
	m.now = m.now.Add(time.Second)
	m.stored = fixture.NodeResourceTopology(nodeName, m.topology, m.allGrants())
	m.stored.SetManagedFields([]metav1.ManagedFieldsEntry{{Time: &metav1.Time{Time: m.now}}})
	m.write(nodeResourceTopology(), m.stored)
}

func (m *machine) pod(containers string) *v1.Pod {
	m.made++
	return makePod(fmt.Sprint("p", m.made), containers)
}

// filter runs the plugin as the framework does, with some pods taken for gone.
func (m *machine) filter(pod *v1.Pod, gone ...*v1.Pod) (fwk.CycleState, *fwk.Status) {
	ctx, state := context.Background(), framework.NewCycleState()
	if _, status := m.plugin.PreFilter(ctx, state, pod, nil); status.IsSkip() {
		return state, nil
	}
	node := framework.NewNodeInfo(slices.DeleteFunc(slices.Clone(m.pods), func(p *v1.Pod) bool { return slices.Contains(gone, p) })...)
	node.SetNode(&v1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName}})
	for _, p := range gone {
		m.Expect(m.plugin.RemovePod(ctx, state, pod, &framework.PodInfo{Pod: p}, node).AsError()).To(Succeed())
	}
	return state, m.plugin.Filter(ctx, state, pod, node)
}

func (m *machine) fits(containers string, gone ...*v1.Pod) bool {
	_, status := m.filter(m.pod(containers), gone...)
	return status.IsSuccess()
}

// assume returns nil if the plugin refuses the pod.
func (m *machine) assume(containers string) *v1.Pod {
	pod := m.pod(containers)
	state, status := m.filter(pod)
	if !status.IsSuccess() {
		return nil
	}
	pod.Spec.NodeName, m.pods = nodeName, append(m.pods, pod)
	m.Expect(m.plugin.Reserve(context.Background(), state, pod, nodeName).AsError()).To(Succeed())
	return pod
}

// bind reports whether the kubelet admits the pod.
func (m *machine) bind(pod *v1.Pod) (admitted bool) {
	m.now = m.now.Add(time.Second)
	now := metav1.NewTime(m.now)
	pod.Status = v1.PodStatus{StartTime: &now, Conditions: []v1.PodCondition{{Type: v1.PodScheduled, Status: v1.ConditionTrue, LastTransitionTime: now}}}
	m.grants[pod.UID], admitted = m.topology.Admit(pod, m.allGrants())
	return admitted
}

func (m *machine) run(containers ...string) (pods []*v1.Pod) {
	for _, text := range containers {
		pod := m.assume(text)
		m.Expect(pod).NotTo(BeNil(), "the plugin refuses %s", text)
		m.Expect(m.bind(pod)).To(BeTrue(), "the kubelet refuses %s", text)
		pods = append(pods, pod)
	}
	return pods
}

func (m *machine) end(pod *v1.Pod) {
	m.pods = slices.DeleteFunc(m.pods, func(p *v1.Pod) bool { return p == pod })
	delete(m.grants, pod.UID)
	m.plugin.records.podEnded(pod)
}
