package core

import (
	"net/http"

	coremetrics "github.com/apache/yunikorn-core/pkg/metrics"
	"github.com/apache/yunikorn-core/pkg/metrics/history"
	"github.com/apache/yunikorn-core/pkg/scheduler"
	"github.com/apache/yunikorn-core/pkg/webservice"
)

const (
	// historyMinutes is how far back the web UI's charts go.
	historyMinutes = 1440
	maxRESTBody    = 32 << 20
)

// startREST returns core's REST API, which core itself would serve on a fixed port.
func startREST(cluster *scheduler.ClusterContext) http.Handler {
	charts := history.NewInternalMetricsHistory(historyMinutes)
	coremetrics.NewInternalMetricsCollector(charts).StartService()
	webservice.NewWebApp(cluster, charts)

	router := newRouter()
	compressed := compressResponse(router)
	return http.MaxBytesHandler(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/ws/v1/metrics" {
			router.ServeHTTP(w, request) // It compresses by itself.
		} else {
			compressed.ServeHTTP(w, request)
		}
	}), maxRESTBody)
}
