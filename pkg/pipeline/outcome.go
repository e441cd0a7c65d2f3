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
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
)

// maxDoubts is for how many attempts an unanswered bind is expected to land after all.
const maxDoubts = 2

// boundAfterAll asks the API server, for as long as it takes, whether a bind
// that reported a failure has taken effect.
func (a *attempt) boundAfterAll(status *fwk.Status) bool {
	if a.Failures < maxDoubts && unanswered(status) {
		predicates.MarkMayStillBind(a.state)
	}
	var node string
	backoff := wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: math.MaxInt, Cap: time.Second}
	// It fails only if the Pipeline has ended, and then nothing is rolled back.
	_ = backoff.DelayFunc().Until(a.Pipeline.ctx, true, true, func(ctx context.Context) (bool, error) {
		if seen := a.opts.Host.Pod(a.Pod.UID); seen == nil {
			return true, nil
		} else if node = seen.Spec.NodeName; node != "" {
			return true, nil
		}
		pod, err := a.framework.ClientSet().CoreV1().Pods(a.Pod.Namespace).Get(ctx, a.Pod.Name, metav1.GetOptions{})
		if err == nil && pod.UID == a.Pod.UID {
			node = pod.Spec.NodeName
		}
		answered := err == nil || apierrors.IsNotFound(err)
		a.outage = a.outage || !answered
		return answered, nil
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
	failure := &cache.Failure{Step: step, Node: a.Node}
	if a.ctx.Err() != nil {
		cause := context.Cause(a.ctx)
		failure.Cancelled, failure.Cause = true, cause.Error()
		if _, ok := errors.AsType[memberError](cause); ok {
			failure.Step = cache.StepGang
		}
		return failure
	}
	failure.Plugin, failure.Cause = blame(status)
	_, unreachable := errors.AsType[*url.Error](status.AsError())
	failure.Outage = a.outage || unreachable
	return failure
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
