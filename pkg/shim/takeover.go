package shim

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/pkg/plugin/claims"
	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
)

const (
	revokeWorkers, revokeInterval = 64, 250 * time.Millisecond
	// revokePatience bounds the repeats of failed writes. A few pods that cannot be written must not stop all others.
	revokePatience = time.Minute
)

// takeOver returns once the caches show all that the last leader has written or ever will.
func (r *replica) takeOver(ctx, stop context.Context, settled bool) error {
	if err := r.catchUp(ctx, stop); err != nil || settled {
		return err
	}
	r.revokeRequests(ctx, stop)
	return r.catchUp(ctx, stop)
}

// revokeRequests keeps the binds and device allocations that the last leader may have left on their way
// from taking effect. Nothing shows which those are, so it changes the version of all that they could name.
func (r *replica) revokeRequests(ctx, stop context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(stop, cancel)()
	start, count := time.Now(), 0
	var writes errgroup.Group
	writes.SetLimit(revokeWorkers)
	revoke := func(write func() error) {
		count++
		writes.Go(func() (err error) {
			_ = wait.PollUntilContextCancel(ctx, revokeInterval, true, func(context.Context) (bool, error) {
				// An object that has changed, gone or been replaced by a namesake has lost that version already.
				if err = write(); apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsInvalid(err) {
					err = nil
				}
				return err == nil || time.Since(start) > revokePatience, nil
			})
			return err
		})
	}

	factory, names := r.host.Informers(), r.settings.current().SchedulerNames
	pods, _ := factory.Core().V1().Pods().Lister().List(labels.Everything()) // A lister cannot fail.
	// isOurs has the waiting pods and their claims. Those of other schedulers may have writes of their own on the way.
	isOurs := map[types.UID]bool{}
	for _, pod := range pods {
		if pod.Spec.NodeName != "" || len(pod.Spec.SchedulingGates) > 0 {
			continue
		}
		ours := slices.Contains(names, pod.Spec.SchedulerName)
		if ours {
			revoke(func() error { return kube.RevokeBinds(ctx, r.client, pod) })
		}
		// A claim that was made for a pod's extended resources names the pod, not the other way round.
		isOurs[pod.UID] = ours
		for _, claim := range predicates.Claims(r.host.Framework(), pod) {
			isOurs[claim.UID] = isOurs[claim.UID] || ours
		}
	}
	all, _ := factory.Resource().V1().ResourceClaims().Lister().List(labels.Everything())
	for _, claim := range all {
		ours, wanted := isOurs[claim.UID]
		if owner := metav1.GetControllerOf(claim); owner != nil && !wanted {
			ours, wanted = isOurs[owner.UID]
		}
		// A claim that no pod waits for may be one whose pod was deleted under the last leader.
		if claims.AwaitsAllocation(claim) && (ours || !wanted) {
			revoke(func() error {
				_, err := claims.RevokeAllocation(ctx, r.client, claim)
				return err
			})
		}
	}
	if err := writes.Wait(); err != nil && ctx.Err() == nil {
		r.log.Warn("Not all requests of the last leader could be revoked, but the API server has timed them out by now", zap.Error(err))
	} else if ctx.Err() == nil {
		r.log.Info("Revoked the requests that the last leader may have left", zap.Int("objects", count), zap.Duration("took", time.Since(start)))
	}
}
