package controlplane

import (
	"context"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/scale"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/controller-manager/pkg/informerfactory"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/controller/clusterroleaggregation"
	"k8s.io/kubernetes/pkg/controller/daemon"
	"k8s.io/kubernetes/pkg/controller/deployment"
	"k8s.io/kubernetes/pkg/controller/disruption"
	"k8s.io/kubernetes/pkg/controller/garbagecollector"
	"k8s.io/kubernetes/pkg/controller/job"
	"k8s.io/kubernetes/pkg/controller/namespace"
	"k8s.io/kubernetes/pkg/controller/podgc"
	"k8s.io/kubernetes/pkg/controller/replicaset"
	"k8s.io/kubernetes/pkg/controller/resourceclaim"
	"k8s.io/kubernetes/pkg/controller/scheduling/podgroupprotection"
	serviceaccounts "k8s.io/kubernetes/pkg/controller/serviceaccount"
	"k8s.io/kubernetes/pkg/controller/statefulset"
	"k8s.io/kubernetes/pkg/controller/volume/ephemeral"
	"k8s.io/kubernetes/pkg/controller/volume/persistentvolume"
	"k8s.io/kubernetes/pkg/controller/volume/pvcprotection"
	"k8s.io/kubernetes/pkg/controller/volume/pvprotection"
	"k8s.io/kubernetes/pkg/features"
)

const workers = 5

// manager holds what kube-controller-manager would share among its controllers.
type manager struct {
	typed    informers.SharedInformerFactory
	untyped  metadatainformer.SharedInformerFactory
	mapper   *restmapper.DeferredDiscoveryRESTMapper
	informed chan struct{}
}

// account is a controller's way to the API server.
type account struct {
	config *rest.Config
	client kubernetes.Interface
}

type controller interface {
	Run(ctx context.Context, workers int)
}

// loop is a controller that chooses its own number of workers.
type loop func(context.Context)

func (l loop) Run(ctx context.Context, _ int) { l(ctx) }

// startControllers runs each controller under its usual service account, which
// webhooks go by, and returns when their caches are filled.
func startControllers(ctx context.Context, admin *rest.Config) error {
	client, err := kubernetes.NewForConfig(admin)
	if err != nil {
		return err
	}
	metadataClient, err := metadata.NewForConfig(admin)
	if err != nil {
		return err
	}
	m := &manager{
		typed:    informers.NewSharedInformerFactory(client, 0),
		untyped:  metadatainformer.NewSharedInformerFactory(metadataClient, 0),
		mapper:   restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(client.Discovery())),
		informed: make(chan struct{}),
	}
	var controllers []controller
	for name, build := range m.builders(ctx) {
		config := rest.CopyConfig(admin)
		config.Impersonate.UserName = serviceaccount.MakeUsername(metav1.NamespaceSystem, name)
		client, err := kubernetes.NewForConfig(config)
		if err != nil {
			return err
		}
		c, err := build(account{config, client})
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		controllers = append(controllers, c)
	}
	m.typed.Start(ctx.Done())
	close(m.informed)
	for _, c := range controllers {
		go c.Run(ctx, workers)
	}
	m.typed.WaitForCacheSync(ctx.Done())
	return nil
}

// builders lists the controllers by the name of their service account.
func (m *manager) builders(ctx context.Context) map[string]func(account) (controller, error) {
	logger := klog.FromContext(ctx)
	core, apps, resource := m.typed.Core().V1(), m.typed.Apps().V1(), m.typed.Resource().V1()
	groups := m.typed.Scheduling().V1beta1()
	builders := map[string]func(account) (controller, error){
		"job-controller": func(a account) (controller, error) {
			return job.NewController(ctx, a.client, core.Pods(), m.typed.Batch().V1().Jobs(), groups.Workloads(), groups.PodGroups())
		},
		"replicaset-controller": func(a account) (controller, error) {
			return replicaset.NewReplicaSetController(ctx, apps.ReplicaSets(), core.Pods(), a.client, replicaset.BurstReplicas), nil
		},
		"deployment-controller": func(a account) (controller, error) {
			return deployment.NewDeploymentController(ctx, apps.Deployments(), apps.ReplicaSets(), core.Pods(), a.client)
		},
		"daemon-set-controller": func(a account) (controller, error) {
			return daemon.NewDaemonSetsController(ctx, apps.DaemonSets(), apps.ControllerRevisions(), core.Pods(), core.Nodes(),
				a.client, flowcontrol.NewBackOff(time.Second, 15*time.Minute))
		},
		"statefulset-controller": func(a account) (controller, error) {
			return statefulset.NewStatefulSetController(ctx, core.Pods(), apps.StatefulSets(), core.PersistentVolumeClaims(),
				apps.ControllerRevisions(), a.client), nil
		},
		"disruption-controller": func(a account) (controller, error) {
			scales, err := scale.NewForConfig(rest.CopyConfig(a.config), m.mapper, dynamic.LegacyAPIPathResolverFunc,
				scale.NewDiscoveryScaleKindResolver(a.client.Discovery()))
			if err != nil {
				return nil, err
			}
			return disruption.NewDisruptionController(ctx, core.Pods(), m.typed.Policy().V1().PodDisruptionBudgets(),
				core.ReplicationControllers(), apps.ReplicaSets(), apps.Deployments(), apps.StatefulSets(),
				a.client, m.mapper, scales, a.client.Discovery()), nil
		},
		"resource-claim-controller": func(a account) (controller, error) {
			return resourceclaim.NewController(logger, a.client, core.Pods(), groups.PodGroups(),
				resource.ResourceClaims(), resource.ResourceClaimTemplates())
		},
		"persistent-volume-binder": func(a account) (controller, error) {
			c, err := persistentvolume.NewController(ctx, persistentvolume.ControllerParameters{
				KubeClient:                a.client,
				SyncPeriod:                15 * time.Second,
				VolumeInformer:            core.PersistentVolumes(),
				ClaimInformer:             core.PersistentVolumeClaims(),
				ClassInformer:             m.typed.Storage().V1().StorageClasses(),
				PodInformer:               core.Pods(),
				NodeInformer:              core.Nodes(),
				EnableDynamicProvisioning: true,
			})
			return loop(c.Run), err
		},
		"ephemeral-volume-controller": func(a account) (controller, error) {
			return ephemeral.NewController(ctx, a.client, core.Pods(), core.PersistentVolumeClaims())
		},
		"pvc-protection-controller": func(a account) (controller, error) {
			return pvcprotection.NewPVCProtectionController(logger, core.PersistentVolumeClaims(), core.Pods(), a.client)
		},
		"pv-protection-controller": func(a account) (controller, error) {
			return pvprotection.NewPVProtectionController(logger, core.PersistentVolumes(), a.client)
		},
		"pod-garbage-collector": func(a account) (controller, error) {
			const finishedPodsKept = 12500 // kube-controller-manager's default
			return loop(podgc.NewPodGC(ctx, a.client, core.Pods(), core.Nodes(), finishedPodsKept).Run), nil
		},
		"generic-garbage-collector": func(a account) (controller, error) {
			return m.garbageCollector(ctx, a)
		},
		"namespace-controller": func(a account) (controller, error) {
			metadataClient, err := metadata.NewForConfig(a.config)
			if err != nil {
				return nil, err
			}
			return namespace.NewNamespaceController(ctx, a.client, metadataClient, a.client.Discovery().ServerPreferredNamespacedResources,
				core.Namespaces(), 5*time.Minute, v1.FinalizerKubernetes), nil
		},
		"service-account-controller": func(a account) (controller, error) {
			return serviceaccounts.NewServiceAccountsController(logger, core.ServiceAccounts(), core.Namespaces(), a.client,
				serviceaccounts.DefaultServiceAccountsControllerOptions())
		},
		"clusterrole-aggregation-controller": func(a account) (controller, error) {
			return clusterroleaggregation.NewClusterRoleAggregation(m.typed.Rbac().V1().ClusterRoles(), a.client.RbacV1()), nil
		},
	}
	if utilfeature.DefaultFeatureGate.Enabled(features.GenericWorkload) {
		builders["podgroup-protection-controller"] = func(a account) (controller, error) {
			return podgroupprotection.NewPodGroupProtectionController(logger, groups.PodGroups(), core.Pods(), a.client)
		}
	}
	return builders
}

func (m *manager) garbageCollector(ctx context.Context, a account) (controller, error) {
	const syncPeriod = 30 * time.Second
	metadataClient, err := metadata.NewForConfig(a.config)
	if err != nil {
		return nil, err
	}
	collector, err := garbagecollector.NewGarbageCollector(ctx, a.client, metadataClient, m.mapper,
		garbagecollector.DefaultIgnoredResources(), informerfactory.NewInformerFactory(m.typed, m.untyped), m.informed)
	if err != nil {
		return nil, err
	}
	return loop(func(ctx context.Context) {
		go collector.Sync(ctx, a.client.Discovery(), syncPeriod)
		collector.Run(ctx, workers, syncPeriod)
	}), nil
}
