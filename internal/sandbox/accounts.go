package sandbox

import (
	"context"
	"fmt"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/rest"

	"github.com/bridle-scheduler/bridle/internal/sandbox/credentials"
)

// Account names a service account.
type Account struct{ Namespace, Name string }

// Rule allows verbs, separated by spaces, on resources of one API group.
func Rule(verbs, group string, resources ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: strings.Fields(verbs), APIGroups: []string{group}, Resources: resources}
}

// CreateAccount creates a service account without rights, in a namespace that exists.
func (c *Cluster) CreateAccount(ctx context.Context, account Account) error {
	return c.Create(ctx, account.Namespace, &v1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: account.Name}})
}

// CreateApacheSchedulerAccount creates yunikorn-admin with the rights that
// Apache YuniKorn's manifests give it, and no more.
func (c *Cluster) CreateApacheSchedulerAccount(ctx context.Context, namespace string) (Account, error) {
	account := Account{namespace, "yunikorn-admin"}
	if err := c.CreateAccount(ctx, account); err != nil {
		return account, err
	}
	for _, role := range []string{"system:kube-scheduler", "system:volume-scheduler"} {
		if err := c.Bind(ctx, account, role); err != nil {
			return account, err
		}
	}
	// The authorizer follows each kind in order, so a later grant in force shows that these are.
	err := c.Grant(ctx, account,
		Rule("get list watch", "scheduling.k8s.io", "priorityclasses"),
		Rule("get list watch", "", "configmaps", "namespaces"),
		Rule("get list watch create patch update delete", "", "pods"))
	if err != nil {
		return account, err
	}
	return account, c.GrantInNamespace(ctx, account, Rule("get list watch update", "", "secrets"))
}

// Grant adds rights in the whole cluster, and returns when they are in force.
func (c *Cluster) Grant(ctx context.Context, account Account, rules ...rbacv1.PolicyRule) error {
	role := &rbacv1.ClusterRole{ObjectMeta: account.newName(), Rules: rules}
	if err := c.Create(ctx, "", role, account.clusterBinding(role.Name)); err != nil {
		return err
	}
	return c.waitUntilAllowed(ctx, account, "", rules)
}

// Bind gives an account a ClusterRole, which comes into force a moment later.
func (c *Cluster) Bind(ctx context.Context, account Account, clusterRole string) error {
	return c.Create(ctx, "", account.clusterBinding(clusterRole))
}

// GrantInNamespace adds rights in the account's own namespace, and returns when they are in force.
func (c *Cluster) GrantInNamespace(ctx context.Context, account Account, rules ...rbacv1.PolicyRule) error {
	role := &rbacv1.Role{ObjectMeta: account.newName(), Rules: rules}
	binding := &rbacv1.RoleBinding{
		ObjectMeta: role.ObjectMeta,
		Subjects:   account.subjects(),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: role.Name},
	}
	if err := c.Create(ctx, account.Namespace, role, binding); err != nil {
		return err
	}
	return c.waitUntilAllowed(ctx, account, account.Namespace, rules)
}

// waitUntilAllowed tries the last verb and resource of each rule.
func (c *Cluster) waitUntilAllowed(ctx context.Context, account Account, namespace string, rules []rbacv1.PolicyRule) error {
	last := func(words []string) string { return strings.Join(words[max(0, len(words)-1):], "") }
	for _, rule := range rules {
		resource, subresource, _ := strings.Cut(last(rule.Resources), "/")
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: serviceaccount.MakeUsername(account.Namespace, account.Name),
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: namespace, Verb: last(rule.Verbs), Group: last(rule.APIGroups),
				Resource: resource, Subresource: subresource, Name: last(rule.ResourceNames),
			},
		}}
		err := wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			answer, err := c.Client.AuthorizationV1().SubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
			return err == nil && answer.Status.Allowed, err
		})
		if err != nil {
			return fmt.Errorf("waiting until %s may use %s: %w", account.Name, resource, err)
		}
	}
	return nil
}

// TokenFor returns a bearer token of an account. With no audience, it is for the API server.
func (c *Cluster) TokenFor(ctx context.Context, account Account, audiences ...string) (string, error) {
	const lifetime = 30 * 24 * time.Hour // of a sandbox that is left running
	spec := authenticationv1.TokenRequestSpec{Audiences: audiences, ExpirationSeconds: new(int64(lifetime.Seconds()))}
	token, err := c.Client.CoreV1().ServiceAccounts(account.Namespace).CreateToken(ctx, account.Name,
		&authenticationv1.TokenRequest{Spec: spec}, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("getting a token for %s: %w", account.Name, err)
	}
	return token.Status.Token, nil
}

// KubeconfigFor writes a kubeconfig for an account and returns its path. The
// server is a fault proxy's URL, or empty for the API server itself.
func (c *Cluster) KubeconfigFor(ctx context.Context, account Account, server string) (string, error) {
	token, err := c.TokenFor(ctx, account)
	if err != nil {
		return "", err
	}
	config := rest.AnonymousClientConfig(c.Config)
	config.BearerToken = token
	if server != "" {
		config.Host = server
	}
	path := c.NewPath(account.Name + ".kubeconfig")
	return path, credentials.WriteKubeconfig(path, config)
}

func (a Account) newName() metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: a.Name + "-" + rand.String(8)}
}

func (a Account) subjects() []rbacv1.Subject {
	return []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: a.Namespace, Name: a.Name}}
}

func (a Account) clusterBinding(role string) *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		ObjectMeta: a.newName(),
		Subjects:   a.subjects(),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
	}
}
