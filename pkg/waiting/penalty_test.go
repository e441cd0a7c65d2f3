package waiting

import (
	"cmp"
	"maps"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/bridle-scheduler/bridle/pkg/cache"
)

type penaltyScript struct {
	*Penalties
	clock *clocktesting.FakeClock
}

// fail and bind act on the pods a, b and c.
func (s penaltyScript) fail(f cache.Failure) {
	f.Began = cmp.Or(f.Began, s.clock.Now())
	for _, uid := range []types.UID{"a", "b", "c"} {
		s.Failed(uid, f)
	}
}

func (s penaltyScript) bind(node string) {
	for _, uid := range []types.UID{"a", "b", "c"} {
		s.Bound(uid, node, time.Minute)
	}
}

func TestPenalties(t *testing.T) {
	on := func(node string) cache.Failure { return cache.Failure{Step: cache.StepBind, Node: node} }
	for name, test := range map[string]struct {
		script func(penaltyScript)
		want   []string
	}{
		"pods that bind elsewhere": {func(s penaltyScript) { s.fail(on("bad")); s.bind("good") }, []string{"bad"}},
		"two bad nodes":            {func(s penaltyScript) { s.fail(on("bad")); s.fail(on("worse")); s.bind("good") }, []string{"bad", "worse"}},
		"a penalty that has ended": {script: func(s penaltyScript) { s.fail(on("bad")); s.bind("good"); s.clock.Step(time.Minute) }},
		"pods that never bind":     {script: func(s penaltyScript) { s.fail(on("n1")); s.fail(on("n2")); s.Bound("other", "n3", time.Minute) }},
		"a node that binds others": {script: func(s penaltyScript) { s.fail(on("n1")); s.Bound("other", "n1", time.Minute); s.bind("n2") }},
		"one pod, again and again": {script: func(s penaltyScript) {
			for range strikesForPenalty {
				s.Failed("a", on("n1"))
			}
			s.bind("n2")
		}},
		"an API server out of reach": {script: func(s penaltyScript) {
			s.fail(cache.Failure{Step: cache.StepBind, Node: "n1", Outage: true})
			s.bind("n2")
		}},
		"a time in which all binds fail": {script: func(s penaltyScript) {
			s.fail(on("n1"))
			s.clock.Step(time.Second)
			s.fail(on("n2"))
			s.bind("n3")
		}},
		"failures that are reported after the end of their outage": {script: func(s penaltyScript) {
			late := cache.Failure{Step: cache.StepBind, Node: "n1", Began: s.clock.Now()}
			s.Failed("other", cache.Failure{Step: cache.StepBind, Node: "n2", Outage: true})
			s.clock.Step(time.Millisecond)
			s.Bound("other", "n3", time.Minute)
			s.fail(late)
			s.bind("n3")
		}},
		"failures just before an outage": {script: func(s penaltyScript) {
			s.fail(on("n1"))
			s.Bound("other", "n3", time.Minute)
			s.fail(cache.Failure{Step: cache.StepBind, Node: "n2", Outage: true})
			s.bind("n3")
		}},
		"pods that bind where they have failed too": {script: func(s penaltyScript) { s.fail(on("n1")); s.fail(on("n2")); s.bind("n2") }},
		"a bad node after an outage": {func(s penaltyScript) {
			s.fail(cache.Failure{Step: cache.StepBind, Node: "n1", Outage: true})
			s.bind("n2")
			s.fail(on("bad"))
			s.bind("good")
		}, []string{"bad"}},
		"cancelled attempts": {script: func(s penaltyScript) {
			s.fail(cache.Failure{Step: cache.StepBind, Node: "n1", Cancelled: true})
			s.bind("n2")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			clock := clocktesting.NewFakeClock(time.Now())
			s := penaltyScript{NewPenalties(clock), clock}
			test.script(s)
			if got := slices.Sorted(maps.Keys(s.Current())); !slices.Equal(got, test.want) {
				t.Errorf("penalised %v, want %v", got, test.want)
			}
		})
	}
}
