package cli

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/api"
)

func TestJobWithoutPodsIsAnAnswer(t *testing.T) {
	ended := func(kind batchv1.JobConditionType, reason string) batchv1.Job {
		return batchv1.Job{Status: batchv1.JobStatus{Conditions: []batchv1.JobCondition{{Type: kind, Status: v1.ConditionTrue, Reason: reason}}}}
	}
	for want, job := range map[string]batchv1.Job{
		"Job ns/j has succeeded.\n\n":                               ended(batchv1.JobComplete, ""),
		"Job ns/j has failed.\n\nReason:        DeadlineExceeded\n": ended(batchv1.JobFailed, "DeadlineExceeded"),
		"Job ns/j is suspended, so it has no pods.\n\n":             {Spec: batchv1.JobSpec{Suspend: new(true)}},
	} {
		a, err := absenceOfJob(&job)
		if err != nil {
			t.Fatal(err)
		}
		var s sheet
		if s.absence(api.WhyQuestion{Namespace: "ns", Name: "j"}, a); s.String() != want {
			t.Errorf("got %q, want %q", s.String(), want)
		}
	}
	if a, err := absenceOfJob(&batchv1.Job{Status: batchv1.JobStatus{Active: 1}}); err == nil {
		t.Errorf("another scheduler's Job has the answer %+v", a)
	}
}
