package chaos

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	toolscache "k8s.io/client-go/tools/cache"
	toolswatch "k8s.io/client-go/tools/watch"

	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

// load is an amount of what is limited.
type load struct{ milliCPU, gpus int }

// placed is a bound pod.
type placed struct {
	node, queue string
	load
}

// observer follows the API server's own history, without faults, and checks
// the invariants at each change. So it misses no overfilling, however brief.
type observer struct {
	ctx    context.Context
	client kubernetes.Interface

	mu sync.Mutex
	// expected are the stream's pods that are neither bound nor deleted yet.
	expected map[string]chan struct{}
	settled  int
	bound    map[types.UID]placed
	// deadNodes have been deleted. Their pods do not run, and so use no quota.
	deadNodes sets.Set[string]
	claims    map[types.UID]*resourceapi.ResourceClaim
	peaks     Tally
	broken    []string
}

func observe(cluster *harness.Cluster) *observer {
	ctx, cancel := context.WithCancel(cluster.Context())
	ginkgo.DeferCleanup(cancel)
	o := &observer{
		ctx: ctx, client: cluster.Client, expected: map[string]chan struct{}{}, bound: map[types.UID]placed{},
		deadNodes: sets.New[string](), claims: map[types.UID]*resourceapi.ResourceClaim{}, peaks: Tally{},
	}
	pods := cluster.Client.CoreV1().Pods(cluster.Namespace)
	empty, err := pods.List(ctx, metav1.ListOptions{})
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	follow(o, empty.ResourceVersion, pods.Watch, o.pod)
	follow(o, empty.ResourceVersion, cluster.Client.ResourceV1().ResourceClaims(cluster.Namespace).Watch, o.claim)
	return o
}

// follow uses no informer, which may list again, and then skips changes and mixes up their order.
func follow[T runtime.Object](o *observer, from string, open toolscache.WatchFuncWithContext, take func(object T, deleted bool)) {
	watcher, err := toolswatch.NewRetryWatcherWithContext(o.ctx, from, &toolscache.ListWatch{WatchFuncWithContext: open})
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	go func() {
		for event := range watcher.ResultChan() {
			object, ok := event.Object.(T)
			if !ok {
				o.complain(fmt.Errorf("the observer has lost its watch: %w", apierrors.FromObject(event.Object)))
				continue
			}
			o.mu.Lock()
			take(object, event.Type == watch.Deleted)
			o.mu.Unlock()
		}
	}()
}

func (o *observer) pod(pod *v1.Pod, deleted bool) {
	if settled := o.expected[pod.Name]; settled != nil && (deleted || pod.Spec.NodeName != "") {
		delete(o.expected, pod.Name)
		close(settled)
		o.settled++
	}
	_, counted := o.bound[pod.UID]
	switch {
	case deleted:
		delete(o.bound, pod.UID)
	case pod.Status.Phase == v1.PodFailed && !o.deadNodes.Has(pod.Spec.NodeName):
		o.broken = append(o.broken, fmt.Sprintf("pod %s has failed: %s: %s", pod.Name, pod.Status.Reason, pod.Status.Message))
	case pod.Spec.NodeName != "" && !counted:
		queue := strings.TrimPrefix(pod.Labels["yunikorn.apache.org/queue"], "root.")
		size := load{int(pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue()), len(pod.Spec.ResourceClaims)}
		o.bound[pod.UID] = placed{pod.Spec.NodeName, queue, size}
		o.checkLimits(pod.Name, o.bound[pod.UID])
	}
}

func (o *observer) checkLimits(pod string, latest placed) {
	var node, queue load
	for _, p := range o.bound {
		if p.node == latest.node {
			node.add(p.load)
		}
		if p.queue == latest.queue && !o.deadNodes.Has(p.node) {
			queue.add(p.load)
		}
	}
	check := func(kind, name string, used, limit int) {
		if limit == 0 {
			return
		}
		o.peaks[kind] = max(o.peaks[kind], 100*used/limit)
		if used > limit {
			o.broken = append(o.broken, fmt.Sprintf("pod %s overfills %s: %s is %d of %d", pod, name, kind, used, limit))
		}
	}
	limit, known := limits()[latest.queue]
	if !known {
		o.broken = append(o.broken, fmt.Sprintf("pod %s is in the unknown queue %q", pod, latest.queue))
	}
	check("node CPU", latest.node, node.milliCPU, nodeMilliCPU)
	check("node GPUs", latest.node, node.gpus, nodeGPUs)
	check("queue CPU", latest.queue, queue.milliCPU, limit.milliCPU)
	check("queue GPUs", latest.queue, queue.gpus, limit.gpus)
}

func (l *load) add(other load) {
	l.milliCPU += other.milliCPU
	l.gpus += other.gpus
}

func (o *observer) claim(claim *resourceapi.ResourceClaim, deleted bool) {
	if deleted || claim.Status.Allocation == nil {
		delete(o.claims, claim.UID)
		return
	}
	o.claims[claim.UID] = claim
	if err := harness.DevicesAreExclusive(slices.Collect(maps.Values(o.claims))); err != nil {
		o.broken = append(o.broken, err.Error())
	}
}

// expect returns a channel that is closed once a pod is bound or deleted.
func (o *observer) expect(pod string) <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.expected[pod] = make(chan struct{})
	return o.expected[pod]
}

func (o *observer) bury(node string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.deadNodes.Insert(node)
}

func (o *observer) complain(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.broken = append(o.broken, err.Error())
}

func (o *observer) violations() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.broken)
}

func (o *observer) waiting() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Sorted(maps.Keys(o.expected))
}

func (o *observer) settledCount() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.settled
}

func (o *observer) peakShares() Tally {
	o.mu.Lock()
	defer o.mu.Unlock()
	return maps.Clone(o.peaks)
}
