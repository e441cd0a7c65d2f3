package harness

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
)

// Scheduler is one run of a scheduler. If it ends other than by Stop, Kill or
// Wait, the spec fails.
type Scheduler struct {
	*sandbox.Scheduler
	cluster *Cluster
	options []Option
	mayEnd  bool
	frozen  bool
}

// StartScheduler starts a scheduler, or a further replica, and waits until it is ready.
func (c *Cluster) StartScheduler(options ...Option) *Scheduler {
	GinkgoHelper()
	s := c.LaunchScheduler(options...)
	ctx, cancel := context.WithTimeout(c.ctx, startTimeout)
	defer cancel()
	Expect(s.WaitUntilReady(ctx)).To(Succeed())
	return s
}

// LaunchScheduler starts a scheduler that may never become ready.
func (c *Cluster) LaunchScheduler(options ...Option) *Scheduler {
	GinkgoHelper()
	c.writeDefaults()
	child, err := c.Sandbox.StartScheduler(c.command(options))
	Expect(err).NotTo(HaveOccurred())
	s := &Scheduler{Scheduler: child, cluster: c, options: options}
	c.schedulers = append(c.schedulers, s)
	return s
}

// Stop sends SIGTERM, and expects the scheduler to exit with 0.
func (s *Scheduler) Stop() {
	GinkgoHelper()
	s.mayEnd = true
	s.expectNoDrift()
	Expect(s.Process.Stop(Patience)).To(Succeed())
}

// Kill ends the scheduler at once.
func (s *Scheduler) Kill() {
	s.mayEnd = true
	s.Process.Kill()
}

// Wait expects the scheduler to end by itself, and returns its exit code.
func (s *Scheduler) Wait() int {
	GinkgoHelper()
	s.mayEnd = true
	Eventually(s.Done()).WithTimeout(startTimeout).Should(BeClosed(), "the scheduler should have exited")
	return s.State().ExitCode()
}

// Restart stops the scheduler unless it has ended, and starts its successor.
func (s *Scheduler) Restart() *Scheduler {
	GinkgoHelper()
	if s.State() == nil {
		s.Stop()
	}
	return s.cluster.StartScheduler(s.options...)
}

// Freeze suspends the process.
func (s *Scheduler) Freeze() {
	s.frozen = true
	s.Signal(syscall.SIGSTOP)
}

// Thaw lets it go on.
func (s *Scheduler) Thaw() {
	s.frozen = false
	s.Signal(syscall.SIGCONT)
}

func (s *Scheduler) answers() bool { return s.State() == nil && !s.frozen }

// Leader polls the running scheduler that schedules.
func (c *Cluster) Leader() func() (*Scheduler, error) {
	return func() (*Scheduler, error) {
		running := c.running()
		if len(running) == 1 && !c.elects() {
			return running[0], nil
		}
		for _, s := range running {
			if leads, _ := s.Metric("bridle_leader")(); leads == 1 {
				return s, nil
			}
		}
		return nil, errors.New("no scheduler leads")
	}
}

func (c *Cluster) elects() bool {
	elects, _ := strconv.ParseBool(c.settings()["service.leaderElection"])
	return elects
}

func (c *Cluster) running() []*Scheduler {
	return slices.DeleteFunc(slices.Clone(c.schedulers), func(s *Scheduler) bool { return !s.answers() })
}
