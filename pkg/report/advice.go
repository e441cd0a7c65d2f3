package report

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/duration"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/bridle-scheduler/bridle/internal/api"
	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/core"
	"github.com/bridle-scheduler/bridle/pkg/preempt"
)

// advise says what would end a wait, the least drastic first. The unit is nil for pods that are in no line.
func (r *Reporter) advise(w *api.Wait, u *cache.Unit) []string {
	switch kind := cache.CauseKind(w.Cause); {
	case kind == cache.CausePreemption:
		return []string{"Wait. The room is its own once the preempted pods have gone."}
	case kind == cache.CauseBinding:
		return []string{"Wait. If this lasts, read the events of the pod and of its claims."}
	case kind == cache.CauseUnknown && w.Limit == nil:
		return []string{"Ask again in a moment. It has not had its turn yet."}
	case kind == cache.CauseGate && strings.HasPrefix(w.Message, waitingForGates):
		return []string{"Remove its spec.schedulingGates, or have their controller do so."}
	case kind == cache.CauseGate, kind == cache.CauseError:
		return []string{"Correct what the message names."}
	case kind == cache.CauseGang && w.Hold != nil:
		return []string{"Wait. It has its room."}
	case u == nil:
		return []string{"Create the PodGroup, or the pods, that its gang lacks."}
	case w.Limit != nil && w.Never && r.outgrowsNodes(u):
		return append(r.adviseOnNodes(w, u), "It must then also fit under "+w.Limit.String()+".")
	case w.Limit != nil:
		return append(adviseOnLimit(w), r.adviseOnPreemption(w, u)...)
	case w.Never:
		return r.adviseOnNodes(w, u)
	default:
		return append(r.adviseOnRoom(w, u), r.adviseOnPreemption(w, u)...)
	}
}

// adviseOnNodes is for a unit that even empty nodes would not take.
func (r *Reporter) adviseOnNodes(w *api.Wait, u *cache.Unit) []string {
	m, nodes := r.unplaced(u), r.nodes()
	claim := regexp.MustCompile(`persistentvolumeclaim ("[^"]+") not found`).FindStringSubmatch(w.Message)
	unoffered, uncordon := r.unoffered(m), r.adviseOnCordons(m, true)
	switch {
	case claim != nil:
		return []string{"Create the PersistentVolumeClaim " + claim[1] + ", or correct its name."}
	case strings.Contains(strings.ToLower(w.Message), "persistentvolumeclaim"):
		return []string{"Read the events of its PersistentVolumeClaims, and see that they are bound."}
	case len(nodes) == 0:
		return []string{"Add nodes that suit it."}
	case len(unoffered) > 0:
		return []string{"No node has " + strings.Join(unoffered, " or ") + ". Correct the name, or add nodes that have it."}
	case w.Nodes.Total > 0:
		return append(uncordon, fmt.Sprintf("Ask for %s less for a pod, or add a larger node.", api.Text(w.Nodes.Items[0].Lacks)))
	case uncordon != nil && len(u.Members) == 1:
		return uncordon
	case !slices.ContainsFunc(nodes, func(n *cache.Node) bool { return selects(m, n.Object) }):
		return append(uncordon, "Change its node selector, affinity or tolerations, or add nodes that match them.")
	default:
		return append(uncordon, "Change what the message names in the pods, ask for fewer, or add nodes that suit them.")
	}
}

func (r *Reporter) adviseOnCordons(m *cache.Member, never bool) []string {
	const named = 5
	switch nodes := r.cordoned(m, never); {
	case len(nodes) == 0:
		return nil
	case len(nodes) > named:
		return []string{fmt.Sprintf("Uncordon %s and %d more.", strings.Join(nodes[:named], ", "), len(nodes)-named)}
	default:
		return []string{"Uncordon " + strings.Join(nodes, ", ") + "."}
	}
}

func adviseOnLimit(w *api.Wait) []string {
	l := w.Limit
	name := l.String()
	if len(l.Max) == 0 {
		return []string{"Wait for, or end, an application that counts towards " + name + ".", "Raise that limit's maxapplications."}
	}
	needed := quota.Add(l.Used, l.Asks)
	if w.Never {
		return []string{fmt.Sprintf("Ask for no more than %s.", api.Text(l.Max)), fmt.Sprintf("Raise %s to %s.", name, api.Text(needed))}
	}
	return []string{
		fmt.Sprintf("Wait for, or end, pods that have %s under that limit.", api.Text(quota.Subtract(needed, l.Max))),
		fmt.Sprintf("Raise %s to %s.", name, api.Text(needed)),
	}
}

func (r *Reporter) adviseOnRoom(w *api.Wait, u *cache.Unit) (help []string) {
	switch {
	case w.Hold != nil && w.Hold.LatestStart != nil:
		help = append(help, "Wait. The time limits of the pods in its way bound the wait.")
	case w.Hold != nil:
		help = append(help, "Wait for, or end, the pods in its way. The room that they free is kept for it.")
	case w.InTheWay.Total > 0:
		help = append(help, "End the pods in its way. It has given up waiting for them.")
	case w.HeldFor.Total > 0:
		help = append(help, "Wait for the jobs that hold the room.")
	default:
		help = append(help, "Wait for running pods to end.")
	}
	if left := r.mayBorrowUntil(u).Sub(r.clock.Now()); left > 0 {
		help = append(help, fmt.Sprintf("Set activeDeadlineSeconds so that it ends, with its grace period, within %s. It may then borrow the held room.", duration.HumanDuration(left)))
	}
	if w.Ahead.Total > 0 {
		help = append(help, "Give it a higher priority than the jobs ahead of it.")
	}
	help = append(help, r.adviseOnCordons(r.unplaced(u), false)...)
	// What is freed goes to the jobs ahead, and on a held node to the holder.
	open := func(s api.Shortfall) bool {
		return !slices.ContainsFunc(r.cycle.Cache().Node(s.Node).Held, func(held *cache.HeldRoom) bool { return r.cycle.KeepsOut(held.Hold, u) })
	}
	if at := slices.IndexFunc(w.Nodes.Items, open); at >= 0 && w.Ahead.Total == 0 && w.Hold == nil && len(u.Members) == 1 {
		nearest := w.Nodes.Items[at]
		return append(help, fmt.Sprintf("Free %s on %s, or add a node.", api.Text(nearest.Lacks), nearest.Node))
	}
	return append(help, "Add nodes that suit it.")
}

// adviseOnPreemption proposes a guarantee only if some other queue has more than its own.
func (r *Reporter) adviseOnPreemption(w *api.Wait, u *cache.Unit) []string {
	own := r.cycle.Core().QueueOf(u.App)
	borrows := func(q *core.Queue) bool {
		for name := range u.Least {
			if name != workload.ResourcePods && q.Used()[name] > q.Guaranteed[name] {
				return !q.Contains(own)
			}
		}
		return false
	}
	if w.Never || !preempt.LacksGuarantee(w.NoPreemption) || !slices.ContainsFunc(r.cycle.Core().Queues(), borrows) {
		return nil
	}
	return []string{fmt.Sprintf("Raise the guarantee of queue %s, so that it may preempt those who borrow.", own.Name)}
}
