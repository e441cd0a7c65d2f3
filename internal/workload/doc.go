// Package workload translates pods, namespaces and nodes into what core
// schedules: applications, gangs, asks and resources. It owns the labels and
// annotations that YuniKorn users write, and the form of a placeholder pod.
//
// Everything here is a pure function of its arguments. The package does no
// I/O, does not log and never changes an object that it is given. Malformed
// input does not stop a pod: it yields a fallback and a [Warning].
package workload

// Options are the settings that change how a pod is read.
type Options struct {
	// UniqueAppIDs gives each pod that names no application one of its own,
	// rather than one that it shares with its namespace.
	UniqueAppIDs bool
	// DisableGangs ignores task groups.
	DisableGangs bool
}
