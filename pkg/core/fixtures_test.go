package core

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/bridle-scheduler/bridle/internal/config"
	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/internal/logging"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

const onlyNode = "n"

func TestMain(m *testing.M) {
	loggers := logging.New(io.Discard)
	loggers.SetLevels(map[string]zapcore.Level{"": zapcore.FatalLevel})
	loggers.InstallForCore()
	os.Exit(m.Run())
}

// running is a real core with a cache, and one node that has room for anything.
type running struct {
	*Core
	cache *cache.Cache
	clock *clocktesting.FakePassiveClock
	pods  int
}

// start runs a core until the test ends.
func start(t *testing.T, queues fixture.QueueFile) *running {
	t.Helper()
	cfg, _, err := config.Load(nil, fixture.ConfigMap(config.OverridesName, "queues.yaml", queues.String()))
	if err != nil {
		t.Fatal(err)
	}
	r := &running{clock: clocktesting.NewFakePassiveClock(time.Now())}
	r.cache = cache.New(cache.Options{
		Clock: r.clock, SchedulerNames: cfg.SchedulerNames, Write: func(kube.Write) {},
		Namespace: func(name string) *v1.Namespace { return fixture.Namespace(name) }, PriorityClass: func(string) *schedulingv1.PriorityClass { return nil },
	})
	r.Core, err = Start(Options{Config: cfg, Cache: r.cache, Clock: r.clock, Log: zap.NewNop(), Post: func(func()) {}, Record: func(kube.Event) {}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Stop)
	r.cache.SetNode(fixture.Node(onlyNode).CPU("100000").Resource(v1.ResourcePods, "1G").Node, "")
	r.sync()
	return r
}

func (r *running) sync() { r.Sync(r.cache.Settle()) }

// add gives each pod a second of its own, in the past. One without a node becomes an ask.
func (r *running) add(b fixture.PodBuilder, priority int) *cache.Pod {
	r.pods++
	b.Name, b.Namespace = cmp.Or(b.Name, fmt.Sprint("pod-", r.pods)), "ns"
	b.UID, b.CreationTimestamp, b.Spec.Priority = types.UID(b.Name), metav1.Unix(int64(1e9+r.pods), 0), new(int32(priority))
	r.cache.SetPod(b.Pod)
	p := r.cache.Pod(b.UID)
	if p.State == cache.Pending {
		r.cache.Explain(p, cache.Cause{Kind: cache.CauseCluster, Message: "It waits."})
	}
	r.sync()
	return p
}

func (r *running) remove(p *cache.Pod) {
	r.cache.RemovePod(p.Object)
	r.sync()
}

// randomTree returns queues of up to three levels, and the paths of the leaves. Each queue has each property with a chance of one in three.
func randomTree(random *rand.Rand, properties map[string][]string, leaf func(fixture.QueueBuilder) fixture.QueueBuilder) (fixture.QueueFile, []string) {
	var leaves []string
	var children func(path string, depth int) []fixture.QueueBuilder
	children = func(path string, depth int) (queues []fixture.QueueBuilder) {
		for i := range 2 + random.IntN(2) {
			name := "q" + strconv.Itoa(i)
			q := leaf(fixture.Queue(name))
			if depth < 2 && random.IntN(3) == 0 {
				q = fixture.Queue(name, children(path+"."+name, depth+1)...)
			} else {
				leaves = append(leaves, path+"."+name)
			}
			var chosen []string
			for _, key := range slices.Sorted(maps.Keys(properties)) {
				if values := properties[key]; random.IntN(3) == 0 {
					chosen = append(chosen, key, values[random.IntN(len(values))])
				}
			}
			queues = append(queues, q.Properties(chosen...))
		}
		return queues
	}
	return fixture.Queues(children(rootQueue, 0)...), leaves
}
