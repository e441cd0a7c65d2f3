package loadaware

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"strings"
	"time"

	promapi "github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	metricsclient "k8s.io/metrics/pkg/client/clientset/versioned/typed/metrics/v1beta1"
)

// maxReply is room for 5,000 nodes with 12 KiB of labels each. It keeps a
// query for every series from taking the scheduler's memory.
const maxReply = 64 << 20

// limitedReplies is a transport that fails a reply longer than maxReply.
type limitedReplies struct {
	next http.RoundTripper
}

func (t limitedReplies) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxReply)
	}
	return response, err
}

func fetchMetricsServer(ctx context.Context, kubeConfig *rest.Config) (measurements, error) {
	config := rest.CopyConfig(kubeConfig)
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return limitedReplies{next} })
	client, err := metricsclient.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("making a client for metrics.k8s.io: %w", err)
	}
	list, err := client.NodeMetricses().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the nodes of metrics.k8s.io: %w", err)
	}
	reply := make(measurements, len(list.Items))
	for i := range list.Items {
		node := &list.Items[i]
		used := usageOf(node.Usage)
		if _, hasCPU := node.Usage[v1.ResourceCPU]; hasCPU && plausible(used.cpu) && plausible(used.memory) {
			reply[node.Name] = measurement{usage: used, from: node.Timestamp.Add(-node.Window.Abs()), to: node.Timestamp.Time}
		}
	}
	return reply, nil
}

func fetchPrometheus(ctx context.Context, s *Settings) (measurements, error) {
	client, err := promapi.NewClient(promapi.Config{Address: s.PrometheusURL, RoundTripper: limitedReplies{promapi.DefaultRoundTripper}})
	if err != nil {
		return nil, fmt.Errorf("making a client for Prometheus: %w", err)
	}
	api := promv1.NewAPI(client)
	cpu, err := query(ctx, api, s.PrometheusCPUQuery, s.PrometheusWindow)
	if err != nil {
		return nil, fmt.Errorf("CPU query: %w", err)
	}
	var memory map[string]*model.Sample
	if s.MemoryCeiling > 0 {
		if memory, err = query(ctx, api, s.PrometheusMemoryQuery, s.PrometheusWindow); err != nil {
			err = fmt.Errorf("%w: memory query: %w", errPartial, err)
		}
	}

	reply := make(measurements, len(cpu))
	for node, sample := range cpu {
		at := sample.Timestamp.Time()
		m := measurement{usage: usage{cpu: milli(float64(sample.Value))}, from: at.Add(-s.PrometheusWindow), to: at}
		if bytes := memory[node]; bytes != nil {
			m.memory = float64(bytes.Value)
		} else if s.MemoryCeiling > 0 && err == nil {
			err = fmt.Errorf("%w: no memory figure for %.253q", errPartial, node)
		}
		reply[node] = m
	}
	return reply, err
}

// query returns the largest sample of each node: two exporters may watch one.
func query(ctx context.Context, api promv1.API, text string, window time.Duration) (map[string]*model.Sample, error) {
	text = strings.ReplaceAll(text, "$window", model.Duration(window).String())
	value, _, err := api.Query(ctx, text, time.Time{})
	if err != nil {
		return nil, err
	}
	vector, ok := value.(model.Vector)
	if !ok {
		return nil, errors.New("the result is not an instant vector")
	}
	samples := make(map[string]*model.Sample, len(vector))
	for _, sample := range vector {
		if sample == nil || sample.Histogram != nil || !plausible(float64(sample.Value)) {
			continue
		}
		if node := nodeOf(sample.Metric); node != "" && (samples[node] == nil || samples[node].Value < sample.Value) {
			samples[node] = sample
		}
	}
	return samples, nil
}

func nodeOf(series model.Metric) string {
	if node := series["node"]; node != "" {
		return string(node)
	}
	instance := string(series[model.InstanceLabel])
	if host, _, err := net.SplitHostPort(instance); err == nil {
		return host
	}
	return instance
}

// plausible is false for NaN too.
func plausible(amount float64) bool {
	return amount >= 0 && amount < math.MaxInt64
}
