package shim

import (
	"context"

	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/pkg/question"
)

// answerQuestions serves the kubectl plugin until ctx ends. Its requests have a rate of their own, so that a flood delays no other report.
func (l *leader) answerQuestions(ctx context.Context) {
	question.Serve(ctx, question.Options{
		Namespace: l.opts.namespace, Client: l.client, Dynamic: l.dynamic, Reports: kube.NewReports(l.limiter, l.log), Kinds: l.kinds, Log: l.log,
		Loop: l.loop, Cycle: l.cycle, Reporter: l.reporter,
	})
}
