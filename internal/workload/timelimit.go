package workload

import (
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// maxSeconds keeps the sum of a limit and a grace period within what a Duration holds.
const maxSeconds = 100 * 365 * 24 * 60 * 60

func seconds(count int64) time.Duration {
	return time.Duration(min(max(count, 0), maxSeconds)) * time.Second
}

// TimeLimit returns a pod's own activeDeadlineSeconds, which count from when its kubelet takes it on.
func TimeLimit(pod *v1.Pod) (limit time.Duration, set bool) {
	return seconds(ptr.Deref(pod.Spec.ActiveDeadlineSeconds, 0)), pod.Spec.ActiveDeadlineSeconds != nil
}

// GracePeriod returns how long a pod may take to stop.
func GracePeriod(pod *v1.Pod) time.Duration {
	return seconds(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, v1.DefaultTerminationGracePeriodSeconds))
}

// StartOf returns when a pod's kubelet took it on or, before it has, when the pod was bound. It is zero if the pod shows neither.
func StartOf(pod *v1.Pod) time.Time {
	if start := pod.Status.StartTime; start != nil {
		return start.Time
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == v1.PodScheduled && condition.Status == v1.ConditionTrue {
			return condition.LastTransitionTime.Time
		}
	}
	return time.Time{}
}

// Job is what a Job says about the end of its pods.
type Job struct {
	UID types.UID
	// Deadline is when the Job controller deletes them, whether or not they have started. It is zero if
	// the Job has no activeDeadlineSeconds, or if they do not count because it is suspended or has not begun.
	Deadline time.Time
}

// Jobs returns the resource.
func Jobs() schema.GroupVersionResource { return batchv1.SchemeGroupVersion.WithResource("jobs") }

// JobOf returns the UID of the Job that controls a pod, if one does.
func JobOf(pod *v1.Pod) types.UID {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "Job" && owner.APIVersion == "batch/v1" {
		return owner.UID
	}
	return ""
}

// NewJob reads a Job, which may have been through [TrimJob].
func NewJob(object *unstructured.Unstructured) Job {
	// The API server sends only valid Jobs.
	limit, limited, _ := unstructured.NestedInt64(object.Object, "spec", "activeDeadlineSeconds")
	suspended, _, _ := unstructured.NestedBool(object.Object, "spec", "suspend")
	started, _, _ := unstructured.NestedString(object.Object, "status", "startTime")
	job := Job{UID: object.GetUID()}
	if start, err := time.Parse(time.RFC3339, started); err == nil && limited && !suspended {
		job.Deadline = start.Add(seconds(limit))
	}
	return job
}

// TrimJob cuts a Job down to its identity and what [NewJob] reads.
func TrimJob(object *unstructured.Unstructured) {
	if NewJob(object).Deadline.IsZero() {
		Trim(object)
		return
	}
	Trim(object, "spec.activeDeadlineSeconds", "status.startTime")
}
