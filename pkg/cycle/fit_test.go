package cycle_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"

	questions "github.com/bridle-scheduler/bridle/internal/api"
)

// preemptionWait outlasts the preemption.delay of the random clusters.
const preemptionWait = 6 * time.Second

// Each cluster is played twice, and in one of the two every question is asked before each new job.
func TestFitForetellsAndAskingChangesNothing(t *testing.T) {
	var sum foretold
	// Attempts that fail race each other, so two plays of them may differ.
	faults := regexp.MustCompile(` fail(pre)?bind=\d+`)
	for seed := *firstSeed; seed < *firstSeed+*seeds*2/3; seed++ {
		script := faults.ReplaceAllString(strings.Join(randomScript(uint64(seed)), "\n"), "")
		asking := &asker{asks: true, foretold: &sum}
		want, got := play(t, script, (&asker{}).follow), play(t, script, asking.follow)
		if diff := cmp.Diff(want.transcript, got.transcript); diff != "" || (got.broken == nil) != (want.broken == nil) {
			t.Errorf("seed %d: asking has changed the outcome (-without +with):\n%s\n%v", seed, diff, got.broken)
		}
		if len(asking.mistakes) > 0 {
			t.Errorf("seed %d: %s\n\n%s", seed, strings.Join(asking.mistakes, "\n"), got.transcript)
		}
	}
	t.Logf("foretold: %+v", sum)
	if *seeds >= 50 && min(sum.whole, sum.inPart, sum.none, sum.placed, sum.victims, sum.noVictims) == 0 {
		t.Error("the random clusters have left a kind of answer untried")
	}
}

// foretold counts the answers that were held against what then happened.
type foretold struct{ whole, inPart, none, placed, victims, noVictims int }

type asker struct {
	*simulation
	*foretold
	asks     bool
	mistakes []string
}

func (a *asker) follow(s *simulation) { a.simulation, s.beforePods = s, a.beforePods }

func (a *asker) runFor(length time.Duration) {
	synctest.Wait()
	a.oracle.disturbed("pod")
	a.run(length)
}

func (a *asker) beforePods(template *v1.Pod, count int) (afterwards func()) {
	stem, app := template.Name, template.Labels[yunikorn+"app-id"]
	// The answer for a pod that joins a gang which has pods already is for a second gang.
	if a.scheduler == nil || template.Spec.SchedulerName != "yunikorn" || slices.ContainsFunc(a.pods, func(p *pod) bool { return p.app == "ns/"+app && p.taskGroup != "" }) {
		return func() {}
	}
	a.runFor(0)
	var fit questions.Fit
	if a.asks {
		fit = a.ask(template, count)
	}
	logged, last, besideHolds := len(a.log), a.numbers[stem]+count, len(a.scheduler.cycle.Cache().Holds()) > 0
	return func() {
		a.runFor(0)
		nodes, bound := map[string]int{}, 0
		for _, e := range a.log[logged:] {
			if _, number := splitName(e.name); e.what == "bound" && named(e.name, stem) && number <= last {
				nodes[strings.TrimPrefix(e.detail, "on ")]++
				bound++
			}
		}
		// A gang that lacks members waits a second for them.
		compares := a.asks && fit.Pods == count
		if compares {
			a.compareStart(stem, fit, bound, nodes, besideHolds)
		}
		if bound < count {
			if a.runFor(preemptionWait); compares {
				a.compareVictims(stem, fit, a.log[logged:])
			}
		}
	}
}

func (a *asker) ask(template *v1.Pod, count int) questions.Fit {
	reporter := a.scheduler.reporter
	for job := range reporter.Jobs("") {
		if reporter.Why(questions.WhyQuestion{Namespace: job.Namespace, Name: job.Name}) == nil {
			a.mistakes = append(a.mistakes, "why does not know the job "+job.Name)
		}
	}
	one := questions.Template{Source: template.Name, Replicas: count, IndexLabel: rankKey, Pod: *template.DeepCopy()}
	if job := a.jobs[template.Name]; job != nil && !a.hidesJobs && job.Spec.ActiveDeadlineSeconds != nil {
		one.Pod.Spec.ActiveDeadlineSeconds = job.Spec.ActiveDeadlineSeconds // As the plugin does.
	}
	// The second of two templates is planned beside the room of the first, which must be given back too.
	_, err := reporter.Fit(&questions.Submission{Templates: []questions.Template{one, one}})
	must(err)
	fits, err := reporter.Fit(&questions.Submission{Templates: []questions.Template{one}})
	must(err)
	return fits[0]
}

func (a *asker) compareStart(stem string, fit questions.Fit, bound int, nodes map[string]int, besideHolds bool) {
	switch fit.Now {
	case 0:
		a.none++
	case fit.Pods:
		a.whole++
	default:
		a.inPart++
	}
	least, most, together := fit.Now, fit.Now, max(1, fit.Together)
	if fit.Later > 0 && fit.Delay.Duration == 0 {
		most += fit.Later // Victims without a grace period go at once.
	} else if besideHolds && fit.Now >= together {
		least, most = together, fit.Pods // Each start changes core's order, and with it the holds that keep the next pod out.
	}
	if bound < least || bound > most {
		a.mistakes = append(a.mistakes, fmt.Sprintf("%d pods of %s have started at once, but the answer was %s", bound, stem, asJSON(fit)))
	} else if fit.Now == fit.Pods && together == fit.Pods {
		// Pods that start one by one move core's order of nodes as they go.
		if a.placed++; slices.ContainsFunc(fit.Nodes.Items, func(p questions.Placement) bool { return nodes[p.Node] != p.Pods }) {
			a.mistakes = append(a.mistakes, fmt.Sprintf("%s is on %v, but the answer was %+v", stem, nodes, fit.Nodes))
		}
	}
}

// compareVictims holds only for a single unit, and while nothing else happens before its preemption.
func (a *asker) compareVictims(stem string, fit questions.Fit, log []entry) {
	var got, want []string
	for _, e := range log {
		_, by, _ := strings.Cut(e.detail, "ns/")
		if by, _, _ = strings.Cut(by, " "); e.what == "evicted" && named(by, stem) {
			got = append(got, e.name)
		} else if got == nil && (e.what != "bound" || !named(e.name, stem)) {
			return
		} else if got != nil && e.what != "PodPreempted" {
			break
		}
	}
	for _, victim := range fit.Victims.Items {
		want = append(want, victim.Name)
	}
	switch {
	case fit.Delay.Duration >= preemptionWait:
		return
	case len(got)+len(want) == 0:
		a.noVictims++
		return
	case max(1, fit.Together) < fit.Pods && len(got) > 0 && len(want) > 0:
		return
	}
	slices.Sort(got)
	slices.Sort(want)
	if a.victims++; !slices.Equal(got, want) {
		a.mistakes = append(a.mistakes, fmt.Sprintf("%s has preempted %v, but the answer was %s", stem, got, asJSON(fit)))
	}
}

func asJSON(fit questions.Fit) []byte {
	text, err := json.Marshal(fit)
	must(err)
	return text
}
