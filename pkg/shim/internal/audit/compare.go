package audit

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/core"
	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
)

// Accounts are taken in this order, the last two together on the loop. So however
// much work the loop has, they have heard all that the first had said.
type Accounts struct {
	Host  predicates.View
	Cache cache.View
	Core  core.View
	// Keeps reports whether a pod belongs in the cache.
	Keeps func(*v1.Pod) bool
}

// Compare returns the Differences of this moment. Owned tells the scheduler's nodes from others.
func (a *Accounts) Compare(owned func(*v1.Node) bool) []Difference {
	var found findings
	a.compareFramework(&found)
	a.compareCachedNodes(&found, owned)
	a.compareCachedPods(&found)
	a.compareCoreNodes(&found)
	a.compareCorePods(&found)
	return found
}

type findings []Difference

func (f *findings) pod(kind Kind, uid types.UID, format string, args ...any) {
	*f = append(*f, Difference{Kind: kind, Pod: uid, Detail: fmt.Sprintf(format, args...)})
}

func (f *findings) node(kind Kind, name, format string, args ...any) {
	*f = append(*f, Difference{Kind: kind, Node: name, Detail: fmt.Sprintf(format, args...)})
}

func (a *Accounts) compareFramework(found *findings) {
	for name := range a.Host.Nodes {
		if !a.Host.CountedNodes.Has(name) {
			found.node(Framework, name, "it is missing")
		}
	}
	for name := range a.Host.CountedNodes {
		if a.Host.Nodes[name] == nil {
			found.node(Framework, name, "it is gone")
		}
	}
	for uid, pod := range a.Host.Pods {
		if node := pod.Spec.NodeName; node != "" && node != a.Host.CountedPods[uid] {
			found.pod(Framework, uid, "it is on %s, but counted on %q", node, a.Host.CountedPods[uid])
		}
	}
	for uid, node := range a.Host.CountedPods {
		pod, cached := a.Host.Pods[uid], a.Cache.Pods[uid]
		switch {
		case pod == nil:
			found.pod(Framework, uid, "it is gone, but counted on %s", node)
		case pod.Spec.NodeName == "" && cached != nil && cached.Node == "":
			found.pod(Framework, uid, "it is %s after %d failures, but assumed on %s", cached.State, cached.Failures, node)
		}
	}
}

func (a *Accounts) compareCachedNodes(found *findings, owned func(*v1.Node) bool) {
	for name, node := range a.Host.Nodes {
		switch cached := a.Cache.Nodes[name]; {
		case owned(node) != (cached != nil):
			found.node(Cache, name, "at version %s it is ours: %t, but cached: %t", node.ResourceVersion, owned(node), cached != nil)
		case cached == nil:
		case cached.Schedulable == node.Spec.Unschedulable || !workload.NodeResources(node).FitsIn(cached.Capacity):
			found.node(Cache, name, "version %s was not taken in", node.ResourceVersion)
		}
	}
	for name := range a.Cache.Nodes {
		if a.Host.Nodes[name] == nil {
			found.node(Cache, name, "it is gone")
		}
	}
}

func (a *Accounts) compareCachedPods(found *findings) {
	for uid, pod := range a.Host.Pods {
		switch cached, node := a.Cache.Pods[uid], pod.Spec.NodeName; {
		case a.Keeps(pod) != (cached != nil):
			found.pod(Cache, uid, "at version %s it counts: %t, but is cached: %t", pod.ResourceVersion, cached == nil, cached != nil)
		case cached != nil && node != "" && (cached.State != cache.Running || cached.Node != node):
			found.pod(Cache, uid, "it is on %s, but cached as %s on %q", node, cached.State, cached.Node)
		}
	}
	for uid, cached := range a.Cache.Pods {
		if a.Host.Pods[uid] == nil {
			found.pod(Cache, uid, "it is gone, but cached as %s", cached.State)
		}
	}
}

func (a *Accounts) compareCoreNodes(found *findings) {
	for name, cached := range a.Cache.Nodes {
		if capacity, known := a.Core.Nodes[name]; !known || !capacity.Equal(cached.Capacity) {
			found.node(Core, name, "it has %v, but in core %v", cached.Capacity, capacity)
		}
	}
	for name := range a.Core.Nodes {
		if a.Cache.Nodes[name] == nil {
			found.node(Core, name, "it is gone")
		}
	}
}

func (a *Accounts) compareCorePods(found *findings) {
	for uid, cached := range a.Cache.Pods {
		held, known := a.Core.Pods[uid]
		// Core has a pod that is on one of its nodes, and may have one that waits.
		belongs := a.Cache.Nodes[cached.Node] != nil || (known && cached.State == cache.Pending)
		switch {
		case known != belongs || (known && held.Node != cached.Node):
			found.pod(Core, uid, "it is %s on %q after %d failures, but in core: %t, on %q", cached.State, cached.Node, cached.Failures, known, held.Node)
		case known && cached.State == cache.Running && !held.Size.Equal(cached.Size):
			found.pod(Core, uid, "it takes %v, but in core %v", cached.Size, held.Size)
		}
	}
	for uid, held := range a.Core.Pods {
		if a.Cache.Pods[uid] == nil {
			found.pod(Core, uid, "it is gone, but in core on %q", held.Node)
		}
	}
}
