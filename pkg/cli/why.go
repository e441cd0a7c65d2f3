package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
		} else if answer.Why == nil {
			return c.explainUnknown(command.Context(), question)
		}
		return show(p.Out, o, answer.Why, func() error {
			s := &sheet{now: answer.Time.Time, wide: o.wide()}
			s.explanation(question, answer.Why)
			_, err := io.WriteString(p.Out, s.String())
			return err
		})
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

// explainUnknown looks, with the user's rights, for why the scheduler knows no pod of a name.
func (c *connection) explainUnknown(ctx context.Context, q api.WhyQuestion) error {
	name := qualified(q.Namespace, q.Name)
	if q.Pod {
		switch pod, err := c.client.CoreV1().Pods(q.Namespace).Get(ctx, q.Name, metav1.GetOptions{}); {
		case err != nil:
			return fmt.Errorf("%w in the namespace %s", err, q.Namespace)
		case pod.Status.Phase == v1.PodSucceeded || pod.Status.Phase == v1.PodFailed:
			return fmt.Errorf("pod %s has ended: %s", name, strings.TrimSpace(fmt.Sprint(pod.Status.Phase, " ", pod.Status.Reason, " ", pod.Status.Message)))
		default:
			return fmt.Errorf("this scheduler does not have pod %s, which names the scheduler %q", name, pod.Spec.SchedulerName)
		}
	}
	switch job, err := c.client.BatchV1().Jobs(q.Namespace).Get(ctx, q.Name, metav1.GetOptions{}); {
	case err != nil:
		return fmt.Errorf("no running or waiting pod in the namespace %s belongs to a job %q; see: kubectl bridle jobs", q.Namespace, q.Name)
	case job.Spec.Suspend != nil && *job.Spec.Suspend:
		return fmt.Errorf("job %s is suspended, so it has no pods", name)
	case job.Status.Active > 0:
		return fmt.Errorf("this scheduler does not have the pods of job %s, whose template names the scheduler %q", name, job.Spec.Template.Spec.SchedulerName)
	default:
		return fmt.Errorf("job %s has no running or waiting pod (%d have succeeded, %d have failed); see: kubectl describe job %s", name, job.Status.Succeeded, job.Status.Failed, q.Name)
	}
}

func (s *sheet) explanation(q api.WhyQuestion, e *api.Explanation) {
	subject, j := "Job "+qualified(q.Namespace, q.Name), e.Job
	if q.Pod {
		subject = "Pod " + qualified(q.Namespace, q.Name)
	}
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
