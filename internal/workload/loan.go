package workload

import (
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// conditionBackfilled is where a Loan outlasts the scheduler. A pod's owner cannot edit it, as it could an annotation.
const conditionBackfilled v1.PodConditionType = "bridle/Backfilled"

// The parts of that condition's message, each of which is followed by a time.
const (
	loanUntil       = "The pod uses held room, and must be gone by "
	loanJobDeadline = ". Its Job's deadline was "
)

// Loan is the terms on which a pod uses room that is held for another.
type Loan struct {
	// Until is when the pod must be gone.
	Until time.Time
	// JobDeadline is the one that its Job had when it started, if any. A Job's deadline can be put off, and a pod's cannot.
	JobDeadline time.Time
}

// LoanCondition returns the pod condition that stores a loan or, for nil, that the pod may keep its room.
func LoanCondition(loan *Loan) v1.PodCondition {
	condition := v1.PodCondition{Type: conditionBackfilled, LastTransitionTime: metav1.Now()}
	if loan == nil {
		condition.Status, condition.Reason, condition.Message = v1.ConditionFalse, "RoomNotHeld", "The pod's room is held no longer"
		return condition
	}
	condition.Status, condition.Reason, condition.Message = v1.ConditionTrue, "RoomHeld", loanUntil+loan.Until.UTC().Format(time.RFC3339Nano)
	if !loan.JobDeadline.IsZero() {
		condition.Message += loanJobDeadline + loan.JobDeadline.UTC().Format(time.RFC3339Nano)
	}
	return condition
}

// LoanOf returns the loan that a pod shows, or nil.
func LoanOf(pod *v1.Pod) *Loan {
	for _, condition := range pod.Status.Conditions {
		if condition.Type != conditionBackfilled || condition.Status != v1.ConditionTrue {
			continue
		}
		first, second, _ := strings.Cut(strings.TrimPrefix(condition.Message, loanUntil), loanJobDeadline)
		if until, err := time.Parse(time.RFC3339, first); err == nil {
			deadline, _ := time.Parse(time.RFC3339, second) // Without one it is zero.
			return &Loan{Until: until, JobDeadline: deadline}
		}
	}
	return nil
}
