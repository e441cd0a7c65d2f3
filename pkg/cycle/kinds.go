package cycle

import (
	"maps"
	"slices"

	"go.uber.org/zap"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// optional is what the Cycle knows of the kinds that a cluster may lack.
type optional struct {
	served     map[workload.GroupKind]kube.Served
	hyperNodes map[string]*workload.HyperNode
	// treeChanged is set until the planner has been given the HyperNodes.
	treeChanged bool
	// treeProblems has the fault that was last reported for each HyperNode.
	treeProblems map[string]string
}

// OptionalKinds returns the watches that feed the Cycle beside the informers. Follow them before [Cycle.Watch],
// so that running pods are found in their groups. Any goroutine may call it.
func (c *Cycle) OptionalKinds() []kube.OptionalKind {
	var kinds []kube.OptionalKind
	var anyGroup []schema.GroupVersionResource
	for _, kind := range workload.GroupKinds() {
		kinds, anyGroup = append(kinds, c.groupKind(kind)), append(anyGroup, kind.Versions()...)
	}
	return append(kinds, c.finishedPods(anyGroup), c.resourceQuotas(anyGroup), c.workloadRefs(), c.jobKind(), c.hyperNodeKind())
}

// finishedPods count towards a group's quorum and its status. The informer for pods leaves them out.
func (c *Cycle) finishedPods(anyGroup []schema.GroupVersionResource) kube.OptionalKind {
	return kube.OptionalKind{
		Versions: coreResource("pods"), OnlyWith: anyGroup, Trim: workload.TrimFinished,
		FieldSelector: "status.phase!=Pending,status.phase!=Running,status.phase!=Unknown",
		Set:           posting(c, workload.FinishedPod, c.cache.SetFinished),
		Remove:        posting(c, workload.FinishedPod, c.cache.RemoveFinished),
	}
}

// resourceQuotas tell whether all pods of a group can ever be created.
func (c *Cycle) resourceQuotas(anyGroup []schema.GroupVersionResource) kube.OptionalKind {
	return kube.OptionalKind{
		Versions: coreResource("resourcequotas"), OnlyWith: anyGroup,
		Set:    posting(c, workload.NewQuota, c.cache.SetQuota),
		Remove: posting(c, workload.NewQuota, func(q workload.Quota) { c.cache.SetQuota(workload.Quota{Namespace: q.Namespace, Name: q.Name}) }),
	}
}

// workloadRefs finds the pods that use Kubernetes 1.35's spec.workloadRef, a field that the typed client drops.
func (c *Cycle) workloadRefs() kube.OptionalKind {
	return kube.OptionalKind{
		Versions: coreResource("pods"), OnlyWith: []schema.GroupVersionResource{workload.Workloads135()},
		FieldSelector: "spec.nodeName=", Trim: workload.TrimToWorkloadRef,
		Set: func(pod *unstructured.Unstructured) {
			c.Post(func() { c.cache.SetWorkloadRef(pod.GetUID(), workload.NamedWorkload(pod)) })
		},
		Remove:  posting(c, (*unstructured.Unstructured).GetUID, c.cache.RemoveWorkloadRef),
		Changed: func(_ kube.Served, err error) { c.Post(func() { c.cache.ExpectWorkloadRefs(err == nil) }) },
	}
}

// jobKind gives the pods of a Job its time limit.
func (c *Cycle) jobKind() kube.OptionalKind {
	return kube.OptionalKind{
		Versions: []schema.GroupVersionResource{workload.Jobs()}, Trim: workload.TrimJob,
		Set:    posting(c, workload.NewJob, c.cache.SetJob),
		Remove: posting(c, workload.NewJob, func(job workload.Job) { c.cache.SetJob(workload.Job{UID: job.UID}) }),
		Changed: func(_ kube.Served, err error) {
			if apierrors.IsForbidden(err) {
				c.Log.Info("Without the right to list and watch Jobs, only a pod's own activeDeadlineSeconds is its time limit")
			} else if err != nil {
				c.Log.Warn("The time limits of Jobs cannot be read", zap.Error(err))
			}
		},
	}
}

func (c *Cycle) hyperNodeKind() kube.OptionalKind {
	return kube.OptionalKind{
		Versions: []schema.GroupVersionResource{workload.HyperNodes()},
		Set:      posting(c, workload.NewHyperNode, func(h *workload.HyperNode) { c.hyperNodes[h.Name], c.treeChanged = h, true }),
		Remove: posting(c, (*unstructured.Unstructured).GetName, func(name string) {
			delete(c.hyperNodes, name)
			c.treeChanged = true
		}),
	}
}

func coreResource(plural string) []schema.GroupVersionResource {
	return []schema.GroupVersionResource{v1.SchemeGroupVersion.WithResource(plural)}
}

// posting returns a handler that converts an object on the informer's goroutine, and takes the result in on the Cycle's.
func posting[T any](c *Cycle, read func(*unstructured.Unstructured) T, take func(T)) func(*unstructured.Unstructured) {
	return func(object *unstructured.Unstructured) {
		value := read(object)
		c.Post(func() { take(value) })
	}
}

// groupKind is where a PodGroup enters the scheduler.
func (c *Cycle) groupKind(kind workload.GroupKind) kube.OptionalKind {
	read := func(object *unstructured.Unstructured) *workload.PodGroup { return workload.NewPodGroup(kind, object) }
	return kube.OptionalKind{
		Versions: kind.Versions(),
		Set:      posting(c, read, c.cache.SetPodGroup),
		Remove:   posting(c, read, func(group *workload.PodGroup) { c.cache.RemovePodGroup(group.GroupKey) }),
		Changed: func(served kube.Served, err error) {
			if err == nil {
				c.Log.Info("Reading groups", zap.String("kind", string(kind)), zap.String("version", served.Version))
			}
			c.Post(func() {
				c.served[kind] = served
				c.cache.SetGroupKind(kind, err)
				c.version++
			})
		},
	}
}

// Served returns how the API server offers a kind of group. It is the zero value while that is not known.
func (c *Cycle) Served(kind workload.GroupKind) kube.Served { return c.served[kind] }

// settleTree gives the planner the HyperNodes once for a batch of changes.
func (c *Cycle) settleTree() {
	if !c.treeChanged {
		return
	}
	said := c.treeProblems
	c.treeChanged, c.treeProblems = false, map[string]string{}
	for h, problem := range c.planner.SetHyperNodes(slices.Collect(maps.Values(c.hyperNodes))) {
		if c.treeProblems[h.Name] = problem.Error(); said[h.Name] != problem.Error() {
			c.Log.Warn("A HyperNode has a fault", zap.String("name", h.Name), zap.Error(problem))
			c.Write(kube.Event{About: h.Reference, Type: v1.EventTypeWarning, Reason: "InvalidHyperNode", Action: "Scheduling", Message: problem.Error()})
		}
	}
	c.waiting.NodeChanged((*cache.Unit).HasTopology)
	c.changed()
}
