package controlplane

import (
	"context"
	"errors"
	"net"

	"github.com/spf13/pflag"
	"k8s.io/kubernetes/cmd/kube-apiserver/app"
	"k8s.io/kubernetes/cmd/kube-apiserver/app/options"
)

// newAPIServer does what kube-apiserver's main does, without taking over
// signals and logging, and returns the function that serves.
func newAPIServer(ctx context.Context, opts Options, listener net.Listener, etcdURL string) (func() error, error) {
	server := options.NewServerRunOptions()
	flags := pflag.NewFlagSet("kube-apiserver", pflag.ContinueOnError)
	for _, set := range server.Flags().FlagSets {
		flags.AddFlagSet(set)
	}
	if err := flags.Parse(apiServerFlags(opts, etcdURL)); err != nil {
		return nil, err
	}
	server.SecureServing.Listener = listener
	server.SecureServing.BindPort = listener.Addr().(*net.TCPAddr).Port

	generic := server.GenericServerRunOptions
	generic.ComponentGlobalsRegistry = stampedRegistry{generic.ComponentGlobalsRegistry}
	if err := generic.ComponentGlobalsRegistry.Set(); err != nil {
		return nil, err
	}
	completed, err := server.Complete(ctx)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(completed.Validate()...); err != nil {
		return nil, err
	}
	return func() error { return app.Run(ctx, completed) }, nil
}

func apiServerFlags(opts Options, etcdURL string) []string {
	flags := []string{
		"--etcd-servers=" + etcdURL,
		"--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none", // Endpoints may not hold a loopback address.
		"--service-cluster-ip-range=10.0.0.0/16",
		"--tls-cert-file=" + opts.Dir.ServingCert(),
		"--tls-private-key-file=" + opts.Dir.ServingKey(),
		"--anonymous-auth=false",
		"--token-auth-file=" + opts.Dir.Tokens(),
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + opts.Dir.SigningKey(),
		"--service-account-signing-key-file=" + opts.Dir.SigningKey(),
		"--allow-privileged=true",
		// Only the node lifecycle controller would lift its not-ready taint.
		"--disable-admission-plugins=TaintNodesByCondition",
	}
	if opts.NoControllers {
		// These wait for an account, or add a finalizer, that is a controller's job.
		flags = append(flags, "--disable-admission-plugins=ServiceAccount,StorageObjectInUseProtection")
	}
	if opts.EmulatedVersion != "" {
		flags = append(flags, "--emulated-version="+opts.EmulatedVersion)
	}
	return append(flags, opts.APIServerFlags...)
}
