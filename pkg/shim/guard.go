package shim

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"time"

	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

const (
	// restAudience marks a token that opens the REST port, and not the API server.
	restAudience   = "bridle-scheduler"
	coreHealthPath = "/ws/v1/scheduler/healthcheck"

	// reviewTTL is how long the API server's word on a token or a right is believed.
	reviewTTL     = 10 * time.Second
	reviewTimeout = 10 * time.Second
	// Anyone can cause a review by sending a token, so reviews have a small rate of their own.
	reviewQPS, reviewBurst = 20, 100
)

// guard decides who may use the REST port, by asking the API server.
type guard struct {
	tokens authenticator.Request
	rights authorizer.Authorizer
	// standby is the token that all replicas' service account has for restAudience.
	standby tokenFile
}

func newGuard(connection *rest.Config, standby tokenFile) (*guard, error) {
	connection = rest.CopyConfig(connection)
	connection.QPS, connection.Burst, connection.RateLimiter, connection.Timeout = reviewQPS, reviewBurst, nil, reviewTimeout
	client, err := kubernetes.NewForConfig(connection)
	if err != nil {
		return nil, err
	}
	backoff := webhook.DefaultRetryBackoffWithInitialDelay(500 * time.Millisecond)
	g := &guard{standby: standby}
	g.tokens, _, err = authenticatorfactory.DelegatingAuthenticatorConfig{
		TokenAccessReviewClient: client.AuthenticationV1(), TokenAccessReviewTimeout: reviewTimeout, WebhookRetryBackoff: &backoff, CacheTTL: reviewTTL,
	}.New()
	if err != nil {
		return nil, err
	}
	g.rights, err = authorizerfactory.DelegatingAuthorizerConfig{
		SubjectAccessReviewClient: client.AuthorizationV1(), WebhookRetryBackoff: &backoff, AllowCacheTTL: reviewTTL, DenyCacheTTL: reviewTTL,
	}.New()
	return g, err
}

// protect passes on the requests that are allowed, and answers the others.
func (g *guard) protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		status, err := g.check(request)
		if err == nil {
			next.ServeHTTP(w, request)
			return
		}
		if status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		// Otherwise the server would wait for the body of a caller that it has refused.
		w.Header().Set("Connection", "close")
		http.Error(w, err.Error(), status)
	})
}

func (g *guard) check(request *http.Request) (status int, err error) {
	path, verb := request.URL.Path, strings.ToLower(request.Method)
	if isLocal(request.RemoteAddr) || path == coreMetricsPath || path == coreHealthPath {
		return http.StatusOK, nil
	}
	if request.Header.Get(headerForwarded) != "" {
		if err := g.checkStandby(request); err != nil {
			return http.StatusUnauthorized, fmt.Errorf("the leader does not take this for a standby's request; see --standby-token-file: %w", err)
		}
		return http.StatusOK, nil
	}
	caller, err := g.identify(request, restAudience)
	if err != nil {
		caller, err = g.identify(request)
	}
	if err != nil {
		return http.StatusUnauthorized, fmt.Errorf("a Kubernetes bearer token is needed: %w", err)
	}
	decision, _, err := g.rights.Authorize(request.Context(), authorizer.AttributesRecord{User: caller, Verb: verb, Path: path})
	switch {
	case decision == authorizer.DecisionAllow:
		return http.StatusOK, nil
	case err != nil:
		return http.StatusServiceUnavailable, fmt.Errorf("the caller's rights cannot be checked: %w", err)
	}
	return http.StatusForbidden, fmt.Errorf("user %q may not %.20s path %.200q; see ClusterRole bridle-reader", caller.GetName(), verb, path)
}

// checkStandby accepts a request from this replica's own service account. The
// standby has checked its caller already.
func (g *guard) checkStandby(request *http.Request) error {
	sender, err := g.identify(request, restAudience)
	if err != nil {
		return err
	}
	own := request.Clone(request.Context())
	if err := g.standby.present(own); err != nil {
		return err
	}
	self, err := g.identify(own, restAudience)
	if err != nil {
		return fmt.Errorf("the leader's own token: %w", err)
	}
	if sender.GetName() != self.GetName() {
		return fmt.Errorf("user %q is not the scheduler", sender.GetName())
	}
	return nil
}

// identify returns the holder of the request's token. With no audience, that must be a token for the API server.
func (g *guard) identify(request *http.Request, audiences ...string) (user.Info, error) {
	ctx := request.Context()
	if len(audiences) > 0 {
		ctx = authenticator.WithAudiences(ctx, audiences)
	}
	response, ok, err := g.tokens.AuthenticateRequest(request.WithContext(ctx))
	switch {
	case ok:
		return response.User, nil
	case err == nil:
		err = errors.New("there is no token")
	}
	return nil, err
}

// isLocal accepts only the addresses from which a pod's own containers and
// `kubectl port-forward` connect. Istio's sidecar passes on the whole cluster's
// requests from 127.0.0.6.
func isLocal(remote string) bool {
	peer, _ := netip.ParseAddrPort(remote)
	return peer.Addr() == netip.AddrFrom4([4]byte{127, 0, 0, 1}) || peer.Addr() == netip.IPv6Loopback()
}

// tokenFile is the path of a bearer token, or empty for none.
type tokenFile string

// present makes the token the request's only one. It reads the file each time, since the kubelet replaces it.
func (f tokenFile) present(request *http.Request) error {
	request.Header.Del("Authorization")
	request.Header.Del("Sec-WebSocket-Protocol")
	if f == "" {
		return nil
	}
	token, err := os.ReadFile(string(f))
	if err != nil {
		return fmt.Errorf("--standby-token-file: %w", err)
	}
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	return nil
}
