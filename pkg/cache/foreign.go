package cache

import (
	"slices"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// setForeign counts another scheduler's pod on its node, or on the one that it is nominated for.
func (c *Cache) setForeign(p *Pod) {
	if p.Ask == nil {
		p.Ask = workload.NewForeign(p.Object)
	} else {
		ask := *p.Ask
		ask.Resources = workload.PodResources(p.Object)
		p.Ask = &ask
	}
	c.ledger.SetPod(p.Object, true)
	c.charge(p)
	switch name := p.Object.Spec.NodeName; {
	case name == "":
		c.nominate(p, p.Object.Status.NominatedNodeName)
	case p.State != Running:
		c.nominate(p, "")
		c.move(p, Running, c.node(name))
	}
}

// nominate moves a foreign pod's nomination to a node, or ends it if name is empty.
func (c *Cache) nominate(p *Pod, name string) {
	if old := p.nominated; old != nil && old.Name != name {
		p.nominated = nil
		old.Nominated = slices.DeleteFunc(old.Nominated, func(other *Pod) bool { return other == p })
		c.changes.freed.add(old)
		c.dropIfUnused(old)
	}
	if name != "" && p.nominated == nil {
		p.nominated = c.node(name)
		p.nominated.Nominated = append(p.nominated.Nominated, p)
		c.changes.nominated = true
	}
}
