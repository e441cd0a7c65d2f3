package chaos

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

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

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

// load is an amount of what is limited.
type load struct{ milliCPU, gpus int }

func (l *load) add(other load) {
	l.milliCPU += other.milliCPU
	l.gpus += other.gpus
}

// placed is a bound pod.
type placed struct {
	name, node, queue, app string
	placeholder            bool
	load
}

// jobState is what the observer has seen of a job that has not ended.
type jobState struct {
	began time.Time
	// present counts its pods that are not leaving, and bound those of them that have a node.
	present, bound int
	// created counts those that have gone too.
	created int
	hasLost bool
}

// member is a job's pod that is not leaving.
type member struct {
	job *job
	// doomed is set if a fault is about to delete it.
	bound, doomed bool
}

// observer follows the API server's own history, without faults, and checks
// the invariants at each change. So it misses no overfilling, however brief.
type observer struct {
	ctx    context.Context
	client kubernetes.Interface

	mu      sync.Mutex
	jobs    map[*job]*jobState
	members map[string]*member
	ended   int
	bound   map[types.UID]placed
	// deadNodes have been deleted. Their pods do not run, and so use no quota.
	deadNodes  sets.Set[string]
	lastBurial time.Time
	claims     map[types.UID]*resourceapi.ResourceClaim
	// backlogs has the number of pods that waited at each bind.
	backlogs        []int
	peaks, outcomes Tally
	broken          []string
}

func observe(cluster *harness.Cluster) *observer {
	ctx, cancel := context.WithCancel(cluster.Context())
	ginkgo.DeferCleanup(cancel)
	o := &observer{
		ctx: ctx, client: cluster.Client, jobs: map[*job]*jobState{}, members: map[string]*member{}, bound: map[types.UID]placed{},
		deadNodes: sets.New[string](), claims: map[types.UID]*resourceapi.ResourceClaim{}, peaks: Tally{}, outcomes: Tally{},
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
	if m := o.members[pod.Name]; m != nil {
		o.member(m, pod, deleted || pod.DeletionTimestamp != nil)
	}
	_, counted := o.bound[pod.UID]
	switch {
	case deleted || (pod.DeletionTimestamp != nil && workload.Finished(pod)):
		// A kubelet ends a pod before it lets the object go, and the room is free from then on.
		delete(o.bound, pod.UID)
	case pod.Status.Phase == v1.PodFailed && !o.deadNodes.Has(pod.Spec.NodeName):
		o.violate("pod %s has failed: %s: %s", pod.Name, pod.Status.Reason, pod.Status.Message)
	case pod.Spec.NodeName != "" && !counted:
		p := placed{
			name: pod.Name, node: pod.Spec.NodeName, placeholder: workload.IsPlaceholder(pod),
			queue: strings.TrimPrefix(pod.Labels["yunikorn.apache.org/queue"], "root."), app: pod.Labels["yunikorn.apache.org/app-id"],
			load: load{int(pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue()), len(pod.Spec.ResourceClaims)},
		}
		o.bound[pod.UID], o.backlogs = p, append(o.backlogs, len(o.unbound()))
		if p.placeholder {
			o.outcomes[Placeholders]++
		}
		o.checkLimits(p)
		o.checkGangs(p)
	}
}

func (o *observer) member(m *member, pod *v1.Pod, leaving bool) {
	switch state := o.jobs[m.job]; {
	case leaving:
		delete(o.members, pod.Name)
		state.present, state.hasLost = state.present-1, true
		if m.bound {
			state.bound--
		}
		if !m.doomed {
			o.checkLoss(pod, m.job)
		}
	case pod.Spec.NodeName != "" && !m.bound:
		m.bound = true
		state.bound++
		o.checkQuorum(m, pod.Name)
	default:
		return
	}
	select {
	case m.job.changed <- struct{}{}:
	default:
	}
}

func (o *observer) claim(claim *resourceapi.ResourceClaim, deleted bool) {
	if deleted || claim.Status.Allocation == nil {
		delete(o.claims, claim.UID)
		return
	}
	o.claims[claim.UID] = claim
	o.checkDevices()
}

func (o *observer) unbound() (names []string) {
	for name, m := range o.members {
		if !m.bound {
			names = append(names, name)
		}
	}
	return names
}

// The methods from here on take the lock.

// expect is for a pod that is about to be created.
func (o *observer) expect(j *job, pod string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.jobs[j] == nil {
		o.jobs[j] = &jobState{began: time.Now()}
	}
	o.jobs[j].present++
	o.jobs[j].created++
	o.members[pod] = &member{job: j}
}

func (o *observer) progress(j *job) (present, bound int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if state := o.jobs[j]; state != nil {
		return state.present, state.bound
	}
	return 0, 0
}

// end is for a job that is about to delete its pods.
func (o *observer) end(j *job) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.jobs, j)
	maps.DeleteFunc(o.members, func(_ string, m *member) bool { return m.job == j })
	o.ended++
}

// doom is for a pod that a fault is about to delete.
func (o *observer) doom(pod string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if m := o.members[pod]; m != nil {
		m.doomed = true
	}
}

func (o *observer) bury(node string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.deadNodes.Insert(node)
	o.lastBurial = time.Now()
}

func (o *observer) complain(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.violate("%v", err)
}

func (o *observer) violations() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.broken)
}

func (o *observer) waiting() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Sorted(slices.Values(o.unbound()))
}

func (o *observer) halfStartedGangs() (names []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for j := range o.halfStarted() {
		names = append(names, j.name)
	}
	return names
}

func (o *observer) endedJobs() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.ended
}

// report has what the observer knows of a run that has ended.
func (o *observer) report() Report {
	o.mu.Lock()
	defer o.mu.Unlock()
	return Report{Peaks: maps.Clone(o.peaks), Outcomes: maps.Clone(o.outcomes), Backlog: slices.Sorted(slices.Values(o.backlogs))[len(o.backlogs)/2]}
}
