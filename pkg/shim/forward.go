package shim

import (
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const (
	// headerForwarded keeps a request from going round, as it would in a restarted
	// container that still finds its own address in the Lease.
	headerForwarded = "X-Bridle-Forwarded"
	coreMetricsPath = "/ws/v1/metrics"
	dialTimeout     = 5 * time.Second
)

// forwarder passes on to the leader what a standby's guard has let in. It sends
// the standby's token and never the caller's, since the address of a leader that
// has died may be another pod's by now.
type forwarder struct {
	leader string
	token  tokenFile
	proxy  *httputil.ReverseProxy
}

func newForwarder(leader string, token tokenFile) *forwarder {
	return &forwarder{leader, token, &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: leader})
			r.Out.Header.Set(headerForwarded, "true")
		},
		// Unlike the default, this one heeds no HTTP_PROXY.
		Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true, DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, "the leader does not answer: "+err.Error(), http.StatusServiceUnavailable)
		},
	}}
}

func (f *forwarder) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	switch {
	case path.Clean(request.URL.Path) == coreMetricsPath:
		// Whoever scrapes every replica would count the leader's more than once.
		promhttp.Handler().ServeHTTP(w, request)
	case f.leader == "" || request.Header.Get(headerForwarded) != "":
		http.Error(w, "no leader is known", http.StatusServiceUnavailable)
	default:
		request = request.Clone(request.Context())
		if err := f.token.present(request); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		f.proxy.ServeHTTP(w, request)
	}
}
