package kube

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// maxMessage keeps a plugin's or core's text from bloating a pod.
const maxMessage = 4096

// statusPatch is a strategic merge patch that holds only while the metadata does.
type statusPatch struct {
	Metadata struct {
		UID             types.UID `json:"uid"`
		ResourceVersion string    `json:"resourceVersion,omitempty"`
	} `json:"metadata"`
	Status patchedStatus `json:"status"`
}

type patchedStatus struct {
	Phase             v1.PodPhase       `json:"phase,omitempty"`
	Reason            string            `json:"reason,omitempty"`
	Message           string            `json:"message,omitempty"`
	Conditions        []v1.PodCondition `json:"conditions,omitempty"`
	NominatedNodeName *string           `json:"nominatedNodeName,omitempty"`
}

func patchStatus(ctx context.Context, client kubernetes.Interface, pod *v1.Pod, resourceVersion string, status patchedStatus) error {
	patch := statusPatch{Status: status}
	patch.Metadata.UID, patch.Metadata.ResourceVersion = pod.UID, resourceVersion
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, body, metav1.PatchOptions{}, "status")
	return err
}

// patchUnbound changes the status of a pod that has no node. It names the
// version that it has seen, or it could overwrite what a bind has just written.
func (w *Writer) patchUnbound(ctx context.Context, uid types.UID, change func(*v1.Pod) patchedStatus) error {
	pod := w.Pod(uid)
	for fresh := false; pod != nil && pod.UID == uid && pod.Spec.NodeName == "" && !workload.Finished(pod); fresh = true {
		err := patchStatus(ctx, w.Client, pod, pod.ResourceVersion, change(pod))
		if !fresh && (apierrors.IsConflict(err) || apierrors.IsInvalid(err)) {
			if pod, err = w.Client.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{}); err == nil {
				continue
			}
		}
		return ignoreGone(err)
	}
	return nil
}

func ignoreGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (w *Writer) setCondition(ctx context.Context, e SetCondition) error {
	return w.patchUnbound(ctx, e.UID, func(pod *v1.Pod) patchedStatus {
		conditions := []v1.PodCondition{unscheduled(pod, e.Reason, e.Message)}
		if !e.GangTimerStart.IsZero() {
			conditions = append(conditions, workload.GangTimerCondition(e.GangTimerStart))
		}
		return patchedStatus{Conditions: conditions, NominatedNodeName: &e.NominatedNode}
	})
}

func unscheduled(pod *v1.Pod, reason, message string) v1.PodCondition {
	condition := v1.PodCondition{
		Type:               v1.PodScheduled,
		Status:             v1.ConditionFalse,
		ObservedGeneration: pod.Generation,
		LastTransitionTime: metav1.Now(),
		Reason:             reason,
		Message:            workload.Cut(message, maxMessage),
	}
	if _, old := podutil.GetPodCondition(&pod.Status, v1.PodScheduled); old != nil && old.Status == condition.Status {
		condition.LastTransitionTime = old.LastTransitionTime
	}
	return condition
}

func (w *Writer) setLoan(ctx context.Context, e SetLoan) error {
	err := patchStatus(ctx, w.Client, e.Pod, "", patchedStatus{Conditions: []v1.PodCondition{workload.LoanCondition(e.Loan)}})
	if apierrors.IsInvalid(err) {
		return nil // The name is another pod's now.
	}
	return ignoreGone(err)
}

func (w *Writer) failPod(ctx context.Context, e FailPod) error {
	return w.patchUnbound(ctx, e.UID, func(pod *v1.Pod) patchedStatus {
		return patchedStatus{
			Phase: v1.PodFailed, Reason: e.Reason, Message: workload.Cut(e.Message, maxMessage),
			Conditions: []v1.PodCondition{unscheduled(pod, e.Reason, e.Message)}, NominatedNodeName: new(""),
		}
	})
}

func (w *Writer) deletePod(ctx context.Context, pod *v1.Pod) error {
	err := w.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID)))
	if apierrors.IsConflict(err) {
		return nil // The name is another pod's now.
	}
	return ignoreGone(err)
}

// evictPod returns an error only while it is worth another try.
func (w *Writer) evictPod(ctx context.Context, e EvictPod) error {
	// A Job's failure policy reads this condition, to tell a preemption from the pod's own fault.
	err := w.markDisruption(ctx, e.Pod, v1.ConditionTrue, e.Message)
	if err == nil {
		err = w.deletePod(ctx, e.Pod)
	}
	if err == nil || (passing(err) && time.Now().Before(e.Deadline)) {
		return err
	}
	w.Post(func() { e.Failed(err) })
	// If this fails too, Kubernetes' disruption controller clears the condition after two minutes.
	_ = w.markDisruption(ctx, e.Pod, v1.ConditionFalse, "The pod could not be deleted")
	return nil
}

func (w *Writer) markDisruption(ctx context.Context, pod *v1.Pod, status v1.ConditionStatus, message string) error {
	err := patchStatus(ctx, w.Client, pod, "", patchedStatus{Conditions: []v1.PodCondition{{
		Type:               v1.DisruptionTarget,
		Status:             status,
		ObservedGeneration: pod.Generation,
		LastTransitionTime: metav1.Now(),
		Reason:             v1.PodReasonPreemptionByScheduler,
		Message:            workload.Cut(message, maxMessage),
	}}})
	if apierrors.IsInvalid(err) {
		return nil // The name is another pod's now.
	}
	return ignoreGone(err)
}

func (w *Writer) createPod(ctx context.Context, e CreatePod) {
	_, err := w.Client.CoreV1().Pods(e.Pod.Namespace).Create(ctx, e.Pod, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		err = nil
	}
	// A ResourceQuota says Forbidden too, but frees up.
	forbidden := apierrors.IsForbidden(err) && !strings.Contains(err.Error(), "exceeded quota")
	refused := forbidden || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err)
	w.Post(func() { e.Answered(err, refused) })
}
