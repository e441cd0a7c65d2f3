package placement

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
	policylisters "k8s.io/client-go/listers/policy/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/bridle-scheduler/bridle/pkg/core"
	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
)

// Budgets does for preemption what the Eviction API would, which Apache's roles
// do not grant. A budget's status lags behind our own deletions, so its healthy
// pods are counted here too.
type Budgets struct {
	host    *predicates.Host
	pods    corelisters.PodLister
	budgets policylisters.PodDisruptionBudgetLister
	// evicted are the victims whose deletion the watch may not have shown yet.
	evicted sets.Set[types.UID]
}

// NewBudgets must be called before the Host's informers start.
func NewBudgets(host *predicates.Host) *Budgets {
	return &Budgets{
		host:    host,
		pods:    host.Informers().Core().V1().Pods().Lister(),
		budgets: host.Informers().Policy().V1().PodDisruptionBudgets().Lister(),
		evicted: sets.New[types.UID](),
	}
}

func (b *Budgets) affordable(victims []*core.Pod) []*core.Pod {
	left := map[types.UID]int32{}
	return slices.DeleteFunc(slices.Clone(victims), func(victim *core.Pod) bool {
		pod := b.host.Pod(victim.Key)
		if pod == nil || pod.DeletionTimestamp != nil || pod.Spec.NodeName == "" {
			return false
		}
		covering := b.covering(pod)
		for _, budget := range covering {
			if _, known := left[budget.UID]; !known {
				left[budget.UID] = b.allowed(budget)
			}
			if left[budget.UID] <= 0 {
				return true
			}
		}
		for _, budget := range covering {
			left[budget.UID]--
		}
		return false
	})
}

func (b *Budgets) covering(pod *v1.Pod) []*policyv1.PodDisruptionBudget {
	// A lister fails on nothing but a bad selector.
	budgets, _ := b.budgets.PodDisruptionBudgets(pod.Namespace).List(labels.Everything())
	return slices.DeleteFunc(budgets, func(budget *policyv1.PodDisruptionBudget) bool {
		return !selectorOf(budget).Matches(labels.Set(pod.Labels))
	})
}

func selectorOf(budget *policyv1.PodDisruptionBudget) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

func (b *Budgets) allowed(budget *policyv1.PodDisruptionBudget) int32 {
	if budget.Status.ObservedGeneration < budget.Generation {
		return 0
	}
	pods, _ := b.pods.Pods(budget.Namespace).List(selectorOf(budget))
	var healthy int32
	for _, pod := range pods {
		if pod.DeletionTimestamp == nil && podutil.IsPodReady(pod) && !b.evicted.Has(pod.UID) {
			healthy++
		}
	}
	return min(budget.Status.DisruptionsAllowed, healthy-budget.Status.DesiredHealthy)
}

func (b *Budgets) charge(victims []*core.Pod) {
	for uid := range b.evicted {
		if b.host.Pod(uid) == nil {
			b.evicted.Delete(uid)
		}
	}
	for _, victim := range victims {
		b.evicted.Insert(victim.Key)
	}
}

// spare forgets a victim that was rolled back in time, and lives on.
func (b *Budgets) spare(uid types.UID) { b.evicted.Delete(uid) }
