package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/bridle-scheduler/bridle/internal/api"
	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// suppose does with a submission what controllers would: it makes the pods of each template, and the claims of each pod.
func suppose(submission *api.Submission, now time.Time) (cache.Supposed, error) {
	objects := cache.Supposed{Claims: map[types.UID][]*resourcev1.ResourceClaim{}}
	for i := range submission.Groups {
		group := &submission.Groups[i]
		kind, known := workload.GroupKindOf(group.GroupVersionKind())
		if !known {
			return objects, fmt.Errorf("%s is no kind of PodGroup", group.GroupVersionKind())
		}
		objects.Groups = append(objects.Groups, workload.NewPodGroup(kind, group))
	}
	claims := &claimMaker{Submission: submission, shared: map[int]*resourcev1.ResourceClaim{}}
	for at, template := range submission.Templates {
		var pods []*v1.Pod
		for index := range template.Replicas {
			pod := newReplica(&template, index)
			// No real object has a slash in its UID.
			pod.UID, pod.CreationTimestamp = types.UID(fmt.Sprintf("fit/%d/%d", at, index)), metav1.NewTime(now.Truncate(time.Second))
			made, err := claims.makeFor(pod)
			if err != nil {
				return objects, fmt.Errorf("%s: %w", template.Source, err)
			}
			pods, objects.Claims[pod.UID] = append(pods, pod), made
		}
		objects.Pods = append(objects.Pods, pods)
	}
	return objects, nil
}

// newReplica shares with its template all that nobody writes to, so that a large pod is not copied thousands of times.
func newReplica(template *api.Template, index int) *v1.Pod {
	pod := template.Pod
	pod.DeletionTimestamp, pod.Status = nil, v1.PodStatus{Phase: v1.PodPending}
	pod.Spec.SchedulingGates, pod.Spec.ResourceClaims = nil, slices.Clone(pod.Spec.ResourceClaims)
	if template.Replicas > 1 {
		pod.Name += "-" + strconv.Itoa(index)
	}
	if template.IndexLabel != "" {
		pod.Labels = labels.Merge(pod.Labels, labels.Set{template.IndexLabel: strconv.Itoa(index)})
	}
	return &pod
}

type claimMaker struct {
	*api.Submission
	// shared has the submission's own claims, by their place in it.
	shared map[int]*resourcev1.ResourceClaim
}

// makeFor returns the claims that would be made for a pod, and names them in its status.
func (m *claimMaker) makeFor(pod *v1.Pod) (claims []*resourcev1.ResourceClaim, err error) {
	for i, wanted := range pod.Spec.ResourceClaims {
		var claim *resourcev1.ResourceClaim
		if name := wanted.ResourceClaimTemplateName; name != nil {
			at := slices.IndexFunc(m.ClaimTemplates, func(t resourcev1.ResourceClaimTemplate) bool { return t.Namespace == pod.Namespace && t.Name == *name })
			if at < 0 {
				return nil, fmt.Errorf("ResourceClaimTemplate %q does not exist", *name)
			}
			claim = newClaim(pod, i, m.ClaimTemplates[at].Spec.Spec)
		} else if at := slices.IndexFunc(m.Claims, func(c resourcev1.ResourceClaim) bool {
			return c.Namespace == pod.Namespace && c.Name == ptr.Deref(wanted.ResourceClaimName, "")
		}); at >= 0 {
			m.shared[at] = cmp.Or(m.shared[at], newClaim(pod, i, m.Claims[at].Spec))
			claim = m.shared[at]
		} else {
			continue
		}
		claims, pod.Spec.ResourceClaims[i] = append(claims, claim), v1.PodResourceClaim{Name: wanted.Name, ResourceClaimTemplateName: &claim.Name}
		pod.Status.ResourceClaimStatuses = append(pod.Status.ResourceClaimStatuses, v1.PodResourceClaimStatus{Name: wanted.Name, ResourceClaimName: &claim.Name})
	}
	return claims, nil
}

func newClaim(pod *v1.Pod, index int, spec resourcev1.ResourceClaimSpec) *resourcev1.ResourceClaim {
	name := fmt.Sprint(pod.UID, "/", index)
	return &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: name, UID: types.UID(name)}, Spec: spec}
}
