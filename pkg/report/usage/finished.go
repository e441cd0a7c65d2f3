package usage

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/pager"
	"k8s.io/utils/ptr"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// chargeAtOnce bounds the finished pods that the loop is asked about in one go.
const chargeAtOnce = 100

// Finished is a pod that no leader has seen end.
type Finished struct {
	*v1.Pod
	// Claimed are the devices that its claims had, by class, as far as their templates tell.
	Claimed workload.Resources
}

// finishedAfter returns the runs of the pods that ended between a moment and the recovery.
func (g *gap) finishedAfter(ctx context.Context, from time.Time) (runs []Run, err error) {
	var batch []Finished
	charge := func() error {
		charged, err := g.Charge(ctx, batch)
		for i, run := range charged {
			run.From, run.To = BoundAt(batch[i].Pod), endedAt(batch[i].Pod)
			runs = append(runs, run)
		}
		batch = nil
		return err
	}
	pods := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return g.Client.CoreV1().Pods(metav1.NamespaceAll).List(g.Reports.Turn(ctx), options)
	})
	finished := metav1.ListOptions{FieldSelector: "status.phase!=Pending,status.phase!=Running,status.phase!=Unknown,spec.nodeName!="}
	claims := sets.New[types.NamespacedName]()
	err = pods.EachListItem(ctx, finished, func(object runtime.Object) error {
		// Times are in whole seconds, so a pod that was bound in the second of the recovery may be one that the Meter has counted.
		pod := object.(*v1.Pod)
		if !endedAt(pod).After(from) || g.Recovery.Pods.Has(pod.UID) || !BoundAt(pod).Before(g.Recovery.At.Truncate(time.Second)) || !g.Ours(pod) {
			return nil
		}
		claimed, err := g.claimedBy(ctx, pod, claims)
		if batch = append(batch, Finished{pod, claimed}); err != nil || len(batch) < chargeAtOnce {
			return err
		}
		return charge()
	})
	if err == nil && len(batch) > 0 {
		err = charge()
	}
	return runs, err
}

// claimedBy reads the templates, since Kubernetes deletes a pod's claims when it ends. The members of a group may have shared one, which counts once.
func (g *gap) claimedBy(ctx context.Context, pod *v1.Pod, counted sets.Set[types.NamespacedName]) (claimed workload.Resources, err error) {
	for _, status := range pod.Status.ResourceClaimStatuses {
		claim := types.NamespacedName{Namespace: pod.Namespace, Name: ptr.Deref(status.ResourceClaimName, "")}
		at := slices.IndexFunc(pod.Spec.ResourceClaims, func(c v1.PodResourceClaim) bool { return c.Name == status.Name })
		if at < 0 || pod.Spec.ResourceClaims[at].ResourceClaimTemplateName == nil || claim.Name == "" || counted.Has(claim) {
			continue
		}
		counted.Insert(claim)
		name := types.NamespacedName{Namespace: pod.Namespace, Name: *pod.Spec.ResourceClaims[at].ResourceClaimTemplateName}
		if _, read := g.templates[name]; !read {
			template, err := g.Client.ResourceV1().ResourceClaimTemplates(name.Namespace).Get(g.Reports.Turn(ctx), name.Name, metav1.GetOptions{})
			switch {
			case err == nil:
				g.templates[name] = exactDevices(template.Spec.Spec.Devices)
			case apierrors.IsNotFound(err), apierrors.IsForbidden(err):
				g.templates[name] = nil
			default:
				return nil, err
			}
		}
		claimed = claimed.Add(g.templates[name])
	}
	return claimed, nil
}

// exactDevices leaves out the requests whose outcome depends on the node.
func exactDevices(claim resourcev1.DeviceClaim) (devices workload.Resources) {
	for _, request := range claim.Requests {
		if exact := request.Exactly; exact != nil && !ptr.Deref(exact.AdminAccess, false) {
			devices = devices.Add(workload.Resources{resourcev1.ResourceDeviceClassPrefix + exact.DeviceClassName: exact.Count})
		}
	}
	return devices
}

// endedAt returns when the last container of a finished pod ended, or the zero time if none has run.
func endedAt(pod *v1.Pod) (end time.Time) {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if ended := container.State.Terminated; ended != nil {
			end = later(end, ended.FinishedAt.Time)
		}
	}
	return end
}
