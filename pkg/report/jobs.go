package report

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/api"
	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/core"
)

// JobKey names the pods that their user thinks of as one.
type JobKey struct{ namespace, kind, name string }

// job is a summary of some pods.
type job struct {
	JobKey
	queue, user      string
	priority         int32
	created          time.Time
	running, waiting int
	uses, asks       workload.Resources
	place            int
	cause            cache.Cause
	latestStart      time.Time

	// speaker is the waiting pod that tells most, and unit the first in line. Only the loop may read them.
	speaker *cache.Pod
	unit    *cache.Unit
}

// JobOf returns a pod's job. It prefers the name that the user has chosen to one that was generated, such as that of the group which the Job controller makes.
func JobOf(p *cache.Pod) JobKey {
	pod := p.Object
	key, group := controllerOf(pod), workload.GroupOf(pod)
	ownGroup := group.Kind == workload.NativeGroup && key.kind == "Job" && strings.HasPrefix(group.Name, key.name+"-")
	switch {
	case p.Gang != nil && (!ownGroup || p.App.Gang != nil):
		key.kind, key.name, _ = strings.Cut(p.Gang.Name(), " ")
	case group.Name != "" && !ownGroup:
		key.kind, key.name = "PodGroup", group.Name
	case p.Gang == nil && !workload.LeavesApplicationOpen(pod):
		key.kind, key.name = "application", workload.ApplicationID(pod, workload.Options{})
	}
	return key
}

// controllerOf returns the pod itself if it has none.
func controllerOf(pod *v1.Pod) JobKey {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return JobKey{pod.Namespace, "Pod", pod.Name}
	}
	if name, found := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); found && owner.Kind == "ReplicaSet" {
		return JobKey{pod.Namespace, "Deployment", name}
	}
	return JobKey{pod.Namespace, owner.Kind, owner.Name}
}

// newJob sums up some pods, of which there must be one.
func newJob(c *core.Core, key JobKey, pods []*cache.Pod) *job {
	first := slices.MinFunc(pods, cache.ByAge)
	j := &job{JobKey: key, created: first.Object.CreationTimestamp.Time, uses: workload.Resources{}, asks: workload.Resources{}}
	for _, p := range pods {
		j.add(c, p)
	}
	if j.speaker != nil {
		first, j.cause = j.speaker, j.speaker.Cause
		if j.cause.Kind = cmp.Or(j.cause.Kind, cache.CauseUnknown); first.Node != nil && j.cause.Kind != cache.CauseBinding {
			j.cause = cache.Cause{Kind: cache.CauseBinding, Message: "It is being bound to node " + first.Node.Name}
		} else if j.cause.Kind == cache.CauseGate && len(first.Object.Spec.SchedulingGates) > 0 {
			j.cause.Message = waitingForGates + gatesOf(first.Object)
		}
	}
	if first.App != nil {
		j.queue, j.user, j.priority = queueOf(c, first), userOf(first.App), first.Priority
	}
	if u := j.unit; u != nil {
		j.asks, j.latestStart = j.asks.Max(u.Least), latestStart(u.Hold) // A gang also waits for the members that it lacks.
	}
	return j
}

const waitingForGates = "Waiting for its scheduling gates: "

func gatesOf(pod *v1.Pod) string {
	var names []string
	for _, gate := range pod.Spec.SchedulingGates {
		names = append(names, strconv.Quote(gate.Name))
	}
	return strings.Join(names, ", ")
}

func (j *job) add(c *core.Core, p *cache.Pod) {
	count, sum, size := &j.waiting, j.asks, p.Size
	if p.State == cache.Running {
		count, sum = &j.running, j.uses
	} else if p.Ask == nil {
		size = workload.PodResources(p.Object)
	}
	for name, amount := range size {
		sum[name] += amount
	}
	if p.Ask == nil || !p.Placeholder {
		*count++
	}
	if p.State == cache.Running {
		return
	}
	switch u := p.Unit; {
	case u != nil && u != j.unit && u.Waiting() && c.QueueOf(u.App) != nil && (j.unit == nil || leads(c, u, j.unit)):
		j.unit, j.speaker = u, p
	case j.speaker == nil, (j.unit == nil || u == j.unit) && cache.ByAge(p, j.speaker) < 0:
		j.speaker = p
	}
}

// latestStart is zero unless time limits, or the grace periods of victims, tell.
func latestStart(h *cache.Hold) (latest time.Time) {
	if h == nil {
		return latest
	}
	for _, p := range h.Awaited {
		if gone := p.LeavesBy.Add(-cache.Overstay); p.Node != nil && gone.After(latest) {
			latest = gone
		}
	}
	if len(h.Places) == 0 {
		return latest // Once it has its quota, it may still have to wait for nodes.
	}
	return cmp.Or(h.WholeBy, latest)
}

// jobsOf sums up the jobs of the chosen pods.
func (r *Reporter) jobsOf(chosen func(*cache.Pod) bool) (jobs []*job) {
	pods := map[JobKey][]*cache.Pod{}
	for p := range r.cycle.Cache().Ours() {
		if chosen(p) {
			key := JobOf(p)
			pods[key] = append(pods[key], p)
		}
	}
	for key, its := range pods {
		jobs = append(jobs, newJob(r.cycle.Core(), key, its))
	}
	return jobs
}

// HasQueue reports whether core has a queue of that path.
func (r *Reporter) HasQueue(path string) bool { return r.cycle.Core().HasQueue(path) }

// Jobs returns those in a queue and below it, or in any if it is empty. The heads of all lines come before
// their tails, so the list may be cut. It is a copy, which any goroutine may read, and reading does most of the work.
func (r *Reporter) Jobs(queue string) iter.Seq[api.Job] {
	c, below := r.cycle.Core(), queue+"."
	jobs := r.jobsOf(func(p *cache.Pod) bool { return queue == "" || strings.HasPrefix(queueOf(c, p)+".", below) })
	lines := map[string][]*job{}
	for _, j := range jobs {
		if j.unit != nil {
			lines[j.queue] = append(lines[j.queue], j)
		}
	}
	for _, line := range lines {
		r.sortLine(line)
	}
	return func(yield func(api.Job) bool) {
		slices.SortFunc(jobs, func(a, b *job) int {
			return cmp.Or(cmp.Compare(a.place, b.place), a.created.Compare(b.created), cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
		})
		for _, j := range jobs {
			if !yield(j.summary()) {
				return
			}
		}
	}
}

func (j *job) summary() api.Job {
	return api.Job{
		Namespace: j.namespace, Kind: j.kind, Name: brief(j.name), User: brief(j.user), Queue: j.queue, Priority: j.priority, Created: metav1.NewTime(j.created),
		Running: j.running, Waiting: j.waiting, Uses: amounts(j.uses), Asks: amounts(j.asks),
		Place: j.place, Cause: string(j.cause.Kind), Message: brief(j.cause.Message), LatestStart: timeOrNil(j.latestStart),
	}
}
