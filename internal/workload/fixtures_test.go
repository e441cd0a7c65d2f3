package workload

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The tests spell keys out, so that a slip in a constant fails them.
const (
	yk      = "yunikorn.apache.org/"
	podUID  = "0b1c2d3e-4f50-6172-8394-a5b6c7d8e9f0"
	created = 1700000000
	gpus    = "deviceclass.resource.kubernetes.io/gpu.example.com"
)

type pairs = map[string]string

// newPod returns the pod team/driver.
func newPod(labels, annotations pairs) *v1.Pod {
	return &v1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: "team", Name: "driver", UID: podUID, CreationTimestamp: metav1.Time{Time: time.Unix(created, 0)},
		Labels: labels, Annotations: annotations,
	}}
}

// list reads quantities in the form "cpu=1 memory=2Gi".
func list(text string) v1.ResourceList {
	result := v1.ResourceList{}
	for item := range strings.FieldsSeq(text) {
		name, quantity, _ := strings.Cut(item, "=")
		result[v1.ResourceName(name)] = resource.MustParse(quantity)
	}
	return result
}

func warning(message string) []Warning {
	return []Warning{{Reason: "Scheduling", Action: "Scheduling", Message: message}}
}

func gangWarning(message string) []Warning {
	return []Warning{{Reason: "GangScheduling", Action: "TaskGroupsError", Message: message}}
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
