package cache

import (
	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// ApplicationFor returns the application that a pod which is not in the Cache would join, or else the one that it would start.
func (c *Cache) ApplicationFor(pod *v1.Pod) *Application {
	key, group := c.keyOf(pod), c.groups[workload.GroupOf(pod)]
	if group != nil {
		if id, byGroup := c.applicationOf(&Pod{Object: pod, podGroup: group}); byGroup {
			key.id = id
		}
	}
	if app := c.apps[key]; app != nil {
		return app
	}
	app := c.define(pod)
	if app.ID = key.id; app.Queue == "" && group != nil && group.Spec != nil {
		app.Queue = group.Spec.Queue
	}
	return app
}
