package report

import (
	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

// written is what a group's status was last worked out from.
type written struct {
	spec     *workload.PodGroup
	progress workload.Progress
	// hadPods is set once a pod of ours has named the group.
	hadPods bool
}

// writeGroups brings the status of our PodGroups up to date.
func (r *Reporter) writeGroups() {
	record, before := r.cycle.Cache(), r.groups
	r.groups = make(map[workload.GroupKey]written, len(before))
	for group := range record.PodGroups() {
		spec, served := group.Spec, r.cycle.Served(group.Spec.Kind)
		if served.Empty() {
			continue
		}
		progress := record.Progress(group)
		now := written{spec, progress, progress.HasPods() || before[spec.GroupKey].hadPods}
		if r.groups[spec.GroupKey] = now; now == before[spec.GroupKey] {
			continue
		}
		// The pods that the status tells of are then another scheduler's, which would write it back without end.
		if !now.hadPods && spec.ShowsPods() {
			continue
		}
		if kind, patch := spec.StatusPatch(now.progress, r.clock.Now()); patch != nil {
			r.cycle.Write(kube.PatchStatus{Resource: served, Namespace: spec.Namespace, Name: spec.Name, Type: kind, Patch: patch})
		}
	}
}
