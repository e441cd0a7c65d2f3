package placement

import (
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/bridle-scheduler/bridle/internal/devices"
	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
)

// Try is the search for the node of a Trial's next member.
type Try struct {
	*cache.Member
	trial    *Trial
	pod      *v1.Pod
	selector nodeaffinity.RequiredNodeAffinity
	// plugins is nil until PreFilter has run, which is not before some node has room.
	plugins *predicates.Try
	// probe is for the member alone.
	probe *devices.Probe
	// scope is the nodes of the domain that has been chosen for it, in the order in which they are filled.
	scope       []*cache.Node
	largeEnough map[choice]bool
	// follows is set if it uses a claim together with an earlier member.
	follows bool
	// avoided and conflicts are worked out when first needed.
	avoided        avoided
	conflicts      []conflict
	knowsConflicts bool
}

// Try starts the search for one member.
func (t *Trial) Try(m *cache.Member) *Try {
	pod := t.planner.PodOf(m)
	if m.State == cache.Missing {
		// One stand-in is many members, and the snapshot tells pods apart by UID.
		distinct := *pod
		distinct.UID += types.UID(strconv.Itoa(len(t.Places)))
		pod = &distinct
	}
	planned := t.withoutNewSharedVolumes(pod)
	return &Try{Member: m, trial: t, pod: planned, selector: nodeaffinity.GetRequiredNodeAffinity(pod), follows: m.SharesClaim || planned != pod}
}

func (m *Try) filters() *predicates.Try {
	if m.plugins != nil {
		return m.plugins
	}
	t, host := m.trial, m.trial.planner.Host
	t.planner.refresh()
	if len(t.Unit.Members) == 1 {
		m.plugins = host.Try(m.pod)
	} else {
		if t.snapshot == nil {
			t.snapshot = host.NewTrial()
		}
		m.plugins = t.snapshot.Try(m.pod)
	}
	for n, change := range t.nodes {
		if len(change.gone) > 0 {
			m.plugins.Discount(n.Name, change.gone)
		}
	}
	return m.plugins
}

// CouldUse reports whether a node is open to the member, which selects it, tolerates its taints and may be in its domain. It is cheap.
func (m *Try) CouldUse(n *cache.Node) bool { return m.selects(n) && m.outsideOf(n) == nil }

func (m *Try) selects(n *cache.Node) bool {
	return n.Object != nil && !m.trial.banned.Has(n) && couldUse(m.Pod, m.selector, n.Object)
}

// CouldUse reports whether any member of a unit selects a node, and tolerates its taints.
func CouldUse(u *cache.Unit, node *v1.Node) bool {
	return node != nil && slices.ContainsFunc(kinds(u.Members), func(k kind) bool {
		return couldUse(k.Pod, nodeaffinity.GetRequiredNodeAffinity(k.Planned()), node)
	})
}

func couldUse(p *cache.Pod, selector nodeaffinity.RequiredNodeAffinity, node *v1.Node) bool {
	if node.Spec.Unschedulable && p.RequiredNode != node.Name {
		return false
	}
	if selected, _ := selector.Match(node); !selected { // A bad selector selects nothing.
		return false
	}
	if len(node.Spec.Taints) == 0 {
		return true
	}
	_, tainted := corev1helpers.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, p.Object.Spec.Tolerations, helper.DoNotScheduleTaintsFilterFunc(), true)
	return !tainted
}

// HasRoom reports whether a node would have a size free if some more pods had gone.
func (m *Try) HasRoom(n *cache.Node, size workload.Resources, gone []*cache.Pod) bool {
	lacks := m.trial.Lacks(n, size)
	for _, p := range gone {
		if p.Node == n {
			lacks = lacks.Sub(p.Size)
		}
	}
	return lacks.FitsIn(nil)
}

// Filter runs the plugins for the member at one of its sizes, as if some more pods had left their nodes.
func (m *Try) Filter(n *cache.Node, size workload.Resources, gone []*cache.Pod) *fwk.Status {
	if status := m.filter(n, size, gone, predicates.WhatIf{Nominated: m.trial.nominated(n)}); !status.IsSuccess() {
		return status
	}
	return m.spoilsHold(n)
}

func (m *Try) filter(n *cache.Node, size workload.Resources, gone []*cache.Pod, whatIf predicates.WhatIf) *fwk.Status {
	if len(gone) > 0 {
		whatIf.Gone = map[string]sets.Set[types.UID]{}
		for _, p := range gone {
			if whatIf.Gone[p.Node.Name] == nil {
				whatIf.Gone[p.Node.Name] = sets.New[types.UID]()
			}
			whatIf.Gone[p.Node.Name].Insert(p.Key)
		}
	}
	probed := m.trial.whatIf && devices.UsedBy(m.pod)
	if probed {
		whatIf.Skip = append(whatIf.Skip, names.DynamicResources)
	}
	status := m.filters().Filter(n.Name, whatIf)
	switch {
	case !status.IsSuccess():
		return status
	case m.Placeholder:
		return m.canHoldDevices(n, size)
	case probed || len(m.Sizes) > 1:
		return m.getsDevices(n, size, gone)
	default:
		return nil
	}
}

// Put gives the member a node, on which it has just passed Filter.
func (m *Try) Put(n *cache.Node, size workload.Resources, slot *cache.Pod) *fwk.Status {
	t := m.trial
	if len(t.Places)+1 < len(t.Unit.Members) {
		status := t.snapshotOf(m).Assume(m.plugins, n.Name)
		if status.IsSuccess() && t.whatIf {
			status = t.snapshot.Reserve(m.plugins, n.Name, names.DynamicResources)
		} else if status.IsSuccess() {
			status = t.snapshot.Reserve(m.plugins, n.Name)
		}
		if !status.IsSuccess() {
			return status
		}
		t.noteNewSharedVolumes(m.pod)
	}
	if slot != nil {
		t.Remove([]*cache.Pod{slot})
	}
	change := t.change(n)
	change.gained, change.taken, change.members = change.gained.Sub(size), change.taken.Add(size), append(change.members, m.pod)
	t.fixDomains(m.Member, n)
	t.Places, t.total = append(t.Places, cache.Place{Member: m.Member, Node: n, Size: size, Slot: slot, Follows: m.follows}), t.total.Add(size)
	return nil
}

func (t *Trial) snapshotOf(m *Try) *predicates.Trial {
	m.filters()
	return t.snapshot
}
