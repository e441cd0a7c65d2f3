// Package election chooses one leader among replicas, by a Lease. It only says
// who may write, and until when: stopping the writes is its caller's job.
//
// Client-go's elector is not used, because it cannot take over within half a
// second of the Lease's end. It has one period for renewing and for looking, adds
// up to 120% of jitter to each look, and does not wake when the Lease expires:
// to be as quick, its leader would have to write nine times a second. After a
// pause of the process it also leads on until its renewals have timed out.
package election

import (
	"context"
	"fmt"
	"math"
	"time"

	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/bridle-scheduler/bridle/internal/kube"
)

// annotationAddress on the Lease is the host and port at which the leader serves.
const annotationAddress = "bridle/leader-address"

// annotationSettled on a released Lease says that its last holder has left no request on its way.
const annotationSettled = "bridle/settled"

const retryInterval = 500 * time.Millisecond

// Candidate is one replica's part in the election.
type Candidate struct {
	Leases coordinationclient.LeaseInterface
	// Name is the Lease's. Identity must differ from that of every other process.
	Name, Identity string
	// Address is published while this replica leads.
	Address string
	// Duration is how long the others wait for this replica if it falls silent.
	Duration time.Duration
	Log      *zap.Logger
}

// campaign is what a Candidate has seen of the Lease. It goes by its own clock
// alone, since the times in the Lease are from another's.
type campaign struct {
	*Candidate
	version string
	// expires is when the holder's time is up, unless the version changes.
	expires time.Time
	// standing is set once the candidate is known to have the rights to take over.
	standing bool
}

// Campaign returns once the Lease is won. Each time that it finds another
// holder, it calls follow with that one's address. It fails when ctx ends, or
// if the API server will not let it take part from the start.
func (c *Candidate) Campaign(ctx context.Context, follow func(address string)) (*Term, error) {
	state := &campaign{Candidate: c}
	for failing := false; ; {
		term, err := state.try(ctx, follow)
		switch {
		case term != nil:
			return term, nil
		case refused(err) && !state.standing:
			return nil, fmt.Errorf("the right to get, create and update Lease %s is needed: %w", c.Name, err)
		case err != nil && !failing && !lostRace(err) && ctx.Err() == nil:
			c.Log.Warn("The Lease cannot be reached, and will be tried again", zap.Error(err))
		}
		failing = err != nil
		pause := retryInterval
		if left := time.Until(state.expires); left > 0 {
			pause = min(pause, left)
		}
		if !kube.Sleep(ctx, pause) {
			return nil, context.Cause(ctx)
		}
	}
}

func (c *campaign) try(ctx context.Context, follow func(string)) (*Term, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Duration)
	defer cancel()
	lease, err := c.read(ctx)
	if err != nil {
		return nil, err
	}
	exists, holder := lease.ResourceVersion != "", holderOf(lease)
	if exists && lease.ResourceVersion != c.version {
		c.version, c.expires = lease.ResourceVersion, time.Time{}
		if holder != "" && holder != c.Identity {
			c.expires = time.Now().Add(time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second)
		}
	}
	switch {
	case !time.Now().Before(c.expires):
		first := !exists && c.version == ""
		term := &Term{Candidate: c.Candidate, FoundSettled: first || (holder == "" && metav1.HasAnnotation(lease.ObjectMeta, annotationSettled))}
		if err := term.claim(ctx, lease); err != nil {
			return nil, err
		}
		return term, nil
	case !exists:
		// The holder of a Lease that was deleted still leads, and will make it again.
		return nil, nil
	case !c.standing:
		// A missing right must not come to light only when the leader has died.
		if _, err := c.Leases.Update(ctx, lease, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}}); refused(err) {
			return nil, err
		}
		c.standing = true
		c.Log.Info("Standing by", zap.String("leader", holder))
	}
	follow(lease.Annotations[annotationAddress])
	return nil, nil
}

// read returns the Lease, which has no version if it is yet to be made.
func (c *Candidate) read(ctx context.Context) (*coordinationv1.Lease, error) {
	lease, err := c.Leases.Get(ctx, c.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: c.Name}}, nil
	}
	return lease, err
}

// write makes the Lease this candidate's, unless it has changed since it was read.
func (c *Candidate) write(ctx context.Context, seen *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	lease, now := seen.DeepCopy(), metav1.NowMicro()
	if holderOf(seen) != c.Identity {
		lease.Spec.AcquireTime = &now
		lease.Spec.LeaseTransitions = new(ptr.Deref(seen.Spec.LeaseTransitions, -1) + 1)
	}
	lease.Spec.HolderIdentity, lease.Spec.RenewTime = &c.Identity, &now
	lease.Spec.LeaseDurationSeconds = new(int32(min(math.Ceil(c.Duration.Seconds()), math.MaxInt32)))
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, annotationAddress, c.Address)
	delete(lease.Annotations, annotationSettled)
	if lease.ResourceVersion == "" {
		return c.Leases.Create(ctx, lease, metav1.CreateOptions{})
	}
	return c.Leases.Update(ctx, lease, metav1.UpdateOptions{})
}

func holderOf(lease *coordinationv1.Lease) string { return ptr.Deref(lease.Spec.HolderIdentity, "") }

func refused(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsNotFound(err)
}

func lostRace(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
