// Package question serves the kubectl plugin. It takes Question objects from the API server,
// has the reports answer them on the loop, and keeps from each asker what it may not see. It
// bounds the share of the loop's time and of the API server's that this takes.
//
// It is not for import from outside Bridle.
package question

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/bridle-scheduler/bridle/internal/api"
	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/pkg/cycle"
	"github.com/bridle-scheduler/bridle/pkg/dispatcher"
	"github.com/bridle-scheduler/bridle/pkg/report"
)

const (
	// An answer is followed by a rest of restPerCost times what it has cost the loop, and of minRest at least.
	restPerCost, minRest = 9, 100 * time.Millisecond
	sweepInterval        = time.Second
)

// Options are what a Server needs. Both clients must go through the Limiter of Reports.
type Options struct {
	Namespace string
	Client    kubernetes.Interface
	Dynamic   dynamic.Interface
	Reports   *kube.Reports
	Kinds     *kube.OptionalKinds
	Log       *zap.Logger
	// Loop owns Cycle and Reporter.
	Loop     *dispatcher.Loop
	Cycle    *cycle.Cycle
	Reporter *report.Reporter
}

// Server answers one question at a time.
type Server struct {
	Options
	questions dynamic.ResourceInterface
	inbox     *inbox
	// cost is how long the present answer has kept the loop.
	cost time.Duration
}

// Serve answers until ctx ends. Without the definition or the rights it waits for them.
func Serve(ctx context.Context, opts Options) {
	s := &Server{Options: opts, questions: opts.Dynamic.Resource(api.Resource(api.Questions)).Namespace(opts.Namespace), inbox: newInbox()}
	s.Kinds.Follow(ctx, kube.OptionalKind{
		Versions: []schema.GroupVersionResource{api.Resource(api.Questions)}, Namespace: s.Namespace,
		Trim: trim, Set: s.inbox.set, Remove: s.inbox.remove,
		Changed: func(_ kube.Served, err error) {
			if err != nil {
				s.Log.Info("kubectl bridle gets no answers, since questions.bridle.dev cannot be read", zap.Bool("forbidden", apierrors.IsForbidden(err)))
			}
		},
	})
	go wait.UntilWithContext(ctx, s.sweep, sweepInterval)
	for name, ok := s.inbox.next(ctx); ok; name, ok = s.inbox.next(ctx) {
		s.cost = 0
		if err := s.handle(s.Reports.Turn(ctx), name); err != nil && !apierrors.IsNotFound(err) && ctx.Err() == nil {
			s.Log.Warn("A question went unanswered", zap.Error(err))
		}
		select {
		case <-time.After(max(minRest, s.cost*restPerCost)):
		case <-ctx.Done():
		}
	}
}

func (s *Server) handle(ctx context.Context, name string) error {
	stored, err := s.questions.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	q, err := api.Decode[api.Question](stored)
	answer := &api.Answer{}
	if err == nil {
		err = s.answer(ctx, q.Spec, answer)
	}
	if err != nil {
		answer = &api.Answer{Error: err.Error()}
	}
	answer.Time = metav1.Now()
	// The UID keeps the answer from a later question that someone else has put under the same name.
	patch, err := json.Marshal(struct {
		metav1.ObjectMeta `json:"metadata"`
		Status            *api.Answer `json:"status"`
	}{metav1.ObjectMeta{UID: stored.GetUID()}, answer})
	if err == nil {
		_, err = s.questions.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	}
	return err
}

func (s *Server) answer(ctx context.Context, q api.QuestionSpec, answer *api.Answer) error {
	if q.Jobs == nil && q.Why == nil && q.Fit == "" {
		return s.onLoop(ctx, func() {})
	}
	if err := s.checkPolicy(ctx); err != nil {
		return err
	}
	a, err := newAsker(ctx, s.Client, q.Asker)
	switch {
	case err != nil:
	case q.Jobs != nil:
		answer.Jobs, err = s.jobs(ctx, a, *q.Jobs)
	case q.Why != nil:
		answer.Why, err = s.why(ctx, a, *q.Why)
	default:
		answer.Fit, err = s.fit(ctx, a, q.Fit)
	}
	return err
}

// onLoop turns a panic into an error, since no API server has validated the pods of a question.
func (s *Server) onLoop(ctx context.Context, read func()) error {
	type result struct {
		cost time.Duration
		err  error
	}
	got, err := dispatcher.Query(ctx, s.Loop, func() (r result) {
		defer func(start time.Time) {
			if cause := recover(); cause != nil {
				s.Log.Error("An answer panicked", zap.String("cause", fmt.Sprint(cause)), zap.ByteString("stack", debug.Stack()))
				r.err = errors.New("the scheduler could not work out the answer; its log says why")
			}
			r.cost = time.Since(start)
		}(time.Now())
		s.Cycle.Settle()
		read()
		return r
	})
	s.cost += got.cost
	return errors.Join(err, got.err)
}

// sweep deletes the questions that their askers have left behind, and all of whoever has too many.
func (s *Server) sweep(ctx context.Context) {
	expired, flooders := s.inbox.rubbish()
	var err error
	for _, user := range flooders {
		theirs := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.asker.username", user).String()}
		err = cmp.Or(s.questions.DeleteCollection(s.Reports.Turn(ctx), metav1.DeleteOptions{}, theirs), err)
	}
	for _, name := range expired {
		if failure := s.questions.Delete(s.Reports.Turn(ctx), name, metav1.DeleteOptions{}); !apierrors.IsNotFound(failure) {
			err = cmp.Or(failure, err)
		}
	}
	if err != nil && ctx.Err() == nil {
		s.Log.Debug("Old questions could not be deleted", zap.Error(err))
	}
}
