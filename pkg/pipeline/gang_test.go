package pipeline

import (
	"context"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
)

const scriptedProfile = `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - plugins:
      multiPoint:
        enabled: [{name: PrioritySort}, {name: Scripted}]
        disabled: [{name: "*"}]
`

// scripted is a plugin that passes pods a and b at once. For pod c, it waits in
// PreBind until both others have got as far as they can, and then does as it is told.
type scripted struct {
	preBind, bind *fwk.Status
	// arrived gets a value for each pod that waits for its gang, or has reached Bind.
	arrived chan struct{}

	mu sync.Mutex
	// early are the pods that reached Bind before c had passed PreBind.
	early, unreserved []string
	passed            bool
}

func (*scripted) Name() string { return "Scripted" }

func (*scripted) Reserve(context.Context, fwk.CycleState, *v1.Pod, string) *fwk.Status { return nil }

func (s *scripted) Unreserve(_ context.Context, _ fwk.CycleState, pod *v1.Pod, _ string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unreserved = append(s.unreserved, pod.Name)
}

func (*scripted) PreBindPreFlight(context.Context, fwk.CycleState, *v1.Pod, string) (*fwk.PreBindPreFlightResult, *fwk.Status) {
	return &fwk.PreBindPreFlightResult{}, nil
}

func (s *scripted) PreBind(_ context.Context, _ fwk.CycleState, pod *v1.Pod, _ string) *fwk.Status {
	if pod.Name != "c" {
		return nil
	}
	<-s.arrived
	<-s.arrived
	s.mu.Lock()
	defer s.mu.Unlock()
	s.passed = s.preBind.IsSuccess()
	return s.preBind
}

func (s *scripted) Bind(_ context.Context, _ fwk.CycleState, pod *v1.Pod, _ string) *fwk.Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.passed {
		s.early = append(s.early, pod.Name)
		s.arrived <- struct{}{}
	}
	if pod.Name == "c" {
		return s.bind
	}
	return nil
}

// runGang takes a gang of three through a real framework, and returns the step at which each member failed, if it did.
func runGang(t *testing.T, plugin *scripted) map[types.UID]cache.Step {
	client := fake.NewClientset()
	var unit []Allocation
	for _, name := range []string{"a", "b", "c"} {
		pod := fixture.Pod(name).In("ns").With(func(pod *v1.Pod) { pod.UID = types.UID(name) }).Pod
		if err := client.Tracker().Add(pod); err != nil {
			t.Fatal(err)
		}
		unit = append(unit, Allocation{Pod: pod, Node: "n1", Filter: func() (fwk.CycleState, *fwk.Status) { return framework.NewCycleState(), nil }})
	}
	config, err := predicates.LoadConfig([]byte(scriptedProfile), predicates.ProfileOptions{Name: "yunikorn"})
	if err != nil {
		t.Fatal(err)
	}
	host, err := predicates.New(t.Context(), predicates.Options{
		Client: client, RESTConfig: &rest.Config{}, Config: config,
		Plugins: frameworkruntime.Registry{plugin.Name(): func(context.Context, runtime.Object, fwk.Handle) (fwk.Plugin, error) { return plugin, nil }},
	})
	if err == nil {
		err = host.Sync(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}

	type outcome struct {
		pod  types.UID
		step cache.Step
	}
	ended := make(chan outcome, len(unit))
	New(t.Context(), Options{
		Host: host, Observe: func(string, time.Duration, bool) {},
		Bound:      func(uid types.UID, _ string) { ended <- outcome{pod: uid} },
		RolledBack: func(uid types.UID, failure cache.Failure) { ended <- outcome{uid, failure.Step} },
		Slow: func(_ types.UID, step cache.Step) {
			if step == cache.StepGang {
				plugin.arrived <- struct{}{}
			}
		},
	}).Start(unit)
	steps := map[types.UID]cache.Step{}
	for range unit {
		o := <-ended
		steps[o.pod] = o.step
	}
	return steps
}

func TestAGangIsBoundOnlyOnceAllHavePassedPreBind(t *testing.T) {
	refusal := func() *fwk.Status { return fwk.NewStatus(fwk.Unschedulable, "refused") }
	for name, test := range map[string]struct {
		preBind, bind *fwk.Status

		failedAt   map[types.UID]cache.Step
		unreserved []string
	}{
		"all pass": {failedAt: map[types.UID]cache.Step{"a": "", "b": "", "c": ""}},
		"a failed PreBind rolls all back": {
			preBind:  refusal(),
			failedAt: map[types.UID]cache.Step{"a": cache.StepGang, "b": cache.StepGang, "c": cache.StepPreBind}, unreserved: []string{"a", "b", "c"},
		},
		"a failed Bind rolls back no other": {
			bind:     refusal(),
			failedAt: map[types.UID]cache.Step{"a": "", "b": "", "c": cache.StepBind}, unreserved: []string{"c"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			plugin := &scripted{preBind: test.preBind, bind: test.bind, arrived: make(chan struct{}, 4)}
			if got := runGang(t, plugin); !maps.Equal(got, test.failedAt) {
				t.Errorf("the members failed at %q, want %q", got, test.failedAt)
			}
			if len(plugin.early) > 0 {
				t.Errorf("%q reached Bind before all had passed PreBind", plugin.early)
			}
			if slices.Sort(plugin.unreserved); !slices.Equal(plugin.unreserved, test.unreserved) {
				t.Errorf("%q were unreserved, want %q", plugin.unreserved, test.unreserved)
			}
		})
	}
}
