package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/api"
)

const (
	// The pause between two looks for an answer doubles from the first to the longest.
	firstPause, longestPause = 20 * time.Millisecond, 500 * time.Millisecond
	// withdrawTimeout bounds the deletion of a question, which the scheduler would see to anyway.
	withdrawTimeout = 2 * time.Second
)

// checkScheduler fails if the scheduler does not answer, in which case its objects may be out of date.
func (c *connection) checkScheduler(ctx context.Context) error {
	_, err := c.ask(ctx, api.QuestionSpec{})
	return err
}

// ask puts a question to the scheduler, in the user's name.
func (c *connection) ask(ctx context.Context, spec api.QuestionSpec) (*api.Answer, error) {
	self, err := c.client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("asking the API server who you are: %w", err)
	}
	spec.Asker = self.Status.UserInfo
	question, err := api.Encode(api.NewQuestion(strings.ToLower(rand.Text()), spec))
	if err != nil {
		return nil, err
	}
	resource := api.Resource(api.Questions)
	questions := c.dynamic.Resource(resource).Namespace(c.namespace)
	if _, err := questions.Create(ctx, question, metav1.CreateOptions{}); err != nil {
		return nil, c.explainRefusal(err)
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTimeout)
		defer cancel()
		_ = questions.Delete(ctx, question.GetName(), metav1.DeleteOptions{})
	}()
	return c.await(ctx, question.GetName())
}

func (c *connection) explainRefusal(err error) error {
	switch {
	case strings.Contains(err.Error(), "status unknown for quota"):
		return errors.New("the cluster has yet to count Bridle's questions for their ResourceQuota, which takes up to five minutes after an installation")
	case strings.Contains(err.Error(), "exceeded quota"):
		return fmt.Errorf("too many questions wait in the namespace %s: the scheduler is down, or someone floods it", c.namespace)
	default:
		return c.explain(err, api.Resource(api.Questions))
	}
}

func (c *connection) await(ctx context.Context, name string) (*api.Answer, error) {
	silent := fmt.Errorf("no scheduler in the namespace %s has answered within %s: it is down, starting or busy, or lacks the right to %s. "+
		"See: kubectl --namespace %[1]s get pods", c.namespace, c.timeout, api.Resource(api.Questions).GroupResource())
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout, silent)
	defer cancel()
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
		stored, err := c.dynamic.Resource(api.Resource(api.Questions)).Namespace(c.namespace).Get(ctx, name, metav1.GetOptions{})
		switch {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case apierrors.IsNotFound(err):
			return nil, errors.New("the scheduler has dropped the question, since you have too many at once or it has waited for a minute")
		case err != nil:
			return nil, err
		}
		switch q, err := api.Decode[api.Question](stored); {
		case err != nil:
			return nil, fmt.Errorf("reading the answer: %w", err)
		case q.Status != nil && q.Status.Error != "":
			return nil, errors.New(q.Status.Error)
		case q.Status != nil:
			return q.Status, nil
		}
	}
}

// ask connects, and puts one question.
func (p *plugin) ask(ctx context.Context, spec api.QuestionSpec) (*api.Answer, error) {
	c, err := p.connect(ctx)
	if err != nil {
		return nil, err
	}
	return c.ask(ctx, spec)
}

// namespace returns that of --namespace, or else the kubeconfig's.
func (p *plugin) namespace() (string, error) {
	namespace, _, err := p.kube.ToRawKubeConfigLoader().Namespace()
	return namespace, err
}
