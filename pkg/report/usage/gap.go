package usage

import (
	"context"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// Recovery is what a leader has found when it began to count.
type Recovery struct {
	At time.Time
	// Runs are those of the pods that had a node then, and Pods all that had not finished.
	Runs []Run
	Pods sets.Set[types.UID]
}

// Run is the time for which a pod had its node before this leader began to count.
type Run struct {
	Account
	Size     workload.Resources
	From, To time.Time
}

// gap is the time before the recovery, as the pods that still exist tell of it.
type gap struct {
	*Keeper
	// finished are the runs of the finished pods that ended after from, which is zero until they have been listed.
	finished []Run
	from     time.Time
	// templates has the devices of each claim template that has been read.
	templates map[types.NamespacedName]workload.Resources
}

func (g *gap) since(ctx context.Context, from time.Time) ([]Period, error) {
	// The two kinds nearly always end at the same moment, so the pods are listed once.
	if g.from.IsZero() || from.Before(g.from) {
		finished, err := g.finishedAfter(ctx, from)
		if err != nil {
			return nil, err
		}
		g.finished, g.from = finished, from
	}
	return periodsOf(slices.Concat(g.Recovery.Runs, g.finished), from, g.Recovery.At), nil
}

// BoundAt returns when a pod got its node.
func BoundAt(pod *v1.Pod) time.Time {
	_, scheduled := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
	if scheduled == nil || scheduled.Status != v1.ConditionTrue || scheduled.LastTransitionTime.IsZero() {
		return pod.CreationTimestamp.Time // It has named its node itself.
	}
	return scheduled.LastTransitionTime.Time
}

// periodsOf returns the parts of the runs that lie between two moments, by day and oldest first.
func periodsOf(runs []Run, from, to time.Time) []Period {
	days := map[time.Time]Period{}
	for _, run := range runs {
		for at, end := later(run.From, from), earlier(run.To, to); at.Before(end); at = endOfDay(at) {
			period, known := days[startOfDay(at)]
			if !known {
				period = Period{From: later(startOfDay(at), from), To: earlier(endOfDay(at), to), Totals: map[Account]Seconds{}}
				days[startOfDay(at)] = period
			}
			if period.Totals[run.Account] == nil {
				period.Totals[run.Account] = Seconds{}
			}
			seconds, elapsed := period.Totals[run.Account], earlier(end, endOfDay(at)).Sub(at).Seconds()
			for name, amount := range run.Size {
				seconds[name] += float64(amount) * elapsed
			}
		}
	}
	return slices.SortedFunc(maps.Values(days), func(a, b Period) int { return a.From.Compare(b.From) })
}
