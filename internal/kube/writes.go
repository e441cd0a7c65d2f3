package kube

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// Write is one of the changes below, for [Writer.Apply].
type Write interface{ queue(*Writer) }

// Event is a Kubernetes event.
type Event struct {
	About                         v1.ObjectReference
	Type, Reason, Action, Message string
}

// SetCondition shows on a pod why it waits.
type SetCondition struct {
	UID             types.UID
	Reason, Message string
	NominatedNode   string
	// GangTimerStart is stored on the pod too, unless it is zero.
	GangTimerStart time.Time
	// Brief is set for a wait that often ends before it is worth a write.
	Brief bool
}

// SetLoan stores on a bound pod the terms on which it uses held room, or nil for none.
type SetLoan struct {
	Pod  *v1.Pod
	Loan *workload.Loan
}

// FailPod gives an unbound pod the phase Failed.
type FailPod struct {
	UID             types.UID
	Reason, Message string
}

// DeletePod deletes a pod, however long that takes.
type DeletePod struct{ Pod *v1.Pod }

// EvictPod marks a pod as preempted, and deletes it.
type EvictPod struct {
	Pod     *v1.Pod
	Message string
	// Failed is called if the API server refuses, or still fails at Deadline. The pod then stays.
	Failed   func(error)
	Deadline time.Time
}

// CheckFailed reads a pod that has finished, and calls Failed if that is its phase. It changes nothing.
type CheckFailed struct {
	Pod    *v1.Pod
	Failed func()
}

// CreatePod tries once to create a pod. That it exists already is no error.
type CreatePod struct {
	Pod *v1.Pod
	// Answered is told whether an error is a refusal, which the same request would get again.
	Answered func(err error, refused bool)
}

// PatchStatus writes the status of a PodGroup. A conflict ends it, since the newer group brings a newer patch.
type PatchStatus struct {
	Resource        Served
	Namespace, Name string
	Type            types.PatchType
	Patch           []byte
}

// PodReference names a pod in an event.
func PodReference(pod *v1.Pod) v1.ObjectReference {
	return v1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

// NodeReference names a node in an event.
func NodeReference(node *v1.Node) v1.ObjectReference {
	return v1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}
}
