package placement

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/bridle-scheduler/bridle/pkg/core"
)

// Victims takes all candidates off the node, and puts back as many as it can:
// first those that core would rather keep, then the smallest, so that few go.
func (pl *Placer) Victims(p *core.Pod, node string, candidates []*core.Pod) ([]*core.Pod, bool) {
	t := pl.try(p)
	if t == nil || t.awaitsVictims() {
		return nil, false
	}
	lacking := pl.Core.Lacks(p, node, nil)
	worth := func(victim *core.Pod) (share float64) {
		for _, name := range lacking {
			share += min(1, float64(victim.Size[name])/float64(p.Size[name]))
		}
		return share
	}
	candidates = slices.Clone(candidates)
	slices.SortStableFunc(candidates, func(a, b *core.Pod) int {
		return cmp.Or(core.Protection(a, b), cmp.Compare(worth(b), worth(a)))
	})
	enough := func(victims []*core.Pod) bool {
		return pl.Core.Lacks(p, node, victims) == nil && t.without(node, victims).IsSuccess()
	}
	victims := pl.Affordable(candidates)
	if !enough(victims) {
		return nil, false
	}
	for i := len(victims) - 1; i >= 0; i-- {
		if fewer := slices.Delete(slices.Clone(victims), i, i+1); enough(fewer) {
			victims = fewer
		}
	}
	return victims, true
}

// awaitsVictims reports whether preempted pods are still leaving the pod's
// nominated node. After a restart nothing else remembers that it has preempted.
func (t *try) awaitsVictims() bool {
	node := t.NodeInfo(t.Pod.Status.NominatedNodeName)
	return node != nil && couldUse(t.Pod, node.Node()) && slices.ContainsFunc(node.GetPods(), func(info fwk.PodInfo) bool {
		_, target := podutil.GetPodCondition(&info.GetPod().Status, v1.DisruptionTarget)
		return info.GetPod().DeletionTimestamp != nil && target != nil && target.Reason == v1.PodReasonPreemptionByScheduler
	})
}

// without reports whether the pod would pass the filters once the victims had gone.
func (t *try) without(node string, victims []*core.Pod) *fwk.Status {
	gone := make([]types.UID, len(victims))
	for i, victim := range victims {
		gone[i] = victim.Key
	}
	return t.whatIf(node, gone, func(uid types.UID) bool { return slices.Contains(gone, uid) })
}

// withRoom reports whether the pod would pass the filters if the node had room.
func (t *try) withRoom(node string) *fwk.Status {
	return t.whatIf(node, nil, func(types.UID) bool { return true }, names.NodeResourcesFit)
}

// Affordable returns the victims that disruption budgets allow, if they are respected.
func (pl *Placer) Affordable(victims []*core.Pod) []*core.Pod {
	if !pl.Config().RespectDisruptionBudgets {
		return victims
	}
	return pl.Budgets.affordable(victims)
}

// Evicting charges victims to their disruption budgets.
func (pl *Placer) Evicting(victims []*core.Pod) { pl.Budgets.charge(victims) }
