package cache

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// Recover takes in all pods that exist at the start. Ran are the placeholders'
// originators that have finished on a node, which the watch does not show.
func (c *Cache) Recover(pods []*v1.Pod, ran sets.Set[types.UID]) {
	pods = oldestFirst(slices.DeleteFunc(slices.Clone(pods), func(pod *v1.Pod) bool { return !c.Keeps(pod) }))
	c.recoverApplications(pods)
	for _, pod := range pods {
		c.SetPod(pod)
		if p := c.pods[pod.UID]; p.State == Pending {
			p.since = pod.CreationTimestamp.Time
			if p.own != nil {
				p.own.Since = p.since
			}
		}
	}
	for _, g := range c.gangsInOrder(func(*Gang) bool { return true }) {
		c.recoverGang(g, ran.Has(g.owner.UID))
		c.changedGangs.add(g)
	}
	for _, app := range c.apps {
		c.changedApps.add(app)
	}
}

// Among pods of one second, these ranks put first a pod that could have started a gang, and then those that have had their turn.
const (
	definesGang = iota
	isBound
	isNominated
	isWaiting
	isPlaceholder
)

func rankOf(pod *v1.Pod) int {
	switch {
	case workload.IsPlaceholder(pod):
		return isPlaceholder
	case pod.Annotations[workload.AnnotationTaskGroups] != "":
		return definesGang
	case pod.Spec.NodeName != "":
		return isBound
	case pod.Status.NominatedNodeName != "":
		return isNominated
	default:
		return isWaiting
	}
}

// oldestFirst sorts pods by age. Creation times are in whole seconds, so their rank comes next. The versions of waiting pods tell the rest.
func oldestFirst(pods []*v1.Pod) []*v1.Pod {
	type aged struct {
		*v1.Pod
		created int64
		rank    int
	}
	all := make([]aged, len(pods))
	for i, pod := range pods {
		all[i] = aged{pod, pod.CreationTimestamp.UnixNano(), rankOf(pod)}
	}
	slices.SortFunc(all, func(a, b aged) int {
		order := cmp.Or(cmp.Compare(a.created, b.created), cmp.Compare(a.rank, b.rank))
		if order == 0 && a.rank == isWaiting {
			order, _ = resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion) // Versions that are no numbers are equal.
		}
		if order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.UID, b.UID))
	})
	for i := range all {
		pods[i] = all[i].Pod
	}
	return pods
}

// recoverApplications defines each gang's application by its oldest pod. If that
// one knows of no gang, the originator has gone, and a placeholder knows better.
func (c *Cache) recoverApplications(pods []*v1.Pod) {
	if !slices.ContainsFunc(pods, workload.IsPlaceholder) {
		return
	}
	first := map[appKey]*v1.Pod{}
	for _, pod := range pods {
		if !c.ours(pod) || len(pod.Spec.SchedulingGates) > 0 {
			continue
		}
		key := c.keyOf(pod)
		if first[key] == nil {
			first[key] = pod
		}
		if !workload.IsPlaceholder(pod) || workload.GroupOf(pod).Name != "" {
			continue
		}
		if c.apps[key] == nil {
			if c.apps[key] = c.define(first[key]); c.apps[key].Gang == nil {
				c.apps[key] = c.define(pod)
			}
		}
		if _, uid := workload.Originator(pod); uid != "" {
			c.apps[key].owner = workload.OwnerOf(pod)
		}
	}
}

// wentOneByOne reports whether a Soft gang has pods from before its timeout, but has had none bound until after it.
func (g *Gang) wentOneByOne() bool {
	waited := false
	for _, p := range g.app.Pods {
		_, scheduled := podutil.GetPodCondition(&p.Object.Status, v1.PodScheduled)
		if p.Node != nil && (scheduled == nil || scheduled.LastTransitionTime.Time.Before(g.timeoutAt)) {
			return false
		}
		waited = waited || (!p.Placeholder && p.Created.Before(g.timeoutAt))
	}
	return waited && !g.Hard && g.phase == phaseRunning
}

// recoverGang takes a gang up at the stage that its pods show.
func (c *Cache) recoverGang(g *Gang, ownerRan bool) {
	var start time.Time
	present := map[*Group]int{}
	for _, p := range g.Pods {
		if p.Node != nil || p.Placeholder {
			present[p.Group]++
		}
		if stored := workload.GangTimerStart(p.Object); !stored.IsZero() && (start.IsZero() || stored.Before(start)) {
			start = stored
		}
	}
	if g.hasQuorum() {
		g.toldShort = true // If it is below its minimum, an earlier scheduler has said so.
		if g.phase == phaseRunning && !start.IsZero() {
			c.setTimer(g, start)
		}
		return
	}
	if g.phase == phaseWaiting && len(g.Pods) > g.placeholders && (ownerRan || g.wholeWithout(nil)) {
		g.phase = phaseRunning
		c.StartTimer(g)
	}
	if !start.IsZero() {
		c.setTimer(g, start)
	}
	if !start.IsZero() && g.wentOneByOne() {
		g.TimedOut = true
		c.endGang(g, phaseOver)
	}
	if g.phase == phaseRunning {
		// Nothing tells a member that has finished from one that never came, so no new placeholder is made.
		// One that waits counts as made again, and keeps its right to go first past the timeout.
		for _, group := range g.Groups {
			group.lost = max(group.lost, group.Required-present[group])
		}
		g.toldShort = true
	}
}
