package harness

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/yunikorn-core/pkg/webservice/dao"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
)

// audit compares three accounts of the cluster: the API server's, the cache's and core's.
type audit struct {
	// nodes are the scheduler's nodes, and pods the unfinished pods, in the API server.
	nodes          map[string]*v1.Node
	pods           map[types.UID]*v1.Pod
	schedulerNames []string
	dump           StateDump

	findings []string
}

// usage is in core's names and units.
type usage map[string]int64

func (c *Cluster) audit(check func(*audit)) error {
	leader, err := c.Leader()()
	if err != nil {
		return err
	}
	settings := c.settings()
	a := &audit{
		nodes:          map[string]*v1.Node{},
		pods:           map[types.UID]*v1.Pod{},
		schedulerNames: strings.Fields(strings.ReplaceAll(cmp.Or(settings["service.schedulerNames"], "yunikorn"), ",", " ")),
	}
	nodes, err := c.Client.CoreV1().Nodes().List(c.ctx, metav1.ListOptions{LabelSelector: settings["service.nodeSelector"]})
	if err != nil {
		return err
	}
	for _, node := range pointers(nodes.Items) {
		a.nodes[node.Name] = node
	}
	pods, err := c.Client.CoreV1().Pods(metav1.NamespaceAll).List(c.ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, pod := range slices.DeleteFunc(pointers(pods.Items), finished) {
		a.pods[pod.UID] = pod
	}
	if a.dump, err = leader.Dump()(); err != nil {
		return err
	}
	check(a)
	return a.err()
}

func (a *audit) err() error {
	const most = 20
	if len(a.findings) == 0 {
		return nil
	}
	slices.Sort(a.findings)
	return fmt.Errorf("%d findings:\n%s", len(a.findings), strings.Join(a.findings[:min(most, len(a.findings))], "\n"))
}

func (a *audit) expect(holds bool, format string, args ...any) bool {
	if !holds {
		a.findings = append(a.findings, fmt.Sprintf(format, args...))
	}
	return holds
}

// agreement allows for a pod on its way to a node, if the cache and core both have it there.
func (a *audit) agreement() {
	inCore := map[string]*dao.NodeDAOInfo{}
	for _, partition := range a.dump.Nodes {
		for _, node := range partition.Nodes {
			inCore[node.NodeID] = node
			a.compareNode(node)
		}
	}
	for name := range a.nodes {
		a.expect(inCore[name] != nil, "node %s is not in core", name)
	}
	for _, pod := range a.pods {
		if node := inCore[pod.Spec.NodeName]; node != nil {
			a.compareBoundPod(pod, node)
		}
	}
	a.compareCache()
	for _, root := range a.dump.Queues {
		a.compareQueue(root)
		onNodes := usage{}
		for _, node := range inCore {
			onNodes.add(node.Allocated)
		}
		a.expect(onNodes.equals(root.AllocatedResource), "the nodes hold %v, but the root queue %v", onNodes, root.AllocatedResource)
	}
}

func (a *audit) compareNode(node *dao.NodeDAOInfo) {
	name := node.NodeID
	if !a.expect(a.nodes[name] != nil, "core has node %s, which is gone", name) {
		return
	}
	allocatable := toUsage(a.nodes[name].Status.Allocatable)
	a.expect(allocatable.equalsInBasics(node.Capacity), "node %s has %v, but in core %v", name, allocatable, node.Capacity)

	allocated, occupied := usage{}, usage{}
	for _, allocation := range node.Allocations {
		allocated.add(allocation.ResourcePerAlloc)
		a.compareAllocation(allocation.AllocationKey, name, allocation.ResourcePerAlloc)
	}
	for _, allocation := range node.ForeignAllocations {
		occupied.add(allocation.ResourcePerAlloc)
		a.compareAllocation(allocation.AllocationKey, name, allocation.ResourcePerAlloc)
	}
	a.expect(allocated.equals(node.Allocated), "core counts %v allocated on %s, but its allocations make %v", node.Allocated, name, allocated)
	a.expect(occupied.equals(node.Occupied), "core counts %v occupied on %s, but its foreign pods make %v", node.Occupied, name, occupied)
}

func (a *audit) compareAllocation(key, node string, size usage) {
	if size["pods"] == 0 {
		return // It stands for something other than a pod, and must go when the pods do.
	}
	pod := a.pods[types.UID(key)]
	if !a.expect(pod != nil, "core has allocation %s on %s, whose pod is gone", key, node) {
		return
	}
	where := cmp.Or(pod.Spec.NodeName, a.dump.RMDiagnostics.Cache.Pods[pod.UID].Node)
	a.expect(where == node, "core has pod %s on %s, but it is on %q", pod.Name, node, where)
	requests := toUsage(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true}))
	requests["pods"] = 1
	a.expect(requests.equalsInBasics(size), "pod %s requests %v, but in core %v", pod.Name, requests, size)
}

func (a *audit) compareBoundPod(pod *v1.Pod, node *dao.NodeDAOInfo) {
	key := string(pod.UID)
	if !slices.Contains(a.schedulerNames, pod.Spec.SchedulerName) {
		counted := slices.ContainsFunc(node.ForeignAllocations, func(f *dao.ForeignAllocationDAOInfo) bool { return f.AllocationKey == key })
		a.expect(counted, "foreign pod %s is on %s, but not in core", pod.Name, node.NodeID)
		return
	}
	counted := slices.ContainsFunc(node.Allocations, func(m *dao.AllocationDAOInfo) bool { return m.AllocationKey == key })
	a.expect(counted, "pod %s is on %s, but not in core", pod.Name, node.NodeID)
	cache := a.dump.RMDiagnostics.Cache
	cached := cache.Pods[pod.UID]
	a.expect(cached.State == "Bound" && cached.Node == node.NodeID, "pod %s is on %s, but the cache has %+v", pod.Name, node.NodeID, cached)
	a.expect(slices.Contains(cache.Nodes[node.NodeID].Pods, pod.UID), "pod %s is not on the cache's node %s", pod.Name, node.NodeID)
}

func (a *audit) compareCache() {
	cache := a.dump.RMDiagnostics.Cache
	for uid, cached := range cache.Pods {
		pod := a.pods[uid]
		if a.expect(pod != nil, "the cache has %+v, which is gone", cached) && cached.State == "Bound" {
			a.expect(pod.Spec.NodeName == cached.Node, "the cache has %+v, but it is on %q", cached, pod.Spec.NodeName)
		}
	}
	for name, node := range cache.Nodes {
		for _, uid := range node.Pods {
			pod := a.pods[uid]
			a.expect(pod != nil && cmp.Or(pod.Spec.NodeName, cache.Pods[uid].Node) == name, "the cache's node %s has pod %s, which is not there", name, uid)
		}
	}
}

func (a *audit) compareQueue(queue dao.PartitionQueueDAOInfo) {
	below := usage{}
	for _, child := range queue.Children {
		a.compareQueue(child)
		below.add(child.AllocatedResource)
	}
	for _, app := range a.dump.Applications {
		if app.QueueName == queue.QueueName {
			for _, allocation := range app.Allocations {
				below.add(allocation.ResourcePerAlloc)
			}
		}
	}
	a.expect(below.equals(queue.AllocatedResource), "queue %s counts %v, but holds %v", queue.QueueName, queue.AllocatedResource, below)
}

// emptiness is for a cluster without pods of the scheduler's.
func (a *audit) emptiness() {
	a.agreement()
	for _, root := range a.dump.Queues {
		a.expect(usage{}.equals(root.AllocatedResource), "the root queue still holds %v", root.AllocatedResource)
		a.expect(usage{}.equals(root.PendingResource), "the root queue still asks for %v", root.PendingResource)
		a.expect(usage{}.equals(root.PreemptingResource), "the root queue still preempts %v", root.PreemptingResource)
	}
	for _, partition := range a.dump.Nodes {
		for _, node := range partition.Nodes {
			a.expect(!node.IsReserved, "node %s is still reserved for %v", node.NodeID, node.Reservations)
			free := usage{}.add(node.Available).add(node.Occupied)
			a.expect(free.equals(node.Capacity), "node %s has %v free of %v", node.NodeID, free, node.Capacity)
			a.expect(node.Occupied["pods"] > 0 || usage{}.equals(node.Occupied), "node %s is still occupied by %v", node.NodeID, node.Occupied)
		}
	}
}

func toUsage(list v1.ResourceList) usage {
	return usage{"vcore": list.Cpu().MilliValue(), "memory": list.Memory().Value(), "pods": list.Pods().Value()}
}

func (u usage) add(other usage) usage {
	for name, amount := range other {
		u[name] += amount
	}
	return u
}

// equals takes a missing resource for zero.
func (u usage) equals(other usage) bool {
	return u.equalsIn(other, slices.AppendSeq(slices.Collect(maps.Keys(u)), maps.Keys(other))...)
}

// equalsInBasics leaves out devices, whose count is for the scheduler to choose.
func (u usage) equalsInBasics(other usage) bool { return u.equalsIn(other, "vcore", "memory", "pods") }

func (u usage) equalsIn(other usage, names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return u[name] != other[name] })
}
