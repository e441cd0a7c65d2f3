package impact

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/bridle-scheduler/bridle/internal/api"
	"github.com/bridle-scheduler/bridle/internal/config"
	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/internal/logging"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/core"
)

const (
	gpu = "nvidia.com/gpu"
	// dynamic is the queue that a placement rule makes for the pods' namespace.
	dynamic = "root.ns"
)

func TestMain(m *testing.M) {
	loggers := logging.New(io.Discard)
	loggers.SetLevels(map[string]zapcore.Level{"": zapcore.FatalLevel})
	loggers.InstallForCore()
	os.Exit(m.Run())
}

func load(t testing.TB, file string) *config.Config {
	t.Helper()
	cfg, _, err := config.Load(nil, fixture.ConfigMap(config.OverridesName, "queues.yaml", file))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

// gpus are the GPUs that each leaf queue uses, in one pod.
type gpus = map[string]int

// run starts a real core with those pods. It returns it with the statuses of the queues in use, in a cluster of 16 GPUs.
func run(t *testing.T, cfg *config.Config, used gpus) (*core.Core, []api.QueueStatus) {
	t.Helper()
	clock := clocktesting.NewFakePassiveClock(time.Now())
	record := cache.New(cache.Options{
		Clock: clock, SchedulerNames: cfg.SchedulerNames, Write: func(kube.Write) {},
		Namespace: func(name string) *v1.Namespace { return fixture.Namespace(name) }, PriorityClass: func(string) *schedulingv1.PriorityClass { return nil },
	})
	running, err := core.Start(core.Options{Config: cfg, Cache: record, Clock: clock, Log: zap.NewNop(), Post: func(func()) {}, Record: func(kube.Event) {}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(running.Stop)
	record.SetNode(fixture.Node("n").Resource(gpu, "1000").Node, "")
	for path, count := range used {
		pod := fixture.Pod(path).In("ns").App(path).Queue(path).Request(gpu, strconv.Itoa(count)).Pod
		pod.UID, pod.Spec.NodeName = types.UID(path), "n"
		record.SetPod(pod)
	}
	running.Sync(record.Settle())

	statuses := []api.QueueStatus{{Path: api.RootQueue, Max: workload.Resources{gpu: 16, workload.ResourceCPU: 64000}.List()}}
	for _, q := range running.Queues()[1:] {
		statuses = append(statuses, api.QueueStatus{
			Path: q.Name, State: api.QueueActive, Dynamic: q.Name == dynamic,
			Guaranteed: q.Guaranteed.List(), Max: q.Max.List(), Used: q.Used().List(), RunningJobs: int(q.Used()[workload.ResourcePods]),
		})
	}
	return running, statuses
}

// file returns a queue file with some queues below root, given as YAML. Options are further fields of the partition.
func file(queues string, options ...string) string {
	text := fmt.Sprintf(`partitions:
- name: default
  placementrules: [{name: provided}, {name: tag, value: namespace, create: true}]
  queues: [{name: root, submitacl: "*", queues: [%s]}]
`, queues)
	for _, option := range options {
		text += "  " + option + "\n"
	}
	return text
}
