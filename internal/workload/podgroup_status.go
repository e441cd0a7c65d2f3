package workload

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Progress is how far the pods of a group have come.
type Progress struct {
	// Placed counts the unfinished pods that are bound, of which Running have started.
	Waiting, Placed, Running, Succeeded, Failed int
	// Message is why pods wait. The flags sort the cause.
	Message                     string
	Error, LacksPods, PastQuota bool
}

// HasPods reports whether the group has any pod, finished or not.
func (p Progress) HasPods() bool { return p.Waiting+p.Placed+p.Succeeded+p.Failed > 0 }

// StatusPatch returns the patch that shows some progress in the group's own terms, or nil if there is nothing
// to write. The status of a coscheduling group is its controller's, and kube-scheduler writes none on a composite.
func (g *PodGroup) StatusPatch(progress Progress, now time.Time) (types.PatchType, []byte) {
	progress.Message = Cut(progress.Message, maxMessage)
	switch at := metav1.NewTime(now); g.Kind {
	case NativeGroup:
		return types.StrategicMergePatchType, statusPatch(g, g.nativeStatus(progress, at))
	case VolcanoGroup:
		return types.MergePatchType, statusPatch(g, g.volcanoStatus(progress, at))
	default:
		return "", nil
	}
}

// statusPatch holds only for the version that it was worked out from.
func statusPatch[Status any](g *PodGroup, status *Status) []byte {
	if status == nil {
		return nil
	}
	patch, _ := json.Marshal(struct { // These types always encode.
		Metadata metav1.ObjectMeta `json:"metadata"`
		Status   *Status           `json:"status"`
	}{metav1.ObjectMeta{ResourceVersion: g.Object.GetResourceVersion()}, status})
	return patch
}

// Quota is the limits of a ResourceQuota that hold for all pods of its namespace.
type Quota struct {
	Namespace, Name string
	Hard            v1.ResourceList
}

// NewQuota reads a ResourceQuota. One with scopes may not apply to a group, and has no limits here.
func NewQuota(object *unstructured.Unstructured) Quota {
	quota := Quota{Namespace: object.GetNamespace(), Name: object.GetName()}
	if spec, err := decodeField[v1.ResourceQuotaSpec](object, "spec"); err == nil && len(spec.Scopes) == 0 && spec.ScopeSelector == nil {
		quota.Hard = spec.Hard
	}
	return quota
}

// CheckQuota returns why a quota could never hold the group, even in an empty
// namespace. Members that do not exist are taken to be like the smallest that does.
func (g *PodGroup) CheckQuota(quota Quota, pods []*v1.Pod) error {
	for _, name := range slices.Sorted(maps.Keys(quota.Hard)) {
		requested := v1.ResourceName(strings.TrimPrefix(string(name), v1.DefaultResourceRequestsPrefix))
		limited, isLimit := strings.CutPrefix(string(name), "limits.")
		var each resource.Quantity
		for i, pod := range pods {
			amount := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})[requested]
			if isLimit {
				amount = resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{})[v1.ResourceName(limited)]
			}
			if i == 0 || amount.Cmp(each) < 0 {
				each = amount
			}
		}
		if name == v1.ResourcePods || name == "count/pods" {
			requested, each = v1.ResourcePods, *resource.NewQuantity(1, resource.DecimalSI)
		}
		needed := each.DeepCopy()
		if needed.Mul(int64(g.Quorum.Pods)); needed.Cmp(g.quotaUse[requested]) < 0 {
			needed = g.quotaUse[requested]
		}
		if hard := quota.Hard[name]; needed.Cmp(hard) > 0 {
			return fmt.Errorf("ResourceQuota %s could never hold it: it needs %s of %s, and the limit is %s", quote(quota.Name), &needed, name, &hard)
		}
	}
	return nil
}

// FitsTwice reports whether a quota has room for the group's MinResources and for placeholders of that size.
func (g *PodGroup) FitsTwice(quota Quota) bool {
	for name, hard := range quota.Hard {
		_, plain, _ := strings.Cut(strings.Replace(string(name), "limits.", v1.DefaultResourceRequestsPrefix, 1), v1.DefaultResourceRequestsPrefix)
		twice := g.quotaUse[cmp.Or(v1.ResourceName(plain), name)].DeepCopy()
		if twice.Mul(2); twice.Cmp(hard) > 0 {
			return false
		}
	}
	return true
}
