package cache

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// Verdict is what the cycle has found out about a unit that waits.
type Verdict struct {
	// Tried is set once the unit has had a turn with its present members.
	Tried bool
	// Refusal has no Kind unless something keeps the unit from being planned at all.
	Refusal Cause
	// Limited is the amount that a limit of a queue, a user or a group has refused it, if one has.
	Limited workload.Resources
	// HeldUnder names the queue whose maximum would have room for it but for holds.
	HeldUnder string
	// Diagnosis says why the nodes refuse it. It is nil if that is unknown or out of date.
	Diagnosis *Diagnosis
	// RewordAt is when a Diagnosis that names other holds than those in its way may be made again. It is zero for one that does not.
	RewordAt time.Time
	// Searched is set while no node can take the unit but one on which room has been freed since.
	Searched bool
	// FreedSeen counts the times that a node had gained room before the unit last looked for some in vain.
	FreedSeen int
	// Hopeless is set if it would not fit even once all running pods had ended.
	Hopeless bool
	// Obstacles are the plugins that have refused it a node even then.
	Obstacles sets.Set[string]
	// KeptOutBy are holds without which it might have started.
	KeptOutBy []*Hold
	// Refusals counts the searches in a row that have found nothing.
	Refusals int
	// NoPreemption says why it preempts nobody, once it has waited long enough to.
	NoPreemption string
	// RetryAt is when it may search for victims again, after a search that has found none.
	RetryAt time.Time
	// Displaced is set if a search for victims has passed over a pod that had preempted its application.
	Displaced bool

	// InTheWay are the pods that its hold has waited for in vain, and GaveWay how often that happened.
	InTheWay []*Pod
	GaveWay  int
	// Stalled is set if there is no plan around those pods.
	Stalled bool
	// Stuck are its victims that did not go.
	Stuck []*Pod
	// Fruitless counts the preemptions after which it did not fit, or failed to bind.
	Fruitless int
}

// Diagnosis is why no plan was found for a unit. Equal units share one.
type Diagnosis struct {
	// Cause is of the kind CauseCluster, or CauseError if a plugin has failed.
	Cause Cause
	// Plugins are those whose queueing hints tell of a change that may help.
	Plugins []string
	// HeldBy are the holds that Cause names. It is out of date once one of them has ended.
	HeldBy []*Hold
	// Usable are the nodes on which some member might fit once other pods had gone.
	Usable NodeSet
	// Never is set if the usable nodes could not take all members even if they were empty.
	Never bool
	// Unplaced has one of each kind of member that has found no node, and whether any node could take it.
	Unplaced map[*Pod]bool
	// RoomFor is how many members there was room for, by count alone.
	RoomFor int
	At      time.Time
	// Cost is how long the search kept other pods waiting.
	Cost time.Duration
}

// Outdate is for a change that may have made any node suit the unit.
func (v *Verdict) Outdate() {
	v.Diagnosis, v.Searched, v.Hopeless, v.Stalled = nil, false, false, false
	v.RewordAt, v.RetryAt, v.Obstacles = time.Time{}, time.Time{}, nil
}
