// Package predicates hosts the real kube-scheduler framework, with its cache
// and informers, and answers "does it fit", "where best" and "what if these
// go". It never gives a pod of ours to kube-scheduler's own loop or queue, and
// decides nothing.
//
// It is not for import from outside Bridle.
package predicates

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/backend/queue"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/utils/ptr"

	"github.com/bridle-scheduler/bridle/internal/kube"
)

// Options are what a Host is built from.
type Options struct {
	Client     kubernetes.Interface
	RESTConfig *rest.Config
	Recorder   events.EventRecorderLogger
	// Config comes from [LoadConfig]. Its first profile is the Host's.
	Config *schedulerconfig.KubeSchedulerConfiguration
	// OtherProfiles is set in plugin mode.
	OtherProfiles *OtherProfiles
	// Plugins are Bridle's own. UserPlugins run behind a guard.
	Plugins, UserPlugins frameworkruntime.Registry
	// PreBindTimeout bounds the PreBind of a user's plugin.
	PreBindTimeout time.Duration
}

// Host is one framework and the view of the cluster that its plugins share.
type Host struct {
	// ctx ends with the Host. It is what the plugins get while a node is being chosen.
	ctx       context.Context
	log       klog.Logger
	framework framework.Framework
	informers informers.SharedInformerFactory
	dynamic   dynamicinformer.DynamicSharedInformerFactory
	scheduler *scheduler.Scheduler
	handlers  []toolscache.ResourceEventHandlerRegistration
	cache     schedulercache.Cache
	// scorers are those of the enabled Score plugins that may have a say about any pod.
	enabledScorers, scorers sets.Set[string]
	// addedWeight is that of the node preferences which the profile adds to every pod's.
	addedWeight int64
	// samplePercent is the profile's percentageOfNodesToScore.
	samplePercent  int
	trialReservers []fwk.ReservePlugin
	hasUserPlugins bool

	// otherProfiles is the queue of kube-scheduler's other profiles. It and their nominator are nil if there are none.
	otherProfiles queue.SchedulingQueue
	nominator     *nominator

	// turn is held from Refresh to Yield, and covers PreFilter, Filter, assume and Reserve.
	turn    sync.Mutex
	hasTurn bool
	// Whoever has the turn reads the snapshot freely. PostFilter runs elsewhere, and takes this lock.
	snapshotMu sync.RWMutex
	snapshot   *schedulercache.Snapshot

	// mu keeps pods and nodes in step with cache.
	mu    sync.RWMutex
	pods  map[types.UID]*v1.Pod
	nodes map[string]*v1.Node
	// discouraging are the nodes with a PreferNoSchedule taint.
	discouraging sets.Set[string]
	watcher      Watcher
}

// New builds the framework. Ask Informers for all that is needed before calling Sync.
func New(ctx context.Context, opts Options) (*Host, error) {
	dynamicClient, err := dynamic.NewForConfig(opts.RESTConfig)
	if err != nil {
		return nil, err
	}
	h := &Host{
		ctx:          ctx,
		log:          klog.FromContext(ctx),
		informers:    scheduler.NewInformerFactory(opts.Client, 0, nil),
		dynamic:      dynamicinformer.NewDynamicSharedInformerFactory(dynamicClient, 0),
		snapshot:     schedulercache.NewEmptySnapshot(),
		pods:         map[types.UID]*v1.Pod{},
		nodes:        map[string]*v1.Node{},
		discouraging: sets.New[string](),
	}
	profile := opts.Config.Profiles[0]
	registry := frameworkruntime.Registry{}
	for name, factory := range opts.UserPlugins {
		registry[name] = guarded(name, factory, profile, guardOptions{h.snapshotMu.RLocker(), opts.PreBindTimeout})
	}
	if err := registry.Merge(opts.Plugins); err != nil {
		return nil, err
	}
	recorders := func(name string) events.EventRecorderLogger {
		if name == profile.SchedulerName {
			return opts.Recorder
		}
		return opts.OtherProfiles.Recorder(name)
	}
	options := []scheduler.Option{
		scheduler.WithComponentConfigVersion(opts.Config.APIVersion),
		scheduler.WithKubeConfig(opts.RESTConfig),
		scheduler.WithProfiles(opts.Config.Profiles...),
		scheduler.WithParallelism(opts.Config.Parallelism),
		scheduler.WithFrameworkOutOfTreeRegistry(registry),
		scheduler.WithNodeInfoSnapshot(h.snapshot),
	}
	if opts.OtherProfiles != nil {
		options = append(options, opts.OtherProfiles.Options...)
	}
	h.scheduler, err = scheduler.New(ctx, kube.WithBindPreconditions(opts.Client), h.informers, h.dynamic, recorders, options...)
	if err != nil {
		return nil, fmt.Errorf("building the scheduling framework: %w", err)
	}
	h.framework, h.cache = h.scheduler.Profiles[profile.SchedulerName], h.scheduler.Cache
	// With the gate SchedulerAsyncAPICalls, DefaultBinder would queue its request, which would lose its precondition.
	h.framework.SetAPICacher(nil)
	h.enabledScorers, h.scorers = enabledScorers(h.framework), unconditionalScorers(h.framework)
	h.addedWeight = addedWeight(profile)
	h.samplePercent = int(ptr.Deref(cmp.Or(profile.PercentageOfNodesToScore, opts.Config.PercentageOfNodesToScore), 0))
	h.trialReservers, h.hasUserPlugins = trialReservers(h.framework), len(opts.UserPlugins) > 0
	h.tapEvents()
	return h, errors.Join(h.dropManagedFields(), h.followPodsAndNodes())
}

// dropManagedFields does for the other numerous kinds what kube-scheduler does for pods. No plugin reads those fields.
func (h *Host) dropManagedFields() (err error) {
	core, dra := h.informers.Core().V1(), h.informers.Resource().V1()
	for _, informer := range []toolscache.SharedIndexInformer{
		core.Nodes().Informer(), core.PersistentVolumeClaims().Informer(), dra.ResourceClaims().Informer(), dra.ResourceSlices().Informer(),
	} {
		err = errors.Join(err, informer.SetTransform(func(object any) (any, error) {
			if o, ok := object.(metav1.Object); ok && o.GetManagedFields() != nil {
				o.SetManagedFields(nil)
			}
			return object, nil
		}))
	}
	return err
}

// Framework returns the framework, for the steps after the choice of a node.
func (h *Host) Framework() framework.Framework { return h.framework }

// HasUserPlugins reports whether a filter might go by anything in a pod, even its name.
func (h *Host) HasUserPlugins() bool { return h.hasUserPlugins }

// Informers returns the informers that the plugins use too.
func (h *Host) Informers() informers.SharedInformerFactory { return h.informers }

// Sync starts the informers and waits until they have listed everything. If ctx
// ends first, the error names those that have not.
func (h *Host) Sync(ctx context.Context) error {
	h.informers.Start(h.ctx.Done())
	h.dynamic.Start(h.ctx.Done())
	h.informers.WaitForCacheSync(ctx.Done())
	h.dynamic.WaitForCacheSync(ctx.Done())

	if cause := context.Cause(ctx); cause != nil && !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return cause // The others had no time to sync.
	}
	var behind []string
	for kind, synced := range h.informers.WaitForCacheSync(ctx.Done()) {
		if !synced {
			behind = append(behind, kind.Elem().Name())
		}
	}
	for resource, synced := range h.dynamic.WaitForCacheSync(ctx.Done()) {
		if !synced {
			behind = append(behind, resource.GroupResource().String())
		}
	}
	if len(behind) > 0 {
		slices.Sort(behind)
		return fmt.Errorf("the informers for %s did not sync: %w", strings.Join(behind, ", "), context.Cause(ctx))
	}
	for _, handler := range h.handlers {
		select {
		case <-handler.HasSyncedChecker().Done():
		case <-ctx.Done():
		}
	}
	if err := h.scheduler.WaitForHandlersSync(ctx); err != nil || ctx.Err() != nil {
		return fmt.Errorf("the informers' first lists were not taken in: %w", context.Cause(ctx))
	}
	return nil
}

// Close lets the plugins clean up.
func (h *Host) Close() error { return h.framework.Close() }
