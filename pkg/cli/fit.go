package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/bridle-scheduler/bridle/internal/api"
)

func (p *plugin) fitCommand() *cobra.Command {
	var files resource.FilenameOptions
	command := &cobra.Command{
		Use:   "fit -f FILE",
		Short: "Say whether the pods of a file would start now, where, and at whose cost",
		Long: `Say whether the pods of a file would start now, where, and at whose cost. Nothing is created.

The file may have Pods, Jobs, CronJobs, Deployments, ReplicaSets and StatefulSets, with their
PodGroups, ResourceClaims and ResourceClaimTemplates. You need the right to create pods.`,
		Example: "  kubectl bridle fit -f train.yaml\n  helm template ./chart | kubectl bridle fit -f -",
		Args:    cobra.NoArgs,
	}
	o := addOutputFlag(command)
	command.Flags().StringSliceVarP(&files.Filenames, "filename", "f", nil, "A file or a directory of manifests, or - for the standard input")
	command.Flags().BoolVarP(&files.Recursive, "recursive", "R", false, "Read the directories below those of -f too")
	cobra.CheckErr(errors.Join(command.MarkFlagRequired("filename"), command.MarkFlagFilename("filename", "yaml", "yml", "json")))
	command.RunE = func(command *cobra.Command, _ []string) error {
		objects, err := p.readObjects(files)
		if err != nil {
			return err
		}
		c, err := p.connect(command.Context())
		if err != nil {
			return err
		}
		submission, err := c.submit(command.Context(), objects, func(note string) { fmt.Fprintln(p.ErrOut, "Note:", printable(note)) })
		if err != nil {
			return err
		}
		text, err := json.Marshal(submission)
		if err != nil {
			return err
		} else if len(text) > api.MaxSubmissionBytes {
			return fmt.Errorf("the pods, groups and claims come to %d KiB, and one question may have %d KiB", len(text)>>10, api.MaxSubmissionBytes>>10)
		}
		answer, err := c.ask(command.Context(), api.QuestionSpec{Fit: string(text)})
		if err != nil {
			return err
		}
		return show(p.Out, o, api.Some[api.Fit]{Items: answer.Fit, Total: len(answer.Fit)}, func() error {
			var sheets []string
			for _, fit := range answer.Fit {
				s := &sheet{now: answer.Time.Time, wide: o.wide()}
				s.fit(fit)
				sheets = append(sheets, s.String())
			}
			_, err := io.WriteString(p.Out, strings.Join(sheets, "\n"))
			return err
		})
	}
	return command
}

func (s *sheet) fit(f api.Fit) {
	sources := f.Sources[0]
	if len(f.Sources) > 1 {
		sources = fmt.Sprintf("The gang of %s and %d more", sources, len(f.Sources)-1)
	}
	s.headline("%s %s.", sources, verdict(f))
	s.fact("Cause", f.Rejection)
	if f.Queue != "" {
		s.fact("Queue", fmt.Sprintf("%s, as user %s", f.Queue, f.User))
	}
	if f.Together > 1 && f.Together == f.Pods {
		s.fact("Pods", fmt.Sprint(f.Pods, ", which must start together"))
	} else if f.Together > 1 {
		s.fact("Pods", fmt.Sprintf("%d, of which %d must start together", f.Pods, f.Together))
	} else if f.Pods > 1 {
		s.fact("Pods", fmt.Sprint(f.Pods))
	}
	s.fact("Asks for", api.Text(f.Asks))
	s.fact("Would run on", placesText(f.Nodes))
	s.pods("Would preempt", f.Victims)
	if len(f.Borrows) > 0 {
		s.fact("Borrows", api.Text(f.Borrows)+" beyond its queue's guarantee, which others may preempt")
	}
	if f.Wait != nil {
		s.wait(f.Wait)
	}
	s.fact("Note", f.Notes...)
}

func verdict(f api.Fit) string {
	later := "after " + duration.HumanDuration(f.Delay.Duration) + ", by preempting " + count(f.Victims.Total, "pod")
	if f.Victims.Total == 0 {
		later = "after " + duration.HumanDuration(f.Delay.Duration) + ", in room that its queue is owed"
	}
	switch {
	case f.Rejection != "":
		return "would be rejected"
	case f.Now == f.Pods:
		return "would start now"
	case f.Later == f.Pods:
		return "would start " + later
	case f.CutShort:
		return fmt.Sprintf("would start at least %d of its %d pods. The search was cut short to spare the scheduler; ask about less at a time", f.Now+f.Later, f.Pods)
	case f.Now+f.Later == 0 && f.Wait != nil && f.Wait.Never:
		return "would not start as things are, even in an empty cluster"
	case f.Now+f.Later == 0:
		return "would wait"
	}
	var parts []string
	if f.Now > 0 {
		parts = append(parts, fmt.Sprintf("%d of its %d pods now", f.Now, f.Pods))
	}
	if f.Later > 0 {
		parts = append(parts, count(f.Later, "pod")+" "+later)
	}
	text := "would start " + strings.Join(parts, ", and ")
	if rest := f.Pods - f.Now - f.Later; rest > 0 {
		text += fmt.Sprintf(". %d would wait", rest)
	}
	return text
}
