package admission

import (
	"context"
	"fmt"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	"github.com/bridle-scheduler/bridle/pkg/admission/internal/review"
)

const (
	mutationsName   = "yunikorn-admission-controller-mutations"
	validationsName = "yunikorn-admission-controller-validations"
	// webhookTimeout is how long the API server waits for us.
	webhookTimeout = 10 * time.Second
)

// endpoint is how the API server reaches the controller: by URL if that is
// set, else by Service.
type endpoint struct {
	url                baseURL
	namespace, service string
}

func (e endpoint) hosts() []string {
	if e.url.host != "" {
		return []string{e.url.host}
	}
	name := e.service + "." + e.namespace
	return []string{name + ".svc", name}
}

// registration is the wanted state of both webhook configurations.
type registration struct {
	endpoint
	bundle       []byte
	failClosed   bool
	installation installation
	// schedulerNames are those of the configuration.
	schedulerNames []string
}

// apply creates or repairs the configurations. The API server ignores an
// update that changes nothing.
func (r registration) apply(ctx context.Context, client kubernetes.Interface, ownerRole string) error {
	var owners []metav1.OwnerReference
	if ownerRole != "" {
		role, err := client.RbacV1().ClusterRoles().Get(ctx, ownerRole, metav1.GetOptions{})
		if err != nil {
			return fmt.Errorf("read the owner of the webhooks: %w", err)
		}
		owners = []metav1.OwnerReference{{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole", Name: role.Name, UID: role.UID}}
	}

	api := client.AdmissionregistrationV1()
	err := upsert(ctx, api.ValidatingWebhookConfigurations(), r.installation.objectName(validationsName), owners,
		func(c *registrationv1.ValidatingWebhookConfiguration) { c.Webhooks = r.validating() })
	if err != nil {
		return err
	}
	return upsert(ctx, api.MutatingWebhookConfigurations(), r.installation.objectName(mutationsName), owners,
		func(c *registrationv1.MutatingWebhookConfiguration) { c.Webhooks = r.mutating() })
}

func (r registration) mutating() []registrationv1.MutatingWebhook {
	all := registrationv1.MutatingWebhook{
		Name:         "admission-webhook.yunikorn.mutate-pods",
		ClientConfig: r.clientConfig(review.MutatePath),
		Rules: rules([]string{"", "apps", "batch"},
			[]string{"pods", "deployments", "replicasets", "statefulsets", "daemonsets", "jobs", "cronjobs", "replicationcontrollers"}),
		NamespaceSelector:       &metav1.LabelSelector{},
		FailurePolicy:           new(registrationv1.Ignore),
		SideEffects:             new(registrationv1.SideEffectClassNone),
		TimeoutSeconds:          new(int32(webhookTimeout / time.Second)),
		AdmissionReviewVersions: []string{"v1"},
	}
	if !r.failClosed {
		return r.installation.narrow(all, r.schedulerNames)
	}

	// The cluster's own pods, and ours, must be able to start while no replica runs.
	essential := []string{metav1.NamespaceSystem, r.namespace}
	tenants, system := all, all
	tenants.NamespaceSelector, tenants.FailurePolicy = byName(metav1.LabelSelectorOpNotIn, essential...), new(registrationv1.Fail)
	system.NamespaceSelector, system.Name = byName(metav1.LabelSelectorOpIn, essential...), "admission-webhook.yunikorn.mutate-system-pods"
	return append(r.installation.narrow(tenants, r.schedulerNames), r.installation.narrow(system, r.schedulerNames)...)
}

// validating always fails open: the scheduler checks its configuration too.
func (r registration) validating() []registrationv1.ValidatingWebhook {
	return []registrationv1.ValidatingWebhook{{
		Name:                    "admission-webhook.yunikorn.validate-conf",
		ClientConfig:            r.clientConfig(review.ValidatePath),
		Rules:                   rules([]string{""}, []string{"configmaps"}, registrationv1.Delete),
		NamespaceSelector:       byName(metav1.LabelSelectorOpIn, r.namespace),
		FailurePolicy:           new(registrationv1.Ignore),
		SideEffects:             new(registrationv1.SideEffectClassNone),
		TimeoutSeconds:          new(int32(webhookTimeout / time.Second)),
		AdmissionReviewVersions: []string{"v1"},
	}}
}

func (r registration) clientConfig(path string) registrationv1.WebhookClientConfig {
	if r.url.base != "" {
		return registrationv1.WebhookClientConfig{CABundle: r.bundle, URL: new(r.url.base + path)}
	}
	return registrationv1.WebhookClientConfig{
		CABundle: r.bundle,
		Service:  &registrationv1.ServiceReference{Namespace: r.namespace, Name: r.service, Path: &path},
	}
}

func byName(operator metav1.LabelSelectorOperator, namespaces ...string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: v1.LabelMetadataName, Operator: operator, Values: namespaces},
	}}
}

// rules match the creation and the update of some resources, and any further operations.
func rules(groups, resources []string, further ...registrationv1.OperationType) []registrationv1.RuleWithOperations {
	return []registrationv1.RuleWithOperations{{
		Operations: append([]registrationv1.OperationType{registrationv1.Create, registrationv1.Update}, further...),
		Rule:       registrationv1.Rule{APIGroups: groups, APIVersions: []string{"v1"}, Resources: resources},
	}}
}

// store is the part of a typed client that upsert needs.
type store[P metav1.Object] interface {
	Get(context.Context, string, metav1.GetOptions) (P, error)
	Create(context.Context, P, metav1.CreateOptions) (P, error)
	Update(context.Context, P, metav1.UpdateOptions) (P, error)
}

func upsert[T any, P interface {
	*T
	metav1.Object
}](ctx context.Context, objects store[P], name string, owners []metav1.OwnerReference, fill func(P)) error {
	err := retryLostRace(func() error {
		object, err := objects.Get(ctx, name, metav1.GetOptions{})
		missing := apierrors.IsNotFound(err)
		if missing {
			object = new(T)
			object.SetName(name)
		} else if err != nil {
			return err
		}
		object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{"app": "yunikorn"}))
		if owners != nil {
			object.SetOwnerReferences(owners)
		}
		fill(object)
		if missing {
			_, err = objects.Create(ctx, object, metav1.CreateOptions{})
		} else {
			_, err = objects.Update(ctx, object, metav1.UpdateOptions{})
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("register %s: %w", name, err)
	}
	return nil
}

// retryLostRace repeats a read and a write when another replica wrote in between.
func retryLostRace(readAndWrite func() error) error {
	lost := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(wait.Backoff{Steps: 10, Duration: 10 * time.Millisecond, Jitter: 1}, lost, readAndWrite)
}
