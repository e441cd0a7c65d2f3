package cycle

import (
	"context"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/pkg/plugin/claims"
	"github.com/bridle-scheduler/bridle/pkg/waiting"
)

// Watch feeds the Cycle from the informers. It calls recovered on the Cycle's goroutine once
// all that exists is in core, and turns begin. Ran are the placeholders' originators that
// have finished on a node. Any goroutine but the Cycle's may call it.
func (c *Cycle) Watch(ctx context.Context, ran sets.Set[types.UID], recovered func()) error {
	factory := c.Host.Informers()
	dra, ignore := factory.Resource().V1(), func(metav1.Object) {}
	anyChange := func(metav1.Object) { c.changed() }
	// The devices go first, so that running pods are charged for theirs from the start.
	for _, source := range []struct {
		informer    toolscache.SharedInformer
		set, remove func(metav1.Object)
	}{
		{dra.DeviceClasses().Informer(), c.cache.SetDevices, c.cache.RemoveDevices},
		{dra.ResourceSlices().Informer(), c.cache.SetDevices, c.cache.RemoveDevices},
		{dra.ResourceClaims().Informer(), c.cache.SetDevices, c.cache.RemoveDevices},
		{factory.Core().V1().Namespaces().Informer(), func(object metav1.Object) { c.cache.SetNamespace(object.GetName()) }, ignore},
		{factory.Policy().V1().PodDisruptionBudgets().Informer(), anyChange, anyChange},
	} {
		handler, err := source.informer.AddEventHandler(kube.Follow(
			func(object metav1.Object) { c.Post(func() { source.set(object) }) },
			func(object metav1.Object) { c.Post(func() { source.remove(object) }) },
		))
		if err != nil {
			return err
		}
		if !toolscache.WaitFor(ctx, "", handler.HasSyncedChecker()) {
			return nil // The scheduler is stopping.
		}
	}
	c.Host.Subscribe(watcher{c, ran, recovered})
	return nil
}

// SetNode takes in a new or changed node, which may not be ours.
func (c *Cycle) SetNode(node *v1.Node) {
	if c.Config.NodeSelector.Matches(labels.Set(node.Labels)) {
		c.cache.SetNode(node, node.Labels[c.Config.InstanceTypeLabel])
	} else {
		c.cache.RemoveNode(node.Name)
	}
}

// watcher takes what the informers see to the Cycle's goroutine.
type watcher struct {
	c         *Cycle
	ran       sets.Set[types.UID]
	recovered func()
}

func (w watcher) Found(nodes []*v1.Node, pods []*v1.Pod) {
	c := w.c
	c.Post(func() {
		for _, node := range nodes {
			c.SetNode(node)
		}
		c.cache.Recover(pods, w.ran)
		c.apply(c.cache.Settle())
		c.core.Recovered()
		c.Settle()
		c.resumePreemptions()
		c.open = true
		c.changed()
		w.recovered()
	})
}

func (w watcher) NodeChanged(node *v1.Node) { w.c.Post(func() { w.c.SetNode(node) }) }
func (w watcher) NodeRemoved(node *v1.Node) { w.c.Post(func() { w.c.cache.RemoveNode(node.Name) }) }
func (w watcher) PodChanged(pod *v1.Pod)    { w.c.Post(func() { w.c.cache.SetPod(pod) }) }
func (w watcher) PodRemoved(pod *v1.Pod)    { w.c.Post(func() { w.c.cache.RemovePod(pod) }) }

func (w watcher) ClusterChanged(event fwk.ClusterEvent, before, after any) {
	c := w.c
	pod, isPod := after.(*v1.Pod)
	if isPod && event.Resource == fwk.TargetPod {
		c.reconsiderPod(pod.UID) // Whatever its owner has changed in the pod may have been meant to help.
		return
	}
	// DynamicResources counts a share twice from its write to the end of PreBind, and has no hint for that end.
	endsShare := isPod && event == framework.EventAssignedPodAdd && claims.HoldsShare(c.Host.Framework(), pod)
	c.Post(func() {
		c.waiting.Notify(waiting.Event{ClusterEvent: event, Before: before, After: after})
		if endsShare {
			c.waiting.ReconsiderRefusedBy(names.DynamicResources)
		}
	})
}

// reconsiderPod has a pod's unit start afresh. Any goroutine may call it.
func (c *Cycle) reconsiderPod(uid types.UID) {
	c.Post(func() {
		if p := c.cache.Pod(uid); p != nil && p.Unit != nil {
			c.separate(p.Unit)
			c.waiting.Reconsider(p.Unit)
		}
	})
}

// activator is how plugins wake pods.
type activator struct{ c *Cycle }

func (a activator) Activate(_ klog.Logger, pods map[string]*v1.Pod) {
	for _, pod := range pods {
		a.c.reconsiderPod(pod.UID)
	}
}
