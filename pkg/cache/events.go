package cache

import (
	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// Event is something that has happened. Events about a pod that has since
// gone, or moved on, are ignored.
type Event interface{ apply(c *Cache) }

// From the API server's watches.
type (
	// NodeChanged reports a new or changed node that this scheduler owns.
	NodeChanged struct {
		Node         *v1.Node
		InstanceType string
	}
	// NodeRemoved reports that a node is gone, or is ours no longer.
	NodeRemoved struct{ Name string }
	// PodChanged reports a new or changed pod of any scheduler. Namespace and
	// PriorityClass may be nil.
	PodChanged struct {
		Pod           *v1.Pod
		Namespace     *v1.Namespace
		PriorityClass *schedulingv1.PriorityClass
	}
	// PodRemoved reports the last known state of a pod that is deleted or finished.
	PodRemoved struct{ Pod *v1.Pod }
	// Recovered brings all pods that existed at the start.
	Recovered struct {
		Pods []PodChanged
		// Ran are the placeholders' originators that have finished on a node.
		Ran sets.Set[types.UID]
	}
)

// The way of one pod. A [Park] is answered by Admitted, and an [Ask] by exactly
// one of Withdrawn, Rejected, or Allocated and then Bound or RolledBack.
type (
	// Admitted reports that a parked pod may be asked for.
	Admitted struct{ UID types.UID }
	// Waiting reports what holds a pod that has no node yet.
	Waiting struct {
		UID   types.UID
		Cause Cause
	}
	// Withdrawn reports that a pod fits nowhere, so its ask has left core.
	Withdrawn struct {
		UID     types.UID
		Refusal Refusal
	}
	// Rejected reports that core would not take the pod or its application.
	Rejected struct {
		UID types.UID
		Rejection
	}
	// Allocated reports core's choice of a node.
	Allocated struct {
		UID  types.UID
		Node string
		// Size is what core has charged, and Devices the candidate within it.
		Size, Devices workload.Resources
	}
	// Bound reports that the pipeline has bound a pod.
	Bound struct {
		UID  types.UID
		Node string
	}
	// RolledBack reports that the pipeline has undone a failed attempt.
	RolledBack struct {
		UID     types.UID
		Failure Failure
	}
	// Preempted reports that a pod must make room. Message says for what.
	Preempted struct {
		UID     types.UID
		Message string
	}
)

// The way of a gang.
type (
	// GangAnswered is core's answer to [AdmitGang]. Rejection is nil for a yes.
	GangAnswered struct {
		Application *workload.Application
		Rejection   *Rejection
	}
	// PlaceholderAnswered is the API server's answer to [CreatePlaceholder].
	PlaceholderAnswered struct {
		Application *workload.Application
		Name        string
		Err         error
		// Refused is set if the same request is unlikely ever to succeed.
		Refused bool
	}
	// PlaceholderReleased reports that core has no more use for a placeholder.
	PlaceholderReleased struct {
		UID types.UID
		// Replaced is set if a member takes its room once it has gone.
		Replaced bool
	}
	// Tick reports that the time named by [Cache.NextTick] has come.
	Tick struct{}
)

// Rejection is core's reason for not taking an application or an ask.
type Rejection struct {
	Reason string
	// Final is set when there is no point in asking again.
	Final bool
}
