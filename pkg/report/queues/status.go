package queues

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/api"
)

// Status returns what the queue's object shows.
func (q *Queue) Status() api.QueueStatus {
	status := api.QueueStatus{
		Path: q.Path, State: q.State, Dynamic: q.Dynamic, MaxApplications: int64(min(q.MaxApplications, math.MaxInt64)),
		Guaranteed: q.Guaranteed.List(), Max: q.Max.List(),
		Used: q.Used.Add(nil).List(), Borrowed: q.Borrowed.List(), Waiting: q.Waiting.List(),
		RunningJobs: q.RunningJobs, WaitingJobs: q.WaitingJobs,
	}
	if !q.WaitingSince.IsZero() {
		status.WaitingSince = new(metav1.NewTime(q.WaitingSince))
	}
	status.Summary = api.QueueSummary{
		Guaranteed: summary(status.Guaranteed), Max: summary(status.Max), Used: summary(status.Used), Waiting: summary(status.Waiting),
	}
	return status
}

// summary lists devices, CPU and memory, as in "nvidia.com/gpu=4,cpu=12,memory=48Gi".
func summary(list v1.ResourceList) string {
	var items []string
	for _, name := range slices.SortedFunc(maps.Keys(list), func(a, b v1.ResourceName) int { return api.CompareResources(string(a), string(b)) }) {
		if amount := list[name]; api.IsMain(string(name)) {
			items = append(items, api.ShortName(string(name))+"="+amount.String())
		}
	}
	return cmp.Or(strings.Join(items, ","), "-")
}
