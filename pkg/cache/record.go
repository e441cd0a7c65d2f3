package cache

import (
	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

func (c *Cache) record(p *Pod, eventType, reason, action, message string) {
	c.opts.Write(kube.Event{About: kube.PodReference(p.Object), Type: eventType, Reason: reason, Action: action, Message: message})
}

func (c *Cache) inform(p *Pod, reason, message string) {
	c.record(p, v1.EventTypeNormal, reason, reason, message)
}

func (c *Cache) warn(p *Pod, reason, action, message string) {
	c.record(p, v1.EventTypeWarning, reason, action, message)
}

// Warn writes a warning about scheduling on a pod.
func (c *Cache) Warn(p *Pod, reason, message string) { c.warn(p, reason, "Scheduling", message) }

// reportInput passes on what is wrong with a pod's input. It is too late for that once the pod is bound.
func (c *Cache) reportInput(p *Pod, warnings []workload.Warning) {
	if p.Object.Spec.NodeName != "" {
		return
	}
	for _, w := range warnings {
		c.warn(p, w.Reason, w.Action, w.Message)
	}
}

// tellGang writes a gang's event on the pod that started it or, if that has gone, on the oldest.
func (c *Cache) tellGang(g *Gang, eventType, action, message string) {
	p := g.Pods[g.owner.UID]
	if p == nil || p.Leaving() {
		p = g.oldestRealPod()
	}
	if p != nil {
		c.record(p, eventType, workload.ReasonGangScheduling, action, message)
	}
}
