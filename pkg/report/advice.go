package report

import (
	"fmt"
	"slices"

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
	case kind == cache.CauseGate && w.Message == "":
		return []string{"Remove its spec.schedulingGates, or have their controller do so."}
	case kind == cache.CauseGate, kind == cache.CauseError:
		return []string{"Correct what the message names."}
	case kind == cache.CauseGang && w.Hold != nil:
		return []string{"Wait. It has its room."}
	case u == nil:
		return []string{"Create the PodGroup, or the pods, that its gang lacks."}
	case w.Limit != nil:
		return append(adviseOnLimit(w), r.adviseOnPreemption(w, u)...)
	case w.Never && w.Nodes.Total > 0:
		return []string{fmt.Sprintf("Ask for %s less for a pod, or add a larger node.", api.Text(w.Nodes.Items[0].Lacks))}
	case w.Never:
		return []string{"Change what the message names in the pods, ask for fewer, or add nodes that suit them."}
	default:
		return append(r.adviseOnRoom(w, u), r.adviseOnPreemption(w, u)...)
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
	if w.Nodes.Total > 0 && w.Hold == nil && len(u.Members) == 1 {
		nearest := w.Nodes.Items[0]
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
