package cycle_test

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clienttesting "k8s.io/client-go/testing"
)

// cluster is the API server's objects, with the kubelets and controllers that act on them.
// Only the test's own goroutine touches it.
type cluster struct {
	tracker clienttesting.ObjectTracker
	nodes   []*node
	queues  map[string]*queue
	// pods are in the order of their arrival.
	pods   []*pod
	byName map[string]*pod
	// finished are the pods that have ended by themselves, which the API server keeps.
	finished map[string]*v1.Pod
	budgets  []*policyv1.PodDisruptionBudget
	// numbers counts the names given out for each stem, and version all writes.
	numbers map[string]int
	version int
	declarations
	// jobs are by name, and hidesJobs is set if the scheduler may not read them.
	jobs      map[string]*batchv1.Job
	hidesJobs bool

	log []entry
	// decision is what the scheduler has done since the oracle last looked.
	decision decision
}

type decision struct{ bound, evicted []*pod }

// behaviour is what a pod's kubelet and its owner do, and what goes wrong with it.
type behaviour struct {
	// runs is zero for a pod that never ends by itself, and goesAt while no end is in sight.
	runs   time.Duration
	goesAt time.Time
	// template is nil unless its owner makes it again once it has been evicted, and first is the pod that it was made for.
	template *v1.Pod
	first    *pod
	// finalizer keeps it for good once it is deleted, and starting keeps it in the phase Pending.
	finalizer, undeletable, starting bool
	failingBinds, failingPreBinds    int
	// overruns is set if nothing enforces its time limit, and timesOut if its kubelet ends it at goesAt.
	overruns, timesOut bool
}

func (c *cluster) note(p *pod, what, detail string) {
	c.log = append(c.log, entry{time.Now(), what, p.name, detail})
}

func (c *cluster) nextName(stem string) string {
	c.numbers[stem]++
	return fmt.Sprint(stem, "-", c.numbers[stem])
}

func (c *cluster) stamp(object metav1.Object) {
	c.version++
	object.SetResourceVersion(strconv.Itoa(c.version))
}

func (c *cluster) node(name string) *node {
	if at := slices.IndexFunc(c.nodes, func(n *node) bool { return n.object.Name == name }); at >= 0 {
		return c.nodes[at]
	}
	return nil
}

func (c *cluster) add(object *v1.Pod, age time.Duration, b behaviour) *pod {
	c.stamp(object)
	object.UID, object.Status.Phase = types.UID(object.Name), v1.PodPending
	object.CreationTimestamp = metav1.NewTime(time.Now().Add(-age).Truncate(time.Second))
	p := readPod(object, c.queues)
	p.arrival, p.behaviour = c.version, b
	if p.first == nil {
		p.first = p
	}
	if c.pods, c.byName[object.Name] = append(c.pods, p), p; p.node != "" {
		p.start()
	}
	c.enrol(p)
	must(c.tracker.Add(object))
	return p
}

func (c *cluster) addPlaceholder(object *v1.Pod) {
	// Admission would give it the priority of its class, which is its owner's.
	object.Spec.Priority = new(int32(0))
	if owner := c.byName[object.OwnerReferences[0].Name]; owner != nil {
		object.Spec.Priority = owner.object.Spec.Priority
	}
	p := c.add(object, 0, behaviour{})
	p.name, p.placeholder = c.nextName(object.Annotations[yunikorn+"task-group-name"]+"-placeholder"), true
	c.note(p, "created", "")
}

func (c *cluster) update(p *pod) {
	c.stamp(p.object)
	must(c.tracker.Update(v1.SchemeGroupVersion.WithResource("pods"), p.object, p.object.Namespace))
}

func (p *pod) setCondition(condition v1.PodCondition) {
	status := &p.object.Status
	status.Conditions = append(slices.DeleteFunc(status.Conditions, func(c v1.PodCondition) bool { return c.Type == condition.Type }), condition)
}

func (p *pod) start() {
	p.setCondition(v1.PodCondition{Type: v1.PodScheduled, Status: v1.ConditionTrue, LastTransitionTime: metav1.Now()})
	p.object.Status.StartTime = new(metav1.Now())
	if !p.starting {
		p.object.Status.Phase = v1.PodRunning
		p.setCondition(v1.PodCondition{Type: v1.PodReady, Status: v1.ConditionTrue})
	}
	if p.runs > 0 {
		p.goesAt = time.Now().Add(p.runs)
	}
}

func (c *cluster) bind(p *pod, node string) {
	p.node, p.object.Spec.NodeName, p.object.Status.NominatedNodeName = node, node, ""
	p.start()
	p.promised = earliest(p.ownDeadline(), c.jobDeadline(p))
	c.update(p)
	c.note(p, "bound", "on "+node)
	c.decision.bound = append(c.decision.bound, p)
}

func (c *cluster) patch(p *pod, phase v1.PodPhase, conditions []v1.PodCondition) {
	for _, condition := range conditions {
		p.setCondition(condition)
		if condition.Type == "bridle/Backfilled" {
			c.note(p, map[v1.ConditionStatus]string{v1.ConditionTrue: "borrows", v1.ConditionFalse: "may stay"}[condition.Status], "("+condition.Message+")")
		}
		if condition.Type == v1.DisruptionTarget && condition.Status == v1.ConditionTrue {
			c.note(p, "evicted", "("+condition.Message+")")
			p.evictedWith, c.decision.evicted = condition.Message, append(c.decision.evicted, p)
		}
	}
	if phase != v1.PodFailed {
		c.update(p)
		return
	}
	scheduled := p.condition(v1.PodScheduled)
	c.note(p, "failed", fmt.Sprintf("(%s: %s)", scheduled.Reason, scheduled.Message))
	c.remove(p)
}

// delete starts a pod's grace period, all of which it takes unless it ends by itself.
func (c *cluster) delete(p *pod) {
	if p.deleted() {
		return
	}
	deadline := time.Now()
	if p.podGroup != nil {
		p.podGroup.changedAt = deadline
	}
	if p.node != "" {
		deadline = deadline.Add(time.Duration(*p.object.Spec.TerminationGracePeriodSeconds) * time.Second)
	}
	if p.goesAt.IsZero() || deadline.Before(p.goesAt) {
		p.goesAt = deadline
	}
	if p.finalizer {
		p.goesAt = time.Time{}
	}
	p.object.DeletionTimestamp = new(metav1.NewTime(deadline))
	c.update(p)
}

// remove is also for a pod that has finished, which the scheduler's watch selects no longer.
func (c *cluster) remove(p *pod) {
	c.version++
	c.pods = slices.DeleteFunc(c.pods, func(other *pod) bool { return other == p })
	delete(c.byName, p.object.Name)
	must(c.tracker.Delete(v1.SchemeGroupVersion.WithResource("pods"), p.object.Namespace, p.object.Name))
}

// control does what is due of the kubelets and controllers, and returns when more will be, or the zero time.
func (c *cluster) control() (next time.Time) {
	for _, p := range slices.Clone(c.pods) {
		switch next = earliest(next, c.enforceLimits(p)); {
		case p.goesAt.IsZero():
		case p.goesAt.After(time.Now()):
			next = earliest(next, p.goesAt)
		case p.timesOut && !p.deleted():
			c.note(p, "timed out", "")
			c.finish(p, v1.PodFailed)
			c.remove(p)
			c.makeAgain(p)
		case !p.deleted():
			c.note(p, "ended", "")
			c.finish(p, v1.PodSucceeded)
			c.remove(p)
		default:
			c.note(p, "gone", "")
			c.remove(p)
			c.makeAgain(p)
		}
	}
	for _, b := range c.budgets {
		c.updateBudget(b)
	}
	return next
}

func (c *cluster) makeAgain(p *pod) {
	if p.template != nil {
		object := p.template.DeepCopy()
		object.Name, object.Spec.NodeName = c.nextName(object.Labels[stemKey]), ""
		c.note(c.add(object, 0, behaviour{runs: p.runs, template: p.template, first: p.first}), "created", "")
	}
}

func (c *cluster) updateBudget(b *policyv1.PodDisruptionBudget) {
	var healthy int32
	for _, p := range c.pods {
		if p.object.Labels[stemKey] == b.Name && p.ready() && !p.deleted() {
			healthy++
		}
	}
	if healthy != b.Status.CurrentHealthy {
		b.Status.CurrentHealthy, b.Status.DisruptionsAllowed = healthy, max(0, healthy-b.Status.DesiredHealthy)
		c.stamp(b)
		must(c.tracker.Update(policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets"), b, b.Namespace))
	}
}

// earliest ignores zero times.
func earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if first.IsZero() || (!t.IsZero() && t.Before(first)) {
			first = t
		}
	}
	return first
}
