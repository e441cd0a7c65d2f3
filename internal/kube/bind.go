package kube

import (
	"context"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

const (
	conditionBindsRevoked v1.PodConditionType = "bridle/BindsRevoked"
	// maxBindConflicts keeps a pod that is written to without end from holding its room for good.
	maxBindConflicts = 10
)

// BindAttempt follows the requests that the Bind plugins make for one pod.
type BindAttempt struct {
	// pod is the latest state that was known when the attempt began.
	pod        *v1.Pod
	unanswered atomic.Bool
}

type bindAttemptKey struct{}

// StartBind returns the context for the Bind plugins of a pod. See [WithBindPreconditions].
func StartBind(ctx context.Context, pod *v1.Pod) (context.Context, *BindAttempt) {
	attempt := &BindAttempt{pod: pod}
	return context.WithValue(ctx, bindAttemptKey{}, attempt), attempt
}

func bindAttemptOf(ctx context.Context) *BindAttempt {
	attempt, _ := ctx.Value(bindAttemptKey{}).(*BindAttempt)
	return attempt
}

// Unanswered reports whether a [Limiter] has sent a write for the attempt that may yet take effect.
// The plugin's error does not tell: it and client-go repeat requests, and return only the last answer.
func (b *BindAttempt) Unanswered() bool { return b.unanswered.Load() }

// WithBindPreconditions returns a client whose binds name the pod's resourceVersion, if their context
// comes from [StartBind]. The API server then refuses them once the pod has changed, however late they
// arrive. As part of the framework's client, this covers DefaultBinder and a user's Bind plugin alike.
func WithBindPreconditions(client kubernetes.Interface) kubernetes.Interface {
	return bindingClient{client}
}

type bindingClient struct{ kubernetes.Interface }

func (c bindingClient) CoreV1() corev1client.CoreV1Interface {
	return bindingCore{c.Interface.CoreV1()}
}

type bindingCore struct{ corev1client.CoreV1Interface }

func (c bindingCore) Pods(namespace string) corev1client.PodInterface {
	return bindingPods{c.CoreV1Interface.Pods(namespace)}
}

type bindingPods struct{ corev1client.PodInterface }

func (p bindingPods) Bind(ctx context.Context, binding *v1.Binding, opts metav1.CreateOptions) error {
	attempt := bindAttemptOf(ctx)
	if attempt == nil || binding.Name != attempt.pod.Name || binding.ResourceVersion != "" {
		return p.PodInterface.Bind(ctx, binding, opts)
	}
	binding = binding.DeepCopy()
	binding.UID, binding.ResourceVersion = attempt.pod.UID, attempt.pod.ResourceVersion
	for conflicts := 0; ; conflicts++ {
		conflict := p.PodInterface.Bind(ctx, binding, opts)
		if !apierrors.IsConflict(conflict) || conflicts == maxBindConflicts {
			return conflict
		}
		// The watch may not have shown a condition yet, or what a PreBind plugin has written.
		pod, err := p.Get(ctx, binding.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if pod.UID != binding.UID || pod.Spec.NodeName != "" || pod.ResourceVersion == binding.ResourceVersion {
			return conflict
		}
		binding.ResourceVersion = pod.ResourceVersion
	}
}

// RevokeBinds makes sure that no bind which names this version of a pod, or an earlier one, can take
// effect any more. It does so by changing the pod, and returns a conflict if something else has.
func RevokeBinds(ctx context.Context, client kubernetes.Interface, pod *v1.Pod) error {
	return patchStatus(ctx, client, pod, pod.ResourceVersion, patchedStatus{Conditions: []v1.PodCondition{{
		Type:               conditionBindsRevoked,
		Status:             v1.ConditionTrue,
		LastTransitionTime: metav1.Now(),
		// The version makes each message new. A patch that changes nothing would leave the version as it is.
		Message: "Binds that were sent up to resourceVersion " + pod.ResourceVersion + " can no longer take effect",
	}}})
}
