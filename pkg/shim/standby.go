package shim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/bridle-scheduler/bridle/internal/election"
)

const (
	leaseName = "yunikorn-scheduler"
	// releaseTimeout fits into what draining leaves of a pod's usual grace period.
	releaseTimeout = 3 * time.Second
	// stallCheck is how often a leader looks whether it should make way.
	stallCheck       = 250 * time.Millisecond
	deliveryInterval = 10 * time.Millisecond
)

// leadFunc schedules until stop ends, and then drains. It may write until ctx ends.
type leadFunc func(ctx, stop context.Context) error

// elect stands by until this replica wins the Lease, and runs lead while it holds it.
func (r *replica) elect(life, stop context.Context, lead leadFunc) error {
	candidate, err := r.candidate()
	if err != nil {
		return err
	}
	term, err := candidate.Campaign(stop, r.status.follow)
	if term == nil && stop.Err() != nil {
		return nil
	} else if err != nil {
		return fmt.Errorf("service.leaderElection is on, but in namespace %s %w", r.opts.namespace, err)
	}
	r.log.Info("Won the Lease", zap.String("identity", candidate.Identity))
	r.status.takeOver()
	r.limiter.Fence(term.Check)

	err = r.serveTerm(life, stop, term, lead)
	if errors.Is(err, election.ErrLost) {
		return err
	}
	ctx, cancel := context.WithTimeout(life, releaseTimeout)
	defer cancel()
	if err := term.Release(ctx, r.settled.Load()); err != nil {
		r.log.Warn("The Lease was not released, so a standby must wait for it to expire", zap.Error(err))
	}
	return err
}

// serveTerm returns when lead does, or at once if the Lease is lost or a loop is stuck.
func (r *replica) serveTerm(life, stop context.Context, term *election.Term, lead leadFunc) error {
	ctx, end := context.WithCancelCause(life)
	defer end(nil)
	defer r.metrics.Leader.Set(0)
	errDrained := errors.New("drained")
	go func() {
		err := r.takeOver(ctx, stop, term.FoundSettled)
		if err == nil && stop.Err() == nil {
			err = lead(ctx, stop)
		}
		end(cmp.Or(err, errDrained))
	}()
	go wait.UntilWithContext(ctx, func(context.Context) {
		if err := r.status.stuck(); err != nil {
			end(fmt.Errorf("giving up the Lease: %w", err))
		}
	}, stallCheck)
	if err := term.Hold(ctx); err != nil {
		return err
	}
	if err := context.Cause(ctx); !errors.Is(err, errDrained) {
		return err
	}
	return nil
}

// catchUp waits until the caches show all that the last leader wrote. Otherwise
// the room and the devices of its last pods could be given out again.
func (r *replica) catchUp(ctx, stop context.Context) error {
	timeout := r.listTimeout()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer context.AfterFunc(stop, cancel)()
	for _, watch := range r.watches {
		if watch.CatchUp(ctx) != nil && stop.Err() == nil {
			return fmt.Errorf("giving up the Lease: the informer for %s did not catch up within %s; see service.stallTimeout", watch.Resource, timeout)
		}
	}
	err := wait.PollUntilContextCancel(ctx, deliveryInterval, true, func(context.Context) (bool, error) { return r.host.Delivered(), nil })
	if err != nil && stop.Err() == nil {
		return fmt.Errorf("giving up the Lease: the pods were not taken in within %s; see service.stallTimeout", timeout)
	}
	return nil
}

// candidate has a client without the limiter, so that no burst of binds delays a renewal.
func (r *replica) candidate() (*election.Candidate, error) {
	direct := rest.CopyConfig(r.base)
	direct.QPS = -1
	client, err := coordinationclient.NewForConfig(direct)
	if err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(r.status.restAddress)
	if err != nil {
		return nil, err
	}
	name, _ := os.Hostname() // It only adorns the identity.
	return &election.Candidate{
		Leases:   client.Leases(r.opts.namespace),
		Name:     leaseName,
		Identity: cmp.Or(os.Getenv("POD_NAME"), name) + "_" + string(uuid.NewUUID()),
		Address:  net.JoinHostPort(cmp.Or(os.Getenv("POD_IP"), host), port),
		Duration: r.settings.current().LeaseDuration,
		Log:      r.log,
	}, nil
}
