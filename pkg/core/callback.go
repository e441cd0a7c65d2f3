package core

import (
	"errors"

	coremetrics "github.com/apache/yunikorn-core/pkg/metrics"
	"github.com/apache/yunikorn-core/pkg/rmproxy/rmevent"
	"github.com/apache/yunikorn-scheduler-interface/lib/go/si"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/pkg/cache"
)

var (
	errUnknownPod  = errors.New("the pod is gone")
	errNotReserved = errors.New("waiting for the node would not help")
)

// callback is the resource manager that core talks to. It stands in for core's
// proxy too, so that an answer arrives before the request returns.
type callback struct{ *Core }

// HandleEvent takes what core sends to its proxy.
func (c callback) HandleEvent(event any) {
	metrics := coremetrics.GetSchedulerMetrics()
	switch e := event.(type) {
	case *rmevent.RMNewAllocationsEvent:
		metrics.AddAllocatedContainers(len(e.Allocations))
		for _, allocation := range e.Allocations {
			c.allocated(types.UID(allocation.AllocationKey), allocation.NodeID)
		}
		go acknowledge(e.Channel)
	case *rmevent.RMReleaseAllocationEvent:
		metrics.AddReleasedContainers(len(e.ReleasedAllocations))
		c.released(e.ReleasedAllocations)
		go acknowledge(e.Channel)
	case *rmevent.RMRejectedAllocationEvent:
		metrics.AddRejectedContainers(len(e.RejectedAllocations))
		c.rejection = e.RejectedAllocations[0].Reason
	case *rmevent.RMApplicationUpdateEvent:
		if len(e.RejectedApplications) > 0 {
			c.rejection = e.RejectedApplications[0].Reason
		}
	case *rmevent.RMNodeUpdateEvent:
		if len(e.RejectedNodes) > 0 {
			c.rejection = e.RejectedNodes[0].Reason
		}
	}
}

// acknowledge needs a goroutine: core listens only once HandleEvent has returned.
func acknowledge(result chan<- *rmevent.Result) {
	result <- &rmevent.Result{Succeeded: true}
}

// released notes releases that core has started. It may hold an application's
// lock now, or be on another goroutine, so they are settled after the cycle.
func (c callback) released(releases []*si.AllocationRelease) {
	if len(releases) == 0 || releases[0].TerminationType == si.TerminationType_STOPPED_BY_RM {
		return // Only an echo.
	}
	c.mu.Lock()
	c.releases = append(c.releases, releases)
	c.mu.Unlock()
	c.loop.Wake()
}

// Predicates is called on the loop, but for preemption, when the loop waits
// for up to ten goroutines of core's.
func (c callback) Predicates(args *si.PredicatesArgs) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.loop.Progress()
	pod := c.pods[types.UID(args.AllocationKey)]
	switch {
	case pod == nil:
		return errUnknownPod
	case args.Allocate:
		err := c.decider.Fits(pod, args.NodeID)
		if err == nil {
			c.skipPriorityScan(pod)
		} else {
			c.refused[pod] = struct{}{}
		}
		return err
	case pod.HasSlots():
		// Core reserves no node for a member that has placeholders.
		return c.decider.MaySwap(pod, args.NodeID)
	case c.decider.MayReserve(pod, args.NodeID):
		return nil
	default:
		return errNotReserved
	}
}

// PreemptionPredicates records which of core's candidates would really have to go.
func (c callback) PreemptionPredicates(args *si.PreemptionPredicatesArgs) *si.PreemptionPredicatesResponse {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.loop.Progress()
	refusal := &si.PreemptionPredicatesResponse{Index: -1}
	pod := c.pods[types.UID(args.AllocationKey)]
	if pod == nil {
		return refusal
	}
	victims, ok := c.decider.Victims(pod, args.NodeID, c.podsByKey(args.PreemptAllocationKeys))
	if !ok || len(victims) == 0 {
		return refusal
	}
	if c.plans[pod] == nil {
		c.plans[pod] = map[string][]*Pod{}
	}
	c.plans[pod][args.NodeID] = victims
	// Core prefers the node with the lowest index.
	return &si.PreemptionPredicatesResponse{Success: true, Index: int32(len(victims) - 1)}
}

// SendEvent passes on what core has to say about pods and nodes.
func (c callback) SendEvent(records []*si.EventRecord) {
	var worthwhile []*si.EventRecord
	for _, record := range records {
		if record.Message != "" && (record.Type == si.EventRecord_REQUEST || record.Type == si.EventRecord_NODE) {
			worthwhile = append(worthwhile, record)
		}
	}
	if len(worthwhile) == 0 {
		return
	}
	c.loop.Post(func() {
		for _, record := range worthwhile {
			if about, ok := c.subjectOf(record); ok {
				c.opts.Record(cache.Record{About: about, Type: v1.EventTypeNormal, Reason: "Informational", Action: "Informational", Message: record.Message})
			}
		}
	})
}

func (c callback) subjectOf(record *si.EventRecord) (v1.ObjectReference, bool) {
	if record.Type == si.EventRecord_NODE {
		comesOrGoes := record.EventChangeDetail == si.EventRecord_NODE_DECOMISSION ||
			(record.EventChangeType == si.EventRecord_ADD && record.EventChangeDetail == si.EventRecord_DETAILS_NONE)
		return nodeReference(record.ObjectID), comesOrGoes
	}
	pod := c.pods[types.UID(record.ObjectID)]
	if pod == nil || pod.hold {
		return v1.ObjectReference{}, false
	}
	return v1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.Key}, true
}

func nodeReference(name string) v1.ObjectReference {
	return v1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: name}
}

// GetStateDump is the shim's part of /debug/fullstatedump.
func (c callback) GetStateDump() (string, error) { return c.opts.Dump() }

// Only core's proxy and core's own loops call these, and neither runs.

func (callback) UpdateAllocation(*si.AllocationResponse) error                            { return nil }
func (callback) UpdateApplication(*si.ApplicationResponse) error                          { return nil }
func (callback) UpdateNode(*si.NodeResponse) error                                        { return nil }
func (callback) UpdateContainerSchedulingState(*si.UpdateContainerSchedulingStateRequest) {}
