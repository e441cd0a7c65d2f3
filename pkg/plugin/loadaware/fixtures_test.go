package loadaware

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultbinder"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/queuesort"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
	st "k8s.io/kubernetes/pkg/scheduler/testing"
)

// Every node has 10 cores and 10 GB, so 100m and 100M are one percent.
func nodeSize() map[v1.ResourceName]string {
	return map[v1.ResourceName]string{v1.ResourceCPU: "10", v1.ResourceMemory: "10G"}
}

func packing() Settings {
	return Settings{Source: SourceMetricsServer, Mode: ModePack, TargetUtilization: 40, PollInterval: 15 * time.Second}
}

func cpu(amount string) v1.ResourceList {
	if amount == "" {
		return nil
	}
	return v1.ResourceList{v1.ResourceCPU: resource.MustParse(amount)}
}

func container(request, limit string) v1.Container {
	return v1.Container{Resources: v1.ResourceRequirements{Requests: cpu(request), Limits: cpu(limit)}}
}

func makePod(name, request, limit string) *v1.Pod {
	return st.MakePod().Name(name).UID(name).Containers([]v1.Container{container(request, limit)}).Obj()
}

func running(pod *v1.Pod, since time.Time) *v1.Pod {
	pod.Status.Phase, pod.Status.StartTime = v1.PodRunning, new(metav1.NewTime(since))
	return pod
}

// cluster runs the plugin in kube-scheduler's framework, on its cache.
type cluster struct {
	Gomega
	ctx       context.Context
	settings  atomic.Pointer[Settings]
	cache     cache.Cache
	snapshot  *cache.Snapshot
	framework framework.Framework
	plugin    *plugin
	metrics   *prometheus.Registry
	activated chan map[string]*v1.Pod
}

func (c *cluster) Activate(_ klog.Logger, pods map[string]*v1.Pod) {
	select {
	case c.activated <- pods:
	default:
	}
}

// newCluster has nodes n0, n1... Without an API server nothing polls, and the test
// supplies the measurements.
func newCluster(t testing.TB, s Settings, nodes int, apiServer *rest.Config) *cluster {
	metrics.Register()
	c := &cluster{
		Gomega: NewWithT(t), ctx: t.Context(), cache: cache.New(t.Context(), nil, false, false),
		snapshot: cache.NewEmptySnapshot(), metrics: prometheus.NewRegistry(), activated: make(chan map[string]*v1.Pod, 1),
	}
	c.settings.Store(&s)
	factory := informers.NewSharedInformerFactory(nil, 0)
	for i := range nodes {
		node := st.MakeNode().Name(fmt.Sprint("n", i)).Capacity(nodeSize()).Obj()
		node.Status.Addresses = []v1.NodeAddress{{Type: v1.NodeInternalIP, Address: fmt.Sprint("192.0.2.", i)}}
		c.cache.AddNode(klog.Background(), node)
		c.Expect(factory.Core().V1().Nodes().Informer().GetStore().Add(node)).To(Succeed())
	}

	settings := func() Settings { return *c.settings.Load() }
	build := Factory(settings, apiServer, c.metrics)
	registry := frameworkruntime.Registry{
		queuesort.Name: queuesort.New, defaultbinder.Name: defaultbinder.New,
		Name: func(ctx context.Context, args runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
			if apiServer == nil {
				c.plugin = newPlugin(settings)
				return c.plugin, nil
			}
			p, err := build(ctx, args, handle)
			c.plugin, _ = p.(*plugin)
			return p, err
		},
	}
	profile := &config.KubeSchedulerProfile{Plugins: &config.Plugins{MultiPoint: config.PluginSet{
		Enabled: []config.Plugin{{Name: queuesort.Name}, {Name: defaultbinder.Name}, {Name: Name}},
	}}}
	var err error
	c.framework, err = frameworkruntime.NewFramework(c.ctx, registry, profile, frameworkruntime.WithInformerFactory(factory),
		frameworkruntime.WithSnapshotSharedLister(c.snapshot), frameworkruntime.WithPodActivator(c))
	c.Expect(err).NotTo(HaveOccurred())
	return c
}

// measure records the CPU percentages of n0, n1... over the 30 s before at.
func (c *cluster) measure(at time.Time, percentages ...float64) {
	reply := measurements{}
	for i, percentage := range percentages {
		reply[fmt.Sprint("n", i)] = measurement{usage: usage{cpu: milli(percentage / 10), memory: 1e9}, from: at.Add(-30 * time.Second), to: at}
	}
	c.plugin.loads.record(reply, at)
}

func (c *cluster) nodes() []fwk.NodeInfo {
	c.Expect(c.cache.UpdateSnapshot(klog.Background(), c.snapshot)).To(Succeed())
	nodes, err := c.snapshot.List()
	c.Expect(err).NotTo(HaveOccurred())
	return nodes
}

// load returns a node's CPU and memory load in percent.
func (c *cluster) load(name string) (cpu, memory float64) {
	c.nodes()
	node, err := c.snapshot.Get(name)
	c.Expect(err).NotTo(HaveOccurred())
	load := c.plugin.loads.with(demand{}, node, time.Now())
	return milli(load.cpu) / 10, milli(load.memory) / 10
}

func (c *cluster) cpuLoad(name string) float64 {
	percent, _ := c.load(name)
	return percent
}

// scores returns the nodes that pass Filter, the best first.
func (c *cluster) scores(pod *v1.Pod) []fwk.NodePluginScores {
	state, nodes := framework.NewCycleState(), slices.Clone(c.nodes())
	_, status, _ := c.framework.RunPreFilterPlugins(c.ctx, state, pod)
	c.Expect(status.AsError()).To(Succeed())
	nodes = slices.DeleteFunc(nodes, func(node fwk.NodeInfo) bool {
		return !c.framework.RunFilterPlugins(c.ctx, state, pod, node).IsSuccess()
	})
	c.Expect(c.framework.RunPreScorePlugins(c.ctx, state, pod, nodes).AsError()).To(Succeed())
	scores, status := c.framework.RunScorePlugins(c.ctx, state, pod, nodes)
	c.Expect(status.AsError()).To(Succeed())
	slices.SortStableFunc(scores, func(a, b fwk.NodePluginScores) int { return int(b.TotalScore - a.TotalScore) })
	return scores
}

// order gives the ranking in the form "n1 > n0 = n2".
func (c *cluster) order(pod *v1.Pod) (text string) {
	scores := c.scores(pod)
	for i, node := range scores {
		if i > 0 && node.TotalScore == scores[i-1].TotalScore {
			text += " = "
		} else if i > 0 {
			text += " > "
		}
		text += node.Name
	}
	return text
}

func (c *cluster) assume(pod *v1.Pod, node string) *v1.Pod {
	pod.Spec.NodeName = node
	c.Expect(c.cache.AssumePod(klog.Background(), pod)).To(Succeed())
	return pod
}
