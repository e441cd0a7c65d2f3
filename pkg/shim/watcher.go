package shim

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	toolscache "k8s.io/client-go/tools/cache"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/plugin/claims"
	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
)

// lookupTimeout bounds the wait for an object that a new pod names and the watch has not shown yet.
const lookupTimeout = 2 * time.Second

// watch feeds the cache. The devices go first, so that running pods are charged for theirs from the start.
func (l *leader) watch(ctx context.Context) error {
	dra := l.host.Informers().Resource().V1()
	for _, informer := range []toolscache.SharedInformer{dra.DeviceClasses().Informer(), dra.ResourceSlices().Informer(), dra.ResourceClaims().Informer()} {
		handler, err := informer.AddEventHandler(predicates.Follow(
			func(object metav1.Object) { l.post(cache.DevicesChanged{Object: object}) },
			func(object metav1.Object) { l.post(cache.DevicesRemoved{Object: object}) },
		))
		if err != nil {
			return err
		}
		if !toolscache.WaitFor(ctx, "", handler.HasSyncedChecker()) {
			return nil // The scheduler is stopping.
		}
	}
	l.ran = l.finishedOriginators(ctx)
	l.host.Subscribe(watcher{l})
	return nil
}

// finishedOriginators tells a gang that has run from one whose originator was
// deleted. The informer shows neither pod. In doubt the gang reserves again.
func (l *leader) finishedOriginators(ctx context.Context) sets.Set[types.UID] {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	ran, asked := sets.New[types.UID](), sets.New[types.UID]()
	pods, _ := l.host.Informers().Core().V1().Pods().Lister().List(labels.Everything()) // A lister cannot fail.
	for _, pod := range pods {
		name, uid := workload.Originator(pod)
		if uid == "" || asked.Has(uid) || l.host.Pod(uid) != nil || !workload.IsPlaceholder(pod) {
			continue
		}
		asked.Insert(uid)
		originator, err := l.client.CoreV1().Pods(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err == nil && originator.UID == uid && originator.Spec.NodeName != "" {
			ran.Insert(uid)
		}
	}
	return ran
}

// watcher turns what the informers see into events for the cache.
type watcher struct{ *leader }

func (w watcher) Found(nodes []*v1.Node, pods []*v1.Pod) {
	for _, node := range nodes {
		w.NodeChanged(node)
	}
	found := make([]cache.PodChanged, len(pods))
	for i, pod := range pods {
		found[i] = w.describe(pod)
	}
	w.post(cache.Recovered{Pods: found, Ran: w.ran})
	w.open()
}

func (w watcher) NodeChanged(node *v1.Node) {
	cfg := w.settings.current()
	if cfg.NodeSelector.Matches(labels.Set(node.Labels)) {
		w.post(cache.NodeChanged{Node: node, InstanceType: node.Labels[cfg.InstanceTypeLabel]})
	} else {
		w.NodeRemoved(node)
	}
}

func (w watcher) NodeRemoved(node *v1.Node) { w.post(cache.NodeRemoved{Name: node.Name}) }

func (w watcher) PodChanged(pod *v1.Pod) {
	e := w.describe(pod)
	// A pod can beat its namespace or its class through the watches, and both are read only once.
	if w.owns(pod) && pod.Spec.NodeName == "" && (e.Namespace == nil || (e.PriorityClass == nil && pod.Spec.PriorityClassName != "")) {
		w.lookUp(&e)
	}
	w.post(e)
}

func (w watcher) PodRemoved(pod *v1.Pod) { w.post(cache.PodRemoved{Pod: pod}) }

func (w watcher) ClusterChanged(event fwk.ClusterEvent, before, after any) {
	w.lot.Notify(event, before, after)
	// DynamicResources counts a share twice from its write to the end of PreBind, and has no hint for that end.
	if pod, ok := after.(*v1.Pod); ok && event == framework.EventAssignedPodAdd && claims.HoldsShare(w.host.Framework(), pod) {
		w.lot.WakeRefusedBy(names.DynamicResources)
	}
	// A pod that waits in core for room may be waiting for this as well.
	if event.Resource != fwk.AssignedPod {
		w.core.Wake()
	}
}

func (w watcher) owns(pod *v1.Pod) bool {
	return slices.Contains(w.settings.current().SchedulerNames, pod.Spec.SchedulerName)
}

// describe joins a pod with its namespace and its class, as far as they are known.
func (w watcher) describe(pod *v1.Pod) cache.PodChanged {
	e := cache.PodChanged{Pod: pod}
	if !w.owns(pod) {
		return e
	}
	e.Namespace, _ = w.namespaces.Get(pod.Namespace)
	if name := pod.Spec.PriorityClassName; name != "" {
		e.PriorityClass, _ = w.priorityClasses.Get(name)
	}
	return e
}

func (w watcher) lookUp(e *cache.PodChanged) {
	ctx, cancel := context.WithTimeout(w.ctx, lookupTimeout)
	defer cancel()
	if e.Namespace == nil {
		if namespace, err := w.client.CoreV1().Namespaces().Get(ctx, e.Pod.Namespace, metav1.GetOptions{}); err == nil {
			e.Namespace = namespace
		}
	}
	if name := e.Pod.Spec.PriorityClassName; name != "" && e.PriorityClass == nil {
		if class, err := w.client.SchedulingV1().PriorityClasses().Get(ctx, name, metav1.GetOptions{}); err == nil {
			e.PriorityClass = class
		}
	}
}
