package cache

import (
	"fmt"
	"time"
)

// Step is a part of the way from an allocation to a bound pod.
type Step string

// The steps, in order.
const (
	StepFilter  Step = "Filter"
	StepAssume  Step = "Assume"
	StepReserve Step = "Reserve"
	StepPermit  Step = "Permit"
	StepPreBind Step = "PreBind"
	// StepGang is the wait until all members of the pod's gang have passed PreBind.
	StepGang Step = "Gang"
	StepBind Step = "Bind"
)

func (s Step) awaited() string {
	if s == StepGang {
		return "the other members of its gang before it is bound"
	}
	return "the " + string(s) + " plugins"
}

// Failure is how an attempt ended.
type Failure struct {
	Step Step
	// Plugin is empty if no plugin is at fault.
	Plugin string
	Node   string
	Cause  string
	// Cancelled is set if Bridle ended the attempt itself.
	Cancelled bool
	// Outage is set if the API server could not be reached, or was overloaded.
	Outage bool
	// Began is when the attempt did.
	Began time.Time
}

func (f Failure) String() string {
	if f.Step == StepGang {
		return "The attempt was undone with the rest of its gang: " + f.Cause
	}
	if f.Plugin == "" {
		return fmt.Sprintf("%s failed on node %s: %s", f.Step, f.Node, f.Cause)
	}
	return fmt.Sprintf("%s failed in plugin %s on node %s: %s", f.Step, f.Plugin, f.Node, f.Cause)
}

// legacyReason returns the event reason under which YuniKorn's users know a failure.
func (f Failure) legacyReason() string {
	switch {
	case f.Step == StepPreBind && f.Plugin == "VolumeBinding":
		return "PodVolumesBindFailure"
	case f.Step == StepPreBind || f.Step == StepBind:
		return "PodBindFailure"
	default:
		return "AssumePodFailed"
	}
}
