package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/api"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

// absence is the answer for a pod or a Job of which nothing runs or waits, so that the scheduler does not know it.
type absence struct {
	// State is Succeeded or Failed, and for a Job also Suspended or Idle.
	State   string `json:"state"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// MissingQueue is the queue that a rejected pod has asked for, if there is none of that name.
	MissingQueue string `json:"missingQueue,omitempty"`
}

const stateSuspended, stateIdle = "Suspended", "Idle"

// explainAbsence looks, with the user's rights, for why the scheduler knows no pod of a name.
func (c *connection) explainAbsence(ctx context.Context, q api.WhyQuestion) (*absence, error) {
	if !q.Pod {
		job, err := c.client.BatchV1().Jobs(q.Namespace).Get(ctx, q.Name, metav1.GetOptions{})
		if err != nil {
			return nil, fmt.Errorf("no running or waiting pod in the namespace %s belongs to a job %q; see: kubectl bridle jobs", q.Namespace, q.Name)
		}
		return absenceOfJob(job)
	}
	pod, err := c.client.CoreV1().Pods(q.Namespace).Get(ctx, q.Name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("%w in the namespace %s", err, q.Namespace)
	}
	if pod.Status.Phase != v1.PodSucceeded && pod.Status.Phase != v1.PodFailed {
		return nil, fmt.Errorf("this scheduler does not have pod %s, which names the scheduler %q", qualified(q.Namespace, q.Name), pod.Spec.SchedulerName)
	}
	a := &absence{State: string(pod.Status.Phase), Reason: pod.Status.Reason, Message: pod.Status.Message}
	if app, _ := workload.NewApplication(pod, nil, workload.Options{}); a.Reason == "ApplicationRejected" && app.Queue != "" && c.lacksQueue(ctx, fullPath(app.Queue)) {
		a.MissingQueue = app.Queue
	}
	return a, nil
}

func absenceOfJob(job *batchv1.Job) (*absence, error) {
	end := slices.IndexFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == v1.ConditionTrue && (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed)
	})
	switch {
	case end >= 0:
		c, state := job.Status.Conditions[end], v1.PodSucceeded
		if c.Type == batchv1.JobFailed {
			state = v1.PodFailed
		}
		return &absence{State: string(state), Reason: c.Reason, Message: c.Message}, nil
	case job.Spec.Suspend != nil && *job.Spec.Suspend:
		return &absence{State: stateSuspended}, nil
	case job.Status.Active > 0:
		return nil, fmt.Errorf("this scheduler does not have the pods of job %s, whose template names the scheduler %q",
			qualified(job.Namespace, job.Name), job.Spec.Template.Spec.SchedulerName)
	default:
		return &absence{State: stateIdle, Message: fmt.Sprintf("%d have succeeded and %d have failed; see: kubectl describe job %s", job.Status.Succeeded, job.Status.Failed, job.Name)}, nil
	}
}

func (s *sheet) absence(q api.WhyQuestion, a *absence) {
	switch a.State {
	case stateSuspended:
		s.headline("%s is suspended, so it has no pods.", subjectOf(q))
	case stateIdle:
		s.headline("%s has no running or waiting pod.", subjectOf(q))
	default:
		s.headline("%s has %s.", subjectOf(q), strings.ToLower(a.State))
	}
	s.fact("Reason", a.Reason)
	s.fact("Message", a.Message)
	if a.MissingQueue != "" {
		s.fact("Queue", a.MissingQueue+", which does not exist")
	}
}
