package placement

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/storage/ephemeral"
	storagehelper "k8s.io/component-helpers/storage/volume"
)

// This file has the questions about volumes that the plugins cannot answer, since they see one pod at a time.

func volumeClaims(pod *v1.Pod) (names []string) {
	for i := range pod.Spec.Volumes {
		switch v := &pod.Spec.Volumes[i]; {
		case v.PersistentVolumeClaim != nil:
			names = append(names, v.PersistentVolumeClaim.ClaimName)
		case v.Ephemeral != nil:
			names = append(names, ephemeral.VolumeClaimName(pod, v))
		}
	}
	return names
}

// claimsOfVolumes returns those of a pod that exist.
func (pl *Planner) claimsOfVolumes(pod *v1.Pod) (claims []*v1.PersistentVolumeClaim) {
	for _, name := range volumeClaims(pod) {
		if claim, err := pl.volumeClaims.PersistentVolumeClaims(pod.Namespace).Get(name); err == nil {
			claims = append(claims, claim)
		}
	}
	return claims
}

// exclusiveClaims returns the names of those that only one pod can use at a time.
func (pl *Planner) exclusiveClaims(pod *v1.Pod) (names sets.Set[string]) {
	for _, claim := range pl.claimsOfVolumes(pod) {
		if slices.Contains(claim.Spec.AccessModes, v1.ReadWriteOncePod) {
			names = names.Union(sets.New(claim.Name))
		}
	}
	return names
}

// competeForVolumes reports whether two pods each need a free volume of one class, of which no more can be made.
func (pl *Planner) competeForVolumes(a, b *v1.Pod) bool {
	return slices.ContainsFunc(pl.claimsOfVolumes(a), func(one *v1.PersistentVolumeClaim) bool {
		name := storagehelper.GetPersistentVolumeClaimClass(one)
		class, err := pl.storageClasses.Get(name)
		return one.Spec.VolumeName == "" && err == nil && class.Provisioner == storagehelper.NotSupportedProvisioner &&
			slices.ContainsFunc(pl.claimsOfVolumes(b), func(other *v1.PersistentVolumeClaim) bool {
				return other.Spec.VolumeName == "" && other.UID != one.UID && storagehelper.GetPersistentVolumeClaimClass(other) == name
			})
	})
}

// withoutNewSharedVolumes returns a pod without the volumes for many nodes that an earlier member will have provisioned.
// Until one exists, VolumeBinding holds all its pods to the first one's node.
func (t *Trial) withoutNewSharedVolumes(pod *v1.Pod) *v1.Pod {
	isShared := func(v v1.Volume) bool {
		return v.PersistentVolumeClaim != nil && t.newSharedVolumes.Has(v.PersistentVolumeClaim.ClaimName)
	}
	if len(t.newSharedVolumes) == 0 || !slices.ContainsFunc(pod.Spec.Volumes, isShared) {
		return pod
	}
	without := *pod
	without.Spec.Volumes = slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), isShared)
	return &without
}

func (t *Trial) noteNewSharedVolumes(pod *v1.Pod) {
	for _, claim := range t.planner.claimsOfVolumes(pod) {
		if modes := claim.Spec.AccessModes; claim.Spec.VolumeName == "" && (slices.Contains(modes, v1.ReadWriteMany) || slices.Contains(modes, v1.ReadOnlyMany)) {
			t.newSharedVolumes = t.newSharedVolumes.Union(sets.New(claim.Name))
		}
	}
}
