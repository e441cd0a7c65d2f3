package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/bridle-scheduler/bridle/internal/api"
)

// usualNamespace is where the manual installs Bridle.
const usualNamespace = "yunikorn"

// connection reaches one installation of Bridle with the user's rights.
type connection struct {
	client  kubernetes.Interface
	dynamic dynamic.Interface
	// namespace is the installation's, which holds Bridle's objects.
	namespace string
	timeout   time.Duration
}

// connect reads the kubeconfig and finds the installation.
func (p *plugin) connect(ctx context.Context) (*connection, error) {
	config, err := p.kube.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	config.QPS = -1 // The plugin makes one request at a time, and paces itself.
	c := &connection{namespace: p.installation, timeout: p.timeout}
	if c.client, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	if c.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}
	if c.namespace == "" {
		c.namespace, err = c.findInstallation(ctx)
	}
	return c, err
}

// findInstallation returns the namespace that has the Queue root. If none shows, it is the usual one.
func (c *connection) findInstallation(ctx context.Context) (string, error) {
	roots, err := c.dynamic.Resource(api.Resource(api.Queues)).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + api.RootQueue})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return usualNamespace, nil
	} else if err != nil {
		return "", err
	}
	var found []string
	for _, root := range roots.Items {
		found = append(found, root.GetNamespace())
	}
	switch slices.Sort(found); len(found) {
	case 0:
		return usualNamespace, nil
	case 1:
		return found[0], nil
	default:
		return "", fmt.Errorf("the namespaces %s each have an installation of Bridle: choose one with --bridle-namespace or BRIDLE_NAMESPACE", strings.Join(found, " and "))
	}
}

// explain names what is missing if a list or a creation of one of Bridle's resources has failed.
func (c *connection) explain(err error, resource schema.GroupVersionResource) error {
	switch name := resource.GroupResource(); {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("the cluster lacks the definition of %s, or the namespace %s: install Bridle's chart or manifest, "+
			"or name its namespace with --bridle-namespace", name, c.namespace)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w\nBridle's chart gives this right to all users. If Bridle is not in the namespace %s, name its own with --bridle-namespace", err, c.namespace)
	default:
		return err
	}
}
