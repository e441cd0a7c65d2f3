package cache

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// SetQuota takes in a new or changed ResourceQuota, or with no limits one that is deleted.
func (c *Cache) SetQuota(quota workload.Quota) {
	quotas := c.quotas[quota.Namespace]
	at := slices.IndexFunc(quotas, func(other workload.Quota) bool { return other.Name == quota.Name })
	if (at < 0 && len(quota.Hard) == 0) || (at >= 0 && equality.Semantic.DeepEqual(quotas[at].Hard, quota.Hard)) {
		return
	}
	if at >= 0 {
		quotas = slices.Delete(quotas, at, at+1)
	}
	if len(quota.Hard) > 0 {
		quotas = append(quotas, quota)
	}
	c.quotas[quota.Namespace] = quotas
	if len(quotas) == 0 {
		delete(c.quotas, quota.Namespace)
	}
	c.changes.groups = true
	for _, g := range c.gangsInOrder(func(g *Gang) bool { return g.app.Namespace == quota.Namespace }) {
		c.changedGangs.add(g)
	}
}

// checkQuotas returns an error if a ResourceQuota could never hold the group, so that its pods would never all be created.
func (c *Cache) checkQuotas(group *PodGroup, pods []*v1.Pod) error {
	for _, quota := range c.quotas[group.key.Namespace] {
		if err := group.Spec.CheckQuota(quota, pods); err != nil {
			return err
		}
	}
	return nil
}
