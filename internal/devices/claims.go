package devices

import (
	"cmp"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
)

// SetClaim adds or updates a ResourceClaim.
func (l *Ledger) SetClaim(claim *resourcev1.ResourceClaim) {
	key := types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}
	// Most updates only add or drop a reservation. The spec cannot change.
	if old := l.claims[key]; old != nil && old.UID == claim.UID && !isFull(old) && !isFull(claim) &&
		equality.Semantic.DeepEqual(old.Status.Allocation, claim.Status.Allocation) {
		l.claims[key] = claim
		return
	}
	l.RemoveClaim(key.Namespace, key.Name)
	l.claims[key] = claim
	for _, id := range poolsOf(claim) {
		l.claimsOfPool.add(id, key)
	}
}

// RemoveClaim removes a ResourceClaim.
func (l *Ledger) RemoveClaim(namespace, name string) {
	key := types.NamespacedName{Namespace: namespace, Name: name}
	for _, id := range poolsOf(l.claims[key]) {
		l.claimsOfPool.remove(id, key)
	}
	delete(l.claims, key)
	l.markUsersStale(key)
}

func poolsOf(claim *resourcev1.ResourceClaim) []poolID {
	if claim == nil || claim.Status.Allocation == nil {
		return nil
	}
	var ids []poolID
	for _, result := range claim.Status.Allocation.Devices.Results {
		ids = append(ids, poolID{result.Driver, result.Pool})
	}
	return ids
}

// HasRoomFor reports whether a claim's reservedFor list has a pod, or can still take it.
func HasRoomFor(claim *resourcev1.ResourceClaim, pod types.UID) bool {
	isPod := func(r resourcev1.ResourceClaimConsumerReference) bool { return r.UID == pod }
	return !isFull(claim) || slices.ContainsFunc(claim.Status.ReservedFor, isPod)
}

func isFull(claim *resourcev1.ResourceClaim) bool {
	return len(claim.Status.ReservedFor) >= resourcev1.ResourceClaimReservedForMaxSize
}

func (l *Ledger) markUsersStale(claim types.NamespacedName) {
	for uid := range l.usersOfClaim[claim] {
		l.stale.pods.Insert(uid)
	}
}

// chooseChargedPod chooses who pays for a claim, among its users that have a node.
func (l *Ledger) chooseChargedPod(claim types.NamespacedName) {
	var charged *pod
	for uid := range l.usersOfClaim[claim] {
		if p := l.pods[uid]; p.node() != "" && (charged == nil || p.isChargedBefore(charged)) {
			charged = p
		}
	}
	before := l.chargedPods[claim]
	if charged == nil {
		delete(l.chargedPods, claim)
	} else {
		l.chargedPods[claim] = charged.uid
	}
	if l.chargedPods[claim] != before {
		l.markUsersStale(claim)
	}
}

// isChargedBefore orders the users of a shared claim. A pod in a queue comes
// before a foreign pod, or no queue would be charged. Then the pod that was
// bound first does, because that order can be read from the pods after a restart.
func (p *pod) isChargedBefore(other *pod) bool {
	switch {
	case p.foreign != other.foreign:
		return other.foreign
	case (p.boundTo == "") != (other.boundTo == ""):
		return other.boundTo == ""
	default:
		return cmp.Or(p.since.Compare(other.since), cmp.Compare(p.uid, other.uid)) < 0
	}
}
