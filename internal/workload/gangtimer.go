package workload

import (
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// conditionGangTimer is where the start of a gang's timeout outlasts the scheduler,
// which may write a pod's status but not its annotations.
const conditionGangTimer v1.PodConditionType = "bridle/GangTimeoutStarted"

// GangTimerCondition returns the pod condition that stores when a gang's timeout began.
func GangTimerCondition(start time.Time) v1.PodCondition {
	return v1.PodCondition{Type: conditionGangTimer, Status: v1.ConditionTrue, LastTransitionTime: metav1.NewTime(start)}
}

// GangTimerStart returns what a pod shows of when its gang's timeout began, or
// the zero time. A placeholder shows that by having been bound.
func GangTimerStart(pod *v1.Pod) time.Time {
	var bound time.Time
	for _, condition := range pod.Status.Conditions {
		switch {
		case condition.Status != v1.ConditionTrue:
		case condition.Type == conditionGangTimer:
			return condition.LastTransitionTime.Time
		case condition.Type == v1.PodScheduled && IsPlaceholder(pod):
			bound = condition.LastTransitionTime.Time
		}
	}
	return bound
}
