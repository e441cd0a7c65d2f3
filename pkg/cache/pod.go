package cache

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/devices"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

// State is where a pod is on its way to a node.
//
//	Gated ─► Pending ─► Binding ─► Running
//	          │   ▲        │
//	          ▼   └────────┘ rolled back
//	        Failed
//
// A pod that the API server shows on a node is Running, and one that has ended is Gone, from any state.
type State string

// The states.
const (
	// Gated pods are in no application yet.
	Gated State = "Gated"
	// Pending pods wait for room, or for their gang.
	Pending State = "Pending"
	// Binding pods are in the pipeline.
	Binding State = "Binding"
	// Running pods are bound.
	Running State = "Bound"
	// Failed pods have been given up, and have left their application.
	Failed State = "Failed"
	Gone   State = "Gone"
	// Missing is the state of a stand-in for members of a gang that do not exist.
	Missing State = "Missing"
)

var errPodGone = errors.New("the pod was deleted")

// Pod is an unfinished pod of ours, or another scheduler's that has or is promised a node.
type Pod struct {
	Object *v1.Pod
	// Ask is nil while the pod is Gated.
	*workload.Ask
	// App is nil for a foreign pod, and while the pod is Gated.
	App *Application
	// Gang is that of its application or of its PodGroup, if either has one.
	Gang *Gang
	// Group is nil unless the pod is a member or a placeholder of that gang.
	Group *Group
	// Unit is the one in which the pod waits, if any.
	Unit  *Unit
	State State
	// Node is set while the pod is Binding or Running.
	Node *Node
	// Size is what the pod is charged: its requests and its devices.
	Size workload.Resources
	// Arrival orders the pods that were created within one second.
	Arrival uint64
	// Cause is what the pod last said of why it waits.
	Cause Cause

	// Failures counts its failed attempts, and Avoid lists their nodes, the latest last.
	Failures    int
	Avoid       []string
	LastFailure string
	failedAt    time.Time

	// LatestEnd is when its time limit and its grace period have run out. It is zero unless it has a node, and has a limit or is being deleted.
	LatestEnd time.Time
	// Loan is set if it has started in room that is held for another.
	Loan *workload.Loan
	// LeavesBy is zero unless the pod is being deleted. Past it, the pod is stuck.
	LeavesBy time.Time
	// UndeletableUntil is set when the API server would not delete it.
	UndeletableUntil time.Time
	// Displaced are the applications whose pods were preempted to start it.
	Displaced []*Application

	foreign bool
	job     *job
	// timeLimit is its own as it was last seen, which counts from placedAt until the pod shows when it has started.
	timeLimit time.Duration
	placedAt  time.Time
	// podGroup is the one that it names, if any.
	podGroup *PodGroup
	// rank is its place among the candidates for a quorum, of which the lowest go first.
	rank int
	// nominated is the node that its own scheduler has promised a foreign pod.
	nominated *Node
	// gatedIn is the application that it waits to join.
	gatedIn appKey
	// since is when it began to wait.
	since time.Time
	// own is the Unit that it has while it is not in its gang's.
	own *Unit
	// eviction is why it must go if it binds after all.
	eviction string
	// replaced is set on a member once a placeholder has made way for it, and
	// keepUntil is for how long its room is kept while its attempts fail.
	replaced  bool
	keepUntil time.Time
	// essential is set while it is Binding as part of its gang's minimum.
	essential bool
}

// Foreign reports whether the pod is another scheduler's.
func (p *Pod) Foreign() bool { return p.foreign }

// Leaving reports whether the pod is being deleted.
func (p *Pod) Leaving() bool { return !p.LeavesBy.IsZero() }

// Permanent reports whether the pod stays for as long as its node does.
func (p *Pod) Permanent() bool { return workload.TiedToNode(p.Object) }

func (p *Pod) String() string { return p.Object.Namespace + "/" + p.Object.Name }

// NamePods lists the first few of some pods, for a message.
func NamePods(pods []*Pod) string {
	const most = 5
	var names []string
	for _, p := range pods[:min(len(pods), most)] {
		names = append(names, p.String())
	}
	if len(pods) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(pods)-most)
	}
	return strings.Join(names, ", ")
}

// Pod returns the pod with that UID, or nil.
func (c *Cache) Pod(uid types.UID) *Pod { return c.pods[uid] }

// PodCount returns how many pods there are, of all schedulers.
func (c *Cache) PodCount() int { return len(c.pods) }

// ByAge orders pods from the oldest to the youngest.
func ByAge(a, b *Pod) int {
	return cmp.Or(a.Object.CreationTimestamp.Compare(b.Object.CreationTimestamp.Time), cmp.Compare(a.Arrival, b.Arrival))
}

func inOrder(pods map[types.UID]*Pod) []*Pod { return slices.SortedFunc(maps.Values(pods), ByAge) }

// SetPod takes in a new or changed pod of any scheduler.
func (c *Cache) SetPod(object *v1.Pod) {
	if !c.Keeps(object) {
		c.RemovePod(object)
		return
	}
	p := c.pods[object.UID]
	if p == nil {
		c.arrivals++
		p = &Pod{State: Gated, Arrival: c.arrivals, foreign: !c.ours(object)}
		c.pods[object.UID] = p
		if !p.foreign && object.Spec.NodeName != "" {
			p.Loan = workload.LoanOf(object)
		}
	}
	p.Object = object
	c.changes.groups = c.changes.groups || p.podGroup != nil
	c.readTimeLimit(p)
	switch bound := object.Spec.NodeName != ""; {
	case p.foreign:
		c.setForeign(p)
	case p.State == Gated, p.State == Failed && bound:
		c.join(p)
	case p.State != Failed:
		c.update(p)
	}
	if deadline := object.DeletionTimestamp; deadline != nil && p.Node != nil && !deadline.Add(Overstay).Equal(p.LeavesBy) {
		c.terminate(p, deadline.Add(Overstay))
	}
}

// Keeps reports whether a pod belongs in the Cache. Any goroutine may call it.
func (c *Cache) Keeps(pod *v1.Pod) bool {
	switch {
	case workload.Finished(pod):
		return false
	case pod.Spec.NodeName != "":
		return true
	default:
		return pod.DeletionTimestamp == nil && (c.ours(pod) || pod.Status.NominatedNodeName != "")
	}
}

func (c *Cache) ours(pod *v1.Pod) bool {
	return slices.Contains(c.opts.SchedulerNames, pod.Spec.SchedulerName)
}

func (c *Cache) update(p *Pod) {
	if !p.Placeholder {
		ask := *p.Ask
		if requests := workload.PodResources(p.Object); !requests.Equal(ask.Resources) {
			ask.Resources = requests // Otherwise its size goes on sharing the old value.
		}
		// A pod can beat its PriorityClass through the watches.
		if class := c.priorityClass(p.Object); class != nil {
			ask.Preemptible = workload.Preemptible(p.Object, class)
		}
		c.applyPriority(p, &ask)
		p.Ask = &ask
		c.ledger.SetPod(p.Object, false)
		c.charge(p)
	}
	if node := p.Object.Spec.NodeName; node != "" && p.State != Running {
		c.bound(p, node)
	}
}

// RemovePod takes in the last known state of a pod that is deleted or finished.
func (c *Cache) RemovePod(object *v1.Pod) {
	p := c.pods[object.UID]
	if p == nil {
		return
	}
	p.Object = object
	if p.State == Binding {
		c.opts.Cancel(p.Key, errPodGone)
	}
	if p.Node != nil && devices.UsedBy(object) {
		p.Node.depart(object, c.now())
	}
	if p.App != nil && p.State != Failed && !p.Placeholder {
		c.inform(p, "TaskCompleted", "The pod has finished or was deleted")
	}
	c.ungate(p)
	c.nominate(p, "")
	c.leave(p, Gone)
	c.nameGroup(p, nil)
	c.joinJob(p, "")
	c.ledger.RemovePod(object.UID)
	delete(c.pods, object.UID)
	c.setLeaving(p, false)
}

// move is every change of a pod's state or node, and keeps all counts in step.
func (c *Cache) move(p *Pod, state State, node *Node) {
	p.Group.count(p, -1)
	if old := p.Node; old != node {
		if old != nil {
			c.untime(p)
			delete(old.Pods, p.Key)
			old.give(p.Size)
			c.changes.freed.add(old)
			c.dropIfUnused(old)
		}
		if node != nil {
			node.Pods[p.Key] = p
			node.take(p.Size)
			p.placedAt = c.now()
		}
	}
	p.State, p.Node = state, node
	c.retime(p)
	p.Group.count(p, +1)
	c.changes.pods.add(p)
	if p.App == nil {
		return
	}
	p.App.track(p)
	if g := p.Gang; g != nil {
		g.track(p)
		if state == Pending {
			g.arrived = append(g.arrived, p)
		}
	}
	if state != Pending {
		c.setUnit(p, nil)
	}
	c.touch(p)
}

// bound records where a pod has landed, which need not be where it was sent.
func (c *Cache) bound(p *Pod, name string) {
	expected := p.State == Binding && p.Node.Name == name
	if p.State == Binding && !expected {
		c.opts.Cancel(p.Key, fmt.Errorf("the pod is bound to node %s", name))
	}
	if expected || slices.Contains(p.Avoid, name) {
		message := fmt.Sprintf("Successfully assigned %s to %s", p, name)
		c.inform(p, "Scheduled", message)
		c.inform(p, "PodBindSuccessful", message)
		if p.Loan != nil {
			c.storeLoan(p)
		}
	}
	c.move(p, Running, c.node(name))
	p.Cause, p.Avoid, p.LastFailure, p.own = Cause{}, nil, "", nil
	if p.Gang != nil {
		c.boundInGang(p, expected)
	}
	if p.eviction != "" {
		c.deleteVictim(p)
	}
}
