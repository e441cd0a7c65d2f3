package kubelet

import (
	"context"
	"slices"
	"strconv"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// sync takes a pod one step further. The write brings the pod back for the next.
func (k *Kubelets) sync(ctx context.Context, name cache.ObjectName) error {
	pod, err := k.pods.Pods(name.Namespace).Get(name.Name)
	if err != nil {
		return err
	}
	node := k.node(pod.Spec.NodeName)
	if node == nil {
		return nil
	}
	if finished(pod) {
		return k.confirmDeletion(ctx, pod)
	}
	r := k.resident(pod)
	if r.rejection != nil {
		return k.write(ctx, pod, rejected(pod, r.rejection))
	}
	if r.admitted == nil {
		return nil
	}
	pod = r.latest

	if pod.Status.Phase == v1.PodPending && pod.DeletionTimestamp == nil {
		return k.start(ctx, r, node)
	}
	if ends, exitCode := r.end(); !ends.IsZero() {
		if time.Until(ends) <= 0 {
			status := exited(pod, exitCode)
			if deadline := r.deadline(); !deadline.IsZero() && !deadline.After(ends) {
				status.Phase, status.Reason = v1.PodFailed, "DeadlineExceeded"
				status.Message = "The pod has run for longer than its activeDeadlineSeconds"
			}
			return k.write(ctx, pod, status)
		}
		k.queue.AddAfter(name, time.Until(ends))
	}
	if pod.DeletionTimestamp != nil {
		return nil
	}
	return k.write(ctx, pod, k.running(r))
}

// resident returns a copy, which is empty for a pod that the handler has yet to see.
func (k *Kubelets) resident(pod *v1.Pod) resident {
	k.mu.Lock()
	defer k.mu.Unlock()
	if r := k.residents[pod.Spec.NodeName][pod.UID]; r != nil {
		return *r
	}
	return resident{}
}

func (k *Kubelets) start(ctx context.Context, r resident, node *v1.Node) error {
	pod := r.latest
	rejection, err := k.checkClaims(ctx, pod, node)
	if err != nil {
		return err
	}
	if rejection == nil {
		return k.write(ctx, pod, k.running(r))
	}
	// The write fails if the pod was deleted meanwhile, which frees its claims rightly.
	if err := k.write(ctx, pod, rejected(pod, rejection)); err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.rejections = append(k.rejections, *rejection)
	return nil
}

// end returns when and how the containers exit, or the zero time if they go on.
func (r resident) end() (time.Time, int32) {
	const sigkill = 137
	killed := r.graceEnds
	if deadline := r.deadline(); !deadline.IsZero() {
		// The API server gives every pod a grace period.
		if ends := deadline.Add(time.Duration(*r.latest.Spec.TerminationGracePeriodSeconds) * time.Second); killed.IsZero() || ends.Before(killed) {
			killed = ends
		}
	}
	runFor, err := time.ParseDuration(r.latest.Annotations[AnnotationRunFor])
	if ends := r.started.Add(runFor); err == nil && (killed.IsZero() || ends.Before(killed)) {
		exitCode, _ := strconv.ParseInt(r.latest.Annotations[AnnotationExitCode], 10, 32)
		return ends, int32(exitCode)
	}
	return killed, sigkill
}

// deadline returns when the pod's activeDeadlineSeconds run out, or the zero time.
func (r resident) deadline() time.Time {
	limit, start := r.latest.Spec.ActiveDeadlineSeconds, r.latest.Status.StartTime
	if limit == nil || start == nil {
		return time.Time{}
	}
	return start.Add(time.Duration(*limit) * time.Second)
}

func (k *Kubelets) confirmDeletion(ctx context.Context, pod *v1.Pod) error {
	if grace := pod.DeletionGracePeriodSeconds; grace == nil || *grace == 0 {
		return nil
	}
	return k.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)),
		Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
	})
}

func (k *Kubelets) write(ctx context.Context, pod *v1.Pod, status *v1.PodStatus) error {
	if equality.Semantic.DeepEqual(&pod.Status, status) {
		return nil
	}
	next := *pod
	next.Status = *status
	_, err := k.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, &next, metav1.UpdateOptions{})
	return err
}

func rejected(pod *v1.Pod, rejection *Rejection) *v1.PodStatus {
	status := pod.Status.DeepCopy()
	status.Phase, status.Reason, status.Message = v1.PodFailed, rejection.Reason, "Pod was rejected: "+rejection.Message
	return status
}

func (k *Kubelets) running(r resident) *v1.PodStatus {
	status := r.latest.Status.DeepCopy()
	status.Phase = v1.PodRunning
	if status.StartTime == nil {
		status.StartTime = new(metav1.Now())
	}
	ready := v1.ConditionTrue
	if isReady := k.probe.Load(); isReady != nil && !(*isReady)(r.latest) {
		ready = v1.ConditionFalse
	}
	setCondition(status, v1.PodScheduled, v1.ConditionTrue, "")
	setCondition(status, v1.PodInitialized, v1.ConditionTrue, "")
	setCondition(status, v1.ContainersReady, ready, "")
	setCondition(status, v1.PodReady, ready, "")
	if r.resizePending != "" {
		setCondition(status, v1.PodResizePending, v1.ConditionTrue, r.resizePending)
	} else {
		status.Conditions = slices.DeleteFunc(status.Conditions, func(c v1.PodCondition) bool { return c.Type == v1.PodResizePending })
	}
	status.ContainerStatuses = nil
	for _, container := range r.admitted.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, v1.ContainerStatus{
			Name:               container.Name,
			Image:              container.Image,
			Ready:              ready == v1.ConditionTrue,
			Started:            new(true),
			State:              v1.ContainerState{Running: &v1.ContainerStateRunning{StartedAt: *status.StartTime}},
			AllocatedResources: container.Resources.Requests,
			Resources:          &v1.ResourceRequirements{Requests: container.Resources.Requests, Limits: container.Resources.Limits},
		})
	}
	return status
}

func exited(pod *v1.Pod, exitCode int32) *v1.PodStatus {
	status := pod.Status.DeepCopy()
	state := &v1.ContainerStateTerminated{ExitCode: exitCode, Reason: "Completed", FinishedAt: metav1.Now()}
	status.Phase = v1.PodSucceeded
	if exitCode != 0 {
		status.Phase, state.Reason = v1.PodFailed, "Error"
	}
	setCondition(status, v1.ContainersReady, v1.ConditionFalse, "PodCompleted")
	setCondition(status, v1.PodReady, v1.ConditionFalse, "PodCompleted")
	for i := range status.ContainerStatuses {
		container := &status.ContainerStatuses[i]
		container.Ready, container.Started, container.State = false, new(false), v1.ContainerState{Terminated: state}
	}
	return status
}

func setCondition(status *v1.PodStatus, kind v1.PodConditionType, value v1.ConditionStatus, reason string) {
	condition := v1.PodCondition{Type: kind, Status: value, Reason: reason, LastTransitionTime: metav1.Now()}
	i := slices.IndexFunc(status.Conditions, func(c v1.PodCondition) bool { return c.Type == kind })
	switch {
	case i < 0:
		status.Conditions = append(status.Conditions, condition)
	case status.Conditions[i].Status != value || status.Conditions[i].Reason != reason:
		status.Conditions[i] = condition
	}
}
