// Package sandbox starts a cluster for demos, tests and benchmarks: the control
// plane as a child process, and simulated kubelets and drivers in this one. It
// must not import the API server, so that its users link quickly.
package sandbox

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bridle-scheduler/bridle/internal/sandbox/credentials"
	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/gpu"
	"github.com/bridle-scheduler/bridle/internal/sandbox/kubelet"
	"github.com/bridle-scheduler/bridle/internal/sandbox/process"
	"github.com/bridle-scheduler/bridle/internal/sandbox/volume"
)

// LabelOwned marks the nodes, namespaces and other cluster-wide objects that
// were made on an attached cluster. Nothing else there is simulated or deleted.
const LabelOwned = "sandbox.bridle/owned"

// Options says what to start.
type Options struct {
	// Program is the path of bridle-sandbox.
	Program string
	// EmulatedVersion, such as "1.34", makes the API server act as that release.
	EmulatedVersion string
	// APIServerFlags are added to kube-apiserver's command line.
	APIServerFlags []string
	// NativeGroups serves Kubernetes' own PodGroups, and has the Job controller make them.
	NativeGroups bool
	// NoDefinitions leaves out Bridle's own kinds.
	NoDefinitions bool
	// NoControllers leaves out the real controllers.
	NoControllers bool
	// DefaultScheduler adds kube-scheduler, which the chart's own pods need.
	DefaultScheduler bool
	// NoSimulators leaves out the kubelets, the GPU driver and the provisioner.
	NoSimulators bool
}

// Cluster is a running cluster, seen by its administrator.
type Cluster struct {
	// Kubeconfig is the path of the file that Config was read from.
	Kubeconfig string
	// Config has no rate limit.
	Config *rest.Config
	Client kubernetes.Interface
	// NoControllers is set if the real controllers are left out.
	NoControllers bool
	// Kubelets is nil without simulators.
	Kubelets *kubelet.Kubelets
	// ControlPlane is nil for an attached cluster.
	ControlPlane *process.Process

	dir            string
	files          atomic.Int64
	metadata       metadata.Interface
	mapper         meta.ResettableRESTMapper
	builtIn        sets.Set[objectKey]
	stopSimulators context.CancelFunc
}

// Start returns a new cluster without nodes. ctx bounds only the start.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	return open(func(c *Cluster) error {
		c.NoControllers = opts.NoControllers
		if err := c.startControlPlane(ctx, opts); err != nil {
			return err
		}
		if err := c.connect(c.credentials().Kubeconfig()); err != nil {
			return err
		}
		if !opts.NoDefinitions {
			if err := c.InstallDefinitions(ctx); err != nil {
				return err
			}
		}
		if err := c.noteBuiltIn(ctx); err != nil || opts.NoSimulators {
			return err
		}
		return c.simulate(ctx, labels.Everything())
	})
}

// Attach uses a cluster that exists. It has no fault proxy.
func Attach(ctx context.Context, kubeconfig string) (*Cluster, error) {
	return open(func(c *Cluster) error {
		if err := c.connect(kubeconfig); err != nil {
			return err
		}
		return c.simulate(ctx, labels.SelectorFromSet(labels.Set{LabelOwned: "true"}))
	})
}

func open(setUp func(*Cluster) error) (*Cluster, error) {
	dir, err := os.MkdirTemp("", "bridle-sandbox-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir, stopSimulators: func() {}}
	if err := setUp(c); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

// Stop ends what Start or Attach began, and removes the run's files.
func (c *Cluster) Stop() error {
	c.stopSimulators()
	if c.ControlPlane != nil {
		c.ControlPlane.Kill()
	}
	return os.RemoveAll(c.dir)
}

// Attached tells whether the cluster is someone else's.
func (c *Cluster) Attached() bool { return c.ControlPlane == nil }

// NewPath returns an unused path, ending in name, that Stop removes.
func (c *Cluster) NewPath(name string) string {
	return filepath.Join(c.dir, fmt.Sprintf("%d-%s", c.files.Add(1), name))
}

// NewProxy starts a fault proxy to the API server. The caller closes it.
func (c *Cluster) NewProxy() (*faults.Proxy, error) {
	if c.Attached() {
		return nil, errors.New("faults cannot be injected into an attached cluster")
	}
	certificate, err := tls.LoadX509KeyPair(c.credentials().ServingCert(), c.credentials().ServingKey())
	if err != nil {
		return nil, err
	}
	target, err := url.Parse(c.Config.Host)
	if err != nil {
		return nil, err
	}
	trust, err := rest.TLSConfigFor(c.Config)
	if err != nil {
		return nil, err
	}
	return faults.Start(target, trust, certificate)
}

func (c *Cluster) credentials() credentials.Dir {
	return credentials.Dir(filepath.Join(c.dir, "control-plane"))
}

func (c *Cluster) startControlPlane(ctx context.Context, opts Options) (err error) {
	args := []string{
		"serve",
		"--dir=" + string(c.credentials()),
		"--emulated-version=" + opts.EmulatedVersion,
		fmt.Sprintf("--controllers=%t", !opts.NoControllers),
	}
	if opts.DefaultScheduler {
		args = append(args, "--default-scheduler")
	}
	flags := opts.APIServerFlags
	if opts.NativeGroups {
		flags = append(nativeGroupFlags(), flags...)
	}
	for _, flag := range flags {
		args = append(args, "--apiserver-flag="+flag)
	}
	c.ControlPlane, err = process.Start(process.Command{Program: opts.Program, Args: args, LogFile: c.NewPath("control-plane.log")})
	if err != nil {
		return err
	}
	return c.ControlPlane.WaitFor(ctx, func(context.Context) error {
		_, err := os.Stat(c.credentials().Kubeconfig())
		return err
	})
}

func (c *Cluster) connect(kubeconfig string) error {
	// Unlike the usual loader, this never falls back to another cluster.
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}).Load()
	if err != nil {
		return err
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return fmt.Errorf("reading %s: %w", kubeconfig, err)
	}
	config.QPS = -1
	config.ContentType = runtime.ContentTypeProtobuf
	config.WarningHandler = rest.NoWarnings{}
	c.Kubeconfig, c.Config = kubeconfig, config
	if c.Client, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	if c.metadata, err = metadata.NewForConfig(config); err != nil {
		return err
	}
	discovery := memory.NewMemCacheClient(c.Client.Discovery())
	if _, err := discovery.ServerGroups(); err != nil {
		return fmt.Errorf("discovering the API at %s: %w", config.Host, err)
	}
	c.mapper = restmapper.NewDeferredDiscoveryRESTMapper(discovery)
	return nil
}

func (c *Cluster) simulate(ctx context.Context, nodes labels.Selector) (err error) {
	var lifetime context.Context
	lifetime, c.stopSimulators = context.WithCancel(context.WithoutCancel(ctx))
	factory := informers.NewSharedInformerFactory(c.Client, 0)
	if c.Kubelets, err = kubelet.Start(lifetime, c.Client, factory, nodes); err != nil {
		return err
	}
	if err := errors.Join(gpu.Start(lifetime, c.Client, factory), volume.Start(lifetime, c.Client, factory)); err != nil {
		return err
	}
	factory.Start(lifetime.Done())
	factory.WaitForCacheSync(ctx.Done())
	return ctx.Err()
}
