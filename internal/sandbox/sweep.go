package sandbox

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/metadata"
	storagehelper "k8s.io/component-helpers/storage/volume"

	"github.com/bridle-scheduler/bridle/internal/sandbox/volume"
)

// The resources to sweep. Each line goes before the next, which it would refill.
const (
	workloadResources = `deployments.apps statefulsets.apps daemonsets.apps cronjobs.batch
		replicasets.apps jobs.batch
		pods`
	webhookResources = `mutatingwebhookconfigurations.admissionregistration.k8s.io ` +
		`validatingwebhookconfigurations.admissionregistration.k8s.io ` +
		`validatingadmissionpolicybindings.admissionregistration.k8s.io validatingadmissionpolicies.admissionregistration.k8s.io`
	otherResources = `persistentvolumeclaims resourceclaimtemplates.resource.k8s.io resourceclaims.resource.k8s.io
		nodes persistentvolumes configmaps secrets services serviceaccounts resourcequotas limitranges ` +
		`resourceslices.resource.k8s.io deviceclasses.resource.k8s.io devicetaintrules.resource.k8s.io ` +
		`storageclasses.storage.k8s.io csinodes.storage.k8s.io csidrivers.storage.k8s.io csistoragecapacities.storage.k8s.io ` +
		`priorityclasses.scheduling.k8s.io runtimeclasses.node.k8s.io poddisruptionbudgets.policy leases.coordination.k8s.io ` +
		`networkpolicies.networking.k8s.io ingresses.networking.k8s.io apiservices.apiregistration.k8s.io ` +
		`flowschemas.flowcontrol.apiserver.k8s.io ` +
		`roles.rbac.authorization.k8s.io rolebindings.rbac.authorization.k8s.io ` +
		`clusterroles.rbac.authorization.k8s.io clusterrolebindings.rbac.authorization.k8s.io`
	optionalResources = `podgroups.scheduling.k8s.io compositepodgroups.scheduling.k8s.io workloads.scheduling.k8s.io ` +
		`podgroups.scheduling.volcano.sh podgroups.scheduling.x-k8s.io hypernodes.topology.volcano.sh ` +
		`noderesourcetopologies.topology.node.k8s.io numatopologies.nodeinfo.volcano.sh`
	ownResources = `queues.bridle.dev queueusages.bridle.dev userusages.bridle.dev questions.bridle.dev`
	allResources = webhookResources + "\n" + workloadResources + "\n" + optionalResources + " " + ownResources + "\n" + otherResources
)

type objectKey struct{ resource, namespace, name string }

// DeleteWorkloads deletes all pods at once, and the controllers that would replace them.
func (c *Cluster) DeleteWorkloads(ctx context.Context) error {
	return c.sweep(ctx, workloadResources)
}

// Sweep deletes what was made since the start, heeding no finalizer and no
// grace period. It keeps namespaces and events, which take seconds to delete.
func (c *Cluster) Sweep(ctx context.Context) error {
	return c.sweep(ctx, allResources)
}

// DeleteNamespaces deletes the namespaces that were made on an attached cluster.
func (c *Cluster) DeleteNamespaces(ctx context.Context) error {
	owned, err := c.ownedNamespaces(ctx)
	if err != nil {
		return err
	}
	for name := range owned {
		if err := c.Client.CoreV1().Namespaces().Delete(ctx, name, metav1.DeleteOptions{}); ignoreGone(err) != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) sweep(ctx context.Context, stages string) error {
	ours, err := c.ownership(ctx)
	if err != nil {
		return err
	}
	for stage := range strings.Lines(stages) {
		group, ctx := errgroup.WithContext(ctx)
		for resource, client := range c.served(stage) {
			group.Go(func() error {
				if err := deleteAll(ctx, client, func(o *metav1.PartialObjectMetadata) bool { return ours(resource, o) }); err != nil {
					return fmt.Errorf("deleting %s: %w", resource, err)
				}
				return nil
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// ownership returns the test of whether an object may be swept.
func (c *Cluster) ownership(ctx context.Context) (func(resource string, o *metav1.PartialObjectMetadata) bool, error) {
	var namespaces sets.Set[string]
	if c.Attached() {
		var err error
		if namespaces, err = c.ownedNamespaces(ctx); err != nil {
			return nil, err
		}
	}
	return func(resource string, o *metav1.PartialObjectMetadata) bool {
		switch {
		case comesBack(resource, o):
			return false
		case !c.Attached():
			return !c.builtIn.Has(objectKey{resource, o.Namespace, o.Name})
		case o.Namespace != "":
			return namespaces.Has(o.Namespace)
		default:
			return o.Labels[LabelOwned] == "true" || o.Annotations[storagehelper.AnnDynamicallyProvisioned] == volume.Provisioner
		}
	}, nil
}

// comesBack tells whether the control plane makes the object in its own time.
func comesBack(resource string, o *metav1.PartialObjectMetadata) bool {
	switch resource {
	case "serviceaccounts":
		return o.Name == "default"
	case "services":
		return o.Namespace == metav1.NamespaceDefault && o.Name == "kubernetes"
	case "configmaps", "leases.coordination.k8s.io":
		return o.Namespace == metav1.NamespaceSystem || o.Name == "kube-root-ca.crt"
	}
	return false
}

func (c *Cluster) ownedNamespaces(ctx context.Context) (sets.Set[string], error) {
	list, err := c.Client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{LabelSelector: LabelOwned + "=true"})
	if err != nil {
		return nil, err
	}
	names := sets.New[string]()
	for _, namespace := range list.Items {
		names.Insert(namespace.Name)
	}
	return names, nil
}

func (c *Cluster) noteBuiltIn(ctx context.Context) error {
	c.builtIn = sets.New[objectKey]()
	for resource, client := range c.served(allResources) {
		list, err := client.List(ctx, metav1.ListOptions{})
		if err != nil {
			return fmt.Errorf("listing %s: %w", resource, err)
		}
		for _, o := range list.Items {
			c.builtIn.Insert(objectKey{resource, o.Namespace, o.Name})
		}
	}
	return nil
}

// served returns clients for those of the resources that this release has.
func (c *Cluster) served(resources string) map[string]metadata.Getter {
	clients := map[string]metadata.Getter{}
	for resource := range strings.FieldsSeq(resources) {
		if versions, err := c.mapper.ResourcesFor(schema.ParseGroupResource(resource).WithVersion("")); !meta.IsNoMatchError(err) && len(versions) > 0 {
			clients[resource] = c.metadata.Resource(versions[0])
		}
	}
	return clients
}

func deleteAll(ctx context.Context, client metadata.Getter, chosen func(*metav1.PartialObjectMetadata) bool) error {
	for {
		list, err := client.List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		left := slices.DeleteFunc(list.Items, func(o metav1.PartialObjectMetadata) bool { return !chosen(&o) })
		if len(left) == 0 {
			return nil
		}
		var group errgroup.Group
		group.SetLimit(16)
		for _, o := range left {
			group.Go(func() error { return ignoreGone(forceDelete(ctx, client.Namespace(o.Namespace), &o)) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
}

// forceDelete leaves a finalizer for one round, in which its controller may lift it.
func forceDelete(ctx context.Context, client metadata.ResourceInterface, o *metav1.PartialObjectMetadata) error {
	if o.DeletionTimestamp != nil && len(o.Finalizers) > 0 {
		_, err := client.Patch(ctx, o.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		return err
	}
	return client.Delete(ctx, o.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)),
		PropagationPolicy:  new(metav1.DeletePropagationBackground),
	})
}

func ignoreGone(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}
