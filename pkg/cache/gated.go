package cache

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// gate reports whether a pod must stay out of its application for now. The cause
// has no Message if the pod need not say why. Unless known, the pod would start app.
func (c *Cache) gate(p *Pod, app *Application, known bool) (cause Cause, gated bool) {
	pod, cause := p.Object, Cause{Kind: CauseGate}
	namespace := c.opts.Namespace(pod.Namespace)
	switch {
	case pod.Spec.NodeName != "" || workload.IsPlaceholder(pod):
		return cause, false
	case len(pod.Spec.SchedulingGates) > 0 || namespace == nil:
		// A pod can beat its namespace through the watches, and would then miss its quota.
		return cause, true
	case app.Gang != nil && app.Gang.phase == phaseClosed:
		return Cause{Kind: CauseGang, Message: "Waiting for the placeholders of an earlier run of application " + app.ID + " to go"}, true
	}
	if ref, seen := c.workloadRefs[pod.UID]; c.workloadRefs != nil && !seen {
		return cause, true
	} else if ref != "" {
		cause.Message = fmt.Sprintf("The pod names Workload %q in spec.workloadRef, which Bridle cannot honour. "+
			"Use the PodGroup of Kubernetes 1.36 or later, or another way to declare a gang", ref)
		return cause, true
	}
	if p.podGroup != nil && app.Gang == nil {
		if _, err := c.rootOf(p.podGroup); err != nil {
			return Cause{Kind: CauseGang, Message: "Waiting for its gang: " + err.Error()}, true
		}
	}
	err := workload.CheckNamespace(namespace)
	if err == nil && app.Gang == nil {
		err = c.unusableGang(p, app, known)
	}
	if err != nil {
		cause.Message = "Waiting for a correction: " + err.Error()
	}
	return cause, err != nil
}

// unusableGang returns why the gang that a pod defines, or belongs to, cannot be read.
func (c *Cache) unusableGang(p *Pod, app *Application, known bool) error {
	pods := []*Pod{p}
	if !known {
		pods = append(pods, inOrder(c.gated[app.key()])...)
	}
	for _, other := range pods {
		if c.opts.Workload.DisableGangs || other.Object.Annotations[workload.AnnotationTaskGroups] == "" {
			continue
		}
		if gang, _ := workload.ParseGang(other.Object.Annotations); gang != nil && gang.Unusable != nil {
			return gang.Unusable
		}
	}
	return nil
}

func (c *Cache) keepGated(p *Pod, key appKey, cause Cause, warnings []workload.Warning) {
	if p.gatedIn != key {
		c.ungate(p)
	}
	if c.gated[key] == nil {
		c.gated[key] = map[types.UID]*Pod{}
	}
	c.gated[key][p.Object.UID], p.gatedIn = p, key
	switch {
	case cause.Same(p.Cause):
	case cause.Message != "":
		c.reportInput(p, warnings)
		c.Explain(p, cause)
	case len(p.Object.Spec.SchedulingGates) > 0:
		p.Cause = cause
		c.inform(p, "Scheduling", "The pod waits for its scheduling gates")
	}
}

func (c *Cache) ungate(p *Pod) {
	if p.State != Gated {
		return
	}
	if delete(c.gated[p.gatedIn], p.Object.UID); len(c.gated[p.gatedIn]) == 0 {
		delete(c.gated, p.gatedIn)
	}
}

func (c *Cache) retryGated(key appKey) {
	for _, p := range inOrder(c.gated[key]) {
		if p.State == Gated {
			c.join(p)
		}
	}
}

// SetNamespace takes in that a namespace is new or has changed.
func (c *Cache) SetNamespace(name string) {
	for key := range c.gated {
		if key.namespace == name {
			c.retryGated(key)
		}
	}
}

// ExpectWorkloadRefs says whether pods can have the field workloadRef of Kubernetes 1.35, which their typed
// form lacks. While they can, each waits until [Cache.SetWorkloadRef] has shown that it names no Workload.
func (c *Cache) ExpectWorkloadRefs(expect bool) {
	if expect && c.workloadRefs == nil {
		c.workloadRefs = map[types.UID]string{}
	} else if !expect && c.workloadRefs != nil {
		c.workloadRefs = nil
		for key := range c.gated {
			c.retryGated(key)
		}
	}
}

// SetWorkloadRef takes in the Workload that an unbound pod names, if any.
func (c *Cache) SetWorkloadRef(uid types.UID, name string) {
	c.ExpectWorkloadRefs(true)
	c.workloadRefs[uid] = name
	if p := c.pods[uid]; p != nil && p.State == Gated && !p.foreign {
		c.join(p)
	}
}

// RemoveWorkloadRef takes in that such a pod is bound or deleted.
func (c *Cache) RemoveWorkloadRef(uid types.UID) { delete(c.workloadRefs, uid) }
