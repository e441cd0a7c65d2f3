package cache

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/devices"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

// Effect is something that must be done outside the Cache.
type Effect interface{ effect() }

// CoreEffect is an Effect on core.
type CoreEffect interface {
	Effect
	onCore()
}

// APIEffect is a write to the API server.
type APIEffect interface {
	Effect
	onAPI()
}

// Request is all that core is told about a pod. It is never changed once emitted.
type Request struct {
	*workload.Ask
	Application *workload.Application
	// Size is what the pod is charged: the ask's resources and its devices.
	Size workload.Resources
	// Charge has the device parts that Size could have. Size has the first.
	Charge     devices.Charge
	Originator bool
	// Avoid lists the nodes on which the pod has failed, the latest last.
	Avoid []string
	// Failures counts its failed attempts.
	Failures int
}

// Effects on core.
type (
	// SetNode adds a node or changes it.
	SetNode struct {
		Name         string
		Capacity     workload.Resources
		Schedulable  bool
		InstanceType string
	}
	// RemoveNode takes a node away. Its pods count again if it comes back.
	RemoveNode struct{ Name string }
	// SetForeign counts another scheduler's pod on its node.
	SetForeign struct{ *workload.Foreign }
	// Ask asks for a node.
	Ask struct{ Request }
	// Place counts a pod on the node to which it is bound, whatever core thought before.
	Place struct {
		Request
		Node string
	}
	// Resize changes the charge for a pod that core may already know.
	Resize struct {
		Request
		// Placed is set if the size is that of a pod with a node. Core may have
		// allocated a pod that the cache still takes to be waiting.
		Placed bool
	}
	// Rollback gives back the allocation of a failed attempt.
	Rollback struct {
		UID     types.UID
		Message string
		// Hold keeps the room for the pod's gang.
		Hold bool
	}
	// Release makes core forget a pod, ours or foreign.
	Release struct {
		UID types.UID
		// TimedOut is set for a placeholder that was never used.
		TimedOut bool
	}
	// AdmitGang asks whether an application may reserve room.
	AdmitGang struct{ Application *workload.Application }
	// EndReservation says that a gang needs no more room than it has.
	EndReservation struct {
		Application *workload.Application
		// Expired also gives up the room that is held for rolled-back members.
		Expired bool
	}
	// EndApplication says that an application has no pods left.
	EndApplication struct {
		Application *workload.Application
		// Failure is empty unless the application has failed.
		Failure string
	}
)

// Effects on the parking lot.
type (
	// Park keeps a pod out of core until it is worth asking for, and has passed PreEnqueue.
	Park struct {
		UID types.UID
		// Failures in a row, which set the back-off.
		Failures int
		// Refusal is nil unless the pod must wait for a change in the cluster.
		Refusal *Refusal
		// Refusals in a row, which slow down its waking.
		Refusals int
	}
	// Unpark forgets a parked pod.
	Unpark struct{ UID types.UID }
)

// Effects on the API server.
type (
	// SetCondition shows on a pod why it waits.
	SetCondition struct {
		UID   types.UID
		Cause Cause
	}
	// FailPod gives an unbound pod the phase Failed.
	FailPod struct {
		UID             types.UID
		Reason, Message string
	}
	// DeletePod deletes a pod, and marks it as preempted if Preemption is set.
	DeletePod struct {
		Pod        *v1.Pod
		Preemption string
	}
	// CreatePlaceholder creates one placeholder pod.
	CreatePlaceholder struct {
		Name        string
		Application *workload.Application
		Group       *workload.TaskGroup
		Owner       workload.Owner
		Options     workload.PlaceholderOptions
	}
	// Record writes a Kubernetes event.
	Record struct {
		About                         v1.ObjectReference
		Type, Reason, Action, Message string
	}
)

// Refusal says what could help a pod that fits nowhere.
type Refusal struct {
	// Plugins are those whose queueing hints can wake the pod. With none, the
	// check ended in an error, and the pod is tried again after a back-off.
	Plugins []string
	// Ticket marks the last cluster event that the check is known to have seen.
	Ticket uint64
	// Cost is how long the check kept other pods waiting.
	Cost time.Duration
}

func (SetNode) effect()           {}
func (RemoveNode) effect()        {}
func (SetForeign) effect()        {}
func (Ask) effect()               {}
func (Place) effect()             {}
func (Resize) effect()            {}
func (Rollback) effect()          {}
func (Release) effect()           {}
func (AdmitGang) effect()         {}
func (EndReservation) effect()    {}
func (EndApplication) effect()    {}
func (Park) effect()              {}
func (Unpark) effect()            {}
func (SetCondition) effect()      {}
func (FailPod) effect()           {}
func (DeletePod) effect()         {}
func (CreatePlaceholder) effect() {}
func (Record) effect()            {}

func (SetNode) onCore()        {}
func (RemoveNode) onCore()     {}
func (SetForeign) onCore()     {}
func (Ask) onCore()            {}
func (Place) onCore()          {}
func (Resize) onCore()         {}
func (Rollback) onCore()       {}
func (Release) onCore()        {}
func (AdmitGang) onCore()      {}
func (EndReservation) onCore() {}
func (EndApplication) onCore() {}

func (SetCondition) onAPI()      {}
func (FailPod) onAPI()           {}
func (DeletePod) onAPI()         {}
func (CreatePlaceholder) onAPI() {}
func (Record) onAPI()            {}
