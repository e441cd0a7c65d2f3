package workload

import (
	"math"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestJobDeadline(t *testing.T) {
	const started = `"status": {"startTime": "2026-01-01T00:00:00Z", "active": 1}`
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		fields string
		want   time.Time
	}{
		"running":           {`"spec": {"activeDeadlineSeconds": 60, "template": {}}, ` + started, start.Add(time.Minute)},
		"a limit of zero":   {`"spec": {"activeDeadlineSeconds": 0}, ` + started, start},
		"the largest limit": {`"spec": {"activeDeadlineSeconds": 9223372036854775807}, ` + started, start.Add(maxSeconds * time.Second)},
		"no limit":          {fields: `"spec": {}, ` + started},
		"not begun":         {fields: `"spec": {"activeDeadlineSeconds": 60}`},
		"suspended":         {fields: `"spec": {"activeDeadlineSeconds": 60, "suspend": true}, ` + started},
	} {
		t.Run(name, func(t *testing.T) {
			object := &unstructured.Unstructured{}
			if err := object.UnmarshalJSON([]byte(`{"kind": "Job", "metadata": {"uid": "1"}, ` + c.fields + "}")); err != nil {
				t.Fatal(err)
			}
			whole := NewJob(object)
			TrimJob(object)
			if diff := cmp.Diff([]Job{{"1", c.want}, {"1", c.want}}, []Job{whole, NewJob(object)}); diff != "" {
				t.Errorf("whole and trimmed (-want +got):\n%s", diff)
			}
			if _, kept, _ := unstructured.NestedMap(object.Object, "spec", "template"); kept {
				t.Error("the template is kept in memory")
			}
		})
	}
}

func TestGracePeriodDoesNotOverflow(t *testing.T) {
	if got := GracePeriod(&v1.Pod{Spec: v1.PodSpec{TerminationGracePeriodSeconds: new(int64(math.MaxInt64))}}); got != maxSeconds*time.Second {
		t.Errorf("got %s", got)
	}
}

func TestLoanIsReadBack(t *testing.T) {
	until := time.Date(2026, 1, 1, 12, 0, 0, 500, time.FixedZone("east", 3600))
	for _, loan := range []*Loan{nil, {Until: until}, {Until: until, JobDeadline: until.Add(-time.Hour)}} {
		pod := &v1.Pod{Status: v1.PodStatus{Conditions: []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionTrue}, LoanCondition(loan)}}}
		if diff := cmp.Diff(loan, LoanOf(pod)); diff != "" {
			t.Errorf("-stored +read:\n%s", diff)
		}
	}
}
