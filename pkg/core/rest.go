package core

import (
	"net/http"

	"github.com/apache/yunikorn-core/pkg/events"
	coremetrics "github.com/apache/yunikorn-core/pkg/metrics"
	metricshistory "github.com/apache/yunikorn-core/pkg/metrics/history"
	"github.com/apache/yunikorn-core/pkg/webservice"
)

const (
	// historyMinutes is how far back the web UI's charts go.
	historyMinutes = 1440
	maxRESTBody    = 32 << 20
)

// StartEvents starts core's event system, which serves the whole process.
func StartEvents() { events.GetEventSystem().StartService() }

// StartREST returns core's REST API, which core itself would serve on a fixed port. A process calls it once.
func (c *Core) StartREST() http.Handler {
	charts := metricshistory.NewInternalMetricsHistory(historyMinutes)
	coremetrics.NewInternalMetricsCollector(charts).StartService()
	webservice.NewWebApp(c.cluster, charts)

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
