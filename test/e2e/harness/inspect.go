package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/yunikorn-core/pkg/webservice/dao"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
)

const partition = "/ws/v1/partition/default"

// StateDump is the part of /debug/fullstatedump that the checks read.
type StateDump struct {
	Applications  []*dao.ApplicationDAOInfo
	Nodes         []*dao.NodesDAOInfo
	Queues        []dao.PartitionQueueDAOInfo
	RMDiagnostics struct{ Cache CacheDump }
}

// CacheDump is the scheduler's own account, beside core's.
type CacheDump struct {
	Nodes map[string]struct{ Pods []types.UID }
	Pods  map[types.UID]CachedPod
}

// CachedPod is a pod in a CacheDump.
type CachedPod struct{ Namespace, Name, Application, State, Node string }

// REST polls a path of core's REST API.
func REST[T any](s *Scheduler, path string) func() (T, error) {
	return func() (value T, err error) {
		body, err := sandbox.Fetch(s.cluster.ctx, s.RESTURL+path)
		if err == nil {
			err = json.Unmarshal(body, &value)
		}
		return value, err
	}
}

// Dump polls the state dump.
func (s *Scheduler) Dump() func() (StateDump, error) {
	return REST[StateDump](s, "/debug/fullstatedump")
}

// Queue polls a queue in core, such as "root.a".
func (s *Scheduler) Queue(path string) func() (dao.PartitionQueueDAOInfo, error) {
	return REST[dao.PartitionQueueDAOInfo](s, partition+"/queue/"+path)
}

// Node polls a node in core.
func (s *Scheduler) Node(name string) func() (dao.NodeDAOInfo, error) {
	return REST[dao.NodeDAOInfo](s, partition+"/node/"+name)
}

// Application polls an application in core.
func (s *Scheduler) Application(id string) func() (dao.ApplicationDAOInfo, error) {
	return REST[dao.ApplicationDAOInfo](s, partition+"/application/"+id)
}

// Usage polls how much of a resource, such as "vcore" or "pods", a queue has allocated.
func (s *Scheduler) Usage(queue, resource string) func() (int, error) {
	return func() (int, error) {
		info, err := s.Queue(queue)()
		return int(info.AllocatedResource[resource]), err
	}
}

// Health polls a path of the health address, and fails for any status but 200.
func (s *Scheduler) Health(path string) func() error {
	return func() error {
		_, err := sandbox.Fetch(s.cluster.ctx, s.HealthURL+path)
		return err
	}
}

// Metrics polls all metrics.
func (s *Scheduler) Metrics() func() (map[string]*dto.MetricFamily, error) {
	return func() (map[string]*dto.MetricFamily, error) {
		body, err := sandbox.Fetch(s.cluster.ctx, s.HealthURL+"/metrics")
		if err != nil {
			return nil, err
		}
		parser := expfmt.NewTextParser(model.UTF8Validation)
		return parser.TextToMetricFamilies(bytes.NewReader(body))
	}
}

// Metric polls the sum of a metric's series that have all the labels, each given
// as name=value. A histogram gives its count, and a missing metric 0.
func (s *Scheduler) Metric(name string, labels ...string) func() (float64, error) {
	return func() (sum float64, err error) {
		families, err := s.Metrics()()
		for _, series := range families[name].GetMetric() {
			lacks := func(label string) bool {
				return !slices.ContainsFunc(series.GetLabel(), func(l *dto.LabelPair) bool { return l.GetName()+"="+l.GetValue() == label })
			}
			if !slices.ContainsFunc(labels, lacks) {
				sum += series.GetCounter().GetValue() + series.GetGauge().GetValue() + float64(series.GetHistogram().GetSampleCount())
			}
		}
		return sum, err
	}
}

// LogLines polls the lines of the log that contain all the texts.
func (s *Scheduler) LogLines(texts ...string) func() []string {
	return func() []string {
		return slices.DeleteFunc(strings.Split(s.Log(), "\n"), func(line string) bool { return !containsAll(line, texts) })
	}
}

// Releases polls the termination types with which core has removed a pod's
// allocations. It needs log.core.scheduler.level to be INFO.
func (s *Scheduler) Releases(pod types.UID) func() ([]string, error) {
	field := regexp.MustCompile(`"terminationType": "(\w+)"`)
	return func() ([]string, error) {
		var kinds []string
		for _, line := range s.LogLines("removing allocation from application", string(pod))() {
			found := field.FindStringSubmatch(line)
			if found == nil {
				return nil, fmt.Errorf("no termination type in %q", line)
			}
			kinds = append(kinds, found[1])
		}
		return kinds, nil
	}
}
