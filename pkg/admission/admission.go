// Package admission runs the admission controller: it serves the webhooks,
// registers them, keeps their certificates valid, and tells the chart's admission
// policy who is trusted. It must not depend on a running scheduler.
//
// It is not for import from outside Bridle.
package admission

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"go.uber.org/zap"
	"k8s.io/client-go/kubernetes"

	"github.com/bridle-scheduler/bridle/internal/logging"
	"github.com/bridle-scheduler/bridle/pkg/admission/internal/review"
)

// requestTimeout is the longest that an API server can wait for a webhook.
const requestTimeout = 30 * time.Second

// options are the settings that do not come from the ConfigMaps.
type options struct {
	// namespace holds the controller, its Secret and the ConfigMaps.
	namespace     string
	installation  installation
	listenAddress string
	// webhookURL, if set, is registered in place of the Service.
	webhookURL baseURL
	// failClosed refuses tenants' pods and workloads while no replica answers.
	failClosed bool
	// schedulerServiceAccount, in namespace, creates placeholders for other users.
	schedulerServiceAccount string
	// ownerClusterRole, if set, takes the webhooks with it when it is deleted.
	ownerClusterRole string
	// policyBinding, if set, is the ValidatingAdmissionPolicyBinding that is told who is trusted.
	policyBinding string
	// renew asks for a renewal of the certificates.
	renew <-chan os.Signal
}

// run serves until ctx ends, and then finishes the requests under way. The
// webhooks stay registered, since another replica may be serving them.
func run(ctx context.Context, client kubernetes.Interface, loggers *logging.Loggers, opts options) error {
	log := loggers.Named("admission")
	cluster := newCluster(client, opts.namespace, loggers)
	keeper := newKeeper(client, cluster.Config, opts, loggers.Named("admission.webhook"))

	background, stop := context.WithCancel(ctx)
	defer stop()
	if err := cluster.start(background); err != nil {
		return unlessStopped(ctx, err)
	}
	if err := keeper.start(background); err != nil {
		return unlessStopped(ctx, err)
	}
	// A replica that cannot listen must not register, and one that answers
	// /health must have registered.
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", opts.listenAddress)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	if err := keeper.publish(background); err != nil {
		return unlessStopped(ctx, errors.Join(err, listener.Close()))
	}
	go keeper.run(background)
	if opts.policyBinding != "" {
		go keepPolicyInformed(background, client, opts, cluster, loggers.Named("admission.webhook"))
	}

	server := &http.Server{
		Handler:     newHandler(cluster, keeper, opts, log),
		TLSConfig:   &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: keeper.certificate},
		ReadTimeout: requestTimeout, WriteTimeout: requestTimeout,
		// Longer than client-go keeps an idle connection, so that we never close one as it is reused.
		IdleTimeout: 2 * time.Minute,
		ErrorLog:    zap.NewStdLog(log),
	}
	log.Info("Serving", zap.Stringer("address", listener.Addr()), zap.Bool("failClosed", opts.failClosed))
	return serve(ctx, server, listener)
}

func newHandler(cluster *cluster, keeper *keeper, opts options, log *zap.Logger) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/health", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "OK") })
	metrics := newMetrics(keeper.expiry)
	mux.Handle("/metrics", metrics.handler)
	reviewer := &review.Reviewer{
		Cluster:       cluster,
		Namespace:     opts.namespace,
		SchedulerUser: fmt.Sprintf("system:serviceaccount:%s:%s", opts.namespace, opts.schedulerServiceAccount),
		Log:           log,
		Count:         metrics.count,
	}
	reviewer.Register(mux)
	return mux
}

func serve(ctx context.Context, server *http.Server, listener net.Listener) error {
	failed := make(chan error, 1)
	go func() { failed <- server.ServeTLS(listener, "", "") }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), webhookTimeout)
	defer cancel()
	if server.Shutdown(grace) != nil {
		// The API server has given up on whatever is left.
		return server.Close()
	}
	return nil
}

// unlessStopped drops the error of a start-up that was told to stop.
func unlessStopped(ctx context.Context, err error) error {
	select {
	case <-ctx.Done():
		return nil
	default:
		return err
	}
}
