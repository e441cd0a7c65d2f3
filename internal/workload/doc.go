// Package workload translates pods, PodGroups, namespaces and nodes into what core
// schedules: applications, gangs, asks and resources. It owns the labels and
// annotations that YuniKorn users write, and the form of a placeholder pod.
//
// Everything here is a pure function of its arguments. The package does no
// I/O, does not log and never changes an object that it is given. Malformed
// input yields a fallback and a [Warning], unless the fallback would lift a
// limit: see [CheckNamespace] and [Gang].
package workload

// Options are the settings that change how a pod is read.
type Options struct {
	// UniqueAppIDs gives each pod that names no application one of its own,
	// rather than one that it shares with the pods of the same namespace, user
	// and queue.
	UniqueAppIDs bool
	// DisableGangs ignores task groups and PodGroups.
	DisableGangs bool
}
