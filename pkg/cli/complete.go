package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/api"
)

// completionTimeout keeps a scheduler that is down from holding up the shell.
const completionTimeout = 5 * time.Second

// offer completes with the words that begin with what has been typed. A completion has no way to show an error.
func offer(words []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	words = slices.DeleteFunc(words, func(word string) bool {
		return !strings.HasPrefix(word, typed) || word != printable(word) || strings.Contains(word, "\n")
	})
	slices.Sort(words)
	return slices.Compact(words), cobra.ShellCompDirectiveNoFileComp
}

func (p *plugin) completeSubjects(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	kind, _, hasKind := strings.Cut(typed, "/")
	if len(args) > 0 {
		return offer(nil, typed)
	} else if !hasKind {
		kinds, directive := offer([]string{"job/", "pod/"}, typed)
		return kinds, directive | cobra.ShellCompDirectiveNoSpace
	}
	ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
	defer cancel()
	namespace, _ := p.namespace()
	c, err := p.connect(ctx)
	if err != nil {
		return offer(nil, typed)
	}
	var names []string
	if subject, _ := parseSubject(kind + "/name"); subject.Pod {
		if pods, err := c.client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{}); err == nil {
			for _, pod := range pods.Items {
				names = append(names, kind+"/"+pod.Name)
			}
		}
	} else if answer, err := c.ask(ctx, api.QuestionSpec{Jobs: &api.JobsQuestion{Namespace: namespace}}); err == nil && answer.Jobs != nil {
		for _, job := range answer.Jobs.Items {
			names = append(names, kind+"/"+job.Name)
		}
	}
	return offer(names, typed)
}

func (p *plugin) completeNamespaces(command *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var names []string
	if c, err := p.connect(command.Context()); err == nil {
		if namespaces, err := c.client.CoreV1().Namespaces().List(command.Context(), metav1.ListOptions{}); err == nil {
			for _, namespace := range namespaces.Items {
				names = append(names, namespace.Name)
			}
		}
	}
	return offer(names, typed)
}

func (p *plugin) completeContexts(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	config, _ := p.kube.ToRawKubeConfigLoader().RawConfig()
	return offer(slices.Collect(maps.Keys(config.Contexts)), typed)
}
