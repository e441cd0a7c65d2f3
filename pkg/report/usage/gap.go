package usage

import (
	"context"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/pager"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// placeAtOnce bounds the finished pods that the loop is asked about in one go.
const placeAtOnce = 100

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

func (g *gap) finishedAfter(ctx context.Context, from time.Time) (runs []Run, err error) {
	var batch []*v1.Pod
	charge := func() error {
		charged, err := g.Charge(ctx, batch)
		for i, run := range charged {
			run.From, run.To = BoundAt(batch[i]), endedAt(batch[i])
			runs = append(runs, run)
		}
		batch = nil
		return err
	}
	pods := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return g.Client.CoreV1().Pods(metav1.NamespaceAll).List(g.Reports.Turn(ctx), options)
	})
	finished := metav1.ListOptions{FieldSelector: "status.phase!=Pending,status.phase!=Running,status.phase!=Unknown,spec.nodeName!="}
	err = pods.EachListItem(ctx, finished, func(object runtime.Object) error {
		// Times are in whole seconds, so a pod that was bound in the second of the recovery may be one that the Meter has counted.
		pod := object.(*v1.Pod)
		if !endedAt(pod).After(from) || g.Recovery.Pods.Has(pod.UID) || !BoundAt(pod).Before(g.Recovery.At.Truncate(time.Second)) || !g.Ours(pod) {
			return nil
		}
		if batch = append(batch, pod); len(batch) < placeAtOnce {
			return nil
		}
		return charge()
	})
	if err == nil && len(batch) > 0 {
		err = charge()
	}
	return runs, err
}

// BoundAt returns when a pod got its node.
func BoundAt(pod *v1.Pod) time.Time {
	_, scheduled := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
	if scheduled == nil || scheduled.Status != v1.ConditionTrue || scheduled.LastTransitionTime.IsZero() {
		return pod.CreationTimestamp.Time // It has named its node itself.
	}
	return scheduled.LastTransitionTime.Time
}

// endedAt returns when the last container of a finished pod ended, or the zero time if none has run.
func endedAt(pod *v1.Pod) (end time.Time) {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if ended := container.State.Terminated; ended != nil {
			end = later(end, ended.FinishedAt.Time)
		}
	}
	return end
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
