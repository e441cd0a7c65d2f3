package preempt

import (
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	policylisters "k8s.io/client-go/listers/policy/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// Budgets counts disruption budgets as the Eviction API would, which Apache's roles do
// not grant. Upstream's filter for preemption does not: it knows nothing of pods that
// are pending or not ready, nor of victims that a budget's status has yet to show.
type Budgets struct {
	pods    corelisters.PodLister
	budgets policylisters.PodDisruptionBudgetLister
}

// NewBudgets must be called before the informers start.
func NewBudgets(factory informers.SharedInformerFactory) *Budgets {
	return &Budgets{pods: factory.Core().V1().Pods().Lister(), budgets: factory.Policy().V1().PodDisruptionBudgets().Lister()}
}

// budget is a PodDisruptionBudget as of one search.
type budget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector
	// healthy and allowed are set once counted is.
	counted          bool
	healthy, allowed int32
}

// budgetCharge is what one pod's eviction means for a budget.
type budgetCharge struct {
	budget *budget
	cost   int32
	// forbidden is set if the API would refuse, whatever the budget allows.
	forbidden bool
}

// budgetCounter reads each budget when it is first needed.
type budgetCounter struct {
	*Budgets
	cache       *cache.Cache
	byNamespace map[string][]*budget
}

func (b *Budgets) count(c *cache.Cache) *budgetCounter {
	return &budgetCounter{b, c, map[string][]*budget{}}
}

func (c *budgetCounter) chargesOf(p *cache.Pod) []budgetCharge {
	pod := p.Object
	if p.State != cache.Running || pod.Status.Phase == v1.PodPending {
		return nil
	}
	var covering []*budget
	for _, b := range c.in(pod.Namespace) {
		if b.selector.Matches(labels.Set(pod.Labels)) {
			covering = append(covering, b)
		}
	}
	if len(covering) == 0 {
		return nil
	}
	b := c.counted(covering[0])
	alwaysAllow := ptr.Deref(b.Spec.UnhealthyPodEvictionPolicy, policyv1.IfHealthyBudget) == policyv1.AlwaysAllow
	switch {
	case len(covering) > 1:
		return []budgetCharge{{budget: b, forbidden: true}}
	case !podutil.IsPodReady(pod) && (alwaysAllow || (b.healthy >= b.Status.DesiredHealthy && b.Status.DesiredHealthy > 0)):
		return nil
	default:
		return []budgetCharge{{budget: b, cost: 1}}
	}
}

func (c *budgetCounter) in(namespace string) []*budget {
	budgets, known := c.byNamespace[namespace]
	if known {
		return budgets
	}
	objects, _ := c.budgets.PodDisruptionBudgets(namespace).List(labels.Everything()) // A lister cannot fail.
	for _, object := range objects {
		if selector, err := metav1.LabelSelectorAsSelector(object.Spec.Selector); err == nil {
			budgets = append(budgets, &budget{PodDisruptionBudget: object, selector: selector})
		}
	}
	c.byNamespace[namespace] = budgets
	return budgets
}

// counted counts a budget's healthy pods, since its status lags behind our own deletions.
func (c *budgetCounter) counted(b *budget) *budget {
	if b.counted {
		return b
	}
	b.counted = true
	pods, _ := c.pods.Pods(b.Namespace).List(b.selector) // A lister cannot fail.
	for _, pod := range pods {
		if known := c.cache.Pod(pod.UID); known != nil && !known.Leaving() && pod.DeletionTimestamp == nil && podutil.IsPodReady(pod) {
			b.healthy++
		}
	}
	if b.Status.ObservedGeneration >= b.Generation {
		b.allowed = min(b.Status.DisruptionsAllowed, b.healthy-b.Status.DesiredHealthy)
	}
	return b
}
