package election

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
)

const duration = 15 * time.Second

// server keeps one Lease, with the API server's check of versions. The suites
// use the real one; this one lets the times be checked exactly, on a fake clock.
type server struct {
	coordinationclient.LeaseInterface
	mu      sync.Mutex
	lease   *coordinationv1.Lease
	version int
	// refusals fails the writes that are made for an identity.
	refusals map[string]error
}

func (s *server) Get(_ context.Context, name string, _ metav1.GetOptions) (*coordinationv1.Lease, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lease == nil {
		return nil, apierrors.NewNotFound(coordinationv1.Resource("leases"), name)
	}
	return s.lease.DeepCopy(), nil
}

func (s *server) Create(ctx context.Context, lease *coordinationv1.Lease, _ metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return s.Update(ctx, lease, metav1.UpdateOptions{})
}

func (s *server) Update(_ context.Context, lease *coordinationv1.Lease, opts metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stored := ""
	if s.lease != nil {
		stored = s.lease.ResourceVersion
	}
	switch err := s.refusals[holderOf(lease)]; {
	case err != nil:
		return nil, err
	case lease.ResourceVersion != stored:
		return nil, apierrors.NewConflict(coordinationv1.Resource("leases"), lease.Name, errors.New("it has changed"))
	case len(opts.DryRun) > 0:
		return lease, nil
	}
	s.version++
	s.lease = lease.DeepCopy()
	s.lease.ResourceVersion = strconv.Itoa(s.version)
	return s.lease.DeepCopy(), nil
}

func (s *server) change(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *server) campaign(ctx context.Context, identity string, follow func(string)) (*Term, error) {
	c := &Candidate{Leases: s, Name: "lease", Identity: identity, Address: identity + ":9080", Duration: duration, Log: zap.NewNop()}
	return c.Campaign(ctx, follow)
}

// pair is a leader "a" that has held the Lease for a while, and its standby "b".
type pair struct {
	*server
	term        *Term
	stopHolding context.CancelFunc
	held        chan error
	won         chan *Term
}

func withPair(t *testing.T, test func(*testing.T, pair)) {
	synctest.Test(t, func(t *testing.T) {
		p := pair{server: &server{}, held: make(chan error, 1), won: make(chan *Term, 1)}
		var err error
		if p.term, err = p.campaign(t.Context(), "a", nil); err != nil {
			t.Fatal(err)
		}
		var holding context.Context
		holding, p.stopHolding = context.WithCancel(t.Context())
		defer p.stopHolding()
		go func() { p.held <- p.term.Hold(holding) }()
		time.Sleep(10 * time.Millisecond)
		go func() {
			term, _ := p.campaign(t.Context(), "b", func(address string) {
				if address != "a:9080" {
					t.Errorf("the standby follows %q", address)
				}
			})
			p.won <- term
		}()
		p.expectNoChange(t)
		test(t, p)
	})
}

func (p pair) expectNoChange(t *testing.T) {
	t.Helper()
	time.Sleep(4*duration + time.Millisecond)
	if len(p.won) > 0 || p.term.Check() != nil {
		t.Fatal("a leader that renews has been replaced")
	}
}

func (p pair) expectTakeover(t *testing.T, within time.Duration) {
	t.Helper()
	start := time.Now()
	<-p.won
	if took := time.Since(start); took > within {
		t.Errorf("the takeover took %s, want at most %s", took, within)
	}
	if p.term.Check() == nil {
		t.Error("both replicas may write")
	}
}

func TestAReleasedLeaseIsTakenAtTheNextRetry(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		p.stopHolding()
		if err := errors.Join(<-p.held, p.term.Release(t.Context(), true)); err != nil {
			t.Fatal(err)
		}
		p.expectTakeover(t, retryInterval)
	})
}

func TestASilentLeaderIsReplacedAfterItsTermHasEnded(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		p.stopHolding()
		p.expectTakeover(t, duration+retryInterval)
	})
}

func TestALeaderThatIsCutOffEndsBeforeItsSuccessorStarts(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		p.change(func() { p.refusals = map[string]error{"a": errors.New("no route")} })
		if err := <-p.held; !errors.Is(err, ErrLost) {
			t.Fatalf("Hold returned %v", err)
		}
		if time.Sleep(duration / 6); len(p.won) > 0 {
			t.Error("the last writes had no time to land")
		}
		p.expectTakeover(t, duration)
	})
}

func TestALeaderOutlastsAnOutageOfTenSeconds(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		time.Sleep(900 * time.Millisecond)
		p.change(func() { p.refusals = map[string]error{"a": errors.New("no route")} })
		time.Sleep(10 * time.Second)
		p.change(func() { p.refusals = nil })
		p.expectNoChange(t)
	})
}

func TestADeletedLeaseStaysWithItsLeader(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		p.change(func() { p.lease = nil })
		p.expectNoChange(t)
	})
}

func TestAStandbyThatCouldNeverTakeOverSaysSoAtOnce(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		forbidden := apierrors.NewForbidden(coordinationv1.Resource("leases"), "lease", errors.New("no right to update"))
		p.change(func() { p.refusals = map[string]error{"a": forbidden} })
		if _, err := p.campaign(t.Context(), "c", func(string) { t.Fatal("it stands by") }); !apierrors.IsForbidden(err) {
			t.Errorf("Campaign returned %v", err)
		}
	})
}

func TestOnlyALeaderThatSaysSoHasSettled(t *testing.T) {
	for name, test := range map[string]struct {
		end     func(context.Context, pair) error
		settled bool
	}{
		"it has drained":       {func(ctx context.Context, p pair) error { return p.term.Release(ctx, true) }, true},
		"it has given up":      {func(ctx context.Context, p pair) error { return p.term.Release(ctx, false) }, false},
		"it has died":          {func(context.Context, pair) error { return nil }, false},
		"its Lease is deleted": {func(_ context.Context, p pair) error { p.change(func() { p.lease = nil }); return nil }, false},
	} {
		t.Run(name, func(t *testing.T) {
			withPair(t, func(t *testing.T, p pair) {
				if !p.term.FoundSettled {
					t.Error("the first leader has no predecessor")
				}
				p.stopHolding()
				if err := errors.Join(<-p.held, test.end(t.Context(), p)); err != nil {
					t.Fatal(err)
				}
				if next := <-p.won; next.FoundSettled != test.settled {
					t.Errorf("FoundSettled is %t", next.FoundSettled)
				} else if metav1.HasAnnotation(next.lease.ObjectMeta, annotationSettled) {
					t.Error("the mark has outlived the takeover")
				}
			})
		})
	}
}
