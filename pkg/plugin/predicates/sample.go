package predicates

import (
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// Scoring all nodes for every pod is the one cost that grows with both. This
// file says when the search for the best node may stop early.

// minSample is the fewest nodes that are scored, as in kube-scheduler.
const minSample = 100

// SampleSize returns how many fitting nodes are enough to choose from. That is
// all of them, unless the configuration sets percentageOfNodesToScore.
func (t *Try) SampleSize() int {
	if t.host.samplePercent == 0 {
		return math.MaxInt
	}
	nodes, _ := t.host.snapshot.List() // A snapshot cannot fail.
	return max(minSample, len(nodes)*t.host.samplePercent/100)
}

// ideal is the best raw score of each plugin that scores a pod. It has none if
// some plugin's best cannot be told without looking at all nodes.
type ideal struct{ scores map[string]int64 }

// Unbeatable reports whether a node, which has passed Filter, would have the top
// score among any others: it meets every preference that the pod has. It runs
// PreScore for that node alone, so ask only if none of [Host.Scorers] has a say.
func (t *Try) Unbeatable(node string) bool {
	h, info := t.host, t.NodeInfo(node)
	if t.ideal == nil {
		t.ideal = &ideal{t.idealScores(info)}
	}
	if t.ideal.scores == nil {
		return false
	}
	var scores []fwk.PluginScore
	status := Recovering(h.log, func() (status *fwk.Status) {
		scores, status = h.framework.RunRawScorePlugins(h.ctx, t.State, t.Pod, info)
		return status
	})
	return status.IsSuccess() && !slices.ContainsFunc(scores, func(s fwk.PluginScore) bool { return s.Score != t.ideal.scores[s.Name] })
}

func (t *Try) idealScores(some fwk.NodeInfo) map[string]int64 {
	h := t.host
	if t.prefersDevices() {
		return nil
	}
	status := Recovering(h.log, func() *fwk.Status { return h.framework.RunPreScorePlugins(h.ctx, t.State, t.Pod, []fwk.NodeInfo{some}) })
	if !status.IsSuccess() {
		return nil
	}
	scores := map[string]int64{
		names.NodeAffinity:     h.addedWeight,
		names.TaintToleration:  0, // It counts the taints that are not tolerated.
		names.DynamicResources: 0,
	}
	if t.State.GetSkipFilterPlugins().Has(names.VolumeBinding) {
		scores[names.VolumeBinding] = 0 // The pod has no volume claim.
	}
	if affinity := t.Pod.Spec.Affinity; affinity != nil {
		scores[names.NodeAffinity] += weightOf(affinity.NodeAffinity)
	}
	for name := range h.enabledScorers {
		if _, known := scores[name]; !known && !t.State.GetSkipScorePlugins().Has(name) {
			return nil
		}
	}
	return scores
}

func addedWeight(profile schedulerconfig.KubeSchedulerProfile) int64 {
	for _, c := range profile.PluginConfig {
		if args, ok := c.Args.(*schedulerconfig.NodeAffinityArgs); ok {
			return weightOf(args.AddedAffinity)
		}
	}
	return 0
}

func weightOf(affinity *v1.NodeAffinity) (sum int64) {
	if affinity != nil {
		for _, term := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
			sum += int64(term.Weight)
		}
	}
	return sum
}

// ScoreByAlone returns one plugin's raw score of a node, which need not have passed Filter. It returns nil if
// only a sample of nodes is to be scored or, unless they are to be ignored, if other plugins could tell nodes apart.
func (t *Try) ScoreByAlone(plugin, someNode string, ignoreOthers bool) func(node string) int64 {
	h, info, state := t.host, t.NodeInfo(someNode), t.State.Clone()
	if h.samplePercent != 0 || info == nil || (!ignoreOthers && t.HasPreference()) {
		return nil
	}
	if !Recovering(h.log, func() *fwk.Status { return h.framework.RunPreScorePlugins(h.ctx, state, t.Pod, []fwk.NodeInfo{info}) }).IsSuccess() {
		return nil
	}
	others := h.enabledScorers.Clone().Delete(plugin)
	// Without a preference, these give every node the same score.
	silent := state.GetSkipScorePlugins().Clone().Insert(names.TaintToleration, names.DynamicResources)
	if state.GetSkipFilterPlugins().Has(names.VolumeBinding) {
		silent.Insert(names.VolumeBinding)
	}
	if !ignoreOthers && !silent.IsSuperset(others) {
		return nil
	}
	state.SetSkipScorePlugins(others.Union(state.GetSkipScorePlugins()))
	return func(node string) int64 {
		if info := t.NodeInfo(node); info != nil {
			if scores, status := h.framework.RunRawScorePlugins(h.ctx, state, t.Pod, info); status.IsSuccess() && len(scores) > 0 {
				return scores[0].Score
			}
		}
		return -math.MaxInt64
	}
}
