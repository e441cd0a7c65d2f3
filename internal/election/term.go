package election

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/kube"
)

// ErrLost says that this replica may write no more.
var ErrLost = errors.New("the Lease is lost")

// As fractions of the Lease's duration.
const (
	renewalsPerDuration = 15
	// The last fifth is left for writes that are still on their way.
	marginsPerDuration = 5
)

// Term is the time for which a Candidate leads.
type Term struct {
	*Candidate
	// FoundSettled is set if no earlier leader can have left a request on its way.
	FoundSettled bool

	lease *coordinationv1.Lease
	ends  atomic.Pointer[time.Time]
}

// Check returns ErrLost once the Term is over. It goes by the clock, and so is
// right at once in a process that was frozen. Any goroutine may call it.
func (t *Term) Check() error {
	if !time.Now().Before(*t.ends.Load()) {
		return ErrLost
	}
	return nil
}

// Hold renews the Lease. It returns nil when ctx ends, and ErrLost when the Term does.
func (t *Term) Hold(ctx context.Context) error {
	var failure error
	for {
		pause := retryInterval
		if failure == nil {
			pause = max(pause, t.Duration/renewalsPerDuration)
		}
		if !kube.Sleep(ctx, min(pause, time.Until(*t.ends.Load()))) {
			return nil
		}
		if err := t.Check(); err != nil {
			return errors.Join(fmt.Errorf("%w: it was not renewed in time", err), failure)
		}
		if failure = t.renew(ctx); errors.Is(failure, ErrLost) {
			t.end()
			return failure
		}
	}
}

func (t *Term) renew(ctx context.Context) error {
	// A request that hangs must leave time for another.
	ctx, cancel := context.WithTimeout(ctx, min(t.Duration/2, time.Until(*t.ends.Load())))
	defer cancel()
	err := t.claim(ctx, t.lease)
	if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		return err
	}
	// The change may be a renewal of our own whose answer was lost.
	lease, err := t.read(ctx)
	if err != nil {
		return err
	}
	if holder := holderOf(lease); lease.ResourceVersion != "" && holder != t.Identity {
		return fmt.Errorf("%w: its holder is now %q", ErrLost, holder)
	}
	return t.claim(ctx, lease)
}

// claim counts from before the request, since the others may count from its arrival.
func (t *Term) claim(ctx context.Context, seen *coordinationv1.Lease) error {
	ends := time.Now().Add(t.Duration - t.Duration/marginsPerDuration)
	lease, err := t.write(ctx, seen)
	if err == nil {
		t.lease = lease
		t.ends.Store(&ends)
	}
	return err
}

func (t *Term) end() { t.ends.Store(new(time.Time)) }

// Release ends the Term, and spares the others their wait. Hold must have returned.
// Settled tells the next leader that no request of this one can take effect any more.
func (t *Term) Release(ctx context.Context, settled bool) error {
	t.end()
	for {
		lease, err := t.read(ctx)
		if err != nil || holderOf(lease) != t.Identity {
			return err
		}
		lease.Spec.HolderIdentity = nil
		delete(lease.Annotations, annotationAddress)
		if settled {
			metav1.SetMetaDataAnnotation(&lease.ObjectMeta, annotationSettled, "true")
		}
		if _, err := t.Leases.Update(ctx, lease, metav1.UpdateOptions{}); !apierrors.IsConflict(err) {
			return err
		}
	}
}
