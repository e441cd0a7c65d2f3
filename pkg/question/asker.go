package question

import (
	"context"
	"errors"
	"fmt"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/kubernetes"

	"github.com/bridle-scheduler/bridle/internal/api"
)

const (
	// forgeryMessage is how the chart's policy refuses a question in another's name.
	forgeryMessage = "spec.asker must be your own identity"
	// maxReviews bounds the namespaces that one answer asks the API server about. The jobs of further ones stay nameless.
	maxReviews = 200
)

// checkPolicy fails unless the API server refuses a forged asker. Without that, no asker can be believed.
func (s *Server) checkPolicy(ctx context.Context) error {
	forged, err := api.Encode(api.NewQuestion("probe-"+rand.String(26), api.QuestionSpec{Asker: authenticationv1.UserInfo{Username: "bridle:forged"}}))
	if err != nil {
		return err
	}
	switch _, err = s.questions.Create(ctx, forged, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); {
	case err == nil:
		return errors.New("the scheduler cannot tell who asks, since the ValidatingAdmissionPolicy bridle-tenant of its chart is not in force")
	case !strings.Contains(err.Error(), forgeryMessage):
		return fmt.Errorf("the scheduler cannot tell who asks: %w", err)
	default:
		return nil
	}
}

// asker is a user's rights, for one question.
type asker struct {
	authenticationv1.UserInfo
	client kubernetes.Interface
	// seesAll is set if it may list the pods of every namespace. Otherwise visible has those that have been asked about.
	seesAll bool
	visible map[string]bool
}

func newAsker(ctx context.Context, client kubernetes.Interface, user authenticationv1.UserInfo) (a *asker, err error) {
	a = &asker{UserInfo: user, client: client, visible: map[string]bool{}}
	a.seesAll, err = a.may(ctx, "list", metav1.NamespaceAll)
	return a, err
}

// may asks the API server about a right to pods.
func (a *asker) may(ctx context.Context, verb, namespace string) (bool, error) {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: a.Username, UID: a.UID, Groups: a.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: verb, Resource: "pods"},
	}}
	for key, values := range a.Extra {
		review.Spec.Extra[key] = authorizationv1.ExtraValue(values)
	}
	review, err := a.client.AuthorizationV1().SubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
	if err != nil {
		return false, fmt.Errorf("the scheduler cannot check your rights: %w", err)
	}
	return review.Status.Allowed, nil
}

func (a *asker) require(ctx context.Context, verb, namespace string) error {
	allowed, err := a.may(ctx, verb, namespace)
	if err == nil && !allowed {
		err = fmt.Errorf("user %q may not %s pods in the namespace %.100q", a.Username, verb, namespace)
	}
	return err
}

// sees reports whether the asker may know the names of a namespace's pods. In doubt it may not.
func (a *asker) sees(ctx context.Context, namespace string) bool {
	if _, asked := a.visible[namespace]; !asked && !a.seesAll && len(a.visible) < maxReviews {
		a.visible[namespace], _ = a.may(ctx, "list", namespace)
	}
	return a.seesAll || a.visible[namespace]
}
