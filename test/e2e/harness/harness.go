// Package harness gives each spec an empty cluster and the means to run and
// question schedulers on it, and checks after each spec that nothing was lost.
// It drives built programs, and must import none of the scheduler's packages.
//
// A method that acts fails the spec if it cannot. One that is said to poll
// returns a function for Eventually and Consistently.
package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/format"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
)

// The environment variables that steer the suites.
const (
	// envBin is the directory of the built programs.
	envBin = "BRIDLE_BIN"
	// envKubeconfig points the portable specs at a cluster that exists.
	envKubeconfig = "BRIDLE_E2E_KUBECONFIG"
	// envVersion is the Kubernetes release that the sandbox emulates.
	envVersion = "BRIDLE_E2E_VERSION"
	// envLogs is a directory that keeps the whole logs of failed specs' schedulers.
	envLogs = "BRIDLE_E2E_LOGS"
)

const (
	// Patience is how long Eventually waits. It is no measure of speed.
	Patience     = 45 * time.Second
	startTimeout = 3 * time.Minute
	portable     = "portable"
)

// Portable labels a spec that injects no fault and makes no node but through
// Create, and so may run on a real cluster.
func Portable() Labels { return Label(portable) }

// Cluster is the running spec's cluster.
type Cluster struct {
	Sandbox *sandbox.Cluster
	// Client is the administrator's, and meets no fault.
	Client kubernetes.Interface
	// Namespace is the spec's own. Objects without a namespace go there.
	Namespace string
	// SchedulerNamespace holds the scheduler's account and ConfigMaps.
	SchedulerNamespace string

	ctx        context.Context
	account    *sandbox.Account
	faults     *faults.Proxy
	proxies    []*faults.Proxy
	probe      *Probe
	schedulers []*Scheduler
	driftSown  bool
}

// Register adds the nodes that run around the suite and around each spec. The
// cluster that it returns is for use inside specs.
func Register() *Cluster {
	c := &Cluster{}
	var shared *sandbox.Cluster
	BeforeSuite(func() {
		SetDefaultEventuallyTimeout(Patience)
		SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
		SetDefaultConsistentlyDuration(time.Second)
		SetDefaultConsistentlyPollingInterval(100 * time.Millisecond)
		klog.SetLogger(GinkgoLogr)
		format.RegisterCustomFormatter(summarize)
		if kubeconfig := os.Getenv(envKubeconfig); kubeconfig != "" {
			shared = attach(kubeconfig)
		} else {
			shared = start(sandbox.Options{NativeGroups: os.Getenv(envVersion) == ""})
		}
	})
	BeforeEach(func() {
		if shared.Attached() && !slices.Contains(CurrentSpecReport().Labels(), portable) {
			Skip("the spec needs the sandbox")
		}
		failOnRaces()
		c.begin(shared)
	})
	return c
}

// UseOwnSandbox moves the spec to a new control plane, which takes some seconds.
// Call it before anything else.
func (c *Cluster) UseOwnSandbox(opts sandbox.Options) {
	GinkgoHelper()
	shared := *c
	DeferCleanup(func() { *c = shared })
	c.begin(start(opts))
}

// Context ends after the spec's clean-up.
func (c *Cluster) Context() context.Context { return c.ctx }

// Faults is the proxy between the spec's schedulers and the API server.
func (c *Cluster) Faults() *faults.Proxy {
	GinkgoHelper()
	if c.faults == nil {
		c.faults = c.NewProxy()
	}
	return c.faults
}

// NewProxy returns another proxy, for a replica that is to have faults of its own.
func (c *Cluster) NewProxy() *faults.Proxy {
	GinkgoHelper()
	proxy, err := c.Sandbox.NewProxy()
	Expect(err).NotTo(HaveOccurred())
	c.proxies = append(c.proxies, proxy)
	return proxy
}

// AllowDrift is for the spec that plants drift.
func (c *Cluster) AllowDrift() { c.driftSown = true }

// Program returns the path of a built program.
func Program(name string) string {
	GinkgoHelper()
	path, err := filepath.Abs(filepath.Join(cmp.Or(os.Getenv(envBin), RepoPath("bin")), name))
	Expect(err).NotTo(HaveOccurred())
	Expect(path).To(BeARegularFile(), "run `make build`, or set %s", envBin)
	return path
}

// RepoPath returns the path of a file in the repository.
func RepoPath(name string) string {
	GinkgoHelper()
	dir, err := os.Getwd()
	Expect(err).NotTo(HaveOccurred())
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return filepath.Join(dir, name)
		}
	}
	Fail("the suites must run inside the repository")
	return ""
}

func start(opts sandbox.Options) *sandbox.Cluster {
	GinkgoHelper()
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	opts.Program = Program("bridle-sandbox")
	opts.EmulatedVersion = cmp.Or(opts.EmulatedVersion, os.Getenv(envVersion))
	cluster, err := sandbox.Start(ctx, opts)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(cluster.Stop)
	return cluster
}

func attach(kubeconfig string) *sandbox.Cluster {
	suite, _ := GinkgoConfiguration()
	Expect(suite.ParallelTotal).To(Equal(1), "specs cannot share the cluster in %s: run them in one process", envKubeconfig)
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	cluster, err := sandbox.Attach(ctx, kubeconfig)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(cluster.Stop)
	DeferCleanup(func() error { return cluster.DeleteNamespaces(context.Background()) })
	return cluster
}

func (c *Cluster) begin(cluster *sandbox.Cluster) {
	ctx, cancel := context.WithCancel(context.Background())
	*c = Cluster{
		Sandbox:            cluster,
		Client:             cluster.Client,
		Namespace:          "spec-" + rand.String(8),
		SchedulerNamespace: "yunikorn",
		ctx:                ctx,
	}
	if cluster.Attached() {
		c.SchedulerNamespace = c.Namespace + "-scheduler"
	}
	// Last in, first out: each runs even if the one before it has failed.
	DeferCleanup(cancel)
	DeferCleanup(c.tearDown)
	DeferCleanup(c.check)
	c.Create(fixture.Namespace(c.Namespace), fixture.Namespace(c.SchedulerNamespace))
}

func (c *Cluster) tearDown() {
	if CurrentSpecReport().Failed() {
		c.reportFailure()
	}
	for _, s := range c.schedulers {
		s.Kill()
	}
	for _, proxy := range c.proxies {
		proxy.Close()
	}
	if c.probe != nil {
		c.probe.releaseAll()
		c.probe.server.Close()
	}
	ctx, cancel := context.WithTimeout(c.ctx, startTimeout)
	defer cancel()
	Expect(c.Sandbox.Sweep(ctx)).To(Succeed())
	c.TakeRejections()
}

func (c *Cluster) reportFailure() {
	const mostPods, mostLines = 30, 60
	if pods, err := c.Pods()(); err == nil {
		GinkgoWriter.Printf("\n%d pods:\n", len(pods))
		for _, pod := range pods[:min(len(pods), mostPods)] {
			GinkgoWriter.Println(" ", describePod(pod))
		}
	}
	for i, s := range c.schedulers {
		state := "running"
		if ended := s.State(); ended != nil {
			state = ended.String()
		}
		GinkgoWriter.Printf("\nThe log of scheduler %d (%s) ends:\n%s\n", i+1, state, s.Tail(mostLines))
		if dir := os.Getenv(envLogs); dir != "" {
			path := filepath.Join(dir, fmt.Sprintf("%s-%d.log", c.Namespace, i+1))
			if err := errors.Join(os.MkdirAll(dir, 0o750), os.WriteFile(path, []byte(s.Log()), 0o600)); err != nil {
				GinkgoWriter.Println("The whole log was not kept:", err)
			} else {
				GinkgoWriter.Println("The whole log is in", path)
			}
		}
	}
	if plane := c.Sandbox.ControlPlane; plane != nil && plane.State() != nil {
		GinkgoWriter.Println(plane.ExitError())
	}
}
