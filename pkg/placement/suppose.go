package placement

import (
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// Supposing returns a Planner for one turn of pods that do not exist, with the claims that would be made for
// them. It shares no diagnosis with real pods, and runs no PostFilter plugin. The plugins cannot see such
// claims, so a [Request] for their pods must have a Gone that is not nil, which makes a probe answer instead.
func (pl *Planner) Supposing(claims map[types.UID][]*resourcev1.ResourceClaim) *Planner {
	supposing := *pl
	supposing.supposing, supposing.prober, supposing.diagnoses = true, pl.prober.WithClaims(claims), map[equalPods]*cache.Diagnosis{}
	return &supposing
}
