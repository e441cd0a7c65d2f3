package pipeline

import (
	"context"
	"errors"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// revokePatience is how long an API server that answers reads may fail to revoke a bind.
// It is twice the time after which it gives up a request by itself.
const revokePatience = 2 * time.Minute

// boundAfterAll asks the API server, for as long as it takes, whether a bind that reported a failure has
// taken effect. If it returns false, the bind never will: a request that may yet land has been revoked.
func (a *attempt) boundAfterAll(mayLand bool) bool {
	var node string
	var refusedSince time.Time
	client := a.framework.ClientSet()
	backoff := wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: math.MaxInt, Cap: time.Second}
	// It fails only if the Pipeline has ended, and then nothing is rolled back.
	_ = backoff.DelayFunc().Until(a.Pipeline.ctx, true, true, func(ctx context.Context) (bool, error) {
		if seen := a.opts.Host.Pod(a.Pod.UID); seen == nil {
			return true, nil
		} else if node = seen.Spec.NodeName; node != "" {
			return true, nil
		}
		pod, err := client.CoreV1().Pods(a.Pod.Namespace).Get(ctx, a.Pod.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || (err == nil && pod.UID != a.Pod.UID) {
			return true, nil
		} else if err != nil {
			a.outage, refusedSince = true, time.Time{}
			return false, nil
		}
		if node = pod.Spec.NodeName; node != "" || !mayLand {
			return true, nil
		}
		switch err := kube.RevokeBinds(ctx, client, pod); {
		case err == nil:
			return true, nil
		case apierrors.IsConflict(err):
			// The change has outdated the request, or was the request. The next read tells which.
			mayLand = false
		case refusedSince.IsZero():
			refusedSince = time.Now()
			a.log.Error(err, "An unanswered bind cannot be revoked, so its pod keeps its room for now", "pod", klog.KObj(pod))
		case time.Since(refusedSince) > revokePatience:
			mayLand = false
		}
		return false, nil
	})
	return node == a.Node
}

// unanswered reports whether a failure leaves open what became of the request.
func unanswered(status *fwk.Status) bool {
	var refusal apierrors.APIStatus
	if errors.As(status.AsError(), &refusal) {
		return refusal.Status().Code >= http.StatusInternalServerError
	}
	return !status.IsRejected()
}

// failure describes a step's status.
func (a *attempt) failure(step cache.Step, status *fwk.Status) *cache.Failure {
	failure := &cache.Failure{Step: step, Node: a.Node, Began: a.began}
	if a.ctx.Err() != nil {
		cause := context.Cause(a.ctx)
		failure.Cancelled, failure.Cause = true, cause.Error()
		if _, ok := errors.AsType[memberError](cause); ok {
			failure.Step = cache.StepGang
		}
		return failure
	}
	failure.Plugin, failure.Cause = blame(status)
	failure.Outage = a.outage || unavailable(status.AsError())
	return failure
}

// unavailable reports whether the API server was out of reach, or has said that it cannot serve anyone just now.
func unavailable(err error) bool {
	_, unreachable := errors.AsType[*url.Error](err)
	return unreachable || apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err) || apierrors.IsTimeout(err)
}

// blame returns the plugin behind a status and what it said. For most errors the
// framework gives the name only in the text: running PreBind plugin "Name": cause.
func blame(status *fwk.Status) (plugin, cause string) {
	cause = status.Message()
	if status.IsSkip() {
		return "", "no plugin would bind the pod"
	}
	if intro, rest, found := strings.Cut(cause, `": `); found && strings.HasPrefix(intro, "running ") {
		if at := strings.IndexByte(intro, '"'); at >= 0 {
			if name, err := strconv.Unquote(intro[at:] + `"`); err == nil {
				return name, rest
			}
		}
	}
	return status.Plugin(), cause
}
