package core

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/dispatcher"
)

// View is what core itself holds, read from its own objects.
type View struct {
	Nodes map[string]workload.Resources
	Pods  map[types.UID]PodView
}

// PodView is an ask, which has no Node, or an allocation.
type PodView struct {
	Node string
	Size workload.Resources
}

// View reads core between two cycles. Any goroutine but the loop may call it.
func (c *Core) View(ctx context.Context) (View, error) {
	return dispatcher.Query(ctx, c.loop, func() View {
		view := View{Nodes: map[string]workload.Resources{}, Pods: map[types.UID]PodView{}}
		for _, n := range c.partition.GetNodes() {
			view.Nodes[n.NodeID] = fromCore(n.GetCapacity())
			for _, allocation := range append(n.GetYunikornAllocations(), n.GetForeignAllocations()...) {
				view.Pods[types.UID(allocation.GetAllocationKey())] = PodView{n.NodeID, fromCore(allocation.GetAllocatedResource())}
			}
		}
		for _, app := range c.partition.GetApplications() {
			for _, ask := range app.GetAllRequests() {
				uid := types.UID(ask.GetAllocationKey())
				switch p := c.pods[uid]; {
				case p != nil && p.hold:
					delete(view.Pods, uid)
				case !ask.IsAllocated() || (p != nil && p.swap != nil && !p.Placeholder):
					view.Pods[uid] = PodView{Size: fromCore(ask.GetAllocatedResource())}
				}
			}
		}
		for l := range c.backlogs {
			for _, p := range l.backlog {
				view.Pods[p.Key] = PodView{Size: p.Size}
			}
		}
		return view
	})
}
