package report

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/api"
	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/cycle"
)

// Fit says what would become of a submission, whose pods must be ours and have no node.
func (r *Reporter) Fit(submission *api.Submission) (fits []api.Fit, err error) {
	objects, err := suppose(submission, r.clock.Now())
	if err != nil {
		return nil, err
	}
	sources := map[types.UID]string{}
	for i, pods := range objects.Pods {
		sources[pods[0].UID] = submission.Templates[i].Source
	}
	// The room of an earlier part of the submission is kept by a hold, which messages would name.
	var earlier []string
	r.cycle.Suppose(objects, func(o *cycle.Outcome) {
		fit := r.describeOutcome(o)
		for _, p := range o.Pods {
			if source, isFirst := sources[p.Object.UID]; isFirst {
				fit.Sources = append(fit.Sources, brief(source))
			}
		}
		if fit.Wait != nil {
			fit.Wait.Message = strings.NewReplacer(earlier...).Replace(fit.Wait.Message)
		}
		if len(o.Places) > 0 {
			earlier = append(earlier, "held for "+o.Unit(len(o.Required)).String(), "taken by "+fit.Sources[0])
		}
		fits = append(fits, fit)
	})
	return fits, nil
}

func (r *Reporter) describeOutcome(o *cycle.Outcome) api.Fit {
	first := o.Pods[0]
	fit := api.Fit{
		Namespace: first.Object.Namespace, Queue: queueOf(r.cycle.Core(), first), Pods: max(len(o.Pods), o.Size()),
		Now: o.Now, Later: len(o.Places) - o.Now, Nodes: describePlaces(o.Places), Victims: r.describePods(o.Victims), CutShort: o.CutShort,
	}
	if first.App != nil {
		fit.User = userOf(first.App)
	}
	if len(o.Required) > 0 {
		all := o.Unit(o.Size())
		if fit.Asks = amounts(all.Least); all.Gang != nil {
			fit.Together = len(o.Required)
		}
	}
	if o.Duplicate {
		fit.Notes = append(fit.Notes, "A gang of this name exists. The answer is for a second one beside it.")
	}
	if !o.LentUntil.IsZero() {
		fit.Notes = append(fit.Notes, "It would borrow room that is held for another job, and be evicted if it outstayed its time limit.")
	}
	switch {
	case o.Rejection != nil:
		fit.Rejection = brief(o.Rejection.Error() + r.noteOnQueue(first.App, o.Rejection))
	case o.Cause.Kind != "":
		fit.Wait = r.explainWait(nil, o.Cause)
	case o.Rest != nil && !o.CutShort:
		fit.Wait = r.explainWait(o.Rest, r.causeOfSupposed(o.Rest))
	}
	if len(o.Places) > 0 {
		if r.describeCost(&fit, o); fit.Wait != nil {
			r.restOnly(&fit, o.Rest)
		}
	}
	return fit
}

// noteOnQueue names the queue that an application asks for, which core leaves out when no placement rule takes it.
func (r *Reporter) noteOnQueue(app *cache.Application, rejection error) string {
	if app.Queue == "" || !strings.Contains(rejection.Error(), "no placement rule matched") {
		return ""
	}
	note, path := ". It asks for the queue "+app.Queue, strings.ToLower(app.Queue)
	if !r.HasQueue(path) && !r.HasQueue(api.RootQueue+"."+path) {
		return note + ", which does not exist"
	}
	return note + ", which must be an active leaf whose ACL admits user " + userOf(app)
}

// restOnly is for pods of which some would start. The unit that was refused has those too, which must not count against the others.
func (r *Reporter) restOnly(fit *api.Fit, refused *cache.Unit) {
	w := fit.Wait
	w.Never, w.Nodes = false, api.Some[api.Shortfall]{}
	if _, counted, found := strings.Cut(w.Message, " members fit: "); found {
		_, reason, _ := strings.Cut(counted, " ") // The count includes the pods that would start by preempting.
		w.Message = "No node would be left for the next pod: " + reason
	}
	if w.Limit != nil {
		for name := range w.Limit.Asks {
			if all, known := fit.Asks[name]; known {
				w.Limit.Asks[name] = all
			}
		}
	}
	w.Help = r.advise(w, refused)
}

func (r *Reporter) causeOfSupposed(u *cache.Unit) cache.Cause {
	if quota := newQuotas(r.cycle.Core()).causeOf(u); quota.Kind != "" {
		return quota
	}
	return cmp.Or(u.Verdict.Diagnosis.Cause, cache.Cause{Kind: cache.CauseCluster, Message: "No plan was found for all of its pods"})
}

func (r *Reporter) describeCost(fit *api.Fit, o *cycle.Outcome) {
	queue := r.cycle.Core().QueueOf(o.Pods[0].App)
	if fit.Later > 0 && o.Required[0].RequiredNode == "" {
		fit.Delay = metav1.Duration{Duration: queue.PreemptionDelay}
	}
	var total workload.Resources
	for _, place := range o.Places {
		total = total.Add(place.Size)
	}
	used := queue.Used().Add(total)
	for _, p := range o.Victims {
		if r.cycle.Core().QueueOf(p.App) == queue {
			used = used.Sub(p.Size)
		}
	}
	over := slices.DeleteFunc(used.Above(queue.Guaranteed), func(name string) bool { return total[name] == 0 })
	fit.Borrows = amounts(only(over, used.Sub(queue.Guaranteed)))
}
