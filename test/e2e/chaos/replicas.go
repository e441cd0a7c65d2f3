package chaos

import (
	"net/http"
	"slices"
	"syscall"
	"time"

	"github.com/onsi/gomega"

	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

const leaseDuration, strandedBinds = 10 * time.Second, 6

// replica is a connection of its own, and the scheduler that uses it now.
type replica struct {
	proxy *faults.Proxy
	*harness.Scheduler
}

func (r *run) startReplicas() {
	if r.Replicas > 1 {
		r.cluster.EnableLeaderElection()
		r.cluster.Configure("service.leaseDuration", leaseDuration.String())
	}
	for range r.Replicas {
		next := &replica{proxy: r.cluster.NewProxy()}
		r.replicas = append(r.replicas, next)
		r.launch(next)
	}
	r.refuseEvents()
}

func (r *run) launch(in *replica) {
	in.Scheduler = r.cluster.StartScheduler(append([]harness.Option{harness.WithProxy(in.proxy), harness.WithBackoff(1, 2)}, r.Launch...)...)
}

// leader waits until there is one.
func (r *run) leader() (leader *harness.Scheduler) {
	gomega.Eventually(func() (err error) {
		r.replaceEnded()
		leader, err = r.cluster.Leader()()
		return err
	}).WithTimeout(patience).WithPolling(200 * time.Millisecond).Should(gomega.Succeed())
	return leader
}

// replaceEnded starts a successor for a leader whom the faults have cost its Lease. No other may end.
func (r *run) replaceEnded() {
	for _, replica := range r.replicas {
		if replica.State() != nil {
			expectLostLease(replica.Scheduler)
			r.faults["lost Lease"]++
			r.launch(replica)
		}
	}
}

// depose kills, freezes or stops the leader, by turns.
func (r *run) depose(round int) {
	leader := r.leader()
	expectNoDrift(leader)
	deposed := r.replicas[slices.IndexFunc(r.replicas, func(in *replica) bool { return in.Scheduler == leader })]
	switch (r.Seed + uint64(round)) % 3 {
	case 0:
		r.faults["killed leader"]++
		defer r.strandBinds(deposed)()
		leader.Kill()
		if r.Replicas == 1 {
			// Without a Lease nothing is revoked. A real API server ends the requests of a closed connection, but the proxy does not.
			time.Sleep(maxRequestLateness)
		}
	case 1:
		r.faults["stopped leader"]++
		leader.Signal(syscall.SIGTERM)
		if leader.Wait() != 0 {
			expectLostLease(leader)
		}
	default:
		r.faults["frozen leader"]++
		defer r.strandBinds(deposed)()
		leader.Freeze()
		if r.Replicas == 1 {
			time.Sleep(leaseDuration)
			leader.Thaw()
			return
		}
		r.leader()
		leader.Thaw()
		expectLostLease(leader)
	}
	r.launch(deposed)
}

// strandBinds keeps a leader's next binds on their way. The function that it returns lets them
// land, once a successor has had time to give their room away.
func (r *run) strandBinds(leader *replica) (land func()) {
	if r.Replicas == 1 {
		return func() {}
	}
	stranded := leader.proxy.Inject(faults.Binds().Times(strandedBinds), faults.HoldReply(), faults.Detach(http.StatusGatewayTimeout), faults.Hold())
	for start := time.Now(); stranded.Hits() < strandedBinds && time.Since(start) < upsetTime; {
		time.Sleep(10 * time.Millisecond)
	}
	return func() {
		r.leader()
		time.Sleep(requestDelay)
		r.faults["late bind"] += stranded.Hits()
		stranded.Release()
	}
}

func expectLostLease(leader *harness.Scheduler) {
	gomega.Expect(leader.Wait()).To(gomega.Equal(1))
	gomega.Expect(leader.LogLines("the Lease is lost")()).NotTo(gomega.BeEmpty(), "a scheduler has died")
	expectNoDrift(leader)
}

func expectNoDrift(leader *harness.Scheduler) {
	gomega.Expect(leader.LogLines("Drift")()).To(gomega.BeEmpty())
}
