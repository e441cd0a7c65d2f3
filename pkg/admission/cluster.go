package admission

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"
	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	schedulinginformers "k8s.io/client-go/informers/scheduling/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	schedulinglisters "k8s.io/client-go/listers/scheduling/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/bridle-scheduler/bridle/internal/api"
	"github.com/bridle-scheduler/bridle/internal/config"
	"github.com/bridle-scheduler/bridle/internal/logging"
)

// queuesTimeout leaves a review the time to answer without the queues.
const queuesTimeout = webhookTimeout / 2

// cluster is the reviews' view of the API server.
type cluster struct {
	client    kubernetes.Interface
	namespace string
	loggers   *logging.Loggers

	namespaces, priorityClasses, configMaps cache.SharedIndexInformer

	// reloading keeps an older configuration from overwriting a newer one.
	reloading sync.Mutex
	config    atomic.Pointer[config.Config]
	// reloaded holds a signal from each reload until it is taken.
	reloaded chan struct{}
}

func newCluster(client kubernetes.Interface, namespace string, loggers *logging.Loggers) *cluster {
	return &cluster{
		client: client, namespace: namespace, loggers: loggers, reloaded: make(chan struct{}, 1),
		namespaces:      coreinformers.NewNamespaceInformer(client, 0, nil),
		priorityClasses: schedulinginformers.NewPriorityClassInformer(client, 0, nil),
		configMaps:      coreinformers.NewConfigMapInformer(client, namespace, 0, nil),
	}
}

// start returns once the caches are full and the configuration is read.
func (c *cluster) start(ctx context.Context) error {
	// An informer retries for ever, so a wrong address or role is found here.
	if _, err := c.ConfigMap(ctx, config.DefaultsName); err != nil {
		return fmt.Errorf("read the configuration: %w", err)
	}
	for _, informer := range []cache.SharedIndexInformer{c.namespaces, c.priorityClasses, c.configMaps} {
		go informer.RunWithContext(ctx)
	}
	if !cache.WaitForCacheSync(ctx.Done(), c.namespaces.HasSynced, c.priorityClasses.HasSynced, c.configMaps.HasSynced) {
		return ctx.Err()
	}
	c.reload()
	return onChange(c.configMaps, func(name string) {
		if slices.Contains(config.Names(), name) {
			c.reload()
		}
	})
}

func (c *cluster) reload() {
	c.reloading.Lock()
	defer c.reloading.Unlock()
	// A lister fails only for an object that is not there, and nil stands for that.
	lister := corelisters.NewConfigMapLister(c.configMaps.GetIndexer()).ConfigMaps(c.namespace)
	defaults, _ := lister.Get(config.DefaultsName)
	overrides, _ := lister.Get(config.OverridesName)

	next, warnings := config.LoadForAdmission(c.Config(), defaults, overrides)
	c.config.Store(next)
	signalOnce(c.reloaded)
	c.loggers.SetLevels(next.LogLevels)
	for _, warning := range warnings {
		c.loggers.Named("admission.conf").Warn("Fault in the configuration", zap.Stringer("fault", warning))
	}
}

func (c *cluster) Config() *config.Config {
	return c.config.Load()
}

// Namespace asks the API server on a miss: a namespace's first pods often beat its watch event.
func (c *cluster) Namespace(ctx context.Context, name string) (*v1.Namespace, error) {
	if cached, err := corelisters.NewNamespaceLister(c.namespaces.GetIndexer()).Get(name); err == nil {
		return cached, nil
	}
	return getIfExists(ctx, c.client.CoreV1().Namespaces().Get, name)
}

// PriorityClass asks the API server on a miss, as Namespace does.
func (c *cluster) PriorityClass(ctx context.Context, name string) (*schedulingv1.PriorityClass, error) {
	if cached, err := schedulinglisters.NewPriorityClassLister(c.priorityClasses.GetIndexer()).Get(name); err == nil {
		return cached, nil
	}
	return getIfExists(ctx, c.client.SchedulingV1().PriorityClasses().Get, name)
}

// Node always asks the API server, since it is needed only for the pods of DaemonSets.
func (c *cluster) Node(ctx context.Context, name string) (*v1.Node, error) {
	return getIfExists(ctx, c.client.CoreV1().Nodes().Get, name)
}

// ConfigMap always asks the API server, since the two are often applied together.
func (c *cluster) ConfigMap(ctx context.Context, name string) (*v1.ConfigMap, error) {
	return getIfExists(ctx, c.client.CoreV1().ConfigMaps(c.namespace).Get, name)
}

// Queues reads on demand, since the queue file seldom changes and the objects often do.
func (c *cluster) Queues(ctx context.Context) ([]api.QueueStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, queuesTimeout)
	defer cancel()
	var list struct {
		Items []api.Queue `json:"items"`
	}
	reply := c.client.Discovery().RESTClient().Get().AbsPath("apis", api.GroupVersion, "namespaces", c.namespace, api.Queues).Do(ctx)
	body, _ := reply.Raw() // Error gives the same error, with the API server's message.
	if err := cmp.Or(reply.Error(), json.Unmarshal(body, &list)); err != nil {
		return nil, fmt.Errorf("cannot list %s.%s: %w", api.Queues, api.Group, err)
	}
	queues := make([]api.QueueStatus, len(list.Items))
	for i := range list.Items {
		queues[i] = list.Items[i].Status
	}
	return queues, nil
}

func getIfExists[T any](ctx context.Context, get func(context.Context, string, metav1.GetOptions) (*T, error), name string) (*T, error) {
	if name == "" || len(rest.IsValidPathSegmentName(name)) > 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, webhookTimeout)
	defer cancel()
	object, err := get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

// onChange calls changed with the name of each object that is added, updated or deleted.
func onChange(informer cache.SharedInformer, changed func(name string)) error {
	notify := func(object any) {
		if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
			changed(name.Name)
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: notify, DeleteFunc: notify, UpdateFunc: func(_, object any) { notify(object) },
	})
	return err
}

// signalOnce leaves a signal in a channel that has room for one, unless one waits there.
func signalOnce(signals chan<- struct{}) {
	select {
	case signals <- struct{}{}:
	default:
	}
}
