package core

import (
	"github.com/apache/yunikorn-core/pkg/rmproxy/rmevent"
	"github.com/apache/yunikorn-scheduler-interface/lib/go/si"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/kube"
)

// callback is the resource manager that core talks to. It stands in for core's
// proxy too, so that an answer arrives before the request returns.
type callback struct{ *Core }

// HandleEvent takes what core sends to its proxy.
func (c callback) HandleEvent(event any) {
	switch e := event.(type) {
	case *rmevent.RMReleaseAllocationEvent:
		// Core listens for the answer only once this has returned.
		go func() { e.Channel <- &rmevent.Result{Succeeded: true} }()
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
	c.opts.Post(func() {
		for _, record := range worthwhile {
			if about, ok := c.subjectOf(record); ok {
				c.opts.Record(kube.Event{About: about, Type: v1.EventTypeNormal, Reason: "Informational", Action: "Informational", Message: record.Message})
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
	pod := c.opts.Cache.Pod(types.UID(record.ObjectID))
	if pod == nil {
		return v1.ObjectReference{}, false
	}
	return kube.PodReference(pod.Object), true
}

func nodeReference(name string) v1.ObjectReference {
	return v1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: name}
}

// GetStateDump is the shim's part of /debug/fullstatedump.
func (c callback) GetStateDump() (string, error) { return c.opts.Dump() }

// Only core's proxy and core's own loops call these, and neither runs.

func (callback) Predicates(*si.PredicatesArgs) error { return nil }
func (callback) PreemptionPredicates(*si.PreemptionPredicatesArgs) *si.PreemptionPredicatesResponse {
	return nil
}
func (callback) UpdateAllocation(*si.AllocationResponse) error                            { return nil }
func (callback) UpdateApplication(*si.ApplicationResponse) error                          { return nil }
func (callback) UpdateNode(*si.NodeResponse) error                                        { return nil }
func (callback) UpdateContainerSchedulingState(*si.UpdateContainerSchedulingStateRequest) {}
