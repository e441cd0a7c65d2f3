package placement

import (
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
)

// sharedFor is how long equal pods share a diagnosis, if no node changes.
const sharedFor = time.Second

// survey is what every node says to one member.
type survey struct {
	statuses *framework.NodeToStatus
	// reasons are those of all nodes, and nearReasons those of the nodes in usable or with a placeholder for the member.
	reasons, nearReasons sets.Set[string]
	plugins              sets.Set[string]
	usable               cache.NodeSet
	// verdict holds for every node.
	verdict *fwk.Status
}

// Diagnose finds out why a plan has failed, or would. The plan may be empty.
func (pl *Planner) Diagnose(request Request, plan *Plan) *cache.Diagnosis {
	start := pl.Clock.Now()
	key, sharable := pl.equalPodsOf(request.Unit, plan)
	lifted := func(h *cache.Hold) bool { return h.Unit.Hold != h || !request.KeptOutBy(h) }
	if d := pl.diagnoses[key]; sharable && d != nil && start.Sub(d.At) < sharedFor && !slices.ContainsFunc(d.HeldBy, lifted) {
		return d
	}
	t := pl.newTrial(pl.inBestDomain(request))
	defer t.Close()
	d := &cache.Diagnosis{At: start}
	switch {
	case plan.failure != nil:
		d.Cause = errorCause(plan.failure)
	case len(request.Unit.Members) > 1 || t.extents != nil:
		t.diagnoseGang(d, plan)
	default:
		t.diagnosePod(d)
	}
	d.HeldBy, d.Cost = t.Plan.KeptOutBy, pl.Clock.Since(start)
	if sharable && d.Cause.Kind == cache.CauseCluster && all(d.Plugins, readsOnlyTheNode) {
		maps.DeleteFunc(pl.diagnoses, func(_ equalPods, old *cache.Diagnosis) bool { return start.Sub(old.At) >= sharedFor })
		pl.diagnoses[key] = d
	}
	return d
}

func (t *Trial) diagnosePod(d *cache.Diagnosis) {
	m := t.Try(t.Unit.Members[0])
	s := m.survey()
	d.Usable, d.Never, d.Plugins = s.usable, s.usable.Empty(), sets.List(s.plugins)
	d.Unplaced = map[*cache.Pod]bool{m.Pod: !d.Never}
	if s.verdict != nil && !s.verdict.IsRejected() {
		d.Cause = errorCause(s.verdict)
		return
	}
	if s.statuses.Len() < len(t.Nodes()) {
		return // Some node takes it.
	}
	fit := framework.FitError{Pod: m.pod, NumAllNodes: s.statuses.Len(), Diagnosis: framework.Diagnosis{NodeToStatus: s.statuses}}
	if s.verdict != nil {
		fit.Diagnosis.PreFilterMsg = s.verdict.Message()
	}
	d.Cause = cache.Cause{Kind: cache.CauseCluster, Message: fit.Error(), Gist: "no node: " + strings.Join(sets.List(s.reasons), ";")}
	if fit.NumAllNodes == 0 {
		d.Cause.Message = "no nodes available to schedule pods" // kube-scheduler has a message of its own for this.
	}
	m.postFilter(s)
}

func errorCause(status *fwk.Status) cache.Cause {
	return cache.Cause{Kind: cache.CauseError, Message: status.Message(), Gist: "error in " + status.Plugin()}
}

// postFilter runs beside the loop, since the plugins call the API server. One that has done
// something about the pod, or has failed to, has it tried again.
func (m *Try) postFilter(s *survey) {
	pl, try := m.trial.planner, m.filters()
	if m.State == cache.Missing || pl.supposing || (!pl.Host.HasUserPlugins() && !s.plugins.Has(names.DynamicResources)) {
		return
	}
	go func() {
		// After a refusal in PreFilter, the later plugins fail for want of their state.
		if status := try.PostFilter(pl.ctx, s.statuses); status.IsSuccess() || (!status.IsRejected() && s.verdict == nil) {
			pl.Retry(try.Pod.UID)
		}
	}()
}

// survey holds a member against every node, as kube-scheduler would have.
func (m *Try) survey() *survey {
	t := m.trial
	s := &survey{
		statuses: framework.NewDefaultNodeToStatus(),
		reasons:  sets.New[string](), nearReasons: sets.New[string](), plugins: sets.New(m.filters().NarrowedBy()...),
	}
	allowed := slices.DeleteFunc(slices.Clone(m.Sizes), func(size workload.Resources) bool {
		return len(m.Sizes) > 1 && t.Allows != nil && !t.Allows(t.total.Add(size))
	})
	if len(allowed) == 0 {
		allowed = m.Sizes
	}
	for _, n := range t.Nodes() {
		// Of several sizes, the one that comes nearest to fitting speaks.
		size := allowed[max(0, slices.IndexFunc(allowed, n.Capacity.Covers))]
		if at := slices.IndexFunc(allowed, func(size workload.Resources) bool { return len(allowed) > 1 && t.Lacks(n, size) == nil }); at >= 0 {
			size = allowed[at]
		}
		status := m.statusOn(n, size)
		if size.FitsIn(n.Capacity) && m.CouldUse(n) && m.plugins.Verdict() == nil &&
			(status.Code() != fwk.UnschedulableAndUnresolvable || status.Plugin() == names.DynamicResources) {
			s.usable.Add(n)
		}
		if status.IsSuccess() {
			continue
		}
		if s.usable.Has(n) || m.hasSlotOn(n) {
			s.nearReasons.Insert(status.Reasons()...)
		}
		s.statuses.Set(n.Name, status)
		s.reasons.Insert(status.Reasons()...)
		// The cache tells of room that is freed, unless it has never counted what takes it.
		if status.Plugin() != names.NodeResourcesFit || t.hasUnclaimed(n, amounts(size)) {
			s.plugins.Insert(status.Plugin())
		}
	}
	if s.verdict = m.plugins.Verdict(); s.verdict != nil {
		s.plugins.Insert(s.verdict.Plugin())
		s.reasons, s.nearReasons, s.usable = sets.New(s.verdict.Message()), nil, cache.NodeSet{}
	}
	s.plugins.Delete("")
	return s
}

func (m *Try) hasSlotOn(n *cache.Node) bool {
	return m.TakesSlot && slices.ContainsFunc(m.trial.Unit.Slots[m.Group], func(slot *cache.Pod) bool { return slot.Node == n })
}

// statusOn joins the filters' verdict on a node with the cache's count.
func (m *Try) statusOn(n *cache.Node, size workload.Resources) *fwk.Status {
	t := m.trial
	if n.Object.Spec.Unschedulable && m.RequiredNode != n.Name {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) were unschedulable")
	}
	if l := m.outsideOf(n); l != nil {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) were not in its "+l.name)
	}
	if status := m.filter(n, size, nil, predicates.WhatIf{}); !status.IsSuccess() {
		return status
	}
	if reasons := insufficient(size, func(name string) int64 { return t.unclaimed(n, name) }); reasons != nil {
		return fwk.NewStatus(fwk.Unschedulable, reasons...)
	}
	isHeld := len(n.Held)+len(n.Nominated) > 0
	if isHeld && t.Lacks(n, size) != nil {
		return fwk.NewStatus(fwk.Unschedulable, t.heldFor(n))
	}
	if status := m.spoilsHold(n); status != nil {
		return status
	}
	if isHeld {
		// The plugin's name keeps pods with other labels from sharing this answer.
		if status := m.filter(n, size, nil, predicates.WhatIf{Nominated: t.nominated(n)}); !status.IsSuccess() {
			return fwk.NewStatus(fwk.Unschedulable, t.heldFor(n)).WithPlugin(status.Plugin())
		}
	}
	if !m.CouldUse(n) {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) were being changed")
	}
	return nil
}

func (t *Trial) heldFor(n *cache.Node) string {
	t.noteHolds(n)
	for _, held := range n.Held {
		if t.keptOutBy(held.Hold) {
			return heldFor(held.Hold)
		}
	}
	return "node(s) were nominated for a pod of another scheduler"
}

func heldFor(h *cache.Hold) string { return "node(s) were held for " + h.Unit.String() }

// insufficient words, as kube-scheduler does, the resources of which some room has too little.
func insufficient(size workload.Resources, room func(name string) int64) (reasons []string) {
	for _, a := range amounts(size) {
		switch {
		case a.value <= room(a.name):
		case a.name == workload.ResourcePods:
			reasons = append(reasons, "Too many pods")
		case a.name == workload.ResourceCPU:
			reasons = append(reasons, "Insufficient cpu")
		default:
			reasons = append(reasons, "Insufficient "+a.name)
		}
	}
	return reasons
}

// equalPods are those that may share a diagnosis.
type equalPods struct {
	Shape
	keptOutBy *cache.Hold
}

func (pl *Planner) equalPodsOf(u *cache.Unit, plan *Plan) (key equalPods, sharable bool) {
	if pl.Without.SharedVerdicts || len(plan.RefusedBy) > 0 || len(plan.KeptOutBy) > 1 {
		return key, false
	}
	if len(plan.KeptOutBy) > 0 {
		key.keptOutBy = plan.KeptOutBy[0]
	}
	key.Shape, sharable = pl.ShapeOf(u)
	return key, sharable && key.claims == ""
}
