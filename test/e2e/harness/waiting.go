package harness

import (
	"github.com/onsi/gomega/types"
	v1 "k8s.io/api/core/v1"
)

// LackANode matches a pod that an autoscaler would act on, with all the texts in its message.
func LackANode(texts ...string) types.GomegaMatcher {
	return BeWaiting(v1.PodReasonUnschedulable, texts...)
}

// LackQuota matches a pod that a limit holds, with all the texts in its message.
func LackQuota(texts ...string) types.GomegaMatcher {
	return BeWaiting("SchedulingSkipped", append([]string{"Waiting for quota"}, texts...)...)
}

// PodsPerNode polls how many of the pods that match the selectors each node has.
// Those without a node count under "".
func (c *Cluster) PodsPerNode(selectors ...string) func() (map[string]int, error) {
	return func() (map[string]int, error) {
		pods, err := c.Pods(selectors...)()
		counts := map[string]int{}
		for _, pod := range pods {
			counts[pod.Spec.NodeName]++
		}
		return counts, err
	}
}
