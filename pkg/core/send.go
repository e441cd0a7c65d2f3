package core

import (
	"errors"
	"maps"

	"github.com/apache/yunikorn-core/pkg/common/resources"
	"github.com/apache/yunikorn-core/pkg/rmproxy/rmevent"
	sicommon "github.com/apache/yunikorn-scheduler-interface/lib/go/common"
	"github.com/apache/yunikorn-scheduler-interface/lib/go/si"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// answer returns core's objection to the request just sent.
func (c *Core) answer() error {
	if c.rejection == "" {
		return nil
	}
	err := errors.New(c.rejection)
	c.rejection = ""
	return err
}

func (c *Core) sendAllocation(allocation *si.Allocation) error {
	allocation.PartitionName = c.partition.Name
	updateAllocations(c.cluster, &rmevent.RMUpdateAllocationEvent{Request: &si.AllocationRequest{
		RmID: c.opts.Config.ClusterID, Allocations: []*si.Allocation{allocation},
	}})
	return c.answer()
}

// sendRelease travels alone: in one request, core would handle an ask first and then delete it.
func (c *Core) sendRelease(appID, key string, why si.TerminationType, message string) {
	updateAllocations(c.cluster, &rmevent.RMUpdateAllocationEvent{Request: &si.AllocationRequest{
		RmID: c.opts.Config.ClusterID,
		Releases: &si.AllocationReleasesRequest{AllocationsToRelease: []*si.AllocationRelease{{
			PartitionName: c.partition.Name, ApplicationID: appID, AllocationKey: key, TerminationType: why, Message: message,
		}}},
	}})
}

func (c *Core) sendApplication(app *si.AddApplicationRequest) error {
	app.PartitionName = c.partition.Name
	updateApplications(c.cluster, &rmevent.RMUpdateApplicationEvent{Request: &si.ApplicationRequest{
		RmID: c.opts.Config.ClusterID, New: []*si.AddApplicationRequest{app},
	}})
	return c.answer()
}

func (c *Core) sendRemoval(appID string) {
	updateApplications(c.cluster, &rmevent.RMUpdateApplicationEvent{Request: &si.ApplicationRequest{
		RmID:   c.opts.Config.ClusterID,
		Remove: []*si.RemoveApplicationRequest{{ApplicationID: appID, PartitionName: c.partition.Name}},
	}})
}

func (c *Core) sendNode(info *si.NodeInfo) error {
	if info.Attributes == nil {
		info.Attributes = map[string]string{}
	}
	info.Attributes[sicommon.NodePartition] = c.partition.Name
	updateNodes(c.cluster, &rmevent.RMUpdateNodeEvent{Request: &si.NodeRequest{RmID: c.opts.Config.ClusterID, Nodes: []*si.NodeInfo{info}}})
	return c.answer()
}

// message returns a pod as core takes it: an ask, or an allocation if it has a node.
func (c *Core) message(p *Pod) *si.Allocation {
	tags := p.Tags
	// Core reserves a required node whatever is wrong, and stalls if the pod can never fit there.
	if p.RequiredNode != "" && (p.node != "" || c.Room(p, p.RequiredNode).Possible()) {
		tags = maps.Clone(tags)
		tags[sicommon.DomainYuniKorn+sicommon.KeyRequiredNode] = p.RequiredNode
	}
	return &si.Allocation{
		AllocationKey:    string(p.Key),
		ApplicationID:    p.app.ID,
		NodeID:           p.node,
		AllocationTags:   tags,
		ResourcePerAlloc: toSI(p.Size),
		Priority:         p.Priority,
		TaskGroupName:    p.TaskGroup,
		Placeholder:      p.Placeholder,
		Originator:       p.Originator,
		PreemptionPolicy: &si.PreemptionPolicy{
			AllowPreemptSelf: p.Preemptible,
			// A pod that keeps failing must not clear node after node.
			AllowPreemptOther: p.MayPreempt && p.fruitless < maxFruitless,
		},
	}
}

func toSI(amounts workload.Resources) *si.Resource {
	resource := &si.Resource{Resources: make(map[string]*si.Quantity, len(amounts))}
	for name, amount := range amounts {
		resource.Resources[name] = &si.Quantity{Value: amount}
	}
	return resource
}

func toCore(amounts workload.Resources) *resources.Resource {
	resource := &resources.Resource{Resources: make(map[string]resources.Quantity, len(amounts))}
	for name, amount := range amounts {
		resource.Resources[name] = resources.Quantity(amount)
	}
	return resource
}

// fromCore keeps zeros, which mean something in a limit.
func fromCore(resource *resources.Resource) workload.Resources {
	if resource == nil {
		return nil
	}
	amounts := make(workload.Resources, len(resource.Resources))
	for name, amount := range resource.Resources {
		amounts[name] = int64(amount)
	}
	return amounts
}
