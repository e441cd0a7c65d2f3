package cache

import (
	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// foreignPod is another scheduler's pod on a node.
type foreignPod struct {
	*workload.Foreign
	pod *v1.Pod
}

func (c *Cache) setForeign(pod *v1.Pod) {
	if pod.Spec.NodeName != "" {
		c.ledger.SetPod(pod, true)
		c.chargeForeign(pod)
	}
}

func (c *Cache) chargeForeign(pod *v1.Pod) {
	size := withDevices(workload.PodResources(pod), c.ledger.Pod(pod.UID))
	if old := c.foreign[pod.UID]; old != nil && old.Resources.Equal(size) {
		old.pod = pod
		return
	}
	foreign := workload.NewForeign(pod)
	foreign.Resources = size
	c.foreign[pod.UID] = &foreignPod{foreign, pod}
	c.emit(SetForeign{foreign})
}
