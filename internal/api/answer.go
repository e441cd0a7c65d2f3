package api

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Answer is the status of a [Question]. It has Error, or the part that was asked for.
type Answer struct {
	// Time is the scheduler's, against which all other times are read.
	Time  metav1.Time `json:"time"`
	Error string      `json:"error,omitempty"`
	Jobs  *JobList    `json:"jobs,omitempty"`
	// Why is missing if the scheduler knows no such pod or job.
	Why *Explanation `json:"why,omitempty"`
	Fit []Fit        `json:"fit,omitempty"`
}

// Some are the first items of a list that may be too long for an answer.
type Some[T any] struct {
	Items []T `json:"items,omitempty"`
	Total int `json:"total"`
}

// Job is the pods of a PodGroup, of an application that their user has named, or of a controller, or else one pod.
// It has no namespace, kind, name, user or message if the asker may not list the pods of its namespace.
type Job struct {
	Namespace string      `json:"namespace,omitempty"`
	Kind      string      `json:"kind,omitempty"`
	Name      string      `json:"name,omitempty"`
	User      string      `json:"user,omitempty"`
	Queue     string      `json:"queue,omitempty"`
	Priority  int32       `json:"priority"`
	Created   metav1.Time `json:"created"`

	// Running counts the pods that are bound, and Waiting the others.
	Running int             `json:"running"`
	Waiting int             `json:"waiting"`
	Uses    v1.ResourceList `json:"uses,omitempty"`
	Asks    v1.ResourceList `json:"asks,omitempty"`

	// Place is counted from 1 within its queue. It is zero unless some of its pods are in line.
	Place int `json:"place,omitempty"`
	// Cause has the values of the label of the metric bridle_pods_waiting.
	Cause       string       `json:"cause,omitempty"`
	Message     string       `json:"message,omitempty"`
	LatestStart *metav1.Time `json:"latestStart,omitempty"`
}

// JobList answers a [JobsQuestion].
type JobList struct {
	Some[Job] `json:",inline"`
	// Others are the jobs in other namespaces than the one asked for, and those that the asker may not see.
	Others []JobTotals `json:"others,omitempty"`
}

// JobTotals sums up some jobs of one queue.
type JobTotals struct {
	Queue string `json:"queue"`
	Jobs  int    `json:"jobs"`
	// Running and Waiting count pods.
	Running int             `json:"running"`
	Waiting int             `json:"waiting"`
	Uses    v1.ResourceList `json:"uses,omitempty"`
	Asks    v1.ResourceList `json:"asks,omitempty"`
}

// Pod is a pod on a node. It has no namespace or name if the asker may not list the pods of its namespace.
type Pod struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	// Queue is empty for another scheduler's pod.
	Queue     string          `json:"queue,omitempty"`
	Node      string          `json:"node"`
	Uses      v1.ResourceList `json:"uses,omitempty"`
	LatestEnd *metav1.Time    `json:"latestEnd,omitempty"`
}

// Placement is how many of a job's pods are on one node.
type Placement struct {
	Node string `json:"node"`
	Pods int    `json:"pods"`
}

// Explanation answers a [WhyQuestion].
type Explanation struct {
	// Job is missing if all its pods have gone.
	Job       *Job             `json:"job,omitempty"`
	RunsOn    Some[Placement]  `json:"runsOn,omitzero"`
	Wait      *Wait            `json:"wait,omitempty"`
	Preempted Some[Preemption] `json:"preempted,omitzero"`
}

// Preemption is the eviction of one pod.
type Preemption struct {
	Pod     string      `json:"pod"`
	Time    metav1.Time `json:"time"`
	Message string      `json:"message"`
}

// Wait is what keeps a pod, or a gang, from starting.
type Wait struct {
	Cause   string `json:"cause"`
	Message string `json:"message,omitempty"`
	// Never is set if it would not start even once all running pods had ended.
	Never bool   `json:"never,omitempty"`
	Limit *Limit `json:"limit,omitempty"`
	// Nodes are those that it could use and that lack room for its next pod, the nearest to fitting first.
	Nodes Some[Shortfall] `json:"nodes,omitzero"`
	// Ahead are the jobs before it in its queue, and HeldFor those of any queue whose holds keep it out.
	Ahead   Some[Job] `json:"ahead,omitzero"`
	HeldFor Some[Job] `json:"heldFor,omitzero"`
	Hold    *Hold     `json:"hold,omitempty"`
	// InTheWay are the pods that its hold waits for, or has waited for in vain.
	InTheWay Some[Pod] `json:"inTheWay,omitzero"`
	// NoPreemption says why it preempts nobody, and PreemptsAt when it will have waited long enough to try.
	NoPreemption string       `json:"noPreemption,omitempty"`
	PreemptsAt   *metav1.Time `json:"preemptsAt,omitempty"`
	Victims      Some[Pod]    `json:"victims,omitzero"`
	Help         []string     `json:"help,omitempty"`
}

// Limit is a limit of a queue, or of a user or a group there.
type Limit struct {
	Queue string `json:"queue"`
	User  string `json:"user,omitempty"`
	Group string `json:"group,omitempty"`
	// Max, Used and Asks have only the resources that pass it. They are empty if it is maxapplications.
	Max  v1.ResourceList `json:"max,omitempty"`
	Used v1.ResourceList `json:"used,omitempty"`
	Asks v1.ResourceList `json:"asks,omitempty"`
}

// Shortfall is what a node lacks.
type Shortfall struct {
	Node  string          `json:"node"`
	Lacks v1.ResourceList `json:"lacks"`
}

// Hold is room that is kept for a job.
type Hold struct {
	// Nodes is empty if only quota is held.
	Nodes       Some[Placement] `json:"nodes,omitzero"`
	LatestStart *metav1.Time    `json:"latestStart,omitempty"`
	// GivesWayAt is when it is given up, unless it gains room before.
	GivesWayAt *metav1.Time `json:"givesWayAt,omitempty"`
}

// Fit is what would become of one gang, or of the pods of one object.
type Fit struct {
	Sources   []string `json:"sources"`
	Namespace string   `json:"namespace"`
	User      string   `json:"user,omitempty"`
	Queue     string   `json:"queue,omitempty"`
	// Pods includes the members of a gang that the submission only declares. Together is how many must start at once.
	Pods     int             `json:"pods"`
	Together int             `json:"together,omitempty"`
	Asks     v1.ResourceList `json:"asks,omitempty"`

	// Rejection is why no queue would take it.
	Rejection string `json:"rejection,omitempty"`
	// Now counts the pods that would start at once, and Later those that would by preemption, after Delay.
	Now     int             `json:"now"`
	Later   int             `json:"later"`
	Delay   metav1.Duration `json:"delay,omitzero"`
	Nodes   Some[Placement] `json:"nodes,omitzero"`
	Victims Some[Pod]       `json:"victims,omitzero"`
	// Borrows is how far that would take its queue beyond its guarantee.
	Borrows v1.ResourceList `json:"borrows,omitempty"`
	// CutShort is set if the time for one question has run out, so that more pods may start.
	CutShort bool `json:"cutShort,omitempty"`
	// Wait is for the rest of its pods.
	Wait  *Wait    `json:"wait,omitempty"`
	Notes []string `json:"notes,omitempty"`
}
