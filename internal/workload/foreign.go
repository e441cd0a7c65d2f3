package workload

import (
	"time"

	sicommon "github.com/apache/yunikorn-scheduler-interface/lib/go/common"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Foreign is a pod that something else has put on a node. It takes room there
// and belongs to no application.
type Foreign struct {
	Key       types.UID
	Namespace string
	Name      string
	Node      string
	Resources Resources
	Priority  int32
	// Static is set for the mirror of a pod that a kubelet runs by itself.
	Static  bool
	Created time.Time
	// Tags are core's allocation tags, with the one that marks it foreign.
	Tags map[string]string
}

// NewForeign reads a pod of another scheduler.
func NewForeign(pod *v1.Pod) *Foreign {
	foreign := &Foreign{
		Key:       pod.UID,
		Namespace: namespaceOf(pod),
		Name:      pod.Name,
		Node:      pod.Spec.NodeName,
		Resources: PodResources(pod),
		Priority:  priorityOf(pod),
		Static:    ownedByKind(pod, "Node"),
		Created:   pod.CreationTimestamp.Time,
		Tags:      allocationTags(pod),
	}
	foreign.Tags[sicommon.Foreign] = sicommon.AllocTypeDefault
	if foreign.Static {
		foreign.Tags[sicommon.Foreign] = sicommon.AllocTypeStatic
	}
	return foreign
}
