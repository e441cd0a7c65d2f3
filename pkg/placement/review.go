package placement

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/bridle-scheduler/bridle/internal/devices"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/core"
	"github.com/bridle-scheduler/bridle/pkg/dispatcher"
)

const (
	// Waiting pods are gone through this often at most, and less often while core is busy.
	idleInterval, busyInterval = 100 * time.Millisecond, time.Second
	// passBudget bounds the filtering in one pass, once for new pods and once for the others.
	passBudget = 50 * time.Millisecond
	// restPerCost keeps the passes to a fifth of the loop's time.
	restPerCost = 4
	// A pod's cause is checked again after recheckAfter, and as much again for each recheckStep pods that wait.
	recheckAfter = 2 * time.Second
	recheckStep  = 500
)

// reviewState is what the last pass over the waiting pods left behind.
type reviewState struct {
	notBefore time.Time
	epoch     uint64
	waiting   int
	// unfinished is set if some pod's cause may be out of date.
	unfinished bool
}

// epoch changes with everything that could change a pod's cause.
func (pl *Placer) epoch() uint64 { return pl.Core.Epoch() + pl.Lot.Ticket() }

// due reports whether a pod's cause is worth looking for.
func (pl *Placer) due(p *core.Pod) bool {
	last := p.Examined
	return last.At.IsZero() || (last.Epoch != pl.epoch() && time.Since(last.At) >= recheckAfter*time.Duration(1+pl.review.waiting/recheckStep))
}

// Review acts on what the last cycle has found, and now and then gives every waiting pod its cause.
func (pl *Placer) Review(idle bool) time.Duration {
	defer pl.yield()
	pl.endTry()
	pl.applyFindings()

	r := &pl.review
	if r.epoch == pl.epoch() && !r.unfinished {
		return dispatcher.Never
	}
	wait := time.Until(r.notBefore)
	if !idle {
		wait += busyInterval
	}
	if wait > 0 {
		return wait
	}
	start := time.Now()
	r.epoch = pl.epoch()
	pl.explainAll(idle)
	pl.applyFindings()
	rest := max(idleInterval, restPerCost*time.Since(start))
	r.notBefore = time.Now().Add(rest)
	return rest
}

func (pl *Placer) applyFindings() {
	findings := pl.findings
	pl.findings = nil
	for _, f := range findings {
		p := f.pod
		if !p.Pending() {
			continue
		}
		p.Examined = core.Examination{At: time.Now(), Epoch: pl.epoch(), Cause: f.cause}
		switch {
		case pl.Core.Preempting(p):
		case f.refusal == nil && f.candidate != nil && pl.Core.Recharge(p, f.candidate):
			pl.Core.Wake()
		case f.cause.Kind == "":
		case f.refusal != nil:
			pl.Core.Withdraw(p, *f.refusal)
		case p.RequiredNode == "":
			// Core would keep a node closed for a pod that can no longer go there.
			if node := p.Reservation(); node != "" && !pl.MayReserve(p, node) {
				pl.Core.Unreserve(p)
			}
		}
		pl.review.unfinished = true
	}
}

func (pl *Placer) explainAll(idle bool) {
	r := &pl.review
	r.unfinished = false
	waiting := 0
	var spentOnNew, spentOnOld time.Duration
	var last *finding
	for p, cause := range pl.Core.Waiting() {
		waiting++
		if (cause.Kind == "" || hasSeveralCharges(p)) && p.Pending() && p.Examined.Epoch != pl.epoch() {
			spent := &spentOnOld
			if p.Examined.At.IsZero() {
				spent = &spentOnNew
			}
			if (idle || p.Tried()) && pl.due(p) && *spent < passBudget {
				start := time.Now()
				last = pl.examine(p, last)
				*spent += time.Since(start)
			} else {
				r.unfinished = true
			}
		}
		pl.Core.Explain(p, mainCause(p, cause))
	}
	r.waiting = waiting
}

// examine diagnoses a pod, unless it is like the one before, which merely waits for room.
func (pl *Placer) examine(p *core.Pod, last *finding) *finding {
	var f *finding
	if last != nil && last.refusal == nil && pl.alike(p, last.pod) {
		f = &finding{pod: p, cause: last.cause}
	} else if t := pl.try(p); t != nil {
		pl.current = nil
		f = pl.diagnose(t)
	} else {
		return last
	}
	p.Examined.Cause = f.cause
	pl.findings = append(pl.findings, f)
	return f
}

// mainCause puts a quota before the cluster, since more nodes would not help.
func mainCause(p *core.Pod, inCore cache.Cause) cache.Cause {
	switch found := p.Examined.Cause; {
	case inCore.Kind != "" && found.Kind != cache.CauseError:
		return inCore
	case found.Kind == "" && p.YieldsTo() != "":
		return cache.Cause{Kind: cache.CauseGang, Gist: "turn", Message: "Waiting for the gang of application " + p.YieldsTo() + " to finish reserving"}
	default:
		return found
	}
}

func (pl *Placer) alike(a, b *core.Pod) bool {
	if a.Application != b.Application || a.TaskGroup != b.TaskGroup || a.Placeholder != b.Placeholder || !a.Size.Equal(b.Size) {
		return false
	}
	one, other := pl.Host.Pod(a.Key), pl.Host.Pod(b.Key)
	return one != nil && other != nil && unconstrained(one) && unconstrained(other) &&
		equality.Semantic.DeepEqual(one.Spec.NodeSelector, other.Spec.NodeSelector) &&
		equality.Semantic.DeepEqual(one.Spec.Affinity, other.Spec.Affinity) &&
		equality.Semantic.DeepEqual(one.Spec.Tolerations, other.Spec.Tolerations)
}

// unconstrained reports whether a pod brings no object of its own for the filters to look at.
func unconstrained(pod *v1.Pod) bool {
	for i := range pod.Spec.Volumes {
		if v := &pod.Spec.Volumes[i]; v.PersistentVolumeClaim != nil || v.Ephemeral != nil {
			return false
		}
	}
	return !devices.UsedBy(pod) && len(pod.Spec.TopologySpreadConstraints) == 0
}
