package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle-scheduler/bridle/internal/api"
)

func (p *plugin) whyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "why (pod/NAME | job/NAME)",
		Short: "Say why a pod or a job waits, or who has preempted it, and what would help",
		Long: `Say why a pod or a job waits, or who has preempted it, and what would help.

A job's name is one that "jobs" lists, or that of a Job, a Deployment, a PodGroup or an application.`,
		Example:           "  kubectl bridle why job/train\n  kubectl bridle why pod/train-0-x7k2p --namespace research",
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: p.completeSubjects,
	}
	o := addOutputFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		question, err := parseSubject(strings.Join(args, "/"))
		if err != nil {
			return err
		}
		if question.Namespace, err = p.namespace(); err != nil {
			return err
		}
		c, err := p.connect(command.Context())
		if err != nil {
			return err
		}
		answer, err := c.ask(command.Context(), api.QuestionSpec{Why: &question})
		if err != nil {
			return err
		}
		s := &sheet{now: answer.Time.Time, wide: o.wide()}
		write := func() error {
			_, err := io.WriteString(p.Out, s.String())
			return err
		}
		if answer.Why != nil {
			s.explanation(question, answer.Why)
			return show(p.Out, o, answer.Why, write)
		}
		absent, err := c.explainAbsence(command.Context(), question)
		if err != nil {
			return err
		}
		s.absence(question, absent)
		return show(p.Out, o, absent, write)
	}
	return command
}

// parseSubject takes the kinds as kubectl spells them, such as jobs or job.batch.
func parseSubject(subject string) (api.WhyQuestion, error) {
	kind, name, _ := strings.Cut(subject, "/")
	kind, _, _ = strings.Cut(strings.ToLower(kind), ".")
	kind = strings.TrimSuffix(kind, "s")
	isPod := kind == "pod" || kind == "po"
	if name == "" || (!isPod && !slices.Contains([]string{"job", "podgroup", "application", "app", "deployment", "deploy", "statefulset"}, kind)) {
		return api.WhyQuestion{}, fmt.Errorf("%q is neither pod/NAME nor job/NAME", subject)
	}
	return api.WhyQuestion{Name: name, Pod: isPod}, nil
}

func subjectOf(q api.WhyQuestion) string {
	if q.Pod {
		return "Pod " + qualified(q.Namespace, q.Name)
	}
	return "Job " + qualified(q.Namespace, q.Name)
}

func (s *sheet) explanation(q api.WhyQuestion, e *api.Explanation) {
	subject, j := subjectOf(q), e.Job
	if j == nil {
		s.headline("%s was preempted, and has gone.", subject)
	} else {
		s.headline("%s %s.", subject, s.standing(j, e))
		s.fact("Runs on", placesText(e.RunsOn))
		s.fact("Uses", api.Text(j.Uses))
		s.fact("Waits for", api.Text(j.Asks))
	}
	list(s, "Preempted", e.Preempted, func(p api.Preemption) []string { return []string{p.Pod, since(s.now, p.Time.Time) + " ago", p.Message} })
	if e.Wait != nil {
		s.wait(e.Wait)
	}
}

func (s *sheet) standing(j *api.Job, e *api.Explanation) string {
	text := "has waited " + since(s.now, j.Created.Time)
	switch {
	case e.Wait == nil:
		return "runs in queue " + j.Queue
	case j.Running > 0:
		text = fmt.Sprintf("runs %d of its %d pods", j.Running, j.Running+j.Waiting)
	}
	switch {
	case e.Wait.Never:
		return fmt.Sprintf("%s in queue %s, and cannot start as things are, even in an empty cluster", text, j.Queue)
	case e.Wait.Cause == "binding":
		return text + ", and has its room"
	case j.Place > 0:
		return fmt.Sprintf("%s, and is number %d in line in queue %s", text, j.Place, j.Queue)
	default:
		return text + ", and is not in line yet"
	}
}
