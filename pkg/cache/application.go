package cache

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

// Reasons for the phase Failed.
const (
	reasonRejected = "ApplicationRejected"
	reasonTimeout  = "ResourceReservationTimeout"
)

// appKey makes the same id in two namespaces two applications.
type appKey struct{ namespace, id string }

// Application lives from its first pod to its last.
type Application struct {
	*workload.Application
	// Gang is nil unless its first pod defines task groups. It then has all of its pods.
	Gang *Gang
	*PodSet
	// Arrival is that of its first pod. It must not change, since core sorts by it.
	Arrival uint64
	// Failure is empty unless the application has been given up.
	Failure string

	// warnings about its definition wait for the pod that they came from.
	warnings map[types.UID][]workload.Warning
	// lastRequests are those of the pod that joined last. Most pods ask for the same, and share this value.
	lastRequests workload.Resources
}

// PodSet is the pods of an application or of a gang.
type PodSet struct {
	// Pods are all of them, and Pending those in that state.
	Pods, Pending map[types.UID]*Pod
	// owner is the originator: the pod that came first, and owns the placeholders.
	owner workload.Owner
}

func newPodSet(first *v1.Pod) *PodSet {
	return &PodSet{Pods: map[types.UID]*Pod{}, Pending: map[types.UID]*Pod{}, owner: workload.OwnerOf(first)}
}

// track brings a set up to date with the state of one of its pods.
func (s *PodSet) track(p *Pod) {
	if p.State == Pending {
		s.Pending[p.Key] = p
	} else {
		delete(s.Pending, p.Key)
	}
}

// Originator reports whether a pod has started the application.
func (app *Application) Originator(p *Pod) bool { return p.Key == app.owner.UID }

// Same reports whether two applications are one, or one follows the other under its id.
func (app *Application) Same(other *Application) bool { return app.key() == other.key() }

func (app *Application) key() appKey { return appKey{app.Namespace, app.ID} }

func (c *Cache) keyOf(pod *v1.Pod) appKey {
	return appKey{pod.Namespace, workload.ApplicationID(pod, c.opts.Workload)}
}

func (s *PodSet) oldestRealPod() (oldest *Pod) {
	for _, p := range s.Pods {
		if !p.Placeholder && !p.Leaving() && (oldest == nil || ByAge(p, oldest) < 0) {
			oldest = p
		}
	}
	return oldest
}

func (c *Cache) priorityClass(pod *v1.Pod) *schedulingv1.PriorityClass {
	if pod.Spec.PriorityClassName == "" {
		return nil
	}
	return c.opts.PriorityClass(pod.Spec.PriorityClassName)
}

// define reads the application that a pod would start.
func (c *Cache) define(pod *v1.Pod) *Application {
	definition, warnings := workload.NewApplication(pod, c.opts.Namespace(pod.Namespace), c.opts.Workload)
	app := &Application{Application: definition, PodSet: newPodSet(pod)}
	if len(warnings) > 0 {
		app.warnings = map[types.UID][]workload.Warning{pod.UID: warnings}
	}
	if definition.Gang != nil && definition.Gang.Unusable == nil {
		app.Gang = newGang(app)
	}
	return app
}

// join puts a pod in its application, which it starts if it is the first, unless it must wait at the gate.
func (c *Cache) join(p *Pod) {
	c.nameGroup(p, p.Object)
	key := c.keyOf(p.Object)
	if p.podGroup != nil {
		if id, byGroup := c.applicationOf(p); byGroup {
			key.id = id
		}
	}
	app, known := c.apps[key]
	if !known {
		app = c.define(p.Object)
		app.ID = key.id
		if app.Queue == "" && p.podGroup != nil && p.podGroup.Spec != nil {
			app.Queue = p.podGroup.Spec.Queue
		}
	}
	if cause, gated := c.gate(p, app, known); gated {
		c.keepGated(p, key, cause, app.warnings[p.Object.UID])
		return
	}
	c.ungate(p)
	c.apps[key] = app
	if app.Arrival == 0 {
		app.Arrival = p.Arrival
	}
	ask, warnings := workload.NewAsk(p.Object, c.priorityClass(p.Object), c.opts.Workload)
	var mismatches []workload.Warning
	c.applyPriority(p, ask)
	if !ask.Placeholder || p.podGroup == nil {
		ask, mismatches = app.Application.Gang.Match(ask)
	}
	if !ask.Resources.Equal(app.lastRequests) {
		app.lastRequests = ask.Resources
	}
	ask.Resources = app.lastRequests
	p.App, p.Ask, p.since = app, ask, c.now()
	app.Pods[p.Key] = p
	c.reportInput(p, slices.Concat(app.warnings[p.Key], warnings, mismatches))
	if !p.Placeholder {
		c.ledger.SetPod(p.Object, false)
		c.charge(p)
	}
	c.joinGang(p)
	c.runOrWait(p)
	if !known {
		c.retryGated(key)
	}
}

// runOrWait gives a pod that has just joined its application its first state. One in a gang gets its unit in Settle.
func (c *Cache) runOrWait(p *Pod) {
	if node := p.Object.Spec.NodeName; node != "" {
		c.bound(p, node)
		return
	}
	c.move(p, Pending, nil)
	c.inform(p, "Scheduling", "The pod is queued in application "+p.App.ID)
	if p.Group != nil && !p.Placeholder && p.TaskGroup != "" {
		c.record(p, v1.EventTypeNormal, workload.ReasonGangScheduling, "TaskGroupMatch", fmt.Sprintf("The pod is a member of task group %q", p.TaskGroup))
	}
	if p.Gang == nil && !p.Placeholder {
		c.waitAlone(p)
	}
}

// leave takes a pod off its node and out of its application.
func (c *Cache) leave(p *Pod, state State) {
	if p.App != nil && p.State != Failed {
		if p.Gang != nil {
			c.leaveGang(p)
		}
		delete(p.App.Pods, p.Key)
	}
	if p.Ask != nil {
		c.move(p, state, nil)
	}
	p.State, p.Group, p.Gang = state, nil, nil
}

// touch has the next Settle look at a pod's application and gang.
func (c *Cache) touch(p *Pod) {
	c.changedApps.add(p.App)
	if p.Gang != nil {
		c.changedGangs.add(p.Gang)
	}
}

// endIfEmpty ends an application that has no pod.
func (c *Cache) endIfEmpty(app *Application) {
	if c.apps[app.key()] == app && len(app.Pods) == 0 {
		delete(c.apps, app.key())
		c.changes.ended = append(c.changes.ended, app)
		c.retryGated(app.key())
	}
}

// Reject gives up the pods of a unit whose application core will not take.
func (c *Cache) Reject(u *Unit, message string) {
	if g := u.App.Gang; g != nil && g.phase == phaseWaiting {
		c.failGang(g, reasonRejected, message)
		return
	}
	for _, p := range u.Pods() {
		c.fail(p, reasonRejected, message)
	}
}

// fail gives up on a pod that has no node.
func (c *Cache) fail(p *Pod, reason, message string) {
	if p.Placeholder {
		c.discard(p)
		return
	}
	c.leave(p, Failed)
	p.Cause = Cause{}
	c.ledger.RemovePod(p.Key)
	c.opts.Write(kube.FailPod{UID: p.Key, Reason: reason, Message: message})
	c.warn(p, "ApplicationFailed", "ApplicationFailed", message)
	c.inform(p, "TaskFailed", message)
}
