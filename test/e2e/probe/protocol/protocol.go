// Package protocol is what the probe plugin and the spec that steers it say to
// each other. The plugin posts a Call for each of its calls, and does as the
// Reply says. It must hold no behaviour of either side.
package protocol

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// PluginName is the plugin's name in the scheduler's configuration.
const PluginName = "Probe"

// Args are the plugin's arguments.
type Args struct {
	// URL is where the calls go.
	URL string `json:"url"`
}

// Step is an extension point.
type Step string

// The steps, in the order of a pod's way.
const (
	PreEnqueue Step = "PreEnqueue"
	PreFilter  Step = "PreFilter"
	Filter     Step = "Filter"
	PostFilter Step = "PostFilter"
	PreScore   Step = "PreScore"
	Score      Step = "Score"
	Reserve    Step = "Reserve"
	Permit     Step = "Permit"
	PreBind    Step = "PreBind"
	Bind       Step = "Bind"
	PostBind   Step = "PostBind"
	Unreserve  Step = "Unreserve"
)

// Call is one call of the plugin.
type Call struct {
	Step Step
	Pod  string
	UID  types.UID
	// Node is empty for the steps that have none.
	Node string
	// Cycle tells CycleStates apart: PreFilter writes a new value into each.
	Cycle string
}

// Outcome is how a call ends.
type Outcome string

// The outcomes.
const (
	// Pass changes nothing: the step succeeds, or is left to other plugins.
	Pass Outcome = ""
	// Error returns an error.
	Error Outcome = "Error"
	// Unschedulable rejects the pod.
	Unschedulable Outcome = "Unschedulable"
	// Unresolvable rejects the pod for a cause that preemption cannot mend.
	Unresolvable Outcome = "Unresolvable"
	// Skip leaves out the plugin's next step, as PreScore does for Score.
	Skip Outcome = "Skip"
	// Wait, in Permit, makes the pod wait until the reply ends, and then allows it.
	Wait Outcome = "Wait"
	// Panic panics.
	Panic Outcome = "Panic"
)

// Reply is sent at once, but takes effect only when its HTTP body ends.
type Reply struct {
	Outcome Outcome
	Message string
	Score   int64
	// Deaf makes the plugin ignore its context until the body ends.
	Deaf bool
	// Timeout goes with Wait.
	Timeout time.Duration
}

// PluginModeVariable makes the probe scheduler run in plugin mode, if it is set.
const PluginModeVariable = "PROBE_PLUGIN_MODE"
