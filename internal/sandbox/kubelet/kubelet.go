// Package kubelet plays the kubelet of every node. It admits pods as strictly as
// a real one, reports their status, resizes them, and keeps them for their whole
// grace period. It runs no container and must not forgive a scheduler's mistake.
package kubelet

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/bridle-scheduler/bridle/internal/sandbox/reconcile"
)

// Pod annotations that stand in for what a container would do.
const (
	// AnnotationRunFor, a duration, ends the pod that long after its start.
	AnnotationRunFor = "sandbox.bridle/run-for"
	// AnnotationExitCode, unless it is 0, makes that end a failure.
	AnnotationExitCode = "sandbox.bridle/exit-code"
)

// Rejection is a pod that was bound to a node on which it cannot run.
type Rejection struct {
	Pod     cache.ObjectName
	Node    string
	Reason  string
	Message string
}

func (r Rejection) String() string {
	return fmt.Sprintf("%s on %s: %s: %s", r.Pod, r.Node, r.Reason, r.Message)
}

func reject(pod *v1.Pod, reason, format string, args ...any) *Rejection {
	return &Rejection{cache.MetaObjectToName(pod), pod.Spec.NodeName, reason, fmt.Sprintf(format, args...)}
}

// Kubelets are the kubelets of a cluster.
type Kubelets struct {
	client   kubernetes.Interface
	selector labels.Selector
	nodes    corelisters.NodeLister
	pods     corelisters.PodLister
	queue    reconcile.Queue
	probe    atomic.Pointer[func(*v1.Pod) bool]

	mu         sync.Mutex
	residents  map[string]map[types.UID]*resident // by node name
	rejections []Rejection
}

// resident is a bound pod that has not finished.
type resident struct {
	// latest is the pod as last seen.
	latest *v1.Pod
	// admitted is the pod in the size that the node has made room for. It is nil
	// while the node is missing, and for a rejected pod.
	admitted  *v1.Pod
	rejection *Rejection
	// grants are what it has of the node's NUMA zones.
	grants []Grant
	// resizePending is the reason why admitted is smaller than latest.
	resizePending string
	started       time.Time
	// graceEnds is zero until the pod is deleted.
	graceEnds time.Time
}

// Start runs kubelets for the selected nodes until ctx ends. The caller starts the factory.
func Start(ctx context.Context, client kubernetes.Interface, factory informers.SharedInformerFactory, nodes labels.Selector) (*Kubelets, error) {
	core := factory.Core().V1()
	k := &Kubelets{
		client:    client,
		selector:  nodes,
		nodes:     core.Nodes().Lister(),
		pods:      core.Pods().Lister(),
		queue:     reconcile.NewQueue(),
		residents: map[string]map[types.UID]*resident{},
	}
	// Pods are admitted in the handler, in the order of the watch: a queue would
	// let a later deletion excuse a pod that arrived too early.
	_, err := core.Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { k.observe(ctx, object.(*v1.Pod)) },
		UpdateFunc: func(before, after any) {
			if before.(*v1.Pod).UID != after.(*v1.Pod).UID {
				k.forget(before.(*v1.Pod))
			}
			k.observe(ctx, after.(*v1.Pod))
		},
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			k.forget(object.(*v1.Pod))
		},
	})
	if err != nil {
		return nil, err
	}
	reconcile.Start(ctx, k.queue, k.sync)
	return k, reconcile.Watch(ctx, core.Nodes().Informer(), func(_ context.Context, node cache.ObjectName) error {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.reconsider(node.Name)
		return nil
	})
}

// SetReadinessProbe has the kubelets ask whether a running pod is ready. Without one, each is.
func (k *Kubelets) SetReadinessProbe(isReady func(*v1.Pod) bool) { k.probe.Store(&isReady) }

// ProbeAgain says that the probe's answer for a pod may have changed.
func (k *Kubelets) ProbeAgain(pod *v1.Pod) { k.queue.Add(cache.MetaObjectToName(pod)) }

// TakeRejections returns the pods that were rejected since the last call.
func (k *Kubelets) TakeRejections() []Rejection {
	k.mu.Lock()
	defer k.mu.Unlock()
	taken := k.rejections
	k.rejections = nil
	return taken
}

func (k *Kubelets) observe(ctx context.Context, pod *v1.Pod) {
	name := pod.Spec.NodeName
	if name == "" {
		return
	}
	defer k.queue.Add(cache.MetaObjectToName(pod))
	if finished(pod) {
		k.forget(pod)
		return
	}
	node := k.node(name)
	if node != nil && k.wouldReject(pod, node) {
		// The node's watch may lag behind the pod's. A real kubelet asks again too.
		if fresh, err := k.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{}); err == nil {
			node = fresh
		}
	}

	k.mu.Lock()
	defer k.mu.Unlock()
	r := k.residents[name][pod.UID]
	if r == nil {
		r = &resident{}
		if k.residents[name] == nil {
			k.residents[name] = map[types.UID]*resident{}
		}
		k.residents[name][pod.UID] = r
	}
	r.latest = pod
	if grace := pod.DeletionGracePeriodSeconds; grace != nil {
		// deletionTimestamp is rounded down, and would cut the period short.
		if ends := time.Now().Add(time.Duration(*grace) * time.Second); r.graceEnds.IsZero() || ends.Before(r.graceEnds) {
			r.graceEnds = ends
		}
	}
	if node == nil {
		// It may have come, and been reconsidered, since the look above.
		node = k.node(name)
	}
	if node != nil {
		k.consider(r, node)
	}
}

func (k *Kubelets) wouldReject(pod *v1.Pod, node *v1.Node) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.residents[node.Name][pod.UID] == nil && admit(pod, node, k.neighbours(pod)) != nil
}

func (k *Kubelets) forget(pod *v1.Pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	name := pod.Spec.NodeName
	delete(k.residents[name], pod.UID)
	if len(k.residents[name]) == 0 {
		delete(k.residents, name)
	}
	k.reconsider(name)
}

// reconsider looks at the pods that wait for their node, or for room to grow.
func (k *Kubelets) reconsider(name string) {
	node := k.node(name)
	if node == nil {
		return
	}
	for _, r := range k.residents[name] {
		if r.admitted == nil || r.resizePending != "" {
			k.consider(r, node)
			k.queue.Add(cache.MetaObjectToName(r.latest))
		}
	}
}

// consider admits, rejects or resizes a pod.
func (k *Kubelets) consider(r *resident, node *v1.Node) {
	pod := r.latest
	switch {
	case r.rejection != nil:
	case r.admitted == nil:
		if r.rejection = admit(pod, node, k.neighbours(pod)); r.rejection == nil {
			r.grants, r.rejection = k.align(pod, node)
		}
		if r.rejection != nil {
			k.rejections = append(k.rejections, *r.rejection)
			return
		}
		r.admitted, r.started = pod, time.Now()
	case sameSize(pod, r.admitted) || lacksRoom(pod, node, k.neighbours(pod)) == nil:
		r.admitted, r.resizePending = pod, ""
	case lacksRoom(pod, node, nil) == nil:
		r.resizePending = v1.PodReasonDeferred
	default:
		r.resizePending = v1.PodReasonInfeasible
	}
}

// neighbours returns the other pods that hold room on a pod's node.
func (k *Kubelets) neighbours(pod *v1.Pod) []*v1.Pod {
	var pods []*v1.Pod
	for uid, r := range k.residents[pod.Spec.NodeName] {
		if uid != pod.UID && r.admitted != nil {
			pods = append(pods, r.admitted)
		}
	}
	return pods
}

// node returns nil for a node that is missing, or has a kubelet of its own.
func (k *Kubelets) node(name string) *v1.Node {
	node, err := k.nodes.Get(name)
	if err != nil || !k.selector.Matches(labels.Set(node.Labels)) {
		return nil
	}
	return node
}

func finished(pod *v1.Pod) bool {
	return pod.Status.Phase == v1.PodSucceeded || pod.Status.Phase == v1.PodFailed
}
