package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/bridle-scheduler/bridle/internal/api"
)

func (p *plugin) jobsCommand() *cobra.Command {
	var question api.JobsQuestion
	var everywhere bool
	command := &cobra.Command{
		Use:   "jobs",
		Short: "List running and waiting jobs, with their places in line",
		Long: `List running and waiting jobs, with their places in line.

A job is the pods of a PodGroup, of a named application or of a controller, or else a single pod.
Jobs in namespaces whose pods you may not list are summed up by queue.`,
		Example: "  kubectl bridle jobs --all-namespaces --queue root.research",
		Args:    cobra.NoArgs,
	}
	o := addOutputFlag(command)
	command.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "List the jobs of all namespaces")
	command.Flags().StringVar(&question.Queue, "queue", "", "List only the jobs in this queue and below it, such as root.research")
	cobra.CheckErr(command.RegisterFlagCompletionFunc("queue", p.completeQueue))
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		if question.Queue != "" {
			question.Queue = fullPath(question.Queue)
		}
		if !everywhere {
			if question.Namespace, err = p.namespace(); err != nil {
				return err
			}
		}
		answer, err := p.ask(command.Context(), api.QuestionSpec{Jobs: &question})
		if err != nil {
			return err
		}
		list := cmp.Or(answer.Jobs, &api.JobList{})
		slices.SortStableFunc(list.Items, func(a, b api.Job) int {
			return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(min(a.Waiting, 1), min(b.Waiting, 1)), cmp.Compare(uint(a.Place-1), uint(b.Place-1)))
		})
		return show(p.Out, o, list, func() error {
			p.noteOnJobs(list, question)
			return writeJobs(p.Out, list, answer.Time.Time, everywhere, o.wide())
		})
	}
	return command
}

// noteOnJobs says what the table leaves out.
func (p *plugin) noteOnJobs(list *api.JobList, question api.JobsQuestion) {
	others := 0
	for _, totals := range list.Others {
		others += totals.Jobs
	}
	where := ""
	if question.Queue != "" {
		where = " in queue " + printable(question.Queue)
	}
	switch {
	case list.Total > len(list.Items):
		fmt.Fprintf(p.ErrOut, "These are %d of %d jobs, without the tails of the lines. Narrow the list with --namespace or --queue.\n", len(list.Items), list.Total)
	case list.Total > 0:
	case question.Namespace != "" && others > 0:
		fmt.Fprintf(p.ErrOut, "No jobs%s in the namespace %s. Other namespaces have %d; see --all-namespaces.\n", where, question.Namespace, others)
	case others == 0:
		fmt.Fprintf(p.ErrOut, "No jobs%s.\n", where)
	}
}

func writeJobs(w io.Writer, list *api.JobList, now time.Time, everywhere, wide bool) error {
	rows := [][]string{{"NAMESPACE", "JOB", "QUEUE", "RUNNING", "USES", "WAITS FOR", "PLACE", "CAUSE", "LATEST START", "AGE", "KIND", "USER", "PRIORITY", "MESSAGE"}}
	const narrow = 10
	for _, j := range list.Items {
		place := ""
		if j.Place > 0 {
			place = strconv.Itoa(j.Place)
		}
		rows = append(rows, []string{
			j.Namespace, j.Name, j.Queue, fmt.Sprint(j.Running, "/", j.Running+j.Waiting), amountsText(j.Uses, wide), amountsText(j.Asks, wide),
			place, j.Cause, until(now, j.LatestStart), since(now, j.Created.Time), j.Kind, j.User, fmt.Sprint(j.Priority), j.Message,
		})
	}
	for _, sum := range list.Others {
		if everywhere {
			rows = append(rows, append([]string{
				"(others)", "(" + count(sum.Jobs, "job") + ")", sum.Queue, fmt.Sprint(sum.Running, "/", sum.Running+sum.Waiting),
				amountsText(sum.Uses, wide), amountsText(sum.Asks, wide),
			}, make([]string, len(rows[0]))...)[:len(rows[0])])
		}
	}
	if len(rows) == 1 {
		return nil
	}
	for i := range rows {
		if !wide {
			rows[i] = rows[i][:narrow]
		}
		if !everywhere {
			rows[i] = rows[i][1:]
		}
		for at, cell := range rows[i] {
			rows[i][at] = orDash(cell)
		}
	}
	return writeTable(w, rows)
}
