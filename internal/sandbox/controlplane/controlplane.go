// Package controlplane runs etcd, kube-apiserver and the controllers that
// scheduling meets, all unmodified. They set process-wide feature gates and take
// long to link, so only the sandbox's own program may import this package.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bridle-scheduler/bridle/internal/sandbox/credentials"
)

// Options says what to run.
type Options struct {
	// Dir receives the credentials and etcd's data. It must be empty or missing.
	Dir credentials.Dir
	// NoControllers leaves only etcd and the API server.
	NoControllers bool
	// DefaultScheduler adds kube-scheduler.
	DefaultScheduler bool
	// EmulatedVersion, such as "1.34", makes the API server act as that release.
	EmulatedVersion string
	// APIServerFlags are added to kube-apiserver's command line.
	APIServerFlags []string
}

// Run serves until ctx ends, and writes the kubeconfig once all is ready. No
// state is worth an orderly shutdown, so the process should exit when Run returns.
func Run(ctx context.Context, opts Options) error {
	if err := makePrivate(string(opts.Dir)); err != nil {
		return err
	}
	failed := make(chan error, 2)
	go func() {
		// A server that is cancelled while it starts ends the process with a stack dump.
		if err := start(context.WithoutCancel(ctx), opts, failed); err != nil {
			failed <- err
		}
	}()
	select {
	case <-ctx.Done():
		return nil
	case err := <-failed:
		return err
	}
}

func start(ctx context.Context, opts Options, failed chan<- error) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	admin, err := opts.Dir.Generate("https://" + listener.Addr().String())
	if err != nil {
		return err
	}
	admin.QPS = -1
	admin.ContentType = runtime.ContentTypeProtobuf
	rest.SetDefaultWarningHandler(rest.NoWarnings{})

	etcdURL, err := startEtcd(opts.Dir)
	if err != nil {
		return fmt.Errorf("starting etcd: %w", err)
	}
	serve, err := newAPIServer(ctx, opts, listener, etcdURL)
	if err != nil {
		return fmt.Errorf("configuring the API server: %w", err)
	}
	go func() { failed <- errors.Join(errors.New("the API server stopped"), serve()) }()
	if err := waitUntilReady(ctx, admin); err != nil {
		return err
	}
	if !opts.NoControllers {
		if err := startControllers(ctx, admin); err != nil {
			return fmt.Errorf("starting the controllers: %w", err)
		}
	}
	if opts.DefaultScheduler {
		if err := startDefaultScheduler(ctx, admin); err != nil {
			return fmt.Errorf("starting kube-scheduler: %w", err)
		}
	}
	return credentials.WriteKubeconfig(opts.Dir.Kubeconfig(), admin)
}

// makePrivate refuses a directory with files, which it would overwrite or hide from others.
func makePrivate(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	if len(entries) > 0 {
		return fmt.Errorf("the directory %s is not empty", dir)
	}
	return os.Chmod(dir, 0o700)
}

func waitUntilReady(ctx context.Context, admin *rest.Config) error {
	client, err := kubernetes.NewForConfig(admin)
	if err != nil {
		return err
	}
	var last error
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 3*time.Minute, true, func(ctx context.Context) (bool, error) {
		last = client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
		return last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("the API server did not become ready: %w", last)
	}
	return nil
}
