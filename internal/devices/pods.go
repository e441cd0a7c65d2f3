package devices

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// pod is what the ledger keeps of a pod that may use devices.
type pod struct {
	uid     types.UID
	object  *v1.Pod
	foreign bool
	claims  []types.NamespacedName
	// unnamedClaim is set while one of the pod's claims has yet to be made from its
	// template, and so is missing from claims.
	unnamedClaim error
	// extended holds the requests for extended resources that no claim covers.
	extended workload.Resources
	boundTo  string
	// since is when the pod was bound or, failing that, created.
	since time.Time

	assumedOn     string
	assumedCharge workload.Resources

	charge Charge
	// estimated is set while charge depends on what nodes have.
	estimated bool
}

func (p *pod) node() string {
	return cmp.Or(p.boundTo, p.assumedOn)
}

// SetPod adds or updates a pod. A foreign pod is one in no queue. Pods that
// could not use a device are not kept, and a finished pod is removed.
func (l *Ledger) SetPod(object *v1.Pod, foreign bool) {
	if !UsedBy(object) || workload.Finished(object) {
		l.RemovePod(object.UID)
		return
	}
	p := l.pods[object.UID]
	if p == nil {
		p = &pod{uid: object.UID}
		l.pods[p.uid] = p
	}
	for _, claim := range p.claims {
		l.usersOfClaim.remove(claim, p.uid)
	}
	l.markPodStale(p)

	p.object, p.foreign, p.boundTo, p.since = object, foreign, object.Spec.NodeName, boundSince(object)
	p.claims, p.unnamedClaim = claimsOf(object)
	p.extended = extendedRequests(object)
	// Until the bind, the generated claim may be one left by a failed attempt.
	if status := object.Status.ExtendedResourceClaimStatus; status != nil && p.boundTo != "" {
		p.claims = append(p.claims, types.NamespacedName{Namespace: object.Namespace, Name: status.ResourceClaimName})
		for _, mapping := range status.RequestMappings {
			delete(p.extended, mapping.ResourceName)
		}
	}
	for _, claim := range p.claims {
		l.usersOfClaim.add(claim, p.uid)
	}
	l.markPodStale(p)
}

// RemovePod removes a pod. What it paid for a shared claim passes to another user.
func (l *Ledger) RemovePod(uid types.UID) {
	p := l.pods[uid]
	if p == nil {
		return
	}
	for _, claim := range p.claims {
		l.usersOfClaim.remove(claim, uid)
	}
	l.markPodStale(p)
	delete(l.pods, uid)
	l.changedPods.Delete(uid)
}

// Assume records that core has placed a pod, and with which of its candidates.
// The pod pays that much until the ledger sees what it really got.
func (l *Ledger) Assume(uid types.UID, node string, candidate workload.Resources) {
	if p := l.pods[uid]; p != nil {
		p.assumedOn, p.assumedCharge = node, candidate
		l.markPodStale(p)
	}
}

// Forget takes back Assume after a rollback.
func (l *Ledger) Forget(uid types.UID) {
	l.Assume(uid, "", nil)
}

func (l *Ledger) markPodStale(p *pod) {
	l.stale.pods.Insert(p.uid)
	l.stale.claims.Insert(p.claims...)
}

// UsedBy reports whether a pod has a claim or requests an extended resource.
func UsedBy(pod *v1.Pod) bool {
	if len(pod.Spec.ResourceClaims) > 0 {
		return true
	}
	for _, containers := range [...][]v1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for i := range containers {
			for name := range containers[i].Resources.Requests {
				if schedutil.IsDRAExtendedResourceName(name) {
					return true
				}
			}
		}
	}
	return false
}

func extendedRequests(pod *v1.Pod) workload.Resources {
	return extendedResources(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))
}

// claimsOf names each of a pod's claims once. The error is for one that is yet
// to be made from its template.
func claimsOf(pod *v1.Pod) (keys []types.NamespacedName, unnamedClaim error) {
	for i := range pod.Spec.ResourceClaims {
		name, _, err := resourceclaim.Name(pod, &pod.Spec.ResourceClaims[i])
		if err != nil {
			unnamedClaim = fmt.Errorf("claim %s: %w", pod.Spec.ResourceClaims[i].Name, err)
		}
		if name == nil {
			continue
		}
		if key := (types.NamespacedName{Namespace: pod.Namespace, Name: *name}); !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys, unnamedClaim
}

func boundSince(pod *v1.Pod) time.Time {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == v1.PodScheduled && condition.Status == v1.ConditionTrue {
			return condition.LastTransitionTime.Time
		}
	}
	return pod.CreationTimestamp.Time
}
