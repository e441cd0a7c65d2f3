package kube

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/flowcontrol"
)

const (
	// reportsPerSecond and reportBurst bound the requests of all who share one Reports.
	reportsPerSecond, reportBurst = 20, 100
	// maxReportYield is how long a report waits for an API server that has as many binds as it can take.
	maxReportYield = time.Second
)

// Reports paces the requests for objects that only tell of the scheduler's state, and that it can do without.
type Reports struct {
	limiter *Limiter
	rate    flowcontrol.RateLimiter
	log     *zap.Logger

	mu sync.Mutex
	// failing has, for each resource whose last request has failed, what the log has said of that.
	failing map[string]string
}

// NewReports returns Reports that wait behind the requests of a Limiter.
func NewReports(limiter *Limiter, log *zap.Logger) *Reports {
	return &Reports{limiter: limiter, rate: flowcontrol.NewTokenBucketRateLimiter(reportsPerSecond, reportBurst), log: log, failing: map[string]string{}}
}

// Turn waits until binds have gone first, and returns the context for one request.
func (r *Reports) Turn(ctx context.Context) context.Context {
	_ = r.rate.Wait(ctx) // If ctx has ended, the request fails too.
	for start := time.Now(); !r.limiter.quiet(quietTime) && ctx.Err() == nil; Sleep(ctx, quietTime) {
		if waited := time.Since(start); waited >= maxReportYield || (waited >= maxYield && !r.limiter.busy()) {
			break
		}
	}
	return inBackground(ctx)
}

// Outcome takes in how the work on a resource has gone. A fault is logged once for as long as any resource has it.
func (r *Reports) Outcome(resource string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil || errors.Is(err, context.Canceled) {
		delete(r.failing, resource)
		return
	}
	message, details := "Queues or their usage cannot be stored for now. Scheduling goes on", []zap.Field{zap.Error(err)}
	if errors.Is(err, ErrNotInstalled) || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		message = "Queues or their usage are not stored, for lack of the definitions or the rights that Bridle's chart has. Scheduling goes on"
		details = []zap.Field{zap.Bool("forbidden", apierrors.IsForbidden(err))}
	}
	said := false
	for _, other := range r.failing {
		said = said || other == message
	}
	if r.failing[resource] = message; !said {
		r.log.Warn(message, append(details, zap.String("resource", resource))...)
	}
}
