package cycle_test

import (
	"maps"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
)

// This file is the part of the scripts and of the cluster that has time limits: those of pods, which
// kubelets enforce, and those of Jobs, which the Job controller does.

func inSeconds(length time.Duration) *int64 {
	if length == 0 {
		return nil
	}
	return new(int64(length.Seconds()))
}

// limitTime reads the options of a pod that give it a time limit or a Job.
func (s *simulation) limitTime(b fixture.PodBuilder, stem string, o options) {
	b.Spec.ActiveDeadlineSeconds = inSeconds(o.duration("limit"))
	_, limited := o["deadline"]
	if !o.flag("job") && !limited {
		return
	}
	b.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: stem, UID: types.UID(stem), Controller: new(true)}}
	if s.jobs[stem] == nil {
		s.setJob(stem, o)
	}
	delete(o, "deadline")
}

// setJob makes or changes a Job. Its clock starts when it is made, and again when it is resumed.
func (s *simulation) setJob(name string, o options) {
	job := s.jobs[name]
	if job == nil {
		job = &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(name)}}
		s.jobs[name] = job
	}
	if job.Status.StartTime == nil || *job.Spec.Suspend {
		job.Status.StartTime = new(metav1.NewTime(time.Now().Truncate(time.Second)))
	}
	job.Spec.ActiveDeadlineSeconds, job.Spec.Suspend = inSeconds(o.duration("deadline")), new(o.flag("suspended"))
	s.showJob(name)
}

func (c *cluster) showJob(name string) {
	for _, kind := range c.kinds {
		if kind.Versions[0].Resource == "jobs" && !c.hidesJobs {
			content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(c.jobs[name])
			must(err)
			object := &unstructured.Unstructured{Object: content}
			kind.Trim(object)
			kind.Set(object)
		}
	}
}

func (c *cluster) showJobs() {
	for _, name := range slices.Sorted(maps.Keys(c.jobs)) {
		c.showJob(name)
	}
}

// shorten gives the named pods a time limit, unless they have a shorter one.
func (c *cluster) shorten(name string, limit time.Duration) {
	for _, p := range c.pods {
		if old := p.object.Spec.ActiveDeadlineSeconds; named(p.name, name) && (old == nil || *old > *inSeconds(limit)) {
			p.object.Spec.ActiveDeadlineSeconds = inSeconds(limit)
			c.update(p)
		}
	}
}

func (p *pod) grace() time.Duration {
	return time.Duration(*p.object.Spec.TerminationGracePeriodSeconds) * time.Second
}

// ownDeadline takes a pod that has no node to start now.
func (p *pod) ownDeadline() time.Time {
	limit, start := p.object.Spec.ActiveDeadlineSeconds, time.Now()
	if limit == nil {
		return time.Time{}
	}
	if p.node != "" {
		start = p.object.Status.StartTime.Time
	}
	return start.Add(time.Duration(*limit) * time.Second)
}

func (c *cluster) jobDeadline(p *pod) time.Time {
	owner := metav1.GetControllerOfNoCopy(p.object)
	if owner == nil || owner.Kind != "Job" {
		return time.Time{}
	}
	job := c.jobs[owner.Name]
	if job.Spec.ActiveDeadlineSeconds == nil || *job.Spec.Suspend {
		return time.Time{}
	}
	return job.Status.StartTime.Add(time.Duration(*job.Spec.ActiveDeadlineSeconds) * time.Second)
}

// enforceLimits ends a pod whose time is up, which takes its whole grace period. It returns when to look again, or the zero time.
func (c *cluster) enforceLimits(p *pod) (next time.Time) {
	if p.overruns || p.deleted() {
		return next
	}
	if next = c.jobDeadline(p); !next.IsZero() && !next.After(time.Now()) {
		c.note(p, "deleted by its Job", "")
		p.template = nil
		c.delete(p)
		return time.Time{}
	}
	if deadline := p.ownDeadline(); p.node != "" && !deadline.IsZero() {
		if end := deadline.Add(p.grace()); p.goesAt.IsZero() || end.Before(p.goesAt) {
			p.goesAt, p.timesOut = end, true
		}
	}
	return next
}

// loanEnd returns when a pod says that it must be gone, or the zero time if it does not borrow.
func (p *pod) loanEnd() time.Time {
	condition := p.condition("bridle/Backfilled")
	if condition.Status != v1.ConditionTrue {
		return time.Time{}
	}
	_, text, _ := strings.Cut(condition.Message, "gone by ")
	text, _, _ = strings.Cut(text, ". ")
	end, err := time.Parse(time.RFC3339, text)
	must(err)
	return end
}
