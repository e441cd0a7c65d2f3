// Package loadaware places pods by the measured load of nodes. It is not for
// import, and may itself use only what any plugin can: the framework's
// interfaces and the store. No extension point waits for the metrics source.
package loadaware

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	fwk "k8s.io/kube-scheduler/framework"
)

// Name is the plugin's name in a scheduler profile.
const Name = "LoadAware"

const (
	filterKey fwk.StateKey = "PreFilter" + Name
	scoreKey  fwk.StateKey = "PreScore" + Name

	// scoreScale is the raw score of a whole node, so finer than any measurement.
	scoreScale = 1e9
)

type plugin struct {
	settings func() Settings
	loads    *loads
	rejected *rejectedPods
}

var (
	_ fwk.PreFilterPlugin   = (*plugin)(nil)
	_ fwk.FilterPlugin      = (*plugin)(nil)
	_ fwk.EnqueueExtensions = (*plugin)(nil)
	_ fwk.PreScorePlugin    = (*plugin)(nil)
	_ fwk.ScorePlugin       = (*plugin)(nil)
)

// Factory returns the plugin's factory. settings is called for every pod, from
// any goroutine, so a change needs no restart. The plugin polls until the
// factory's context ends. It reads metrics-server through apiServer, because a
// forbidden read through the handle's KubeConfig would end the scheduler's start-up.
func Factory(settings func() Settings, apiServer *rest.Config, registerer prometheus.Registerer) func(context.Context, runtime.Object, fwk.Handle) (fwk.Plugin, error) {
	// Outside the factory, which runs once for each framework.
	metrics, err := newPollMetrics(registerer)
	return func(ctx context.Context, _ runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
		if err != nil {
			return nil, fmt.Errorf("registering the metrics of %s: %w", Name, err)
		}
		p := newPlugin(settings)
		poller := &poller{plugin: p, handle: handle, apiServer: apiServer, nodes: handle.SharedInformerFactory().Core().V1().Nodes().Lister(), metrics: metrics}
		go poller.run(ctx)
		return p, nil
	}
}

func newPlugin(settings func() Settings) *plugin {
	return &plugin{settings: settings, loads: newLoads(), rejected: &rejectedPods{}}
}

func (*plugin) Name() string { return Name }

// attempt is fixed for one pod, so that all nodes are judged alike.
type attempt struct {
	settings Settings
	pod      demand
	now      time.Time
}

func (a *attempt) Clone() fwk.StateData { return a }

func readAttempt(state fwk.CycleState, key fwk.StateKey) (*attempt, *fwk.Status) {
	data, err := state.Read(key)
	if a, ok := data.(*attempt); ok {
		return a, nil
	}
	return nil, fwk.AsStatus(fmt.Errorf("reading %s from the cycle state: %w", key, err))
}

// PreFilter exempts DaemonSet pods: they have no other node to go to, and one
// of them may be what measures the node.
func (p *plugin) PreFilter(_ context.Context, state fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	s := p.settings()
	if !s.Enabled() || s.CPUCeiling == 0 && s.MemoryCeiling == 0 {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "DaemonSet" {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	state.Write(filterKey, &attempt{settings: s, pod: demandOf(pod), now: time.Now()})
	return nil, nil
}

func (*plugin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

// Filter applies the ceilings. Its refusals are unresolvable, because nobody
// knows by how much an eviction would lower a measurement.
func (p *plugin) Filter(_ context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	a, status := readAttempt(state, filterKey)
	if status != nil {
		return status
	}
	load := p.loads.with(a.pod, node, a.now)
	var reasons []string
	if ceiling := a.settings.CPUCeiling; ceiling > 0 && load.cpu > fraction(ceiling) {
		reasons = append(reasons, "node(s) would pass the CPU load ceiling")
	}
	if ceiling := a.settings.MemoryCeiling; ceiling > 0 && load.memory > fraction(ceiling) {
		reasons = append(reasons, "node(s) would pass the memory load ceiling")
	}
	if reasons == nil {
		return nil
	}
	p.rejected.add(pod)
	return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, reasons...)
}

// EventsToRegister names what can lower a load between measurements. A new
// measurement is no cluster event, so the poller wakes the pods itself.
func (*plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{
		{Event: fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.Delete | fwk.UpdatePodScaleDown}},
		{Event: fwk.ClusterEvent{Resource: fwk.TargetPod, ActionType: fwk.UpdatePodScaleDown}},
		{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add | fwk.UpdateNodeAllocatable}},
	}, nil
}

func (p *plugin) PreScore(_ context.Context, state fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) *fwk.Status {
	s := p.settings()
	if !s.Enabled() {
		return fwk.NewStatus(fwk.Skip)
	}
	state.Write(scoreKey, &attempt{settings: s, pod: demandOf(pod), now: time.Now()})
	return nil
}

// Score rises with the load up to the target. Past it, the score is negative and falls.
func (p *plugin) Score(_ context.Context, state fwk.CycleState, _ *v1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	a, status := readAttempt(state, scoreKey)
	if status != nil {
		return 0, status
	}
	load := p.loads.with(a.pod, node, a.now).cpu
	if a.settings.Mode == ModeSpread || load > fraction(a.settings.TargetUtilization) {
		return -1 - int64(load*scoreScale), nil
	}
	return int64(load * scoreScale), nil
}

func (p *plugin) ScoreExtensions() fwk.ScoreExtensions { return p }

// NormalizeScore spreads ranks over the range, not loads: rounding those would
// tie nodes less than a percent apart. Only the best load gets the top score.
func (*plugin) NormalizeScore(_ context.Context, _ fwk.CycleState, _ *v1.Pod, scores fwk.NodeScoreList) *fwk.Status {
	levels := make([]int64, len(scores))
	for i, node := range scores {
		levels[i] = node.Score
	}
	slices.Sort(levels)
	levels = slices.Compact(levels)
	for i, node := range scores {
		rank, _ := slices.BinarySearch(levels, node.Score)
		scores[i].Score = fwk.MaxScore
		if best := len(levels) - 1; rank < best {
			scores[i].Score = fwk.MaxScore * int64(rank) / int64(best)
		}
	}
	return nil
}

func fraction(percent int) float64 {
	return float64(percent) / 100
}
