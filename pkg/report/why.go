package report

import (
	"cmp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/api"
	"github.com/bridle-scheduler/bridle/internal/config/forcore"
	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/cycle"
)

// Why explains a pod or a job from the verdict of its last turn, and plans nothing. It returns nil if there is none of that name.
func (r *Reporter) Why(q api.WhyQuestion) *api.Explanation {
	key, pods := r.find(q)
	evictions := slices.DeleteFunc(slices.Clone(r.cycle.Evictions()), func(e cycle.Eviction) bool {
		namesake := len(pods) > 0 && key.kind != "Pod" && key.kind != "application" && controllerOf(e.Pod) == JobKey{q.Namespace, "Pod", q.Name}
		return !goesBy(e.Pod, q) || (namesake && workload.GroupOf(e.Pod).Name != q.Name)
	})
	if len(pods)+len(evictions) == 0 {
		return nil
	}
	slices.SortFunc(evictions, func(a, b cycle.Eviction) int {
		return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(a.Pod.Name, b.Pod.Name))
	})
	e := &api.Explanation{Preempted: some(evictions, func(e cycle.Eviction) api.Preemption {
		return api.Preemption{Pod: e.Pod.Name, Time: metav1.NewTime(e.Time), Message: brief(e.Message)}
	})}
	if len(pods) == 0 {
		return e
	}
	var places []cache.Place
	for _, p := range pods {
		if p.State == cache.Running && !p.Placeholder {
			places = append(places, cache.Place{Node: p.Node})
		}
	}
	j := newJob(r.cycle.Core(), key, pods)
	if e.RunsOn = describePlaces(places); j.speaker != nil {
		// A member beyond its gang's minimum waits for whatever the gang does.
		if g := j.speaker.Gang; j.unit == nil && g != nil && g.Unit.Waiting() && j.queue != "" {
			j.unit, j.cause, j.latestStart = g.Unit, cmp.Or(g.Unit.First.Cause, j.cause), latestStart(g.Unit.Hold)
		}
		if e.Wait = r.explainWait(j.unit, j.cause); j.unit != nil {
			j.place = e.Wait.Ahead.Total + 1
		}
	}
	e.Job = new(j.summary())
	return e
}

// find takes a name for that of a job as Jobs lists it, and otherwise for any other that pods go by.
func (r *Reporter) find(q api.WhyQuestion) (key JobKey, pods []*cache.Pod) {
	var listed []*cache.Pod
	for p := range r.cycle.Cache().Ours() {
		if p.Object.Namespace == q.Namespace && !q.Pod && JobOf(p).name == q.Name {
			listed = append(listed, p)
		} else if goesBy(p.Object, q) {
			pods = append(pods, p)
		}
	}
	switch {
	case len(listed) > 0:
		// Jobs of several kinds may share a name. A bare pod comes last, since pod/NAME finds it.
		if slices.ContainsFunc(listed, func(p *cache.Pod) bool { return JobOf(p).kind != "Pod" }) {
			listed = slices.DeleteFunc(listed, func(p *cache.Pod) bool { return JobOf(p).kind == "Pod" })
		}
		key = JobOf(slices.MinFunc(listed, cache.ByAge))
		return key, slices.DeleteFunc(listed, func(p *cache.Pod) bool { return JobOf(p) != key })
	case q.Pod:
		return JobKey{q.Namespace, "Pod", q.Name}, pods
	default:
		return JobKey{q.Namespace, "Job", q.Name}, pods
	}
}

func goesBy(pod *v1.Pod, q api.WhyQuestion) bool {
	if pod.Namespace != q.Namespace || q.Pod {
		return pod.Namespace == q.Namespace && pod.Name == q.Name
	}
	return controllerOf(pod).name == q.Name || workload.GroupOf(pod).Name == q.Name || workload.ApplicationID(pod, workload.Options{}) == q.Name
}

// explainWait takes nil for pods that are in no line.
func (r *Reporter) explainWait(u *cache.Unit, cause cache.Cause) *api.Wait {
	message := cause.Message
	for _, note := range []string{noPreemption, " Time limits free its ", " It may borrow what is held "} {
		message, _, _ = strings.Cut(message, note) // The answer has fields for these.
	}
	w := &api.Wait{Cause: string(cause.Kind), Message: brief(message)}
	if u == nil {
		w.Help = r.advise(w, nil)
		return w
	}
	c, v := r.cycle.Core(), u.Why()
	jobOfUnit := func(other *cache.Unit) api.Job {
		pods := other.Pods()
		if pods == nil {
			pods = []*cache.Pod{other.First} // All its members are missing.
		}
		return newJob(c, JobOf(other.First), pods).summary()
	}
	w.Ahead = some(r.ahead(u), (*job).summary)
	w.HeldFor = some(holders(v), jobOfUnit)
	w.InTheWay = r.describePods(r.cycle.InTheWay(u))
	if h := u.Hold; h != nil {
		w.Hold = &api.Hold{Nodes: describePlaces(h.Places), LatestStart: timeOrNil(latestStart(h))}
		if !h.Firm() && h.WholeBy.IsZero() {
			w.Hold.GivesWayAt = timeOrNil(h.Deadline)
		}
		w.Victims = r.describePods(slices.DeleteFunc(slices.Clone(h.Victims), func(p *cache.Pod) bool { return p.Node == nil }))
	}
	if !u.Hold.Firm() {
		w.NoPreemption, w.PreemptsAt = v.NoPreemption, timeOrNil(r.cycle.PreemptsAt(u))
		if w.Limit, w.Never = r.limitOf(u); w.Limit != nil && w.NoPreemption == "" {
			w.NoPreemption, w.PreemptsAt = "no pod that it may preempt counts towards that limit", nil
		}
		if d := v.Diagnosis; d != nil && w.Limit == nil {
			w.Never = d.Never || v.Hopeless
			w.Nodes = r.shortfalls(u, w.Never)
		} else if w.Limit != nil && r.outgrowsNodes(u) {
			w.Never, w.Nodes = true, r.shortfalls(u, true)
		}
		if w.Never {
			w.NoPreemption, w.PreemptsAt = "", nil
		}
	}
	w.Help = r.advise(w, u)
	return w
}

// holders returns the units whose holds still keep a unit out.
func holders(v *cache.Verdict) (units []*cache.Unit) {
	for _, h := range v.KeptOutBy {
		if h.Unit.Hold == h && h.Unit.Waiting() && !h.Unit.Supposed() {
			units = append(units, h.Unit)
		}
	}
	return units
}

// limitOf returns the first limit that a unit would pass if it started now, and whether it is larger than all of that.
func (r *Reporter) limitOf(u *cache.Unit) (_ *api.Limit, never bool) {
	simulation, size := r.cycle.Core().NewQuotaSimulation(), chargeOf(u)
	e := simulation.Charge(u.App, size)
	if e == nil {
		return nil, false
	}
	limit := &api.Limit{Queue: e.Queue.Name, User: forcore.Original(e.User), Group: forcore.Original(e.Group)}
	if len(e.Resources) == 0 {
		return limit, false
	}
	most, used := simulation.Bounds(e.Limit)
	limit.Max, limit.Used, limit.Asks = only(e.Resources, most).List(), only(e.Resources, used).List(), only(e.Resources, size).List()
	return limit, size.Above(most) != nil
}
